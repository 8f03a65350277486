//! Trying an edit or a new config on every node, before any node gets it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use nfd_policy::Wanted;

use super::losses::{self, Evaluated};
use super::node::Outcome;
use super::queue::Queue;
use super::rules::{Entry, Presence};
use super::setup::Setup;
use super::{Fleet, Lane};
use crate::clock::Time;
use crate::guards::{Claim, Claimant, Key, Loss, LossGuard, Losses, MassLoss, Scope};
use crate::name::Name;

/// Something that waits to come into force.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    Policy,
    Object(Name),
}

pub(super) struct Trial {
    changes: Vec<Change>,
    pub(super) setup: Arc<Setup>,
    /// What is in force, less what the changes remove by name. Losses are counted from here.
    baseline: Arc<Setup>,
    to_try: Queue,
    pub(super) nodes: HashMap<Name, Tried>,
}

pub(super) struct Tried {
    pub(super) outcome: Outcome,
    pub(super) losses: Losses,
    /// For a node whose latest input is held: what it would have with that.
    pub(super) with_latest: Option<Wanted>,
}

/// All changes are tried together, since one may make up for another. If they are held, each is
/// tried by itself, so that none waits for another's mistake.
#[derive(Default)]
pub(super) struct Trials {
    /// It stays up to date for as long as it is held.
    pub(super) joint: Option<Trial>,
    single: Option<Trial>,
    singles_to_try: Vec<Change>,
    /// What the joint trial was held for when the changes were last tried singly.
    singled_for: Vec<(Key, Scope)>,
    /// Why each change is held.
    pub(super) held: BTreeMap<Change, Vec<MassLoss>>,
    /// There may be changes for which no trial has been set up.
    is_due: bool,
}

impl Trials {
    pub(super) fn restart(&mut self) {
        *self = Self { is_due: true, ..Self::default() };
    }

    pub(super) fn has_work(&self) -> bool {
        let is_running = self.joint.as_ref().is_some_and(|trial| !trial.to_try.is_empty());
        self.is_due || is_running || self.single.is_some() || !self.singles_to_try.is_empty()
    }

    /// The joint trial catches up once the single ones are done.
    fn running(&mut self) -> Option<&mut Trial> {
        self.single.as_mut().or(self.joint.as_mut())
    }

    pub(super) fn is_trying(&self) -> bool {
        self.joint.is_some() || self.single.is_some()
    }

    pub(super) fn try_again(&mut self, node: &Name) {
        for trial in self.joint.iter_mut().chain(&mut self.single) {
            trial.to_try.push(node, Lane::Bulk);
        }
    }

    pub(super) fn forget(&mut self, node: &Name) {
        for trial in self.joint.iter_mut().chain(&mut self.single) {
            trial.to_try.remove(node);
            trial.nodes.remove(node);
        }
    }
}

impl Fleet {
    pub(super) fn changes(&self) -> Vec<Change> {
        let edits = self.rules.entries.iter().filter(|(_, entry)| entry.proposed.is_some());
        let policy = (self.policy != self.in_force.policy).then_some(Change::Policy);
        policy.into_iter().chain(edits.map(|(name, _)| Change::Object(name.clone()))).collect()
    }

    fn trial(&self, changes: Vec<Change>) -> Trial {
        let (mut setup, mut baseline) = ((*self.in_force).clone(), (*self.in_force).clone());
        for change in &changes {
            let Change::Object(name) = change else {
                setup.policy = self.policy.clone();
                continue;
            };
            let entry = self.rules.entries.get(name);
            let Some(proposed) = entry.and_then(|entry| entry.proposed.clone()) else { continue };
            let trimmed = entry.and_then(Entry::trimmed);
            baseline.objects.extend(trimmed.map(|trimmed| (name.clone(), trimmed.revision)));
            setup.objects.insert(name.clone(), proposed);
        }
        let mut to_try = Queue::default();
        self.nodes.keys().for_each(|name| to_try.push(name, Lane::Bulk));
        let (setup, baseline) = (setup.into(), baseline.into());
        Trial { changes, setup, baseline, to_try, nodes: HashMap::new() }
    }

    /// Sets up the next trial, if one is due.
    fn prepare_trial(&mut self) -> bool {
        if let Some(change) = self.trials.singles_to_try.pop() {
            self.trials.single = Some(self.trial(vec![change]));
            return true;
        }
        let changes = if std::mem::take(&mut self.trials.is_due) { self.changes() } else { vec![] };
        let is_needed = !changes.is_empty();
        if is_needed {
            self.trials.joint = Some(self.trial(changes));
        }
        is_needed
    }

    /// Tries one more node, if a trial has any left.
    pub(super) fn try_next(&mut self) -> bool {
        let Some(trial) = self.trials.running() else { return false };
        let Some((name, _)) = trial.to_try.pop() else { return false };
        let (setup, baseline) = (trial.setup.clone(), trial.baseline.clone());
        let tried = self.try_on(&name, &setup, &baseline);
        if let Some((trial, tried)) = self.trials.running().zip(tried) {
            trial.nodes.insert(name, tried);
        }
        self.verdict_is_stale = true;
        true
    }

    fn try_on(&mut self, name: &Name, setup: &Setup, baseline: &Setup) -> Option<Tried> {
        let node = self.nodes.get(name)?;
        let node_input = node.basis.clone().unwrap_or_else(|| self.latest_input(node));
        let (decision, outcome) = self.run_rules(setup, name, &node_input);

        let node = self.nodes.get(name)?;
        let with_latest =
            node.doubt.as_ref().map(|doubt| setup.decide(name, &doubt.node_input).wanted);
        let can_lose = LossGuard::is_on(&self.config.guards);
        let mut going = if can_lose { node.going(&outcome.wanted) } else { Vec::new() };
        going.retain(|key| !with_latest.as_ref().is_some_and(|wanted| key.is_in(wanted)));
        let mut losses = Vec::new();
        if !going.is_empty() {
            let before = baseline.decide(name, &node_input);
            let before = Evaluated { setup: baseline, node_input: &node_input, decision: &before };
            let after = Evaluated { setup, node_input: &node_input, decision: &decision };
            losses = losses::between(before, after, &going);
        }
        // Until its features are known, it is taken to lose what the last master held the edit for.
        if node_input.is_incomplete(&setup.policy) && self.rules.resumes_held_edit(setup) {
            let held = losses::unwanted(&node.state, &outcome.wanted)
                .filter(|key| self.loss_guard.holds(key));
            let held = held.filter(|key| !going.contains(key));
            losses.extend(held.map(|key| Loss { key, object: None }));
        }
        Some(Tried { outcome, losses: self.loss_guard.share(losses), with_latest })
    }

    fn mass_losses_of(&self, trial: &Trial, now: Time) -> Vec<MassLoss> {
        let claims = trial.nodes.iter().filter_map(|(node, tried)| {
            Some(Claim { node, scope: &self.nodes.get(node)?.scope, losses: &tried.losses })
        });
        self.mass_losses(Claimant::Trial, &claims.collect::<Vec<_>>(), now)
    }

    /// Judges trials that have been on every node. Gives what the changes that stay held would
    /// lose, or nothing if there is more to evaluate first.
    pub(super) fn judge_trials(&mut self, now: Time) -> Option<Vec<MassLoss>> {
        if let Some(single) = self.trials.single.take() {
            let held = held_among(&self.mass_losses_of(&single, now));
            match single.changes.first() {
                Some(change) if !held.is_empty() => {
                    self.trials.held.insert(change.clone(), held);
                }
                _ => self.commit(single, now),
            }
            return None;
        }
        if self.prepare_trial() {
            return None;
        }
        let Some(joint) = self.trials.joint.take() else { return Some(Vec::new()) };
        let mass = self.mass_losses_of(&joint, now);
        let held = held_among(&mass);
        if held.is_empty() {
            self.waited_out.extend(mass);
            self.commit(joint, now);
            return None;
        }
        let changes = joint.changes.clone();
        self.trials.joint = Some(joint);
        let places = Vec::from_iter(held.iter().map(|one| (one.key.clone(), one.scope.clone())));
        if let [only] = changes.as_slice() {
            self.trials.held = BTreeMap::from([(only.clone(), held)]);
        } else if places != self.trials.singled_for {
            (self.trials.singled_for, self.trials.singles_to_try) = (places, changes);
            self.trials.held.clear();
            return None;
        }
        let removed_some = self.remove_by_name();
        if removed_some { None } else { Some(mass) }
    }

    /// Lets through what held edits only take out. Returns whether there was any.
    fn remove_by_name(&mut self) -> bool {
        let mut found = false;
        for entry in self.rules.entries.values_mut() {
            if let Some(trimmed) = entry.trimmed().filter(|trimmed| trimmed.stands_alone) {
                entry.in_force = Some(trimmed.revision);
                found = true;
            }
        }
        if found {
            self.rules_changed();
        }
        found
    }

    /// Brings a trial's changes into force. Its answers become the nodes' own.
    fn commit(&mut self, trial: Trial, now: Time) {
        for change in &trial.changes {
            if let Change::Object(name) = change
                && let Some(entry) = self.rules.entries.get_mut(name)
            {
                entry.in_force = entry.proposed.take().or(entry.in_force.take());
                if entry.presence == Presence::Orphaned {
                    self.rules.entries.remove(name);
                    self.metrics.forget_rule(name);
                }
            }
        }
        self.set_in_force(trial.setup.policy.clone());
        let singles_to_try = std::mem::take(&mut self.trials.singles_to_try);
        self.trials.restart();
        self.trials.singles_to_try = singles_to_try;

        let mut tried = Vec::from_iter(trial.nodes);
        tried.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, Tried { outcome, losses, .. }) in tried {
            let Some(node) = self.nodes.get(&name) else { continue };
            self.loss_guard.record(&self.config.guards, now, node.holder(), losses);
            if node.doubt.is_some() || node.basis.is_none() || outcome.summary.is_incomplete {
                self.evaluate(&name, Lane::Bulk);
            } else {
                self.set_outcome(&name, outcome, Lane::Bulk);
            }
        }
        self.overview.touch();
    }
}

fn held_among(mass: &[MassLoss]) -> Vec<MassLoss> {
    mass.iter().filter(|one| one.is_held()).cloned().collect()
}
