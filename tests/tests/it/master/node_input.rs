//! Rules that read the Node object.

use nfd_tests::{Cluster, GROUPS};

use super::*;

pub(super) fn in_pool(name: &str) -> Value {
    json!({"feature": "node.label", "matchExpressions": {"a.io/pool": {"op": "In", "value": [name]}}})
}

pub(super) fn relabel(cluster: &ControlPlane, node: &str, labels: Value) {
    cluster.patch_node(node, json!({"metadata": {"labels": labels}}));
}

#[test]
fn only_what_a_rule_reads_of_a_node_costs_an_evaluation() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    let kubelet = json!({"op": "Ge", "value": ["1.33"], "type": "version"});
    let is_recent =
        json!({"feature": "node.info", "matchExpressions": {"kubeletVersion": kubelet}});
    let labels = json!({"zone": "@node.label.a.io/zone"});
    let rule =
        json!({"name": "r", "labels": labels, "matchFeatures": [in_pool("train"), is_recent]});
    cluster.add_rules("pool", json!([rule]));
    let master = master(&cluster, json!({})).start();
    until_outputs(&cluster, "n1", GPU_OUTPUTS);

    relabel(&cluster, "n1", json!({"a.io/pool": "train", "a.io/zone": "a"}));
    patch_status(&cluster, "n1", json!({"nodeInfo": {"kubeletVersion": "v1.34.1-eks-1552ad0"}}));
    until_label(&cluster, "n1", "zone", "a");
    relabel(&cluster, "n1", json!({"a.io/zone": "b"}));
    until_label(&cluster, "n1", "zone", "b");

    let idle = evaluations(&master);
    let ready =
        json!({"type": "Ready", "status": "True", "lastHeartbeatTime": "2030-01-01T00:00:00Z"});
    let info = json!({"bootID": "another", "osImage": "Debian", "swap": {"capacity": 1}});
    patch_status(&cluster, "n1", json!({"conditions": [ready], "nodeInfo": info}));
    relabel(&cluster, "n1", json!({"a.io/rack": "7"}));
    stays("nothing is evaluated", || evaluations(&master) == idle);
    until_caught_up_on_nodes(&cluster, &master);
    assert_eq!(evaluations(&master), idle + MARKER_EVALUATIONS);

    // Yet a new rule finds both.
    let labels = json!({"rack": "@node.label.a.io/rack", "os": "@node.info.osImage"});
    cluster.add_rules("new", always(labels));
    until_label(&cluster, "n1", "rack", "7");
    until_label(&cluster, "n1", "os", "Debian");
    relabel(&cluster, "n1", json!({"a.io/pool": null}));
    until_eq(|| cluster.label("n1", "zone"), None::<String>);
}

#[test]
fn nothing_that_nfd_writes_or_is_told_comes_back_as_the_node() {
    let cluster = Cluster::take();
    for node in ["theirs", "ours", "forged", "other-instance"] {
        cluster.add_node(node);
    }
    relabel(&cluster, "theirs", json!({"a.io/pool": "train"}));
    cluster.add_features("theirs", json!({"labels": {"a.io/pool": "web"}}));
    cluster.add_features("ours", json!({"labels": {"a.io/pool": "train"}}));
    cluster.add_features("forged", attributes("node.label", json!({"a.io/pool": "train"})));
    let tracking = json!({format!("other.{OWN}feature-labels"): "a.io/pool"});
    let metadata = json!({"labels": {"a.io/pool": "train"}, "annotations": tracking});
    cluster.patch_node("other-instance", json!({"metadata": metadata}));
    let rule = json!({"name": "r", "labels": {"train": "1"}, "matchFeatures": [in_pool("train")]});
    cluster.add_rules("pool", json!([rule]));
    let master = master(&cluster, json!({})).start();

    until_outputs(&cluster, "theirs", ["label a.io/pool=train", "label ~/train=1"]);
    until_outputs(&cluster, "ours", ["label a.io/pool=train"]);
    until_event(&cluster, "theirs", "OutputRejected", "a rule reads it from node.label");
    until_event(&cluster, "pool", "TrackedLabel", "a.io/pool");
    assert_eq!(until_status(&cluster, "pool", "TrackedLabel").matched_nodes, 1);
    until_caught_up(&cluster);
    stays("each of the two is written once", || node_writes(&master) == 2);
}

#[test]
fn a_group_follows_a_label_even_without_a_worker() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    cluster.add_node("n2");
    let group = json!({
        "apiVersion": nfd_api::API_VERSION,
        "kind": "NodeFeatureGroup",
        "metadata": {"name": "train"},
        "spec": {"featureGroupRules": [{"name": "pool", "matchFeatures": [in_pool("train")]}]},
    });
    cluster.create(GROUPS, group);
    let _master = cluster.master().arg("-feature-gates=NodeFeatureGroupAPI=true").start();
    let members = || cluster.list(GROUPS)[0]["status"]["nodes"].take();
    relabel(&cluster, "n1", json!({"a.io/pool": "train"}));
    until_eq(members, json!([{"name": "n1"}]));
    relabel(&cluster, "n1", json!({"a.io/pool": "web"}));
    relabel(&cluster, "n2", json!({"a.io/pool": "train"}));
    until_eq(members, json!([{"name": "n2"}]));
}
