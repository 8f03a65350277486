//! Explains a node's labels, and previews a change of rules on a whole cluster.
//!
//! This crate exists to serve Node Feature Discovery's own command-line tools.
//! It is not meant for embedding.
//!
//! A [`Reader`] takes a [`Fleet`] from a cluster, with read access alone. Every question to the
//! fleet is then a pure function, and is answered by the master's own evaluation and plan.
//!
//! ```
//! use nfd_inspect::{Fleet, MasterChoice, State};
//! use nfd_policy::{Report, RuleSet};
//!
//! let rules = RuleSet::new("site", serde_json::from_str(r#"[{"labels": {"rack": "7"}}]"#)?);
//! let master = MasterChoice::default().offline()?;
//! let mut fleet = Fleet::offline(master, "node-1", vec![Report::new("nfd", "node-1")]);
//! fleet.apply(vec![rules]);
//!
//! let explanation = fleet.explain("node-1", Some("rack"))?;
//! assert_eq!(explanation.items[0].value, "7");
//! assert_eq!(explanation.items[0].state, State::Wanted);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod asked;
mod browse;
mod diff;
mod explain;
mod fleet;
mod forecast;
mod groups;
mod hints;
mod locate;
mod machines;
mod master;
mod read;
mod scheduling;
#[cfg(test)]
mod tests;
mod workers;
mod workload;

pub use browse::{FeatureCount, ValueCount};
pub use diff::{Action, ChangeGroup, Diff, ObjectChange, Problem, ProblemKind, RuleMatches};
pub use explain::{Item, NodeExplanation, RuleReport, State, rules_behind};
pub use fleet::{Fleet, Objects};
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

/// Why a question has no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Something that the answer rests on could not be read.
    #[error(transparent)]
    Api(#[from] nfd_api::Error),
    /// The given master config cannot be read.
    #[error(transparent)]
    ConfigFile(#[from] nfd_yaml::Error),
    /// No master would start with the given config.
    #[error(transparent)]
    Config(#[from] nfd_controller::ConfigError),
    /// There is no such node.
    #[error("node {0:?} not found")]
    NoNode(String),
    /// There is no such rule object.
    #[error("NodeFeatureRule {0:?} not found")]
    NoRules(String),
    /// There is no such feature.
    #[error("no feature {0:?} found")]
    NoFeature(String),
    /// The node's NodeFeature is compact, and its sets cannot be had.
    #[error("the features of node {node} are unknown: {cause}")]
    UnknownFeatures {
        /// The node.
        node: String,
        /// What is missing.
        cause: nfd_api::DecodeError,
    },
    /// The master would not read this object.
    #[error("a master would not read {0}: {1}")]
    NoRoom(String, nfd_policy::NoRoom),
    /// There is no such group.
    #[error("NodeFeatureGroup {0:?} not found")]
    NoGroup(String),
    /// No label, resource or taint can have this key.
    #[error("{0:?} is no key: {1}")]
    Key(String, String),
    /// The object that was asked about does not decode.
    #[error("{0}")]
    Unreadable(String),
    /// Too many nodes are behind too many values.
    #[error("that would be over a million names; ask for one element, as in {0}.NAME")]
    TooManyNames(String),
}
