//! Repairs of what others undo. The resync period is an hour, so each one here comes from a watch.

use std::time::Duration;

use nfd_tests::{Cluster, stays_for};

use super::*;

#[test]
fn whatever_is_removed_or_edited_comes_back() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    let _master = master(&cluster, json!({})).start();
    until_outputs(&cluster, "n1", GPU_OUTPUTS);
    let right = contents(&cluster.node("n1"));

    let one = |name: &str, value: Option<&str>| json!({format!("{PREFIX}{name}"): value});
    let taint = json!({"key": format!("{PREFIX}gpu"), "value": "false", "effect": "NoSchedule"});
    let (zero, gone) = (one("gpus", Some("0")), one("gpus", None));
    for damage in [
        json!({"metadata": {"labels": one("gpu", None)}}),
        json!({"metadata": {"labels": one("gpu", Some("none"))}}),
        json!({"metadata": {"annotations": one("driver", None)}}),
        json!({"metadata": {"annotations": one("driver", Some("closed"))}}),
        json!({"metadata": {"annotations": {format!("{OWN}feature-labels"): null}}}),
        json!({"spec": {"taints": null}}),
        json!({"spec": {"taints": [taint]}}),
        // As a kubelet does when it restarts.
        json!({"status": {"capacity": zero, "allocatable": zero}}),
        json!({"status": {"allocatable": zero}}),
        json!({"status": {"capacity": gone, "allocatable": gone}}),
    ] {
        let part = if damage["status"].is_null() { "" } else { "/status" };
        assert_ne!(contents(&cluster.patch(&format!("{NODES}/n1{part}"), damage)), right);
        until_eq(|| contents(&cluster.node("n1")), right.clone());
    }

    cluster.delete(&format!("{NODES}/n1"));
    cluster.add_node("n1");
    until_eq(|| contents(&cluster.node("n1")), right);
}

#[test]
fn two_masters_that_fight_back_off_and_say_why() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    cluster.add_node("n2");
    cluster.add_features("n1", json!({"labels": {"example.com/disputed": "1", "agreed": "1"}}));
    let first = cluster.master().start();
    until_label(&cluster, "n1", "example.com/disputed", "1");
    let second = cluster.master().arg("-deny-label-ns=example.com").start();

    let event = until_event(&cluster, "n1", "Contested", "example.com/disputed");
    assert_eq!(event["type"], "Warning");
    let writes = || node_writes(&first) + node_writes(&second);
    let so_far = writes();
    assert!(so_far <= 16, "{so_far} writes");
    stays_for(Duration::from_secs(5), "the fight rests", || writes() <= so_far + 2);

    cluster.add_rules("all", always(json!({"other": "1"})));
    until_label(&cluster, "n2", "other", "1");
    assert!(cluster.label("n1", "agreed").is_some());
}

#[test]
fn a_node_that_always_fails_delays_no_other_and_recovers() {
    let cluster = Cluster::take();
    let nodes = ["n0", "n1", "n2"];
    nodes.iter().for_each(|node| drop(cluster.add_node(node)));
    cluster.add_rules("all", always(json!({"round": "0"})));
    let master = cluster.master().arg("-nfd-api-parallelism=1").start();
    nodes.iter().for_each(|node| until_label(&cluster, node, "round", "0"));

    let binding = freeze(&cluster, "n0");
    for round in ["1", "2", "3"] {
        cluster.set_rules("all", always(json!({"round": round})));
        nodes[1..].iter().for_each(|node| until_label(&cluster, node, "round", round));
    }
    until("it counts a failure", || {
        master.metric("nfd_master_node_update_failures_total") > Some(0.0)
    });
    assert_eq!(lines_with(&master, "is frozen"), 1, "{}", master.log());
    let tried = node_writes(&master);
    stays("it retries at leisure", || node_writes(&master) < tried + 8);

    let job = cluster.launch("nfd-master", nfd_tests::Role::Prune).args(["-prune", "-instance="]);
    master.signal(nfd_tests::Signal::SIGSTOP);
    let job = job.spawn();
    assert!(!job.wait().success() && job.log().contains("n0"), "{}", job.log());
    nodes[1..].iter().for_each(|node| assert_eq!(outputs(&cluster, node), NOTHING));
    master.signal(nfd_tests::Signal::SIGCONT);

    cluster.delete(&binding);
    nodes.iter().for_each(|node| until_label(&cluster, node, "round", "3"));
}

/// Has the API server refuse every change to a node, until the returned object is deleted.
fn freeze(cluster: &ControlPlane, node: &str) -> String {
    refuse_unless(cluster, node, &format!("object.metadata.name != '{node}'"))
}

#[test]
fn a_label_that_a_policy_refuses_blocks_no_other_and_lands_once_it_may() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    cluster.add_rules("more", always(json!({"a.io/denied": "1", "z.io/denied": "1"})));
    let binding = refuse_unless(
        &cluster,
        "n1",
        "!object.metadata.labels.exists(key, key.endsWith('/denied'))",
    );
    let _master = master(&cluster, json!({})).start();
    until_outputs(&cluster, "n1", GPU_OUTPUTS);
    for label in ["a.io/denied", "z.io/denied"] {
        until_event(
            &cluster,
            "n1",
            "OutputRejected",
            &format!("refuses the change of label {label}"),
        );
    }
    set_features(&cluster, "n1", gpu_spec(8));
    until_eq(|| cluster.capacity("n1", "gpus"), Some("8".to_owned()));

    cluster.delete(&binding);
    ["a.io/denied", "z.io/denied"].iter().for_each(|label| until_label(&cluster, "n1", label, "1"));
}

#[test]
fn a_whole_prefix_that_a_policy_refuses_blocks_no_later_change() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    let labels = (0..30).map(|index| (format!("a.io/denied{index}"), "1"));
    cluster.add_rules("more", always(Value::from_iter(labels)));
    refuse_unless(&cluster, "n1", "!object.metadata.labels.exists(key, key.startsWith('a.io/'))");
    let _master = master(&cluster, json!({})).start();
    until_outputs(&cluster, "n1", GPU_OUTPUTS);
    until_event(&cluster, "n1", "OutputRejected", "more");
    cluster.add_rules("later", always(json!({"later": "1"})));
    until_label(&cluster, "n1", "later", "1");
}

/// The expression must refuse the label `a.io/denied` on the node.
fn refuse_unless(cluster: &ControlPlane, node: &str, expression: &str) -> String {
    let policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
    let bindings = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";
    let updates = json!({
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["UPDATE"],
        "resources": ["nodes", "nodes/status"],
    });
    let policy = json!({
        "matchConstraints": {"resourceRules": [updates]},
        "validations": [{"expression": expression, "message": "the node is frozen"}],
    });
    let binding = json!({"policyName": "freeze", "validationActions": ["Deny"]});
    cluster.create(policies, json!({"metadata": {"name": "freeze"}, "spec": policy}));
    cluster.create(bindings, json!({"metadata": {"name": "freeze"}, "spec": binding}));
    until("the policy is in force", || {
        let (path, probe) = (
            format!("{NODES}/{node}?dryRun=All"),
            r#"{"metadata": {"labels": {"a.io/denied": "1"}}}"#,
        );
        let reply = cluster.send("PATCH", &path, "application/merge-patch+json", probe);
        reply.unwrap().body.contains("is frozen")
    });
    format!("{bindings}/freeze")
}
