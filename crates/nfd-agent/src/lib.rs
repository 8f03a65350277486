//! The worker: discovers a host, runs custom rules on what it finds, and publishes both.
//!
//! A [`Worker`] follows a host and hands each change to a [`Publisher`]. [`Discovery`] is its
//! synchronous part, which needs no cluster and also reads snapshots on other systems than Linux.
//! Without the default feature `grpc`, the crate has no `GrpcPublisher` and needs no tonic.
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

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the worker uses it"))]

mod config;
mod custom;
mod discovery;
#[cfg(target_os = "linux")]
mod hold;
#[cfg(target_os = "linux")]
mod metrics;
mod problems;
mod publish;
#[cfg(target_os = "linux")]
mod tracker;
#[cfg(target_os = "linux")]
mod triggers;
#[cfg(target_os = "linux")]
mod worker;

pub use config::{Config, CoreConfig, OwnerRef, SourcesConfig, UnknownOwnerRef};
pub use custom::CustomRule;
pub use discovery::{Discovery, Found};
#[cfg(feature = "grpc")]
pub use publish::GrpcPublisher;
pub use publish::{Identity, NodeFeaturePublisher, PublishError, Publisher};
#[cfg(target_os = "linux")]
pub use worker::Worker;
