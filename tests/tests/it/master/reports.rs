//! What the master tells people: status, Events, metrics and logs.

use nfd_api::ConditionStatus;
use nfd_tests::{Cluster, NAMESPACE};

use super::witness::Witness;
use super::*;

#[test]
fn a_rules_status_counts_its_nodes_and_names_a_failure() {
    let cluster = Cluster::take();
    let witness = Witness::of_fleet(&cluster, 4);
    let master = master(&cluster, json!({})).start();
    let matched = || until_status(&cluster, "gpu", "Evaluated").matched_nodes;
    assert_eq!(matched(), 3);
    set_features(&cluster, "n0", gpu_spec(1));
    until_eq(matched, 4);

    let mut rules = gpu_rules();
    let term =
        json!({"feature": "gpu.info", "matchExpressions": {"model": {"op": "Gt", "value": ["1"]}}});
    rules.as_array_mut().unwrap().insert(0, json!({"name": "typo", "matchFeatures": [term]}));
    cluster.set_rules("gpu", rules);
    let ready = &until_status(&cluster, "gpu", "RuleFailed").conditions[0];
    assert_eq!(ready.status, ConditionStatus::False);
    assert!(ready.message.contains("typo") && ready.message.contains("h100"), "{ready:?}");
    assert_eq!(until_event(&cluster, "gpu", "RuleFailed", "typo")["type"], "Warning");
    assert!(master.metric("nfd_master_nodefeaturerule_processing_errors_total") > Some(0.0));

    // The failure recurs on every node, and is no news.
    let told =
        || (master.user.count("patch", "nodefeaturerules/status"), lines_with(&master, "typo"));
    witness.foreign.keys().for_each(|node| set_features(&cluster, node, gpu_spec(7)));
    witness.check();
    let before = told();
    witness.foreign.keys().for_each(|node| set_features(&cluster, node, gpu_spec(8)));
    witness.check();
    stays("it is not told again", || told() == before);
    assert_eq!(events(&cluster, "gpu", "RuleFailed").len(), 1);

    cluster.set_rules("gpu", gpu_rules());
    let ready = &until_status(&cluster, "gpu", "Evaluated").conditions[0];
    assert_eq!(ready.status, ConditionStatus::True);
    cluster.delete(&format!("{NODES}/n3"));
    until_eq(matched, 3);
}

#[test]
fn each_invalid_output_is_rejected_alone_with_its_reason() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    let taint =
        |key, value| json!({"taints": [{"key": key, "value": value, "effect": "NoSchedule"}]});
    let cases = [
        (json!({"labels": {"bad key": "1"}}), "bad key", "invalid name"),
        (json!({"labels": {"spaced": "a b"}}), "spaced", "invalid value"),
        (json!({"labels": {"kubernetes.io/role": "1"}}), "/role", "reserved"),
        (json!({"labels": {"absent": "@gpu.info.colour"}}), "absent", "no attribute"),
        (json!({"annotations": {"long": "x".repeat(1025)}}), "long", "1024"),
        (json!({"extendedResources": {"words": "many"}}), "words", "must be"),
        (json!({"extendedResources": {"example.com/half": "0.5"}}), "half", "whole"),
        (taint("bare", "1"), "bare", "prefix"),
        (taint("example.com/odd", "a b"), "odd", "invalid value"),
    ];
    for (index, (rule, ..)) in cases.iter().enumerate() {
        let mut rule = rule.clone();
        rule["name"] = json!("rule");
        cluster.add_rules(&format!("case-{index}"), json!([rule]));
    }
    cluster.add_features_in(NAMESPACE, "vendor", "n1", json!({"labels": {"direct": "a b"}}));
    let master = master(&cluster, json!({})).start();

    until_outputs(&cluster, "n1", GPU_OUTPUTS);
    for (index, (_, name, reason)) in cases.iter().enumerate() {
        let object = format!("case-{index}");
        let message = &until_status(&cluster, &object, "OutputRejected").conditions[0].message;
        assert!(message.contains(name) && message.contains(reason), "{message}");
        until_event(&cluster, &object, "OutputRejected", name);
    }
    until_event(&cluster, "n1", "OutputRejected", "direct");
    until_status(&cluster, "gpu", "Evaluated");
    for name in [
        "labels_rejected",
        "extendedresources_rejected",
        "taints_rejected",
        "updates",
        "update_requests",
    ] {
        assert!(master.metric(&format!("nfd_master_node_{name}_total")) > Some(0.0), "{name}");
    }
    assert_eq!(master.metric("nfd_master_node_update_failures_total"), Some(0.0));
    let timings = master.metric("nfd_master_nodefeaturerule_processing_duration_seconds_count");
    assert!(timings > Some(0.0) && master.metric("nfd_master_build_info").is_some());
}

#[test]
fn disagreements_are_named() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    cluster.add_node("workerless");
    cluster.add_rules("earlier", always(json!({"rack": "1", "row": "1"})));
    cluster.add_rules("later", always(json!({"rack": "2", "row": "1"})));
    let master = cluster.master().start();

    until_label(&cluster, "n1", "rack", "2");
    let message = &until_status(&cluster, "earlier", "Conflict").conditions[0].message;
    assert!(message.contains("rack") && message.contains("later"), "{message}");
    until_event(&cluster, "earlier", "Conflict", "rack");
    cluster.set_rules("later", always(json!({"row": "1"})));
    until_status(&cluster, "earlier", "Evaluated");

    cluster.add_namespace("old-install");
    cluster.add_features_in("old-install", "n1", "n1", json!({"labels": {"worker": "stale"}}));
    let signed = json!({"metadata": {"annotations": {format!("{OWN}worker.version"): "v0.16.0"}}});
    cluster.patch(&format!("{}/namespaces/old-install/nodefeatures/n1", nfd_tests::NFD), signed);
    until_event(&cluster, "n1", "LeftoverFeatures", "old-install");

    let gauges =
        || ["nodes", "nodes_without_worker"].map(|g| master.metric(&format!("nfd_master_{g}")));
    until_eq(gauges, [Some(2.0), Some(1.0)]);
    cluster.delete(&format!("{NODES}/workerless"));
    until_eq(gauges, [Some(1.0), Some(0.0)]);
}

#[test]
fn a_change_is_one_log_line_also_as_json() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    cluster.add_rules("all", always(json!({"rack": "7", "row": "b"})));
    let master = cluster.master().arg("-log-format=json").start();
    master.until_logged("rack=7");
    assert!(master.terminate().success());

    let log = master.log();
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{log}");
    let about_node: Vec<_> = log.lines().filter(|line| line.contains("n1")).collect();
    assert!(matches!(about_node[..], [line] if line.contains("row=b")), "{log}");
}
