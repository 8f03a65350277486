//! What rules cost together, against what the master allows.

use nfd_features::Features;
use nfd_policy::{Config, Input, Limits, Reason, Room, RuleSet, decide_on};
use nfd_rules::{CompiledRule, Evaluation, Outputs, Resource, Rule, RuleError};

use super::templates;
use super::written::Written;
use crate::Check;
use crate::files::RuleObject;
use crate::finding::{Fault, error, warning};
use crate::findings::Findings;
use crate::objects::Place;

/// Runs objects that share their budgets, in order and as if every rule matched.
/// Gives the rules that are over one, and so cannot be tried any further.
pub(super) fn check<'a, 'y>(
    objects: &[&'a RuleObject<'y>],
    mut room: Room,
    config: &Config,
    found: &mut Findings,
) -> Vec<&'a Written<'y>> {
    let no_features = Features::default();
    let mut evaluation = Evaluation::of_objects(&no_features, objects.len());
    let mut all_over = Vec::new();
    for (number, object) in objects.iter().enumerate() {
        if let Some((place, message)) = unreadable(object, number, &mut room) {
            found.add(
                place.key("name"),
                error(Check::Budget, message, "a master reads none of them"),
            );
            all_over.extend(&object.rules);
            continue;
        }
        evaluation.begin_object(object.rules.len());
        let mut over = Vec::new();
        for written @ (rule, place) in &object.rules {
            match evaluation.rehearse(&CompiledRule::new(rule.clone()), templates::least_sample) {
                Ok(outputs) => found.extend(
                    over_a_nodes_limit(rule, &outputs, config)
                        .map(|fault| place.key("name").finding(fault)),
                ),
                Err(cause @ RuleError::OverBudget { .. }) => over.push((written, cause)),
                Err(_) => {}
            }
        }
        if let Some(((_, place), cause)) = over.first() {
            found.add(place.key("name"), over_budget(cause, over.len() - 1));
        }
        all_over.extend(over.into_iter().map(|(written, _)| written));
    }
    all_over
}

/// Where and why a master would not read the object, after those that have taken room.
fn unreadable<'y>(
    object: &RuleObject<'y>,
    number: usize,
    room: &mut Room,
) -> Option<(Place<'y>, String)> {
    if let Some((_, place)) = object.rules.get(RuleSet::MOST_RULES) {
        return Some((*place, format!("an object may have {} rules", RuleSet::MOST_RULES)));
    }
    let size = Room::size_of(object.rules.iter().map(|(rule, _)| rule));
    let cause = room.take(&number.to_string(), size).err()?;
    Some((object.rules.first()?.1, format!("there is no room for the object: {cause}")))
}

fn over_budget(cause: &RuleError, more: usize) -> Fault {
    let others = if more == 0 { String::new() } else { format!(", and so do {more} later ones") };
    // Regexps are paid for on every node, and the rest only where rules match.
    if matches!(cause, RuleError::OverBudget { resource: Resource::Regexps, .. }) {
        let help = "use `op: In`, or fewer and smaller patterns";
        return error(Check::Budget, format_args!("the rule {cause}{others}"), help);
    }
    let message = format_args!("where all rules match, this one {cause}{others}");
    warning(Check::Budget, message, "do less work or print less; docs/rules.md lists the budgets")
}

/// Whether one rule alone gives more than a node may get, in the largest of fleets.
fn over_a_nodes_limit(rule: &Rule, outputs: &Outputs, config: &Config) -> Option<Fault> {
    let mut alone = Rule::default();
    [alone.labels, alone.annotations, alone.extended_resources] =
        [&outputs.labels, &outputs.annotations, &outputs.extended_resources]
            .map(|set| set.iter().map(|(name, value)| (name.into(), value.into())).collect());
    alone.taints.clone_from(&rule.taints);
    let set = RuleSet::new("", vec![alone]);
    let mut input = Input::new(config, "");
    input.rule_sets.push(&set);
    [1, Limits::sharers(usize::MAX)].into_iter().find_map(|sharers| {
        input.sharers = sharers;
        let mut reasons = decide_on(&input, |_| ()).rejected.into_iter().map(|one| one.reason);
        let reason = reasons.find(|reason| matches!(reason, Reason::OverLimit { .. }))?;
        let when = if sharers == 1 { "" } else { " in a large fleet" };
        let message = format_args!("with this rule's outputs alone, {reason}{when}");
        Some(warning(Check::Budget, message, "give fewer or shorter ones, or raise the limit"))
    })
}
