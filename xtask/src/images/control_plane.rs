//! The images that kubeadm asks for, as one archive for containerd.
//!
//! They bear the official names, so they are kept out of this machine's Docker.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use nfd_tests::{Scratch, output, repository};

use super::archive::{Image, Settings};
use crate::dist::place;
use crate::packages::debian::{Setup, System};

const BASE: System = System {
    name: "control-plane",
    setup: Setup::Extracted,
    architecture: None,
    packages: &["busybox", "etcd-server", "iptables"],
};
const PROGRAMS: [&str; 4] =
    ["kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler"];

/// Writes one image under all their names, since each pod names its program.
pub fn write(programs: &Path, version: &str, archive: &Path) -> Result<()> {
    let mut kubeadm = Command::new(programs.join("kubeadm"));
    let list = output(kubeadm.args(["config", "images", "list", "--kubernetes-version", version]))?;
    // The cluster has no DNS, and the node has a pause image of its own.
    let names =
        list.lines().filter(|name| !name.contains("/coredns:") && !name.contains("/pause:"));
    let names: Vec<_> = names.map(str::to_owned).collect();
    let settings = Settings { env: &["PATH=/usr/local/bin:/usr/bin"], ..Settings::default() };
    Image { system: &BASE, overlay: overlay(programs)?.path(), settings }.write(&names, archive)
}

fn overlay(programs: &Path) -> Result<Scratch> {
    let overlay = Scratch::new()?;
    let at = |name: &str| place(overlay.path(), &Path::new("/usr/local/bin").join(name));
    for name in PROGRAMS {
        fs::copy(programs.join(name), at(name)?).with_context(|| format!("cannot copy {name}"))?;
    }
    fs::copy(repository().join("xtask/files/etcd"), at("etcd")?)?;
    // The package's scripts would have made these.
    for family in ["iptables", "ip6tables"] {
        for suffix in ["", "-restore", "-save"] {
            symlink("/usr/sbin/xtables-nft-multi", at(&format!("{family}{suffix}"))?)?;
        }
    }
    Ok(overlay)
}
