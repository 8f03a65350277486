//! A small blocking client for the API server, which shares no code with the programs under test.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::http::{Request, Response};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::{PATIENCE, must};

const JSON: &str = "application/json";

/// Sends requests with one user's token. Paths are those of the API, such as `/api/v1/nodes/n1`.
#[derive(Clone)]
pub struct Api {
    agent: Agent,
    port: u16,
    token: String,
}

/// An HTTP answer, good or bad.
#[derive(Debug)]
pub struct Reply {
    /// The status code.
    pub status: u16,
    /// The whole body.
    pub body: String,
}

impl Reply {
    fn read(mut response: Response<Body>) -> Result<Self> {
        let body = std::io::read_to_string(response.body_mut().as_reader())?;
        Ok(Self { status: response.status().as_u16(), body })
    }

    /// The body of a success. Any other status is an error.
    pub fn json(&self) -> Result<Value> {
        ensure!(self.status < 300, "status {}: {}", self.status, self.body);
        Ok(serde_json::from_str(&self.body)?)
    }
}

impl Api {
    pub(crate) fn new(port: u16, certificate: &str, token: &str) -> Result<Self> {
        let roots = RootCerts::new_with_certs(&[Certificate::from_pem(certificate.as_bytes())?]);
        Ok(Self { agent: agent(roots), port, token: token.to_owned() })
    }

    /// The same server, as another user.
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    /// The API server's port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The bearer token that it presents.
    pub fn token(&self) -> &str {
        &self.token
    }

    fn open(&self, method: &str, path: &str, kind: &str, body: &str) -> Result<Response<Body>> {
        let request = Request::builder()
            .method(method)
            .uri(format!("https://127.0.0.1:{}{path}", self.port))
            .header("Authorization", format!("Bearer {}", self.token))
            .header("Content-Type", kind);
        let response = match body {
            "" => self.agent.run(request.body(())?),
            _ => self.agent.run(request.body(body)?),
        };
        response.with_context(|| format!("{method} {path}"))
    }

    /// Sends any request. Only a server that does not answer is an error.
    pub fn send(&self, method: &str, path: &str, content_type: &str, body: &str) -> Result<Reply> {
        Reply::read(self.open(method, path, content_type, body)?)
    }

    pub(crate) fn call(&self, method: &str, path: &str, kind: &str, body: &str) -> Result<Value> {
        self.send(method, path, kind, body)?.json().with_context(|| format!("{method} {path}"))
    }

    /// Reads an object or a list; `None` if there is no such thing.
    pub fn try_get(&self, path: &str) -> Result<Option<Value>> {
        let reply = self.send("GET", path, JSON, "")?;
        let found = (reply.status != 404).then(|| reply.json()).transpose();
        found.with_context(|| format!("GET {path}"))
    }

    /// The events of a watch, until the server ends it or [`PATIENCE`] has passed.
    pub fn watch(&self, path: &str) -> Result<impl Iterator<Item = Value> + use<>> {
        let body = self.open("GET", path, JSON, "")?.into_body().into_reader();
        Ok(BufReader::new(body).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()))
    }

    /// Reads an object.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        must(self.call("GET", path, JSON, ""))
    }

    /// Reads an object that may not exist.
    #[track_caller]
    pub fn find(&self, path: &str) -> Option<Value> {
        must(self.try_get(path))
    }

    /// Reads the objects of a collection.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        items(&self.get(path)["items"]).to_vec()
    }

    /// Adds an object to a collection, and returns it as stored.
    #[track_caller]
    pub fn create(&self, collection: &str, object: Value) -> Value {
        must(self.call("POST", collection, JSON, &object.to_string()))
    }

    /// Adds an object that is written as YAML.
    #[track_caller]
    pub fn create_yaml(&self, collection: &str, object: &str) -> Value {
        must(self.call("POST", collection, "application/yaml", object))
    }

    /// Replaces an object.
    #[track_caller]
    pub fn replace(&self, path: &str, object: Value) -> Value {
        must(self.call("PUT", path, JSON, &object.to_string()))
    }

    /// Changes an object by a JSON merge patch, in which `null` removes a key.
    #[track_caller]
    pub fn patch(&self, path: &str, patch: Value) -> Value {
        must(self.call("PATCH", path, "application/merge-patch+json", &patch.to_string()))
    }

    /// Deletes an object, or all of a collection.
    #[track_caller]
    pub fn delete(&self, path: &str) {
        must(self.call("DELETE", path, JSON, ""));
    }
}

/// Fetches a plain `http://` address.
pub fn http_get(url: &str) -> Result<Reply> {
    Reply::read(plain_agent().get(url).call()?)
}

pub(crate) fn http_post(url: &str, body: &Value) -> Result<Value> {
    Reply::read(plain_agent().post(url).send(body.to_string())?)?.json()
}

fn plain_agent() -> Agent {
    agent(RootCerts::new_with_certs(&[]))
}

fn agent(roots: RootCerts) -> Agent {
    #[allow(deprecated, reason = "for its lack of post-quantum keys, which loopback does not need")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(crypto);
    Agent::config_builder()
        .tls_config(tls.build())
        .proxy(None)
        .max_idle_connections(32)
        .max_idle_connections_per_host(32)
        .http_status_as_error(false)
        .timeout_global(Some(PATIENCE))
        .build()
        .into()
}

/// The elements of a JSON array; none if it is anything else.
pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// A JSON string; empty if it is anything else.
pub fn text(string: &Value) -> &str {
    string.as_str().unwrap_or_default()
}
