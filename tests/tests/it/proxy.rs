//! The client reaches the API server through a kubeconfig's `proxy-url`.

use std::sync::Arc;

use nfd_api::{Client, NODES};
use nfd_tests::Cluster;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

/// Answers one CONNECT with a tunnel to the port, and reports the request.
async fn tunnel(
    client: impl AsyncRead + AsyncWrite + Unpin,
    port: u16,
    report: oneshot::Sender<String>,
) {
    let (mut client, mut request) = (BufReader::new(client), String::new());
    while !request.ends_with("\r\n\r\n") {
        assert_ne!(client.read_line(&mut request).await.unwrap(), 0);
    }
    report.send(request).unwrap();
    let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
    client.flush().await.unwrap();
    let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
}

/// With the API server's certificate, which the kubeconfig trusts.
fn acceptor(cluster: &Cluster) -> TlsAcceptor {
    let file = |name| cluster.files().path().join(name);
    let certificate = CertificateDer::from_pem_file(file("serving.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(file("serving.key")).unwrap();
    #[allow(deprecated, reason = "for its lack of post-quantum keys, which loopback does not need")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(crypto);
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    Arc::new(config.with_single_cert(vec![certificate], key).unwrap()).into()
}

#[test]
fn requests_go_through_an_http_or_https_proxy_with_its_login() {
    let cluster = Cluster::take();
    cluster.add_node("n1");
    let (port, kubeconfig) = (cluster.port(), cluster.admin_kubeconfig());
    let mut config: Value = serde_json::from_slice(&std::fs::read(&kubeconfig).unwrap()).unwrap();
    let mut connect = async |proxy: String| {
        config["clusters"][0]["cluster"]["proxy-url"] = proxy.into();
        std::fs::write(&kubeconfig, config.to_string()).unwrap();
        Client::connect(Some(&kubeconfig), None).await
    };

    tokio::runtime::Runtime::new().unwrap().block_on(async {
        for (scheme, tls) in [("http", None), ("https", Some(acceptor(&cluster)))] {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let proxy = format!("{scheme}://me:secret@{}", listener.local_addr().unwrap());
            let (report, mut request) = oneshot::channel();
            tokio::spawn(async move {
                let (client, _) = listener.accept().await.unwrap();
                match tls {
                    Some(tls) => tunnel(tls.accept(client).await.unwrap(), port, report).await,
                    None => tunnel(client, port, report).await,
                }
            });

            let client = connect(proxy).await.unwrap();
            assert_eq!(client.get_meta(&NODES.named("n1")).await.unwrap().name, "n1");
            let request = request.try_recv().unwrap();
            assert!(request.starts_with(&format!("CONNECT 127.0.0.1:{port} ")), "{request}");
            assert!(request.contains("Basic bWU6c2VjcmV0\r\n"), "{request}");
        }
        let refusal = connect("socks5://127.0.0.1:1".into()).await.err().unwrap().to_string();
        assert!(refusal.contains("must start with http:// or https://"), "{refusal}");
    });
}
