//! An image that can build the Dockerfile with no network: Rust, a C compiler and our dependencies.

use std::process::Command;

use anyhow::Result;
use nfd_tests::{Scratch, output};

use super::archive::{Image, Settings};
use crate::cargo;
use crate::dist::place;
use crate::packages::conda;
use crate::packages::debian::{Setup, System};

const SYSTEM: System = System {
    name: "builder",
    setup: Setup::Installed,
    architecture: None,
    packages: &["ca-certificates", "gcc", "libc6-dev"],
};

const CARGO_CONFIG: &str = r#"
net.offline = true
source.crates-io.replace-with = "vendored"
source.vendored.directory = "/opt/crates"
"#;

pub fn assemble(tag: &str) -> Result<()> {
    let overlay = Scratch::new()?;
    // The environment's own C compiler and system root are left out.
    let toolchain = conda::environment("rust", &[conda::RUST])?;
    let mut copy = Command::new("cp");
    copy.args(["--archive", "--parents", "bin/cargo", "bin/rustc", "lib"]).current_dir(toolchain);
    let rust = overlay.path().join("opt/rust");
    std::fs::create_dir_all(&rust)?;
    output(copy.arg(rust))?;

    let crates = place(overlay.path(), "/opt/crates".as_ref())?;
    output(cargo::command().args(["vendor", "--locked"]).arg(crates))?;
    overlay.write("opt/cargo/config.toml", CARGO_CONFIG);

    let env = &["PATH=/opt/rust/bin:/usr/bin", "CARGO_HOME=/opt/cargo"];
    let settings = Settings { env, ..Settings::default() };
    Image { system: &SYSTEM, overlay: overlay.path(), settings }.load(tag)
}
