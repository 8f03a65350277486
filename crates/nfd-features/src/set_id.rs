//! What names a set in the compact form, and in the pool.

use std::fmt;
use std::sync::Arc;

use crate::packed::Packed;
use crate::{AttributeSet, Digest, FeatureName, Features, FlagSet, InstanceSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Flags,
    Attributes,
    Instances,
}

impl Kind {
    pub(crate) const ALL: [Self; 3] = [Self::Flags, Self::Attributes, Self::Instances];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Flags => "flags",
            Self::Attributes => "attributes",
            Self::Instances => "instances",
        }
    }

    /// Says whether the feature was new.
    pub(crate) fn insert(
        self,
        features: &mut Features,
        name: FeatureName,
        set: Arc<Packed>,
    ) -> bool {
        match self {
            Self::Flags => features.flags.insert(name, FlagSet(set)).is_none(),
            Self::Attributes => features.attributes.insert(name, AttributeSet(set)).is_none(),
            Self::Instances => features.instances.insert(name, InstanceSet(set)).is_none(),
        }
    }

    pub(crate) fn remove(self, features: &mut Features, name: &str) {
        match self {
            Self::Flags => drop(features.flags.remove(name)),
            Self::Attributes => drop(features.attributes.remove(name)),
            Self::Instances => drop(features.instances.remove(name)),
        }
    }
}

/// A set's kind and the digest of its JSON. It prints as the name under which the set is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SetId {
    pub(crate) kind: Kind,
    pub(crate) digest: Digest,
}

impl fmt::Display for SetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.digest.as_bytes().iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
