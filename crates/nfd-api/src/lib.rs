//! Node Feature Discovery's custom resources, and a Kubernetes client made for them.
//!
//! Every request has a deadline and none is retried behind the caller's back. Lists and watches are
//! decoded item by item as the bytes arrive, so a fleet's NodeFeatures never sit in memory as JSON.
//!
//! ```no_run
//! use nfd_api::{Client, NODE_FEATURES, NodeFeatureDecoder};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::connect(None, None).await?;
//! let mut decoder = NodeFeatureDecoder::default();
//! let mut objects = client.list(&NODE_FEATURES, &mut decoder).await?;
//! client.resolve(&mut objects, &decoder.0).await?; // for those in the compact form
//! for object in objects {
//!     println!("{:?}: {} labels", object.node, object.report?.labels.len());
//! }
//! # Ok(())
//! # }
//! ```

mod admission;
mod backoff;
mod bearer;
mod client;
mod connect;
mod connections;
mod crds;
mod decode;
mod decoders;
mod error;
mod extent;
mod guard_status;
mod list;
mod list_reader;
mod meta;
mod narrow;
mod path;
mod plugin;
mod proxy;
mod resources;
mod route;
mod sets;
mod skim;
mod tls_advice;
mod unknown_fields;
mod watch;
mod watch_reader;
#[cfg(test)]
mod watch_tests;
mod writer;

pub use admission::WithinRoom;
pub use backoff::{Backoff, Outage, jittered};
pub use client::Client;
pub use connect::ConnectError;
pub use crds::{crds, set_crd};
pub use decode::{DecodeError, Decoder, MetaDecoder};
pub use decoders::{
    Exclusion, GroupDecoder, NodeFeatureDecoder, NodeFeatureObject, RuleDecoder, RulesObject,
};
pub use error::Error;
pub use guard_status::{GuardStatus, Hit, Hold, Item, LastGood};
pub use meta::{Meta, Owner};
pub use narrow::NarrowDecoder;
pub use path::{
    ApiPath, EVENTS, LEASES, NAMESPACES, NODE_FEATURE_GROUPS, NODE_FEATURE_RULES,
    NODE_FEATURE_SETS, NODE_FEATURES, NODE_TOPOLOGIES, NODES, PODS,
};
pub use resources::{
    API_VERSION, Condition, ConditionStatus, GROUP, GroupNode, GroupSpec, GroupStatus, NodeFeature,
    NodeFeatureGroup, NodeFeatureRule, NodeFeatureSet, NodeFeatureSpec, RuleSpec, RuleStatus,
    SetSpec,
};
pub use sets::{Form, SIGN, SetError, StoredSet, WANTS_COMPACT};
pub use watch::{Event, Watcher};
pub use writer::{Ownership, Writer};

// For the benchmarks, which decode without a server.
#[doc(hidden)]
pub use {
    list_reader::ListReader,
    watch_reader::{Change, WatchReader},
};
