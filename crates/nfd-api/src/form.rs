//! Whether a NodeFeature is plain or compact.

use nfd_features::AttributeSet;
use nfd_features::compact::{Partial, is_compact};
use nfd_policy::FeatureReport;

use crate::Meta;

/// On a NodeFeature, the annotation that says that its worker has `core.compactFeatures` on.
pub const WANTS_COMPACT: &str = "nfd.node.kubernetes.io/worker.compact-features";

/// How a NodeFeature holds its large sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// In itself.
    Plain,
    /// In itself, although its worker would rather refer to them.
    PlainForNow,
    /// In NodeFeatureSets.
    Compact,
}

impl Form {
    pub(crate) fn of(meta: &Meta, report: Option<&FeatureReport>) -> Self {
        if report.is_some_and(|report| is_compact(&report.features)) {
            Self::Compact
        } else if meta.annotations.get(WANTS_COMPACT).is_some() {
            Self::PlainForNow
        } else {
            Self::Plain
        }
    }
}

/// What a compact object says, while some of its sets are missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Unresolved {
    pub(crate) features: Partial,
    pub(crate) labels: AttributeSet,
}
