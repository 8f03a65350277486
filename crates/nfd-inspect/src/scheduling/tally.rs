//! Summing pods up by their owner, in bounded memory.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{PodSource, WorkloadKind, WorkloadName};

/// Of each [`FoundBy`], so that none crowds out the others.
pub(super) const MOST_WORKLOADS: usize = 1000;

/// What a workload was first found by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum FoundBy {
    Template,
    OwnedPod,
    LonePod,
}

impl FoundBy {
    fn of(source: &PodSource) -> Self {
        match source.kind {
            WorkloadKind::Pod if source.workload.kind == source.kind.as_str() => Self::LonePod,
            WorkloadKind::Pod => Self::OwnedPod,
            _ => Self::Template,
        }
    }
}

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
    counts: BTreeMap<FoundBy, usize>,
    omitted: usize,
}

impl<Way: Ord, Row> Tally<Way, Row> {
    pub(super) fn new() -> Self {
        Self { workloads: BTreeMap::new(), counts: BTreeMap::new(), omitted: 0 }
    }

    pub(super) fn known(&self, workload: &WorkloadName) -> Option<&BTreeMap<Way, Row>> {
        self.workloads.get(workload)
    }

    /// A workload's rows. If there is no room for it, it is counted as omitted.
    pub(super) fn rows(&mut self, source: &PodSource) -> Option<&mut BTreeMap<Way, Row>> {
        if !self.workloads.contains_key(&source.workload) {
            let count = self.counts.entry(FoundBy::of(source)).or_default();
            if *count == MOST_WORKLOADS {
                self.omitted += 1;
                return None;
            }
            *count += 1;
        }
        Some(self.workloads.entry(source.workload.clone()).or_default())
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
