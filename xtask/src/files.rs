//! The scripts and settings in `xtask/files`, which go into images and guests.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use nfd_tests::{output, repository};

pub fn folder(name: &str) -> PathBuf {
    repository().join("xtask/files").join(name)
}

/// Lays what is in one folder over another, with its links and modes.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    output(Command::new("cp").args(["-aT", "--no-preserve=ownership"]).arg(from).arg(to)).map(drop)
}
