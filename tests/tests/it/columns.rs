//! What `kubectl get` shows of our objects.

use std::process::Command;

use nfd_tests::tools::KUBECTL;
use nfd_tests::{Cluster, FEATURES, GROUPS, NAMESPACE, output, text, until, until_some};
use serde_json::json;

/// The words of each line, but for the last, which is the age.
fn get(cluster: &Cluster, arguments: &[&str]) -> Vec<String> {
    let mut kubectl = Command::new(KUBECTL.path().unwrap());
    kubectl.env("KUBECONFIG", cluster.admin_kubeconfig());
    kubectl.env("KUBECACHEDIR", cluster.files().path().join("columns-cache"));
    let table = output(kubectl.args(["get", "--namespace", NAMESPACE]).args(arguments)).unwrap();
    let without_age = |line: &str| {
        let mut words = Vec::from_iter(line.split_whitespace());
        words.pop();
        words.join(" ")
    };
    table.lines().map(without_age).collect()
}

#[test]
fn a_node_feature_shows_its_node_and_system_and_a_group_its_state() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    let _worker = cluster.worker("n1").start();
    let published = until_some("it has published", || cluster.find(&format!("{FEATURES}/n1")));
    let attribute = |feature: &str, element: &str| {
        text(&published["spec"]["features"]["attributes"][feature]["elements"][element])
    };
    let (kernel, system) =
        (attribute("kernel.version", "full"), attribute("system.osrelease", "ID"));
    let worker = text(&published["metadata"]["annotations"][nfd_policy::names::WORKER_VERSION]);
    assert_eq!(
        get(&cluster, &["nodefeatures"]),
        ["NAME NODE KERNEL OS WORKER".to_owned(), format!("n1 n1 {kernel} {system} {worker}")],
    );

    let attributes = json!({
        "system.osrelease": {"elements": {"VERSION_ID": "12"}},
        "cpu.model": {"elements": {"vendor_id": "AMD"}},
    });
    cluster.add_features_in(
        NAMESPACE,
        "vendor",
        "n1",
        json!({"features": {"attributes": attributes}}),
    );
    assert_eq!(
        get(&cluster, &["nodefeatures", "vendor", "--output=wide"]),
        ["NAME NODE KERNEL OS OS-VERSION CPU WORKER", "vendor n1 12 AMD"],
    );

    let group = json!({
        "apiVersion": nfd_api::API_VERSION,
        "kind": "NodeFeatureGroup",
        "metadata": {"name": "all"},
        "spec": {"featureGroupRules": [{"name": "all"}]},
    });
    cluster.create(GROUPS, group);
    let _master = cluster.master().arg("-feature-gates=NodeFeatureGroupAPI=true").start();
    until("the group has a status", || cluster.list(GROUPS)[0]["status"].is_object());
    assert_eq!(get(&cluster, &["nfg"]), ["NAME NODES READY REASON", "all 1 True Evaluated"]);
}
