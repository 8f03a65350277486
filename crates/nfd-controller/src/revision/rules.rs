//! The single rules of a rule object.

use std::sync::Arc;

use nfd_policy::{RuleSet, StandIn};
use nfd_rules::{CompiledRule, Rule};

pub(super) fn specs(set: &RuleSet) -> impl Iterator<Item = &Rule> + Clone {
    set.rules().iter().map(CompiledRule::spec)
}

/// A stand-in that keeps only its own rule in memory, and not the whole of its object.
pub(super) fn stand_in(
    object: &Arc<str>,
    rule: Rule,
    position: usize,
    generation: i64,
) -> Option<StandIn> {
    let mut one = StandIn::new(&Arc::new(RuleSet::new(object.clone(), vec![rule])), 0, generation)?;
    one.position = position;
    Some(one)
}
