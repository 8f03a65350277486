//! Events and metrics of the fleet's hardware.

use nfd_tests::Cluster;

use super::*;
use crate::server::{Server, TRAINER};

/// Every Event as `node type reason: message`, sorted.
fn all_events(cluster: &ControlPlane) -> Vec<String> {
    let line = |event: Value| {
        let [kind, reason, message] = ["type", "reason", "message"].map(|key| text(&event[key]));
        format!("{} {kind} {reason}: {message}", text(&event["involvedObject"]["name"]))
    };
    let mut lines = Vec::from_iter(cluster.list("/api/v1/events").into_iter().map(line));
    lines.sort();
    lines
}

#[test]
fn each_change_is_one_line_and_one_event_and_a_restart_repeats_none() {
    let cluster = Cluster::take();
    TRAINER.add(&cluster, "n1", "train");
    let first = cluster.master().start();
    let short = Server { gpus: 7, ..TRAINER };
    let limping = Server { lanes: 8, ..short };
    let upgraded = Server { kernel: "6.8.0-47", bios: "2.2", ..limping };
    [short, limping, upgraded].iter().for_each(|server| server.report(&cluster, "n1"));
    let event = until_event(&cluster, "n1", "HardwareChanged", "kernel");
    assert_eq!(event["involvedObject"]["uid"], cluster.node("n1")["metadata"]["uid"]);
    assert_eq!(["is gone", "degraded", "BIOS"].map(|word| lines_with(&first, word)), [1; 3]);
    assert_eq!(
        first.metric(r#"nfd_master_hardware_changes_total{reason="DeviceLost"}"#),
        Some(1.0)
    );
    assert!(first.terminate().success());

    // Events are sent in order, so whatever the start gave would come before this one.
    let _second = cluster.master().start();
    Server { gpus: 6, ..upgraded }.report(&cluster, "n1");
    until_event(&cluster, "n1", "DeviceLost", "0000:17:00.0");
    let gpu = "accelerator NVIDIA H100 (10de:2330)";
    assert_eq!(
        all_events(&cluster),
        [
            "n1 Normal HardwareChanged: BIOS changed from 2.1 to 2.2; kernel changed from 6.8.0-45 to 6.8.0-47".into(),
            format!("n1 Warning DeviceDegraded: {gpu} changed its PCIe link from x16 to x8 degraded: 0000:11:00.0"),
            format!("n1 Warning DeviceLost: {gpu} is gone: 0000:17:00.0"),
            format!("n1 Warning DeviceLost: {gpu} is gone: 0000:18:00.0"),
        ]
    );
}

#[test]
fn a_fleet_wide_change_is_ten_events_and_a_sum() {
    let cluster = Cluster::take();
    let names = Vec::from_iter((10..25).map(|number| format!("n{number}")));
    names.iter().for_each(|name| TRAINER.add(&cluster, name, "train"));
    let master = cluster.master().arg("-v=1").start();
    names.iter().for_each(|name| Server { kernel: "6.9", ..TRAINER }.report(&cluster, name));

    let sum = "summed up for 5 of the fleet's nodes: kernel changed from 6.8.0-45 to 6.9 on n20, n21, n22 and 2 more";
    until_event(&cluster, "n20", "HardwareChanged", sum);
    let log = master.log();
    let lines = |level| {
        log.lines().filter(|one| one.contains(level) && one.contains("kernel changed")).count()
    };
    assert_eq!((all_events(&cluster).len(), lines("WARN"), lines("DEBUG")), (11, 11, 5));
    assert_eq!(master.metric("nfd_master_hardware_changes_total"), Some(15.0));
}

#[test]
fn cards_are_counted_by_model_in_at_most_51_series() {
    let cluster = Cluster::take();
    ["n1", "n2"].iter().for_each(|name| TRAINER.add(&cluster, name, "train"));
    let master = cluster.master().start();
    let gpus = r#"nfd_master_accelerators{vendor="10de",device="2330",model="NVIDIA H100"}"#;
    let nics = r#"nfd_master_nics{vendor="15b3",device="1021",model="Mellanox ConnectX-7"}"#;
    until_eq(|| [gpus, nics].map(|series| master.metric(series)), [Some(16.0), Some(2.0)]);

    let ids = (0..80).map(|number| format!("{number:04x}")).chain(["no \"id\"".into()]);
    let cards = ids.map(|id| {
        let name = "a\"} 1\nforged\\".repeat(20);
        json!({"attributes": {"class": "1200", "vendor": "fff0", "device": id, "vendor_name": "x", "device_name": name}})
    });
    cluster.add_node("odd");
    let instances = json!({"pci.device": {"elements": Vec::from_iter(cards)}});
    cluster.add_features("odd", json!({"features": {"instances": instances}}));
    until_eq(|| master.metric("nfd_master_accelerators"), Some(97.0));
    let page = master.page("/metrics").unwrap();
    let series =
        Vec::from_iter(page.lines().filter(|line| line.starts_with("nfd_master_accelerators")));
    assert_eq!(series.len(), 51);
    assert!(series.iter().all(|line| line.matches('"').count() == 6 && line.len() < 160), "{page}");
    let others = r#"nfd_master_accelerators{vendor="other",device="other",model="other"}"#;
    assert_eq!([gpus, others].map(|series| master.metric(series)), [Some(16.0), Some(32.0)]);
}
