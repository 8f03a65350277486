//! When the lines of feature files run out.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

/// The state of the `expiry-time` directives in feature files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Expiry {
    /// The names on lines whose time has passed.
    pub expired: BTreeSet<String>,
    /// When the next line expires, and so when to scan again.
    pub next: Option<SystemTime>,
    /// The names that only lines with a time still give, each with the last of those times.
    pub pending: BTreeMap<String, SystemTime>,
}
