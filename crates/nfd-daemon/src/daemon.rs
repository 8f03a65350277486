//! The entry point: a runtime, logs and signals around a daemon's work.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::CommandFactory;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde::de::DeserializeOwned;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::config::Loader;
use crate::flags::VERSION;
use crate::http::{self, Pages};
use crate::logs::Logs;
use crate::{CommonFlags, Failure, process};

/// How long work may go on after a signal: less than a pod's default grace period.
const SHUTDOWN_TIME: Duration = Duration::from_secs(20);

/// What [`run`] offers a daemon while it sets itself up.
pub struct Daemon {
    metric_prefix: String,
    bind_address: Option<IpAddr>,
    port: u16,
    logs: Logs,
    registry: Registry,
    liveness: watch::Sender<bool>,
    readiness: watch::Sender<bool>,
    shutdown: CancellationToken,
}

/// Runs `work` on a runtime of one thread, for the program whose flags are `F`.
///
/// SIGTERM and SIGINT cancel [`Daemon::shutdown`]. Work that is still running 20 seconds later, or
/// at a second signal, is dropped. An error is logged and gives exit code 1.
pub fn run<F: CommandFactory>(
    flags: &CommonFlags,
    work: impl AsyncFnOnce(Daemon) -> Result<(), Failure>,
) -> ExitCode {
    let name = F::command().get_name().to_owned();
    let mut daemon = Daemon {
        metric_prefix: name.replace('-', "_"),
        bind_address: flags.bind_address,
        port: flags.port(),
        logs: Logs::start(flags.log_format, flags.v),
        registry: Registry::default(),
        liveness: watch::Sender::new(true),
        readiness: watch::Sender::new(false),
        shutdown: CancellationToken::new(),
    };
    process::register(&mut daemon.registry, &daemon.metric_prefix);
    tracing::info!("{name} {VERSION}");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(Failure::from).and_then(|runtime| {
        let outcome = runtime.block_on(until_stopped(daemon, work));
        // A thread that hangs in a read must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn until_stopped(
    daemon: Daemon,
    work: impl AsyncFnOnce(Daemon) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (shutdown, readiness) = (daemon.shutdown(), daemon.readiness());
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut next_signal = async || {
        tokio::select! {
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
        }
    };
    let stop = async {
        let signal = next_signal().await;
        tracing::info!("stopping on {signal}");
        readiness.send_replace(false);
        shutdown.cancel();
        let _ = tokio::time::timeout(SHUTDOWN_TIME, next_signal()).await;
    };
    tokio::select! {
        outcome = work(daemon) => outcome,
        () = stop => Err("stopped before the work in hand was finished".into()),
    }
}

impl Daemon {
    /// Reads the file at `path` with `options` over it, and again whenever the file changes.
    ///
    /// `finish` applies flags and checks to each reading. An error in the first is returned; a later
    /// one is logged and leaves the config as it was. A missing file reads as an empty one.
    pub fn config<Written, Config>(
        &mut self,
        path: impl AsRef<Path>,
        options: &str,
        finish: impl Fn(Written) -> Result<Config, Failure> + Send + 'static,
    ) -> Result<watch::Receiver<Arc<Config>>, Failure>
    where
        Written: DeserializeOwned + 'static,
        Config: Send + Sync + 'static,
    {
        let in_use = self.config_gauge();
        Loader::start(path.as_ref(), None, options, finish, self.logs.clone(), in_use)
    }

    /// Like [`config`](Self::config), for a file that is in memory. `name` is for messages.
    pub fn fixed_config<Written, Config>(
        &mut self,
        name: &str,
        contents: Vec<u8>,
        options: &str,
        finish: impl Fn(Written) -> Result<Config, Failure> + Send + 'static,
    ) -> Result<watch::Receiver<Arc<Config>>, Failure>
    where
        Written: DeserializeOwned + 'static,
        Config: Send + Sync + 'static,
    {
        let in_use = self.config_gauge();
        Loader::start(name.as_ref(), Some(contents), options, finish, self.logs.clone(), in_use)
    }

    fn config_gauge(&mut self) -> Gauge {
        let in_use = Gauge::default();
        self.registry.register(
            format!("{}_config_last_reload_successful", self.metric_prefix),
            "0 while the config file is refused and an earlier one is in use",
            in_use.clone(),
        );
        in_use
    }

    /// What `/metrics` shows. It adds no prefix to names.
    pub fn registry(&mut self) -> &mut Registry {
        &mut self.registry
    }

    /// What `/healthz` shows. It starts as `true`; `false` is for what only a restart can mend.
    pub fn liveness(&self) -> watch::Sender<bool> {
        self.liveness.clone()
    }

    /// What `/readyz` shows. It starts as `false`.
    pub fn readiness(&self) -> watch::Sender<bool> {
        self.readiness.clone()
    }

    /// Cancelled on SIGTERM or SIGINT.
    pub fn shutdown(&self) -> CancellationToken {
        self.shutdown.clone()
    }

    /// Listens on a further port, and waits while it is taken. Log lines name the `purpose`.
    pub fn listen(
        &self,
        port: u16,
        purpose: &'static str,
    ) -> impl Future<Output = TcpListener> + use<> {
        http::listen(self.bind_address, port, purpose)
    }

    /// Ends the setup, and serves health and metrics on `-port` in the background.
    pub fn serve(self) {
        let port = self.port;
        self.serve_on(Some(port));
    }

    /// [`serve`](Self::serve) on another port, or on none.
    pub fn serve_on(self, port: Option<u16>) {
        self.serve_on_each(port);
    }

    /// [`serve`](Self::serve) on each of these ports.
    pub fn serve_on_each(self, ports: impl IntoIterator<Item = u16>) {
        tokio::spawn(self.pages(BTreeSet::from_iter(ports)));
    }

    /// [`serve_on_each`](Self::serve_on_each) from a thread of its own, for a daemon whose work can
    /// keep its thread for longer than a probe waits.
    pub fn serve_apart_on(self, ports: impl IntoIterator<Item = u16>) -> std::io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let pages = self.pages(BTreeSet::from_iter(ports));
        std::thread::Builder::new().name("health".into()).spawn(move || runtime.block_on(pages))?;
        Ok(())
    }

    fn pages(self, ports: BTreeSet<u16>) -> impl Future<Output = ()> {
        let (alive, ready) = (self.liveness.subscribe(), self.readiness.subscribe());
        let pages = Arc::new(Pages { registry: self.registry, alive, ready });
        let serve = move |port| {
            let listener = http::listen(self.bind_address, port, "health and metrics");
            let pages = pages.clone();
            async move { pages.serve(listener.await).await }
        };
        async move { drop(JoinSet::from_iter(ports.into_iter().map(serve)).join_all().await) }
    }
}
