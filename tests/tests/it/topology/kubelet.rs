//! A stand-in for the kubelet. It encodes its answers by the field numbers in Kubernetes'
//! documentation, and shares neither code nor `.proto` file with the updater.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio::net::{UnixListener, UnixStream};
use tokio::runtime::Runtime;

/// A protobuf message.
#[derive(Clone, Default)]
pub struct Message(Vec<u8>);

impl Message {
    fn varint(mut self, mut number: u64) -> Self {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
        self
    }

    pub fn number(self, field: u64, number: u64) -> Self {
        self.varint(field << 3).varint(number)
    }

    pub fn nested(self, field: u64, inner: Self) -> Self {
        Self([self.varint(field << 3 | 2).varint(inner.0.len() as u64).0, inner.0].concat())
    }

    pub fn text(self, field: u64, text: &str) -> Self {
        self.nested(field, Self(text.into()))
    }

    pub fn packed(self, field: u64, numbers: impl Iterator<Item = u64>) -> Self {
        self.nested(field, numbers.fold(Self::default(), Self::varint))
    }
}

/// Serves pod resources on a Unix socket until it is dropped.
pub struct Kubelet {
    socket: PathBuf,
    pods: Arc<Mutex<Message>>,
    _runtime: Runtime,
}

impl Kubelet {
    pub fn start(socket: &Path, allocatable: Message) -> Self {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_io().build().unwrap();
        let listener = runtime.block_on(async { UnixListener::bind(socket).unwrap() });
        let pods = Arc::<Mutex<Message>>::default();
        let served = pods.clone();
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(answer(stream, allocatable.clone(), served.clone()));
            }
        });
        Self { socket: socket.into(), pods, _runtime: runtime }
    }

    pub fn set_pods(&self, pods: Message) {
        *self.pods.lock().unwrap() = pods;
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.socket);
    }
}

async fn answer(
    stream: UnixStream,
    allocatable: Message,
    pods: Arc<Mutex<Message>>,
) -> anyhow::Result<()> {
    let mut connection = h2::server::handshake(stream).await?;
    // A request that is dropped before its end has arrived resets its stream.
    let mut requests = Vec::new();
    while let Some((request, mut respond)) = connection.accept().await.transpose()? {
        let Message(message) = match request.uri().path() {
            "/v1.PodResourcesLister/List" => pods.lock().unwrap().clone(),
            "/v1.PodResourcesLister/GetAllocatableResources" => allocatable.clone(),
            path => anyhow::bail!("no call {path}"),
        };
        let head = http::Response::builder().header("content-type", "application/grpc").body(())?;
        let mut body = respond.send_response(head, false)?;
        let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
        body.send_data(frame.into(), false)?;
        body.send_trailers([("grpc-status".parse()?, 0.into())].into_iter().collect())?;
        requests.push(request);
    }
    Ok(())
}

/// Serves `/configz` to the bearer of `token`, under a self-signed certificate. Returns its URL.
#[allow(deprecated, reason = "ring lacks post-quantum keys, which loopback does not need")]
pub fn configz(token: &'static str, config: serde_json::Value) -> String {
    let identity = rcgen::generate_simple_self_signed(["kubelet".into()]).unwrap();
    let tls = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_no_client_auth()
    .with_single_cert(vec![identity.cert.into()], identity.signing_key.into());
    let tls = Arc::new(tls.unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/configz", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let session = rustls::ServerConnection::new(tls.clone()).unwrap();
            let mut stream = rustls::StreamOwned::new(session, stream);
            let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let wanted = ["GET /configz HTTP/1.1".into(), format!("authorization: Bearer {token}")];
            let (status, body) = match wanted.iter().all(|line| head.contains(line)) {
                true => ("200 OK", config.to_string()),
                false => ("401 Unauthorized", "Unauthorized".into()),
            };
            let _ =
                write!(stream, "HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        }
    });
    url
}
