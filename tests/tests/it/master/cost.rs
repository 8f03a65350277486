//! The requests and evaluations that the master spends. `cargo xtask bench` measures time and memory.

use std::time::Instant;

use nfd_tests::Cluster;

use super::witness::Witness;
use super::*;

/// Requests of any kind, but for watches, status and Events, which go at their own pace.
fn requests(master: &Daemon) -> usize {
    let late = ["nodefeaturerules/status", "events"];
    master
        .user
        .requests()
        .iter()
        .filter(|one| !late.contains(&&*one.resource) && !one.is_watch_upkeep())
        .count()
}

#[test]
fn one_request_per_changed_node_and_none_otherwise() {
    let cluster = Cluster::take();
    let witness = Witness::of_fleet(&cluster, 8);
    let first = master(&cluster, json!({})).start();
    witness.check();
    // Six nodes get both a taint and a resource, which takes two requests.
    until_eq(|| node_writes(&first), 8 + 6);
    until_status(&cluster, "gpu", "Evaluated");
    drop(first);

    let master = master(&cluster, json!({})).start();
    assert_no_write(&cluster, &master);
    assert_eq!(master.user.writes(), 0);

    let spent = || (requests(&master), evaluations(&master));
    let idle = spent();
    for node in witness.foreign.keys() {
        let ready =
            json!({"type": "Ready", "status": "True", "lastHeartbeatTime": "2030-01-01T00:00:00Z"});
        patch_status(&cluster, node, json!({"conditions": [ready]}));
        set_features(&cluster, node, attributes("unread.feature", json!({"value": "1"})));
    }
    let noted = json!({"metadata": {"annotations": {"example.com/note": "1"}}});
    cluster.patch(&format!("{RULES}/gpu"), noted);
    stays("heartbeats and unread features cost nothing", || spent() == idle);
    until_caught_up_on_nodes(&cluster, &master);
    assert_eq!(spent(), (idle.0, idle.1 + MARKER_EVALUATIONS));

    // Yet it has kept up with both: the rule sees the feature, and no patch is stale.
    let term =
        json!({"feature": "unread.feature", "matchExpressions": {"value": {"op": "Exists"}}});
    let terms = json!([term, has_gpu()[0]]);
    cluster
        .add_rules("new", json!([{"name": "new", "labels": {"new": "1"}, "matchFeatures": terms}]));
    witness.check();
    until_eq(|| requests(&master), idle.0 + 6);
    until_caught_up_on_nodes(&cluster, &master);
    stays("that is all", || requests(&master) == idle.0 + 6);
}

#[test]
fn churn_is_merged_and_the_last_value_wins() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    cluster.add_features("n1", json!({}));
    let odd = json!({"feature": "round.is", "matchExpressions": {"odd": {"op": "IsTrue"}}});
    cluster.add_rules("flickering", json!([{"name": "odd", "matchFeatures": [odd]}]));
    let master = cluster.master().start();

    let start = Instant::now();
    for round in 1..=150 {
        let mut spec = attributes("round.is", json!({"odd": (round % 2 == 1).to_string()}));
        spec["labels"] = json!({"round": round.to_string()});
        set_features(&cluster, "n1", spec);
    }
    until_label(&cluster, "n1", "round", "150");
    let (writes, seconds) = (node_writes(&master) as u64, start.elapsed().as_secs());
    assert!(writes <= 10 + seconds, "{writes} writes in {seconds} s");
    let statuses = master.user.count("patch", "nodefeaturerules/status") as u64;
    assert!(statuses <= 3 + seconds / 2, "{statuses} statuses in {seconds} s");
}

#[test]
fn the_metrics_page_does_not_grow_with_the_fleet() {
    let cluster = Cluster::take();
    cluster.add_rules("gpu", gpu_rules());
    let master = master(&cluster, json!({})).start();
    let series_after_adding = |nodes: std::ops::Range<usize>| {
        for node in nodes.map(|index| format!("n{index}")) {
            cluster.add_node(&node);
            cluster.add_features(&node, gpu_spec(4));
            until_outputs(&cluster, &node, GPU_OUTPUTS);
        }
        let page = master.page("/metrics").unwrap();
        let series = page.lines().filter_map(|line| Some(line.rsplit_once(' ')?.0.to_owned()));
        series.collect::<BTreeSet<_>>()
    };
    assert_eq!(series_after_adding(0..1), series_after_adding(1..12));
}

#[test]
fn an_object_without_room_waits_for_it_and_harms_no_other() {
    let large = |label: &str| {
        let mut rules =
            vec![json!({"name": "filler", "vars": {"a": "b"}, "labels": {"c": "d"}}); 4000];
        rules.push(json!({"name": "last", "labels": {label: "1"}}));
        Value::from(rules)
    };
    let cluster = Cluster::take();
    cluster.add_node("n1");
    cluster.add_features("n1", json!({}));
    let first = cluster.master().start();
    cluster.add_rules("in-force", large("old"));
    until_label(&cluster, "n1", "old", "1");
    // The next master goes by this status.
    until_status(&cluster, "in-force", "Evaluated");
    cluster.add_rules("a-runaway", large("runaway"));
    let status = until_status(&cluster, "a-runaway", "Unreadable");
    assert!(status.conditions[0].message.contains("KiB are left"), "{status:?}");
    drop(first);

    // It is listed first now, and still the one that pays.
    let _master = master(&cluster, json!({"ruleRemovalDelay": "0s"})).start();
    cluster.add_rules("modest", always(json!({"modest": "1"})));
    until_label(&cluster, "n1", "modest", "1");
    until_status(&cluster, "modest", "Evaluated");
    until_status(&cluster, "in-force", "Evaluated");
    assert_eq!(cluster.label("n1", "runaway"), None);

    cluster.delete(&format!("{RULES}/in-force"));
    until_label(&cluster, "n1", "runaway", "1");
    until_eq(|| cluster.label("n1", "old"), None);
}
