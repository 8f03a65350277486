//! `cargo xtask pack`, on small stand-ins for the tools.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use anyhow::Result;
use nfd_tests::{Scratch, items, output, text};
use serde_json::Value;
use sha2::{Digest, Sha256};

const HOMEPAGE: &str = "https://example.com/nfd";

/// The same program for every tool and platform, linked with this option.
fn built(linking: &str) -> Result<Scratch> {
    let folder = Scratch::new()?;
    folder.write("main.c", "void _start(void) {}");
    output(Command::new("cc").args([linking, "-nostdlib", "main.c"]).current_dir(folder.path()))?;
    let program = fs::read(folder.path().join("a.out"))?;
    for platform in ["linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64", "windows-amd64"]
    {
        for name in ["kubectl-nfd", "kubectl-nfd.exe", "nfd"] {
            folder.write(&format!("{platform}/{name}"), &program);
        }
    }
    Ok(folder)
}

fn pack(folder: &Scratch) -> Result<String> {
    let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
    output(xtask.args(["pack", ".", "assets", HOMEPAGE]).current_dir(folder.path()))
}

#[test]
fn the_krew_manifest_leads_to_a_program_in_each_archive() -> Result<()> {
    let folder = built("-static")?;
    pack(&folder)?;
    let assets = folder.path().join("assets");
    let manifest = nfd_yaml::Yaml::parse("krew", fs::read(assets.join("krew-nfd.yaml"))?)?;
    let spec = &manifest.read::<Value>()?.value["spec"];
    let version = concat!("v", env!("CARGO_PKG_VERSION"));
    assert_eq!((text(&spec["version"]), text(&spec["homepage"])), (version, HOMEPAGE));

    let mut archives = BTreeSet::new();
    for platform in items(&spec["platforms"]) {
        let labels = &platform["selector"]["matchLabels"];
        let name =
            format!("nfd-tools-{version}-{}-{}.tar.gz", text(&labels["os"]), text(&labels["arch"]));
        assert_eq!(platform["uri"], format!("{HOMEPAGE}/releases/download/{version}/{name}"));
        let digest = Sha256::digest(fs::read(assets.join(&name))?);
        let sum: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(platform["sha256"], sum);
        // krew unpacks no links.
        let mut list = Command::new("tar");
        let entry = output(list.arg("-tvf").arg(assets.join(&name)).arg(text(&platform["bin"])))?;
        assert!(entry.starts_with("-rwxr-xr-x"), "{entry}");
        archives.insert(name);
    }
    assert_eq!(archives.len() + 1, fs::read_dir(assets)?.count());
    Ok(())
}

#[test]
fn a_linux_tool_that_needs_a_loader_is_refused() -> Result<()> {
    let refusal = format!("{:#}", pack(&built("-pie")?).unwrap_err());
    assert!(refusal.contains("linux-amd64/kubectl-nfd is not linked statically"), "{refusal}");
    Ok(())
}
