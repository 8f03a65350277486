//! What several modules' tests need.

use std::convert::Infallible;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http::Response;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use kube::client::Body;
use nfd_api::Client;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

/// A client whose every request times out, for as long as the listener is kept.
pub(crate) async fn unanswered_client() -> (Client, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", listener.local_addr().unwrap());
    let config = json!({
        "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config.to_string()).unwrap();
    let client = Client::connect(Some(file.path()), None).await.unwrap();
    (client.with_deadline(Duration::from_millis(1)), listener)
}

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) method: http::Method,
    pub(crate) path: String,
    pub(crate) query: String,
    pub(crate) body: Value,
    /// How long after the server's start it came.
    pub(crate) time: Duration,
}

pub(crate) enum Reply {
    Json {
        delay: Duration,
        code: u16,
        body: Value,
    },
    /// A watch in which nothing happens.
    OpenEnded,
}

impl Reply {
    pub(crate) fn ok(body: Value) -> Self {
        Self::Json { delay: Duration::ZERO, code: 200, body }
    }

    pub(crate) fn refusal(code: u16, message: &str) -> Self {
        Self::Json { delay: Duration::ZERO, code, body: json!({"message": message}) }
    }

    /// The answer to a write.
    pub(crate) fn written_after(delay: Duration) -> Self {
        Self::Json { delay, code: 200, body: json!({"metadata": {"resourceVersion": "1"}}) }
    }

    async fn send(self) -> Response<UnsyncBoxBody<Bytes, Infallible>> {
        let Self::Json { delay, code, body } = self else {
            return Response::new(StreamBody::new(futures_util::stream::pending()).boxed_unsync());
        };
        if !delay.is_zero() {
            sleep(delay).await;
        }
        Response::builder().status(code).body(Full::from(body.to_string()).boxed_unsync()).unwrap()
    }
}

pub(crate) type Requests = Arc<Mutex<Vec<Request>>>;

/// A client whose server is a function, so that the clock can be paused, and all that it has sent.
pub(crate) fn scripted(
    script: impl FnMut(&Request) -> Reply + Send + 'static,
) -> (Client, Requests) {
    let (script, requests, start) =
        (Arc::new(Mutex::new(script)), Requests::default(), Instant::now());
    let log = requests.clone();
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let (script, log) = (script.clone(), log.clone());
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect_bytes().await.unwrap();
            let request = Request {
                method: head.method,
                path: head.uri.path().into(),
                query: head.uri.query().unwrap_or_default().into(),
                body: serde_json::from_slice(&body).unwrap_or_default(),
                time: start.elapsed(),
            };
            let reply = script.lock().unwrap_or_else(PoisonError::into_inner)(&request);
            log.lock().unwrap().push(request);
            Ok::<_, Infallible>(reply.send().await)
        }
    });
    (Client::over(kube::Client::new(service, "default")), requests)
}
