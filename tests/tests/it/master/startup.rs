//! Starting and stopping under bad conditions.

use nfd_tests::{Cluster, Relay};

use super::*;

#[test]
fn a_wrong_flag_or_setting_gives_one_message_that_locates_it() {
    let cluster = Cluster::take();
    let config = |name, text| format!("-config={}", cluster.files().write(name, text).display());
    let cases: [(String, &[&str]); 10] = [
        ("-enable-taint".into(), &["-enable-taint"]),
        ("-resync-period=soon".into(), &["resync-period", "soon"]),
        ("-nfd-api-parallelism=0".into(), &["nfd-api-parallelism"]),
        ("-label-whitelist=(".into(), &["label-whitelist"]),
        ("-feature-gates=Warp=true".into(), &["Warp", "DisableAutoPrefix"]),
        ("-instance=a/b".into(), &["instance"]),
        ("-options={enableTaints: 7}".into(), &["options", "enableTaints", "expected"]),
        (config("a.conf", "noPublish: no\nresyncPeriod: [1]"), &["a.conf:2", "resyncPeriod"]),
        (config("b.conf", "limits:\n  bytesPerNode: lots"), &["b.conf:2", "bytesPerNode"]),
        (
            config("c.conf", "leaderElection: {renewDeadline: 1m}"),
            &["renewDeadline", "leaseDuration"],
        ),
    ];
    for (argument, words) in cases {
        let master = cluster.master().args(["-enable-leader-election", &argument]).spawn();
        let (status, message) = (master.wait(), master.log());
        let naming = message.lines().filter(|line| words.iter().all(|word| line.contains(word)));
        assert!(!status.success() && naming.count() == 1, "{argument}: {message}");
    }
}

#[test]
fn an_unreachable_api_server_is_logged_once_and_waited_for() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    let relay = Relay::to(cluster.port());
    relay.cut();
    let launch = || master(&cluster, json!({})).arg("-enable-leader-election").via(&relay).spawn();
    let (master, impatient) = (launch(), launch());

    master.until_logged("retrying");
    until("it is alive", || master.page("/healthz").is_some());
    stays("it waits quietly", || !master.is_ready() && lines_with(&master, "retrying") == 1);
    impatient.until_logged("retrying");
    assert!(impatient.terminate().success());

    relay.restore();
    until_outputs(&cluster, "n1", GPU_OUTPUTS);
    assert!(master.is_ready());

    // Nor does a server that has stopped answering keep it from ending.
    relay.stall();
    assert!(master.terminate().success());
    assert_eq!(outputs(&cluster, "n1"), GPU_OUTPUTS);
}

#[test]
fn nothing_is_written_until_every_kind_has_been_listed() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    let all_of = |group, resources: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": ["*"]});
    let nodes = all_of("", &["nodes", "nodes/status"]);
    let user = cluster.user_with(json!([nodes, all_of(nfd_api::GROUP, &["nodefeatures"])]));
    let master = master(&cluster, json!({})).user(&user).spawn();

    master.until_logged("nodefeaturerules");
    stays("it waits", || !master.is_ready() && user.writes() == 0);
    user.grant(json!([all_of(nfd_api::GROUP, &["nodefeaturerules"])]));
    until_outputs(&cluster, "n1", GPU_OUTPUTS);
}

#[test]
fn odd_timings_that_upstream_accepts_do_no_harm() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    // The Lease's durations do not matter without an election, and a bare number is nanoseconds.
    let timings = json!({"leaderElection": {"renewDeadline": "1m"}, "resyncPeriod": 3600});
    let master = master(&cluster, timings).start();
    until_outputs(&cluster, "n1", GPU_OUTPUTS);

    let plans = || master.metric("nfd_master_node_update_requests_total").unwrap();
    let (start, before) = (std::time::Instant::now(), plans());
    until("it has resynced eight times", || plans() >= before + 8.0);
    // The echoes of its own writes account for a few.
    assert!(start.elapsed().as_secs() >= 3, "resyncs are less than a second apart");
}
