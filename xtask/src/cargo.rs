//! Running cargo, and finding what it built.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use nfd_tests::{repository, run};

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
