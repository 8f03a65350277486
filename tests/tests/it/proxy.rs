//! The client reaches the API server through the proxy that kubectl would use.

use std::sync::Arc;

use nfd_api::{Client, NODES};
use nfd_tests::Cluster;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

use crate::kubeconfig::{edited, read_node};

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

    Runtime::new().unwrap().block_on(async {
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
        let refusal = connect("ftp://127.0.0.1:1".into()).await.err().unwrap().to_string();
        assert!(refusal.contains("proxy-url is not the URL of an http, https"), "{refusal}");
    });
}

/// Serves one SOCKS5 client, which must log in as `me:secret` and ask for the port on loopback.
async fn socks(mut client: TcpStream, port: u16) {
    let connect = [&[5, 1, 0, 1, 127, 0, 0, 1][..], &port.to_be_bytes()].concat();
    let dialogue: [(&[u8], &[u8]); 3] = [
        (&[5, 1, 2], &[5, 2]),
        (b"\x01\x02me\x06secret", &[1, 0]),
        (&connect, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]),
    ];
    for (expected, answer) in dialogue {
        let mut heard = vec![0; expected.len()];
        client.read_exact(&mut heard).await.unwrap();
        assert_eq!(heard, expected);
        client.write_all(answer).await.unwrap();
    }
    let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
}

#[test]
fn a_socks5_proxy_url_is_used_whatever_no_proxy_says() {
    let (cluster, runtime) = (Cluster::take(), Runtime::new().unwrap());
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let proxy = format!("socks5://me:secret@{}", listener.local_addr().unwrap());
    let (port, (report, mut was_used)) = (cluster.port(), oneshot::channel());
    runtime.spawn(async move {
        let (client, _) = listener.accept().await.unwrap();
        report.send(()).unwrap();
        socks(client, port).await;
    });
    let kubeconfig = edited(&cluster, json!({"proxy-url": proxy}), None);
    read_node(&cluster, &kubeconfig, &[("NO_PROXY", "127.0.0.1,")]).unwrap();
    was_used.try_recv().unwrap();
}

#[test]
fn the_environments_proxy_needs_no_scheme_and_is_not_for_loopback() {
    let (cluster, runtime) = (Cluster::take(), Runtime::new().unwrap());
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let proxy = format!("{}/", listener.local_addr().unwrap());
    let (port, (report, mut request)) = (cluster.port(), oneshot::channel());
    runtime.spawn(async move { tunnel(listener.accept().await.unwrap().0, port, report).await });
    let environment = [("HTTPS_PROXY", &*proxy), ("NO_PROXY", ".svc,")];

    read_node(&cluster, &cluster.admin_kubeconfig(), &environment).unwrap();
    assert!(request.try_recv().is_err());

    let far = json!({"server": "https://api.invalid:6443", "tls-server-name": "127.0.0.1"});
    read_node(&cluster, &edited(&cluster, far, None), &environment).unwrap();
    assert!(request.try_recv().unwrap().starts_with("CONNECT api.invalid:6443 "));
}
