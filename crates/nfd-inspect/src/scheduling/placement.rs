//! Node selectors and required node affinity, as the scheduler judges them.

use std::fmt;

use serde::Deserialize;

/// A node, as a selector sees it.
pub(super) trait Labelled {
    fn name(&self) -> &str;
    fn label(&self, key: &str) -> Option<&str>;
}

/// The nodes that a pod may run on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Placement {
    /// All must hold.
    pub(super) selector: Vec<Requirement>,
    /// Unless there is none, one of these terms must hold in full. An empty term never does.
    pub(super) terms: Vec<Vec<Requirement>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub(super) struct Requirement {
    pub(super) key: String,
    pub(super) operator: Operator,
    #[serde(default)]
    pub(super) values: Vec<String>,
    #[serde(skip)]
    pub(super) subject: Subject,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Subject {
    #[default]
    Label,
    /// The only field that `matchFields` may name.
    NodeName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(super) enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

impl Requirement {
    pub(super) fn equals(subject: Subject, key: String, value: String) -> Self {
        Self { key, operator: Operator::In, values: vec![value], subject }
    }

    pub(super) fn label_key(&self) -> Option<&str> {
        (self.subject == Subject::Label).then_some(&self.key)
    }

    pub(super) fn actual<'a>(&self, node: &'a impl Labelled) -> Option<&'a str> {
        match self.subject {
            Subject::Label => node.label(&self.key),
            Subject::NodeName => Some(node.name()),
        }
    }

    pub(super) fn holds(&self, node: &impl Labelled) -> bool {
        let actual = self.actual(node);
        let is_listed = self.values.iter().any(|one| Some(one.as_str()) == actual);
        let order = || {
            let [bound] = &self.values[..] else { return None };
            Some(actual?.parse::<i64>().ok()?.cmp(&bound.parse().ok()?))
        };
        match self.operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => actual.is_some(),
            Operator::DoesNotExist => actual.is_none(),
            Operator::Gt => order().is_some_and(|order| order.is_gt()),
            Operator::Lt => order().is_some_and(|order| order.is_lt()),
        }
    }
}

/// Prints as `kubectl get -l` takes it.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, values) = (&self.key, self.values.join(","));
        match (self.operator, self.values.len()) {
            (Operator::In, 1) => write!(f, "{key}={values}"),
            (Operator::In, _) => write!(f, "{key} in ({values})"),
            (Operator::NotIn, 1) => write!(f, "{key}!={values}"),
            (Operator::NotIn, _) => write!(f, "{key} notin ({values})"),
            (Operator::Exists, _) => write!(f, "{key}"),
            (Operator::DoesNotExist, _) => write!(f, "!{key}"),
            (Operator::Gt, _) => write!(f, "{key}>{values}"),
            (Operator::Lt, _) => write!(f, "{key}<{values}"),
        }
    }
}

fn term_holds(term: &[Requirement], node: &impl Labelled) -> bool {
    !term.is_empty() && term.iter().all(|one| one.holds(node))
}

impl Placement {
    pub(super) fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.selector.iter().chain(self.terms.iter().flatten())
    }

    pub(super) fn fits(&self, node: &impl Labelled) -> bool {
        self.selector.iter().all(|one| one.holds(node))
            && (self.terms.is_empty() || self.terms.iter().any(|term| term_holds(term, node)))
    }

    /// The requirements by which a node that did fit no longer does.
    pub(super) fn broken<N: Labelled>(&self, before: &N, after: &N) -> Vec<&Requirement> {
        if !self.fits(before) {
            return Vec::new();
        }
        let has_term_left = self.terms.iter().any(|term| term_holds(term, after));
        let lost = self.terms.iter().filter(|term| !has_term_left && term_holds(term, before));
        self.selector.iter().chain(lost.flatten()).filter(|one| !one.holds(after)).collect()
    }
}
