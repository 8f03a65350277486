//! Labels, annotations, extended resources and taints.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The kinds of thing that NFD puts on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    /// A label.
    Label,
    /// An annotation.
    Annotation,
    /// An extended resource.
    ExtendedResource,
    /// A taint. Its name is `key:Effect`.
    Taint,
}

impl Kind {
    /// All four, in order.
    pub const ALL: [Kind; 4] = [Self::Label, Self::Annotation, Self::ExtendedResource, Self::Taint];
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Label => "label",
            Self::Annotation => "annotation",
            Self::ExtendedResource => "extended resource",
            Self::Taint => "taint",
        })
    }
}
