//! What rules read from `rule.matched`, against what the rules before them put there.

use std::collections::BTreeMap;

use nfd_policy::names::{with_prefix, without_prefix};
use nfd_rules::{COUNT, RULE_MATCHED, Rule};

use super::written::{Written, keyed, mention, terms};
use crate::Check;
use crate::finding::warning;
use crate::findings::Findings;
use crate::suggest::nearest;

/// How many names are compared with one that no rule sets.
const MAX_CANDIDATES: usize = 1000;

/// Checks rules that are given in the order in which they run.
pub(super) fn check(rules: &[&Written<'_>], found: &mut Findings) {
    let mut first_setter = BTreeMap::new();
    for (index, (rule, _)) in rules.iter().enumerate().rev() {
        first_setter.extend(names_set(rule).map(|name| (name, index)));
    }
    let first_template =
        rules.iter().position(|(rule, _)| templates(rule).any(|text| text.contains("{{")));

    for (index, written) in rules.iter().enumerate() {
        let reads =
            terms(written).filter(|(term, _)| term.feature.eq_ignore_ascii_case(RULE_MATCHED));
        for one in reads.flat_map(|(term, place)| keyed(term, place)).filter(|one| one.key != COUNT)
        {
            let key = one.key;
            let (message, help) = match first_setter.get(key) {
                Some(&setter) if setter < index => continue,
                Some(&setter) if setter == index => (
                    format!("`{key}` is first set by this very rule"),
                    "a rule sees only what earlier rules set; split it in two".into(),
                ),
                Some(&setter) => {
                    let (rule, place) = rules[setter];
                    let help = if place.object_name() == written.1.object_name() {
                        "move that rule above this one"
                    } else {
                        "objects run in the order of their names; rename one, or move the rule"
                    };
                    (
                        format!("`{key}` is set only later, by {}", mention(rule, *place)),
                        help.into(),
                    )
                }
                None => {
                    let respelt = [&with_prefix(key), without_prefix(key)]
                        .map(|name| first_setter.get_key_value(name));
                    let respelt = respelt.into_iter().flatten().next().map(|(name, _)| *name);
                    // A template may compute the name.
                    if respelt.is_none() && first_template.is_some_and(|first| first < index) {
                        continue;
                    }
                    let meant = respelt.or_else(|| {
                        nearest(key, first_setter.keys().copied().take(MAX_CANDIDATES))
                    });
                    let help = meant.map_or_else(
                        || "only the labels and vars of earlier rules are there; check all rule files together".into(),
                        |name| format!("did you mean `{name}`?"),
                    );
                    (format!("no rule in these files puts `{key}` in {RULE_MATCHED}"), help)
                }
            };
            found.add(one.key_place, warning(Check::RuleOrder, message, help));
        }
    }
}

fn templates(rule: &Rule) -> impl Iterator<Item = &str> {
    [&*rule.labels_template, &*rule.vars_template].into_iter()
}

/// The names of a rule's labels and vars, and those that its templates spell out before a `=`.
pub(super) fn names_set(rule: &Rule) -> impl Iterator<Item = &str> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let before_equals = templates(rule).flat_map(|text| text.rsplit('=').skip(1));
    let printed = before_equals.filter_map(move |text| text.rsplit(|c| !is_in_name(c)).next());
    let fixed = rule.labels.keys().chain(rule.vars.keys()).map(String::as_str);
    fixed.chain(printed.filter(|name| !name.is_empty()))
}
