//! nfd-master, seen from outside: what it does to Nodes, and which requests that takes.

mod blindness;
mod continuity;
mod cost;
mod faults;
mod groups;
mod hardware;
mod healing;
mod leadership;
mod node_input;
mod outputs;
mod policy;
mod reports;
mod startup;
mod upstream;
mod witness;

use std::collections::BTreeSet;

use nfd_tests::{
    CRDS, ControlPlane, Daemon, FEATURES, Launch, NODES, PREFIX, RULES, items, stays, text, until,
    until_eq, until_some,
};
use serde_json::{Value, json};

use crate::caught_up::{
    MARKER_EVALUATIONS, stays_through_catching_up, until_another_round, until_caught_up,
    until_caught_up_on_nodes, until_nodes_judged,
};

/// The start of the keys of NFD's own annotations.
const OWN: &str = "nfd.node.kubernetes.io/";

/// What [`gpu_node`] gets from [`gpu_rules`], as [`outputs`] lists it.
const GPU_OUTPUTS: [&str; 6] = [
    "allocatable ~/gpus=4",
    "annotation ~/driver=open",
    "capacity ~/gpus=4",
    "label ~/gpu=h100",
    "label ~/worker=true",
    "taint ~/gpu=true:NoSchedule",
];
const NOTHING: [&str; 0] = [];

/// A NodeFeature's spec with one set of attributes.
fn attributes(feature: &str, elements: Value) -> Value {
    json!({"features": {"attributes": {feature: {"elements": elements}}}})
}

fn gpu_spec(count: usize) -> Value {
    let mut spec = attributes("gpu.info", json!({"model": "h100", "count": count.to_string()}));
    spec["labels"] = json!({"worker": "true"});
    spec
}

fn has_gpu() -> Value {
    json!([{"feature": "gpu.info", "matchExpressions": {"count": {"op": "Gt", "value": ["0"]}}}])
}

/// One rule with every kind of output.
fn gpu_rules() -> Value {
    json!([{
        "name": "gpu",
        "matchFeatures": has_gpu(),
        "labels": {"gpu": "@gpu.info.model"},
        "annotations": {"driver": "open"},
        "extendedResources": {"gpus": "@gpu.info.count"},
        "taints": [{"key": format!("{PREFIX}gpu"), "value": "true", "effect": "NoSchedule"}],
    }])
}

/// One rule that gives these labels to every node.
fn always(labels: Value) -> Value {
    json!([{"name": "always", "labels": labels}])
}

/// The node `n1`, its worker's NodeFeature, and the rule object `gpu`.
fn gpu_node(cluster: &ControlPlane) {
    cluster.add_node("n1");
    cluster.add_features("n1", gpu_spec(4));
    cluster.add_rules("gpu", gpu_rules());
}

fn set_features(cluster: &ControlPlane, name: &str, spec: Value) {
    cluster.patch(&format!("{FEATURES}/{name}"), json!({"spec": spec}));
}

fn patch_status(cluster: &ControlPlane, node: &str, status: Value) {
    cluster.patch(&format!("{NODES}/{node}/status"), json!({"status": status}));
}

/// A master with taints on, and these config keys.
fn master(cluster: &ControlPlane, options: Value) -> Launch<'_> {
    cluster.master().arg("-enable-taints").arg(format!("-options={options}"))
}

/// All that the master could change on a Node, one item a line. `~/` is the default prefix.
fn contents(node: &Value) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for (kind, map) in [
        ("label", &node["metadata"]["labels"]),
        ("annotation", &node["metadata"]["annotations"]),
        ("capacity", &node["status"]["capacity"]),
        ("allocatable", &node["status"]["allocatable"]),
    ] {
        let entries = map.as_object().into_iter().flatten();
        lines.extend(entries.map(|(key, value)| {
            // The order of this list depends on when it was last written.
            let mut parts = Vec::from_iter(text(value).split(','));
            if *key == format!("{OWN}taints") {
                parts.sort_unstable();
            }
            line(kind, key, &parts.join(","))
        }));
    }
    for taint in items(&node["spec"]["taints"]) {
        let [key, value, effect] = ["key", "value", "effect"].map(|field| text(&taint[field]));
        lines.insert(line("taint", key, &format!("{value}:{effect}")));
    }
    lines
}

fn line(kind: &str, key: &str, value: &str) -> String {
    format!("{kind} {key}={value}").replace(&format!(" {PREFIX}"), " ~/")
}

/// A Node's [`contents`], less what it was registered with and NFD's own annotations.
fn outputs(cluster: &ControlPlane, node: &str) -> Vec<String> {
    let others = [" cpu=", " memory=", " pods=", "/hostname=", "/ttl="];
    let is_output = |line: &String| !line.contains(OWN) && !others.iter().any(|o| line.contains(o));
    contents(&cluster.node(node)).into_iter().filter(is_output).collect()
}

#[track_caller]
fn until_outputs<const N: usize>(cluster: &ControlPlane, node: &str, expected: [&str; N]) {
    until_eq(|| outputs(cluster, node), expected);
}

#[track_caller]
fn until_label(cluster: &ControlPlane, node: &str, name: &str, value: &str) {
    until_eq(|| cluster.label(node, name), Some(value.to_owned()));
}

/// The Events with this reason about the object of this name.
fn events(cluster: &ControlPlane, object: &str, reason: &str) -> Vec<Value> {
    let mut events = cluster.list("/api/v1/events");
    events.retain(|event| event["involvedObject"]["name"] == object && event["reason"] == reason);
    events
}

/// Waits for such an Event that mentions `detail`.
#[track_caller]
fn until_event(cluster: &ControlPlane, object: &str, reason: &str, detail: &str) -> Value {
    until_some(&format!("{object} has an Event {reason} that mentions {detail}"), || {
        let events = events(cluster, object, reason);
        events.into_iter().find(|event| text(&event["message"]).contains(detail))
    })
}

/// Waits until a rule object's Ready condition has this reason for its present spec.
#[track_caller]
fn until_status(cluster: &ControlPlane, object: &str, reason: &str) -> nfd_api::RuleStatus {
    let mut status = nfd_api::RuleStatus::default();
    let read = || {
        let object = cluster.get(&format!("{RULES}/{object}"));
        status = serde_json::from_value(object["status"].clone()).unwrap_or_default();
        let is_current = object["metadata"]["generation"] == status.observed_generation;
        let ready = status.conditions.iter().find(|one| one.kind == "Ready" && is_current);
        ready.map(|ready| ready.reason.clone())
    };
    until_eq(read, Some(reason.to_owned()));
    status
}

/// The writes to Nodes that a master has tried.
fn node_writes(master: &Daemon) -> usize {
    let requests = master.user.requests();
    requests.iter().filter(|one| one.is_write() && one.resource.starts_with("nodes")).count()
}

/// Asserts that a master that is up to date leaves all Nodes alone.
#[track_caller]
fn assert_no_write(cluster: &ControlPlane, master: &Daemon) {
    until("it has evaluated a node", || evaluations(master) > 0.0);
    until_nodes_judged(cluster, master);
    stays("it has written no Node", || node_writes(master) == 0);
}

fn evaluations(master: &Daemon) -> f64 {
    master.metric("nfd_master_node_evaluations_total").unwrap_or_default()
}

fn lines_with(daemon: &Daemon, word: &str) -> usize {
    daemon.log().lines().filter(|line| line.contains(word)).count()
}

fn crd(plural: &str) -> String {
    format!("{CRDS}/{plural}.nfd.k8s-sigs.io")
}

/// Changes the one version of a CRD. It takes a moment to come into force.
fn edit_crd(cluster: &ControlPlane, plural: &str, edit: impl FnOnce(&mut Value)) {
    let mut versions = cluster.get(&crd(plural))["spec"]["versions"].take();
    edit(&mut versions[0]);
    cluster.patch(&crd(plural), json!({"spec": {"versions": versions}}));
}
