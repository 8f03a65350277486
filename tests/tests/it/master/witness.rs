//! The check after each fault: every node is as a fresh evaluation wants it, nothing of anyone
//! else's has changed, and no label was ever missing.

use std::collections::{BTreeMap, BTreeSet};

use nfd_api::{Decoder, NodeFeatureDecoder, RuleDecoder};
use nfd_policy::{Config, Wanted, decide};
use nfd_tests::{LabelWatch, NAMESPACE};

use super::*;

pub struct Witness<'a> {
    cluster: &'a ControlPlane,
    /// By node, the lines of [`contents`] that are not NFD's.
    pub foreign: BTreeMap<String, BTreeSet<String>>,
    labels: LabelWatch,
}

impl<'a> Witness<'a> {
    /// Sets up nodes `n0`, `n1`, … with something foreign of each kind, and the rule object `gpu`.
    /// Every fourth node has no GPU.
    pub fn of_fleet(cluster: &'a ControlPlane, size: usize) -> Self {
        for index in 0..size {
            let name = format!("n{index}");
            let theirs = json!({format!("{PREFIX}theirs"): "1"});
            let taints = json!([{"key": format!("{PREFIX}theirs"), "effect": "NoSchedule"}]);
            let metadata = json!({"labels": theirs, "annotations": theirs});
            cluster.add_node(&name);
            cluster.patch_node(&name, json!({"metadata": metadata, "spec": {"taints": taints}}));
            patch_status(cluster, &name, json!({"capacity": theirs, "allocatable": theirs}));
            cluster.add_features(&name, gpu_spec(index % 4));
        }
        cluster.add_rules("gpu", gpu_rules());
        Self { cluster, foreign: all_contents(cluster), labels: cluster.watch_labels() }
    }

    /// Waits until every node is right, and asserts that no label was lost on the way.
    #[track_caller]
    pub fn check(&self) {
        let expected = self.expected();
        until_eq(|| self.differences(&expected), NOTHING);
        self.labels.assert_none_lost();
    }

    /// Whether every node is right at this moment.
    pub fn is_settled(&self) -> bool {
        self.differences(&self.expected()).is_empty()
    }

    fn differences(&self, expected: &BTreeMap<String, BTreeSet<String>>) -> Vec<String> {
        let mut differences = Vec::new();
        for (node, found) in all_contents(self.cluster) {
            let expected = &expected[&node];
            differences.extend(expected.difference(&found).map(|l| format!("{node} lacks {l}")));
            differences.extend(found.difference(expected).map(|l| format!("{node} has {l}")));
        }
        differences
    }

    fn expected(&self) -> BTreeMap<String, BTreeSet<String>> {
        let mut config = Config::default();
        (config.enable_taints, config.namespace) = (true, NAMESPACE.into());
        let features = self.decode(FEATURES, NodeFeatureDecoder::default());
        let rules = self.decode(RULES, RuleDecoder);
        let mut expected = self.foreign.clone();
        for (node, lines) in &mut expected {
            let own = features.iter().filter(|object| object.node.as_deref() == Some(node));
            let reports = own.map(|object| object.report.as_ref().unwrap());
            let rules = rules.iter().map(|object| object.rules.as_ref().unwrap());
            lines.extend(wanted_lines(&decide(&config, node, reports, rules).wanted));
        }
        expected
    }

    fn decode<D: Decoder>(&self, collection: &str, mut decoder: D) -> Vec<D::Output> {
        let objects = self.cluster.list(collection);
        objects.iter().map(|one| decoder.decode_json(one.to_string().as_bytes()).unwrap()).collect()
    }
}

fn all_contents(cluster: &ControlPlane) -> BTreeMap<String, BTreeSet<String>> {
    let nodes = cluster.list(NODES);
    nodes.iter().map(|node| (text(&node["metadata"]["name"]).to_owned(), contents(node))).collect()
}

/// Spells out what is wanted, tracking annotations included, without the master's planner.
fn wanted_lines(wanted: &Wanted) -> Vec<String> {
    let mut lines = Vec::new();
    let tracking = |name: &str, mut entries: Vec<String>| {
        entries.sort();
        let list = entries.join(",");
        (!list.is_empty()).then(|| line("annotation", &format!("{OWN}{name}"), &list))
    };
    for (kind, list, set) in [
        ("label", "feature-labels", &wanted.labels),
        ("annotation", "feature-annotations", &wanted.annotations),
        ("capacity", "extended-resources", &wanted.extended_resources),
        ("allocatable", "extended-resources", &wanted.extended_resources),
    ] {
        lines.extend(set.iter().map(|(name, value)| line(kind, name, value)));
        let names = set.iter().map(|(name, _)| name.trim_start_matches(PREFIX).to_owned());
        lines.extend(tracking(list, names.collect()));
    }
    let taints = || wanted.taints.iter().map(|t| (&t.key, format!("{}:{}", t.value, t.effect)));
    lines.extend(taints().map(|(key, rest)| line("taint", key, &rest)));
    let entries = taints().map(|(key, rest)| format!("{key}={rest}").replace("=:", ":"));
    lines.extend(tracking("taints", entries.collect()));
    lines
}
