//! Explains a node's labels, and previews a change of rules on a whole cluster.
//!
//! This crate exists to serve Node Feature Discovery's own command-line tools.
//! It is not meant for embedding.
//!
//! A [`Reader`] takes a [`ClusterView`] from a cluster, with read access alone. Every question
//! to it is then a pure function, and is answered by the master's own evaluation and plan.
//!
//! ```
//! use nfd_inspect::{ClusterView, MasterChoice, State};
//! use nfd_policy::{FeatureReport, RuleSet};
//!
//! let rules = RuleSet::new("site", serde_json::from_str(r#"[{"labels": {"rack": "7"}}]"#)?);
//! let master = MasterChoice::default().offline()?;
//! let reports = vec![FeatureReport::new("nfd", "node-1")];
//! let mut fleet = ClusterView::offline(master, "node-1", reports);
//! fleet.apply(vec![rules]);
//!
//! let explanation = fleet.explain("node-1", Some("rack"))?;
//! assert_eq!(explanation.items[0].value, "7");
//! assert_eq!(explanation.items[0].state, State::Wanted);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod browse;
mod cluster_view;
mod diff;
mod error;
mod explain;
mod find_master;
mod forecast;
mod groups;
mod hints;
mod machines;
mod master;
mod name_query;
mod read;
mod scheduling;
#[cfg(test)]
mod tests;
mod toleration;
mod workers;
mod workload;

pub use browse::{FeatureCount, ValueCount};
pub use cluster_view::{ClusterView, Objects};
pub use diff::{Action, ChangeGroup, Diff, ObjectChange, Problem, ProblemKind, RuleMatches};
pub use error::Error;
pub use explain::{Item, NodeExplanation, RuleReport, State, rules_behind};
pub use forecast::{HeldEviction, Step, Withheld};
pub use groups::GroupChange;
pub use hints::Hint;
pub use machines::{Machine, PoolOutliers};
pub use master::{ConfigSource, Master, MasterChoice};
pub use nfd_controller::{HeldChange, HeldLoss};
pub use read::Reader;
pub use scheduling::{
    Demand, DemandKind, Harm, Hit, Impact, Miss, NearMiss, PodExplanation, PodSource,
    PodSourceDecoder, Reliance, RuleUse, Survey, Use, Uses, WorkloadKind, WorkloadName,
};
pub use workers::{WorkerPod, WorkerReport};

/// The former name of [`ClusterView`].
#[deprecated(note = "renamed to `ClusterView`")]
pub type Fleet = ClusterView;
