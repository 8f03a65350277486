//! One end-to-end suite, and three ways to get a cluster for it.

mod clients;
mod container;
mod guests;
mod images;
mod kind;
mod kubelet;
mod node_watch;
mod nodes;
mod objects;
mod real_nodes;
mod suite;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use nfd_tests::tools::{KUBE_CONTROLLER_MANAGER, KUBE_SCHEDULER};
use nfd_tests::{ControlPlane, Process, Scratch};

use self::clients::Clients;
use self::guests::Guests;
use self::images::{IMAGE, Images};
use self::kind::Kind;
use self::kubelet::Kubelet;
use crate::cargo::Profile;
use crate::dist;
use crate::step::step;

/// Runs the suite on the cluster of the current context, which has to be able to pull `image`.
pub fn current(image: &str) -> Result<()> {
    suite::run(&Clients::new(None)?, image, None)
}

/// Builds the image, and runs the suite on a new kind cluster of three nodes.
pub fn kind(flags: &[&str]) -> Result<()> {
    let images = Images::from_flags(flags)?;
    let image = images.build()?;
    let kind = step("create the cluster", || Kind::create(images.node))?;
    kind.load(image)?;
    suite::run(&Clients::new(Some(kind.kubeconfig()))?, image, Some(&kind))
}

/// Builds the image, and runs the suite on a control plane on loopback with two emulated nodes.
pub fn guests(flags: &[&str]) -> Result<()> {
    let images = Images::from_flags(flags)?;
    ensure!(
        images.node.is_none(),
        "--node-image is for --kind; guests are assembled from packages"
    );
    let image = images.build()?;
    // A node's address is its guest's own. With none of this type, the server never calls a kubelet.
    let plane = ControlPlane::start_with(&["--kubelet-preferred-address-types=ExternalDNS"])?;
    let _controllers = start_controllers(&plane)?;
    let guests = step("boot the nodes", || Guests::start(&plane, image))?;

    let clients = Clients::new(Some(plane.admin_kubeconfig()))?;
    suite::run(&clients, image, Some(&guests))
}

/// Runs the suite on a control plane on loopback, with a stand-in for the kubelets.
pub fn local() -> Result<()> {
    let roots = Scratch::new()?;
    let image = roots.path().join("image");
    dist::assemble(&image, Profile::Debug)?;
    container::probe(&image).context(
        "cannot run a program in the image's root; this needs root, or unprivileged user namespaces",
    )?;

    eprintln!(
        "Starting etcd, kube-apiserver, the controller manager and the scheduler on loopback"
    );
    let plane = ControlPlane::start()?;
    let _controllers = start_controllers(&plane)?;
    for node in ["node-1", "node-2", "node-3"] {
        plane.add_node(node);
    }

    let clients = Clients::new(Some(plane.admin_kubeconfig()))?;
    let mut kubelet = Kubelet::new(&plane, &image);
    std::thread::scope(|scope| {
        let suite = scope.spawn(|| suite::run(&clients, IMAGE, None));
        while !suite.is_finished() {
            if let Err(error) = kubelet.tick() {
                eprintln!("the stand-in for the kubelet will try again: {error:#}");
            }
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        suite.join().unwrap_or_else(|_| Err(anyhow!("the suite failed")))
    })
    .inspect_err(|_| eprintln!("{}", kubelet.logs()))
}

/// The scheduler and the controller manager.
fn start_controllers(plane: &ControlPlane) -> Result<[Process; 2]> {
    let kubeconfig = plane.admin_kubeconfig();
    let start = |program: PathBuf, flags: &[&str]| {
        let mut command = Command::new(program);
        command.current_dir(plane.files().path()).env_clear().args(flags);
        command.args(["--leader-elect=false", "--secure-port=0", "--kubeconfig"]).arg(&kubeconfig);
        Process::spawn(command, plane.files().path())
    };
    let scheduler = start(KUBE_SCHEDULER.path()?, &[])?;
    let controllers = start(
        KUBE_CONTROLLER_MANAGER.path()?,
        &[
            // It would declare the stand-in's Nodes dead, since they send no heartbeats.
            "--controllers=*,-node-lifecycle-controller",
            "--service-account-private-key-file=accounts.key",
            "--root-ca-file=serving.crt",
            "--flex-volume-plugin-dir=volume-plugins",
        ],
    )?;
    Ok([scheduler, controllers])
}
