//! Whether workers run, and which taints they put up with.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nfd_patcher::NodeState;
use nfd_rules::{Effect, Taint};
use serde::Serialize;

use crate::toleration::Toleration;
use crate::workload::Workload;

/// What the DaemonSet controller lets every pod of its tolerate, under `node.kubernetes.io/`.
const TOLERATED_BY_DAEMON_SETS: [(&str, Effect); 6] = [
    ("not-ready", Effect::NoExecute),
    ("unreachable", Effect::NoExecute),
    ("disk-pressure", Effect::NoSchedule),
    ("memory-pressure", Effect::NoSchedule),
    ("pid-pressure", Effect::NoSchedule),
    ("unschedulable", Effect::NoSchedule),
];

/// Whether a node's features are fresh.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkerReport {
    /// Whether the worker's own NodeFeature exists.
    pub has_object: bool,
    /// The worker's pod on the node.
    pub pod: WorkerPod,
    /// The node's taints that may keep a worker off it, unless one runs.
    pub blocking_taints: Vec<Taint>,
}

/// The worker's pod on one node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "camelCase")]
#[non_exhaustive]
pub enum WorkerPod {
    /// It runs.
    Running {
        /// The pod's name.
        name: String,
    },
    /// It exists, and does not do its work.
    NotRunning {
        /// The pod's name.
        name: String,
        /// Its phase, or that it is not ready.
        reason: String,
    },
    /// There is none.
    Absent,
    /// Pods could not be read.
    Unknown,
}

pub(crate) fn daemon_sets_tolerate(taint: &Taint) -> bool {
    TOLERATED_BY_DAEMON_SETS.iter().any(|(name, effect)| {
        taint.key.strip_prefix("node.kubernetes.io/") == Some(name) && taint.effect == *effect
    })
}

type Tolerations = Arc<[Toleration]>;

#[derive(Debug, Default)]
pub(crate) struct Workers {
    /// By node. None if pods could not be read.
    pods: Option<BTreeMap<String, (WorkerPod, Tolerations)>>,
    /// The distinct lists of all pods and DaemonSets.
    tolerations: BTreeSet<Tolerations>,
}

impl Workers {
    pub(crate) fn new(pods: Option<Vec<Workload>>, daemon_sets: Vec<Workload>) -> Self {
        let mut tolerations: BTreeSet<Tolerations> =
            daemon_sets.into_iter().map(|set| set.tolerations.into()).collect();
        let pods = pods.map(|mut pods| {
            // Of several pods on one node, a running one comes last, and stays.
            pods.sort_by_key(|pod| pod.status.trouble().is_none());
            let by_node = pods.into_iter().map(
                |Workload { name, node, status, tolerations: own, .. }| {
                    let own =
                        tolerations.get(own.as_slice()).cloned().unwrap_or_else(|| own.into());
                    tolerations.insert(own.clone());
                    let pod = match status.trouble() {
                        None => WorkerPod::Running { name },
                        Some(reason) => WorkerPod::NotRunning { name, reason: reason.to_owned() },
                    };
                    (node, (pod, own))
                },
            );
            by_node.collect()
        });
        Self { pods, tolerations }
    }

    pub(crate) fn are_known(&self) -> bool {
        !self.tolerations.is_empty()
    }

    /// Goes by the node's own pod, or else by all workers. If none is known, any taint may block.
    pub(crate) fn blocked_by(&self, taint: &Taint, node: &str) -> bool {
        let is_covered = |list: &Tolerations| list.iter().any(|one| one.covers(taint));
        let is_tolerated = match self.pods.as_ref().and_then(|pods| pods.get(node)) {
            Some((_, own)) => is_covered(own),
            None => self.tolerations.iter().any(is_covered),
        };
        !(is_tolerated || daemon_sets_tolerate(taint) || taint.effect == Effect::PreferNoSchedule)
    }

    pub(crate) fn report(&self, node: &NodeState, has_object: bool) -> WorkerReport {
        let pod = self.pods.as_ref().map_or(WorkerPod::Unknown, |pods| {
            pods.get(&**node.name()).map_or(WorkerPod::Absent, |(pod, _)| pod.clone())
        });
        let runs = matches!(pod, WorkerPod::Running { .. });
        let blocking =
            node.taints().iter().filter(|one| !runs && self.blocked_by(one, node.name()));
        WorkerReport { has_object, blocking_taints: blocking.cloned().collect(), pod }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use serde::Deserialize;

    use super::*;

    #[test]
    fn tolerations_cover_taints_as_in_kubernetes() {
        let taint = Taint::new("a.io/gpu", "x", Effect::NoExecute);
        for (toleration, expected) in [
            (json!({"operator": "Exists"}), true),
            (json!({"operator": "Exists", "effect": "NoSchedule"}), false),
            (json!({"key": "a.io/gpu", "operator": "Exists"}), true),
            (json!({"key": "a.io/other", "operator": "Exists"}), false),
            (json!({"key": "a.io/gpu", "value": "x", "effect": "NoExecute"}), true),
            (json!({"key": "a.io/gpu", "operator": "Equal"}), false),
            (json!({"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}), false),
        ] {
            let covers = Toleration::deserialize(&toleration).unwrap().covers(&taint);
            assert_eq!(covers, expected, "{toleration}");
        }
    }
}
