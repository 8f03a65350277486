//! An image as the archive that `docker load` and `ctr images import` read.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use nfd_tests::{Scratch, output};
use serde::Serialize;
use serde_json::json;

use crate::docker;
use crate::packages::debian::System;

const LAYERS: [&str; 2] = ["system.tar", "overlay.tar"];

/// Debian's packages, with a folder of our files on top.
pub struct Image<'a> {
    pub system: &'a System<'a>,
    pub overlay: &'a Path,
    pub settings: Settings<'a>,
}

/// How its containers are run.
#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Settings<'a> {
    pub env: &'a [&'a str],
    pub entrypoint: &'a [&'a str],
    pub stop_signal: Option<&'a str>,
}

impl Image<'_> {
    /// Gives it to this machine's Docker.
    pub fn load(&self, name: &str) -> Result<()> {
        let work = Scratch::new()?;
        let archive = work.path().join("image.tar");
        self.write(&[format!("{name}:latest")], &archive)?;
        eprintln!("Loading {name}");
        output(docker::command(&["load", "--input"]).arg(archive)).map(drop)
    }

    pub fn write(&self, names: &[String], archive: &Path) -> Result<()> {
        let content = Scratch::new()?;
        let [system, overlay] = LAYERS.map(|layer| content.path().join(layer));
        fs::copy(self.system.archive()?, &system)?;
        pack(self.overlay, &overlay)?;

        let config = json!({
            "os": "linux",
            "architecture": output(Command::new("dpkg").arg("--print-architecture"))?.trim(),
            "config": self.settings,
            "rootfs": {"type": "layers", "diff_ids": [digest(&system)?, digest(&overlay)?]},
        });
        content.write("config.json", config.to_string());
        let manifest = json!([{"Config": "config.json", "RepoTags": names, "Layers": LAYERS}]);
        content.write("manifest.json", manifest.to_string());
        pack(content.path(), archive)
    }
}

/// As root's, for all to read, and undated, so that the same files give the same layer.
fn pack(folder: &Path, archive: &Path) -> Result<()> {
    let mut tar = Command::new("tar");
    tar.args([
        "--create",
        "--owner=0",
        "--group=0",
        "--mode=a+rX,go-w",
        "--mtime=@1",
        "--sort=name",
    ]);
    output(tar.arg("--file").arg(archive).arg(".").current_dir(folder)).map(drop)
}

fn digest(file: &Path) -> Result<String> {
    let line = output(Command::new("sha256sum").arg(file))?;
    Ok(format!("sha256:{}", line.split(' ').next().unwrap_or_default()))
}
