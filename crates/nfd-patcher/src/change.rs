//! A plan's account of itself.

use std::fmt;

use nfd_policy::Kind;
use nfd_policy::names::without_prefix;

/// One item that a plan adds, changes, removes or takes over.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Change {
    /// What it is.
    pub kind: Kind,
    /// Its full name; for a taint, `key:Effect`.
    pub name: String,
    /// Its value now. That of someone else's annotation is not known.
    pub before: Option<String>,
    /// Its value afterwards.
    pub after: Option<String>,
    /// Someone else set it, and from now on it is NFD's.
    pub takes_over: bool,
}

/// Prints as `+label gpu=true`, `~label gpus=8` or `-label gpu`, without the default prefix.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = (self.kind, without_prefix(&self.name));
        let sign = if self.before.is_some() || self.takes_over { '~' } else { '+' };
        match &self.after {
            None => write!(f, "-{kind} {name}"),
            Some(value) if kind == Kind::Annotation || value.is_empty() => {
                write!(f, "{sign}{kind} {name}")
            }
            Some(value) => write!(f, "{sign}{kind} {name}={value}"),
        }
    }
}

/// A wanted item that a plan leaves as it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Skipped {
    /// What it is.
    pub kind: Kind,
    /// Its full name; for a taint, `key:Effect`.
    pub name: String,
    /// Why.
    pub reason: SkipReason,
}

/// Why a wanted item is not set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum SkipReason {
    /// Overwriting is not allowed.
    #[error("someone else set it, and restrictions.allowOverwrite is false")]
    Foreign,
    /// The eviction guard, or missing features, hold it back.
    #[error("it is held back, by the eviction guard or until the node's features are known")]
    Held,
    /// It, or its tracking entry, does not fit.
    #[error("the Node's annotations would pass the API server's limit of 256 KiB")]
    AnnotationsFull,
}
