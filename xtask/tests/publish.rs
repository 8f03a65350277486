//! `cargo xtask publish`, with the real cargo, a small workspace, and a registry on loopback.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use nfd_tests::{Scratch, items, output, text};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// How the registry meets an upload.
enum Mood {
    Accept,
    /// It refuses all for so many seconds.
    Limit(u64),
    Fail,
}

#[derive(Default)]
struct Registry {
    pages: BTreeMap<String, Vec<u8>>,
    /// For the next uploads. After those it accepts.
    moods: Vec<Mood>,
    closed_until: Option<SystemTime>,
    /// Each upload's crate, and the status that it got.
    uploads: Vec<String>,
}

impl Registry {
    fn serve(&mut self, client: TcpStream) {
        let mut reader = BufReader::new(&client);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
        if header("Expect: ").is_some() {
            (&client).write_all(b"HTTP/1.1 100 Continue\r\n\r\n").unwrap();
        }
        let mut body = vec![0; header("Content-Length: ").map_or(0, |n| n.parse().unwrap())];
        reader.read_exact(&mut body).unwrap();
        let (status, page) = match head[0].split(' ').nth(1).unwrap() {
            "/api/v1/crates/new" => self.upload(&body),
            path => self.pages.get(path).map_or((404, Vec::new()), |page| (200, page.clone())),
        };
        let length = page.len();
        let head =
            format!("HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n");
        (&client).write_all(&[head.as_bytes(), &page].concat()).unwrap();
    }

    /// The body is the metadata and the archive, each after its length.
    fn upload(&mut self, body: &[u8]) -> (u16, Vec<u8>) {
        let (length, rest) = body.split_first_chunk().unwrap();
        let (metadata, rest) = rest.split_at(u32::from_le_bytes(*length) as usize);
        let metadata: Value = serde_json::from_slice(metadata).unwrap();
        let (status, answer) = match self.refusal() {
            Some((status, detail)) => (status, json!({"errors": [{"detail": detail}]})),
            None => {
                self.store(&metadata, &rest[4..]);
                (200, json!({}))
            }
        };
        self.uploads.push(format!("{} {status}", text(&metadata["name"])));
        (status, answer.to_string().into())
    }

    fn refusal(&mut self) -> Option<(u16, String)> {
        let now = SystemTime::now();
        self.closed_until.take_if(|time| *time <= now);
        if self.closed_until.is_none() && !self.moods.is_empty() {
            match self.moods.remove(0) {
                Mood::Accept => {}
                Mood::Limit(seconds) => {
                    self.closed_until = Some(now + Duration::from_secs(seconds))
                }
                Mood::Fail => return Some((500, "the registry is down".into())),
            }
        }
        let time = httpdate::fmt_http_date(self.closed_until?);
        Some((429, format!("Too many new crates. Please try again after {time} and see the docs.")))
    }

    fn store(&mut self, metadata: &Value, archive: &[u8]) {
        let (name, version) = (text(&metadata["name"]), text(&metadata["vers"]));
        let mut dependencies = items(&metadata["deps"]).to_vec();
        dependencies.iter_mut().for_each(|one| one["req"] = one["version_req"].take());
        let checksum =
            String::from_iter(Sha256::digest(archive).iter().map(|b| format!("{b:02x}")));
        let entry = json!({"name": name, "vers": version, "deps": dependencies, "cksum": checksum, "features": {}});
        self.pages
            .insert(format!("/{}/{}/{name}", &name[..2], &name[2..4]), entry.to_string().into());
        self.pages.insert(format!("/files/{name}/{version}/download"), archive.to_vec());
    }
}

struct Release {
    files: Scratch,
    registry: Arc<Mutex<Registry>>,
}

impl Release {
    /// A workspace in which `above` needs `below`, and two more crates are not to be published.
    fn new(moods: Vec<Mood>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let config = json!({"dl": format!("{address}/files"), "api": address}).to_string();
        let pages = [("/config.json".to_owned(), config.into())].into();
        let registry = Arc::new(Mutex::new(Registry { pages, moods, ..Registry::default() }));
        let served = registry.clone();
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| served.lock().unwrap().serve(client));
        });

        let release = Self { files: Scratch::new().unwrap(), registry };
        let settings = format!(
            "http.proxy = ''\nregistries.stand-in = {{ index = 'sparse+{address}/', token = 'none' }}"
        );
        release.files.write("home/config.toml", settings);
        release.files.write("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['crates/*']");
        release.write_crate("above", "ours", &needs("below"));
        release.write_crate("below", "ours", "");
        release.write_crate("kept-back", "ours", "metadata.release.publish = false");
        release.write_crate("private", "ours", "publish = false");
        release
    }

    fn write_crate(&self, name: &str, description: &str, more: &str) {
        let package = format!("name = '{name}'\nversion = '0.1.0'\nedition = '2024'");
        let manifest = format!("[package]\n{package}\ndescription = '{description}'\n{more}");
        self.files.write(&format!("crates/{name}/Cargo.toml"), manifest);
        self.files.write(&format!("crates/{name}/src/lib.rs"), "");
    }

    fn publish(&self) -> Result<String> {
        let folder = self.files.path();
        let run = |program: &str, arguments: &[&str]| {
            let mut command = Command::new(program);
            command.env("CARGO_HOME", folder.join("home"));
            command.env("CARGO_TARGET_DIR", folder.join("target"));
            output(command.env_remove("CARGO_NET_OFFLINE").current_dir(folder).args(arguments))
        };
        run(env!("CARGO"), &["generate-lockfile", "--offline"]).unwrap();
        run(env!("CARGO_BIN_EXE_xtask"), &["publish", "stand-in", "Cargo.toml"])
    }

    fn uploads(&self) -> Vec<String> {
        self.registry.lock().unwrap().uploads.clone()
    }
}

fn needs(name: &str) -> String {
    format!(
        "[dependencies]\n{name} = {{ version = '0.1', path = '../{name}', registry = 'stand-in' }}"
    )
}

#[test]
fn crates_go_in_order_and_no_sooner_than_the_registry_asks() {
    let release = Release::new(vec![Mood::Accept, Mood::Limit(3)]);
    release.publish().unwrap();
    assert_eq!(release.uploads(), ["below 200", "above 429", "above 200"]);
}

#[test]
fn a_second_run_goes_on_where_the_first_stopped() {
    let release = Release::new(vec![Mood::Accept, Mood::Fail]);
    let error = release.publish().unwrap_err().to_string();
    assert!(error.contains("stopped at above") && error.contains("is down"), "{error}");
    release.publish().unwrap();
    assert_eq!(release.uploads(), ["below 200", "above 500", "above 200"]);
}

#[test]
fn a_wait_of_a_day_is_left_to_a_later_run() {
    let release = Release::new(vec![Mood::Limit(86_400)]);
    assert!(release.publish().unwrap_err().to_string().contains("try again after"));
    assert_eq!(release.uploads(), ["below 429"]);
}

#[test]
fn nothing_is_published_that_would_depend_on_a_strangers_crate() {
    let release = Release::new(vec![Mood::Accept, Mood::Fail]);
    release.write_crate("below", "by someone else", "");
    release.publish().unwrap_err();

    release.write_crate("below", "ours", "");
    let error = release.publish().unwrap_err().to_string();
    assert!(error.contains("below@0.1.0 is not ours"), "{error}");
    release.write_crate("above", "ours", &needs("kept-back"));
    let error = release.publish().unwrap_err().to_string();
    assert!(error.contains("above needs kept-back"), "{error}");
    assert_eq!(release.uploads(), ["below 200", "above 500"]);
}
