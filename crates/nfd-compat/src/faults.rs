//! Mistakes in a spec that show without a node.

use std::fmt;

use nfd_rules::{Expression, ExpressionError, Op, Rule, Term};
use nfd_template::Template;
use nfd_yaml::{Location, Node};

use crate::Spec;

/// A mistake that does not keep a spec from being read, but makes it say something unintended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// Where it is.
    pub location: Location,
    /// What is wrong.
    pub problem: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.location, self.problem)
    }
}

impl Spec {
    /// Unknown keys, sets without rules, and malformed terms, expressions and templates, by line.
    pub fn faults(&self) -> Vec<Fault> {
        let ignored = self.warnings.iter().map(|warning| Fault {
            location: warning.location.clone(),
            problem: warning.kind.to_string(),
        });
        let mut faults = Faults(ignored.collect());
        for (set, place) in placed(&self.sets, self.yaml.root(), "compatibilities") {
            if set.rules.is_empty() {
                faults.add(place, "this set has no rules, so every node is compatible");
            }
            placed(&set.rules, place, "rules").for_each(|(rule, place)| faults.rule(rule, place));
        }
        faults.0.sort_by_key(|fault| fault.location.line);
        faults.0
    }
}

/// Pairs the items that were read from a key with where each is written.
fn placed<'a, T>(
    items: &'a [T],
    parent: Node<'a>,
    key: &str,
) -> impl Iterator<Item = (&'a T, Node<'a>)> + use<'a, T> {
    let list = inside(parent, key);
    items.iter().enumerate().map(move |(index, item)| (item, list.at(index).unwrap_or(list)))
}

fn inside<'a>(parent: Node<'a>, key: &str) -> Node<'a> {
    parent.get(key).unwrap_or(parent)
}

struct Faults(Vec<Fault>);

impl Faults {
    fn add(&mut self, place: Node<'_>, problem: impl ToString) {
        self.0.push(Fault { location: place.location(), problem: problem.to_string() });
    }

    fn rule(&mut self, rule: &Rule, place: Node<'_>) {
        for (field, source) in rule.templates() {
            if let Err(error) = Template::parse(source) {
                self.add(inside(place, field.as_str()), error);
            }
        }
        self.terms(&rule.match_features, place);
        placed(&rule.match_any, place, "matchAny")
            .for_each(|(branch, place)| self.terms(&branch.match_features, place));
    }

    fn terms(&mut self, terms: &[Term], parent: Node<'_>) {
        for (term, place) in placed(terms, parent, "matchFeatures") {
            if !term.feature.contains('.') {
                self.add(
                    inside(place, "feature"),
                    "a feature is named domain.feature, such as cpu.cpuid",
                );
            }
            if term.reads_node() {
                let problem = format!(
                    "an image's spec cannot see {}, so this term never holds",
                    term.feature
                );
                self.add(inside(place, "feature"), problem);
            }
            for (key, expression) in term.match_expressions.iter().flatten() {
                let place = inside(inside(place, "matchExpressions"), key);
                self.expression(expression, expression.check_on(&term.feature, key), place);
            }
            if let Some(expression) = &term.match_name {
                self.expression(expression, expression.check(), inside(place, "matchName"));
            }
        }
    }

    fn expression(
        &mut self,
        expression: &Expression,
        checked: Result<(), ExpressionError>,
        place: Node<'_>,
    ) {
        if expression.op == Op::Any {
            self.add(place, "this expression has no `op`");
        } else if let Err(error) = checked {
            self.add(place, error);
        }
    }
}
