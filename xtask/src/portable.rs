//! Checks what has to build with less than a Linux node has.

use anyhow::{Result, ensure};
use nfd_tests::{output, repository, run};

use crate::cargo;

const LAPTOPS: [&str; 2] = ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"];

const KUBERNETES: &[&str] = &["kube", "k8s-openapi", "tokio"];
/// Crates, and what they must not bring when their default features are off.
const LEAN: [(&str, &[&str]); 8] = [
    ("nfd-sources", KUBERNETES),
    ("nfd-rules", KUBERNETES),
    ("nfd-policy", KUBERNETES),
    ("nfd-lint", KUBERNETES),
    ("nfd-template", KUBERNETES),
    ("nfd-compat", KUBERNETES),
    ("nfd-patcher", KUBERNETES),
    ("nfd-agent", &["tonic"]),
];

pub fn check() -> Result<()> {
    for (package, unwanted) in LEAN {
        check_without(package, unwanted)?;
    }
    LAPTOPS.into_iter().try_for_each(check_plugin_for)
}

fn check_without(package: &str, unwanted: &[&str]) -> Result<()> {
    let alone = ["--locked", "--no-default-features", "--package", package];
    let tree = ["tree", "--edges", "normal,build", "--prefix", "none"];
    for line in output(cargo::command().args(tree).args(alone))?.lines() {
        let name = line.split(' ').next().unwrap_or_default();
        ensure!(!unwanted.contains(&name), "{package} brings {name}");
    }
    run(cargo::command().arg("check").args(alone))
}

fn check_plugin_for(target: &str) -> Result<()> {
    let mut check = cargo::command();
    check.args(["check", "--locked", "--package", "kubectl-nfd", "--target", target]);
    cargo::provide_standard_library(&mut check, target)?;
    // A check links nothing, so the C and assembly of ring and blake3 need no tools for that system.
    check.env(format!("CC_{target}"), "true").env("CC_MASM_ASM", "true");
    check.env(format!("AR_{target}"), repository().join("xtask/empty-library.sh"));
    run(&mut check)
}
