//! The fleet as seen from each rule object and group, for their status.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nfd_api::{DecodeError, GroupStatus, RuleStatus};

use super::node::Node;
use super::summary::{Concerns, RuleResult, Summary};
use super::{Fleet, Stream};
use crate::events::{Cause, Notice, Target};
use crate::name::Name;
use crate::revision::Shelf;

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
        if self.is_stale { self.last.map(|last| last + INTERVAL) } else { None }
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
    /// The fields of its next status that are not about its nodes and problems.
    pub(crate) next: Status,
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
}

impl Fleet {
    /// A new overview, if something may have changed and the last one is old enough. It is empty
    /// while this master does not write.
    pub(crate) fn overview(&mut self, now: Instant) -> Option<Overview> {
        let is_due = self.overview.is_stale && self.overview.due().is_none_or(|due| due <= now);
        if !is_due || !self.is_settled() {
            return None;
        }
        self.overview = Schedule { is_stale: false, last: Some(now) };
        self.drop_proven_stand_ins();
        self.count_nodes();
        self.count_hardware();
        self.notices.extend(self.selector_warning());
        if !self.active {
            return Some(Overview::default());
        }

        let mut held = self.hold_notices();
        let (mut totals, mut memories) = (self.totals(), self.memories());
        let mut take = |concerns| totals.remove(&concerns).unwrap_or_default();
        let mut shelf = Shelf::new();
        let rules = self.rules.present().map(|(name, entry)| {
            let totals = take(Concerns::Rules(name.clone()));
            let held = held.remove(&Some(name.clone())).unwrap_or_default();
            let in_force =
                entry.in_force.as_ref().map(|revision| revision.generation).filter(|at| *at > 0);
            let mut next = RuleStatus::default();
            next.last_good = entry.in_force.as_ref().and_then(|revision| shelf.store(revision));
            next.guards = memories.remove(name);
            ObjectView {
                target: entry.target.clone(),
                generation: entry.generation,
                stored: entry.status.clone(),
                next,
                problems: problems(
                    &entry.target,
                    entry.unreadable.as_ref(),
                    in_force,
                    held,
                    &totals,
                ),
                nodes: totals.nodes,
            }
        });
        let rules = rules.collect();
        let groups = self.groups.0.iter().map(|(key, group)| {
            let mut totals = take(Concerns::Group(key.clone()));
            // A group that this master has never been able to read keeps its members.
            if group.rules.is_none() {
                totals.nodes = group.status.nodes.iter().map(|node| (*node.name).into()).collect();
            }
            ObjectView {
                target: group.target.clone(),
                generation: group.generation,
                stored: group.status.clone(),
                next: GroupStatus::default(),
                problems: problems(
                    &group.target,
                    group.unreadable.as_ref(),
                    None,
                    Vec::new(),
                    &totals,
                ),
                nodes: totals.nodes,
            }
        });
        let groups =
            if self.streams.is_open(Stream::Groups) { groups.collect() } else { Vec::new() };
        // These have no object whose status could tell of them.
        self.notices.extend(held.into_values().flatten());
        self.metrics.group_updates.inc_by(groups.len() as u64);
        Some(Overview { rules, groups })
    }

    /// An edited rule is the last good version once it has matched somewhere, and fails nowhere.
    pub(super) fn drop_proven_stand_ins(&mut self) {
        if self.trials.is_trying() {
            return;
        }
        let mut results: HashMap<(&Name, usize), RuleResult> = HashMap::new();
        for node in self.nodes.values() {
            // It may yet turn out to need one.
            if node.is_incomplete() {
                return;
            }
            let outcomes = node.outcome.iter().chain(node.latest());
            for (object, position, result) in outcomes.flat_map(|one| &one.summary.edited_rules) {
                let worst = results.entry((object, *position)).or_insert(*result);
                *worst = (*worst).max(*result);
            }
        }
        let mut changed = false;
        for (name, entry) in &mut self.rules.entries {
            let is_proven = |position| results.get(&(name, position)) == Some(&RuleResult::Matched);
            if let Some(revision) = &mut entry.in_force
                && revision.stand_ins.iter().any(|one| is_proven(one.position))
            {
                Arc::make_mut(revision).stand_ins.retain(|one| !is_proven(one.position));
                changed = true;
            }
        }
        if changed {
            self.set_in_force(self.in_force.policy.clone());
        }
    }

    fn count_nodes(&self) {
        let metrics = &self.metrics;
        let count = |counts: &dyn Fn(&Node) -> bool| {
            self.nodes.values().filter(|node| counts(node)).count() as i64
        };
        let says = |node: &Node, test: fn(&Summary) -> bool| {
            node.latest().is_some_and(|outcome| test(&outcome.summary))
        };
        metrics.nodes.set(self.nodes.len() as i64);
        metrics.nodes_without_worker.set(count(&|node| says(node, |one| !one.has_worker)));
        metrics.nodes_unheard.set(count(&|node| says(node, |one| one.awaits_worker)));
        let mut objects = self.rules.entries.values();
        let concerns_all = objects.any(|one| one.unreadable.is_some() && one.in_force.is_some());
        metrics.nodes_on_last_good.set(count(&|node| {
            concerns_all
                || says(node, |one| {
                    one.edited_rules.iter().any(|rule| rule.2 == RuleResult::StoodInFor)
                })
        }));
        metrics.nodes_loss_held.set(count(&|node| self.holds_loss_on(node)));
        metrics.nodes_eviction_held.set(count(&|node| self.held_evictions(node).next().is_some()));
    }

    fn totals(&self) -> HashMap<Concerns, Totals<'_>> {
        let is_held = |concerns: &Concerns| {
            let Concerns::Rules(object) = concerns else { return false };
            self.rules.entries.get(object).is_some_and(|entry| entry.proposed.is_some())
        };
        let mut totals: HashMap<Concerns, Totals<'_>> = HashMap::new();
        for (name, node) in &self.nodes {
            let Some((outcome, latest)) = node.outcome.as_ref().zip(node.latest()) else {
                continue;
            };
            let latest = &latest.summary;
            // A node whose features are not known yet stays in the groups that list it.
            let kept = self.groups.0.iter().filter(|(key, group)| {
                (latest.is_incomplete || latest.undecided_groups.contains(key))
                    && !latest.groups.contains(key)
                    && group.status.nodes.iter().any(|listed| listed.name == **name)
            });
            let groups =
                latest.groups.iter().chain(kept.map(|(key, _)| key)).cloned().map(Concerns::Group);
            let matched = outcome.summary.matched.iter().cloned().map(Concerns::Rules);
            for concerns in matched.chain(groups) {
                totals.entry(concerns).or_default().nodes.push(name.clone());
            }
            // The problems of a held edit are those that it would have.
            let tried = self.trials.joint.as_ref().and_then(|trial| trial.nodes.get(name));
            let tried = tried.into_iter().flat_map(|tried| &tried.outcome.summary.problems);
            let present = latest.problems.iter().filter(|problem| !is_held(&problem.concerns));
            let problems = present.chain(tried.filter(|problem| is_held(&problem.concerns)));
            for problem in problems.filter(|problem| problem.concerns != Concerns::Node) {
                let problems = &mut totals.entry(problem.concerns.clone()).or_default().problems;
                let first = Tally { first_node: name, detail: &problem.detail, nodes: 0 };
                problems.entry((problem.cause, &problem.subject)).or_insert(first).nodes += 1;
            }
        }
        totals
    }
}

fn problems(
    target: &Target,
    unreadable: Option<&DecodeError>,
    in_force: Option<i64>,
    held: Vec<Notice>,
    totals: &Totals<'_>,
) -> Vec<Notice> {
    let notice =
        |cause, subject: &str, detail: &str| Notice::new(target.clone(), cause, subject, detail);
    let unreadable = unreadable.map(|error| {
        let kept =
            in_force.map_or("the last one that could".into(), |at| format!("generation {at}"));
        let subject =
            format!("the spec cannot be read, so {kept} stays in force until an edit mends it");
        notice(Cause::Unreadable, &subject, &error.to_string())
    });
    let found =
        totals.problems.iter().map(|((cause, subject), Tally { first_node, detail, nodes })| {
            let others =
                if *nodes > 1 { format!(" and {} more", nodes - 1) } else { String::new() };
            notice(*cause, subject, &format!("{detail} (on node {first_node}{others})"))
        });
    unreadable.into_iter().chain(held).chain(found).take(MOST_PROBLEMS).collect()
}
