//! Taking in what holds for all nodes: rule objects, groups and namespaces.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use nfd_api::{Event, GroupStatus, RuleStatus, RulesObject};
use nfd_features::AttributeSet;
use nfd_policy::Limits;
use nfd_rules::CompiledRule;

use super::policy::Policy;
use super::rules::{Reach, RuleObject};
use super::setup::Setup;
use super::{Fleet, Lane, Stream};
use crate::name::Name;

impl Fleet {
    /// Takes an event of the NodeFeatureRule watch.
    pub fn on_rules(&mut self, event: Event<RulesObject<RuleStatus>>, now: Instant) {
        self.note_stream(Stream::Rules, &event, now);
        match event {
            Event::Listed(objects) => {
                let objects: Vec<RuleObject> = objects.into_iter().map(Into::into).collect();
                let listed: BTreeSet<&Name> = objects.iter().map(|object| &object.name).collect();
                self.rules.kind_is_gone = false;
                self.rules.mark_deleted(|name| !listed.contains(name), now);
                self.put_rules(objects, now);
            }
            Event::Applied(object) => self.put_rules([object.into()], now),
            Event::Deleted(object) => {
                self.rules.mark_deleted(|name| **name == object.meta.name, now)
            }
            Event::Interrupted(error) if error.is_not_found() => self.rules.note_crd_outage(),
            _ => {}
        }
        self.next_expiry = Some(now);
        self.overview.touch();
    }

    pub(super) fn put_rules(
        &mut self,
        objects: impl IntoIterator<Item = RuleObject>,
        now: Instant,
    ) {
        let (has_started, time) = (self.has_started(), self.clock.time(now));
        let reaches = objects.into_iter().map(|one| self.rules.insert(one, has_started, time));
        match reaches.max() {
            Some(Reach::RulesInForce) => self.rules_changed(),
            Some(Reach::Proposals) => self.proposals_changed(),
            Some(Reach::Nothing) | None => {}
        }
    }

    pub(crate) fn on_groups(&mut self, event: Event<RulesObject<GroupStatus>>, now: Instant) {
        self.note_stream(Stream::Groups, &event, now);
        if self.groups.apply(event) {
            self.rules_changed();
        }
        self.overview.touch();
    }

    /// For a change that waits for no guard.
    pub(super) fn rules_changed(&mut self) {
        self.proposals_changed();
        self.evaluate_all();
    }

    fn proposals_changed(&mut self) {
        self.set_in_force(self.in_force.policy.clone());
        self.trials.restart();
        self.ask_guards();
    }

    /// Puts a policy in force, with the rules that are.
    pub(super) fn set_in_force(&mut self, policy: Policy) {
        let entries = self.rules.entries.iter();
        let objects = entries.filter_map(|(name, one)| Some((name.clone(), one.in_force.clone()?)));
        let lacks_rules = self.rules.entries.values().any(|entry| entry.in_force.is_none());
        self.in_force = Arc::new(Setup { policy, objects: objects.collect(), lacks_rules });

        self.reads = self.all_rules().flat_map(|rule| rule.reads()).map(Into::into).collect();
    }

    /// Every rule that runs or waits to, those of groups included.
    pub(super) fn all_rules(&self) -> impl Iterator<Item = &CompiledRule> + Clone {
        let revisions = self.rules.entries.values().flat_map(|one| [&one.in_force, &one.proposed]);
        let rules = revisions.flatten().flat_map(|revision| revision.all_rules());
        rules.chain(self.groups.sets().flat_map(|(_, set)| set.rules()))
    }

    /// Takes an event of the Namespace watch: a name with its labels.
    pub fn on_namespaces(&mut self, event: Event<(String, AttributeSet)>, now: Instant) {
        self.note_stream(Stream::Namespaces, &event, now);
        match event {
            Event::Listed(namespaces) => self.namespaces = namespaces.into_iter().collect(),
            Event::Applied((name, labels)) => drop(self.namespaces.insert(name, labels)),
            Event::Deleted((name, _)) => drop(self.namespaces.remove(&name)),
            _ => return,
        }
        self.select_namespaces();
    }

    /// A fleet that has grown leaves each node a smaller share, which passes the loss guard too.
    pub(super) fn follow_fleet_size(&mut self) {
        let sharers = Limits::sharers(self.nodes.len());
        if self.policy.sharers != sharers {
            self.policy.sharers = sharers;
            self.proposals_changed();
        }
    }

    /// Proposes the latest config, with the namespaces that it selects.
    pub(super) fn select_namespaces(&mut self) {
        let selector = self.config.restrictions.node_feature_namespace_selector.as_ref();
        let namespaces = selector.map(|selector| {
            let selected = self.namespaces.iter().filter(|(_, labels)| selector.selects(labels));
            Arc::new(selected.map(|(name, _)| name.clone()).collect())
        });
        let policy =
            Policy { config: self.config.clone(), namespaces, sharers: self.policy.sharers };
        let before = std::mem::replace(&mut self.policy, policy);
        if before != self.policy {
            self.proposals_changed();
            // The guard's own settings may have changed.
            for name in Vec::from_iter(self.doubts.keys().cloned()) {
                self.evaluate(&name, Lane::Bulk);
            }
        }
    }
}
