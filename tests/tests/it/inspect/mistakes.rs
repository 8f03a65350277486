//! An operator's mistakes, as a status, an Event, a metric, `explain` and `diff` tell of them.

use nfd_tests::{CRDS, NODES, RULES, text, until, until_eq};

use super::guards::{event, ready};
use super::*;
use crate::caught_up::stays_through_catching_up;

const GPU_NODES: [&str; 6] = ["gpu-1", "gpu-2", "gpu-3", "gpu-4", "gpu-5", "gpu-6"];

fn rules(matcher: Value, template: &str) -> Value {
    let no_gpu =
        json!([{"feature": "rule.matched", "matchExpressions": {"gpus": {"op": "DoesNotExist"}}}]);
    json!([
        {"name": "count", "matchFeatures": matcher, "labelsTemplate": template},
        {"name": "rest", "matchFeatures": no_gpu, "labels": {"cpu-only": "true"}},
    ])
}

fn good_rules() -> Value {
    rules(has_gpu(), "gpus={{ len .pci.device }}")
}

/// How many of the GPU nodes have the label `gpus`, and how many `cpu-only`.
fn labelled(cluster: &Cluster) -> [usize; 2] {
    let count =
        |label| GPU_NODES.iter().filter(|node| cluster.label(node, label).is_some()).count();
    ["gpus", "cpu-only"].map(count)
}

fn labelled_fleet(cluster: &Cluster, plugin: &Plugin) -> Daemon {
    add_nodes(cluster, &GPU_NODES);
    cluster.add_rules("site", good_rules());
    let master = start_master(cluster, plugin, &[], "");
    until_eq(|| labelled(cluster), [6, 0]);
    until_eq(|| ready(cluster, "site")["status"].clone(), "True");
    master
}

#[test]
fn a_typo_is_survived_across_a_restart_and_on_a_new_node() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    let master = labelled_fleet(&cluster, &plugin);
    let typo = rules(has_gpu(), "gpus={{ len .pci.devices }}");
    plugin
        .run(&["diff", "-f", &plugin.rule_file("site", &typo)])
        .shows(1, &["0 of 6 nodes would change", "generation 1 of it would stay in force"]);

    cluster.set_rules("site", typo);
    let told = "generation 1 of it stays in force until `kubectl edit nfr site` mends it";
    event(&cluster, "RuleFailed", "site", told);
    until("the status tells", || text(&ready(&cluster, "site")["message"]).contains(told));
    assert_eq!(master.metric("nfd_master_nodes_on_last_good_rules"), Some(6.0));
    plugin
        .run(&["explain", "gpu-1", "gpus"])
        .shows(0, &["of site set", "Generation 1 of it stays"]);

    drop(master);
    let master = cluster.master().start();
    add_nodes(&cluster, &["gpu-7"]);
    until_eq(|| cluster.label("gpu-7", "gpus"), Some("1".to_owned()));
    assert_eq!((labelled(&cluster), master.user.count("patch", "nodes")), ([6, 0], 1));
}

#[test]
fn a_mass_loss_is_held_until_the_command_that_it_names_is_given() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    let master = labelled_fleet(&cluster, &plugin);
    let mut wrong = good_rules();
    wrong[0]["matchFeatures"][0]["matchExpressions"]["vendor"]["value"][0] = "10ed".into();
    let key = "nfd.node.kubernetes.io/allow-removal";
    let release = format!("kubectl annotate --overwrite nfr site {key}=gpus");
    plugin
        .run(&["diff", "-f", &plugin.rule_file("site", &wrong)])
        .shows(1, &["0 of 6 nodes would change", "(held back by the loss guard)", &release]);

    cluster.set_rules("site", wrong);
    event(&cluster, "LossHeld", "site", &release);
    until_eq(|| ready(&cluster, "site")["reason"].clone(), "LossHeld");
    assert_eq!(master.metric("nfd_master_nodes_with_held_loss"), Some(6.0));
    plugin.run(&["explain", "gpu-1"]).shows(0, &["kept: held back by the loss guard", &release]);
    assert_eq!(labelled(&cluster), [6, 0]);

    cluster.patch(&format!("{RULES}/site"), annotations(key, Some("gpus")));
    until_eq(|| labelled(&cluster), [0, 6]);
    until_eq(|| master.metric("nfd_master_nodes_with_held_loss"), Some(0.0));
}

#[test]
fn a_field_that_only_the_crd_knows_fails_its_rule() {
    let cluster = Cluster::take();
    let crd = format!("{CRDS}/nodefeaturerules.nfd.k8s-sigs.io");
    let mut versions = cluster.get(&crd)["spec"]["versions"].take();
    let spec = &mut versions[0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    spec["properties"]["rules"]["items"]["properties"]["onlyIn"] = json!({"type": "string"});
    cluster.patch(&crd, json!({"spec": {"versions": versions}}));
    let rules = json!([{"name": "a", "labels": {"a": "1"}, "onlyIn": "x"}, {"name": "b", "labels": {"b": "1"}}]);
    cluster.add_rules("site", json!([]));
    until("the field is kept", || {
        cluster.set_rules("site", rules.clone())["spec"]["rules"] == rules
    });

    add_nodes(&cluster, &["cpu-1"]);
    let _master = cluster.master().start();
    event(&cluster, "RuleFailed", "site", "onlyIn");
    until("the other rule runs", || cluster.label("cpu-1", "b").is_some());
    assert_eq!(cluster.label("cpu-1", "a"), None);
}

#[test]
fn a_selector_that_misses_the_workers_is_loud_and_strips_nothing() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    drop(labelled_fleet(&cluster, &plugin));
    for (name, words) in [("nowhere", "picks no namespace"), ("default", "own namespace")] {
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
        let options = json!({"restrictions": {"nodeFeatureNamespaceSelector": selector}});
        let master = cluster.master().arg(format!("-options={options}")).start();
        event(&cluster, "NamespaceNotSelected", NAMESPACE, words);
        until_eq(|| master.metric("nfd_master_nodes_with_held_loss"), Some(6.0));
        assert_eq!(master.user.count("patch", "nodes"), 0);
    }
}

#[test]
fn the_startup_taint_goes_with_the_first_report_and_again_if_it_comes_back() {
    let cluster = Cluster::take();
    cluster.add_rules("site", good_rules());
    let master = cluster.master().arg("-options={startupTaint: example.com/gate}").start();
    let taint = || {
        let taints = json!([{"key": "example.com/gate", "effect": "NoSchedule"}]);
        cluster.patch(&format!("{NODES}/n1"), json!({"spec": {"taints": taints}}));
    };
    cluster.add_node("n1");
    taint();
    until_eq(|| master.metric("nfd_master_nodes_unheard"), Some(1.0));
    stays_through_catching_up(&cluster, "it waits", || {
        cluster.taints("n1").len() == 1 && cluster.label("n1", "cpu-only").is_none()
    });

    cluster.add_features("n1", json!({}));
    until("it is lifted", || cluster.taints("n1").is_empty());
    assert!(cluster.label("n1", "cpu-only").is_some());
    taint();
    until("it is lifted again", || cluster.taints("n1").is_empty());
}

#[test]
fn a_taint_that_keeps_the_worker_off_is_said_never_to_clear() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    add_nodes(&cluster, &["cpu-1"]);
    add_master_pod(&cluster, &["-enable-taints"], "");
    add_worker_pod(&cluster, "cpu-1", "Running", json!([]));
    let file = plugin.rule_file("oops", &evict_all());
    plugin.run(&["diff", "-f", &file]).shows(1, &["never clear"]);
    plugin.run(&["explain", "cpu-1", "-f", &file]).shows(0, &["never clear"]);
}
