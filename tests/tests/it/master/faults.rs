//! Crashes and outages, each in the middle of work.

use nfd_tests::{Cluster, NAMESPACE, Relay};

use super::witness::Witness;
use super::*;

/// The GPU rule, and one that gives every node an output of each kind under this name.
fn rules_with(name: &str, round: usize) -> Value {
    let (mut rules, value) = (gpu_rules(), round.to_string());
    rules.as_array_mut().unwrap().push(json!({
        "name": "round",
        "labels": {"round": value},
        "annotations": {name: value},
        "extendedResources": {name: value},
        "taints": [{"key": format!("{PREFIX}{name}"), "value": value, "effect": "NoSchedule"}],
    }));
    rules
}

#[test]
fn a_kill_in_the_middle_of_a_fleet_wide_change_leaves_no_orphan() {
    let cluster = Cluster::take();
    let witness = Witness::of_fleet(&cluster, 30);
    let relay = Relay::to(cluster.port());
    let doomed = master(&cluster, json!({})).via(&relay).start();
    witness.check();

    // The first pass was of about the same size.
    relay.stall_after(relay.bytes() / 4);
    cluster.set_rules("gpu", rules_with("abandoned", 1));
    until("the relay stalls", || relay.is_stalled());
    let has_begun = |node: &Value| contents(node).iter().any(|line| line.contains("abandoned"));
    until("the change has begun", || cluster.list(NODES).iter().any(has_begun));
    doomed.kill();
    relay.cut();
    assert!(!cluster.list(NODES).iter().all(has_begun));

    cluster.set_rules("gpu", rules_with("final", 2));
    let _master = master(&cluster, json!({})).start();
    witness.check();
}

#[test]
fn a_restart_of_the_api_server_loses_nothing() {
    let cluster = Cluster::take();
    let witness = Witness::of_fleet(&cluster, 8);
    let master = master(&cluster, json!({})).arg("-enable-leader-election").start();
    witness.check();

    cluster.set_rules("gpu", rules_with("first", 1));
    cluster.restart_api_server();
    set_features(&cluster, "n0", gpu_spec(2));
    cluster.set_rules("gpu", rules_with("second", 2));
    witness.check();
    assert!(master.is_running());
}

#[test]
fn compaction_in_a_paged_list_and_under_a_watch_loses_nothing() {
    // With its cache, the API server would hide etcd's compaction.
    let cluster = ControlPlane::start_with(&["--watch-cache=false"]).unwrap();
    cluster.add_namespace(NAMESPACE);
    cluster.install_crds().unwrap();
    let witness = Witness::of_fleet(&cluster, 8);
    let first = master(&cluster, json!({})).start();
    witness.check();
    drop(first);

    // 800 KB of NodeFeatures, one a page, and little else.
    for node in witness.foreign.keys() {
        set_features(&cluster, node, attributes("ballast.x", json!({"x": "x".repeat(100_000)})));
    }
    let relay = Relay::to(cluster.port());
    relay.stall_after(300_000);
    let master = master(&cluster, json!({})).arg("-informer-page-size=1").via(&relay).spawn();
    until("the relay stalls", || relay.is_stalled());
    set_features(&cluster, "n0", gpu_spec(2));
    stays("half a list is not acted on", || !master.is_ready() && master.user.writes() == 0);
    cluster.compact_etcd();
    relay.restore();
    witness.check();
    let requests = master.user.requests();
    assert!(requests.iter().any(|one| one.status == 410 && one.uri.contains("continue=")));

    // The watches miss an addition, a change and a deletion, and cannot resume.
    cluster.add_features_in(
        NAMESPACE,
        "vendor",
        "n4",
        attributes("gpu.info", json!({"count": "7"})),
    );
    set_features(&cluster, "n4", gpu_spec(1));
    witness.check();
    let lists = master.user.count("list", "nodefeatures");
    relay.cut();
    cluster.add_rules("new", always(json!({"new": "1"})));
    cluster.delete(&format!("{FEATURES}/vendor"));
    set_features(&cluster, "n1", gpu_spec(3));
    set_features(&cluster, "n2", gpu_spec(3));
    cluster.compact_etcd();
    assert!(!witness.is_settled());
    relay.restore();
    witness.check();
    assert!(master.user.count("list", "nodefeatures") > lists);
}

#[test]
fn taints_that_others_edit_at_the_same_time_all_survive() {
    let cluster = Cluster::take();
    let mut witness = Witness::of_fleet(&cluster, 3);
    let _master = master(&cluster, json!({})).start();
    witness.check();

    // As `kubectl taint` does it. Each edit adds one taint, and every third also removes one.
    let edit = |node: &str, added: &str, removed: &str| {
        let mut object = cluster.node(node);
        let taints = object["spec"]["taints"].as_array_mut().unwrap();
        taints.retain(|taint| taint["key"] != removed);
        taints.push(json!({"key": added, "effect": "NoSchedule"}));
        cluster.send("PUT", &format!("{NODES}/{node}"), "", &object.to_string()).unwrap().status
    };
    for round in 1..=30 {
        cluster.set_rules("gpu", rules_with(["even", "odd"][round % 2], round));
        let added = format!("example.com/t{round}");
        let removed = format!("example.com/t{}", if round % 3 == 0 { round - 1 } else { 0 });
        for (node, foreign) in &mut witness.foreign {
            until("the edit goes through", || edit(node, &added, &removed) == 200);
            foreign.insert(line("taint", &added, ":NoSchedule"));
            foreign.remove(&line("taint", &removed, ":NoSchedule"));
        }
    }
    witness.check();
}

#[test]
fn an_event_outlasts_an_outage() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    // A webhook that is down makes the API server answer 500, to Events alone.
    let hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    let hook = json!({
        "name": "down.example.com",
        "clientConfig": {"url": format!("https://127.0.0.1:{}", nfd_tests::free_port())},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["events"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    cluster.create(hooks, json!({"metadata": {"name": "down"}, "webhooks": [hook]}));
    let probe = json!({"metadata": {"name": "probe"}}).to_string();
    let create =
        || cluster.send("POST", "/api/v1/namespaces/default/events?dryRun=All", "", &probe);
    until_eq(|| create().unwrap().status, 500);

    cluster.add_rules("bad", always(json!({"bad key": "1"})));
    let master = master(&cluster, json!({})).start();
    master.until_logged("down.example.com");
    cluster.delete(&format!("{hooks}/down"));
    until_event(&cluster, "bad", "OutputRejected", "bad key");
}
