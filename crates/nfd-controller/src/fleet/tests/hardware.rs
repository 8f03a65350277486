//! Telling changes of hardware, and counting it.

use nfd_features::AttributeSet;
use nfd_policy::names::WORKER_POD_UID;
use prometheus_client::registry::Registry;

use super::*;

const LOST: &str = "DeviceLost accelerator 10de:2330 is gone";

fn spec(gpus: usize, kernel: &str) -> Value {
    let gpu = |at: usize| json!({"attributes": {"class": "0302", "vendor": "10de", "device": "2330", "address": at.to_string()}});
    json!({"features": {
        "instances": {"pci.device": {"elements": Vec::from_iter((0..gpus).map(gpu))}},
        "attributes": {"kernel.version": {"elements": {"full": kernel}}},
    }})
}

fn server(node: &str, gpus: usize) -> NodeFeatureObject {
    features(node, spec(gpus, "6.1"))
}

/// The object that this pod wrote, with owners of these kinds.
fn owned(node: &str, gpus: usize, pod: &str, owners: &[&str]) -> NodeFeatureObject {
    let owner = |kind| json!({"apiVersion": "v1", "kind": kind, "name": node, "uid": "uid"});
    let metadata = json!({
        "namespace": "nfd", "name": node, "labels": {NODE_NAME: node},
        "annotations": {WORKER_POD_UID: pod},
        "ownerReferences": Vec::from_iter(owners.iter().map(owner)),
    });
    decode(NodeFeatureDecoder::default(), json!({"metadata": metadata, "spec": spec(gpus, "6.1")}))
}

fn name(number: usize) -> String {
    format!("n{number:02}")
}

impl Rig {
    fn of(objects: impl IntoIterator<Item = NodeFeatureObject>) -> Self {
        let objects = Vec::from_iter(objects);
        let nodes = Vec::from_iter(objects.iter().map(|object| (&*object.name, None)));
        Self::synced(&nodes, objects.clone())
    }

    fn see(&mut self, object: NodeFeatureObject) {
        self.fleet.on_features(Event::Applied(object), self.now);
    }

    fn told_after(&mut self, seconds: f64) -> Vec<String> {
        self.writes_after(seconds);
        self.fleet.notices.drain(..).map(|one| format!("{:?} {}", one.cause, one.message)).collect()
    }

    /// The series of a metric, without its name, once they have had the time to follow.
    fn series(&mut self, metric: &str) -> Vec<String> {
        self.writes_after(2.0);
        self.fleet.overview(self.now);
        let (mut registry, mut page) = (Registry::default(), String::new());
        self.fleet.metrics.register(&mut registry);
        prometheus_client::encoding::text::encode(&mut page, &registry).unwrap();
        let name = format!("nfd_master_{metric}");
        page.lines().filter_map(|line| Some(line.strip_prefix(&name)?.trim().into())).collect()
    }

    fn stopped(&mut self) -> String {
        self.series("nodes_with_stopped_worker").concat()
    }
}

#[test]
fn like_changes_of_one_report_are_one_message() {
    let mut rig = Rig::of([server("n", 8)]);
    assert_eq!(rig.told_after(0.0), NOTHING);
    rig.see(features("n", spec(6, "6.2\nforged")));
    assert_eq!(
        rig.told_after(0.0),
        [format!("{LOST}: 6, 7"), "HardwareChanged kernel changed from 6.1 to 6.2 forged".into()]
    );
    assert_eq!(rig.told_after(1000.0), NOTHING);
}

#[test]
fn a_rollout_is_summed_up_once_a_minute_and_buries_no_loss() {
    let mut rig = Rig::of((0..40).map(|number| server(&name(number), 8)));
    let upgrade = |rig: &mut Rig, numbers: std::ops::Range<usize>| {
        numbers.for_each(|number| rig.see(features(&name(number), spec(8, "6.2"))));
    };
    let sum = |count, nodes| {
        let gist = "kernel changed from 6.1 to 6.2";
        [format!("HardwareChanged summed up for {count} of the fleet's nodes: {gist} on {nodes}")]
    };
    upgrade(&mut rig, 0..30);
    assert_eq!(rig.told_after(0.0).len(), 10);
    rig.see(server("n39", 7));
    assert_eq!(rig.told_after(9.0), [format!("{LOST}: 7")]);
    assert_eq!(rig.fleet.hardware.due(), Some(rig.now + Duration::from_secs(1)));
    assert_eq!(rig.told_after(1.0), sum(20, "n10, n11, n12 and 17 more"));

    upgrade(&mut rig, 30..32);
    assert_eq!(rig.told_after(59.0), NOTHING);
    assert_eq!(rig.told_after(1.0), sum(2, "n30, n31"));
    upgrade(&mut rig, 32..33);
    assert_eq!(rig.told_after(0.0), ["HardwareChanged kernel changed from 6.1 to 6.2"]);
    assert!(
        rig.series("hardware_changes_total").contains(&r#"{reason="HardwareChanged"} 33"#.into())
    );
}

#[test]
fn a_sum_of_changes_that_all_differ_stays_short() {
    let mut rig = Rig::of((0..50).map(|number| server(&name(number), 8)));
    (0..50).for_each(|number| rig.see(features(&name(number), spec(8, &name(number).repeat(999)))));
    let sum = rig.told_after(10.0).pop().unwrap();
    assert!(sum.contains("for 40 of") && sum.ends_with("and other changes"), "{sum}");
    assert!(sum.len() < 3000, "{}", sum.len());
}

#[test]
fn a_device_that_flaps_is_told_once_a_minute() {
    let mut rig = Rig::of([server("n", 8)]);
    let rounds = (0..121).map(|_| {
        [7, 8].into_iter().for_each(|gpus| rig.see(server("n", gpus)));
        rig.told_after(1.0).len()
    });
    assert_eq!(rounds.sum::<usize>(), 3);
}

#[test]
fn a_report_is_held_to_the_last_one_over_a_deletion_a_bad_object_and_a_new_list() {
    let mut rig = Rig::of([server("n", 8)]);
    rig.see(features("n", json!({"labels": []})));
    rig.fleet.on_features(Event::Deleted(server("n", 8)), rig.now);
    assert_eq!(rig.told_after(1000.0), NOTHING);
    rig.fleet.on_features(Event::Listed(vec![server("n", 7)]), rig.now);
    assert_eq!(rig.told_after(0.0), [format!("{LOST}: 7")]);
}

#[test]
fn a_third_partys_devices_are_neither_told_nor_counted() {
    let mut rig = Rig::of([server("n", 8)]);
    for gpus in [8, 7] {
        let mut object = server("n", gpus);
        object.namespace = "vendor".into();
        rig.see(object);
    }
    assert_eq!(rig.told_after(0.0), NOTHING);
    assert!(rig.series("accelerators")[0].ends_with("} 8"));
}

#[test]
fn another_machine_of_the_same_name_has_lost_nothing() {
    for (pod, expected) in [("another pod", 0), ("pod", 1)] {
        let mut rig = Rig::of([owned("n", 8, "pod", &[])]);
        rig.see_node("n", "another uid", None);
        rig.see(owned("n", 7, pod, &[]));
        assert_eq!(rig.told_after(0.0).len(), expected, "{pod}");
    }
}

#[test]
fn a_standby_tells_nothing_and_has_nothing_old_to_tell_as_leader() {
    let mut rig = Rig::of([server("n", 8)]);
    rig.fleet.set_leading(false, rig.now);
    rig.see(server("n", 7));
    rig.fleet.set_leading(true, rig.now);
    assert_eq!(rig.told_after(0.0), NOTHING);
    rig.see(server("n", 6));
    assert_eq!(rig.told_after(0.0), [format!("{LOST}: 6")]);
}

#[test]
fn reports_over_grpc_are_held_to_each_other_and_not_to_a_leftover_object() {
    let mut rig = Rig::of([owned("n", 8, "pod", &["Pod", "DaemonSet"])]);
    let report = |rig: &mut Rig, gpus| {
        let features = server("n", gpus).report.unwrap().features;
        rig.fleet.on_report(&"n".into(), &AttributeSet::default(), features, rig.now).unwrap();
        rig.fleet.notices.drain(..).map(|one| one.message).collect::<Vec<_>>()
    };
    assert_eq!(report(&mut rig, 7), NOTHING);
    rig.see(owned("n", 8, "pod", &["DaemonSet"]));
    assert_eq!(report(&mut rig, 6), ["accelerator 10de:2330 is gone: 6"]);
}

#[test]
fn the_count_of_accelerators_follows_reports_and_nodes() {
    let mut rig = Rig::of(["a", "b", "c"].map(|node| server(node, 8)));
    let total = |rig: &mut Rig| rig.series("accelerators")[0].clone();
    let series = |count| format!(r#"{{vendor="10de",device="2330",model="10de:2330"}} {count}"#);
    assert_eq!(total(&mut rig), series(24));
    rig.see(server("a", 7));
    assert_eq!(total(&mut rig), series(23));
    let node = rig.node("b", "uid", None);
    rig.fleet.on_nodes(Event::Deleted(node), rig.now);
    assert_eq!(total(&mut rig), series(15));
    rig.fleet.on_features(Event::Deleted(server("c", 8)), rig.now);
    assert_eq!(total(&mut rig), series(15));
    rig.writes_after(300.0);
    assert_eq!(total(&mut rig), series(7));
    rig.see(features("a", json!({})));
    assert_eq!(total(&mut rig), r#"{vendor="other",device="other",model="other"} 0"#);
}

#[test]
fn a_worker_has_stopped_while_its_pod_no_longer_owns_its_object() {
    for rest in ["DaemonSet", "Node"] {
        let mut rig = Rig::of(["a", "b"].map(|node| owned(node, 8, "pod", &["Pod", rest])));
        assert_eq!(rig.stopped(), "0");
        rig.see(owned("a", 8, "pod", &[rest]));
        assert_eq!(rig.stopped(), "1", "{rest}");
        rig.see(owned("a", 8, "next pod", &["Pod", rest]));
        assert_eq!(rig.stopped(), "0");
    }
}

#[test]
fn a_worker_that_stopped_before_the_master_started_counts_until_its_object_goes() {
    let stopped = owned("a", 8, "pod", &["DaemonSet"]);
    let mut rig = Rig::of([stopped.clone(), owned("b", 8, "pod", &["Pod", "DaemonSet"])]);
    assert_eq!(rig.stopped(), "1");
    rig.fleet.on_features(Event::Deleted(stopped), rig.now);
    assert_eq!(rig.stopped(), "0");
}

#[test]
fn workers_whose_pods_own_nothing_have_not_stopped() {
    let mut rig = Rig::of(["a", "b"].map(|node| owned(node, 8, "pod", &["DaemonSet"])));
    assert_eq!(
        rig.stopped(),
        "2",
        "until one of them writes, they cannot be told from stopped ones"
    );
    rig.see(owned("a", 9, "pod", &["DaemonSet"]));
    assert_eq!(rig.stopped(), "0");

    let mut rig = Rig::of([owned("a", 8, "pod", &["Pod", "DaemonSet"])]);
    rig.see(owned("a", 8, "pod", &[]));
    assert_eq!(rig.stopped(), "0");
}
