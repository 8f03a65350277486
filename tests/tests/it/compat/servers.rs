//! A real registry, and a scripted HTTP server for what no real one does on demand.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use nfd_tests::{Process, free_port, tools::REGISTRY};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{ARTIFACT_TYPE, Desk};

pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// Distribution's registry, which has no referrers API. It keeps its data in the desk's `storage`.
pub struct Registry {
    pub address: String,
    _process: Process,
}

impl Registry {
    /// `settings` are the environment variables that override its config, less their `REGISTRY_`.
    pub fn start(desk: &Desk, settings: &[(&str, &str)]) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let config = format!(
            "version: 0.1\nhttp: {{addr: '{address}'}}\nstorage: {{filesystem: {{rootdirectory: storage}}}}"
        );
        let mut command = Command::new(REGISTRY.path().unwrap());
        command.arg("serve").arg(desk.0.write("registry.yaml", config)).current_dir(desk.0.path());
        command.envs(settings.iter().map(|(name, value)| (format!("REGISTRY_{name}"), value)));
        let process = Process::spawn(command, desk.0.path()).unwrap();
        process.until_up(|| TcpStream::connect(&address).is_ok()).unwrap();
        Self { address, _process: process }
    }

    /// Pushes an image for one architecture as `app:ARCHITECTURE`, and returns its name.
    pub fn push(&self, desk: &Desk, architecture: &str, flags: &str) -> String {
        let name = format!("{}/app:{architecture}", self.address);
        desk.0
            .write("config.json", json!({"os": "linux", "architecture": architecture}).to_string());
        desk.oras(&format!("push {flags} {name} --config config.json:application/vnd.oci.image.config.v1+json host/etc/os-release"));
        name
    }

    /// Pushes `app:all`, an index of these architectures, and returns its name.
    pub fn push_index(&self, desk: &Desk, architectures: &[&str]) -> String {
        let entry = |architecture: &&str| {
            let name = self.push(desk, architecture, "--plain-http");
            let mut entry =
                desk.oras(&format!("manifest fetch --plain-http --descriptor {name}")).json();
            entry["platform"] = json!({"os": "linux", "architecture": architecture});
            entry
        };
        desk.0.write("index.json", index(architectures.iter().map(entry).collect()));
        let name = format!("{}/app:all", self.address);
        desk.oras(&format!("manifest push --plain-http {name} index.json"));
        name
    }
}

pub fn digest(content: &str) -> String {
    format!(
        "sha256:{}",
        Sha256::digest(content).iter().map(|byte| format!("{byte:02x}")).collect::<String>()
    )
}

pub fn index(manifests: Vec<Value>) -> String {
    json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests}).to_string()
}

/// A spec's manifest, and the entry that lists it among the referrers.
pub fn artifact(spec: &str, created: &str) -> (String, Value) {
    let manifest =
        json!({"layers": [{"digest": digest(spec), "size": spec.len().min(999)}]}).to_string();
    let entry = json!({
        "mediaType": MANIFEST, "digest": digest(&manifest), "size": manifest.len(),
        "artifactType": ARTIFACT_TYPE, "annotations": {"org.opencontainers.image.created": created},
    });
    (manifest, entry)
}

/// What a registry with the referrers API says about an image that has these specs.
pub fn serve_specs(request: &str, specs: &[(&str, &str)]) -> String {
    let artifacts: Vec<_> = specs.iter().map(|(spec, created)| artifact(spec, created)).collect();
    let mut contents = specs
        .iter()
        .map(|(spec, _)| *spec)
        .chain(artifacts.iter().map(|(manifest, _)| &**manifest));
    match contents.find(|content| request.contains(&digest(content))) {
        Some(content) => reply(200, "", content),
        None if request.contains("/referrers/") => {
            reply(200, "", &index(artifacts.iter().map(|(_, entry)| entry.clone()).collect()))
        }
        None => reply(200, "", &index(Vec::new())),
    }
}

/// An HTTP reply with at most one header of its own.
pub fn reply(status: u16, header: &str, body: &str) -> String {
    let header = if header.is_empty() { "X-Scripted: yes" } else { header };
    format!(
        "HTTP/1.1 {status} -\r\n{header}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// Answers each request, which it sees as text, with whatever its script returns.
pub struct Scripted {
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Scripted {
    pub fn start(script: impl Fn(&str) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            // Connections are never closed from here, so an incomplete reply is a stall.
            let mut open = Vec::new();
            for mut client in listener.incoming().flatten() {
                let request = read_request(&client);
                requests.lock().unwrap().push(request.clone());
                _ = client.write_all(script(&request).as_bytes());
                open.push(client);
            }
        });
        server
    }

    pub fn image(&self) -> String {
        format!("{}/app:1", self.address)
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(client: &TcpStream) -> String {
    let (mut reader, mut request) = (BufReader::new(client), String::new());
    while !request.ends_with("\r\n\r\n")
        && reader.read_line(&mut request).is_ok_and(|length| length > 0)
    {}
    let length =
        request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    _ = reader.take(length.unwrap_or(0)).read_to_string(&mut request);
    request
}
