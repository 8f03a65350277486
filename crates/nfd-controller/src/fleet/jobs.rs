//! Which request to send next.

use std::time::Instant;

use nfd_patcher::{Options, Plan, SkipReason, plan};
use nfd_policy::{Kind, Wanted};
use nfd_rules::Effect;

use super::node::{Node, SyncState, version};
use super::{Fleet, Lane, Phase};
use crate::ReportError;
use crate::events::{Cause, Notice, listed};
use crate::name::Name;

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
    /// Find out whether workers can publish; answer with [`Fleet::on_publishing_checked`].
    CheckPublishing,
}

/// A plan for one node.
#[derive(Debug)]
#[non_exhaustive]
pub struct Write {
    /// The node.
    pub node: Name,
    /// The plan.
    pub plan: Plan,
    pub(super) uid: Box<str>,
    pub(super) planned_on: Option<u64>,
    pub(super) is_repair: bool,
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
        if self.publishing.take_question(now) {
            return Some(Job::CheckPublishing);
        }
        while let Some(name) = self.to_look_up.pop_first() {
            let Some(node) = self.nodes.get_mut(&name) else { return Some(Job::Read(name)) };
            node.require_fresh_read();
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
            SyncState::Writing { .. } => {
                node.sync = SyncState::Writing { check_again: true };
                return None;
            }
            // Its answer brings a check.
            SyncState::Reading => return None,
            SyncState::Behind { read_at, .. } if watched => Some(read_at),
            SyncState::Behind { .. } | SyncState::Used if !watched => Some(now),
            _ => None,
        };
        if read_at.is_some() {
            if let Some(later) = read_at.max(node.pace.retry_at()).filter(|time| *time > now) {
                self.to_check.push_at(name, later);
                return None;
            }
            node.sync = SyncState::Reading;
            return Some(Job::Read(name.clone()));
        }

        // Only `advance` evaluates, since it gives way in time.
        let is_stale = self.to_evaluate.contains(name);
        if is_stale {
            self.evaluate(name, lane);
        }
        if is_stale || !self.is_settled() && self.needs_verdict(name) {
            self.awaiting_verdict.insert(name.clone(), lane);
            return None;
        }
        let plan = self.plan(name, now)?;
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
        wanted.taints.retain(|one| {
            one.effect != Effect::NoExecute || !node.lifted_taints.contains(&one.key)
        });
        // The held input may be what tells that someone else has set a label which a rule reads.
        if let Some(doubt) = &node.doubt {
            let is_theirs = |name| {
                node.state.facts().label(name).is_some()
                    && doubt.outcome.wanted.labels.get(name).is_none()
            };
            wanted.labels =
                outcome.wanted.labels.iter().filter(|(name, _)| !is_theirs(name)).collect();
        }
        let mut options = Options::default();
        options.features_missing = outcome.summary.is_incomplete;
        options.has_reported = outcome.summary.has_reported;
        for (key, object) in self.held_evictions(node) {
            options.held_evictions.push(key.to_owned());
            let replaced = self.in_force.objects.get(object).map(|one| &one.replaced_taints);
            options.replaced_taints.extend(replaced.into_iter().flatten().cloned());
        }
        Some((wanted, options))
    }

    fn plan(&mut self, name: &str, now: Instant) -> Option<Plan> {
        let (mut wanted, mut options) = self.aim(self.nodes.get(name)?)?;
        let node = self.nodes.get_mut(name)?;
        if let Some(refusals) = &mut node.refusals {
            refusals.narrow(&node.state, &mut wanted, &mut options, now);
            // Writing the rest is no repair.
            node.pace.expect_more();
        }
        let outcome = node.outcome.as_ref()?;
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
        node.sync = SyncState::Used;
        if plan.is_empty() || self.config.no_publish {
            if !plan.is_empty() {
                tracing::debug!(
                    "node {name}: not written, because of noPublish: {}",
                    describe(&plan)
                );
            }
            node.pace.converged();
            let answer = if node.state.is_paused() { Err(ReportError::Paused) } else { Ok(()) };
            self.answer_report(name, answer);
            self.go_on_after_refusal(name, now);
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
        node.sync = SyncState::Writing { check_again: plan.has_sequel };
        let is_repair = node.pace.is_converged();
        // Set now, so that a change of mind while the request is under way clears it again.
        if !plan.has_sequel {
            node.pace.expect_convergence();
        }
        let (uid, planned_on) = (node.state.uid().into(), version(node.state.resource_version()));
        Some(Job::Write(Write { node: name.clone(), plan, uid, planned_on, is_repair }))
    }
}

/// Taints and removals come first, since a long list is cut short.
pub(super) fn describe(plan: &Plan) -> String {
    let mut changes: Vec<_> = plan.changes.iter().collect();
    changes.sort_by_key(|change| (change.kind != Kind::Taint, change.after.is_some()));
    listed(changes.into_iter()).unwrap_or_else(|| "the tracking annotations".into())
}
