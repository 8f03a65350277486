//! The outcome of checking one node. It serializes as the JSON of `nfd compat validate-node`.

use std::fmt;

use nfd_rules::{COUNT, Expression};
use serde::{Serialize, Serializer};

/// How many of the names that pass a `matchName` are spelled out.
const SHOWN_NAMES: usize = 4;

/// How one node compares with the selected sets.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct CompatibilityReport {
    /// One report per selected set, in the spec's order.
    pub sets: Vec<SetReport>,
}

/// How a node compares with one compatibility set.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SetReport {
    /// Its place in the spec, from 1.
    #[serde(skip)]
    pub number: usize,
    /// One report per rule.
    pub rules: Vec<RuleReport>,
    /// Its description, or nothing.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Its priority, which has no bearing on the outcome.
    #[serde(skip_serializing_if = "is_zero")]
    pub weight: i64,
    /// Its tag, or nothing.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tag: String,
    /// Whether all its rules match.
    pub is_match: bool,
}

/// How one rule came out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RuleReport {
    /// The rule's name.
    pub name: String,
    /// Whether it matches.
    pub is_match: bool,
    /// The checks of `matchFeatures`.
    #[serde(
        rename = "matchedExpressions",
        serialize_with = "sorted",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub checks: Vec<Check>,
    /// The alternatives of `matchAny`.
    #[serde(rename = "matchedAny", skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<BranchReport>,
    /// Why the rule could not be evaluated. Such a rule does not match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// How one alternative of `matchAny` came out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BranchReport {
    /// Its checks, which must all match.
    #[serde(rename = "matchedExpressions", serialize_with = "sorted")]
    pub checks: Vec<Check>,
}

/// One expression, with what it met. It prints as what is wanted: `cpu.model family Ge [6]`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Check {
    /// The feature that is tested.
    pub feature: String,
    /// The element that is tested, if the check is about one.
    pub name: String,
    /// What is wanted.
    pub expression: Expression,
    /// Which part of the term this is.
    #[serde(rename = "matcherType")]
    pub matcher: Matcher,
    /// Whether it holds.
    pub is_match: bool,
    /// What the node has.
    #[serde(flatten)]
    pub found: Found,
    /// A name that the node has and that is nearly the one of the missing feature or element.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub similar: Option<String>,
    /// How many instances there are, if this is about the one that comes closest to its term.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closest_of: Option<usize>,
}

/// The parts of a term.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Matcher {
    /// An entry of `matchExpressions`.
    MatchExpression,
    /// `matchName`.
    MatchName,
    /// The feature itself. It is reported only if the term misses and no expression says why.
    Feature,
}

/// What a node has where a [`Check`] looks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "found", content = "actual", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Found {
    /// An attribute with this value.
    Value(String),
    /// A flag.
    Flag,
    /// These names, which pass a `matchName`.
    Names(Vec<String>),
    /// No such element.
    Nothing,
    /// A feature of instances that has none.
    NoInstances,
    /// The node lacks the whole feature.
    NoFeature,
    /// For `_count`: so many instances or names.
    Count(usize),
    /// The feature is one of the Node object, which only the master's rules see.
    OutOfSight,
}

impl CompatibilityReport {
    /// Whether at least one set matches in full.
    pub fn is_compatible(&self) -> bool {
        self.sets.iter().any(|set| set.is_match)
    }
}

impl SetReport {
    /// What to call the set: `set 2`, or `set 2 (gpu)` if it has a tag.
    pub fn title(&self) -> String {
        let Self { number, tag, .. } = self;
        if tag.is_empty() { format!("set {number}") } else { format!("set {number} ({tag})") }
    }
}

impl BranchReport {
    /// Whether the alternative holds.
    pub fn is_match(&self) -> bool {
        self.checks.iter().all(|check| check.is_match)
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { feature, name, expression, .. } = self;
        match self.matcher {
            Matcher::MatchExpression if name == COUNT => {
                write!(f, "{feature} {name} {}", expression.in_words())
            }
            Matcher::MatchExpression => write!(f, "{feature} {name} {expression}"),
            Matcher::MatchName => write!(f, "{feature} has a name {expression}"),
            Matcher::Feature => write!(f, "{feature} {expression}"),
        }
    }
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(value) => write!(f, "{value:?}"),
            Self::Count(count) => write!(f, "{count}"),
            Self::Flag => f.write_str("present"),
            Self::Names(names) if names.len() > SHOWN_NAMES => {
                write!(
                    f,
                    "{} and {} more",
                    names[..SHOWN_NAMES].join(", "),
                    names.len() - SHOWN_NAMES
                )
            }
            Self::Names(names) => f.write_str(&names.join(", ")),
            Self::Nothing => f.write_str("absent"),
            Self::NoInstances => f.write_str("no instances"),
            Self::OutOfSight => f.write_str("an image's spec cannot see the Node"),
            Self::NoFeature => f.write_str("no such feature"),
        }
    }
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}

/// Scripts written for upstream's output may rely on its order.
fn sorted<S: Serializer>(checks: &[Check], serializer: S) -> Result<S::Ok, S::Error> {
    let mut checks: Vec<_> = checks.iter().collect();
    checks.sort_by_cached_key(|check| (&check.feature, &check.name, check.expression.to_string()));
    serializer.collect_seq(checks)
}
