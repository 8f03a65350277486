//! Seeing that a daemon has caught up, before a test claims that it does nothing. Without that, the
//! claim also holds of a daemon that is merely slow.
//!
//! A watch delivers in order, so a master that has seen a new marker has seen all earlier changes of
//! that kind. The marker's Node is paused, and so is never written.

use std::sync::atomic::{AtomicUsize, Ordering};

use nfd_policy::names::PAUSED;
use nfd_tests::{ControlPlane, Daemon, FEATURES, NODES, RULES, stays, until, until_eq};
use serde_json::json;

/// Waits until the writing master has judged all earlier changes of Nodes, NodeFeatures and rules.
#[track_caller]
pub fn until_caught_up(cluster: &ControlPlane) {
    until_caught_up_checking(cluster, || {});
}

#[track_caller]
fn until_caught_up_checking(cluster: &ControlPlane, check: impl Fn()) {
    let marker = add_marker_node(cluster);
    add_marker_features(cluster, &marker);
    let term = json!({"feature": "marker.name", "matchExpressions": {&marker: {"op": "Exists"}}});
    cluster.add_rules(&marker, json!([{"name": "marker", "matchFeatures": [term]}]));
    until("the marker's rule has matched", || {
        check();
        cluster.get(&format!("{RULES}/{marker}"))["status"]["matchedNodes"] == 1
    });
    for collection in [RULES, FEATURES, NODES] {
        cluster.delete(&format!("{collection}/{marker}"));
    }
}

/// Asserts a state from the moment of a change, since a wrong one may pass, until after the
/// master has caught up.
#[track_caller]
pub fn stays_through_catching_up(cluster: &ControlPlane, what: &str, holds: impl Fn() -> bool) {
    stays(what, &holds);
    until_caught_up_checking(cluster, || assert!(holds(), "{what}"));
    stays(what, holds);
}

/// What [`until_caught_up_on_nodes`] costs: one for the marker's Node, and one for its NodeFeature.
pub const MARKER_EVALUATIONS: f64 = 2.0;

/// The same for Nodes and NodeFeatures alone, for tests that count: a new rule runs on every node.
#[track_caller]
pub fn until_caught_up_on_nodes(cluster: &ControlPlane, master: &Daemon) {
    let without_worker = || master.metric("nfd_master_nodes_without_worker");
    let marker = add_marker_node(cluster);
    until_nodes_judged(cluster, master);
    let with_marker = without_worker();
    add_marker_features(cluster, &marker);
    until("it has the marker's features", || {
        without_worker().is_some_and(|count| Some(count) < with_marker)
    });
    cluster.delete(&format!("{NODES}/{marker}"));
    until_nodes_judged(cluster, master);
    cluster.delete(&format!("{FEATURES}/{marker}"));
}

/// Waits until a master counts every Node, which it does only once it has evaluated them and the
/// guards have judged. That is enough after its start, and after a Node has come or gone.
#[track_caller]
pub fn until_nodes_judged(cluster: &ControlPlane, master: &Daemon) {
    let count = cluster.list(NODES).len() as f64;
    until_eq(|| master.metric("nfd_master_nodes"), Some(count));
}

/// Waits until a loop has begun and ended a whole round, given something that each round counts.
#[track_caller]
pub fn until_another_round(mut count: impl FnMut() -> usize) {
    let before = count();
    until("another whole round has passed", || count() >= before + 2);
}

/// How often a worker has read all of its sources.
pub fn discoveries(worker: &Daemon) -> usize {
    let count = worker.metric("nfd_worker_feature_discovery_duration_seconds_count");
    count.unwrap_or_default() as usize
}

fn add_marker_node(cluster: &ControlPlane) -> String {
    // A master may still remember an earlier marker.
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let name = format!("marker-{}", NEXT.fetch_add(1, Ordering::Relaxed));
    cluster.create(NODES, json!({"metadata": {"name": name, "annotations": {PAUSED: "true"}}}));
    name
}

fn add_marker_features(cluster: &ControlPlane, marker: &str) {
    let flags = json!({"marker.name": {"elements": {marker: {}}}});
    cluster.add_features(marker, json!({"features": {"flags": flags}}));
}
