//! `matchOn`, which no longer has any effect but is still in people's configs.

use std::collections::BTreeMap;

use nfd_rules::{Expression, Op, Rule, Term};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::terms::{branch, exists, listed, term};

/// Alternatives, each of which needs all its matchers. Any other form is ignored just the same.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged)]
pub(super) enum MatchOn {
    Alternatives(Vec<BTreeMap<String, Matcher>>),
    Other(IgnoredAny),
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged)]
pub(super) enum Matcher {
    Names(Vec<String>),
    Ids(BTreeMap<String, Vec<Id>>),
}

/// An id such as 8086 is often unquoted.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged)]
pub(super) enum Id {
    Text(String),
    Number(u64),
}

impl From<&Id> for String {
    fn from(id: &Id) -> Self {
        match id {
            Id::Text(text) => text.clone(),
            Id::Number(number) => number.to_string(),
        }
    }
}

impl MatchOn {
    pub(super) fn warning(&self, name: &str) -> String {
        let advice = self.as_rule(name).and_then(|rule| serde_json::to_string(&rule).ok());
        let advice = advice.as_deref().unwrap_or("matchFeatures and labels");
        format!(
            "custom rule {name:?}: matchOn is no longer supported and is ignored; write {advice}"
        )
    }

    /// Such a rule's label was its name.
    fn as_rule(&self, name: &str) -> Option<Rule> {
        let Self::Alternatives(alternatives) = self else { return None };
        let terms = |matchers: &BTreeMap<String, Matcher>| -> Option<Vec<Term>> {
            matchers.iter().map(|(kind, matcher)| matcher.as_term(kind)).collect()
        };
        let label = if name.contains('/') { name.to_owned() } else { format!("custom-{name}") };
        let mut rule = Rule::default();
        rule.name = name.to_owned();
        rule.labels.insert(label, "true".to_owned());
        match &alternatives[..] {
            [only] => rule.match_features = terms(only)?,
            all => {
                rule.match_any =
                    all.iter().map(|one| terms(one).map(branch)).collect::<Option<_>>()?
            }
        }
        Some(rule)
    }
}

impl Matcher {
    fn as_term(&self, kind: &str) -> Option<Term> {
        let each = |feature, names: &[String], bare: Expression| {
            term(feature, names.iter().map(|name| listed(name, bare.clone())))
        };
        let ids = |feature, ids: &BTreeMap<String, Vec<Id>>| {
            let one_of = |values: &[Id]| Expression::new(Op::In, values);
            term(feature, ids.iter().map(|(field, values)| (field.to_lowercase(), one_of(values))))
        };
        Some(match (kind.to_lowercase().as_str(), self) {
            ("cpuid", Self::Names(flags)) => each("cpu.cpuid", flags, exists()),
            ("loadedkmod", Self::Names(modules)) => each("kernel.loadedmodule", modules, exists()),
            ("kconfig", Self::Names(options)) => {
                each("kernel.config", options, Expression::new(Op::In, ["y", "m"]))
            }
            ("nodename", Self::Names(patterns)) => term(
                "system.name",
                [("nodename".to_owned(), Expression::new(Op::InRegexp, patterns))],
            ),
            ("pciid", Self::Ids(fields)) => ids("pci.device", fields),
            ("usbid", Self::Ids(fields)) => ids("usb.device", fields),
            _ => return None,
        })
    }
}
