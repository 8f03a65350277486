//! The settings that a decision is made under.

use std::collections::BTreeSet;
use std::sync::Arc;

use nfd_policy::Config;

/// The config, and the namespaces that it selects if it does not take all.
#[derive(Clone, PartialEq)]
pub(super) struct Policy {
    pub(super) config: Arc<Config>,
    pub(super) namespaces: Option<Arc<BTreeSet<String>>>,
    /// How many nodes share `limits.bytesPerFleet`.
    pub(super) sharers: usize,
}
