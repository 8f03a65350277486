//! From a node's features, the cluster's rules and the master's config to what the node should have.
//!
//! [`decide`] is a pure function, and the master and every tool call the same one.
//!
//! ```
//! use nfd_policy::{Config, FeatureReport, RuleSet, decide};
//!
//! let mut report = FeatureReport::new("nfd", "node-1");
//! report.labels = [("fast-disk", "true"), ("kubernetes.io/role", "none")].into_iter().collect();
//! let rules = RuleSet::new("site", serde_json::from_str(r#"[{"labels": {"rack": "7"}}]"#)?);
//!
//! let decision = decide(&Config::default(), "node-1", [&report], [&rules]);
//! assert_eq!(decision.wanted.labels.get("feature.node.kubernetes.io/rack"), Some("7"));
//! assert_eq!(decision.rejected[0].output.name, "kubernetes.io/role");
//! # Ok::<(), serde_json::Error>(())
//! ```

mod admit;
mod config;
mod decide;
mod decision;
mod evictions;
mod feedback;
mod groups;
mod guard;
mod input;
mod keys;
mod kind;
mod limits;
pub mod names;
mod node;
mod quantity;
mod request;
mod room;
mod selector;
pub mod syntax;
#[cfg(test)]
mod tests;

pub use admit::{Reason, admit, admit_taint};
pub use config::{Config, LeaderElection, Limits, Pattern, Restrictions, TaintKey};
pub use decide::{decide, decide_observed, decide_on};
pub use decision::{
    Decision, FailedRule, MatchedRule, Origin, Output, Overridden, Rejected, Wanted,
};
#[expect(deprecated)]
pub use evictions::held_evictions;
pub use groups::{Membership, memberships};
pub use guard::{Guards, LossDelay, Share};
pub use input::{FeatureReport, Input, RuleSet, StandIn, merge_features};
pub use keys::{Mention, key_texts, mention};
pub use kind::Kind;
pub use node::NodeFacts;
pub use quantity::Quantity;
pub use room::{NoRoom, Room};
pub use selector::LabelSelector;

/// The former name of [`FeatureReport`].
#[deprecated(note = "renamed to `FeatureReport`")]
pub type Report = FeatureReport;
