//! Whether two matchers can hold on one node.

use std::collections::BTreeMap;

use nfd_rules::{Expression, Op, RULE_MATCHED, Rule, Term, ValueType, parse_quantity};
use nfd_sources::{FeatureInfo, FeatureKind};
use nfd_template::Regexp;

use super::{expressions, order};

/// Rules with more alternatives or operands than this are taken to overlap.
const MAX_CASES: usize = 64;

/// Rules, with who sets each key of `rule.matched`.
pub(super) struct Matchers<'a> {
    /// `None` for a key that several rules set.
    only_setter: BTreeMap<&'a str, Option<&'a Rule>>,
}

impl<'a> Matchers<'a> {
    pub(super) fn new(rules: impl Iterator<Item = &'a Rule>) -> Self {
        let mut only_setter = BTreeMap::new();
        for rule in rules {
            for name in order::names_set(rule) {
                let setter = only_setter.entry(name).or_insert(Some(rule));
                *setter = setter.filter(|setter| std::ptr::eq(*setter, rule));
            }
        }
        Self { only_setter }
    }

    /// Whether it is certain that no node matches both.
    pub(super) fn exclusive(&self, earlier: &'a Rule, later: &'a Rule) -> bool {
        let rules_out = |terms: Vec<&Term>| {
            terms.iter().any(|term| negates(term, earlier))
                || self.ways(earlier).all(|others| {
                    others.iter().any(|other| terms.iter().any(|term| contradict(other, term)))
                })
        };
        earlier.match_any.len() * later.match_any.len() <= MAX_CASES
            && self.ways(later).all(rules_out)
    }

    /// For each way in which the rule can match, the terms that then hold.
    fn ways(&self, rule: &'a Rule) -> impl Iterator<Item = Vec<&'a Term>> {
        let branches = rule.match_any.iter().map(|branch| &branch.match_features[..]);
        let branches = branches.chain(rule.match_any.is_empty().then_some(&[][..]));
        branches.map(|terms| {
            let mut holding =
                Vec::from_iter(rule.match_features.iter().chain(terms).take(MAX_CASES));
            let mut next = 0;
            while let Some(&term) = holding.get(next) {
                let room = MAX_CASES - holding.len();
                holding.extend(self.implied_by(term).take(room));
                next += 1;
            }
            holding
        })
    }

    /// The terms of the rules that must have matched for this term to hold.
    fn implied_by(&self, term: &'a Term) -> impl Iterator<Item = &'a Term> {
        let reads_matched = reads_matched(term);
        let tests = term.match_expressions.iter().flatten().filter(move |_| reads_matched);
        let needed = tests.filter(|(_, test)| test.op != Op::DoesNotExist);
        let setters = needed.filter_map(|(key, _)| *self.only_setter.get(key.as_str())?);
        setters.flat_map(|rule| &rule.match_features)
    }
}

/// In a term that counts, the other expressions need not hold.
fn reads_matched(term: &Term) -> bool {
    term.feature.eq_ignore_ascii_case(RULE_MATCHED) && term.count_test().is_none()
}

/// Whether the term demands the absence of something that the earlier rule leaves when it matches.
fn negates(term: &Term, earlier: &Rule) -> bool {
    reads_matched(term)
        && term.match_expressions.iter().flatten().any(|(key, expression)| {
            expression.op == Op::DoesNotExist
                && (earlier.labels.contains_key(key) || earlier.vars.contains_key(key))
        })
}

fn contradict(a: &Term, b: &Term) -> bool {
    let name = a.feature.to_lowercase();
    if a.count_test().or(b.count_test()).is_some() {
        let count_alike = b.feature.eq_ignore_ascii_case(&name)
            && a.match_name == b.match_name
            && a.element_tests().eq(b.element_tests());
        let counts = a.count_test().zip(b.count_test());
        return count_alike && counts.is_some_and(|(ours, theirs)| disjoint(ours, theirs));
    }
    // Two instances, such as two PCI devices, can each satisfy one of the terms.
    let has_instances =
        FeatureInfo::find(&name).is_some_and(|one| one.kinds.contains(&FeatureKind::Instances));
    b.feature.eq_ignore_ascii_case(&name) && !has_instances && pass_nothing_in_common(a, b)
}

/// Whether nothing passes the expressions of both terms.
pub(super) fn pass_nothing_in_common(a: &Term, b: &Term) -> bool {
    let Some(theirs) = &b.match_expressions else { return false };
    a.element_tests().any(|(key, one)| theirs.get(key).is_some_and(|other| disjoint(one, other)))
}

/// Whether no value, and no absence of one, passes both tests.
fn disjoint(a: &Expression, b: &Expression) -> bool {
    let both_compare = expressions::compares(&a.op) && expressions::compares(&b.op);
    let candidates = match listed(a).or_else(|| listed(b)) {
        Some(values) => values,
        None if both_compare && a.check().and(b.check()).is_err() => return false,
        None if both_compare && a.value_type == b.value_type => {
            let bounds = a.value.iter().chain(&b.value);
            bounds.flat_map(|bound| around(bound, &a.value_type)).map(Some).collect()
        }
        None if [&a.op, &b.op] == [&Op::InRegexp; 2] => {
            let excludes_b = |ours: &String| {
                b.value.iter().all(|theirs| Regexp::exclude_each_other(ours, theirs))
            };
            return a.value.len() * b.value.len() <= MAX_CASES && a.value.iter().all(excludes_b);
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
    if *value_type == ValueType::Quantity {
        let above = parse_quantity(bound, 9).unwrap_or_default().saturating_add(1);
        return [bound.into(), format!("{above}n"), format!("{}n", -i128::MAX)];
    }
    let above = bound.parse::<i64>().unwrap_or_default().saturating_add(1);
    [bound.into(), above.to_string(), i64::MIN.to_string()]
}
