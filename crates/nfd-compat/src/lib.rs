//! Tells whether a container image can run on a node, from a spec of what it needs from its host.
//!
//! The check is a pure function of a [`Spec`] and a node's features. The module `registry`, behind
//! the default feature of that name, fetches an image's spec and attaches one.
//!
//! ```
//! use nfd_compat::Spec;
//! use nfd_features::{Features, FlagSet};
//!
//! let spec = Spec::parse("spec.yaml", "
//! version: v1alpha1
//! compatibilities:
//! - rules:
//!   - name: vectors
//!     matchFeatures:
//!     - {feature: cpu.cpuid, matchExpressions: {AVX2: {op: Exists}}}
//! ")?;
//! let mut features = Features::default();
//! features.flags.insert("cpu.cpuid".into(), FlagSet::from_iter(["AVX", "AVX2"]));
//!
//! assert!(spec.select(&[])?.check(&features).is_compatible());
//! # Ok::<(), nfd_compat::SpecError>(())
//! ```

mod check;
mod faults;
#[cfg(feature = "registry")]
pub mod registry;
mod report;
mod spec;
mod survey;

pub use check::Checker;
pub use faults::Fault;
pub use report::{BranchReport, Check, CompatibilityReport, Found, Matcher, RuleReport, SetReport};
pub use spec::{MAX_SPEC_BYTES, Spec, SpecError};
pub use survey::{Group, Reason, Survey};

/// The former name of [`CompatibilityReport`].
#[deprecated(note = "renamed to `CompatibilityReport`")]
pub type Report = CompatibilityReport;
