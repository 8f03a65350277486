//! The values that built-in elements can have.

use crate::{FeatureInfo, SourceName};

/// What nodes report as one element's value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Values {
    /// One of these.
    OneOf(Vec<&'static str>),
    /// An integer in decimal digits, without a unit or leading zeros.
    Integer,
}

impl Values {
    pub(crate) fn one_of(values: &[&'static str]) -> Self {
        Self::OneOf(values.to_vec())
    }

    pub(crate) fn boolean() -> Self {
        Self::one_of(&["true", "false"])
    }
}

impl FeatureInfo {
    /// The values of an element, unless the host chooses them freely.
    pub fn values(&self, element: &str) -> Option<Values> {
        (SourceName::of_feature(self.name)?.descriptor().values)(self.name, element)
    }
}
