//! Objects that vanish for a while, or cannot be read, cost no label.

use std::time::{Duration, Instant};

use nfd_tests::{Cluster, Signal, stays_for};

use super::*;

fn delete_worker_object(cluster: &ControlPlane) {
    cluster.delete(&format!("{FEATURES}/n1"));
}

#[test]
fn a_workers_features_outlive_its_object_for_the_grace_period() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    let first = master(&cluster, json!({})).start();
    until_outputs(&cluster, "n1", GPU_OUTPUTS);
    let watch = cluster.watch_labels();

    // A new rule still sees the last features.
    delete_worker_object(&cluster);
    cluster.add_rules("new", always(json!({"count": "@gpu.info.count"})));
    until_label(&cluster, "n1", "count", "4");
    cluster.add_features("n1", gpu_spec(8));
    until_label(&cluster, "n1", "count", "8");

    // A master that never saw the object removes nothing either.
    drop(first);
    delete_worker_object(&cluster);
    let second = master(&cluster, json!({})).start();
    assert_no_write(&cluster, &second);
    assert_eq!(second.metric("nfd_master_nodes_without_worker"), Some(1.0));
    watch.assert_none_lost();
    drop(second);

    let grace = Duration::from_secs(2);
    let until_expired = |since: Instant| {
        until_outputs(&cluster, "n1", NOTHING);
        assert!(since.elapsed() >= grace);
    };
    cluster.delete(&format!("{RULES}/new"));
    let started = Instant::now();
    let _third = master(&cluster, json!({"nodeFeatureGracePeriod": "2s"})).start();
    until_expired(started);
    cluster.add_features("n1", gpu_spec(4));
    until_outputs(&cluster, "n1", GPU_OUTPUTS);
    let deleted = Instant::now();
    delete_worker_object(&cluster);
    until_expired(deleted);
}

#[test]
fn a_rebuilt_machine_inherits_nothing() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    cluster.add_rules("all", always(json!({"seen": "1"})));
    let _master = master(&cluster, json!({})).start();
    let rebuild = || {
        cluster.delete(&format!("{NODES}/n1"));
        let node = cluster.add_node("n1");
        until_label(&cluster, "n1", "seen", "1");
        stays_through_catching_up(&cluster, "it has no features", || {
            outputs(&cluster, "n1") == ["label ~/seen=1"]
        });
        node["metadata"]["uid"].clone()
    };

    until_label(&cluster, "n1", "gpu", "h100");
    delete_worker_object(&cluster);
    // The two kinds come through separate watches; this change follows the deletion on its watch.
    cluster.add_features_in(nfd_tests::NAMESPACE, "marker", "n1", json!({"labels": {"m": "1"}}));
    until_label(&cluster, "n1", "m", "1");
    cluster.delete(&format!("{FEATURES}/marker"));
    until_eq(|| cluster.label("n1", "m"), None);
    let uid = rebuild();

    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "n1", "uid": uid});
    cluster.add_features("n1", json!({}));
    let owned = json!({"metadata": {"ownerReferences": [owner]}, "spec": gpu_spec(4)});
    cluster.patch(&format!("{FEATURES}/n1"), owned);
    until_label(&cluster, "n1", "gpu", "h100");
    rebuild();
}

#[test]
fn a_deleted_rule_counts_a_little_longer() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    let patient = master(&cluster, json!({"ruleRemovalDelay": "10m"})).start();
    until_outputs(&cluster, "n1", GPU_OUTPUTS);
    let version = || cluster.node("n1")["metadata"]["resourceVersion"].take();
    let before = version();

    cluster.delete(&format!("{RULES}/gpu"));
    until_caught_up(&cluster);
    stays("the node is untouched", || version() == before);
    cluster.add_rules("gpu", gpu_rules());
    until_status(&cluster, "gpu", "Evaluated");
    assert_eq!(version(), before);

    // An object of the same name replaces the deleted one at once.
    cluster.delete(&format!("{RULES}/gpu"));
    cluster.add_rules("gpu", always(json!({"new": "1"})));
    until_outputs(&cluster, "n1", ["label ~/new=1", "label ~/worker=true"]);
    drop(patient);

    let _master = master(&cluster, json!({"ruleRemovalDelay": "1s"})).start();
    let deleted = Instant::now();
    cluster.delete(&format!("{RULES}/gpu"));
    until_outputs(&cluster, "n1", ["label ~/worker=true"]);
    assert!(deleted.elapsed() >= Duration::from_secs(1));
}

#[test]
fn deleting_the_rule_crd_stops_all_writes_until_it_is_back() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    let delay = Duration::from_secs(2);
    let master = master(&cluster, json!({"ruleRemovalDelay": "2s"})).start();
    until_outputs(&cluster, "n1", GPU_OUTPUTS);

    let mut definition = cluster.get(&crd("nodefeaturerules"));
    definition["metadata"] = json!({"name": definition["metadata"]["name"]});
    // A busy API server may take longer than the delay from deleting the objects to dropping the kind.
    master.signal(Signal::SIGSTOP);
    cluster.delete(&crd("nodefeaturerules"));
    until("the kind is gone", || matches!(cluster.try_get(RULES), Ok(None)));
    until("the CRD is gone", || cluster.find(&crd("nodefeaturerules")).is_none());
    master.signal(Signal::SIGCONT);
    master.until_logged("CRD");
    let untouched = || outputs(&cluster, "n1") == GPU_OUTPUTS;
    stays_for(2 * delay, "nothing goes after ruleRemovalDelay", untouched);

    // Whoever installs the CRD again gets the delay anew, to bring the rules back.
    let back = Instant::now();
    cluster.add_crd(&definition.to_string());
    until_outputs(&cluster, "n1", ["label ~/worker=true"]);
    assert!(back.elapsed() >= delay);
}

/// Deletes a CRD whose end an object with a finalizer puts off, until the returned function is called.
fn delete_crd_slowly<'a>(
    cluster: &'a ControlPlane,
    plural: &str,
    object: String,
) -> impl FnOnce() + 'a {
    let path = crd(plural);
    let mut definition = cluster.get(&path);
    definition["metadata"] = json!({"name": definition["metadata"]["name"]});
    cluster.patch(&object, json!({"metadata": {"finalizers": ["example.com/slow"]}}));
    cluster.delete(&path);
    move || {
        cluster.patch(&object, json!({"metadata": {"finalizers": null}}));
        until("the CRD is gone", || cluster.find(&path).is_none());
        cluster.add_crd(&definition.to_string());
    }
}

#[test]
fn what_goes_with_a_slowly_deleted_crd_still_counts() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    cluster.add_rules("slow", json!([]));
    cluster.add_features("elsewhere", json!({}));
    cluster.add_features_in("default", "vendor", "n1", json!({"labels": {"vendor": "1"}}));
    let master =
        master(&cluster, json!({"ruleRemovalDelay": "0s", "nodeFeatureGracePeriod": "1s"})).start();
    until_label(&cluster, "n1", "vendor", "1");
    until_label(&cluster, "n1", "gpu", "h100");
    until("all is written", || outputs(&cluster, "n1").len() == GPU_OUTPUTS.len() + 1);
    let before = outputs(&cluster, "n1");

    let restore_rules = delete_crd_slowly(&cluster, "nodefeaturerules", format!("{RULES}/slow"));
    let restore_features =
        delete_crd_slowly(&cluster, "nodefeatures", format!("{FEATURES}/elsewhere"));
    master.until_logged("being deleted");
    until("the rule object is gone", || cluster.find(&format!("{RULES}/gpu")).is_none());
    until("it has asked about the deletion", || {
        master.user.requests().iter().any(|one| one.verb == "list" && one.name == "gpu")
    });
    stays_for(Duration::from_secs(3), "nothing goes", || outputs(&cluster, "n1") == before);

    restore_rules();
    restore_features();
    until_outputs(&cluster, "n1", NOTHING);
}

#[test]
fn a_grace_period_waits_for_the_workers_namespace() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    cluster.add_namespace("doomed");
    cluster.add_features_in("doomed", "n1", "n1", json!({"labels": {"worker": "true"}}));
    let launch = master(&cluster, json!({"nodeFeatureGracePeriod": "1s"}));
    let master = launch.env("KUBERNETES_NAMESPACE", "doomed").start();
    until_label(&cluster, "n1", "worker", "true");

    cluster.delete("/api/v1/namespaces/doomed");
    cluster.delete("/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/doomed/nodefeatures/n1");
    master.until_logged("being deleted");
    stays_for(Duration::from_secs(3), "the label stays", || {
        cluster.label("n1", "worker").is_some()
    });
}

#[test]
fn an_object_that_cannot_be_read_keeps_its_last_good_value() {
    let cluster = Cluster::take();
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    for plural in ["nodefeatures", "nodefeaturerules"] {
        edit_crd(&cluster, plural, |version| {
            version["schema"]["openAPIV3Schema"]["properties"]["spec"] = anything.clone();
        });
    }
    gpu_node(&cluster);
    let master = master(&cluster, json!({"ruleRemovalDelay": "0s"})).start();
    until_outputs(&cluster, "n1", GPU_OUTPUTS);

    for (path, patch) in [
        (format!("{RULES}/gpu"), r#"{"spec": {"rules": 7}}"#),
        (format!("{FEATURES}/n1"), r#"{"spec": {"features": {"attributes": 7}}}"#),
    ] {
        let spoil = || cluster.send("PATCH", &path, "application/merge-patch+json", patch).unwrap();
        until("the lax schema is in force", || spoil().status == 200);
    }
    until_status(&cluster, "gpu", "Unreadable");
    stays_through_catching_up(&cluster, "the node is untouched", || {
        outputs(&cluster, "n1") == GPU_OUTPUTS
    });

    // A new master has no good value, and so no ground for removing anything.
    drop(master);
    assert_no_write(&cluster, &super::master(&cluster, json!({})).start());
}
