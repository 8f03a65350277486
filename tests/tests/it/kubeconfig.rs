//! The logins that kubectl takes, and the messages for those that our TLS cannot.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use data_encoding::BASE64;
use nfd_tests::{Cluster, ControlPlane, NODES, Scratch, binary, output};
use serde_json::{Value, json};

/// The administrator's kubeconfig, with these settings of the cluster and perhaps another user.
pub fn edited(plane: &ControlPlane, cluster: Value, user: Option<Value>) -> PathBuf {
    let path = plane.admin_kubeconfig();
    let mut config: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    for (key, value) in cluster.as_object().unwrap() {
        config["clusters"][0]["cluster"][key] = value.clone();
    }
    if let Some(user) = user {
        config["users"][0]["user"] = user;
    }
    std::fs::write(&path, config.to_string()).unwrap();
    path
}

/// Has a program of ours read the Nodes with this kubeconfig and environment, or gives its message.
pub fn read_node(
    plane: &ControlPlane,
    kubeconfig: &Path,
    environment: &[(&str, &str)],
) -> Result<(), String> {
    plane.send("POST", NODES, "application/json", r#"{"metadata": {"name": "n1"}}"#).unwrap();
    let mut prune = Command::new(binary("nfd-master"));
    prune.env_clear().env("PATH", "/usr/bin:/bin").envs(environment.iter().copied());
    prune.args(["-prune", "-kubeconfig"]).arg(kubeconfig);
    output(&mut prune).map(drop).map_err(|error| error.to_string())
}

fn plugin(files: &Scratch, status: Value) -> (Value, impl Fn() -> Vec<Value>) {
    let runs = files.write("plugin-runs", "");
    let answer = json!({"kind": "ExecCredential", "status": status}).to_string();
    let user = json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "sh",
        "args": ["-c", r#"echo "$KUBERNETES_EXEC_INFO" >> "$0"; printf %s "$1""#, runs, answer],
        "provideClusterInfo": true,
    }});
    let requests = move || {
        let lines = std::fs::read_to_string(&runs).unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    (user, requests)
}

fn pem(kind: &str, der: &[u8]) -> String {
    format!("-----BEGIN {kind}-----\n{}\n-----END {kind}-----\n", BASE64.encode(der))
}

#[test]
fn a_token_file_may_end_in_a_newline() {
    let cluster = Cluster::take();
    let file = cluster.files().write("token", format!("{}\n", cluster.token()));
    let kubeconfig = edited(&cluster, json!({}), Some(json!({"tokenFile": file})));
    read_node(&cluster, &kubeconfig, &[]).unwrap();
}

#[test]
fn a_plugin_runs_once_whether_it_gives_a_token_or_a_certificate() {
    let cluster = Cluster::take();
    let own = rcgen::generate_simple_self_signed([]).unwrap();
    let certificate = json!({
        "clientCertificateData": own.cert.pem(),
        "clientKeyData": own.signing_key.serialize_pem(),
    });
    for (status, is_admin) in [(json!({"token": cluster.token()}), true), (certificate, false)] {
        let (user, requests) = plugin(cluster.files(), status);
        match read_node(&cluster, &edited(&cluster, json!({}), Some(user)), &[]) {
            Ok(()) => assert!(is_admin),
            // This API server trusts no client's certificate.
            Err(message) => assert!(!is_admin && message.contains("(HTTP 40"), "{message}"),
        }
        let [request] = &requests()[..] else { panic!("it ran for {:?}", requests()) };
        let told = &request["spec"]["cluster"];
        assert_eq!(told["server"], format!("https://127.0.0.1:{}", cluster.port()));
        assert_eq!(told["proxy-url"], Value::Null);
    }
}

#[test]
fn a_certificate_or_key_that_tls_cannot_use_is_explained() {
    let cluster = Cluster::take();
    let own = rcgen::generate_simple_self_signed([]).unwrap();
    let mut version_1 = own.cert.der().to_vec();
    let version = version_1.windows(5).position(|bytes| bytes == [0xa0, 3, 2, 1, 2]).unwrap();
    version_1[version + 4] = 0;
    let p521_curve = [0xa0, 7, 6, 5, 0x2b, 0x81, 4, 0, 0x23];
    let p521 = [&[0x30, 0x50, 2, 1, 1, 4, 66][..], &[1; 66], &p521_curve].concat();

    for (certificate, key, cause) in [
        (pem("CERTIFICATE", &version_1), own.signing_key.serialize_pem(), "X.509 version 1"),
        (own.cert.pem(), pem("EC PRIVATE KEY", &p521), "P-521 is not supported"),
    ] {
        let in_file = json!({
            "client-certificate": cluster.files().write("client.crt", &certificate),
            "client-key": cluster.files().write("client.key", &key),
        });
        let given = json!({"clientCertificateData": certificate, "clientKeyData": key});
        for user in [in_file, plugin(cluster.files(), given).0] {
            let kubeconfig = edited(&cluster, json!({}), Some(user));
            let message = read_node(&cluster, &kubeconfig, &[]).unwrap_err();
            assert!(message.contains(cause) && message.contains("create token"), "{message}");
        }
    }
}

#[test]
fn a_server_that_shares_no_signature_scheme_is_explained() {
    const HANDSHAKE_FAILURE: [u8; 7] = [21, 3, 3, 0, 2, 2, 40];
    let (cluster, listener) = (Cluster::take(), TcpListener::bind("127.0.0.1:0").unwrap());
    let server = json!({"server": format!("https://{}", listener.local_addr().unwrap())});
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            client.write_all(&HANDSHAKE_FAILURE).unwrap();
            let _ = client.read_to_end(&mut Vec::new());
        }
    });
    let message = read_node(&cluster, &edited(&cluster, server, None), &[]).unwrap_err();
    assert!(message.contains("a server with a P-521 key"), "{message}");
}
