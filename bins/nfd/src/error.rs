//! Why reading a machine or writing the result fails.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Host(#[from] nfd_sources::Error),
    #[error(transparent)]
    Config(#[from] nfd_yaml::Error),
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("a snapshot is not text; give --path, or redirect the output")]
    BinaryToTerminal,
}
