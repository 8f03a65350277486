//! Running cargo, and finding what it built.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use nfd_tests::{output, repository, run};

use crate::packages::conda;

/// cargo, at the root of the checkout.
pub fn command() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // `cargo run` set these for us. Build scripts watch them, and would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo.current_dir(repository());
    cargo
}

/// cargo's target folder, of which this program is `PROFILE/xtask`.
pub fn target() -> PathBuf {
    let this = env::current_exe().unwrap_or_default();
    this.ancestors().nth(2).map_or_else(|| repository().join("target"), PathBuf::from)
}

/// How programs are built.
#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    Debug,
    Release,
}

/// Builds programs, unless `NFD_BIN` has them, and returns the folder that they are in.
pub fn build(programs: &[impl AsRef<str>], profile: Profile) -> Result<PathBuf> {
    if let Some(folder) = env::var_os("NFD_BIN") {
        return Ok(repository().join(folder));
    }
    let (flags, folder): (&[&str], _) = match profile {
        Profile::Debug => (&[], "debug"),
        Profile::Release => (&["--release", "--locked"], "release"),
    };
    let packages = programs.iter().flat_map(|program| ["--package", program.as_ref()]);
    let folder = target().join(folder);
    run(command().arg("build").args(flags).args(packages))?;
    Ok(folder)
}

/// Has cargo use conda-forge's compiler, if the installed one has no standard library for `target`.
pub fn provide_standard_library(cargo: &mut Command, target: &str) -> Result<()> {
    if !has_standard_library(target)? {
        let library = format!("rust-std-{target}={}", env!("CARGO_PKG_RUST_VERSION"));
        let toolchain = conda::environment("rust-cross", &[conda::RUST, &library])
            .with_context(|| format!("or run `rustup target add {target}`"))?;
        cargo.env("RUSTC", toolchain.join("bin/rustc"));
    }
    Ok(())
}

fn has_standard_library(target: &str) -> Result<bool> {
    let mut rustc = Command::new("rustc");
    rustc.args(["--print=target-libdir", "--target", target]).current_dir(repository());
    Ok(Path::new(output(&mut rustc)?.trim()).is_dir())
}
