//! Which NodeFeatureGroups a node is in.

use nfd_rules::{CompiledRule, Evaluation, Term};

use crate::decide::needs_worker;
use crate::{FailedRule, Input, RuleSet};

/// How a node fares in one NodeFeatureGroup.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Membership {
    /// Whether any of the group's rules matches.
    pub is_member: bool,
    /// The first of its rules that failed.
    pub failure: Option<FailedRule>,
    /// No rule matches, but one is left out until the node's worker has reported.
    pub is_undecided: bool,
}

/// How a node fares in each group. All groups share one budget. For a node without a NodeFeature,
/// only the rules that ask about nothing but the Node count.
pub fn memberships(node: &Input<'_>, groups: &[&RuleSet]) -> Vec<Membership> {
    let features = node.features();
    let mut evaluation = Evaluation::of_objects(&features, groups.len());
    let counts = |rule: &CompiledRule| {
        if node.reports.is_empty() {
            rule.reads_node() && rule.spec().terms().all(Term::reads_node)
        } else {
            !(node.is_unheard && needs_worker(rule))
        }
    };
    let is_awaited = node.is_unheard && !node.reports.is_empty();
    let fare = |group: &&RuleSet| {
        let mut found = membership(group, counts, &mut evaluation);
        found.is_undecided = is_awaited && !found.is_member && !group.rules().iter().all(counts);
        found
    };
    groups.iter().map(fare).collect()
}

fn membership(
    group: &RuleSet,
    counts: impl Fn(&CompiledRule) -> bool,
    evaluation: &mut Evaluation<'_>,
) -> Membership {
    evaluation.begin_object(group.rules().len());
    evaluation.forget_matches();
    let mut membership = Membership::default();
    for (position, rule) in group.rules().iter().enumerate().filter(|(_, rule)| counts(rule)) {
        match evaluation.run(rule) {
            Ok(Some(_)) => membership.is_member = true,
            Ok(None) => {}
            Err(error) => {
                membership.failure.get_or_insert_with(|| FailedRule {
                    object: group.name().clone(),
                    rule: rule.spec().name.as_str().into(),
                    error,
                    position,
                    stand_in: None,
                });
            }
        }
    }
    membership
}
