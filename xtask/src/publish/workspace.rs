//! Which crates are published, and in what order.

use std::path::Path;

use anyhow::{Context, Result, bail};
use nfd_tests::output;
use serde::Deserialize;

use crate::cargo;

/// What is read of `cargo metadata`.
#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Package>,
}

#[derive(Debug, Deserialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub description: Option<String>,
    /// The registries that it may go to; `None` means all.
    publish: Option<Vec<String>>,
    metadata: Option<Metadata>,
    dependencies: Vec<Dependency>,
}

#[derive(Debug, Deserialize)]
struct Metadata {
    release: Option<Release>,
}

#[derive(Debug, Deserialize)]
struct Release {
    publish: bool,
}

#[derive(Debug, Deserialize)]
struct Dependency {
    name: String,
    req: String,
    path: Option<String>,
}

impl Package {
    fn is_published(&self) -> bool {
        let release = self.metadata.as_ref().and_then(|metadata| metadata.release.as_ref());
        release.is_none_or(|release| release.publish)
            && self.publish.as_ref().is_none_or(|registries| !registries.is_empty())
    }

    /// The members that have to be there before it. Cargo drops a dev-dependency without a version.
    fn needs(&self) -> impl Iterator<Item = &str> {
        let members = self.dependencies.iter().filter(|one| one.path.is_some() && one.req != "*");
        members.map(|one| one.name.as_str())
    }
}

/// The crates to publish, each after all that it needs.
pub fn in_order(manifest: &Path) -> Result<Vec<Package>> {
    let mut metadata = cargo::command();
    metadata.args(["metadata", "--no-deps", "--format-version=1", "--manifest-path"]).arg(manifest);
    let workspace: Workspace =
        serde_json::from_str(&output(&mut metadata)?).context("cannot read cargo's metadata")?;

    let mut left = Vec::from_iter(workspace.packages.into_iter().filter(Package::is_published));
    let mut ordered: Vec<Package> = Vec::new();
    while !left.is_empty() {
        let is_there = |name: &str| ordered.iter().any(|package| package.name == name);
        let Some(next) = left.iter().position(|package| package.needs().all(is_there)) else {
            let lacks = left.iter().map(|package| {
                let missing = Vec::from_iter(package.needs().filter(|name| !is_there(name)));
                format!("{} needs {}", package.name, missing.join(" and "))
            });
            bail!("a dependency is not published: {}", Vec::from_iter(lacks).join("; "));
        };
        ordered.push(left.remove(next));
    }
    Ok(ordered)
}

#[test]
fn our_crates_can_be_published_and_a_readme_installs_no_other() -> Result<()> {
    let root = nfd_tests::repository();
    let packages = in_order(&root.join("Cargo.toml"))?;
    let is_published = |name: &str| packages.iter().any(|package| package.name == name);
    let names = ["nfd-rules", "kubectl-nfd", "nfd", "nfd-tests", "xtask"];
    assert_eq!(names.map(is_published), [true, true, false, false, false]);

    for program in std::fs::read_dir(root.join("bins"))? {
        let readme = std::fs::read_to_string(program?.path().join("README.md")).unwrap_or_default();
        let installs =
            readme.lines().filter_map(|line| line.strip_prefix("cargo install --locked "));
        for name in installs.filter(|rest| !rest.starts_with("--")) {
            assert!(is_published(name), "a README installs {name}, which is not ours");
        }
    }
    Ok(())
}
