//! Why a command could not run.

use std::io;
use std::path::PathBuf;

/// Each of these gives exit code 2.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error("{path}: cannot be read: {cause}")]
    Path { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Config(#[from] nfd_yaml::Error),
    #[error("standard input can be read only once; give a file for the rest")]
    StdinTwice,
    #[error("found no {wanted} in {paths}: {cause}")]
    NothingFound { wanted: &'static str, paths: String, cause: String },
    #[error("some of the rules cannot be read, so a preview would be incomplete")]
    RulesLeftOut,
    #[error("the files say nothing of node {node:?}, only of {known}")]
    NodeNotInFiles { node: String, known: String },
    #[error(
        "{0:?} is neither a node nor KIND/NAME of a pod, DaemonSet, Deployment, StatefulSet, CronJob or Job"
    )]
    Subject(String),
    #[error("{0} goes only with a node")]
    OnlyForNodes(&'static str),
    #[error("no node or feature {0:?} found")]
    NoNodeOrFeature(String),
    #[error("--names goes only with a feature, and without a node")]
    NamesNeedFeature,
    #[error("only inventory writes csv")]
    NoCsv,
    #[error("no node has the label {0}")]
    NoPool(String),
    #[error("there is no node whose features are known")]
    NoMachines,
    #[error("no worker has published the features of node {0:?}")]
    NoReport(String),
    #[error("{path} holds more than one node; --node picks from {known}")]
    WhichNode { path: String, known: String },
    #[error("{path} holds more than one worker's report of node {node:?}; give a file with one")]
    SeveralReports { path: String, node: String },
    #[error("cannot prepare for network requests: {0}")]
    Runtime(io::Error),
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))]
    Several(Vec<Error>),
    #[error(transparent)]
    Connect(#[from] nfd_api::ConnectError),
    #[error(transparent)]
    Inspect(#[from] nfd_inspect::Error),
}
