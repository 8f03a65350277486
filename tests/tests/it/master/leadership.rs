//! Replicas and their Lease.

use nfd_tests::{Cluster, LEASES, Relay, Signal};

use super::witness::Witness;
use super::*;

const LEASE: &str = "nfd-master.nfd.kubernetes.io";

fn replica(cluster: &ControlPlane, lease_seconds: u32) -> Launch<'_> {
    let timing = json!({
        "leaseDuration": format!("{lease_seconds}s"),
        "renewDeadline": format!("{}s", lease_seconds - 1),
        "retryPeriod": "300ms",
    });
    master(cluster, json!({"leaderElection": timing})).arg("-enable-leader-election")
}

#[track_caller]
fn until_leading(replica: &Daemon, leads: bool) {
    until_eq(|| replica.metric("nfd_master_leader"), Some(f64::from(leads)));
}

#[test]
fn a_leader_that_shuts_down_hands_over_to_a_warm_standby() {
    let cluster = Cluster::take();
    let witness = Witness::of_fleet(&cluster, 3);
    // The Lease outlasts the test, so only its release can let the standby in.
    let leader = replica(&cluster, 600).start();
    witness.check();
    let standby = replica(&cluster, 600).start();
    cluster.add_rules("round", always(json!({"round": "1"})));
    witness.check();
    until_leading(&standby, false);
    assert_eq!(standby.user.writes(), 0);

    let lists = || {
        let requests = standby.user.requests();
        // A list by name only asks whether one object is there.
        let whole = requests.iter().filter(|one| one.verb == "list" && one.name.is_empty());
        whole.filter(|one| !one.is_watch_upkeep()).count()
    };
    let as_standby = lists();
    assert!(leader.terminate().success());
    until_leading(&standby, true);
    until_caught_up(&cluster);
    assert_no_write(&cluster, &standby);
    cluster.set_rules("round", always(json!({"round": "2"})));
    witness.check();
    assert_eq!(lists(), as_standby);
}

#[test]
fn a_leader_that_was_paused_past_its_lease_writes_nothing_more() {
    let cluster = Cluster::take();
    let witness = Witness::of_fleet(&cluster, 3);
    // It would remove the label that its successor sets.
    let paused = replica(&cluster, 4).arg("-deny-label-ns=example.com").start();
    witness.check();

    paused.signal(Signal::SIGSTOP);
    let successor = replica(&cluster, 600).start();
    until_leading(&successor, true);
    cluster.add_rules("new", always(json!({"example.com/new": "1", "new": "1"})));
    witness.check();
    let writes = node_writes(&paused);
    paused.signal(Signal::SIGCONT);
    until_leading(&paused, false);
    let runs = r#"nfd_master_nodefeaturerule_processing_duration_seconds_count{name="new"}"#;
    until("it has run the new rule", || paused.metric(runs).is_some());
    stays("the old leader stands by", || paused.is_ready() && node_writes(&paused) == writes);
    witness.check();

    successor.terminate();
    until_eq(|| cluster.label("n0", "example.com/new"), None);
}

#[test]
fn a_leader_that_is_cut_off_steps_down_and_comes_back() {
    let cluster = Cluster::take();
    let witness = Witness::of_fleet(&cluster, 3);
    let relay = Relay::to(cluster.port());
    let master = replica(&cluster, 4).via(&relay).start();
    witness.check();

    relay.stall();
    cluster.add_rules("new", always(json!({"new": "1"})));
    until_leading(&master, false);
    relay.restore();
    witness.check();
}

#[test]
fn it_waits_for_another_holder_by_that_holders_duration_and_not_by_its_clock() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    // As client-go writes it, on a machine whose clock is far behind.
    let then = "2001-01-01T00:00:00.000000Z";
    let spec = json!({
        "holderIdentity": "upstream_1",
        "leaseDurationSeconds": 600,
        "acquireTime": then,
        "renewTime": then,
        "leaseTransitions": 4,
    });
    cluster.create(LEASES, json!({"metadata": {"name": LEASE}, "spec": spec}));
    let master = replica(&cluster, 2).start();
    let waits = || master.user.writes() + master.user.count("update", "leases") == 0;
    until_another_round(|| master.user.count("get", "leases"));
    nfd_tests::stays_for(std::time::Duration::from_secs(3), "it stands by", waits);

    cluster.patch(&format!("{LEASES}/{LEASE}"), json!({"spec": {"leaseDurationSeconds": 1}}));
    until_outputs(&cluster, "n1", GPU_OUTPUTS);
    let spec = cluster.list(LEASES)[0]["spec"].take();
    assert_ne!(spec["holderIdentity"], "upstream_1");
    assert_eq!([&spec["leaseTransitions"], &spec["leaseDurationSeconds"]], [5, 2]);
    assert!(text(&spec["acquireTime"]) > then && text(&spec["renewTime"]) > then);
}

#[test]
fn costly_rules_cost_neither_the_lease_nor_other_objects_their_outputs() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    let leader = replica(&cluster, 15).start();
    until_leading(&leader, true);
    let lease = || cluster.list(LEASES)[0]["spec"].take();
    let before = lease();

    let spin = "{{ range 900 }}{{ range 1000 }}{{ end }}{{ end }}";
    let rule = json!({"name": "spin", "matchFeatures": has_gpu(), "labelsTemplate": spin});
    cluster.add_rules("costly", json!(vec![rule; 500]));
    cluster.add_rules("modest", always(json!({"modest": "1"})));
    until_label(&cluster, "n1", "modest", "1");
    let message = &until_status(&cluster, "costly", "RuleFailed").conditions[0].message;
    assert!(message.contains("2000000 steps for the rules of one object"), "{message}");
    assert!(leader.page("/healthz").is_some());
    assert_eq!(lease()["acquireTime"], before["acquireTime"]);
    until_leading(&leader, true);
}
