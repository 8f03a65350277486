//! Putting all that waits before the guards, once every node has been evaluated.

use std::collections::BTreeSet;

use nfd_policy::Wanted;
use nfd_rules::{Effect, Taint};

use super::node::{Doubt, Node, Outcome};
use super::{Fleet, Lane, Phase};
use crate::clock::Time;
use crate::guards::{Census, Claim, Claimant, Eviction, EvictionKind, Key, MassLoss, Memory};
use crate::name::Name;

impl Node {
    /// The `NoExecute` taints that it should have and has not, each with its rule object.
    pub(super) fn new_evictions(&self) -> impl Iterator<Item = (&str, &Name)> {
        let outcome = self.outcome.iter().filter(|outcome| !outcome.summary.is_incomplete);
        let evictions = outcome.flat_map(|outcome| self.evictions_in(outcome));
        evictions.filter(|(key, _)| !self.lifted_taints.iter().any(|lifted| lifted == key))
    }

    fn evictions_in<'a>(
        &'a self,
        outcome: &'a Outcome,
    ) -> impl Iterator<Item = (&'a str, &'a Name)> {
        self.state.new_evictions(&outcome.wanted).filter_map(|taint| {
            let (key, object) = outcome.summary.evictions.iter().find(|one| one.0 == taint.key)?;
            Some((key.as_str(), object))
        })
    }
}

fn evicting(wanted: &Wanted) -> impl Iterator<Item = &Taint> {
    wanted.taints.iter().filter(|taint| taint.effect == Effect::NoExecute)
}

impl Fleet {
    /// Whether every node has been evaluated, and every guard has had its say.
    pub(super) fn is_settled(&self) -> bool {
        self.to_evaluate.is_empty() && !self.trials.has_work() && !self.verdict_is_stale
    }

    /// Judges edits first, since one can mend what a report would lose, and evictions last.
    pub(super) fn judge(&mut self, now: Time) {
        self.verdict_is_stale = true;
        self.loss_guard.lapse(&self.config.guards, now);
        let Some(of_trials) = self.judge_trials(now) else { return };
        self.judge_doubts(now);
        if self.trials.has_work() {
            return;
        }
        let waited_out = std::mem::take(&mut self.waited_out);
        self.loss_guard.remember(&self.held_reports, of_trials.iter().chain(&waited_out));
        self.lift_ended_taints();
        self.judge_evictions(now);

        let guards = &self.config.guards;
        let changes = [
            self.loss_guard.next_change(guards, now),
            self.eviction_guard.next_change(guards, now),
        ];
        self.next_verdict = changes.into_iter().flatten().min();
        self.verdict_is_stale = false;
        self.phase = Phase::Running;
        for (name, lane) in std::mem::take(&mut self.awaiting_verdict) {
            self.check(&name, lane);
        }
    }

    pub(super) fn mass_losses(
        &self,
        claimant: Claimant,
        claims: &[Claim<'_>],
        now: Time,
    ) -> Vec<MassLoss> {
        let fleet = self.nodes.values().map(Node::holder);
        let is_released = |key: &Key| self.rules.allows_removal(key);
        self.loss_guard.judge(&self.config.guards, now, claimant, claims, fleet, is_released)
    }

    fn judge_doubts(&mut self, now: Time) {
        let claims = self.doubts.keys().filter_map(|name| {
            let node = self.nodes.get(name)?;
            let doubt = node.doubt.as_deref().filter(|doubt| !self.edit_mends(name, doubt))?;
            Some(Claim { node: name, scope: &node.scope, losses: &doubt.losses })
        });
        let claims = Vec::from_iter(claims);
        let mass = self.mass_losses(Claimant::Reports, &claims, now);
        let free = claims.iter().filter(|claim| !mass.iter().any(|one| one.stops(claim)));
        for name in Vec::from_iter(free.map(|claim| claim.node.clone())) {
            let lane = self.doubts.get(&name).copied().unwrap_or(Lane::Bulk);
            let Some(node) = self.nodes.get_mut(&name) else { continue };
            let Some(doubt) = node.doubt.take() else { continue };
            let Doubt { node_input, outcome, losses } = *doubt;
            self.loss_guard.record(&self.config.guards, now, node.holder(), losses);
            self.accept(&name, node_input, outcome, lane, now);
            self.trials.try_again(&name);
        }
        self.held_reports = mass;
    }

    /// A report that goes with a held edit waits for it, so that the node loses nothing between.
    fn edit_mends(&self, node: &Name, doubt: &Doubt) -> bool {
        let tried = self.trials.joint.as_ref().and_then(|trial| trial.nodes.get(node));
        let wanted = tried.and_then(|tried| tried.with_latest.as_ref());
        wanted.is_some_and(|wanted| doubt.losses.iter().all(|loss| loss.key.is_in(wanted)))
    }

    /// No hold keeps a `NoExecute` taint on a node, unless it holds the one that is to replace it.
    fn lift_ended_taints(&mut self) {
        let mut changed = Vec::new();
        for name in &self.to_evict {
            let Some(node) = self.nodes.get_mut(name) else { continue };
            let Some((outcome, latest)) = node.outcome.as_ref().zip(node.latest()) else {
                continue;
            };
            let tried = self.trials.joint.as_ref().and_then(|trial| trial.nodes.get(name));
            let tried = tried.map(|one| one.with_latest.as_ref().unwrap_or(&one.outcome.wanted));
            let latest = tried.unwrap_or(&latest.wanted);
            let edits = self.trials.joint.iter().flat_map(|trial| trial.setup.objects.values());
            let is_replaced = |taint: &Taint| {
                node.state.new_evictions(latest).next().is_some()
                    && edits.clone().any(|edit| edit.replaced_taints.contains(&taint.name()))
            };
            let keys = evicting(&outcome.wanted)
                .filter(|taint| !is_replaced(taint))
                .map(|taint| &taint.key);
            let lifted_taints =
                keys.filter(|key| !evicting(latest).any(|taint| taint.key == **key));
            let lifted_taints = Vec::from_iter(lifted_taints.cloned());
            if node.lifted_taints != lifted_taints {
                node.lifted_taints = lifted_taints;
                node.pace.start_afresh();
                changed.push(name.clone());
            }
            let due = BTreeSet::from_iter(node.new_evictions().map(|(key, _)| key.to_owned()));
            node.arrival_taints.retain(|key| due.contains(key));
        }
        changed.iter().for_each(|name| self.check(name, Lane::Bulk));
    }

    fn judge_evictions(&mut self, now: Time) {
        if self.to_evict.is_empty() && self.eviction_guard.is_idle() {
            return;
        }
        let (nodes, guards) = (&self.nodes, &self.config.guards);
        let is_on_node = |name: &Name, key: &str| {
            nodes.get(name).is_some_and(|node| Key::evicting(key).is_on(&node.state))
        };
        // While a write is under way, the taint may land although it is no longer wanted.
        let is_due = |name: &Name, key: &str| {
            nodes.get(name).is_some_and(|node| {
                node.may_be_ahead() || node.new_evictions().any(|(due, _)| due == key)
            })
        };
        self.eviction_guard.follow(guards, now, is_due, is_on_node);

        let mut waiting = Vec::new();
        for (name, node) in self.to_evict.iter().filter_map(|name| nodes.get_key_value(name)) {
            waiting.extend(self.held_evictions(node).map(|(key, object)| Eviction {
                node: name,
                scope: &node.scope,
                key,
                object,
                kind: match self.rules.allows_eviction(object, key) {
                    true => EvictionKind::Allowed,
                    false => EvictionKind::Guarded,
                },
            }));
        }
        for (name, node) in self.doubts.keys().filter_map(|name| nodes.get_key_value(name)) {
            let (Some(doubt), None) = (&node.doubt, &node.basis) else { continue };
            let later = node.evictions_in(&doubt.outcome);
            let (scope, kind) = (&node.scope, EvictionKind::Later);
            waiting.extend(later.map(|(key, object)| Eviction {
                node: name,
                scope,
                key,
                object,
                kind,
            }));
        }
        let mut census = Census::default();
        if !waiting.is_empty() || self.eviction_guard.has_holds() {
            nodes.values().for_each(|node| census.add(&node.scope, node.is_incomplete()));
        }
        for name in self.eviction_guard.judge(guards, now, &waiting, &census) {
            if let Some(node) = self.nodes.get_mut(&name) {
                node.pace.start_afresh();
            }
            self.check(&name, Lane::Bulk);
        }
    }

    /// The node's new `NoExecute` taints that have not been granted.
    pub(super) fn held_evictions<'a>(
        &self,
        node: &'a Node,
    ) -> impl Iterator<Item = (&'a str, &'a Name)> {
        node.new_evictions().filter(|(key, _)| {
            !node.arrival_taints.iter().any(|one| one == key)
                && !self.eviction_guard.is_granted(node.state.name(), key)
        })
    }

    /// Takes over what the last leader's guards remembered.
    pub(super) fn restore_guards(&mut self, now: Time) {
        let statuses = self.rules.entries.values().filter_map(|one| one.status.guards.as_ref());
        let memory = Memory::read(statuses, now.plus(self.config.guards.window.to_std()));
        let fleet = self.nodes.values().map(Node::holder);
        self.loss_guard.restore(&memory, fleet.clone());
        self.eviction_guard.restore(&memory, fleet);
    }
}
