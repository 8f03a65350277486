//! Telling an empty mount, which says nothing of the host, from a host that lacks something.
//!
//! Where a pod's `hostPath` does not exist, the container runtime mounts an empty folder, also in
//! place of a file. A mount that is turned off is not there at all, and is never empty.

use std::path::Path;

use super::{Files, Host};
use crate::error::{Error, Result};

const SYSFS: &str = "sys";

/// What it means that a path in sysfs is not found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sysfs {
    /// The host lacks it.
    Believed,
    /// Nothing.
    Empty,
}

impl Sysfs {
    pub(super) fn check(self, path: &Path) -> Result<()> {
        match self {
            Self::Empty if path.starts_with(SYSFS) => Err(Error::empty_mount(SYSFS)),
            Self::Empty | Self::Believed => Ok(()),
        }
    }
}

impl Host {
    /// If sysfs is empty, the same host, on which every read of sysfs fails.
    pub(crate) fn with_empty_sysfs(&self) -> Option<Self> {
        self.is_empty_folder(SYSFS).then(|| Self { sysfs: Sysfs::Empty, ..self.clone() })
    }

    /// Fails for the first of these mounts that is an empty folder.
    pub(crate) fn check_mounts(&self, mounts: &[&str]) -> Result<()> {
        let empty = mounts.iter().find(|mount| self.is_empty_folder(mount));
        empty.map_or(Ok(()), |mount| Err(Error::empty_mount(mount)))
    }

    /// A file that is mounted by itself or with its folder, and that no host has empty.
    pub(crate) fn mounted_text(&self, folder: &str, name: &str) -> Result<Option<String>> {
        let path = format!("{folder}/{name}");
        match self.text(&path)? {
            Some(text) if text.trim().is_empty() => Err(Error::empty_mount(&path)),
            Some(text) => Ok(Some(text)),
            None => self.check_mounts(&[&path, folder]).map(|()| None),
        }
    }

    fn is_empty_folder(&self, path: &str) -> bool {
        let path = Path::new(path);
        let is_empty = match &*self.files {
            Files::Disk(disk) => self.watched(path, || disk.is_empty(path)),
            Files::Memory(tree) => tree.list(path).map(|entries| entries.is_empty()),
        };
        is_empty.unwrap_or(false)
    }
}
