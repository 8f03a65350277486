//! What a decision is made from: NodeFeatures and rule objects.

use std::borrow::Cow;
use std::sync::Arc;

use nfd_features::{AttributeSet, Features};
use nfd_rules::{CompiledRule, Rule};

use crate::{Config, Origin};

/// What one NodeFeature says about a node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The object's namespace.
    pub namespace: Arc<str>,
    /// The object's name.
    pub name: Arc<str>,
    /// Its features.
    pub features: Features,
    /// The labels that it asks for, as written.
    pub labels: AttributeSet,
}

impl Report {
    /// A report that says nothing yet.
    pub fn new(namespace: impl Into<Arc<str>>, name: impl Into<Arc<str>>) -> Self {
        let (features, labels) = Default::default();
        Self { namespace: namespace.into(), name: name.into(), features, labels }
    }

    /// Whether this is the object of the node's own worker, and not a third party's.
    pub fn is_workers(&self, config: &Config, node: &str) -> bool {
        *self.namespace == config.namespace && &*self.name == node
    }

    pub(crate) fn origin(&self) -> Origin {
        Origin::NodeFeature { namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

/// Puts the master's own namespace first, then goes by name, then by namespace.
pub(crate) fn in_merge_order<'a>(
    config: &Config,
    reports: impl IntoIterator<Item = &'a Report>,
) -> Vec<&'a Report> {
    let mut reports: Vec<&Report> = reports.into_iter().collect();
    reports.sort_by_key(|one| (*one.namespace != config.namespace, &one.name, &one.namespace));
    reports
}

/// The features that rules see on a node with these NodeFeatures, given in any order.
pub fn merge_features<'a>(
    config: &Config,
    reports: impl IntoIterator<Item = &'a Report>,
) -> Cow<'a, Features> {
    let reports = in_merge_order(config, reports);
    let mut layers = reports.iter().map(|one| &one.features).filter(|layer| !layer.is_empty());
    let mut merged = layers.next().map(Cow::Borrowed).unwrap_or_default();
    layers.for_each(|layer| merged.to_mut().merge(layer));
    merged
}

/// One NodeFeatureRule object, compiled.
#[derive(Debug)]
pub struct RuleSet {
    name: Arc<str>,
    rules: Vec<CompiledRule>,
    pub(crate) fixed: Vec<FixedOutputs>,
    allowed_evictions: Vec<String>,
}

/// What a rule gives on every node that it matches.
#[derive(Debug)]
pub(crate) struct FixedOutputs {
    pub(crate) rule_name: Arc<str>,
    pub(crate) annotations: AttributeSet,
    pub(crate) extended_resources: AttributeSet,
}

impl RuleSet {
    /// Compiles an object's rules.
    pub fn new(name: impl Into<Arc<str>>, rules: Vec<Rule>) -> Self {
        let fixed = rules.iter().map(|rule| FixedOutputs {
            rule_name: rule.name.as_str().into(),
            annotations: rule.annotations.iter().collect(),
            extended_resources: rule.extended_resources.iter().collect(),
        });
        Self {
            name: name.into(),
            fixed: fixed.collect(),
            rules: CompiledRule::all(rules),
            allowed_evictions: Vec::new(),
        }
    }

    /// Takes the object's [`ALLOW_EVICTION`](crate::names::ALLOW_EVICTION) annotation into account.
    #[must_use]
    pub fn allowing_evictions(mut self, annotation: Option<&str>) -> Self {
        let keys = annotation.into_iter().flat_map(|list| list.split(','));
        self.allowed_evictions = keys.map(|key| key.trim().to_owned()).collect();
        self
    }

    /// The object's name.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// The rules, in order.
    pub fn rules(&self) -> &[CompiledRule] {
        &self.rules
    }

    /// The keys in the object's annotation; none only if it lacks the annotation.
    pub fn allowed_evictions(&self) -> &[String] {
        &self.allowed_evictions
    }

    /// Whether the `NoExecute` taint with this key may go on any number of nodes at once.
    pub(crate) fn allows_eviction(&self, taint_key: &str) -> bool {
        self.allowed_evictions.iter().any(|key| key == taint_key)
    }

    /// Whether the two objects would act alike.
    pub fn same_as(&self, other: &RuleSet) -> bool {
        (&self.name, &self.allowed_evictions) == (&other.name, &other.allowed_evictions)
            && self
                .rules
                .iter()
                .map(CompiledRule::spec)
                .eq(other.rules.iter().map(CompiledRule::spec))
    }
}
