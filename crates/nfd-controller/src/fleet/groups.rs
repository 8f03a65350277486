//! NodeFeatureGroups, compiled.

use std::collections::{BTreeMap, BTreeSet};

use nfd_api::{DecodeError, Event, GroupStatus, Meta, RulesObject};
use nfd_features::Features;
use nfd_policy::RuleSet;
use nfd_rules::{CompiledRule, Evaluation, Term};

use super::Name;
use crate::events::Target;

pub(super) struct Group {
    pub(super) target: Target,
    pub(super) generation: i64,
    /// The last version that could be read.
    pub(super) rules: Option<RuleSet>,
    pub(super) unreadable: Option<DecodeError>,
    pub(super) status: GroupStatus,
}

/// By `namespace/name`.
#[derive(Default)]
pub(super) struct Groups(pub(super) BTreeMap<Name, Group>);

fn key(meta: &Meta) -> Name {
    format!("{}/{}", meta.namespace, meta.name).into()
}

impl Groups {
    pub(super) fn sets(&self) -> impl Iterator<Item = (&Name, &RuleSet)> + Clone {
        self.0.iter().filter_map(|(key, group)| Some((key, group.rules.as_ref()?)))
    }

    /// How a node fares in each group. All groups share one budget.
    pub(super) fn memberships(
        &self,
        features: &Features,
        has_reports: bool,
    ) -> impl Iterator<Item = (&Name, (bool, Option<String>))> {
        let mut evaluation = Evaluation::of_objects(features, self.sets().count());
        self.sets().map(move |(key, set)| (key, membership(set, has_reports, &mut evaluation)))
    }

    /// Takes an event in, and says whether any rule changed.
    pub(super) fn apply(&mut self, event: Event<RulesObject<GroupStatus>>) -> bool {
        match event {
            Event::Listed(objects) => {
                let listed: BTreeSet<Name> = objects.iter().map(|one| key(&one.meta)).collect();
                let count = self.0.len();
                self.0.retain(|key, _| listed.contains(key));
                let lost_one = count != self.0.len();
                objects.into_iter().fold(lost_one, |changed, one| self.insert(one) | changed)
            }
            Event::Applied(object) => self.insert(object),
            Event::Deleted(object) => self.0.remove(&key(&object.meta)).is_some(),
            _ => false,
        }
    }

    fn insert(&mut self, object: RulesObject<GroupStatus>) -> bool {
        let RulesObject { meta, rules, status, .. } = object;
        let key = key(&meta);
        let known = self.0.remove(&key).and_then(|group| group.rules);
        // The known rules stay where they are the same, with all that they remember.
        let (rules, unreadable, changed) = match (rules, known) {
            (Ok(new), Some(known)) if new.same_as(&known) => (Some(known), None, false),
            (Ok(new), _) => (Some(new), None, true),
            (Err(error), known) => (known, Some(error), false),
        };
        let Meta { namespace, name, uid, generation, .. } = meta;
        let target = Target { kind: "NodeFeatureGroup", namespace, name, uid };
        self.0.insert(key, Group { target, generation, rules, unreadable, status });
        changed
    }
}

/// Whether any of a group's rules matches, and the first failure. For a node without a NodeFeature,
/// only the rules that ask about nothing but the Node count.
fn membership(
    group: &RuleSet,
    has_reports: bool,
    evaluation: &mut Evaluation<'_>,
) -> (bool, Option<String>) {
    evaluation.begin_object(group.rules().len());
    evaluation.forget_matches();
    let (mut is_member, mut failure) = (false, None);
    let is_of_node =
        |rule: &CompiledRule| rule.reads_node() && rule.spec().terms().all(Term::reads_node);
    for rule in group.rules().iter().filter(|rule| has_reports || is_of_node(rule)) {
        match evaluation.run(rule) {
            Ok(outputs) => is_member |= outputs.is_some(),
            Err(error) => {
                failure =
                    failure.or_else(|| Some(format!("rule {:?} failed: {error}", rule.spec().name)))
            }
        }
    }
    (is_member, failure)
}
