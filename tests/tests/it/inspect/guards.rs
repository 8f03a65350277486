use nfd_tests::{Cluster, RULES, items, text, until, until_eq, until_some};
use serde_json::{Value, json};

use super::*;
use crate::caught_up::stays_through_catching_up;

const NODES: [&str; 6] = ["cpu-1", "cpu-2", "cpu-3", "gpu-1", "gpu-2", "gpu-3"];

fn tainted(cluster: &Cluster) -> usize {
    let has_taint =
        |node: &&&str| cluster.taints(node).iter().any(|one| one == "example.com/drain:NoExecute");
    NODES.iter().filter(has_taint).count()
}

pub(super) fn ready(cluster: &Cluster, object: &str) -> Value {
    cluster.get(&format!("{RULES}/{object}"))["status"]["conditions"][0].clone()
}

pub(super) fn event(cluster: &Cluster, reason: &str, object: &str, about: &str) -> Value {
    let path =
        format!("/api/v1/events?fieldSelector=reason%3D{reason},involvedObject.name%3D{object}");
    until_some(&format!("an Event {reason} about {about}"), || {
        cluster.list(&path).into_iter().find(|event| text(&event["message"]).contains(about))
    })
}

fn until_seen(cluster: &Cluster, nodes: &[&str]) {
    until("the rule has run", || nodes.iter().all(|node| cluster.label(node, "seen").is_some()));
}

#[test]
fn an_eviction_of_most_nodes_is_held_until_the_rule_allows_it() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    add_nodes(&cluster, &NODES);
    let master = start_master(&cluster, &plugin, &["-enable-taints"], "");
    let release = format!(
        "kubectl annotate --overwrite nodefeaturerule oops {ALLOW_EVICTION}=example.com/drain"
    );
    let file = plugin.rule_file("oops", &evict_all());
    plugin
        .run(&["diff", "-f", &file])
        .shows(1, &["held back by the eviction guard", &release])
        .lacks("EVICTION");

    cluster.add_rules("oops", evict_all());
    until_seen(&cluster, &NODES);
    until_eq(|| ready(&cluster, "oops")["reason"].clone(), "EvictionHeld");
    assert!(text(&ready(&cluster, "oops")["message"]).contains(ALLOW_EVICTION));
    assert_eq!(event(&cluster, "EvictionHeld", "oops", ALLOW_EVICTION)["type"], "Warning");
    assert_eq!(master.metric("nfd_master_nodes_with_held_eviction"), Some(6.0));
    plugin
        .run(&["explain", "cpu-1", "example.com/drain"])
        .shows(0, &["not set: held back", "from 6 nodes", &release]);

    drop(master);
    let _restarted = cluster.master().arg("-enable-taints").start();
    let rule = format!("{RULES}/oops");
    cluster.patch(&rule, annotations(ALLOW_EVICTION, Some("example.com/other")));
    stays_through_catching_up(&cluster, "neither a restart nor another key releases it", || {
        tainted(&cluster) == 0
    });

    cluster.patch(&rule, annotations(ALLOW_EVICTION, Some("example.com/drain")));
    until_eq(|| tainted(&cluster), 6);
    until_eq(|| ready(&cluster, "oops")["status"].clone(), "True");
    cluster.patch(&rule, annotations(ALLOW_EVICTION, None));
    stays_through_catching_up(&cluster, "a taint that is in place is not new", || {
        tainted(&cluster) == 6
    });
}

#[test]
fn the_share_of_nodes_that_may_be_evicted_at_once_is_configurable() {
    let mut on_half = evict_all();
    on_half[0]["matchFeatures"] = has_gpu();
    for (config, rules, expected) in [
        ("", on_half.clone(), 3),
        ("guards: {evictionShare: 0.25}", on_half, 0),
        ("guards: {evictionShare: 1}", evict_all(), 6),
    ] {
        let cluster = Cluster::take();
        add_nodes(&cluster, &NODES);
        cluster.add_rules("oops", rules);
        let _master = cluster.master().args(["-enable-taints", "-options", config]).start();

        until_seen(&cluster, &NODES[3..]);
        until_eq(|| ready(&cluster, "oops")["reason"] == "EvictionHeld", expected == 0);
        until_eq(|| tainted(&cluster), expected);
    }
}

#[test]
fn a_paused_node_keeps_an_emergency_edit_until_it_is_resumed() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    add_nodes(&cluster, &["other", "paused"]);
    let rules = |value| json!([{"name": "r", "labels": {"seen": value}, "taints": [{"key": "example.com/t", "effect": "NoSchedule"}]}]);
    cluster.add_rules("site", rules("1"));
    let _master = start_master(&cluster, &plugin, &["-enable-taints"], "");
    until_seen(&cluster, &["other", "paused"]);

    cluster.patch_node("paused", annotations(PAUSED, Some("true")));
    let edited = cluster.patch_node("paused", json!({"spec": {"taints": null}}));
    let file = plugin.rule_file("site", &rules("2"));
    plugin
        .run(&["diff", "-f", &file])
        .shows(1, &["1 of 2 nodes would change", "1 node: paused (the node is paused)"]);
    cluster.set_rules("site", rules("2"));
    until_eq(|| cluster.label("other", "seen"), Some("2".to_owned()));
    stays_through_catching_up(&cluster, "nothing is written", || {
        cluster.node("paused")["metadata"] == edited["metadata"]
    });
    plugin.run(&["explain", "paused"]).shows(
        0,
        &["Paused: NFD writes nothing", r#"not set: the node is paused; the node has "1""#],
    );

    cluster.patch_node("paused", annotations(PAUSED, None));
    until_eq(|| cluster.label("paused", "seen"), Some("2".to_owned()));
    until_eq(|| cluster.taints("paused"), ["example.com/t:NoSchedule"]);
}

#[test]
fn taking_over_what_someone_else_set_raises_an_event() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    add_nodes(&cluster, &["contested", "free"]);
    let taint =
        |value| json!([{"key": "example.com/taint", "value": value, "effect": "NoSchedule"}]);
    let theirs = json!({"metadata": {"labels": {"example.com/label": "theirs"}}, "spec": {"taints": taint("theirs")}});
    cluster.patch_node("contested", theirs);
    cluster.patch(
        "/api/v1/nodes/contested/status",
        json!({"status": {"capacity": {"example.com/resource": "1"}}}),
    );
    let _master = start_master(&cluster, &plugin, &["-enable-taints"], "");

    cluster.add_rules(
        "site",
        json!([{
            "name": "r",
            "labels": {"example.com/label": "ours", "seen": "yes"},
            "extendedResources": {"example.com/resource": "2"},
            "taints": taint("ours"),
        }]),
    );
    until_seen(&cluster, &["contested", "free"]);
    for name in ["example.com/label", "example.com/taint", "example.com/resource"] {
        assert_eq!(
            event(&cluster, "TookOver", "contested", name)["involvedObject"]["kind"],
            "Node"
        );
        plugin
            .run(&["explain", "contested", name])
            .shows(0, &["Event TookOver", r#"rule "r" of site set"#]);
    }
    assert!(items(&plugin.json(&["explain", "free"])["takeOvers"]).is_empty());
}
