//! The worker: discovers a host, runs custom rules on what it finds, and publishes both.
//!
//! A [`Worker`] follows a host and hands each change to a [`Publisher`]. [`Discovery`] is its
//! synchronous part, which needs no cluster.
//!
//! ```
//! use nfd_agent::{Config, Discovery};
//! use nfd_sources::{Host, SourceName};
//!
//! let config = nfd_yaml::Yaml::parse("nfd-worker.conf", "
//!     core: {featureSources: [fake]}
//!     sources:
//!       custom:
//!       - labels: {example.com/big: 'true'}
//!         matchFeatures:
//!         - {feature: fake.attribute, matchExpressions: {attr_3: {op: Gt, value: 5}}}
//! ")?.read::<Config>()?.value;
//!
//! let mut discovery = Discovery::new(Host::detect()?, "node-1", &config);
//! discovery.refresh(SourceName::all());
//! let node = discovery.assemble(&discovery.found().clone());
//! assert_eq!(node.labels["example.com/big"], "true");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod config;
mod custom;
mod discovery;
mod hold;
mod metrics;
mod problems;
mod publish;
mod tracker;
mod triggers;
mod worker;

pub use config::{Config, CoreConfig, OwnerRef, SourcesConfig, UnknownOwnerRef};
pub use custom::CustomRule;
pub use discovery::{Discovery, Found};
pub use publish::{GrpcPublisher, Identity, NodeFeaturePublisher, PublishError, Publisher};
pub use worker::Worker;
