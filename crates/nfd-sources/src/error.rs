//! Why something could not be read.

use std::io;
use std::path::{Path, PathBuf};

/// A failure to read part of a host. Finding nothing is never one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder exists but cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file is larger than its kind may be.
    #[error("{} is larger than the limit of {limit} bytes", path.display())]
    TooLarge {
        /// The file.
        path: PathBuf,
        /// The most it may hold, in bytes.
        limit: usize,
    },
    /// A file does not hold what its kind should.
    #[error("{}: {problem}", path.display())]
    Malformed {
        /// The file.
        path: PathBuf,
        /// What is wrong, and where.
        problem: String,
    },
    /// A part of the host that a pod mounts is there, but has nothing in it.
    #[error("the host's {} is empty, so what it last gave is kept; is it mounted?", path.display())]
    EmptyMount {
        /// Its path on the host.
        path: PathBuf,
    },
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn read(path: impl AsRef<Path>, cause: io::Error) -> Self {
        Self::Read { path: Path::new("/").join(path), cause }
    }

    pub(crate) fn too_large(path: &Path, limit: usize) -> Self {
        Self::TooLarge { path: Path::new("/").join(path), limit }
    }

    pub(crate) fn empty_mount(path: &str) -> Self {
        Self::EmptyMount { path: Path::new("/").join(path) }
    }

    pub(crate) fn malformed(path: impl AsRef<Path>, problem: impl ToString) -> Self {
        Self::Malformed { path: Path::new("/").join(path), problem: problem.to_string() }
    }
}
