//! `/healthz`, `/readyz`, `/metrics` and gRPC health.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::Registry;
use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::grpc_health;

const MAX_CONNECTIONS: usize = 32;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const MAX_STREAMS: u32 = 4;
const WINDOW_BYTES: u32 = 64 << 10;
const CONNECTION_TIME: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(1);

/// Listens on the port, and waits for it if it is taken.
pub(crate) async fn listen(address: Option<IpAddr>, port: u16, purpose: &str) -> TcpListener {
    let mut reported = false;
    loop {
        let bound = match address {
            Some(address) => bind(address, port),
            None => bind(Ipv6Addr::UNSPECIFIED.into(), port).or_else(|error| match error.kind() {
                io::ErrorKind::AddrInUse => Err(error),
                _ => bind(Ipv4Addr::UNSPECIFIED.into(), port),
            }),
        };
        match bound {
            Ok(listener) => {
                let port = listener.local_addr().map_or(port, |address| address.port());
                tracing::info!(port, "serving {purpose}");
                return listener;
            }
            Err(error) if !std::mem::replace(&mut reported, true) => {
                tracing::warn!(
                    "cannot serve {purpose} on port {port}, and will keep trying: {error}"
                );
            }
            Err(_) => {}
        }
        sleep(RETRY).await;
    }
}

fn bind(address: IpAddr, port: u16) -> io::Result<TcpListener> {
    let address = SocketAddr::new(address, port);
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(1024)?;
    TcpListener::from_std(socket.into())
}

pub(crate) struct Pages {
    pub(crate) registry: Registry,
    pub(crate) alive: watch::Receiver<bool>,
    pub(crate) ready: watch::Receiver<bool>,
}

impl Pages {
    pub(crate) async fn serve(self: Arc<Self>, listener: TcpListener) {
        let mut open = VecDeque::<JoinHandle<()>>::new();
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                sleep(RETRY).await;
                continue;
            };
            open.retain(|connection| !connection.is_finished());
            // The oldest makes room, so that idle clients cannot keep a liveness probe out.
            if open.len() == MAX_CONNECTIONS
                && let Some(oldest) = open.pop_front()
            {
                oldest.abort();
            }
            open.push_back(tokio::spawn(Arc::clone(&self).converse(stream)));
            // Within a burst, those who have sent their request are answered before any is dropped.
            tokio::task::yield_now().await;
        }
    }

    async fn converse(self: Arc<Self>, stream: TcpStream) {
        let answer = service_fn(|request: Request<Incoming>| {
            let pages = Arc::clone(&self);
            async move {
                // Charts that probe over gRPC restart the pod by it, so it follows `/healthz`.
                let is_alive = *pages.alive.borrow();
                Ok::<_, Infallible>(match request.uri().path() {
                    grpc_health::PATH => grpc_health::check(request.into_body(), is_alive).await,
                    path => pages.page(path).map(BodyExt::boxed),
                })
            }
        });
        let mut server = auto::Builder::new(TokioExecutor::new());
        server.http1().keep_alive(false).max_buf_size(MAX_REQUEST_BYTES);
        server
            .http2()
            .max_concurrent_streams(MAX_STREAMS)
            .initial_connection_window_size(WINDOW_BYTES);
        // A client that stalls or hangs up is its own problem.
        let _ =
            timeout(CONNECTION_TIME, server.serve_connection(TokioIo::new(stream), answer)).await;
    }

    fn page(&self, path: &str) -> Response<Full<Bytes>> {
        const PLAIN: &str = "text/plain; charset=utf-8";
        let mut metrics = String::new();
        let (status, kind, body) = match path {
            "/healthz" | "/readyz" if !*self.alive.borrow() => {
                (StatusCode::SERVICE_UNAVAILABLE, PLAIN, "needs a restart; see the log\n".into())
            }
            "/readyz" if !*self.ready.borrow() => {
                (StatusCode::SERVICE_UNAVAILABLE, PLAIN, "not ready\n".into())
            }
            "/healthz" | "/readyz" => (StatusCode::OK, PLAIN, "ok\n".into()),
            "/metrics" => match prometheus_text::encode(&mut metrics, &self.registry) {
                Ok(()) => (StatusCode::OK, prometheus_text::CONTENT_TYPE, metrics),
                Err(_) => (StatusCode::INTERNAL_SERVER_ERROR, PLAIN, "a metric failed\n".into()),
            },
            _ => (StatusCode::NOT_FOUND, PLAIN, "try /healthz, /readyz or /metrics\n".into()),
        };
        let mut response = Response::new(Full::from(body));
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        response
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

    fn start(listener: TcpListener) -> (SocketAddr, watch::Sender<bool>) {
        let (readiness, ready) = watch::channel(false);
        let mut registry = Registry::default();
        crate::process::register(&mut registry, "nfd_test");
        let address = listener.local_addr().unwrap();
        let (_, alive) = watch::channel(true);
        tokio::spawn(Arc::new(Pages { registry, alive, ready }).serve(listener));
        (address, readiness)
    }

    async fn get(address: SocketAddr, path: &str) -> String {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream
            .write_all(format!("GET {path} HTTP/1.1\r\nHost: a\r\n\r\n").as_bytes())
            .await
            .unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.unwrap();
        reply.trim_start_matches("HTTP/1.1 ").to_owned()
    }

    #[tokio::test]
    async fn pages() {
        let (address, readiness) = start(listen(Some(LOOPBACK), 0, "tests").await);
        for (path, status) in [("/healthz", "200"), ("/readyz", "503"), ("/", "404")] {
            assert!(get(address, path).await.starts_with(status), "{path}");
        }
        readiness.send_replace(true);
        assert!(get(address, "/readyz?verbose").await.starts_with("200"));
        let metrics = get(address, "/metrics").await;
        for name in [
            "nfd_test_build_info{version=\"v",
            "process_cpu_seconds_total ",
            "process_resident_memory_bytes ",
            "process_open_fds ",
        ] {
            assert!(metrics.contains(&format!("\n{name}")), "{name} is not in {metrics}");
        }
    }

    #[tokio::test]
    async fn one_socket_serves_both_address_families() {
        let (address, _readiness) = start(listen(None, 0, "tests").await);
        let ipv6 = IpAddr::from(Ipv6Addr::LOCALHOST);
        let has_ipv6 = std::net::TcpListener::bind((ipv6, 0)).is_ok();
        for ip in [LOOPBACK].into_iter().chain(has_ipv6.then_some(ipv6)) {
            assert!(get((ip, address.port()).into(), "/healthz").await.starts_with("200"));
        }
    }

    #[tokio::test]
    async fn a_taken_port_is_waited_for() {
        let holder = bind(LOOPBACK, 0).unwrap();
        let port = holder.local_addr().unwrap().port();
        let mut waiting = std::pin::pin!(listen(Some(LOOPBACK), port, "tests"));
        assert!(timeout(Duration::from_millis(10), &mut waiting).await.is_err());
        drop(holder);
        assert_eq!(waiting.await.local_addr().unwrap().port(), port);
    }

    #[tokio::test]
    async fn idle_clients_make_room_for_a_probe() {
        let (address, _readiness) = start(listen(Some(LOOPBACK), 0, "tests").await);
        let mut idle = Vec::new();
        for _ in 0..MAX_CONNECTIONS {
            idle.push(TcpStream::connect(address).await.unwrap());
        }
        assert!(get(address, "/healthz").await.starts_with("200"));
        assert_eq!(timeout(CONNECTION_TIME / 2, idle[0].read(&mut [0])).await.unwrap().unwrap(), 0);
    }
}
