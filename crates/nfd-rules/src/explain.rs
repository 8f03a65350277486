//! Why a rule matches or does not: each expression with what it wanted and what it met.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;

use nfd_features::{AttributeSet, Feature, InstanceSet};
use serde::{Serialize, Serializer};

use crate::budget::Meter;
use crate::expression::{Subject, Test};
use crate::scope::Scope;
use crate::spelling::similar;
use crate::term::{Candidate, CompiledTerm, names};
use crate::{COUNT, CompiledRule, Expression, Term};

/// How a term or an expression came out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "verdict", content = "error", rename_all = "camelCase")]
pub enum Verdict {
    /// It is true.
    Holds,
    /// It is false.
    Misses,
    /// It could not be evaluated, for this reason.
    Fails(String),
}

impl<E: fmt::Display> From<Result<bool, E>> for Verdict {
    fn from(result: Result<bool, E>) -> Self {
        match result {
            Ok(true) => Self::Holds,
            Ok(false) => Self::Misses,
            Err(cause) => Self::Fails(cause.to_string()),
        }
    }
}

/// What the node has under an expression's key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Actual {
    /// Nothing.
    Missing,
    /// A flag, which has no value.
    Flag,
    /// An attribute with this value.
    Value(String),
    /// For `_count`: so many instances or names pass the rest of the term.
    Count(usize),
}

/// The reports on all terms of one rule, in the rule's own order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Explanation {
    /// One report per term of `matchFeatures`.
    pub match_features: Vec<TermReport>,
    /// One list of reports per alternative of `matchAny`.
    pub match_any: Vec<Vec<TermReport>>,
}

/// The report on one term.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TermReport {
    /// The feature, in lower case.
    pub feature: String,
    /// Whether the node has the feature at all.
    pub exists: bool,
    /// If it does not: a feature of nearly that name which it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub similar: Option<String>,
    /// How the whole term came out.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// How many instances the feature has, if it is of that kind.
    pub instance_count: Option<usize>,
    /// The instance that `expressions` is about: one that fails the rule, or else the first one
    /// that passes the most expressions. `None` if they are about flags and attributes.
    #[serde(serialize_with = "as_plain_map")]
    pub instance: Option<AttributeSet>,
    /// One report per entry of `matchExpressions`, that of `_count` last.
    pub expressions: Vec<ExpressionReport>,
    /// The report on `matchName`.
    pub name: Option<NameReport>,
}

/// The report on one entry of `matchExpressions`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ExpressionReport {
    /// The element that is tested.
    pub key: String,
    /// The test.
    pub wanted: Expression,
    /// What is there.
    pub actual: Actual,
    /// If it misses for want of the element: one of nearly that name which is there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub similar: Option<String>,
    /// How it came out.
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// The report on a `matchName`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NameReport {
    /// The test.
    pub wanted: Expression,
    /// The names that pass it, sorted.
    pub found: Vec<String>,
    /// How it came out.
    #[serde(flatten)]
    pub verdict: Verdict,
}

impl TermReport {
    /// Whether a part of the term that came out so is worth showing. A term that holds with a count
    /// of 0 has parts that miss, and they are no reason for anything.
    pub fn shows(&self, part: &Verdict) -> bool {
        self.verdict != Verdict::Holds || *part == Verdict::Holds
    }
}

fn as_plain_map<S: Serializer>(set: &Option<AttributeSet>, to: S) -> Result<S::Ok, S::Error> {
    set.as_ref().map(AttributeSet::view).serialize(to)
}

impl Explanation {
    pub(crate) fn new(rule: &CompiledRule, scope: Scope<'_>) -> Self {
        let report = |terms: &[CompiledTerm], specs: &[Term]| {
            let pairs = terms.iter().zip(specs);
            pairs.map(|(term, spec)| report_term(term, spec, scope)).collect()
        };
        let branches = rule.any.iter().zip(&rule.spec().match_any);
        Self {
            match_features: report(&rule.all, &rule.spec().match_features),
            match_any: branches.map(|(terms, spec)| report(terms, &spec.match_features)).collect(),
        }
    }
}

fn report_term(term: &CompiledTerm, spec: &Term, scope: Scope<'_>) -> TermReport {
    let feature = scope.get(&term.feature);
    let passes =
        |one: Candidate<'_>, key: &str, test: &Test| one.passes(key, test, &Meter::apart());
    let distance = |one: &Candidate<'_>| {
        let passed = term.tests().filter(|(key, test)| matches!(passes(*one, key, test), Ok(true)));
        (term.accepts(*one, &Meter::apart()).is_ok(), Reverse(passed.count()))
    };
    let closest = if term.expressions.is_some() {
        term.candidates(feature).min_by_key(distance)
    } else {
        None
    };
    let wanted = spec.element_tests().map(|(_, wanted)| wanted);
    let expressions = term.tests().zip(wanted).map(|((key, test), wanted)| ExpressionReport {
        key: key.clone(),
        similar: (!test.demands_absence() && !names(feature).any(|name| name == key))
            .then(|| similar(key, names(feature)))
            .flatten(),
        wanted: wanted.clone(),
        actual: match closest.map(|one| one.subjects(key)) {
            Some([_, Some(Subject::Value(value))]) => Actual::Value(value.to_owned()),
            Some([Some(Subject::Flag), _]) => Actual::Flag,
            _ => Actual::Missing,
        },
        verdict: closest.map_or(Verdict::Misses, |one| passes(one, key, test).into()),
    });
    let count = term.count.as_deref().zip(spec.count_test()).map(|(test, wanted)| {
        let number = term.number(feature, &Meter::apart());
        let (actual, verdict) = match number {
            _ if !feature.exists() => (Actual::Missing, Verdict::Misses),
            Ok(number) => {
                let passed = test.run(Subject::Value(&number.to_string()), &Meter::apart());
                (Actual::Count(number), passed.into())
            }
            Err(cause) => (Actual::Missing, Verdict::Fails(cause.to_string())),
        };
        ExpressionReport {
            key: COUNT.into(),
            wanted: wanted.clone(),
            actual,
            similar: None,
            verdict,
        }
    });
    TermReport {
        feature: term.feature.clone(),
        exists: feature.exists(),
        similar: if feature.exists() { None } else { similar(&term.feature, scope.names()) },
        verdict: term.holds(feature, &Meter::apart()).into(),
        instance_count: feature.instances.map(InstanceSet::len),
        instance: match closest {
            Some(Candidate::Instance(attributes)) => Some(attributes.iter().collect()),
            _ => None,
        },
        expressions: expressions.chain(count).collect(),
        name: (term.name.as_ref().zip(spec.match_name.as_ref()))
            .map(|(test, wanted)| report_name(test, wanted, feature)),
    }
}

fn report_name(test: &Test, wanted: &Expression, feature: Feature<'_>) -> NameReport {
    let (mut found, mut failure) = (BTreeSet::new(), None);
    for name in names(feature) {
        match test.run(Subject::Value(name), &Meter::apart()) {
            Ok(true) => {
                found.insert(name);
            }
            Ok(false) => {}
            Err(cause) => failure = failure.or(Some(cause)),
        }
    }
    NameReport {
        wanted: wanted.clone(),
        verdict: failure.map_or(Ok(!found.is_empty()), Err).into(),
        found: found.into_iter().map(str::to_owned).collect(),
    }
}
