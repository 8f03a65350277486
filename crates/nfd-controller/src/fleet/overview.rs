//! The fleet as seen from each rule object and group, for their status.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use nfd_api::{GroupStatus, RuleStatus};
use nfd_policy::names::ALLOW_EVICTION;

use super::evaluate::guarded_evictions;
use super::rules::Entry;
use super::summary::Concerns;
use super::{Fleet, Name, Stream};
use crate::events::{Cause, Notice, Target};

/// The least time between two overviews, and so between two writes of one status.
const INTERVAL: Duration = Duration::from_secs(2);
/// How many problems of one object are named.
const MOST_PROBLEMS: usize = 8;

#[derive(Default)]
pub(super) struct Schedule {
    is_stale: bool,
    last: Option<Instant>,
}

impl Schedule {
    pub(super) fn touch(&mut self) {
        self.is_stale = true;
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.last.filter(|_| self.is_stale).map(|last| last + INTERVAL)
    }
}

#[derive(Default)]
pub(crate) struct Overview {
    pub(crate) rules: Vec<ObjectView<RuleStatus>>,
    pub(crate) groups: Vec<ObjectView<GroupStatus>>,
}

pub(crate) struct ObjectView<Status> {
    pub(crate) target: Target,
    pub(crate) generation: i64,
    /// The status that the object has now.
    pub(crate) stored: Status,
    /// The nodes that it matches, sorted.
    pub(crate) nodes: Vec<Name>,
    /// The gravest first.
    pub(crate) problems: Vec<Notice>,
}

/// One problem over all the nodes that have it.
struct Tally<'a> {
    first_node: &'a str,
    detail: &'a str,
    nodes: usize,
}

#[derive(Default)]
struct Totals<'a> {
    nodes: Vec<Name>,
    problems: BTreeMap<(Cause, &'a str), Tally<'a>>,
    /// The keys of its taints that are held back, with the number of nodes that each would hit.
    held: BTreeMap<&'a str, usize>,
}

impl Fleet {
    /// A new overview, if something may have changed and the last one is old enough. It is empty
    /// while this master does not write.
    pub(crate) fn overview(&mut self, now: Instant) -> Option<Overview> {
        let is_due = self.overview.is_stale && self.overview.due().is_none_or(|due| due <= now);
        if !is_due || !self.to_evaluate.is_empty() || !self.streams.have_been_in_sync() {
            return None;
        }
        self.overview = Schedule { is_stale: false, last: Some(now) };
        let summaries =
            self.nodes.values().filter_map(|node| Some(&node.outcome.as_ref()?.summary));
        self.metrics.nodes.set(self.nodes.len() as i64);
        self.metrics
            .nodes_without_worker
            .set(summaries.filter(|summary| !summary.has_worker).count() as i64);
        if !self.active {
            return Some(Overview::default());
        }

        let mut totals = self.totals();
        let mut take = |concerns| totals.remove(&concerns).unwrap_or_default();
        let rules = self.rules.entries.iter().filter(|(_, entry)| entry.deleted_at.is_none());
        let rules = rules
            .map(|(key, entry)| self.view(entry, take(Concerns::Rules(key.clone()))))
            .collect();
        let groups = self.groups.entries.iter().filter(|(_, entry)| entry.rules.is_some());
        let groups = groups.filter(|_| self.streams.is_open(Stream::Groups));
        let groups: Vec<_> = groups
            .map(|(key, entry)| self.view(entry, take(Concerns::Group(key.clone()))))
            .collect();
        self.metrics.group_updates.inc_by(groups.len() as u64);
        Some(Overview { rules, groups })
    }

    fn totals(&self) -> HashMap<Concerns, Totals<'_>> {
        let mut totals: HashMap<Concerns, Totals<'_>> = HashMap::new();
        for (name, node) in &self.nodes {
            let Some(summary) = node.outcome.as_ref().map(|outcome| &outcome.summary) else {
                continue;
            };
            // A node whose features are not known yet stays in the groups that list it.
            let kept = self.groups.entries.iter().filter(|(key, group)| {
                summary.is_incomplete
                    && !summary.groups.contains(key)
                    && group.status.nodes.iter().any(|listed| listed.name == **name)
            });
            let groups =
                summary.groups.iter().chain(kept.map(|(key, _)| key)).cloned().map(Concerns::Group);
            for concerns in summary.matched.iter().cloned().map(Concerns::Rules).chain(groups) {
                totals.entry(concerns).or_default().nodes.push(name.clone());
            }
            for problem in
                summary.problems.iter().filter(|problem| problem.concerns != Concerns::Node)
            {
                let problems = &mut totals.entry(problem.concerns.clone()).or_default().problems;
                let first = Tally { first_node: name, detail: &problem.detail, nodes: 0 };
                problems.entry((problem.cause, &problem.subject)).or_insert(first).nodes += 1;
            }
            for (key, count) in
                guarded_evictions(node).filter_map(|key| self.guard.held.get_key_value(key))
            {
                for (_, object) in summary.guarded.iter().filter(|(guarded, _)| guarded == key) {
                    totals
                        .entry(Concerns::Rules(object.clone()))
                        .or_default()
                        .held
                        .insert(key, *count);
                }
            }
        }
        totals
    }

    fn view<Status: Clone>(&self, entry: &Entry<Status>, totals: Totals<'_>) -> ObjectView<Status> {
        let notice = |cause, subject: &str, detail: &str| {
            Notice::new(entry.target.clone(), cause, subject, detail)
        };
        let unreadable = entry.unreadable.iter().map(|error| {
            notice(
                Cause::Unreadable,
                "the spec cannot be read, so the last one that could stays",
                &error.to_string(),
            )
        });
        let held = totals.held.iter().map(|(key, count)| {
            let allowed = entry.rules.iter().flat_map(|rules| rules.allowed_evictions());
            let keys: Vec<&str> = allowed.map(String::as_str).chain([*key]).collect();
            let detail = format!(
                "it could evict pods from {count} of {} nodes. To release it: \
                 kubectl annotate --overwrite nfr {} {ALLOW_EVICTION}={}",
                self.nodes.len(),
                entry.target.name,
                keys.join(","),
            );
            notice(Cause::EvictionHeld, &format!("the NoExecute taint {key} is held back"), &detail)
        });
        let found = totals.problems.iter().map(
            |((cause, subject), Tally { first_node, detail, nodes })| {
                let others =
                    if *nodes > 1 { format!(" and {} more", nodes - 1) } else { String::new() };
                notice(*cause, subject, &format!("{detail} (on node {first_node}{others})"))
            },
        );
        ObjectView {
            target: entry.target.clone(),
            generation: entry.generation,
            stored: entry.status.clone(),
            problems: unreadable.chain(held).chain(found).take(MOST_PROBLEMS).collect(),
            nodes: totals.nodes,
        }
    }
}
