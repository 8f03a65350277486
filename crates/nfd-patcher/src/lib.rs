//! Gives a Node what is wanted on it, and touches nothing else.
//!
//! [`NodeDecoder`] keeps of a Node what a plan needs, [`plan`] is a pure diff of that against
//! [`Wanted`](nfd_policy::Wanted), and [`Plan::apply`] sends the requests. That takes the default
//! feature `apply`, without which the crate needs neither kube nor tokio.
//!
//! ```
//! use nfd_patcher::{Decoder, NodeDecoder, Options, plan};
//! use nfd_policy::{Config, Wanted};
//!
//! let config = Config::default();
//! let node = NodeDecoder::new(&config, Default::default()).decode_json(br#"{"metadata": {"name": "n"}}"#)?;
//! let mut wanted = Wanted::default();
//! wanted.labels = [("example.com/gpu", "true")].into_iter().collect();
//!
//! let plan = plan(&config, &node, &wanted, &Options::default());
//! assert_eq!(plan.changes[0].to_string(), "+label example.com/gpu=true");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "apply")]
mod apply;
mod change;
mod cursor;
mod node;
mod patch;
mod plan;
#[cfg(test)]
mod tests;
mod tracking;

pub use change::{Change, SkipReason, Skipped};
pub use nfd_api::Decoder;
pub use node::{NodeDecoder, NodeState};
pub use plan::{Options, Plan, plan, plan_prune};
