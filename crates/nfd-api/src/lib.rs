//! Node Feature Discovery's custom resources, and a Kubernetes client made for them.
//!
//! Every request has a deadline and none is retried behind the caller's back. Lists and watches are
//! decoded item by item as the bytes arrive, so a fleet's NodeFeatures never sit in memory as JSON.
//!
//! Without the default feature `client`, the crate is only [`Decoder`] and [`Meta`], and needs
//! neither kube nor tokio.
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

#![cfg_attr(not(feature = "client"), allow(dead_code, reason = "only the client uses it"))]

#[cfg(feature = "client")]
mod admission;
#[cfg(feature = "client")]
mod backoff;
#[cfg(feature = "client")]
mod bearer;
#[cfg(feature = "client")]
mod client;
#[cfg(feature = "client")]
mod connect;
#[cfg(feature = "client")]
mod connections;
#[cfg(feature = "client")]
mod crds;
mod decode;
#[cfg(feature = "client")]
mod decoders;
#[cfg(feature = "client")]
mod error;
mod extent;
#[cfg(feature = "client")]
mod form;
#[cfg(feature = "client")]
mod guard_status;
#[cfg(feature = "client")]
mod list;
#[cfg(feature = "client")]
mod list_reader;
mod meta;
#[cfg(feature = "client")]
mod narrow;
#[cfg(feature = "client")]
mod path;
#[cfg(feature = "client")]
mod plugin;
#[cfg(feature = "client")]
mod proxy;
#[cfg(feature = "client")]
mod resources;
#[cfg(feature = "client")]
mod route;
#[cfg(feature = "client")]
mod sets;
mod skim;
#[cfg(feature = "client")]
mod tls_advice;
#[cfg(feature = "client")]
mod unknown_fields;
#[cfg(feature = "client")]
mod watch;
#[cfg(feature = "client")]
mod watch_reader;
#[cfg(test)]
#[cfg(feature = "client")]
mod watch_tests;
#[cfg(feature = "client")]
mod writer;

#[cfg(feature = "client")]
pub use admission::WithinRoom;
#[cfg(feature = "client")]
pub use backoff::{Backoff, Outage, jittered};
#[cfg(feature = "client")]
pub use client::Client;
#[cfg(feature = "client")]
pub use connect::ConnectError;
#[cfg(feature = "client")]
pub use crds::{crds, set_crd};
pub use decode::{DecodeError, Decoder, MetaDecoder};
#[cfg(feature = "client")]
pub use decoders::{
    Exclusion, GroupDecoder, NodeFeatureDecoder, NodeFeatureObject, RuleDecoder, RulesObject,
};
#[cfg(feature = "client")]
pub use error::Error;
#[cfg(feature = "client")]
pub use form::{Form, WANTS_COMPACT};
#[cfg(feature = "client")]
pub use guard_status::{GuardStatus, Hit, Hold, Item, LastGood};
pub use meta::{Meta, Owner};
#[cfg(feature = "client")]
pub use narrow::NarrowDecoder;
#[cfg(feature = "client")]
pub use path::{
    ApiPath, EVENTS, LEASES, NAMESPACES, NODE_FEATURE_GROUPS, NODE_FEATURE_RULES,
    NODE_FEATURE_SETS, NODE_FEATURES, NODE_TOPOLOGIES, NODES, PODS,
};
#[cfg(feature = "client")]
pub use resources::{
    API_VERSION, Condition, ConditionStatus, GROUP, GroupNode, GroupSpec, GroupStatus, NodeFeature,
    NodeFeatureGroup, NodeFeatureRule, NodeFeatureSet, NodeFeatureSpec, RuleSpec, RuleStatus,
    SetSpec,
};
#[cfg(feature = "client")]
pub use sets::{SIGN, SetError, StoredSet};
#[cfg(feature = "client")]
pub use watch::{Event, Watcher};
#[cfg(feature = "client")]
pub use writer::{Ownership, Writer};

// For the benchmarks, which decode without a server.
#[doc(hidden)]
#[cfg(feature = "client")]
pub use {
    list_reader::ListReader,
    watch_reader::{Change, WatchReader},
};
