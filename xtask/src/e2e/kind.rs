//! A kind cluster, and what can be done to its nodes.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use nfd_tests::tools::KIND;
use nfd_tests::{Scratch, output, repository, run};

use super::nodes::Nodes;
use crate::docker;

/// A cluster that is deleted on drop, and that stays out of the user's kubeconfig.
pub struct Kind {
    program: PathBuf,
    files: Scratch,
}

impl Kind {
    pub fn create(node_image: Option<&str>) -> Result<Self> {
        let kind = Self { program: KIND.path()?, files: Scratch::new()? };
        let mut create = kind.command(&["create", "cluster", "--wait=5m"]);
        create.arg("--config").arg(repository().join("xtask/files/kind.yaml"));
        run(create.args(node_image.map(|image| format!("--image={image}"))))?;
        Ok(kind)
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.files.path().join("kubeconfig")
    }

    /// Copies an image from Docker to every node.
    pub fn load(&self, image: &str) -> Result<()> {
        // `kind load docker-image` needs crictl on the nodes, which Debian does not have.
        let archive = self.files.path().join("image.tar");
        docker::save(image, &archive)?;
        run(self.command(&["load", "image-archive"]).arg(archive))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut kind = Command::new(&self.program);
        kind.args(arguments).arg(format!("--name=nfd-e2e-{}", std::process::id()));
        kind.env("KUBECONFIG", self.kubeconfig());
        kind
    }
}

impl Nodes for Kind {
    fn shell(&self, node: &str, script: &str) -> Result<String> {
        let printed = output(&mut docker::command(&["exec", node, "sh", "-euc", script]));
        Ok(printed.with_context(|| format!("on {node}: {script}"))?.trim().to_owned())
    }

    fn cut_power(&self, node: &str) -> Result<()> {
        output(&mut docker::command(&["stop", "-t", "0", node])).map(drop)
    }

    fn power_on(&self, node: &str) -> Result<()> {
        output(&mut docker::command(&["start", node])).map(drop)
    }
}

impl Drop for Kind {
    fn drop(&mut self) {
        let _ = run(&mut self.command(&["delete", "cluster"]));
    }
}
