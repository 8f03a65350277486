//! Running the rules on the nodes that need it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nfd_policy::{Decision, decide_on};
use nfd_rules::Effect;

use super::losses::{self, Evaluated};
use super::node::{Doubt, Node, Outcome, Worker};
use super::node_input::{NodeInput, Silence, is_workers_object};
use super::setup::Setup;
use super::summary::Summary;
use super::{Fleet, Lane, Phase};
use crate::clock::Time;
use crate::guards::{Key, Loss, LossGuard, Scope};
use crate::name::Name;

/// Evaluation gives way this often, so that watches, writes and the Lease keep going.
const SLICE: Duration = Duration::from_millis(5);
/// How many of a node's latest gains are remembered.
const MOST_RECENT_GAINS: usize = 8;

impl Fleet {
    pub(super) fn evaluate(&mut self, name: &Name, lane: Lane) {
        if self.nodes.contains_key(name) {
            self.to_evaluate.push(name, lane);
        }
    }

    pub(super) fn evaluate_all(&mut self) {
        self.nodes.keys().for_each(|name| self.to_evaluate.push(name, Lane::Bulk));
        self.overview.touch();
    }

    /// Returns whether work is left over.
    pub(super) fn evaluate_some(&mut self, now: Time) -> bool {
        let start = Instant::now();
        while !self.is_settled() {
            if start.elapsed() >= SLICE {
                return true;
            }
            if let Some((name, lane)) = self.to_evaluate.pop() {
                self.evaluate_now(&name, lane, now);
                if let Some(lane) = self.awaiting_verdict.remove(&name) {
                    self.check(&name, lane);
                }
            } else if !self.try_next() {
                self.judge(now);
            }
        }
        false
    }

    /// The node's latest input.
    pub(super) fn latest_input(&self, node: &Node) -> NodeInput {
        let (kept, over_grpc, silence) = match &node.worker {
            Worker::Object => (None, None, Silence::Over),
            Worker::Awaited(_) => (None, None, Silence::Awaited),
            Worker::Unheard(_) => (None, None, Silence::Unheard),
            Worker::Overdue => (None, None, Silence::Overdue),
            Worker::Kept(_, object) => (Some(object), None, Silence::Over),
            Worker::Reported(report) => (None, Some(report.clone()), Silence::Over),
        };
        let is_replaced = kept.is_some() || over_grpc.is_some();
        let objects = self.features.of(node.state.name()).iter().filter(|object| {
            !(is_replaced && is_workers_object(object, &self.config))
                && object.exclusion(Some(node.state.uid()), None).is_none()
        });
        let objects: Vec<_> = objects.chain(kept).cloned().collect();
        let silence = match objects.iter().find(|object| is_workers_object(object, &self.config)) {
            Some(own) if own.lacks_sets() => Silence::Unheard,
            Some(_) => Silence::Over,
            None => silence,
        };
        NodeInput { objects, over_grpc, silence, facts: node.state.facts().clone() }
    }

    /// Accepts the node's latest input, unless it takes something away. Then the guard decides.
    fn evaluate_now(&mut self, name: &Name, lane: Lane, now: Time) {
        let Some(node_input) = self.nodes.get(name).map(|node| self.latest_input(node)) else {
            return;
        };
        let setup = self.in_force.clone();
        let (decision, outcome) = self.run_rules(&setup, name, &node_input);
        self.trials.try_again(name);
        self.ask_guards();
        let Some(node) = self.nodes.get_mut(name) else { return };
        if let Some(basis) = &mut node.basis {
            basis.drop_deleted(&node_input, &self.features, &self.config);
        }
        let latest = Evaluated { setup: &setup, node_input: &node_input, decision: &decision };
        match self.doubt(name, latest, &outcome, now) {
            None => self.accept(name, node_input, outcome, lane, now),
            Some((meanwhile, losses)) => {
                let losses = self.loss_guard.share(losses);
                if let Some(node) = self.nodes.get_mut(name) {
                    if node.basis.is_none() {
                        node.joined = None;
                    }
                    node.doubt = Some(Box::new(Doubt { node_input, outcome, losses }));
                    self.doubts.insert(name.clone(), lane);
                }
                self.set_outcome(name, meanwhile, lane);
            }
        }
    }

    /// If the latest answer loses something: what the node keeps meanwhile, and the losses.
    fn doubt(
        &mut self,
        name: &Name,
        latest: Evaluated<'_>,
        outcome: &Outcome,
        now: Time,
    ) -> Option<(Outcome, Vec<Loss>)> {
        let (node, setup) = (self.nodes.get(name)?, latest.setup);
        if outcome.summary.is_incomplete || !LossGuard::is_on(&self.config.guards) {
            return None;
        }
        let Some(basis) = node.basis.clone() else {
            // A running master keeps all that a held report takes, and lists only the mass losses.
            let is_held_whole = self.is_preview
                && (self.rules.entries.is_empty()
                    || losses::unwanted(&node.state, &outcome.wanted)
                        .any(|key| self.loss_guard.holds(&key)));
            let was_held = |key: &Key| {
                is_held_whole
                    || match &node.doubt {
                        Some(doubt) => doubt.has_from_worker(key, &setup.policy),
                        None => self.loss_guard.holds(key),
                    }
            };
            let mut kept = losses::as_found(&node.state, latest, was_held);
            if !kept.iter().any(|loss| loss.key.is_guarded()) {
                return None;
            }
            let mut wanted = losses::frozen(&node.state, &outcome.wanted, &kept);
            self.share_wanted(&mut wanted);
            kept.retain(|loss| loss.key.is_guarded());
            return Some((Outcome { wanted, summary: outcome.summary.clone() }, kept));
        };
        if basis.is_same(latest.node_input)
            || latest.node_input.has_new_kernel(&basis, &setup.policy)
        {
            return None;
        }
        let window = self.config.guards.window.to_std();
        let recent_gains = node.recent_gains.iter().filter(|(_, time)| time.plus(window) > now);
        let mut going = node.going(&outcome.wanted);
        going.retain(|key| {
            !recent_gains.clone().any(|(gains, _)| gains.iter().any(|one| one.key == *key))
        });
        if going.is_empty() {
            return None;
        }
        let (decision, meanwhile) = self.run_rules(setup, name, &basis);
        let before = Evaluated { setup, node_input: &basis, decision: &decision };
        let losses = losses::between(before, latest, &going);
        (!losses.is_empty()).then_some((meanwhile, losses))
    }

    pub(super) fn accept(
        &mut self,
        name: &Name,
        node_input: NodeInput,
        outcome: Outcome,
        lane: Lane,
        now: Time,
    ) {
        self.doubts.remove(name);
        let Some(node) = self.nodes.get_mut(name) else { return };
        node.doubt = None;
        node.scope = Scope::of(&node.state, &self.config.guards);
        let is_news =
            node.basis.as_ref().map_or(node.joined.is_some(), |old| !old.is_same(&node_input));
        // What a node reported before the master started is old.
        if is_news && self.phase == Phase::Running {
            self.note_gains(name, &outcome, now);
        }
        let has_reported = outcome.summary.has_reported;
        let Some(node) = self.nodes.get_mut(name) else { return };
        // An earlier master has had its first report.
        if node.outcome.is_none() && has_reported && node.state.tracks_anything() {
            node.joined = None;
        }
        if let Some(joined) = node.joined
            && (has_reported || node_input.awaits_worker())
        {
            let is_older = |(key, object): &&(String, Name)| {
                let revision = self.in_force.objects.get(object);
                revision.and_then(|one| one.taint_changed_at(key)).is_some_and(|at| at <= joined)
            };
            let is_own = |(key, object): &&(String, Name)| {
                !(node.may_be_relabelled && self.in_force.taint_may_follow_node(object, key))
            };
            let arrival_taints = outcome.summary.evictions.iter().filter(is_older).filter(is_own);
            node.arrival_taints = arrival_taints.map(|(key, _)| key.clone()).collect();
        }
        if has_reported {
            node.joined = None;
            if matches!(node.worker, Worker::Awaited(_) | Worker::Unheard(_) | Worker::Overdue) {
                node.worker = Worker::Object;
            }
        }
        node.basis = (!outcome.summary.is_incomplete).then_some(node_input);
        self.set_outcome(name, outcome, lane);
    }

    fn note_gains(&mut self, name: &Name, outcome: &Outcome, now: Time) {
        let Some(node) = self.nodes.get_mut(name) else { return };
        let had = node.outcome.as_ref().map(|old| old.wanted.clone()).unwrap_or_default();
        let gained = Key::only_in(&outcome.wanted, &had).into_iter();
        let gained = gained.filter(|key| node.basis.is_some() || !key.is_on(&node.state));
        let gained = Vec::from_iter(gained.map(|key| Loss { key, object: None }));
        let window = self.config.guards.window.to_std();
        node.recent_gains.retain(|(_, time)| time.plus(window) > now);
        if !gained.is_empty() {
            node.recent_gains
                .drain(..node.recent_gains.len().saturating_sub(MOST_RECENT_GAINS - 1));
            node.recent_gains.reserve_exact(1);
            node.recent_gains.push((self.loss_guard.share(gained), now));
        }
    }

    /// Queues the node for a plan if that would differ.
    pub(super) fn set_outcome(&mut self, name: &Name, outcome: Outcome, lane: Lane) {
        let Some(node) = self.nodes.get_mut(name) else { return };
        let Outcome { wanted, summary } = &outcome;
        if wanted.taints.iter().any(|taint| taint.effect == Effect::NoExecute) {
            self.to_evict.insert(name.clone());
        } else {
            self.to_evict.remove(name);
            (node.arrival_taints, node.lifted_taints) = Default::default();
        }
        self.loss_guard.regain(name, wanted);
        let changed = (node.outcome.as_ref())
            .is_none_or(|old| old.wanted != *wanted || !old.summary.plans_like(summary));
        node.outcome = Some(outcome);
        if changed {
            node.pace.start_afresh();
            if let Some(refusals) = &mut node.refusals {
                refusals.retry_at_once();
            }
            self.check(name, lane);
        }
    }

    pub(super) fn run_rules(
        &mut self,
        setup: &Setup,
        name: &str,
        node_input: &NodeInput,
    ) -> (Decision, Outcome) {
        let input = setup.input(name, node_input);
        let mut lap = Instant::now();
        let mut decision = decide_on(&input, |set| {
            let start = std::mem::replace(&mut lap, Instant::now());
            self.metrics.time_rule(set.name(), lap - start);
        });
        self.metrics.count_decision(&decision);

        let mut summary = Summary::new(&decision, setup);
        let is_kept =
            self.nodes.get(name).is_some_and(|one| matches!(one.worker, Worker::Kept(..)));
        let is_own = |object| is_workers_object(object, &self.config);
        summary.has_worker = node_input.over_grpc.is_some()
            || !is_kept && node_input.selected(&setup.policy).any(is_own);
        summary.is_incomplete = setup.is_incomplete(node_input);
        summary.has_reported = node_input.workers_report(&setup.policy).is_some();
        summary.awaits_worker = node_input.awaits_worker();
        if summary.has_worker {
            let others =
                node_input.selected(&setup.policy).filter(|one| one.by_worker && !is_own(one));
            others.for_each(|object| summary.note_leftover(object));
        }
        if !self.groups.0.is_empty() {
            for (key, membership) in self.groups.memberships(&input) {
                summary.note_group(key, membership);
            }
            for (key, set) in self.groups.sets() {
                summary.note_tracked_reads_of_group(key, set, &decision.wanted);
            }
        }
        self.share_wanted(&mut decision.wanted);
        let outcome =
            Outcome { wanted: decision.wanted.clone(), summary: self.share_summary(summary) };
        (decision, outcome)
    }

    fn share_wanted(&self, wanted: &mut nfd_policy::Wanted) {
        for set in [&mut wanted.labels, &mut wanted.annotations, &mut wanted.extended_resources] {
            *set = self.pool.share_attributes(set);
        }
    }

    fn share_summary(&mut self, summary: Summary) -> Arc<Summary> {
        if let Some(shared) = self.summaries.get(&summary) {
            return shared.clone();
        }
        if self.summaries.len() > 2 * self.nodes.len() {
            self.summaries.retain(|summary| Arc::strong_count(summary) > 1);
        }
        let shared = Arc::new(summary);
        self.summaries.insert(shared.clone());
        shared
    }
}
