//! How a master is set up.

/// What is fixed for as long as a master runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Watch NodeFeatures. On by default.
    pub node_features: bool,
    /// Watch NodeFeatureRules. On by default.
    pub rules: bool,
    /// Fill in NodeFeatureGroups.
    pub groups: bool,
    /// Workers may report through a [`Reporter`](crate::Reporter), so a node without a NodeFeature keeps what it has
    /// until it reports.
    pub serves_grpc: bool,
    /// Compete for the Lease, under a name that starts with this one.
    pub leader_election: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            node_features: true,
            rules: true,
            groups: false,
            serves_grpc: false,
            leader_election: None,
        }
    }
}
