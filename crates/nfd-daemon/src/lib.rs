//! What every NFD daemon shares: Go-style flags, config reload, logs, health, metrics and signals.
//!
//! This crate exists to serve Node Feature Discovery's own daemons.
//! It is not meant for embedding. Daemons run on Linux; elsewhere there are only their flags.
//!
//! ```no_run
//! use nfd_daemon::CommonFlags;
//!
//! /// Greets until it is stopped.
//! #[derive(clap::Parser)]
//! #[command(name = "nfd-greeter")]
//! struct Flags {
//!     /// Whom to greet, whatever the config says.
//!     #[arg(long)]
//!     name: Option<String>,
//!     #[command(flatten)]
//!     common: CommonFlags,
//! }
//!
//! #[derive(serde::Deserialize, Default)]
//! #[serde(default)]
//! struct Config {
//!     name: String,
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     let Flags { name, common } = nfd_daemon::parse_flags();
//!     nfd_daemon::run::<Flags>(&common, async |mut daemon| {
//!         let choose = move |config: Config| Ok(name.clone().unwrap_or(config.name));
//!         let mut name = daemon.config("/etc/greeter.conf", "", choose)?;
//!         let shutdown = daemon.shutdown();
//!         daemon.readiness().send_replace(true);
//!         daemon.serve();
//!         while let Some(Ok(())) = shutdown.run_until_cancelled(name.changed()).await {
//!             tracing::info!("hello, {}", *name.borrow());
//!         }
//!         Ok(())
//!     })
//! }
//! ```

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only daemons use it"))]

mod common;
#[cfg(target_os = "linux")]
mod config;
#[cfg(target_os = "linux")]
mod daemon;
mod environment;
#[cfg(target_os = "linux")]
mod file_changes;
mod flags;
mod grpc_flags;
#[cfg(target_os = "linux")]
mod grpc_health;
#[cfg(target_os = "linux")]
mod http;
mod logs;
mod old_ports;
#[cfg(target_os = "linux")]
mod process;

pub use common::{CommonFlags, Gates};
#[cfg(target_os = "linux")]
pub use daemon::{Daemon, run};
pub use environment::{MissingVariable, namespace, node_name};
pub use flags::{List, parse_flags, parse_known_flags};
pub use grpc_flags::{GrpcFlags, IncompleteTls};
pub use old_ports::OldPortFlags;

/// Whatever ends a daemon or refuses a config. It is shown as one line.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;
