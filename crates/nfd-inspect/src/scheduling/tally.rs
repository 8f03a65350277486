//! Summing pods up by their owner, in bounded memory.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{WorkloadKind, WorkloadName};

/// Pods without an owner get half of these, so that they do not crowd out the rest.
pub(super) const MOST_WORKLOADS: usize = 2000;

/// What was found among the cluster's workloads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Survey<T> {
    /// By workload.
    pub found: Vec<T>,
    /// How many more pods and templates were found than there was room for.
    pub omitted: usize,
    /// What could not be listed or read, so that more may be concerned.
    pub unchecked: Vec<String>,
}

impl<T> Default for Survey<T> {
    fn default() -> Self {
        Self { found: Vec::new(), omitted: 0, unchecked: Vec::new() }
    }
}

/// For each workload, a row for each way in which it is concerned.
#[derive(Clone, Debug)]
pub(super) struct Tally<Way, Row> {
    workloads: BTreeMap<WorkloadName, BTreeMap<Way, Row>>,
    omitted: usize,
}

impl<Way: Ord, Row> Tally<Way, Row> {
    pub(super) fn new() -> Self {
        Self { workloads: BTreeMap::new(), omitted: 0 }
    }

    pub(super) fn known(&self, workload: &WorkloadName) -> Option<&BTreeMap<Way, Row>> {
        self.workloads.get(workload)
    }

    /// A workload's rows. If there is no room for it, it is counted as omitted.
    pub(super) fn rows(&mut self, workload: &WorkloadName) -> Option<&mut BTreeMap<Way, Row>> {
        let is_lone_pod = workload.kind == WorkloadKind::Pod.as_str();
        let room = if is_lone_pod { MOST_WORKLOADS / 2 } else { MOST_WORKLOADS };
        if self.workloads.len() >= room && !self.workloads.contains_key(workload) {
            self.omitted += 1;
            return None;
        }
        Some(self.workloads.entry(workload.clone()).or_default())
    }

    pub(super) fn finish<T>(self, item: impl Fn(WorkloadName, Way, Row) -> T) -> Survey<T> {
        let mut found = Vec::new();
        for (workload, rows) in self.workloads {
            found.extend(rows.into_iter().map(|(way, row)| item(workload.clone(), way, row)));
        }
        Survey { found, omitted: self.omitted, unchecked: Vec::new() }
    }
}

/// Some of the fleet's nodes, by position, at one bit each.
#[derive(Clone, Debug, Default)]
pub(super) struct NodeSet(Vec<u64>);

impl NodeSet {
    pub(super) fn insert(&mut self, node: usize) {
        self.0.resize(self.0.len().max(node / 64 + 1), 0);
        self.0[node / 64] |= 1 << (node % 64);
    }

    pub(super) fn contains(&self, node: usize) -> bool {
        self.0.get(node / 64).is_some_and(|word| word >> (node % 64) & 1 == 1)
    }

    pub(super) fn unite(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, theirs)| *own |= theirs);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len() * 64).filter(|node| self.contains(*node))
    }
}
