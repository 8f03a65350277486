//! The master's metrics. None has a label per node, so their size does not depend on the fleet's.

use std::time::Duration;

use nfd_policy::{Decision, Kind};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::hardware_metrics::HardwareMetrics;

const RULE_SECONDS: [f64; 7] = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01];

#[derive(Clone, Default)]
pub(crate) struct Metrics {
    pub(crate) plans: Counter,
    pub(crate) updates: Counter,
    pub(crate) update_failures: Counter,
    pub(crate) group_updates: Counter,
    pub(crate) nodes: Gauge,
    pub(crate) nodes_without_worker: Gauge,
    pub(crate) nodes_unheard: Gauge,
    pub(crate) nodes_on_last_good: Gauge,
    pub(crate) nodes_loss_held: Gauge,
    pub(crate) nodes_eviction_held: Gauge,
    pub(crate) awaiting_sets: Gauge,
    pub(crate) leader: Gauge,
    pub(crate) hardware: HardwareMetrics,
    evaluations: Counter,
    rule_errors: Counter,
    /// In the order of `Kind::ALL`.
    rejected: [Counter; 4],
    rule_times: RuleTimes,
}

#[derive(Clone)]
struct RuleTimes(Family<[(&'static str, String); 1], Histogram>);

impl Default for RuleTimes {
    fn default() -> Self {
        Self(Family::new_with_constructor(|| Histogram::new(RULE_SECONDS)))
    }
}

impl Metrics {
    pub(crate) fn register(&self, registry: &mut Registry) {
        let registry = registry.sub_registry_with_prefix("nfd_master");
        self.hardware.register(registry);
        let rejected = |kind| &self.rejected[kind as usize];
        for (name, help, counter) in [
            (
                "node_update_requests",
                "Times that a node was checked against what it should have",
                &self.plans,
            ),
            ("node_updates", "Changes written to nodes", &self.updates),
            (
                "node_update_failures",
                "Changes to nodes that could not be written",
                &self.update_failures,
            ),
            ("node_evaluations", "Times that the rules were run on a node", &self.evaluations),
            (
                "node_feature_group_update_requests",
                "Times that a group's members were worked out",
                &self.group_updates,
            ),
            ("node_labels_rejected", "Labels refused by the policy", rejected(Kind::Label)),
            (
                "node_annotations_rejected",
                "Annotations refused by the policy",
                rejected(Kind::Annotation),
            ),
            (
                "node_extendedresources_rejected",
                "Extended resources refused by the policy",
                rejected(Kind::ExtendedResource),
            ),
            ("node_taints_rejected", "Taints refused by the policy", rejected(Kind::Taint)),
            (
                "nodefeaturerule_processing_errors",
                "Times that a rule failed on a node",
                &self.rule_errors,
            ),
        ] {
            registry.register(name, help, counter.clone());
        }
        for (name, help, gauge) in [
            ("nodes", "Nodes in the cluster", &self.nodes),
            (
                "nodes_without_worker",
                "Nodes for which no worker has published features",
                &self.nodes_without_worker,
            ),
            ("nodes_unheard", "Nodes whose worker's first report is awaited", &self.nodes_unheard),
            (
                "nodes_on_last_good_rules",
                "Nodes on which an earlier version stands in for a broken rule",
                &self.nodes_on_last_good,
            ),
            (
                "nodes_with_held_loss",
                "Nodes that keep something only because the loss guard holds a change",
                &self.nodes_loss_held,
            ),
            (
                "nodes_with_held_eviction",
                "Nodes from which the eviction guard keeps a NoExecute taint",
                &self.nodes_eviction_held,
            ),
            (
                "nodefeatures_awaiting_sets",
                "NodeFeatures that refer to a set which is missing or cannot be used",
                &self.awaiting_sets,
            ),
            ("leader", "1 if this replica is the one that writes", &self.leader),
        ] {
            registry.register(name, help, gauge.clone());
        }
        let help = "Time to run one NodeFeatureRule on one node";
        registry.register(
            "nodefeaturerule_processing_duration_seconds",
            help,
            self.rule_times.0.clone(),
        );
    }

    pub(crate) fn count_decision(&self, decision: &Decision) {
        self.evaluations.inc();
        self.rule_errors.inc_by(decision.failed_rules.len() as u64);
        for rejected in &decision.rejected {
            // A kind that is turned off altogether is not being rejected.
            if !matches!(rejected.reason, nfd_policy::Reason::Disabled(_)) {
                self.rejected[rejected.output.kind as usize].inc();
            }
        }
    }

    pub(crate) fn time_rule(&self, object: &str, elapsed: Duration) {
        self.rule_times
            .0
            .get_or_create(&[("name", object.to_owned())])
            .observe(elapsed.as_secs_f64());
    }

    pub(crate) fn forget_rule(&self, object: &str) {
        self.rule_times.0.remove(&[("name", object.to_owned())]);
    }
}
