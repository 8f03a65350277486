//! The Docker engine.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use nfd_tests::{output, repository, run};

use crate::packages::conda;

pub fn command(arguments: &[&str]) -> Command {
    let mut docker = Command::new("docker");
    docker.args(arguments);
    docker
}

pub fn require() -> Result<()> {
    output(&mut command(&["info"])).context("this needs a running Docker").map(drop)
}

pub fn save(image: &str, archive: &Path) -> Result<()> {
    output(command(&["save", image, "--output"]).arg(archive)).map(drop)
}

/// Builds the Dockerfile, on its default builder image unless another is given.
pub fn build(tag: &str, builder: Option<&str>) -> Result<()> {
    // Its caches need BuildKit, which a recent client reaches only through the buildx plugin.
    let mut client = match output(&mut command(&["buildx", "version"])) {
        Ok(_) => command(&[]),
        Err(_) => {
            let buildx = conda::environment("buildx", &["docker-buildx=0.34.1"])
                .context("Docker has no buildx plugin")?;
            Command::new(buildx.join("bin/docker-buildx"))
        }
    };
    client.env("DOCKER_BUILDKIT", "1").args(["build", "--tag", tag]);
    client.args(builder.map(|image| format!("--build-arg=BUILDER={image}")));
    run(client.arg(repository()))
}
