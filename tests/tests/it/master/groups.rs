//! A group's Ready condition, under our CRD and upstream's.

use nfd_tests::{Cluster, GROUPS};

use super::*;

const GATE: &str = "-feature-gates=NodeFeatureGroupAPI=true";

fn add_gpu_group(cluster: &ControlPlane) {
    let group = json!({
        "apiVersion": nfd_api::API_VERSION,
        "kind": "NodeFeatureGroup",
        "metadata": {"name": "gpus"},
        "spec": {"featureGroupRules": [{"name": "gpu", "matchFeatures": has_gpu()}]},
    });
    cluster.create(GROUPS, group);
}

fn set_group_rules(cluster: &ControlPlane, rules: Value) {
    cluster.patch(&format!("{GROUPS}/gpus"), json!({"spec": {"featureGroupRules": rules}}));
}

fn status(cluster: &ControlPlane) -> Value {
    cluster.get(&format!("{GROUPS}/gpus"))["status"].take()
}

#[track_caller]
fn until_ready_is(cluster: &ControlPlane, generation: i64, is_ready: &str, reason: &str) {
    let read = || {
        let ready = &status(cluster)["conditions"][0];
        json!([ready["type"], ready["observedGeneration"], ready["status"], ready["reason"]])
    };
    until_eq(read, json!(["Ready", generation, is_ready, reason]));
}

#[test]
fn a_group_says_whether_it_is_ready_and_an_unreadable_one_keeps_its_members() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    add_gpu_group(&cluster);
    let first = cluster.master().arg(GATE).start();
    until_ready_is(&cluster, 1, "True", "Evaluated");
    assert_eq!(status(&cluster)["matchedNodes"], 1);

    let failing = json!({"name": "bad", "matchFeatures": has_gpu(), "varsTemplate": "{{ .a.b }}"});
    set_group_rules(&cluster, json!([{"name": "all"}, failing]));
    until_ready_is(&cluster, 2, "False", "RuleFailed");
    assert!(text(&status(&cluster)["conditions"][0]["message"]).contains(r#"rule "bad""#));
    set_group_rules(&cluster, json!([{"name": "all"}]));
    until_ready_is(&cluster, 3, "True", "Evaluated");
    drop(first);

    // The next master never sees a version that it can read.
    edit_crd(&cluster, "nodefeaturegroups", |version| {
        version["schema"]["openAPIV3Schema"]["properties"]["spec"] =
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    });
    let (path, odd) = (format!("{GROUPS}/gpus"), r#"{"spec": {"featureGroupRules": 7}}"#);
    until_eq(
        || cluster.send("PATCH", &path, "application/merge-patch+json", odd).unwrap().status,
        200,
    );
    let _second = cluster.master().arg(GATE).start();
    until_ready_is(&cluster, 4, "False", "Unreadable");
    assert_eq!(status(&cluster)["nodes"], json!([{"name": "n1"}]));
}

#[test]
fn a_member_stays_while_a_rule_waits_for_its_worker() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    cluster.add_features_in(
        "default",
        "vendor",
        "n1",
        attributes("gpu.info", json!({"count": "4"})),
    );
    add_gpu_group(&cluster);
    let marked =
        json!([{"feature": "rule.matched", "matchExpressions": {"gpu": {"op": "Exists"}}}]);
    let has_none = json!([{"feature": "gpu.info", "matchExpressions": {"none": {"op": "Exists"}}}]);
    cluster.patch(&format!("{GROUPS}/gpus/status"), json!({"status": {"nodes": [{"name": "n1"}]}}));
    set_group_rules(&cluster, json!([{"name": "built on others", "matchFeatures": marked}]));
    let _master = cluster.master().arg(GATE).start();
    until_ready_is(&cluster, 2, "True", "Evaluated");
    assert_eq!(status(&cluster)["nodes"], json!([{"name": "n1"}]));

    set_group_rules(&cluster, json!([{"name": "needs no worker", "matchFeatures": has_none}]));
    until_eq(|| status(&cluster)["matchedNodes"].take(), json!(0));
}

#[test]
fn under_upstreams_crd_a_group_has_its_members_and_no_more() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    add_gpu_group(&cluster);
    edit_crd(&cluster, "nodefeaturegroups", |version| {
        let fields =
            &mut version["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"];
        *fields = json!({"nodes": fields["nodes"]});
    });
    let probe = format!("{GROUPS}/gpus/status?dryRun=All");
    until("the new fields are dropped", || {
        let patched = cluster.patch(&probe, json!({"status": {"matchedNodes": 1}}));
        patched["status"]["matchedNodes"].is_null()
    });

    let master = cluster.master().arg(GATE).start();
    until_eq(|| status(&cluster), json!({"nodes": [{"name": "n1"}]}));
    set_features(&cluster, "n1", gpu_spec(0));
    until_eq(|| status(&cluster), json!({"nodes": []}));
    until_eq(|| master.user.count("patch", "nodefeaturegroups/status"), 2);
}
