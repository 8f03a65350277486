//! What is known about a node: named features, each any mix of flags, attributes and instances.
//!
//! Sets are immutable, packed into one buffer each and shared on clone, so a fleet holds a kernel
//! config once however many nodes run that kernel. The serde form is a NodeFeature's
//! `spec.features`.
//!
//! ```
//! use nfd_features::{AttributeSet, Features, InstanceSet};
//!
//! let mut features = Features::default();
//! features.flags.insert("cpu.cpuid".into(), ["AVX", "AVX2"].into_iter().collect());
//! features.attributes.insert("kernel.version".into(), AttributeSet::from_iter([("major", "6")]));
//! features.instances.insert("pci.device".into(), InstanceSet::from_iter([[("vendor", "10de")]]));
//!
//! assert!(features.flags["cpu.cpuid"].contains("AVX2"));
//! assert_eq!(features.attributes["kernel.version"].get("major"), Some("6"));
//! ```

pub mod compact;
mod features;
mod json;
mod packed;
mod pool;
mod raw;
mod set_id;
mod sets;

pub use features::{Feature, FeatureMap, FeatureName, Features};
pub use packed::Digest;
pub use pool::{Pool, RawFeatures};
pub use sets::{AttributeSet, Attributes, FlagSet, InstanceSet};

// For the API client's quick reader.
#[doc(hidden)]
pub use raw::RAW_SET;
