//! What to make of the answer to a request about a node.

use std::time::{Duration, Instant};

use nfd_api::Error;
use nfd_patcher::{NodeState, Plan};
use nfd_policy::Kind;

use super::jobs::{Write, describe};
use super::node::{Node, SyncState, version};
use super::refusals::{Finding, is_refusal};
use super::{Fleet, Lane};
use crate::ReportError;
use crate::events::{Cause, Notice, listed, shortened};
use crate::guards::Key;
use crate::name::Name;
use crate::transient::is_transient;

/// How long the watch gets to deliver a change that is known to have happened.
const WATCH_PATIENCE: Duration = Duration::from_secs(5);
const LOOK_UP_PAUSE: Duration = Duration::from_secs(1);

impl Fleet {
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
        let mut check_again = node.sync == SyncState::Writing { check_again: true };
        node.sync = SyncState::Used;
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
                node.sync = SyncState::Behind { version: version(&written), read_at };
                // The guard counts taints, so without a watch they are read back.
                let taints = write.plan.changes.iter().any(|change| change.kind == Kind::Taint);
                if self.awaiting_answer.contains(name) || (taints && !watched) {
                    check_again = true;
                }
                self.go_on_after_refusal(name, now);
            }
            Ok(None) => check_again = true,
            Err(error) if error.is_conflict() || error.is_not_found() => {
                let version = write.planned_on.map(|version| version.saturating_add(1));
                node.sync = SyncState::Behind { version, read_at };
                check_again = true;
            }
            Err(error) => {
                self.metrics.update_failures.inc();
                return self.on_write_failure(write, &error, now);
            }
        }
        self.nodes.entry(name.clone()).and_modify(|node| node.note_progress(SyncState::Used));
        self.node_changed();
        if check_again {
            self.check(name, Lane::Urgent);
        }
    }

    fn on_write_failure(
        &mut self,
        Write { node: name, plan, .. }: &Write,
        error: &Error,
        now: Instant,
    ) {
        if !is_refusal(error) {
            return self.on_failure(name, error, now);
        }
        let Some(node) = self.nodes.get_mut(name) else {
            return self.on_failure(name, error, now);
        };
        let keys = plan.changes.iter().map(|change| Key::new(change.kind, &change.name)).collect();
        let why = error.to_string();
        let is_suspect =
            |key: &Key| why.contains(key.listed()) || self.refused_elsewhere.contains(key);
        match node.refusals.get_or_insert_default().refused(keys, is_suspect, now) {
            Finding::Narrowed => {}
            Finding::Refused(keys) => {
                let items = listed(keys.iter()).unwrap_or_default();
                let subject = format!("the API server refuses the change of {items}");
                self.notices.push(Notice::new(
                    node.target(),
                    Cause::OutputRejected,
                    &subject,
                    &shortened(why),
                ));
                self.refused_elsewhere.remember(keys);
                self.answer_report(name, Err(ReportError::Write(error.clone())));
            }
            Finding::Hopeless => return self.on_failure(name, error, now),
        }
        self.check(name, Lane::Bulk);
    }

    pub(super) fn go_on_after_refusal(&mut self, name: &Name, now: Instant) {
        let Some(node) = self.nodes.get_mut(name) else { return };
        match node.refusals.as_mut().map(|refusals| refusals.accepted(now)) {
            Some(Some(later)) if later > now => self.to_check.push_at(name, later),
            Some(Some(_)) => self.check(name, Lane::Bulk),
            Some(None) | None => node.refusals = None,
        }
    }

    /// Takes the answer to a [`Job::Read`].
    pub fn on_read(&mut self, name: &Name, result: Result<NodeState, Error>, now: Instant) {
        if let Some(node) = self.nodes.get_mut(name) {
            if node.sync == SyncState::Reading {
                let unknown = SyncState::Behind { version: None, read_at: now };
                node.sync = if result.is_ok() { SyncState::Used } else { unknown };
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
        if error.code() == Some(429)
            && let Some(pause) = error.retry_after()
        {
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
        self.answer_report(name, Err(ReportError::Write(error.clone())));
        self.check(name, Lane::Bulk);
    }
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
