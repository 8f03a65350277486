//! The faults that can be seen in rules without running them on a node.

mod budgets;
mod conflicts;
mod counts;
mod exclusion;
mod expressions;
mod features;
mod node;
mod order;
mod outputs;
mod templates;
mod values;
mod written;

use std::collections::HashSet;

use nfd_policy::{Config, Room};
use nfd_rules::Rule;
use nfd_yaml::{Node, Yaml};
use serde::Serialize;

use self::written::{Written, terms};
use crate::files::{Contents, ObjectKind, in_run_order};
use crate::finding::error;
use crate::findings::Findings;
use crate::objects::Place;
use crate::{Check, Finding, RuleFiles};

/// The result of [`RuleFiles::lint`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Lint {
    /// How many NodeFeatureRules and NodeFeatureGroups were read.
    pub objects: usize,
    /// How many rules they hold.
    pub rules: usize,
    /// What is wrong, by file and line.
    pub findings: Vec<Finding>,
}

impl RuleFiles {
    /// Checks every rule, alone and against the others, for a master with this config.
    pub fn lint(&self, config: &Config) -> Lint {
        let Contents { objects, unreadable: mut found, odd } = self.contents();
        found.extend(odd.into_vec());
        let groups = Vec::from_iter(objects.iter().filter(|one| one.kind == ObjectKind::Group));
        let over_budget: HashSet<_> =
            [(&in_run_order(&objects), Room::for_rules()), (&groups, Room::for_groups())]
                .into_iter()
                .flat_map(|(objects, room)| budgets::check(objects, room, config, &mut found))
                .map(std::ptr::from_ref)
                .collect();
        let all_rules = objects.iter().flat_map(|object| &object.rules);
        for rule in all_rules.clone() {
            check_required(rule, &mut found);
            for (term, place) in terms(rule) {
                features::check_term(term, place, &mut found);
            }
            templates::check(rule, !over_budget.contains(&std::ptr::from_ref(rule)), &mut found);
            outputs::check(rule, config, &mut found);
        }

        let in_order: Vec<_> =
            in_run_order(&objects).into_iter().flat_map(|one| &one.rules).collect();
        order::check(&in_order, &mut found);
        conflicts::check(&in_order, &mut found);
        node::check_feedback(&in_order, &mut found);
        for group in groups {
            order::check(&group.rules.iter().collect::<Vec<_>>(), &mut found);
        }

        let mut findings = found.into_vec();
        let identity = |one: &Finding| {
            let column = one.source.as_ref().map(|source| source.span.start);
            (one.file.clone(), one.line, column, one.message.clone())
        };
        findings.sort_by_cached_key(identity);
        // Aliases lead to one fault many times.
        findings.dedup_by_key(|one| identity(one));
        Lint { objects: objects.len(), rules: all_rules.count(), findings }
    }
}

/// Checks the terms of rules that stand in a file of another kind, such as a compatibility spec.
/// A node that is no rule is passed over.
pub fn lint_terms<'a>(yaml: &'a Yaml, rules: impl IntoIterator<Item = Node<'a>>) -> Vec<Finding> {
    let mut found = Findings::default();
    for node in rules {
        let Ok(read) = node.read::<Rule>() else { continue };
        let rule = (read.value, Place::of_object(yaml, node).of_rule());
        terms(&rule).for_each(|(term, place)| features::check_term(term, place, &mut found));
    }
    found.into_vec()
}

/// The fields without which the API server refuses the object.
fn check_required((_, place): &Written<'_>, found: &mut Findings) {
    let mut require = |place: Place<'_>, what, key| {
        if !place.has(key) {
            let message = format_args!("the {what} has no `{key}`");
            found.add(place, error(Check::Schema, message, format_args!("add `{key}`")));
        }
    };
    require(*place, "rule", "name");
    for branch in place.items("matchAny") {
        require(branch, "item of matchAny", "matchFeatures");
    }
}
