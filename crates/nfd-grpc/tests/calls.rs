//! The client against the server, on loopback.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use nfd_grpc::{CallError, Client, LabelerReport, Refusal, Server, TlsFiles};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

type Call = (LabelerReport, oneshot::Sender<Result<(), Refusal>>);

/// A server whose handler is the test.
struct Running {
    address: String,
    calls: mpsc::UnboundedReceiver<Call>,
    readiness: watch::Sender<bool>,
    shutdown: CancellationToken,
    task: JoinHandle<()>,
}

async fn start(server: Server) -> Running {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (sender, calls) = mpsc::unbounded_channel();
    let handler = move |report| {
        let (answer, answered) = oneshot::channel();
        sender.send((report, answer)).unwrap();
        async { answered.await.unwrap_or(Ok(())) }
    };
    let (readiness, shutdown) = (watch::Sender::new(false), CancellationToken::new());
    let task =
        tokio::spawn(server.serve(listener, handler, readiness.subscribe(), shutdown.clone()));
    Running { address, calls, readiness, shutdown, task }
}

impl Running {
    /// Sends a report, and gives it this answer if it reaches the handler.
    async fn call(
        &mut self,
        client: &Client,
        report: &LabelerReport,
        answer: Result<(), Refusal>,
    ) -> Result<(), String> {
        let mut sending = std::pin::pin!(client.send(report));
        let outcome = tokio::select! {
            outcome = &mut sending => outcome,
            Some((seen, reply)) = self.calls.recv() => {
                assert_eq!(seen, *report);
                reply.send(answer).unwrap();
                sending.await
            }
        };
        outcome.map_err(|error| error.to_string())
    }
}

fn report(node: &str, bytes: usize) -> LabelerReport {
    LabelerReport {
        node: node.into(),
        labels: [("a".into(), "x".repeat(bytes))].into(),
        ..LabelerReport::default()
    }
}

/// Writes a self-signed certificate for `name`, which the other side trusts as its CA.
fn issue(folder: &Path, side: &str, name: &str, other_side: &str) -> TlsFiles {
    let issued = rcgen::generate_simple_self_signed([name.into()]).unwrap();
    let file = |side: &str, kind: &str| folder.join(format!("{side}.{kind}"));
    fs::write(file(side, "crt"), issued.cert.pem()).unwrap();
    fs::write(file(side, "key"), issued.signing_key.serialize_pem()).unwrap();
    [file(other_side, "crt"), file(side, "crt"), file(side, "key")].into()
}

#[tokio::test]
async fn the_caller_learns_why_not() {
    let mut server = start(Server::plaintext()).await;
    let client = Client::plaintext(&server.address).unwrap();
    assert_eq!(server.call(&client, &report("n", (4 << 20) - 100), Ok(())).await, Ok(()));
    for (report, answer, expected) in [
        (report("n", 1), Err(Refusal::UnknownNode), "refused the report: there is no node \"n\""),
        (
            report("n", 1),
            Err(Refusal::Failed("full".into())),
            "refused the report: node \"n\": full",
        ),
        (report("n", 1), Err(Refusal::Unavailable("standby".into())), "is unavailable: standby"),
        (report("", 1), Ok(()), "expected a node_name of 1 to 253 bytes"),
        (report("n", 4 << 20), Ok(()), "the limit is: 4194304 bytes"),
    ] {
        let error = server.call(&client, &report, answer).await.unwrap_err();
        assert!(error.ends_with(expected), "{error}");
    }
}

#[tokio::test]
async fn calls_take_turns_and_finish_at_shutdown() {
    let mut server = start(Server::plaintext()).await;
    let client = Arc::new(Client::plaintext(&server.address).unwrap());
    let mut callers = JoinSet::new();
    for client in std::iter::repeat_n(Arc::clone(&client), 33) {
        callers.spawn(async move { client.send(&report("n", 100_000)).await.is_ok() });
    }
    let mut held = Vec::new();
    while held.len() < 32 {
        held.extend(server.calls.recv().await);
    }
    assert!(timeout(Duration::from_millis(300), server.calls.recv()).await.is_err());
    held.pop();
    held.extend(server.calls.recv().await);

    server.shutdown.cancel();
    assert!(timeout(Duration::from_millis(100), &mut server.task).await.is_err());
    assert!(matches!(client.send(&report("n", 1)).await, Err(CallError::Connection { .. })));
    held.clear();
    assert_eq!(callers.join_all().await, [true; 33]);
    server.task.await.unwrap();
}

#[derive(prost::Message)]
struct BareRequest {
    #[prost(string, tag = "2")]
    node_name: String,
}

/// Upstream's workers keep one channel, which must not stay tied to a standby.
#[tokio::test]
async fn a_lasting_channel_reconnects_after_a_standby_has_answered() {
    let mut standby = start(Server::plaintext()).await;
    let mut leader = start(Server::plaintext()).await;
    let mut replicas = [standby.address.clone(), leader.address.clone()].into_iter().cycle();
    let service = tower::service_fn(move |_| {
        let address = replicas.next().unwrap();
        async { TcpStream::connect(address).await.map(hyper_util::rt::TokioIo::new) }
    });
    let endpoint = tonic::transport::Endpoint::from_static("http://127.0.0.1");
    let mut channel = tonic::client::Grpc::new(endpoint.connect_with_connector_lazy(service));
    let call_until_taken = async {
        loop {
            channel.ready().await.unwrap();
            let request = tonic::Request::new(BareRequest { node_name: "n".into() });
            let path = "/labeler.Labeler/SetLabels".parse().unwrap();
            let codec = tonic_prost::ProstCodec::<BareRequest, ()>::default();
            if channel.unary(request, path, codec).await.is_ok() {
                return;
            }
        }
    };
    let mut refusals = 0;
    let answer = async {
        loop {
            tokio::select! {
                Some((_, reply)) = standby.calls.recv() => {
                    refusals += 1;
                    reply.send(Err(Refusal::Unavailable("standby".into()))).unwrap();
                }
                Some((_, reply)) = leader.calls.recv() => reply.send(Ok(())).unwrap(),
            }
        }
    };
    tokio::select! {
        () = call_until_taken => {}
        () = answer => {}
    }
    assert!((1..=3).contains(&refusals), "{refusals}");
}

#[tokio::test]
async fn health_follows_readiness() {
    let server = start(Server::plaintext()).await;
    let endpoint = tonic::transport::Endpoint::new(format!("http://{}", server.address)).unwrap();
    let mut health = HealthClient::new(endpoint.connect().await.unwrap());
    for (ready, expected) in [(false, ServingStatus::NotServing), (true, ServingStatus::Serving)] {
        server.readiness.send_replace(ready);
        for service in ["", "labeler.Labeler"] {
            let reply = health.check(HealthCheckRequest { service: service.into() }).await.unwrap();
            assert_eq!(reply.get_ref().status(), expected);
        }
    }
}

#[tokio::test]
async fn both_sides_follow_their_files_and_outlast_broken_ones() {
    let folder = tempfile::tempdir().unwrap();
    let master = issue(folder.path(), "master", "nfd-master", "worker");
    let worker = issue(folder.path(), "worker", "n", "master");
    let mut server = start(Server::with_tls(master.clone(), true).unwrap()).await;
    let client = Client::with_tls(&server.address, worker.clone(), Some("nfd-master")).unwrap();
    assert_eq!(server.call(&client, &report("n", 1), Ok(())).await, Ok(()));
    let error = server.call(&client, &report("m", 1), Ok(())).await.unwrap_err();
    assert!(error.ends_with("the client certificate is not for node \"m\""), "{error}");

    let by_address = Client::with_tls(&server.address, worker.clone(), None).unwrap();
    let error = server.call(&by_address, &report("n", 1), Ok(())).await.unwrap_err();
    assert!(error.contains("not valid for name \"127.0.0.1\""), "{error}");

    issue(folder.path(), "master", "nfd-master", "worker");
    issue(folder.path(), "worker", "m", "master");
    assert_eq!(server.call(&client, &report("m", 1), Ok(())).await, Ok(()));

    fs::copy(&worker.key, &master.key).unwrap();
    fs::remove_file(&worker.cert).unwrap();
    assert_eq!(server.call(&client, &report("m", 1), Ok(())).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_silent_client_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(Server::with_tls(issue(folder.path(), "a", "a", "a"), false).unwrap()).await;
    let mut silent = TcpStream::connect(&server.address).await.unwrap();
    let connected = Instant::now();
    assert_eq!(silent.read(&mut [0]).await.unwrap(), 0);
    assert_eq!(connected.elapsed().as_secs(), 10);
}

#[test]
fn a_wrong_setup_names_the_file_or_value() {
    let folder = tempfile::tempdir().unwrap();
    let (a, b) = (issue(folder.path(), "a", "a", "a"), issue(folder.path(), "b", "b", "b"));
    for (files, expected) in [
        ([&folder.path().join("none"), &a.cert, &a.key], "none: No such file"),
        ([&b.key, &a.cert, &a.key], "b.key: expected one or more whole PEM"),
        ([&a.ca, &a.cert, &b.cert], "b.crt: expected an unencrypted PEM private key"),
        ([&a.ca, &a.cert, &b.key], "b.key: this is not the key of"),
    ] {
        let error =
            Server::with_tls(files.map(Clone::clone).into(), false).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
    for address in ["", "master", "http://master:8080", "master:x"] {
        assert!(Client::plaintext(address).is_err(), "{address}");
    }
    assert!(Client::with_tls("[::1]:8080", a.clone(), None).is_ok());
    assert!(Client::with_tls("master:8080", a, Some("a b")).is_err());
}
