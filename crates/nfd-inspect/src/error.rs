//! Why a question cannot be answered.

/// Why a question has no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Something that the answer rests on could not be read.
    #[error(transparent)]
    Api(#[from] nfd_api::Error),
    /// The given master config cannot be read.
    #[error(transparent)]
    ConfigFile(#[from] nfd_yaml::Error),
    /// No master would start with the given config.
    #[error(transparent)]
    Config(#[from] nfd_controller::ConfigError),
    /// There is no such node.
    #[error("node {0:?} not found")]
    NoNode(String),
    /// There is no such rule object.
    #[error("NodeFeatureRule {0:?} not found")]
    NoRules(String),
    /// There is no such feature.
    #[error("no feature {0:?} found")]
    NoFeature(String),
    /// The node's NodeFeature is compact, and its sets cannot be had.
    #[error("the features of node {node} are unknown: {cause}")]
    UnknownFeatures {
        /// The node.
        node: String,
        /// What is missing.
        cause: nfd_api::DecodeError,
    },
    /// The master would not read this object.
    #[error("a master would not read {0}: {1}")]
    NoRoom(String, nfd_policy::NoRoom),
    /// There is no such group.
    #[error("NodeFeatureGroup {0:?} not found")]
    NoGroup(String),
    /// No label, resource or taint can have this key.
    #[error("{0:?} is no key: {1}")]
    Key(String, String),
    /// The object that was asked about does not decode.
    #[error("{0}")]
    Unreadable(String),
    /// Too many nodes are behind too many values.
    #[error("that would be over a million names; ask for one element, as in {0}.NAME")]
    TooManyNames(String),
}
