//! Writing the status of rule objects and groups, when it changes.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use nfd_api::{
    ApiPath, Backoff, Client, Condition, ConditionStatus, Error, GroupStatus, NODE_FEATURE_GROUPS,
    NODE_FEATURE_RULES, Outage, RuleStatus,
};
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::election::Gate;
use crate::events::{ASK_AGAIN, Cause, Target};
use crate::fleet::overview::{ObjectView, Overview};
use crate::transient::is_transient;

/// Someone else's edit of a status is put right this seldom, since it may be another master's.
const REPAIR_INTERVAL: Duration = Duration::from_secs(60);

/// Follows the overviews for ever.
pub(crate) async fn write_statuses(
    client: Client,
    gate: Gate,
    mut overviews: watch::Receiver<Arc<Overview>>,
) {
    let mut rules = Writer::new(client.clone(), gate.clone(), NODE_FEATURE_RULES, rule_status);
    rules.is_pruned = |written, stored| {
        written.conditions == stored.conditions
            && stored.last_good.is_none()
            && stored.guards.is_none()
    };
    let mut groups = Writer::new(client, gate, NODE_FEATURE_GROUPS, group_status);
    // Upstream's CRD keeps the members alone.
    groups.is_enough =
        |written, stored| stored.conditions.is_empty() && written.nodes == stored.nodes;
    loop {
        let overview = overviews.borrow_and_update().clone();
        let again =
            [groups.write_all(&overview.groups).await, rules.write_all(&overview.rules).await];
        let wait = again.into_iter().flatten().min().unwrap_or(Duration::MAX);
        if let Ok(Err(_closed)) = tokio::time::timeout(wait, overviews.changed()).await {
            return;
        }
    }
}

fn group_status(view: &ObjectView<GroupStatus>, previous: &GroupStatus) -> GroupStatus {
    let mut status = GroupStatus::default();
    status.nodes = view.nodes.iter().map(|name| (&**name).into()).collect();
    status.matched_nodes = view.nodes.len() as i64;
    status.conditions = vec![ready(view, &previous.conditions)];
    status
}

pub(crate) fn rule_status(view: &ObjectView<RuleStatus>, previous: &RuleStatus) -> RuleStatus {
    let mut status = view.next.clone();
    status.observed_generation = view.generation;
    status.matched_nodes = view.nodes.len() as i64;
    status.conditions = vec![ready(view, &previous.conditions)];
    status
}

fn ready<Status>(view: &ObjectView<Status>, previous: &[Condition]) -> Condition {
    let fault = view
        .problems
        .first()
        .map(|problem| problem.cause)
        .filter(|cause| *cause != Cause::Filtered);
    let mut ready = Condition::default();
    ready.kind = "Ready".into();
    ready.status = if fault.is_some() { ConditionStatus::False } else { ConditionStatus::True };
    ready.reason = fault.map_or("Evaluated".into(), Cause::reason);
    ready.message =
        view.problems.iter().map(|problem| problem.message.as_str()).collect::<Vec<_>>().join("; ");
    ready.observed_generation = view.generation;
    let unchanged =
        previous.iter().find(|old| (&old.kind, old.status) == (&ready.kind, ready.status));
    ready.last_transition_time = unchanged.map_or_else(
        || format!("{:.0}", jiff::Timestamp::now()),
        |old| old.last_transition_time.clone(),
    );
    ready
}

#[derive(Serialize)]
struct StatusPatch<'a, Status> {
    status: &'a Status,
}

struct Writer<Status> {
    client: Client,
    gate: Gate,
    collection: ApiPath,
    compute: fn(&ObjectView<Status>, &Status) -> Status,
    /// Whether an older CRD has dropped fields of a status that was written.
    is_pruned: fn(&Status, &Status) -> bool,
    has_told_of_pruning: bool,
    /// Whether what an older CRD has kept of a status is all that matters, so that it is not sent again.
    is_enough: fn(&Status, &Status) -> bool,
    /// The last status written to each UID, and when.
    written: HashMap<String, (Status, Instant)>,
    /// The UIDs whose last write failed. Each waits by itself, so that it holds up no other.
    failing: HashMap<String, Failing>,
    has_ever_written: bool,
    /// When the CRD was last found to have no status subresource.
    unserved_at: Option<Instant>,
    has_told_of_lack: bool,
    /// Trouble that is the API server's, and so is logged once for all objects.
    outage: Outage,
}

struct Failing {
    retry_at: Instant,
    backoff: Backoff,
    outage: Outage,
}

impl<Status: PartialEq + Serialize> Writer<Status> {
    fn new(
        client: Client,
        gate: Gate,
        collection: ApiPath,
        compute: fn(&ObjectView<Status>, &Status) -> Status,
    ) -> Self {
        Self {
            client,
            gate,
            collection,
            compute,
            is_pruned: |_, _| false,
            has_told_of_pruning: false,
            is_enough: |_, _| false,
            written: HashMap::new(),
            failing: HashMap::new(),
            has_ever_written: false,
            unserved_at: None,
            has_told_of_lack: false,
            outage: Outage::default(),
        }
    }

    /// Returns how soon to look again if something is left undone.
    async fn write_all(&mut self, views: &[ObjectView<Status>]) -> Option<Duration> {
        let uids: HashSet<&String> = views.iter().map(|view| &view.target.uid).collect();
        let exists = |uid: &String| uids.contains(uid);
        self.written.retain(|uid, _| exists(uid));
        self.failing.retain(|uid, _| exists(uid));
        let mut again = None;
        for view in views {
            if let Some(left) =
                self.unserved_at.and_then(|time| ASK_AGAIN.checked_sub(time.elapsed()))
            {
                return Some(left);
            }
            again = [again, self.write(view).await].into_iter().flatten().min();
        }
        again
    }

    async fn write(&mut self, view: &ObjectView<Status>) -> Option<Duration> {
        let last = self.written.get(&view.target.uid);
        let status = (self.compute)(view, last.map_or(&view.stored, |(status, _)| status));
        match last {
            Some((last, _)) if *last == status && (self.is_enough)(last, &view.stored) => {
                return None;
            }
            // What was just written may not have come back through the watch yet.
            Some((last, time))
                if *last == status && status != view.stored && time.elapsed() < REPAIR_INTERVAL =>
            {
                return Some(REPAIR_INTERVAL.saturating_sub(time.elapsed()));
            }
            Some((last, _)) if *last != status => {}
            Some((_, time))
                if status != view.stored
                    && (self.is_pruned)(&status, &view.stored)
                    && time.elapsed() < ASK_AGAIN =>
            {
                if !self.has_told_of_pruning {
                    self.has_told_of_pruning = true;
                    tracing::warn!(
                        "last good rules and holds do not outlive this master, for lack of their \
                         fields in the CRD of {}; apply the CRDs of this release",
                        self.collection
                    );
                }
                return Some(ASK_AGAIN.saturating_sub(time.elapsed()));
            }
            _ if status == view.stored => return None,
            _ => {}
        }
        if !self.gate.may_write() {
            return None;
        }
        let retry_at = self.failing.get(&view.target.uid).map(|failing| failing.retry_at);
        match retry_at.filter(|time| *time > Instant::now()) {
            Some(time) => Some(time - Instant::now()),
            None => self.send(&view.target, status).await,
        }
    }

    async fn send(&mut self, target: &Target, status: Status) -> Option<Duration> {
        let object = if target.namespace.is_empty() {
            self.collection.clone()
        } else {
            self.collection.within(&target.namespace)
        };
        let (object, client) = (object.named(&target.name), self.gate.limit(&self.client));
        let path = object.clone().status();
        let Err(error) = client.patch(&path, &StatusPatch { status: &status }).await else {
            self.written.insert(target.uid.clone(), (status, Instant::now()));
            self.has_ever_written = true;
            if let Some(mut failing) = self.failing.remove(&target.uid) {
                failing.outage.ended(format_args!("{path} can be written again"));
            }
            self.outage
                .ended(format_args!("the status of {} can be written again", self.collection));
            return None;
        };
        // An API server that has just started refuses for a moment what it allowed before.
        let lack = if error.lacks_permission() && !self.has_ever_written {
            Some(format!("the permission to patch {}/status", self.collection))
        } else if error.is_not_found() {
            // Unless the object has just been deleted, its CRD is another installation's.
            client.get_meta(&object).await.ok().filter(|meta| meta.uid == target.uid)?;
            self.unserved_at = Some(Instant::now());
            Some("a status subresource in their CRD; apply the CRDs of this release".to_owned())
        } else {
            None
        };
        Some(self.note_failure(target, &error, lack))
    }

    /// Gives the time until the object's next try.
    fn note_failure(&mut self, target: &Target, error: &Error, lack: Option<String>) -> Duration {
        let failing = self.failing.entry(target.uid.clone()).or_insert_with(|| Failing {
            retry_at: Instant::now(),
            backoff: Backoff::new(Duration::from_secs(2), Duration::from_secs(60)),
            outage: Outage::default(),
        });
        let delay = if let Some(lack) = lack {
            if !self.has_told_of_lack {
                self.has_told_of_lack = true;
                tracing::warn!("the status of {} is off, for lack of {lack}", self.collection);
            }
            ASK_AGAIN
        } else {
            let outage = if is_transient(error) { &mut self.outage } else { &mut failing.outage };
            outage.failed(error);
            failing.backoff.delay_after(error)
        };
        failing.retry_at = Instant::now() + delay;
        delay
    }
}
