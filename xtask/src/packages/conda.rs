//! Environments of conda-forge's packages.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use nfd_tests::output;
use nfd_tests::tools::on_path;

/// The workspace's minimum version, so that whatever is built with it checks that claim.
pub const RUST: &str = concat!("rust=", env!("CARGO_PKG_RUST_VERSION"));

/// The folder of an environment with these packages, each as `name=version`.
pub fn environment(name: &str, packages: &[&str]) -> Result<PathBuf> {
    super::cached(name, packages, |folder| {
        let conda = ["micromamba", "mamba", "conda"].into_iter().find_map(on_path);
        let mut create = Command::new(conda.context("put micromamba, mamba or conda on PATH")?);
        create.args(["create", "--yes", "--override-channels", "--channel", "conda-forge"]);
        output(create.arg("--prefix").arg(folder).args(packages)).map(drop)
    })
}
