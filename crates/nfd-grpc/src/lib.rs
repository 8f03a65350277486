//! The gRPC Labeler, through which a node reports without access to the Kubernetes API.
//!
//! A [`Server`] hands each [`LabelerReport`] to a handler, and a [`Client`] sends one. Both can use
//! mutual TLS with certificates that change while they run.
//!
//! ```
//! use nfd_grpc::{Client, LabelerReport, Refusal, Server};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//! let client = Client::plaintext(&listener.local_addr()?.to_string())?;
//!
//! let handler = async |report: LabelerReport| match report.node.as_str() {
//!     "gpu-1" => Ok(()),
//!     _ => Err(Refusal::UnknownNode),
//! };
//! let (_readiness, ready) = tokio::sync::watch::channel(true);
//! tokio::spawn(Server::plaintext().serve(listener, handler, ready, Default::default()));
//!
//! let report = |node: &str| LabelerReport { node: node.into(), ..LabelerReport::default() };
//! assert!(client.send(&report("gpu-1")).await.is_ok());
//! assert!(client.send(&report("gpu-2")).await.is_err());
//! # Ok(())
//! # }
//! ```

mod client;
mod identity;
mod server;
mod service;
mod tls;
mod wire;

use std::collections::BTreeMap;
use std::time::Duration;

use nfd_features::Features;

pub use client::{CallError, Client};
pub use server::Server;
pub use tls::TlsFiles;

/// The largest request.
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// How long connecting, or a TLS handshake, may take.
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// How long a call may take, its wait for a turn included.
const CALL_TIME: Duration = Duration::from_secs(60);

/// All that a node says about itself. It replaces the node's earlier report.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LabelerReport {
    /// The name of the Node.
    pub node: String,
    /// The labels that it asks for.
    pub labels: BTreeMap<String, String>,
    /// What rules match on.
    pub features: Features,
}

/// Why a handler did not write the node.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// There is no such Node. The status is `NOT_FOUND`.
    UnknownNode,
    /// Another replica, or this one later, may take the call. The status is `UNAVAILABLE`, and the
    /// connection is closed so that the next call can reach another replica.
    Unavailable(String),
    /// The write failed. The status is `ABORTED`.
    Failed(String),
}

/// Why a server or client cannot be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// A certificate or key file is missing or unusable.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: std::path::PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The server's address is malformed.
    #[error("expected the server as host:port, found {0:?}")]
    Address(String),
    /// The name expected in the server's certificate is malformed.
    #[error("expected the server's name to be a DNS name or an IP address, found {0:?}")]
    ServerName(String),
}

/// The former name of [`LabelerReport`].
#[deprecated(note = "renamed to `LabelerReport`")]
pub type Report = LabelerReport;
