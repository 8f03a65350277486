//! Takes the commands from the pages on installing and operating, and runs them.
//!
//! No pod runs here; the end-to-end suite covers that. A master is started beside the commands.

use nfd_tests::{CRDS, Cluster, Daemon, NAMESPACE, RULES, chart, items, text, until, until_eq};
use serde_json::{Value, json};

use super::shell::{REPOSITORY, Shell, blocks};
use super::{page, sections};

const INSTALL: &str = "install.md";
const OPERATIONS: &str = "operations.md";
const UPSTREAM_IMAGE: &str = "registry.k8s.io/nfd/node-feature-discovery";
const WORKLOADS: [&str; 2] = ["deployments", "daemonsets"];

fn our_image() -> String {
    format!("{REPOSITORY}:v{}", env!("CARGO_PKG_VERSION"))
}

fn workloads(cluster: &Cluster) -> Vec<Value> {
    let list = |kind| cluster.list(&format!("/apis/apps/v1/namespaces/{NAMESPACE}/{kind}"));
    WORKLOADS.map(list).concat()
}

fn images(cluster: &Cluster) -> Vec<String> {
    let image = |workload: &Value| {
        text(&workload["spec"]["template"]["spec"]["containers"][0]["image"]).to_owned()
    };
    workloads(cluster).iter().map(image).collect()
}

fn remove_crds(cluster: &Cluster) {
    cluster.delete(CRDS);
    until("the CRDs are gone", || cluster.list(CRDS).is_empty());
}

fn rules_have_a_status(cluster: &Cluster) -> bool {
    let crd = cluster.get(&format!("{CRDS}/nodefeaturerules.nfd.k8s-sigs.io"));
    crd["spec"]["versions"][0]["subresources"]["status"].is_object()
}

/// Starts a master, and has it label the Node `n1`.
fn label_a_node(cluster: &Cluster) -> Daemon {
    until("rules are served", || cluster.find(RULES).is_some());
    cluster.add_node("n1");
    cluster.add_rules("all", json!([{"name": "always", "labels": {"here": "yes"}}]));
    let master = cluster.master().start();
    cluster.add_features("n1", json!({}));
    until("the node is labelled", || is_labelled(cluster));
    master
}

fn is_labelled(cluster: &Cluster) -> bool {
    cluster.label("n1", "here").is_some()
}

#[test]
fn every_section_with_commands_is_followed_here() {
    let this_file = include_str!("commands.rs");
    for (heading, text) in [INSTALL, OPERATIONS].iter().flat_map(|name| sections(&page(name))) {
        // Building the image needs a container engine, as the page says.
        let needs_a_test = !blocks(&text).is_empty() && heading != "The image";
        assert!(!needs_a_test || this_file.contains(&format!(", {heading:?}")), "{heading}");
    }
}

#[test]
fn installing_operating_and_uninstalling_with_helm() {
    let cluster = Cluster::take();
    let shell = Shell::on(&cluster);
    remove_crds(&cluster);
    shell.follow(INSTALL, "With Helm");
    assert_eq!(images(&cluster), vec![our_image(); 3]);

    let master = label_a_node(&cluster);
    cluster.add_rules("faulty", json!([{"name": "bad", "labels": {"bad key": "1"}}]));
    until("the fault is an Event", || !cluster.list("/api/v1/events").is_empty());
    until("and a status", || cluster.get(&format!("{RULES}/faulty"))["status"].is_object());
    let printed = shell.follow(OPERATIONS, "Finding a fault");
    for shown in ["READY", "OutputRejected", "here=yes"] {
        assert!(printed.contains(shown), "{printed}");
    }

    shell.follow(OPERATIONS, "Freezing all nodes");
    let master_replicas = || {
        let is_master = |one: &Value| one["metadata"]["labels"]["role"] == "master";
        workloads(&cluster).into_iter().find(is_master).unwrap()["spec"]["replicas"].take()
    };
    assert_eq!(master_replicas(), 0);
    assert!(master.terminate().success());

    shell.follow_block(INSTALL, "Uninstall", 0);
    assert!(!is_labelled(&cluster) && workloads(&cluster).is_empty());
    assert_eq!(cluster.list(RULES).len(), 2);
}

#[test]
fn turning_the_compact_form_on_and_off() {
    const PAGE: &str = "compact-features.md";
    let cluster = Cluster::take();
    let shell = Shell::on(&cluster);
    remove_crds(&cluster);
    shell.follow(INSTALL, "With Helm");
    let is_on = || shell.run("kubectl get configmaps -A -o yaml").contains("compactFeatures: true");
    shell.follow(PAGE, "Turning it on");
    assert!(is_on());
    shell.follow_block(PAGE, "The way back", 0);
    assert!(!is_on());

    cluster.add_features("plain", json!({"features": {"attributes": {"a.b": {"elements": {}}}}}));
    let references = json!({"nfd.shared": {"elements": {"flags/a.b": "0".repeat(32)}}});
    cluster.add_features("compact", json!({"features": {"attributes": references}}));
    assert_eq!(shell.follow_block(PAGE, "The way back", 1), "compact");
    shell.follow_block(PAGE, "The way back", 2);
}

#[test]
fn installing_and_pruning_without_helm() {
    let cluster = Cluster::take();
    let shell = Shell::on(&cluster);
    remove_crds(&cluster);
    shell.follow(INSTALL, "Without Helm");
    assert_eq!(images(&cluster), vec![our_image(); 3]);

    drop(label_a_node(&cluster));
    shell.follow_block(INSTALL, "Uninstall", 1);
    assert!(workloads(&cluster).is_empty());

    let labelled = cluster.node("n1")["metadata"].take();
    let relabel = json!({"labels": labelled["labels"], "annotations": labelled["annotations"]});
    for way in 0..2 {
        cluster.patch_node("n1", json!({"metadata": relabel}));
        assert!(is_labelled(&cluster));
        shell.follow_block(INSTALL, "Pruning by hand", way);
        assert!(!is_labelled(&cluster));
    }
    let roles = shell.run("kubectl get clusterroles -l app.kubernetes.io/instance=nfd -o name");
    assert_eq!(roles, "");
}

#[test]
fn pausing_a_node_and_releasing_a_taint() {
    let cluster = Cluster::take();
    let shell = Shell::on(&cluster);
    for node in ["n1", "n2", "n3", "n4"] {
        cluster.add_node(node);
        cluster.add_features(node, json!({}));
    }
    let taint = json!({"key": "example.com/my-taint", "effect": "NoExecute"});
    cluster.add_rules("all", json!([{"name": "all", "labels": {"here": "1"}, "taints": [taint]}]));
    let _master = cluster.master().arg("-enable-taints").start();
    let taints = || ["n1", "n2", "n3", "n4"].map(|node| cluster.taints(node).len());
    until("the rule has run", || is_labelled(&cluster));
    assert_eq!(taints(), [0; 4]);

    shell.follow_block("master.md", "Guards", 0);
    shell.follow_block("guards.md", "Mass loss", 0);
    shell.follow_block("guards.md", "Mass eviction", 0);
    until_eq(taints, [0, 1, 1, 1]);
}

/// Writes a chart with what a migration depends on in upstream's: its name, version and image,
/// the names and selectors of its workloads, and rules without a status.
fn write_earlier_chart(shell: &Shell) {
    let write = |name: &str, content: Value| {
        shell.home.write(&format!("earlier/{name}"), content.to_string());
    };
    write(
        "Chart.yaml",
        json!({"apiVersion": "v2", "name": "node-feature-discovery", "version": "0.19.0"}),
    );
    let values = std::fs::read_to_string(chart().join("values.yaml")).unwrap();
    let image = format!("repository: {UPSTREAM_IMAGE}");
    shell
        .home
        .write("earlier/values.yaml", values.replace("repository: node-feature-discovery", &image));
    for (kind, role) in [("Deployment", "master"), ("DaemonSet", "worker")] {
        let labels = json!({
            "app.kubernetes.io/name": "node-feature-discovery",
            "app.kubernetes.io/instance": "nfd",
            "role": role,
        });
        let container = json!({"name": role, "image": "{{ .Values.image.repository }}:v0.19.0"});
        let workload = json!({
            "apiVersion": "apps/v1",
            "kind": kind,
            "metadata": {"name": format!("nfd-node-feature-discovery-{role}")},
            "spec": {
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
            },
        });
        write(&format!("templates/{role}.yaml"), workload);
    }
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "nodefeaturerules.nfd.k8s-sigs.io"},
        "spec": {
            "group": "nfd.k8s-sigs.io",
            "scope": "Cluster",
            "names": {"kind": "NodeFeatureRule", "plural": "nodefeaturerules"},
            "versions": [{
                "name": "v1alpha1", "served": true, "storage": true,
                "schema": {"openAPIV3Schema": anything},
            }],
        },
    });
    write("crds/rules.yaml", crd);
}

#[test]
fn migrating_from_upstream_and_back() {
    let cluster = Cluster::take();
    let shell = Shell::on(&cluster);
    write_earlier_chart(&shell);
    let helm = |words: &str| shell.try_run(&format!("helm {words} --namespace {NAMESPACE}"));
    let uids = || workloads(&cluster).into_iter().map(|mut one| one["metadata"]["uid"].take());
    let theirs = vec![format!("{UPSTREAM_IMAGE}:v0.19.0"); 2];

    // As Helm 4 installs, and as Helm 3 did.
    for server_side in [true, false] {
        remove_crds(&cluster);
        let values = "--set image.tag=v0.19.0,master.enableTaints=true";
        helm(&format!("install nfd ~/earlier --server-side={server_side} {values}")).unwrap();
        cluster.add_rules("kept", json!([{"name": "always"}]));
        let before: Vec<_> = uids().collect();
        let reusing = "upgrade nfd charts/node-feature-discovery --reuse-values --set image.tag=";
        assert!(helm(reusing).unwrap_err().to_string().contains("use --reset-then-reuse-values"));

        shell.follow(INSTALL, "Migrate from upstream");
        assert_eq!(images(&cluster), vec![our_image(); 3]);
        assert!(before.iter().all(|uid| uids().any(|kept| kept == *uid)));
        let master = &workloads(&cluster)[1]["spec"]["template"]["spec"]["containers"][0];
        assert!(items(&master["args"]).contains(&json!("-enable-taints")), "{master}");
        assert!(rules_have_a_status(&cluster));

        shell.follow(INSTALL, "The way back");
        assert_eq!((images(&cluster), uids().collect()), (theirs.clone(), before));
        assert_eq!(cluster.list(RULES).len(), 1);
        cluster.delete(RULES);
        if server_side {
            helm("uninstall nfd").unwrap();
        }
    }

    shell.follow(INSTALL, "From upstream's plain manifests");
    assert_eq!(images(&cluster), vec![our_image(); 2]);
    helm("uninstall nfd").unwrap();

    shell.run("kubectl apply --server-side --force-conflicts -f ~/earlier/crds");
    assert!(!rules_have_a_status(&cluster));
    shell.follow(INSTALL, "When another chart brings upstream's CRDs");
    assert!(rules_have_a_status(&cluster));
}
