//! Rules that can match one node, and would give one name different values there.

use std::collections::BTreeMap;

use nfd_policy::names::with_prefix;

use super::exclusion::Matchers;
use super::outputs;
use super::written::{Written, mention};
use crate::Check;
use crate::finding::warning;
use crate::findings::Findings;

/// How many earlier rules with the same name one rule is compared with.
const MAX_RIVALS: usize = 50;

/// Checks rules that are given in the order in which they run.
pub(super) fn check(rules: &[&Written<'_>], found: &mut Findings) {
    let matchers = Matchers::new(rules.iter().map(|(rule, _)| rule));
    for (kind, field) in outputs::MAPS {
        let mut givers: BTreeMap<_, Vec<(usize, _, _)>> = BTreeMap::new();
        for (index, (rule, place)) in rules.iter().enumerate() {
            for (key, value) in place.entries(field) {
                let (name, text) = (key.text(), value.text());
                let earlier = givers.entry(with_prefix(name)).or_default();
                let mut rivals = earlier.iter().rev().take(MAX_RIVALS);
                let rival = rivals.find(|&&(other, _, other_text)| {
                    let (other_rule, _): &Written<'_> = rules[other];
                    other_text != text && (other == index || !matchers.exclusive(other_rule, rule))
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
