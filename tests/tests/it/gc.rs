//! nfd-gc, and through it what all daemons share.

use std::time::Duration;

use nfd_policy::names::{NODE_NAME, node_label_value};
use nfd_tests::*;
use serde_json::json;

const TOPOLOGIES: &str = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies";

fn names(cluster: &Cluster, collection: &str) -> Vec<String> {
    let objects = cluster.list(collection);
    let mut names: Vec<_> =
        objects.iter().map(|one| text(&one["metadata"]["name"]).to_owned()).collect();
    names.sort();
    names
}

fn features(cluster: &Cluster) -> Vec<String> {
    names(cluster, &format!("{NFD}/nodefeatures"))
}

fn add_with_metadata(cluster: &Cluster, metadata: serde_json::Value) {
    let api_version = "nfd.k8s-sigs.io/v1alpha1";
    cluster.create(
        FEATURES,
        json!({"apiVersion": api_version, "kind": "NodeFeature", "metadata": metadata, "spec": {}}),
    );
}

#[test]
fn objects_go_with_their_node_and_no_others() {
    let cluster = Cluster::take();
    cluster.add_crd(
        &std::fs::read_to_string(chart().join("files/noderesourcetopologies.yaml")).unwrap(),
    );
    let long = "long.".repeat(14) + "name";
    for node in ["stays", "leaves", &long] {
        cluster.add_node(node);
    }
    for node in ["stays", "leaves", "gone"] {
        cluster.add_features(node, json!({}));
        let (api_version, kind) = ("topology.node.k8s.io/v1alpha2", "NodeResourceTopology");
        cluster.create(TOPOLOGIES, json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": node}, "zones": []}));
    }
    cluster.add_features_in("default", "vendor", "leaves", json!({}));
    add_with_metadata(&cluster, json!({"name": "unlabelled"}));
    let by_worker = json!({"nfd.node.kubernetes.io/worker.version": "v0.1.0"});
    add_with_metadata(&cluster, json!({"name": "never-filled", "annotations": by_worker}));
    for (name, node) in [("long", long.clone()), ("junk", format!("{long}/,="))] {
        let labels = json!({NODE_NAME: node_label_value(&node)});
        add_with_metadata(
            &cluster,
            json!({"name": name, "labels": labels, "annotations": {NODE_NAME: node}}),
        );
    }

    let gc = cluster.gc().args(["-list-size=1", "-grace-period=0s"]).start();
    until_eq(|| features(&cluster), ["leaves", "long", "stays", "unlabelled", "vendor"]);
    until_eq(|| names(&cluster, TOPOLOGIES), ["leaves", "stays"]);

    for node in ["leaves", &long] {
        cluster.delete(&format!("{NODES}/{node}"));
    }
    until_eq(|| features(&cluster), ["stays", "unlabelled"]);
    until_eq(|| names(&cluster, TOPOLOGIES), ["stays"]);
    until_eq(|| gc.metric("nfd_gc_objects_deleted_total{kind=\"NodeFeature\"}"), Some(6.0));
    assert_eq!(gc.metric("nfd_gc_object_delete_failures_total"), Some(0.0));
    assert!(gc.terminate().success());
}

#[test]
fn a_node_that_comes_back_keeps_its_objects() {
    let cluster = Cluster::take();
    cluster.add_node("back");
    cluster.add_features("back", json!({}));
    let gc = cluster.gc().args(["-v=1", "-log-format=json", "-grace-period=0s"]).start();
    until("the first pass is over", || gc.user.count("list", "noderesourcetopologies") > 0);

    // Stopped, it meets the deletion only when the node is back.
    gc.signal(Signal::SIGSTOP);
    cluster.delete(&format!("{NODES}/back"));
    cluster.add_node("back");
    gc.signal(Signal::SIGCONT);
    gc.until_logged("keeping the objects");
    assert_eq!(gc.user.writes(), 0);

    // The topology CRD is missing here, which is no error.
    for line in gc.log().lines() {
        let line: serde_json::Value = serde_json::from_str(line).unwrap();
        assert!(["INFO", "DEBUG"].contains(&text(&line["level"])), "{line}");
    }
    gc.signal(Signal::SIGINT);
    assert!(gc.wait().success());
}

#[test]
fn a_node_that_registers_again_after_some_seconds_is_labelled_without_its_worker() {
    let cluster = Cluster::take();
    cluster.add_node("n");
    cluster.add_features("n", json!({"labels": {"gpu": "1"}}));
    let (_master, gc) = (cluster.master().start(), cluster.gc().start());
    until("it is labelled", || cluster.label("n", "gpu").is_some());
    until("the first pass is over", || gc.user.count("list", "noderesourcetopologies") > 0);

    cluster.delete(&format!("{NODES}/n"));
    until("the deletion is noticed", || gc.user.count("list", "noderesourcetopologies") > 1);
    stays_for(Duration::from_secs(6), "the object stays", || features(&cluster) == ["n"]);
    cluster.add_node("n");
    until("it is labelled again", || cluster.label("n", "gpu").is_some());
    assert_eq!(gc.user.writes(), 0);
}

#[test]
fn an_object_that_changes_in_the_grace_period_goes_after_another() {
    let cluster = Cluster::take();
    cluster.add_node("n");
    cluster.add_features("n", json!({}));
    let gc = cluster.gc().arg("-grace-period=5s").start();
    until("the first pass is over", || gc.user.count("list", "noderesourcetopologies") > 0);

    cluster.delete(&format!("{NODES}/n"));
    until("the object is listed", || gc.user.count("list", "noderesourcetopologies") > 1);
    cluster.patch(&format!("{FEATURES}/n"), json!({"spec": {"labels": {"late": "1"}}}));
    until("the object goes", || features(&cluster).is_empty());
    until_eq(|| gc.user.count("delete", "nodefeatures"), 2);
}

#[test]
fn nothing_goes_without_a_list_of_nodes_and_the_interval_finds_the_rest() {
    let cluster = Cluster::take();
    cluster.add_features("gone", json!({}));
    let user = cluster.user_with(json!([
        {"apiGroups": ["nfd.k8s-sigs.io"], "resources": ["nodefeatures"], "verbs": ["list", "delete"]},
    ]));
    let gc = cluster.gc().user(&user).arg("-gc-interval=500ms").spawn();
    until("it has tried for a while", || user.count("list", "nodes") > 8);
    assert_eq!((user.writes(), gc.is_ready(), gc.page("/healthz").is_some()), (0, false, true));

    // Neither watching nodes nor listing topologies is allowed, and it does what it can.
    user.grant(json!([{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}]));
    until("the stale object goes", || features(&cluster).is_empty());
    cluster.add_features("later", json!({}));
    until("the next round finds another", || features(&cluster).is_empty());
}

#[test]
fn a_pass_that_an_outage_cut_short_is_repeated() {
    let cluster = Cluster::take();
    cluster.add_features("gone", json!({}));
    let relay = Relay::to(cluster.port());
    let gc = cluster.gc().arg("-grace-period=3s").via(&relay).start();
    relay.cut();
    until("the watch and the pass have both failed", || {
        gc.log().matches("retrying").count() >= 2 || features(&cluster).is_empty()
    });
    relay.restore();
    until("the stale object goes", || features(&cluster).is_empty());
}

#[test]
fn flags_end_the_program_with_their_exit_codes() {
    for (flag, code, expected) in [
        ("-version", 0, "nfd-gc v"),
        ("-h", 0, "Deletes the NodeFeatures"),
        ("-gc-intervall=1h", 2, "did you mean -gc-interval?"),
        ("-kubeconfig=/no/such/file", 1, "kubeconfig /no/such/file"),
    ] {
        let output = std::process::Command::new(binary("nfd-gc")).arg(flag).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.code() == Some(code) && text.contains(expected), "{flag}: {text}");
    }
}
