//! The tables of metrics have every metric that the daemons serve, and no other.

use std::collections::BTreeSet;

use nfd_tests::{Cluster, Daemon, Role, until_eq};
use serde_json::json;

use super::{quoted, rows, section};

fn documented(page: &str, heading: &str) -> BTreeSet<String> {
    let text = section(page, heading);
    let names = rows(&text).into_iter().flat_map(|row| quoted(row[0]));
    let metrics = names.filter(|name| name.starts_with("nfd_") || name.starts_with("process_"));
    metrics.filter_map(|name| name.split('{').next()).map(str::to_owned).collect()
}

fn served(daemon: &Daemon) -> BTreeSet<String> {
    let page = daemon.page("/metrics").unwrap_or_default();
    let types = page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    let name = |(name, kind): (&str, &str)| match kind {
        "counter" => format!("{}_total", name.trim_end_matches("_total")),
        _ => name.to_owned(),
    };
    types.map(name).collect()
}

#[test]
fn every_metric_is_documented() {
    let cluster = Cluster::take();
    // A rule's timings appear once it has run.
    cluster.add_node("n1");
    cluster.add_features("n1", json!({}));
    cluster.add_rules("all", json!([{"name": "always", "labels": {"here": "yes"}}]));
    let files = cluster.files().path().display();
    let worker = cluster.worker("n2").args(["-feature-sources=fake", "-label-sources=fake"]);
    let updater = cluster.launch("nfd-topology-updater", Role::TopologyUpdater).args([
        format!("-podresources-socket={files}/no-kubelet"),
        format!("-kubelet-config-uri=file://{files}/no-kubelet"),
        "-kubelet-state-dir=".to_owned(),
    ]);

    let mut all = BTreeSet::new();
    for (program, launch, page, heading) in [
        ("master", cluster.master(), "master.md", "Metrics"),
        ("worker", worker, "worker.md", "Health and metrics"),
        ("gc", cluster.gc(), "gc.md", "Metrics"),
        ("topology_updater", updater.env("NODE_NAME", "n1"), "topology.md", "Health and metrics"),
    ] {
        let mut expected = documented(page, heading);
        let shared = documented("configuration.md", "Health and metrics");
        expected.extend(shared.iter().map(|name| name.replace("<program>", program)));
        expected.remove("nfd_gc_config_last_reload_successful");
        let daemon = launch.spawn();
        until_eq(|| &served(&daemon) ^ &expected, BTreeSet::new());
        all.extend(expected);
    }

    let alerts = section("operations.md", "What to alert on");
    let words = alerts.split(['`', '(', ')']).filter(|word| word.starts_with("nfd_"));
    for metric in words {
        assert!(all.contains(&metric.replace("<program>", "master")), "there is no {metric}");
    }
}
