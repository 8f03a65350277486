//! Connections: accepting, securing, limiting and retiring them.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::ServerConfig;
use rustls::pki_types::CertificateDer;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic_health::ServingStatus;
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::{HealthReporter, HealthService};
use tower::ServiceExt;

use crate::service::Labeler;
use crate::tls::{self, Reloading};
use crate::wire::labeler_server::{LabelerServer, SERVICE_NAME};
use crate::{
    CALL_TIME, HANDSHAKE_TIME, LabelerReport, MAX_MESSAGE_BYTES, Refusal, SetupError, TlsFiles,
};

/// More connections wait in the kernel.
const MAX_CONNECTIONS: usize = 1024;
/// More calls wait for a turn, with all but one window of their message still unsent.
const MAX_CALLS: usize = 32;
const MAX_CALLS_PER_CONNECTION: u32 = 4;
const WINDOW_BYTES: u32 = 64 << 10;
const MAX_HEALTH_MESSAGE_BYTES: usize = 1 << 10;
/// After this, a client is asked to reconnect for its next call. Idle workers then cost no memory,
/// and every call is made under a certificate that was checked a moment ago.
const CONNECTION_AGE: Duration = Duration::from_secs(5);
/// How long calls in progress may go on at shutdown.
const DRAIN_TIME: Duration = Duration::from_secs(5);
const ACCEPT_RETRY: Duration = Duration::from_millis(200);

/// Serves `labeler.Labeler` and `grpc.health.v1.Health`.
pub struct Server {
    tls: Option<Reloading<ServerConfig>>,
    verify_node_name: bool,
}

impl Server {
    /// A server on which anyone who can connect can label any node.
    pub fn plaintext() -> Self {
        Self { tls: None, verify_node_name: false }
    }

    /// A server for clients with a certificate from the CA. With `verify_node_name`, a client can
    /// report only for a node that its certificate names.
    pub fn with_tls(files: TlsFiles, verify_node_name: bool) -> Result<Self, SetupError> {
        Ok(Self { tls: Some(Reloading::new(files, tls::SERVER)?), verify_node_name })
    }

    /// Serves until `shutdown`. Health follows `ready`.
    ///
    /// The handler's future is dropped if its caller leaves or a minute passes.
    pub async fn serve<Handler, Answer>(
        self,
        listener: TcpListener,
        handler: Handler,
        ready: watch::Receiver<bool>,
        shutdown: CancellationToken,
    ) where
        Handler: Fn(LabelerReport) -> Answer + Send + Sync + 'static,
        Answer: Future<Output = Result<(), Refusal>> + Send + 'static,
    {
        if self.tls.is_none() {
            tracing::warn!(
                "gRPC is served without TLS: anyone who can connect can label any node; \
                 set -ca-file, -cert-file and -key-file"
            );
        }
        let shared = Arc::new(Shared {
            server: self,
            handler: Arc::new(handler),
            health: HealthReporter::new(),
            turns: Arc::new(Semaphore::new(MAX_CALLS)),
            shutdown,
        });
        let mut connections = JoinSet::new();
        let accept = async {
            loop {
                tokio::select! {
                    Some(_) = connections.join_next() => {}
                    accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                        Ok((stream, peer)) => drop(connections.spawn(Arc::clone(&shared).greet(stream, peer))),
                        Err(_) => sleep(ACCEPT_RETRY).await,
                    },
                }
            }
        };
        tokio::select! {
            biased;
            () = shared.shutdown.cancelled() => {}
            () = report_health(&shared.health, ready) => {}
            () = accept => {}
        }
        drop(listener);
        let _ = timeout(DRAIN_TIME, connections.join_all()).await;
    }
}

async fn report_health(health: &HealthReporter, mut ready: watch::Receiver<bool>) {
    loop {
        let status = if *ready.borrow_and_update() {
            ServingStatus::Serving
        } else {
            ServingStatus::NotServing
        };
        for service in ["", SERVICE_NAME] {
            health.set_service_status(service, status).await;
        }
        if ready.changed().await.is_err() {
            return std::future::pending().await;
        }
    }
}

struct Shared<Handler> {
    server: Server,
    handler: Arc<Handler>,
    health: HealthReporter,
    turns: Arc<Semaphore>,
    shutdown: CancellationToken,
}

impl<Handler, Answer> Shared<Handler>
where
    Handler: Fn(LabelerReport) -> Answer + Send + Sync + 'static,
    Answer: Future<Output = Result<(), Refusal>> + Send + 'static,
{
    async fn greet(self: Arc<Self>, stream: TcpStream, peer: SocketAddr) {
        // Without it the call is only slower.
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.server.tls else { return self.converse(stream, peer, None).await };
        let handshake = timeout(HANDSHAKE_TIME, TlsAcceptor::from(tls.current()).accept(stream));
        match handshake.await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(stream) => {
                if let Some([certificate, ..]) = stream.get_ref().1.peer_certificates() {
                    let must_match = self.server.verify_node_name.then(|| certificate.clone());
                    self.converse(stream, peer, must_match).await;
                }
            }
            Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                tracing::warn!(%peer, "refused a gRPC connection: {error}");
            }
            // TCP probes end like this.
            Err(error) => tracing::debug!(%peer, "no TLS handshake: {error}"),
        }
    }

    async fn converse(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: SocketAddr,
        must_match: Option<CertificateDer<'static>>,
    ) {
        let retire = self.shutdown.child_token();
        let labeler = Labeler {
            handler: Arc::clone(&self.handler),
            peer,
            must_match,
            retire: retire.clone(),
        };
        let labeler = LabelerServer::new(labeler).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let health = HealthServer::new(HealthService::from_health_reporter(self.health.clone()))
            .max_decoding_message_size(MAX_HEALTH_MESSAGE_BYTES);
        let route = service_fn(|request: hyper::Request<_>| {
            let (labeler, health, turns) =
                (labeler.clone(), health.clone(), Arc::clone(&self.turns));
            let call = async move {
                if request.uri().path().starts_with("/grpc.health.v1.Health/") {
                    return health.oneshot(request).await;
                }
                let _turn = turns.acquire().await;
                labeler.oneshot(request).await
            };
            async {
                let late =
                    || Status::deadline_exceeded("the node was not written in time").into_http();
                timeout(CALL_TIME, call).await.unwrap_or_else(|_| Ok::<_, Infallible>(late()))
            }
        });
        let connection = http2::Builder::new(TokioExecutor::new())
            .max_concurrent_streams(MAX_CALLS_PER_CONNECTION)
            .initial_stream_window_size(WINDOW_BYTES)
            // Calls that wait must not use up the window of the one whose turn it is.
            .initial_connection_window_size(WINDOW_BYTES * MAX_CALLS_PER_CONNECTION)
            .serve_connection(TokioIo::new(stream), route);
        let mut connection = std::pin::pin!(connection);
        tokio::select! {
            _ = &mut connection => return,
            _ = timeout(CONNECTION_AGE, retire.cancelled()) => connection.as_mut().graceful_shutdown(),
        }
        let _ = timeout(CALL_TIME + CONNECTION_AGE, connection).await;
    }
}
