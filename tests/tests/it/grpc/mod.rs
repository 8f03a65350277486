//! The master's Labeler, called by grpcurl and by our worker.

mod certificates;
mod old_charts;

use std::process::Command;
use std::thread;

use nfd_tests::tools::GRPCURL;
use nfd_tests::*;
use serde_json::{Value, json};

use self::certificates::{Authority, Mounted, Secret};
use crate::caught_up::until_nodes_judged;

/// grpcurl, which shares no code with us.
#[derive(Clone)]
struct Caller {
    port: u16,
    security: Vec<String>,
}

impl Caller {
    fn plaintext(port: u16) -> Self {
        Self { port, security: vec!["-plaintext".into()] }
    }

    fn with(port: u16, secret: &Mounted) -> Self {
        let flags = [("cacert", "ca"), ("cert", "cert"), ("key", "key")];
        let flag = |(flag, file)| format!("-{flag}={}", secret.path(file).display());
        Self { port, security: flags.map(flag).into() }
    }

    fn call(&self, request: Value) -> Result<(), String> {
        let mut command = Command::new(GRPCURL.path().unwrap());
        command
            .env_clear()
            .args(&self.security)
            .arg("-import-path")
            .arg(repository().join("proto"));
        command.args(["-proto", "labeler.proto", "-d", &request.to_string()]);
        command.args([&format!("127.0.0.1:{}", self.port), "labeler.Labeler/SetLabels"]);
        let output = command.output().unwrap();
        if output.status.success() {
            Ok(())
        } else {
            Err(String::from_utf8(output.stderr).unwrap())
        }
    }

    fn label(&self, node: &str, value: &str) -> Result<(), String> {
        self.call(json!({"node_name": node, "labels": {"a": value}}))
    }
}

/// Starts a master with gRPC beside the NodeFeature API, and gives its gRPC port.
fn serve(master: Launch<'_>) -> (Daemon, u16) {
    let port = free_port();
    let master = master.arg(format!("-grpc-port={port}")).start();
    master.until_logged("serving gRPC");
    (master, port)
}

#[track_caller]
fn assert_refused(outcome: Result<(), String>, reason: &str) {
    let error = outcome.unwrap_err();
    assert!(error.contains(reason), "{error}");
}

/// The labels that the master has set on n1.
fn tracked(cluster: &Cluster) -> String {
    cluster.annotation("n1", "nfd.node.kubernetes.io/feature-labels").unwrap_or_default()
}

fn rule(feature: &str, element: &str, label: &str) -> Value {
    let term = json!({"feature": feature, "matchExpressions": {element: {"op": "Exists"}}});
    json!({"name": label, "labels": {label: "true"}, "matchFeatures": [term]})
}

#[test]
fn grpcurl_labels_a_node_over_mutual_tls_and_rules_follow() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    cluster.add_rules("rules", json!([rule("cpu.cpuid", "AVX", "flag")]));
    let authority = Authority::new("ours");
    let (of_master, of_node) = (authority.for_master().mount(), authority.for_node("n1").mount());
    let (_master, port) = serve(cluster.master().args(of_master.flags()).arg("-verify-node-name"));
    let caller = Caller::with(port, &of_node);

    let features = json!({
        "flags": {"cpu.cpuid": {"elements": {"AVX": {}}}},
        "vattributes": {"kernel.version": {"elements": {"major": "6"}}},
        "instances": {"pci.device": {"elements": [{"attributes": {"vendor": "10de"}}]}},
    });
    let labels = json!({"a": "1", "kubernetes.io/forbidden": "1"});
    caller.call(json!({"node_name": "n1", "labels": labels, "features": features})).unwrap();
    // The call has returned, so there is nothing to wait for.
    assert_eq!(tracked(&cluster), "a,flag");

    let rules =
        [rule("kernel.version", "major", "attribute"), rule("pci.device", "vendor", "instance")];
    cluster.set_rules("rules", json!(rules));
    until_eq(|| tracked(&cluster), "a,attribute,instance");

    caller.label("n1", "2").unwrap();
    assert_eq!(tracked(&cluster), "a");
}

#[test]
fn a_refused_caller_changes_nothing() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    let authority = Authority::new("ours");
    let of_master = authority.for_master().mount();
    let (master, port) = serve(cluster.master().args(of_master.flags()).arg("-verify-node-name"));
    let call = |secret: Secret, node| Caller::with(port, &secret.mount()).label(node, "1");

    let mut anonymous = Caller::with(port, &of_master);
    anonymous.security.truncate(1);
    anonymous.security.push("-connect-timeout=2".into());
    assert!(anonymous.label("n1", "1").is_err());
    master.until_logged("peer sent no certificates");

    // An authority of the same name, since a client holds back a certificate of any other.
    let foreign = Secret { ca: authority.for_master().ca, ..Authority::new("ours").for_node("n1") };
    assert!(call(foreign, "n1").is_err());
    master.until_logged("BadSignature");

    assert!(call(authority.expired("n1"), "n1").is_err());
    master.until_logged("certificate expired");

    assert_refused(call(authority.for_node("n2"), "n1"), "PermissionDenied");
    assert_refused(call(authority.for_host("n2"), "n1"), "PermissionDenied");
    assert_refused(call(authority.for_node("later"), "later"), "NotFound");

    // Had that last report been stored, it would apply now.
    cluster.add_node("later");
    until_nodes_judged(&cluster, &master);
    stays("no node is written", || master.user.writes() == 0);
    call(authority.for_host("n1"), "n1").unwrap();
    assert_eq!(cluster.label("n1", "a").as_deref(), Some("1"));
}

#[test]
fn certificates_change_under_calls_and_a_broken_one_keeps_the_old() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let of_master = old.for_master().mount();
    let (master, port) = serve(cluster.master().args(of_master.flags()));
    let (of_old, of_new) = (old.for_node("any").mount(), new.for_node("any").mount());

    thread::scope(|scope| {
        let calls =
            scope.spawn(|| (0..10).try_for_each(|_| Caller::with(port, &of_old).label("n1", "1")));
        while !calls.is_finished() {
            of_master.swap(&old.for_master());
            thread::sleep(std::time::Duration::from_millis(20));
        }
        assert_eq!(calls.join().unwrap(), Ok(()));
    });

    of_master.swap(&new.for_master());
    Caller::with(port, &of_new).label("n1", "2").unwrap();
    let outdated = Secret { ca: new.for_master().ca, ..old.for_node("any") };
    assert!(Caller::with(port, &outdated.mount()).label("n1", "3").is_err());

    let good = old.for_master();
    of_master.swap(&Secret { cert: good.cert[..100].into(), ..good });
    Caller::with(port, &of_new).label("n1", "4").unwrap();
    master.until_logged("keeping the previous TLS certificates");
    assert_eq!(cluster.label("n1", "a").as_deref(), Some("4"));
}

#[test]
fn labels_outlast_a_restart_until_the_node_reports() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    let launch = || cluster.master().arg("-options=nodeFeatureGracePeriod: 0");
    let (master, port) = serve(launch());
    master.until_logged("anyone who can connect");
    Caller::plaintext(port).label("n1", "1").unwrap();
    assert!(master.terminate().success());

    let (master, port) = serve(launch());
    until_nodes_judged(&cluster, &master);
    stays("the label is kept", || cluster.label("n1", "a").is_some());
    Caller::plaintext(port).call(json!({"node_name": "n1", "labels": {"b": "1"}})).unwrap();
    assert_eq!(tracked(&cluster), "b");
}

#[test]
fn a_standby_refuses_until_it_leads() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    let launch = || cluster.master().arg("-enable-leader-election");
    let (leader, leader_port) = serve(launch());
    until("the first one leads", || Caller::plaintext(leader_port).label("n1", "1").is_ok());
    let (_standby, port) = serve(launch());
    assert_refused(Caller::plaintext(port).label("n1", "2"), "Unavailable");
    assert_eq!(cluster.label("n1", "a").as_deref(), Some("1"));

    assert!(leader.terminate().success());
    until("the second one leads", || Caller::plaintext(port).label("n1", "3").is_ok());
    assert_eq!(cluster.label("n1", "a").as_deref(), Some("3"));
}

#[test]
fn a_failed_write_fails_the_call() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    let reader = cluster.user_with(
        json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]),
    );
    let (_master, port) = serve(cluster.master().user(&reader));
    assert_refused(Caller::plaintext(port).label("n1", "1"), "forbidden");
}

#[test]
fn the_flags_of_old_releases_work_end_to_end() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    cluster.add_rules("ignored", json!([{"name": "always", "labels": {"from-rule": "true"}}]));
    cluster.add_features("n1", json!({"labels": {"from-object": "true"}}));
    let authority = Authority::new("ours");
    let (of_master, of_node) = (authority.for_master().mount(), authority.for_node("n1").mount());
    let (port, metrics) = (free_port(), free_port());
    let launch = || {
        let master =
            cluster.master().port(port).args(of_master.flags()).arg(format!("-metrics={metrics}"));
        master.args([
            "-enable-nodefeature-api=false",
            "-featurerules-controller=false",
            "-resource-labels=slots",
        ])
    };
    let master = launch().spawn();

    let host = Scratch::new().unwrap();
    let feature_file = "etc/kubernetes/node-feature-discovery/features.d/vendor";
    host.write(feature_file, "slots=4\nkind=a\n");
    let mut worker =
        cluster.worker("n1").args(of_node.flags()).arg(format!("-metrics={}", free_port()));
    worker = worker
        .arg(format!("-server=localhost:{port}"))
        .arg(format!("-host-root={}", host.path().display()));
    worker =
        worker.args(["-feature-gates=NodeFeatureAPI=false", "-server-name-override=nfd-master"]);
    let worker =
        worker.args(["-label-sources=local", "-options=core: {sleepInterval: 1s}"]).spawn();

    until_eq(|| cluster.capacity("n1", &format!("{PREFIX}slots")), Some("4".to_owned()));
    assert_eq!(tracked(&cluster), "kind");
    assert_eq!(http_get(&format!("http://127.0.0.1:{metrics}/readyz")).unwrap().status, 200);

    // The worker repeats its report, so a new master soon knows what is no longer wanted.
    assert!(master.terminate().success());
    let _master = launch().arg("-resource-labels=").spawn();
    until_eq(|| cluster.capacity("n1", &format!("{PREFIX}slots")), None::<String>);
    assert_eq!(cluster.label("n1", "slots").as_deref(), Some("4"));
    assert_eq!(worker.user.requests(), []);
}

#[test]
fn half_a_tls_setup_stops_the_start() {
    for (program, flags, expected) in [
        ("nfd-master", "-grpc-port=0 -verify-node-name", "-verify-node-name needs"),
        ("nfd-master", "-grpc-port=0 -ca-file=a -cert-file=b", "all or none"),
        (
            "nfd-master",
            "-grpc-port=0 -ca-file=/none -cert-file=b -key-file=c",
            "/none: No such file",
        ),
        ("nfd-worker", "-enable-nodefeature-api=false -key-file=c", "all or none"),
        ("nfd-worker", "-enable-nodefeature-api=false -server=master", "host:port"),
    ] {
        let mut command = Command::new(binary(program));
        let output =
            command.env_clear().env("NODE_NAME", "n1").args(flags.split(' ')).output().unwrap();
        let text = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && text.contains(expected), "{flags}: {text}");
    }
}
