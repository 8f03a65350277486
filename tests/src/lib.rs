//! A real etcd and kube-apiserver on loopback, and the means to run our programs against them.
//!
//! ```no_run
//! use nfd_tests::{Cluster, until};
//! use serde_json::json;
//!
//! let cluster = Cluster::take();
//! cluster.add_node("n1");
//! let _master = cluster.master().arg("-enable-taints").start();
//! cluster.add_rules("all", json!([{"name": "always", "labels": {"here": "yes"}}]));
//! until("the label appears", || cluster.label("n1", "here").is_some());
//! ```
//!
//! Whatever returns no `Result` panics on failure, with the cause, as an assertion does.

mod api;
mod audit;
mod cluster;
mod control_plane;
mod daemon;
mod label_watch;
mod objects;
mod process;
mod relay;
mod scratch;
pub mod tools;
mod user;
mod wait;
mod wipe;

use std::path::{Path, PathBuf};

pub use api::{Api, Reply, http_get, items, text};
pub use audit::Request;
pub use cluster::Cluster;
pub use control_plane::ControlPlane;
pub use daemon::{Daemon, Launch, binary};
pub use label_watch::LabelWatch;
pub use nix::sys::signal::Signal;
pub use objects::{CRDS, FEATURES, GROUPS, LEASES, NAMESPACE, NFD, NODES, PREFIX, RULES, SETS};
pub use process::{Process, free_port, output, run};
pub use relay::Relay;
pub use scratch::Scratch;
pub use user::{Role, User};
pub use wait::{PATIENCE, stays, stays_for, until, until_eq, until_some};

/// The root of the checkout.
pub fn repository() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().unwrap_or(package)
}

/// The folder of the Helm chart.
pub fn chart() -> PathBuf {
    repository().join("charts/node-feature-discovery")
}

/// Fails unless a file of the checkout holds `fresh`. Under `cargo xtask codegen`, writes it.
#[track_caller]
pub fn assert_generated(file: &str, fresh: &str) {
    let path = repository().join(file);
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        must(std::fs::write(&path, fresh));
    }
    let is_fresh = must(std::fs::read_to_string(path)) == fresh;
    assert!(is_fresh, "{file} is stale: run `cargo xtask codegen`");
}

/// Like `expect`, but shows the whole chain of causes and no `Debug` noise.
#[track_caller]
fn must<T>(result: Result<T, impl Into<anyhow::Error>>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{:#}", error.into()),
    }
}

/// A failed test must not fail the others, so a poisoned lock is used as it is.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Runs the manual's example for embedders.
#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Embedding;
