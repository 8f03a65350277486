//! Rules that can match one node, and would give one name different values there.

use std::collections::BTreeMap;

use nfd_policy::names::with_prefix;
use nfd_rules::{Expression, Op, RULE_MATCHED, Rule, Term, ValueType};
use nfd_sources::{FeatureInfo, FeatureKind};

use super::{Findings, Written, expressions, mention, outputs};
use crate::Check;
use crate::finding::warning;

/// How many earlier rules with the same name one rule is compared with.
const MAX_RIVALS: usize = 50;
/// Rules with more alternatives or operands than this are taken to overlap.
const MAX_CASES: usize = 64;

/// Checks rules that are given in the order in which they run.
pub(super) fn check(rules: &[&Written<'_>], found: &mut Findings) {
    for (kind, field) in outputs::MAPS {
        let mut givers: BTreeMap<_, Vec<(usize, _, _)>> = BTreeMap::new();
        for (index, (rule, place)) in rules.iter().enumerate() {
            for (key, value) in place.entries(field) {
                let (name, text) = (key.text(), value.text());
                let earlier = givers.entry(with_prefix(name)).or_default();
                let mut rivals = earlier.iter().rev().take(MAX_RIVALS);
                let rival = rivals.find(|&&(other, _, other_text)| {
                    let (other_rule, _): &Written<'_> = rules[other];
                    other_text != text && (other == index || !exclusive(other_rule, rule))
                });
                if let Some(&(other, other_key, other_text)) = rival {
                    let who = mention(&rules[other].0, other_key);
                    let message = format_args!(
                        "the {kind} `{name}` is {text:?} here, but {other_text:?} in {who}"
                    );
                    let help = if other == index {
                        "remove one; the name that is written with its prefix wins"
                    } else {
                        "where both match, this later rule wins; use two names, or matchers that exclude each other"
                    };
                    found.add(key, warning(Check::Conflict, message, help));
                }
                earlier.push((index, key, text));
            }
        }
    }
}

/// Whether it is certain that no node matches both.
fn exclusive(earlier: &Rule, later: &Rule) -> bool {
    let rules_out = |terms: Vec<&Term>| {
        terms.iter().any(|term| negates(term, earlier))
            || ways(earlier).all(|others| {
                others.iter().any(|other| terms.iter().any(|term| contradict(other, term)))
            })
    };
    earlier.match_any.len() * later.match_any.len() <= MAX_CASES && ways(later).all(rules_out)
}

/// Whether the term demands the absence of something that the earlier rule leaves when it matches.
fn negates(term: &Term, earlier: &Rule) -> bool {
    term.feature.eq_ignore_ascii_case(RULE_MATCHED)
        && term.match_expressions.iter().flatten().any(|(key, expression)| {
            expression.op == Op::DoesNotExist
                && (earlier.labels.contains_key(key) || earlier.vars.contains_key(key))
        })
}

/// For each way in which the rule can match, the terms that then hold.
fn ways(rule: &Rule) -> impl Iterator<Item = Vec<&Term>> {
    let branches = rule.match_any.iter().map(|branch| &branch.match_features[..]);
    let branches = branches.chain(rule.match_any.is_empty().then_some(&[][..]));
    branches.map(|terms| rule.match_features.iter().chain(terms).take(MAX_CASES).collect())
}

fn contradict(a: &Term, b: &Term) -> bool {
    let name = a.feature.to_lowercase();
    // Two instances, such as two PCI devices, can each satisfy one of the terms.
    let has_instances =
        FeatureInfo::find(&name).is_some_and(|one| one.kinds.contains(&FeatureKind::Instances));
    let (Some(ours), Some(theirs)) = (&a.match_expressions, &b.match_expressions) else {
        return false;
    };
    b.feature.eq_ignore_ascii_case(&name)
        && !has_instances
        && ours.iter().any(|(key, one)| theirs.get(key).is_some_and(|other| disjoint(one, other)))
}

/// Whether no value, and no absence of one, passes both tests.
fn disjoint(a: &Expression, b: &Expression) -> bool {
    let both_compare = expressions::compares(&a.op) && expressions::compares(&b.op);
    let candidates = match listed(a).or_else(|| listed(b)) {
        Some(values) => values,
        None if both_compare && a.value_type == b.value_type => {
            let bounds = a.value.iter().chain(&b.value);
            bounds.flat_map(|bound| around(bound, &a.value_type)).map(Some).collect()
        }
        None => return false,
    };
    let passes_both = |value: &Option<String>| {
        [a, b].iter().all(|one| matches!(one.test(value.as_deref()), Ok(true)))
    };
    candidates.len() <= MAX_CASES && !candidates.iter().any(passes_both)
}

/// All that passes a test, if it can be listed. `None` in the list is absence.
fn listed(expression: &Expression) -> Option<Vec<Option<String>>> {
    Some(match expression.op {
        Op::In => expression.value.iter().take(MAX_CASES + 1).cloned().map(Some).collect(),
        Op::IsTrue => vec![Some("true".into())],
        Op::IsFalse => vec![Some("false".into())],
        Op::DoesNotExist => vec![None],
        _ => return None,
    })
}

/// If two ranges overlap, they do so at a bound, just above one, or at the very bottom.
fn around(bound: &str, value_type: &ValueType) -> [String; 3] {
    if *value_type == ValueType::Version {
        let [major, minor, patch] =
            nfd_template::Version::parse(bound).map(|one| one.release()).unwrap_or_default();
        return [bound.into(), format!("{major}.{minor}.{}", patch.saturating_add(1)), "0".into()];
    }
    let above = bound.parse::<i64>().unwrap_or_default().saturating_add(1);
    [bound.into(), above.to_string(), i64::MIN.to_string()]
}
