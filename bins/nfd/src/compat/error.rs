//! Why `nfd compat` fails.

use std::io;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Spec(#[from] nfd_compat::SpecError),
    #[error(transparent)]
    Registry(#[from] nfd_compat::registry::Error),
    #[error(transparent)]
    Machine(#[from] crate::error::Error),
    #[error(transparent)]
    Connect(#[from] nfd_api::ConnectError),
    #[error(transparent)]
    Api(#[from] nfd_api::Error),
    #[error(transparent)]
    Cluster(#[from] nfd_inspect::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("expected a password or token on standard input")]
    NoSecret,
    #[error("found no node to check")]
    NoNodes,
}
