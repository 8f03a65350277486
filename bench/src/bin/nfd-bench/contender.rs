//! A master under measurement: ours, or anyone's that takes upstream's flags.

use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nfd_bench::node_name;
use nfd_tests::{ControlPlane, NAMESPACE, Process, Role, User, free_port, http_get};
use serde_json::json;

/// Longer than the delay of a rule's status, so that a phase pays for its own.
const QUIET: Duration = Duration::from_secs(4);

pub struct Contender {
    pub process: Process,
    user: User,
    port: u16,
    spent: Cost,
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub cpu: Duration,
    pub requests: usize,
    pub node_writes: usize,
}

/// A user for one run of a master.
pub fn user(plane: &ControlPlane) -> User {
    let user = plane.user(Role::Master);
    let nodes = ["nodes", "nodes/status"];
    user.grant(json!([{"apiGroups": [""], "resources": nodes, "verbs": ["get", "update"]}]));
    user
}

impl Contender {
    /// Starts `program`, and says when.
    pub fn spawn(plane: &ControlPlane, program: &Path) -> Result<(Self, Instant)> {
        let (user, port) = (user(plane), free_port());
        let help = Command::new(program).arg("-h").output();
        let help = help.with_context(|| format!("cannot run {}", program.display()))?;
        let mut command = Command::new(program);
        command.env_clear().env("KUBERNETES_NAMESPACE", NAMESPACE).env("NODE_NAME", node_name(0));
        command.arg("-kubeconfig").arg(user.kubeconfig()).arg(format!("-port={port}"));
        if String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).contains("bind-address") {
            command.arg("-bind-address=127.0.0.1");
        }
        let start = Instant::now();
        let process = Process::spawn(command, plane.files().path())?;
        Ok((Self { process, user, port, spent: Cost::default() }, start))
    }

    /// Waits until it has its first lists. Upstream has no `/readyz`, and serves nothing until then.
    pub fn until_ready(&self) -> Result<()> {
        while !self.page("/readyz").is_ok_and(|reply| matches!(reply.status, 200 | 404)) {
            self.ensure_running()?;
            sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    pub fn page(&self, path: &str) -> Result<nfd_tests::Reply> {
        http_get(&format!("http://127.0.0.1:{}{path}", self.port))
    }

    /// Waits until it has come to rest, and gives what it has spent since the last time.
    pub fn settle(&mut self) -> Result<Cost> {
        let mut cpu = None;
        loop {
            self.ensure_running()?;
            let now = self.process.cpu_time();
            if cpu.replace(now).is_some_and(|before| now.saturating_sub(before) < QUIET / 200) {
                break;
            }
            sleep(QUIET);
        }
        let requests = self.user.requests();
        let writes = requests.iter().filter(|r| r.is_write() && r.resource.starts_with("nodes"));
        let (cpu, node_writes) = (cpu.unwrap_or_default(), writes.count());
        let total = Cost { cpu, requests: requests.len(), node_writes };
        let before = std::mem::replace(&mut self.spent, total);
        Ok(Cost {
            cpu: total.cpu.saturating_sub(before.cpu),
            requests: total.requests - before.requests,
            node_writes: total.node_writes - before.node_writes,
        })
    }

    fn ensure_running(&self) -> Result<()> {
        ensure!(self.process.is_running(), "the master has ended:\n{}", self.process.log());
        Ok(())
    }
}
