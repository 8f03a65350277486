//! Which request to send next, and what to make of its answer.

use std::time::{Duration, Instant};

use nfd_api::Error;
use nfd_patcher::{NodeState, Options, Plan, SkipReason, plan};
use nfd_policy::{Kind, Wanted};
use nfd_rules::Effect;

use super::node::{Node, Sync, version};
use super::{Fleet, Lane, Name, Phase};
use crate::events::{Cause, Notice, listed};
use crate::{ReportError, is_transient};

/// How long the watch gets to deliver a change that is known to have happened.
const WATCH_PATIENCE: Duration = Duration::from_secs(5);
const LOOK_UP_PAUSE: Duration = Duration::from_secs(1);

/// A request that the fleet wants sent. Each has a method of [`Fleet`] that takes its answer.
#[derive(Debug)]
#[non_exhaustive]
pub enum Job {
    /// Apply a plan; answer with [`Fleet::on_written`].
    Write(Write),
    /// Read the Node of this name; answer with [`Fleet::on_read`].
    Read(Name),
    /// Find out whether this NodeFeatureRule exists; answer with [`Fleet::on_deletion_checked`].
    ConfirmDeletion(Name),
}

/// A plan for one node.
#[derive(Debug)]
#[non_exhaustive]
pub struct Write {
    /// The node.
    pub node: Name,
    /// The plan.
    pub plan: Plan,
    uid: Box<str>,
    planned_on: Option<u64>,
    is_repair: bool,
}

impl Fleet {
    /// The most urgent request. A plan is made only now, so it holds every change so far.
    pub fn next_job(&mut self, now: Instant) -> Option<Job> {
        if !self.streams.are_current(now) || self.throttled_until.is_some_and(|until| now < until) {
            return None;
        }
        if let Some(name) = self.deletion_to_confirm(now) {
            return Some(Job::ConfirmDeletion(name));
        }
        while let Some(name) = self.to_look_up.pop_first() {
            let Some(node) = self.nodes.get_mut(&name) else { return Some(Job::Read(name)) };
            node.distrust();
            self.check(&name, Lane::Urgent);
        }
        loop {
            let (name, lane) = self.to_check.pop()?;
            if let Some(job) = self.job_for(&name, lane, now) {
                return Some(job);
            }
        }
    }

    fn job_for(&mut self, name: &Name, lane: Lane, now: Instant) -> Option<Job> {
        let watched = self.watches_nodes();
        let node = self.nodes.get_mut(name)?;
        let read_at = match node.sync {
            Sync::Writing { .. } => {
                node.sync = Sync::Writing { check_again: true };
                return None;
            }
            // Its answer brings a check.
            Sync::Reading => return None,
            Sync::Behind { read_at, .. } if watched => Some(read_at),
            Sync::Behind { .. } | Sync::Used if !watched => Some(now),
            _ => None,
        };
        if read_at.is_some() {
            if let Some(later) = read_at.max(node.pace.retry_at()).filter(|time| *time > now) {
                self.to_check.push_at(name, later);
                return None;
            }
            node.sync = Sync::Reading;
            return Some(Job::Read(name.clone()));
        }

        if self.to_evaluate.remove(name) {
            self.evaluate_now(name, lane, self.clock.time(now));
            self.to_check.remove(name);
        }
        if !self.is_settled() && self.needs_verdict(name) {
            self.waiting.insert(name.clone(), lane);
            return None;
        }
        let plan = self.plan(name)?;
        self.schedule(name, plan, now)
    }

    /// Whether a guard's next verdict could change the node's plan.
    fn needs_verdict(&self, name: &Name) -> bool {
        let may_show_edit = self.phase == Phase::Starting && !self.changes().is_empty();
        may_show_edit
            || self.doubts.contains_key(name)
            || self.nodes.get(name).is_some_and(|node| self.held_evictions(node).next().is_some())
    }

    /// What the node is to have, and what its plan must leave alone.
    pub(super) fn aim(&self, node: &Node) -> Option<(Wanted, Options)> {
        let outcome = node.outcome.as_ref()?;
        let mut wanted = outcome.wanted.clone();
        wanted
            .taints
            .retain(|one| one.effect != Effect::NoExecute || !node.spared.contains(&one.key));
        let mut options = Options::default();
        options.features_missing = outcome.summary.is_incomplete;
        options.has_reported = outcome.summary.has_worker;
        for (key, object) in self.held_evictions(node) {
            options.held_evictions.push(key.to_owned());
            let replaced = self.in_force.objects.get(object).map(|one| &one.replaced_taints);
            options.replaced_taints.extend(replaced.into_iter().flatten().cloned());
        }
        Some((wanted, options))
    }

    fn plan(&mut self, name: &str) -> Option<Plan> {
        let node = self.nodes.get(name)?;
        let (outcome, (wanted, options)) = (node.outcome.as_ref()?, self.aim(node)?);
        let plan = plan(&self.config, &node.state, &wanted, &options);
        self.metrics.plans.inc();

        for problem in outcome.summary.node_problems() {
            self.notices.push(Notice::new(
                node.target(),
                problem.cause,
                &problem.subject,
                &problem.detail,
            ));
        }
        let full =
            plan.skipped.iter().filter(|skipped| skipped.reason == SkipReason::AnnotationsFull);
        if let Some(names) =
            listed(full.map(|skipped| format!("{} {}", skipped.kind, skipped.name)))
        {
            let why = SkipReason::AnnotationsFull.to_string();
            self.notices.push(Notice::new(
                node.target(),
                Cause::OutputRejected,
                &format!("not set: {names}"),
                &why,
            ));
        }
        Some(plan)
    }

    /// Gives the write out if the node's pace allows it, and otherwise plans again later.
    fn schedule(&mut self, name: &Name, plan: Plan, now: Instant) -> Option<Job> {
        let node = self.nodes.get_mut(name)?;
        node.sync = Sync::Used;
        if plan.is_empty() || self.config.no_publish {
            if !plan.is_empty() {
                tracing::debug!(
                    "node {name}: not written, because of noPublish: {}",
                    describe(&plan)
                );
            }
            node.pace.converged();
            let answer = if node.state.is_paused() { Err(ReportError::Paused) } else { Ok(()) };
            self.settle(name, answer);
            return None;
        }
        let fight = node.pace.fight(&plan, now);
        if let Some(keys) = fight.as_ref().and_then(|(keys, _)| listed(keys.iter())) {
            let advice = "it is now restored only once a minute. The usual cause is a second NFD installation, \
                such as one that a vendor's operator brings: remove it, or give each its own -instance";
            let subject = format!("something keeps changing {keys}");
            self.notices.push(Notice::new(node.target(), Cause::Contested, &subject, advice));
        }
        let waits = [node.pace.next_write(), node.pace.retry_at(), fight.map(|(_, time)| time)];
        if let Some(later) = waits.into_iter().flatten().max().filter(|time| *time > now) {
            self.to_check.push_at(name, later);
            return None;
        }
        node.sync = Sync::Writing { check_again: plan.has_sequel };
        let is_repair = node.pace.is_converged();
        // Set now, so that a change of mind while the request is under way clears it again.
        if !plan.has_sequel {
            node.pace.expect_convergence();
        }
        let (uid, planned_on) = (node.state.uid().into(), version(node.state.resource_version()));
        Some(Job::Write(Write { node: name.clone(), plan, uid, planned_on, is_repair }))
    }

    /// Takes what [`Plan::apply`] returned for a [`Job::Write`].
    pub fn on_written(
        &mut self,
        write: &Write,
        result: Result<Option<String>, Error>,
        now: Instant,
    ) {
        let (name, watched) = (&write.node, self.watches_nodes());
        let Some(node) = self.nodes.get_mut(name).filter(|node| node.state.uid() == &*write.uid)
        else {
            return;
        };
        let mut check_again = node.sync == Sync::Writing { check_again: true };
        node.sync = Sync::Used;
        let read_at = now + WATCH_PATIENCE;
        if !matches!(result, Ok(Some(_))) && !write.is_repair {
            node.pace.start_afresh();
        }
        match result {
            Ok(Some(written)) => {
                tracing::info!(
                    "node {name}: {}{}",
                    if write.is_repair { "restored " } else { "" },
                    describe(&write.plan)
                );
                self.metrics.updates.inc();
                self.notices.extend(takeover_notice(node, &write.plan));
                node.pace.wrote(&write.plan, write.is_repair, now);
                node.sync = Sync::Behind { version: version(&written), read_at };
                // The guard counts taints, so without a watch they are read back.
                let taints = write.plan.changes.iter().any(|change| change.kind == Kind::Taint);
                check_again |= self.awaited.contains(name) || taints && !watched;
            }
            Ok(None) => check_again = true,
            Err(error) if error.is_conflict() || error.is_not_found() => {
                let version = write.planned_on.map(|version| version.saturating_add(1));
                node.sync = Sync::Behind { version, read_at };
                check_again = true;
            }
            Err(error) => {
                self.metrics.update_failures.inc();
                return self.on_failure(name, &error, now);
            }
        }
        node.note_progress(Sync::Used);
        self.node_changed();
        if check_again {
            self.check(name, Lane::Urgent);
        }
    }

    /// Takes the answer to a [`Job::Read`].
    pub fn on_read(&mut self, name: &Name, result: Result<NodeState, Error>, now: Instant) {
        if let Some(node) = self.nodes.get_mut(name) {
            if node.sync == Sync::Reading {
                let unknown = Sync::Behind { version: None, read_at: now };
                node.sync = if result.is_ok() { Sync::Used } else { unknown };
            }
        } else if self.watches_nodes() {
            // The watch has seen it deleted meanwhile, or will bring it.
            return;
        }
        match result {
            Ok(state) => {
                if !(self.watches_nodes() && self.knows_newer(&state)) {
                    self.put_node(state, Lane::Urgent, now);
                }
                self.node_changed();
                self.check(name, Lane::Urgent);
            }
            Err(error) if error.is_not_found() => self.remove_node(name),
            Err(error) => self.on_failure(name, &error, now),
        }
    }

    fn on_failure(&mut self, name: &Name, error: &Error, now: Instant) {
        if let Some(pause) = error.retry_after().filter(|_| error.code() == Some(429)) {
            self.throttled_until = Some(now + pause);
        }
        let Some(node) = self.nodes.get_mut(name) else {
            // It was being looked up. Trouble of this kind is the API server's, so all jobs wait.
            if is_transient(error) {
                self.to_look_up.insert(name.clone());
                self.throttled_until = self.throttled_until.max(Some(now + LOOK_UP_PAUSE));
            }
            return;
        };
        // Without an answer the whole API server is at fault, and that is logged once for all nodes.
        if node.pace.failed(error, now) && error.code().is_some() {
            tracing::warn!("{error}; retrying until it works");
        }
        self.settle(name, Err(ReportError::Write(error.clone())));
        self.check(name, Lane::Bulk);
    }
}

/// Taints and removals come first, since a long list is cut short.
fn describe(plan: &Plan) -> String {
    let mut changes: Vec<_> = plan.changes.iter().collect();
    changes.sort_by_key(|change| (change.kind != Kind::Taint, change.after.is_some()));
    listed(changes.into_iter()).unwrap_or_else(|| "the tracking annotations".into())
}

fn takeover_notice(node: &Node, plan: &Plan) -> Option<Notice> {
    let taken = plan.changes.iter().filter(|change| change.takes_over);
    let subject = format!(
        "took over {}",
        listed(taken.map(|change| format!("{} {}", change.kind, change.name)))?
    );
    let advice = "someone else had set it, and NFD will now change and remove it; \
        restrictions.allowOverwrite: false prevents that";
    Some(Notice::new(node.target(), Cause::TookOver, &subject, advice))
}
