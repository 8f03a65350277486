//! Publishes what each NUMA node of a machine has left, as a `NodeResourceTopology`.
//!
//! An [`Updater`] joins sysfs with the kubelet's pod-resources service and config. The scheduler
//! matches the result to its own view of the node by the [`pod_fingerprint`]:
//!
//! ```
//! use nfd_topology::pod_fingerprint;
//!
//! let (web, dns) = (("shop", "web-0"), ("kube-system", "dns"));
//! assert_eq!(pod_fingerprint([web, dns]), pod_fingerprint([dns, web]));
//! assert_ne!(pod_fingerprint([web, dns]), pod_fingerprint([web]));
//! ```

mod config;
mod error;
mod fingerprint;
mod kubelet;
mod numa;
mod object;
#[rustfmt::skip]
#[path = "generated/pod_resources.rs"]
mod pod_resources;
mod publish;
mod scan;
mod updater;
mod zones;

pub use config::{Config, Settings};
pub use error::Error;
pub use fingerprint::pod_fingerprint;
pub use kubelet::ConfigUri;
pub use updater::Updater;
