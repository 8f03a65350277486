//! A node: systemd, containerd and a kubelet, with every image that they will run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use nfd_tests::tools::{KUBERNETES_CLIENT, KUBERNETES_SERVER};
use nfd_tests::{Scratch, output};

use super::archive::{Image, Settings};
use super::control_plane;
use crate::dist::place;
use crate::files;
use crate::packages::conda;
use crate::packages::debian::{Setup, System};

/// What holds a pod's namespaces open. It is never pulled.
const PAUSE: &str = "localhost/pause:1";
const PAUSE_SYSTEM: System =
    System { name: "pause", setup: Setup::Extracted, architecture: None, packages: &["catatonit"] };

const SYSTEM: System = System {
    name: "node",
    setup: Setup::Installed,
    architecture: None,
    packages: &[
        "containerd",
        "containernetworking-plugins",
        "iproute2",
        "iptables",
        "kmod",
        "mount",
        "procps",
        "runc",
        "systemd",
    ],
};

/// Gives Docker an image for kind, which can also be the control plane.
pub fn assemble(tag: &str) -> Result<()> {
    let overlay = Scratch::new()?;
    add_kubelet(overlay.path())?;
    for name in ["kubeadm", "kubectl"] {
        add_program(name, overlay.path())?;
    }
    let programs = programs()?;
    let version = output(Command::new(programs.join("kubeadm")).args(["version", "-o=short"]))?;
    overlay.write("kind/version", version.trim());
    control_plane::write(&programs, version.trim(), &preloaded(overlay.path(), "control-plane")?)?;

    let settings = Settings {
        env: &["container=docker", "PATH=/usr/local/bin:/usr/sbin:/usr/bin"],
        entrypoint: &["/usr/local/bin/boot"],
        // How systemd is told to shut down.
        stop_signal: Some("SIGRTMIN+3"),
    };
    Image { system: &SYSTEM, overlay: overlay.path(), settings }.load(tag)
}

/// Lays out a worker node in a folder.
pub fn unpack(root: &Path) -> Result<()> {
    files::copy(&SYSTEM.folder()?, root)?;
    add_kubelet(root)
}

/// Where to put the archive of an image that the node is to load at its first start.
pub fn preloaded(root: &Path, name: &str) -> Result<PathBuf> {
    place(root, format!("images/{name}.tar").as_ref())
}

fn add_kubelet(root: &Path) -> Result<()> {
    files::copy(&files::folder("node"), root)?;
    add_program("kubelet", root)?;
    let settings = Settings { entrypoint: &["/usr/bin/catatonit", "-P"], ..Settings::default() };
    Image { system: &PAUSE_SYSTEM, overlay: Scratch::new()?.path(), settings }
        .write(&[PAUSE.to_owned()], &preloaded(root, "pause")?)
}

fn add_program(name: &str, root: &Path) -> Result<()> {
    let to = place(root, &Path::new("usr/bin").join(name))?;
    fs::copy(programs()?.join(name), to).with_context(|| format!("cannot copy {name}")).map(drop)
}

fn programs() -> Result<PathBuf> {
    Ok(conda::environment("kubernetes", &[KUBERNETES_SERVER, KUBERNETES_CLIENT])?.join("bin"))
}
