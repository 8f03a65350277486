//! Rules and their parts, each with the place where it is written.

use nfd_rules::{Expression, Rule, Term};

use crate::objects::Place;

/// A rule, and where it is written.
pub(super) type Written<'a> = (Rule, Place<'a>);

/// All terms of a rule: those of `matchFeatures`, then those of each `matchAny`.
pub(super) fn terms<'a>(
    (rule, place): &'a Written<'a>,
) -> impl Iterator<Item = (&'a Term, Place<'a>)> {
    let branches = rule.match_any.iter().map(|branch| &branch.match_features);
    let lists =
        [(&rule.match_features, *place)].into_iter().chain(branches.zip(place.items("matchAny")));
    lists.flat_map(|(terms, place)| terms.iter().zip(place.items("matchFeatures")))
}

/// One entry of `matchExpressions`.
pub(super) struct Keyed<'a> {
    pub(super) key: &'a str,
    pub(super) key_place: Place<'a>,
    pub(super) expression: &'a Expression,
    pub(super) place: Place<'a>,
}

pub(super) fn keyed<'a>(term: &'a Term, place: Place<'a>) -> impl Iterator<Item = Keyed<'a>> {
    place.entries("matchExpressions").filter_map(|(key_place, place)| {
        let key = key_place.text();
        Some(Keyed {
            key,
            key_place,
            expression: term.match_expressions.as_ref()?.get(key)?,
            place,
        })
    })
}

/// `rule "name" at file:line`, to point at another rule than the one at fault.
pub(super) fn mention(rule: &Rule, place: Place<'_>) -> String {
    format!("rule {:?} at {}:{}", rule.name, place.yaml.name(), place.node.line())
}
