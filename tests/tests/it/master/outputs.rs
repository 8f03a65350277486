//! From NodeFeatures and rules to what is on a Node.

use nfd_tests::{Cluster, GROUPS, NAMESPACE, NFD, Role};

use super::witness::Witness;
use super::*;

#[test]
fn outputs_follow_a_rule_from_its_creation_to_its_deletion() {
    let cluster = Cluster::take();
    let witness = Witness::of_fleet(&cluster, 2);
    let _master = master(&cluster, json!({"ruleRemovalDelay": "0s"})).start();
    witness.check();

    cluster.add_rules("site", always(json!({"rack": "7", "example.com/row": "b"})));
    until_label(&cluster, "n0", "rack", "7");
    let tracked = cluster.annotation("n1", &format!("{OWN}feature-labels"));
    assert_eq!(tracked.unwrap(), "example.com/row,gpu,rack,worker");
    cluster.set_rules("site", always(json!({"rack": "8", "example.com/row": "b"})));
    set_features(&cluster, "n1", gpu_spec(8));
    until_eq(|| cluster.capacity("n1", "gpus"), Some("8".into()));
    witness.check();

    cluster.delete(RULES);
    for node in ["n0", "n1"] {
        set_features(&cluster, node, json!({"labels": null}));
        until_eq(|| contents(&cluster.node(node)), witness.foreign[node].clone());
    }
}

#[test]
fn third_parties_merge_in_order_and_leave_at_once() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    cluster.add_namespace("a");
    cluster.add_namespace("b");
    let order = [(NAMESPACE, "n1"), (NAMESPACE, "z"), ("b", "x"), ("a", "y"), ("b", "y")];
    for (namespace, name) in order {
        let who = format!("{namespace}.{name}");
        let mut spec = attributes("vendor.info", json!({"last": who}));
        spec["labels"] = json!({"direct": who, "ruled": "no"});
        cluster.add_features_in(namespace, name, "n1", spec);
    }
    cluster.add_rules("echo", always(json!({"ruled": "@vendor.info.last"})));
    let _master = cluster.master().start();

    for (namespace, name) in order.into_iter().rev() {
        let [direct, ruled] =
            ["direct", "ruled"].map(|l| format!("label ~/{l}={namespace}.{name}"));
        until_outputs(&cluster, "n1", [&direct, &ruled]);
        cluster.delete(&format!("{NFD}/namespaces/{namespace}/nodefeatures/{name}"));
    }
}

#[test]
fn a_node_feature_finds_its_node_however_it_is_named() {
    let cluster = Cluster::take();
    let long = format!("{}example.com", "subdomain.".repeat(8));
    let key = format!("{OWN}node-name");
    let _master = cluster.master().start();
    cluster.add_features_in(NAMESPACE, "vendor", "n1", json!({"labels": {"a": "1"}}));
    cluster.add_node("n1");
    cluster.add_node(&long);
    until_outputs(&cluster, "n1", ["label ~/a=1"]);

    let short = nfd_policy::names::node_label_value(&long);
    let moved = json!({"metadata": {"labels": {&key: short}, "annotations": {&key: long}}});
    cluster.patch(&format!("{FEATURES}/vendor"), moved);
    until_outputs(&cluster, &long, ["label ~/a=1"]);
    until_outputs(&cluster, "n1", NOTHING);

    cluster.patch(&format!("{FEATURES}/vendor"), json!({"metadata": {"labels": null}}));
    until_outputs(&cluster, &long, NOTHING);
}

#[test]
fn groups_list_their_nodes_in_any_namespace() {
    let cluster = Cluster::take();
    let _fleet = Witness::of_fleet(&cluster, 4);
    cluster.add_namespace("team");
    let collections = [GROUPS.to_owned(), format!("{NFD}/namespaces/team/nodefeaturegroups")];
    for collection in &collections {
        let group = json!({
            "apiVersion": nfd_api::API_VERSION,
            "kind": "NodeFeatureGroup",
            "metadata": {"name": "gpus"},
            "spec": {"featureGroupRules": [{"name": "gpu", "matchFeatures": has_gpu()}]},
        });
        cluster.create(collection, group);
    }
    let until_members = |names: &[&str]| {
        let expected: Value = names.iter().map(|name| json!({"name": name})).collect();
        for collection in &collections {
            until_eq(|| cluster.list(collection)[0]["status"]["nodes"].take(), expected.clone());
        }
    };

    let gated = cluster.master().start();
    let master = cluster.master().arg("-feature-gates=NodeFeatureGroupAPI=true").start();
    until_members(&["n1", "n2", "n3"]);
    set_features(&cluster, "n0", gpu_spec(1));
    set_features(&cluster, "n1", gpu_spec(0));
    cluster.delete(&format!("{NODES}/n2"));
    until_members(&["n0", "n3"]);
    let all = json!({"spec": {"featureGroupRules": [{"name": "all"}]}});
    collections.iter().for_each(|path| drop(cluster.patch(&format!("{path}/gpus"), all.clone())));
    until_members(&["n0", "n1", "n3"]);

    assert!(master.metric("nfd_master_node_feature_group_update_requests_total") > Some(0.0));
    assert!(!gated.user.requests().iter().any(|one| one.resource.starts_with("nodefeaturegroups")));
}

#[test]
fn instances_share_a_node_and_prune_only_their_own() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    let registered = contents(&cluster.node("n1"));
    let prune = |arguments: &[&str]| {
        let job = cluster.launch("nfd-master", Role::Prune).arg("-prune").args(arguments).spawn();
        assert!(job.wait().success(), "{}", job.log());
    };
    cluster.add_features("n1", gpu_spec(4));
    cluster.add_rules("gpu", gpu_rules());
    let blue = master(&cluster, json!({})).arg("-instance=blue").start();
    until_outputs(&cluster, "n1", GPU_OUTPUTS);
    drop(blue);
    let tracked = |name| cluster.annotation("n1", &format!("blue.{OWN}{name}")).unwrap();
    assert_eq!(tracked("feature-labels"), "gpu,worker");
    assert_eq!(tracked("taints"), format!("{PREFIX}gpu=true:NoSchedule"));
    let only_blue = contents(&cluster.node("n1"));

    cluster.set_rules("gpu", always(json!({"plain": "1"})));
    let plain = master(&cluster, json!({"labelWhiteList": "^plain$"})).start();
    until_label(&cluster, "n1", "plain", "1");
    drop(plain);
    prune(&["-no-publish"]);
    assert!(cluster.label("n1", "plain").is_some());
    prune(&[]);
    assert_eq!(contents(&cluster.node("n1")), only_blue);
    prune(&["-instance=blue"]);
    assert_eq!(contents(&cluster.node("n1")), registered);
}

#[test]
fn no_publish_writes_nothing() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    let master = master(&cluster, json!({})).arg("-no-publish").start();
    assert_no_write(&cluster, &master);
    assert_eq!(master.user.writes(), 0);
}

#[test]
fn the_taints_annotation_is_in_the_order_of_the_rules() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    let taint =
        |key: &str| json!({"key": format!("a.io/{key}"), "value": "1", "effect": "NoSchedule"});
    let rules = |first: &str, last: &str| {
        json!([
            {"name": "one", "labels": {"first": first}, "taints": [taint(first), taint("a")]},
            {"name": "two", "taints": [taint(last)]},
        ])
    };
    let listed = || cluster.annotation("n1", &format!("{OWN}taints")).unwrap_or_default();
    let expected = "a.io/z=1:NoSchedule,a.io/a=1:NoSchedule,a.io/m=1:NoSchedule";
    cluster.add_rules("taints", rules("z", "m"));
    let _master = master(&cluster, json!({})).start();
    until_eq(listed, expected);

    // It is compared as a set.
    cluster.set_rules("taints", rules("m", "z"));
    until_label(&cluster, "n1", "first", "m");
    assert_eq!(listed(), expected);
}
