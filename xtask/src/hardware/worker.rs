//! The worker: built for a guest, and started there as a pod.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nfd_tests::tools::on_path;
use nfd_tests::{ControlPlane, NAMESPACE, Role, Scratch, run, until};
use serde_json::json;

use super::machine::UPLINK_DEVICE;
use super::published::Published;
use crate::cargo::{self, Profile};
use crate::dist::{USER, place};
use crate::qemu::credentials::{authority, token};
use crate::qemu::{API_HOST, API_PORT, Architecture, Guest};

const WORKER: &str = "nfd-worker";

/// A release build, since the time that it takes is checked.
pub fn build(architecture: Architecture) -> Result<PathBuf> {
    if architecture == Architecture::of_this_machine()? {
        return Ok(cargo::build(&[WORKER], Profile::Release)?.join(WORKER));
    }
    let target = format!("{}-unknown-linux-gnu", architecture.gnu());
    let compiler = format!("{}-linux-gnu-gcc", architecture.gnu());
    let (package, debian) = (architecture.gnu().replace('_', "-"), architecture.debian());
    let compiler = on_path(&compiler).with_context(|| {
        format!("run `apt-get install gcc-{package}-linux-gnu libc6-dev-{debian}-cross`")
    })?;

    let mut build = cargo::command();
    build.args(["build", "--release", "--locked", "--package", WORKER, "--target", &target]);
    let variable = target.replace('-', "_");
    build.env(format!("CARGO_TARGET_{}_LINKER", variable.to_uppercase()), &compiler);
    build.env(format!("CC_{variable}"), &compiler);
    cargo::provide_standard_library(&mut build, &target)?;
    run(&mut build)?;
    Ok(cargo::target().join(target).join("release").join(WORKER))
}

/// The guest's /pod: the program, its config, and a token with the chart's permissions.
pub fn files(program: &Path, plane: &ControlPlane) -> Result<Scratch> {
    let files = Scratch::new()?;
    fs::copy(program, place(files.path(), &Path::new("pod/usr/bin").join(WORKER))?)
        .with_context(|| format!("cannot copy {}", program.display()))?;

    let account = "pod/var/run/secrets/kubernetes.io/serviceaccount";
    files.write(&format!("{account}/token"), token(plane.user(Role::Worker).kubeconfig())?);
    files.write(&format!("{account}/ca.crt"), authority(plane)?);
    files.write(&format!("{account}/namespace"), NAMESPACE);

    // Without the timer, only an event can bring a change. The delay is longer than a device may
    // take to appear, so a passing state that is held fails the check.
    let config = json!({"core": {"sleepInterval": "0s", "removalDelay": "4s", "ownerRefs": []}});
    files.write("pod/etc/kubernetes/node-feature-discovery/nfd-worker.conf", config.to_string());
    Ok(files)
}

/// Returns once it has published.
pub fn start(guest: &Guest, published: &Published) -> Result<()> {
    let uplink = guest.until(&format!("ls /sys/bus/pci/devices/{UPLINK_DEVICE}/virtio*/net"))?;
    let variables = format!(
        "NODE_NAME={} KUBERNETES_SERVICE_HOST={API_HOST} KUBERNETES_SERVICE_PORT={API_PORT}",
        published.node
    );
    guest.shell(&format!("{variables} /start-pod {uplink}"))?;
    until("the NodeFeature is there", || published.read().is_ok());

    let process = format!("/proc/{}", guest.shell(&format!("pidof {WORKER}"))?);
    let status = guest.shell(&format!("cat {process}/status"))?;
    for line in [format!("Uid:\t{USER}\t{USER}"), format!("CapEff:\t{:016}", 0)] {
        ensure!(status.contains(&line), "the worker lacks {line:?}:\n{status}");
    }
    let network = |process: &str| guest.shell(&format!("readlink {process}/ns/net"));
    ensure!(network(&process)? != network("/proc/1")?, "the worker is in the host's network");
    Ok(())
}
