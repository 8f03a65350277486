//! Our own programs, started as the chart starts them.

use std::env;
use std::ffi::OsStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;

use crate::{ControlPlane, NAMESPACE, Process, Relay, Role, User};
use crate::{free_port, http_get, must, repository};

/// The path of one of our programs: in the folder `NFD_BIN` if that is set, else where cargo put it.
#[track_caller]
pub fn binary(name: &str) -> PathBuf {
    let folders = match env::var_os("NFD_BIN") {
        Some(folder) => vec![repository().join(folder)],
        None => {
            let this = must(env::current_exe());
            let target = env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
            // Test executables are in `deps`, which is outside `target` under a `build-dir`.
            let beside = this.ancestors().skip(1).take(2).map(Path::to_owned);
            beside.chain([repository().join(target).join("debug")]).collect()
        }
    };
    let found = folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    must(found.with_context(|| format!("{name} is not built; `cargo xtask test` builds it")))
}

impl ControlPlane {
    /// Prepares an nfd-master.
    pub fn master(&self) -> Launch<'_> {
        self.launch("nfd-master", Role::Master).env("NODE_NAME", "control-plane")
    }

    /// Prepares the nfd-worker of a node. It reads this machine unless it gets `-host-root`.
    pub fn worker(&self, node: &str) -> Launch<'_> {
        self.launch("nfd-worker", Role::Worker).env("NODE_NAME", node)
    }

    /// Prepares an nfd-gc.
    pub fn gc(&self) -> Launch<'_> {
        self.launch("nfd-gc", Role::Gc)
    }

    /// Prepares any of our daemons, to run as a new user with `role`.
    #[track_caller]
    pub fn launch(&self, program: &str, role: Role) -> Launch<'_> {
        let mut command = Command::new(binary(program));
        command.env_clear().env("KUBERNETES_NAMESPACE", NAMESPACE);
        Launch {
            plane: self,
            command,
            role,
            user: None,
            kubeconfig: None,
            server_port: self.port(),
            port: free_port(),
        }
    }
}

/// A daemon that is yet to be started.
#[must_use = "nothing runs until `start` or `spawn`"]
pub struct Launch<'a> {
    plane: &'a ControlPlane,
    command: Command,
    role: Role,
    user: Option<User>,
    kubeconfig: Option<PathBuf>,
    server_port: u16,
    port: u16,
}

impl Launch<'_> {
    /// Adds an argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Sets a variable. Nothing is inherited from the test's own environment.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Runs it as this user.
    pub fn user(mut self, user: &User) -> Self {
        self.user = Some(user.clone());
        self
    }

    /// Gives it this kubeconfig, in place of one for its user.
    pub fn kubeconfig(mut self, path: &Path) -> Self {
        self.kubeconfig = Some(path.into());
        self
    }

    /// Has it reach the API server through a relay.
    pub fn via(mut self, relay: &Relay) -> Self {
        self.server_port = relay.port();
        self
    }

    /// Chooses its `-port`, in place of any free one.
    pub fn port(mut self, port: u16) -> Self {
        self.port = port;
        self
    }

    /// Starts it and waits until `/readyz` says that it is ready.
    #[track_caller]
    pub fn start(self) -> Daemon {
        let daemon = self.spawn();
        must(daemon.until_up(|| daemon.is_ready()));
        daemon
    }

    /// Starts it and returns at once.
    #[track_caller]
    pub fn spawn(self) -> Daemon {
        let Self { plane, mut command, role, user, kubeconfig, server_port, port } = self;
        let user = user.unwrap_or_else(|| plane.user(role));
        let users = || plane.kubeconfig(user.api().token(), server_port);
        command.arg("-kubeconfig").arg(kubeconfig.unwrap_or_else(users));
        command.args(["-bind-address=127.0.0.1", &format!("-port={port}")]);
        Daemon { process: must(Process::spawn(command, plane.files().path())), user, port }
    }
}

/// One of our daemons. It dereferences to its [`Process`].
#[must_use = "the daemon is killed when this is dropped"]
pub struct Daemon {
    process: Process,
    /// Whom it runs as, for counting its requests.
    pub user: User,
    /// Its `-port`.
    pub port: u16,
}

impl Daemon {
    /// The body of one of its pages, if it answers 200.
    pub fn page(&self, path: &str) -> Option<String> {
        let reply = http_get(&format!("http://127.0.0.1:{}{path}", self.port)).ok()?;
        (reply.status == 200).then_some(reply.body)
    }

    /// Whether `/readyz` answers 200.
    pub fn is_ready(&self) -> bool {
        self.page("/readyz").is_some()
    }

    /// The sum of a metric's series, or one series if `name` has its `{labels}` as printed.
    pub fn metric(&self, name: &str) -> Option<f64> {
        let page = self.page("/metrics")?;
        let series = page.lines().filter(|line| {
            line.strip_prefix(name).is_some_and(|rest| rest.starts_with([' ', '{']))
        });
        series.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).reduce(|a, b| a + b)
    }
}

impl Deref for Daemon {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
