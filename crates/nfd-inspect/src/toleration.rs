//! A pod's toleration of taints.

use std::fmt;

use nfd_rules::Taint;
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
    toleration_seconds: Option<i64>,
}

impl Toleration {
    pub(crate) fn key(&self) -> &str {
        &self.key
    }

    /// After how long it runs out, if it does.
    pub(crate) fn seconds(&self) -> Option<i64> {
        self.toleration_seconds
    }

    pub(crate) fn matches(&self, taint: &Taint) -> bool {
        (self.key.is_empty() || self.key == taint.key)
            && (self.effect.is_empty() || self.effect == taint.effect.as_str())
            && (self.operator == "Exists" || self.value == taint.value)
    }

    /// One that runs out only puts the eviction off, so it does not count.
    pub(crate) fn covers(&self, taint: &Taint) -> bool {
        self.matches(taint) && self.toleration_seconds.is_none()
    }
}

/// Prints as a taint does, and then for how long it holds.
impl fmt::Display for Toleration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key)?;
        for (sign, part) in [('=', &self.value), (':', &self.effect)] {
            if !part.is_empty() {
                write!(f, "{sign}{part}")?;
            }
        }
        self.toleration_seconds.iter().try_for_each(|seconds| write!(f, " for {seconds}s"))
    }
}
