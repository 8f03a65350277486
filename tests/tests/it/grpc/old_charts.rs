//! The arguments, probes and workers of upstream's charts before v0.18.

use super::*;

const HEALTH_PROTO: &str = r#"syntax = "proto3";
package grpc.health.v1;
service Health { rpc Check(Question) returns (Answer); }
message Question { string service = 1; }
message Answer { int32 status = 1; }
"#;
const SERVING: u64 = 1;

/// What a kubelet's gRPC probe would learn.
fn probe(files: &Scratch, port: u16) -> Option<u64> {
    files.write("health.proto", HEALTH_PROTO);
    let mut command = Command::new(GRPCURL.path().unwrap());
    command.env_clear().current_dir(files.path()).args(["-plaintext", "-proto", "health.proto"]);
    command.args([&format!("127.0.0.1:{port}"), "grpc.health.v1.Health/Check"]);
    serde_json::from_str::<Value>(&output(&mut command).ok()?).ok()?["status"].as_u64()
}

#[test]
fn each_daemon_passes_grpc_probes_and_is_scraped_where_the_chart_says() {
    let (cluster, files) = (Cluster::take(), Scratch::new().unwrap());
    let host_root = format!("-host-root={}", files.path().display());
    let updater = cluster.launch("nfd-topology-updater", Role::TopologyUpdater);
    // These probes restart a pod, so an outage must not fail them.
    let relay = Relay::to(cluster.port());
    relay.cut();
    for launch in [
        cluster.master(),
        cluster.worker("n1").arg(&host_root),
        updater.env("NODE_NAME", "n1").args([
            &host_root,
            &format!("-podresources-socket={}/none", files.path().display()),
            &format!("-kubelet-config-uri=file://{}/none", files.path().display()),
            "-kubelet-state-dir=",
        ]),
    ] {
        let (metrics, health) = (free_port(), free_port());
        let ports = [format!("-metrics={metrics}"), format!("-grpc-health={health}")];
        let daemon = launch.via(&relay).args(ports).spawn();
        // v0.15 probes the master's `-port`.
        for port in [health, daemon.port] {
            until_eq(|| probe(&files, port), Some(SERVING));
        }
        let page = http_get(&format!("http://127.0.0.1:{metrics}/metrics")).unwrap();
        assert!(page.body.contains("_build_info") && daemon.page("/healthz").is_some());
    }
}

#[test]
fn the_labelers_health_outlasts_an_outage() {
    let (cluster, files) = (Cluster::take(), Scratch::new().unwrap());
    let relay = Relay::to(cluster.port());
    let (master, port) = serve(cluster.master().via(&relay));
    until_eq(|| probe(&files, port), Some(SERVING));
    relay.cut();
    until("it is not ready", || !master.is_ready());
    assert_eq!(probe(&files, port), Some(SERVING));
}

#[test]
fn a_call_waits_for_a_master_that_is_about_to_lead() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    let spec = json!({"holderIdentity": "crashed", "leaseDurationSeconds": 3});
    let metadata = json!({"name": "nfd-master.nfd.kubernetes.io"});
    cluster.create(LEASES, json!({"metadata": metadata, "spec": spec}));
    let (relay, port) = (Relay::to(cluster.port()), free_port());
    relay.stall();
    let flags = [&format!("-grpc-port={port}"), "-enable-leader-election"];
    let master = cluster.master().args(flags).arg("-v=4").via(&relay).spawn();
    master.until_logged("serving gRPC");

    let call = thread::spawn(move || Caller::plaintext(port).label("n1", "1"));
    master.until_logged("a node reports over gRPC");
    relay.restore();
    assert_eq!(call.join().unwrap(), Ok(()));
    assert_eq!(cluster.label("n1", "a").as_deref(), Some("1"));
}
