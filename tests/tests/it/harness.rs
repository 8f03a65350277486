//! The other tests prove nothing unless the test cluster notices what it claims to.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use nfd_tests::{Cluster, FEATURES, NODES, RULES, Relay, Role, until_eq};
use serde_json::json;

#[test]
fn users_have_the_charts_permissions_and_their_requests_are_counted() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    let (master, worker) = (cluster.user(Role::Master), cluster.user(Role::Worker));

    master.api().patch_node("n1", json!({"metadata": {"labels": {"a": "b"}}}));
    master.api().list(NODES);
    assert_eq!(worker.api().send("GET", NODES, "", "").unwrap().status, 403);
    worker.grant(json!([{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}]));
    worker.api().list(NODES);

    until_eq(|| (master.writes(), master.count("list", "nodes")), (1, 1));
    until_eq(|| worker.requests().iter().map(|r| r.status).collect::<Vec<_>>(), [403, 200]);
}

#[test]
fn a_label_that_flaps_is_noticed_also_after_a_restart() {
    let cluster = Cluster::take();
    let set = |value| cluster.patch_node("n1", json!({"metadata": {"labels": {"a": value}}}));
    cluster.add_node("n1");
    set(Some("1"));
    let watch = cluster.watch_labels();
    set(Some("2"));
    watch.assert_none_lost();

    cluster.compact_etcd();
    cluster.restart_api_server();
    set(Some("3"));
    watch.assert_none_lost();
    set(None);
    set(Some("1"));
    assert_eq!(watch.lost(), ["n1: a"]);
}

#[test]
fn each_test_finds_the_cluster_clean() {
    for round in 0..3 {
        let cluster = Cluster::take();
        for collection in [NODES, FEATURES, RULES] {
            assert!(cluster.list(collection).is_empty(), "{collection}");
        }
        cluster.add_node("n1");
        cluster.patch_node("n1", json!({"metadata": {"finalizers": ["example.com/hold"]}}));
        cluster.add_namespace("vendor");
        cluster.add_features("n1", json!({}));
        cluster.add_features_in("vendor", "extra", "n1", json!({}));
        cluster.add_rules("rules", json!([]));
        if round == 1 {
            cluster.delete(&format!("{}/nodefeaturerules.nfd.k8s-sigs.io", nfd_tests::CRDS));
        }
    }
}

#[test]
fn a_relay_stalls_and_cuts() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let relay = Relay::to(listener.local_addr().unwrap().port());
    let mut client = TcpStream::connect(("127.0.0.1", relay.port())).unwrap();
    let (mut server, _) = listener.accept().unwrap();
    let mut byte = [0];

    relay.stall();
    client.write_all(b"x").unwrap();
    server.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    assert!(server.read(&mut byte).is_err());

    relay.restore();
    server.set_read_timeout(Some(nfd_tests::PATIENCE)).unwrap();
    server.read_exact(&mut byte).unwrap();
    assert_eq!((&byte, relay.bytes()), (b"x", 1));

    relay.cut();
    assert_eq!(client.read(&mut byte).unwrap(), 0);
    assert_eq!(server.read(&mut byte).unwrap(), 0);
}
