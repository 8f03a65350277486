//! The control loops of the master and, in [`gc`], of the garbage collector.
//!
//! A [`Controller`] is a whole master, and [`prune()`] takes back all that one has written.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use nfd_controller::{Controller, Settings};
//! use tokio::sync::watch;
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let client = nfd_api::Client::connect(None, None).await?;
//! let mut config = nfd_policy::Config::default();
//! config.namespace = "node-feature-discovery".into();
//! let (_reload, config) = watch::channel(Arc::new(config));
//!
//! let controller = Controller::new(client, config, Settings::default(), &mut Default::default());
//! controller.run(watch::Sender::new(false), Default::default()).await;
//! # Ok(())
//! # }
//! ```

mod clock;
mod compact;
mod controller;
mod driver;
mod election;
mod events;
mod feeds;
mod flags;
mod fleet;
pub mod gc;
mod guards;
mod hardware_metrics;
mod metrics;
mod name;
mod probes;
mod prune;
mod reports;
mod revision;
mod settings;
mod status;
#[cfg(test)]
mod testing;
mod transient;

pub use controller::Controller;
pub use flags::{ConfigError, ConfigFlags};
pub use settings::Settings;
// For the benchmarks, which drive a fleet without a cluster.
#[doc(hidden)]
pub use fleet::{Fleet, Job, Write};
// For the command-line tools, which ask a fleet what it would do.
#[doc(hidden)]
pub use fleet::preview::{Aim, Cluster, HeldChange, HeldLoss, HeldTaint, Preview, RuleObject};
pub use prune::{PruneError, prune};
pub use reports::{ReportError, Reporter};
