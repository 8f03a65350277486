//! The images that `e2e --kind` otherwise pulls, assembled from packages.

mod archive;
mod builder;
mod control_plane;
pub mod node;

use anyhow::Result;

use crate::docker;

const BUILDER: &str = "nfd-builder";
const NODE: &str = "nfd-node";

pub fn run() -> Result<()> {
    docker::require()?;
    builder::assemble(BUILDER)?;
    node::assemble(NODE)?;
    println!("Now run: cargo xtask e2e --kind --builder-image {BUILDER} --node-image {NODE}");
    Ok(())
}
