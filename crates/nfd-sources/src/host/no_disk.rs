//! In place of `disk.rs` on other systems than Linux, where no host is read from the disk.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::entry::{Entry, Stamp};

#[derive(Debug)]
pub(super) enum Disk {}

impl Disk {
    pub(super) fn folder(_: &Path) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "this takes Linux; use a snapshot"))
    }

    pub(super) fn detect(root: &Path) -> io::Result<Self> {
        Self::folder(root)
    }

    pub(super) fn is_live(&self) -> bool {
        match *self {}
    }

    pub(super) fn real_path(&self, _: &Path) -> PathBuf {
        match *self {}
    }

    pub(super) fn file(&self, _: &Path) -> io::Result<File> {
        match *self {}
    }

    pub(super) fn check_name(&self, _: &Path) -> io::Result<()> {
        match *self {}
    }

    pub(super) fn stamp(&self, _: &Path) -> io::Result<Stamp> {
        match *self {}
    }

    pub(super) fn read_link(&self, _: &Path) -> io::Result<PathBuf> {
        match *self {}
    }

    pub(super) fn list(&self, _: &Path) -> io::Result<Vec<Entry>> {
        match *self {}
    }

    pub(super) fn is_empty(&self, _: &Path) -> io::Result<bool> {
        match *self {}
    }
}

pub(super) fn device_has_no_answer(_: &io::Error) -> bool {
    false
}
