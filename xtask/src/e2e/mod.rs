//! One end-to-end suite, and three ways to get a cluster for it.

mod clients;
mod container;
mod kubelet;
mod suite;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use nfd_tests::tools::{KIND, KUBE_CONTROLLER_MANAGER, KUBE_SCHEDULER};
use nfd_tests::{ControlPlane, Process, Scratch, output, repository, run};

use self::clients::Clients;
use self::kubelet::Kubelet;
use crate::cargo::Profile;
use crate::dist;

const IMAGE: &str = "node-feature-discovery:e2e";

pub fn docker_runs() -> bool {
    output(Command::new("docker").arg("info")).is_ok()
}

/// Runs the suite on the cluster of the current context, which has to be able to pull `image`.
pub fn current(image: &str) -> Result<()> {
    suite::run(&Clients::new(None)?, image)
}

/// Builds the image, and runs the suite on a new kind cluster of three nodes.
pub fn kind() -> Result<()> {
    run(Command::new("docker").args(["build", "--tag", IMAGE]).arg(repository()))?;
    let files = Scratch::new()?;
    let layout = "{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4, \
                  nodes: [{role: control-plane}, {role: worker}, {role: worker}]}";
    let cluster = Kind { program: KIND.path()?, kubeconfig: files.path().join("kubeconfig") };
    let mut create = cluster.command(&["create", "cluster", "--wait=5m"]);
    run(create.arg("--config").arg(files.write("kind.yaml", layout)))?;
    run(&mut cluster.command(&["load", "docker-image", IMAGE]))?;
    suite::run(&Clients::new(Some(cluster.kubeconfig.clone()))?, IMAGE)
}

/// A kind cluster that is deleted on drop, and that stays out of the user's kubeconfig.
struct Kind {
    program: PathBuf,
    kubeconfig: PathBuf,
}

impl Kind {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut kind = Command::new(&self.program);
        kind.args(arguments).arg(format!("--name=nfd-e2e-{}", std::process::id()));
        kind.env("KUBECONFIG", &self.kubeconfig);
        kind
    }
}

impl Drop for Kind {
    fn drop(&mut self) {
        let _ = run(&mut self.command(&["delete", "cluster"]));
    }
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
    let kubeconfig = plane.admin_kubeconfig();
    let start = |program: PathBuf, flags: &[&str]| {
        let mut command = Command::new(program);
        command.current_dir(plane.files().path()).env_clear().args(flags);
        command.args(["--leader-elect=false", "--secure-port=0", "--kubeconfig"]).arg(&kubeconfig);
        Process::spawn(command, plane.files().path())
    };
    let _scheduler = start(KUBE_SCHEDULER.path()?, &[])?;
    let _controllers = start(
        KUBE_CONTROLLER_MANAGER.path()?,
        &[
            // It would declare our Nodes dead, since they send no heartbeats.
            "--controllers=*,-node-lifecycle-controller",
            "--service-account-private-key-file=accounts.key",
            "--root-ca-file=serving.crt",
            "--flex-volume-plugin-dir=volume-plugins",
        ],
    )?;
    for node in ["node-1", "node-2", "node-3"] {
        plane.add_node(node);
    }

    let clients = Clients::new(Some(kubeconfig.clone()))?;
    let mut kubelet = Kubelet::new(&plane, &image);
    std::thread::scope(|scope| {
        let suite = scope.spawn(|| suite::run(&clients, IMAGE));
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
