//! A master or collector that cannot see the cluster notices, says so, and catches up.

use std::time::{Duration, Instant};

use nfd_tests::{Cluster, NAMESPACE, Relay, Signal};

use super::*;

#[test]
fn a_restore_of_etcd_is_noticed_by_master_and_collector() {
    let cluster = ControlPlane::start().unwrap();
    cluster.add_namespace(NAMESPACE);
    cluster.install_crds().unwrap();
    gpu_node(&cluster);
    cluster.add_features("gone", json!({}));
    let users = [nfd_tests::Role::Master, nfd_tests::Role::Gc].map(|role| cluster.user(role));
    cluster.back_up_etcd();
    // More versions than the restored cluster gets to in this test.
    let run_ahead = || {
        for beat in 0..300 {
            cluster.patch_node("n1", json!({"metadata": {"labels": {"beat": beat.to_string()}}}));
        }
    };
    let until_caught_up = || {
        until_eq(|| cluster.label("n1", "gpu"), Some("h100".to_owned()));
        until("the stale object goes", || cluster.find(&format!("{FEATURES}/gone")).is_none());
    };
    run_ahead();
    let daemons = [
        master(&cluster, json!({})).arg("-enable-leader-election").user(&users[0]).start(),
        cluster.gc().arg("-grace-period=0s").user(&users[1]).start(),
    ];
    until_caught_up();

    // Frozen, they never find the API server away, and have only its version to go by.
    daemons.iter().for_each(|daemon| daemon.signal(Signal::SIGSTOP));
    cluster.restore_etcd();
    assert_eq!(cluster.label("n1", "gpu"), None);
    daemons.iter().for_each(|daemon| daemon.signal(Signal::SIGCONT));
    let start = Instant::now();
    until_caught_up();
    assert!(start.elapsed() < Duration::from_secs(30));
    daemons.iter().for_each(|daemon| daemon.until_logged("as after a restore of etcd"));

    cluster.add_rules("later", always(json!({"later": "1"})));
    until_label(&cluster, "n1", "later", "1");
}

#[test]
fn connections_that_fall_silent_are_replaced_within_a_minute() {
    let cluster = Cluster::take();
    let nodes = Vec::from_iter((0..10).map(|index| format!("n{index}")));
    for node in &nodes {
        cluster.add_node(node);
    }
    cluster.add_rules("all", always(json!({"round": "1"})));
    let relay = Relay::to(cluster.port());
    let _master = cluster.master().via(&relay).start();
    // Writing them all at once leaves idle connections behind.
    nodes.iter().for_each(|node| until_label(&cluster, node, "round", "1"));
    until_status(&cluster, "all", "Evaluated");

    relay.stall_open();
    let start = Instant::now();
    cluster.set_rules("all", always(json!({"round": "2"})));
    nodes.iter().for_each(|node| until_label(&cluster, node, "round", "2"));
    assert!(start.elapsed() < Duration::from_secs(60), "{:?}", start.elapsed());
}

#[test]
fn neither_is_ready_while_the_api_server_is_away() {
    let cluster = Cluster::take();
    let relay = Relay::to(cluster.port());
    let daemons = [cluster.master().via(&relay).start(), cluster.gc().via(&relay).start()];
    relay.cut();
    for daemon in &daemons {
        until("it is not ready", || !daemon.is_ready());
        assert!(daemon.page("/healthz").is_some());
    }
    relay.restore();
    until("both are ready", || daemons.iter().all(Daemon::is_ready));
}

#[test]
fn a_master_that_may_not_take_the_lease_is_not_ready() {
    let cluster = Cluster::take();
    let user = cluster.user_with(
        json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]),
    );
    let master = cluster.master().arg("-enable-leader-election").user(&user).spawn();
    master.until_logged("cannot create leases");
    until("it is not ready", || !master.is_ready());
    user.grant(
        json!([{"apiGroups": ["*"], "resources": ["leases"], "verbs": ["create", "update"]}]),
    );
    until("it is ready", || master.is_ready());
}

#[test]
fn a_policy_against_one_status_or_event_stops_no_other() {
    const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic";
    let cluster = Cluster::take();
    cluster.add_node("n1");
    for name in ["a-refused", "b-allowed"] {
        cluster.add_rules(name, always(json!({format!("bad key {name}"): "1"})));
    }
    let resources = json!([{
        "apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"],
        "resources": ["nodefeaturerules/status", "events"],
    }]);
    let expression = "(has(object.involvedObject) ? object.involvedObject.name : object.metadata.name) != 'a-refused'";
    let policy = json!({
        "matchConstraints": {"resourceRules": resources},
        "validations": [{"expression": expression, "reason": "Forbidden"}],
    });
    cluster.create(&format!("{POLICIES}ies"), json!({"metadata": {"name": "p"}, "spec": policy}));
    let binding = json!({"policyName": "p", "validationActions": ["Deny"]});
    cluster.create(
        &format!("{POLICIES}ybindings"),
        json!({"metadata": {"name": "p"}, "spec": binding}),
    );
    let (probe, merge) =
        (format!("{RULES}/a-refused/status?dryRun=All"), "application/merge-patch+json");
    until_eq(|| cluster.send("PATCH", &probe, merge, "{}").unwrap().status, 403);

    let master = cluster.master().start();
    until_status(&cluster, "b-allowed", "OutputRejected");
    until_event(&cluster, "b-allowed", "OutputRejected", "bad key");
    master.until_logged("cannot patch nodefeaturerules/status a-refused");
    cluster.delete(&format!("{POLICIES}ybindings/p"));
    until_status(&cluster, "a-refused", "OutputRejected");
}
