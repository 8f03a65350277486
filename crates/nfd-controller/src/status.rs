//! Writing the status of rule objects and groups, when it changes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use nfd_api::{
    ApiPath, Backoff, Client, Condition, ConditionStatus, GroupStatus, NODE_FEATURE_GROUPS,
    NODE_FEATURE_RULES, Outage, RuleStatus,
};
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::election::Gate;
use crate::events::{ASK_AGAIN, Cause};
use crate::fleet::overview::{ObjectView, Overview};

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

fn group_status(view: &ObjectView<GroupStatus>, _: &GroupStatus) -> GroupStatus {
    let mut status = GroupStatus::default();
    status.nodes = view.nodes.iter().map(|name| (&**name).into()).collect();
    status
}

pub(crate) fn rule_status(view: &ObjectView<RuleStatus>, previous: &RuleStatus) -> RuleStatus {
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
    let unchanged = previous
        .conditions
        .iter()
        .find(|old| (&old.kind, old.status) == (&ready.kind, ready.status));
    ready.last_transition_time = unchanged.map_or_else(
        || format!("{:.0}", jiff::Timestamp::now()),
        |old| old.last_transition_time.clone(),
    );

    let mut status = view.next.clone();
    status.observed_generation = view.generation;
    status.matched_nodes = view.nodes.len() as i64;
    status.conditions = vec![ready];
    status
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
    /// The last status written to each UID, and when.
    written: HashMap<String, (Status, Instant)>,
    /// When the permission, or the subresource, was last found missing.
    denied_at: Option<Instant>,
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
        let backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(60));
        Self {
            client,
            gate,
            collection,
            compute,
            is_pruned: |_, _| false,
            has_told_of_pruning: false,
            written: HashMap::new(),
            denied_at: None,
            backoff,
            outage: Outage::default(),
        }
    }

    /// Returns how soon to look again if something is left undone.
    async fn write_all(&mut self, views: &[ObjectView<Status>]) -> Option<Duration> {
        self.written.retain(|uid, _| views.iter().any(|view| view.target.uid == *uid));
        let mut again = None;
        for view in views {
            if let Some(left) =
                self.denied_at.and_then(|time| ASK_AGAIN.checked_sub(time.elapsed()))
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
                if !std::mem::replace(&mut self.has_told_of_pruning, true) {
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
        let target = &view.target;
        let object = if target.namespace.is_empty() {
            self.collection.clone()
        } else {
            self.collection.within(&target.namespace)
        };
        let (object, client) = (object.named(&target.name), self.gate.limit(&self.client));
        let path = object.clone().status();
        let missing = match client.patch(&path, &StatusPatch { status: &status }).await {
            Ok(_) => {
                self.written.insert(target.uid.clone(), (status, Instant::now()));
                self.backoff.reset();
                self.outage
                    .ended(format_args!("the status of {} can be written again", self.collection));
                return None;
            }
            Err(error) if error.is_forbidden() => {
                format!("the permission to patch {}/status", self.collection)
            }
            Err(error) if error.is_not_found() => {
                // Unless the object has just been deleted, its CRD is another installation's.
                client.get_meta(&object).await.ok().filter(|meta| meta.uid == target.uid)?;
                "a status subresource in their CRD; apply the CRDs of this release".to_owned()
            }
            Err(error) => {
                self.outage.failed(&error);
                return Some(self.backoff.delay_after(&error));
            }
        };
        if self.denied_at.replace(Instant::now()).is_none() {
            tracing::warn!("the status of {} is off, for lack of {missing}", self.collection);
        }
        Some(ASK_AGAIN)
    }
}
