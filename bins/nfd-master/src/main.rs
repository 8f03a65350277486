//! The master: flags and wiring.

mod grpc;

use std::process::ExitCode;

use nfd_api::Client;
use nfd_controller::{ConfigFlags, Controller, Settings};
use nfd_daemon::{CommonFlags, Daemon, Failure};
use nfd_policy::Config;

/// Gives each node the labels, annotations, extended resources and taints that its features and the
/// cluster's rules call for.
#[derive(clap::Parser)]
#[command(name = "nfd-master")]
struct Flags {
    /// Remove everything that NFD has set from all nodes, and exit.
    #[arg(long)]
    prune: bool,
    /// Write only while holding the Lease, so that several replicas can run.
    #[arg(long)]
    enable_leader_election: bool,
    /// Follow the custom resources. With false no rule applies, and gRPC needs no CRDs.
    #[arg(long, default_value_t = true, alias = "featurerules-controller")]
    crd_controller: bool,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    grpc: grpc::ServerFlags,
    #[command(flatten)]
    common: CommonFlags,
}

fn main() -> ExitCode {
    let flags: Flags = nfd_daemon::parse_flags();
    nfd_daemon::run::<Flags>(&flags.common, async |daemon| serve(&flags, daemon).await)
}

async fn serve(flags: &Flags, mut daemon: Daemon) -> Result<(), Failure> {
    let gates = flags.common.gates();
    let labeler = flags.grpc.labeler(&flags.common)?;
    let client = Client::connect(flags.common.kubeconfig(), None).await?;
    let namespace =
        nfd_daemon::namespace().unwrap_or_else(|_| client.default_namespace().to_owned());
    let overrides = flags.config.clone();
    let elects = flags.enable_leader_election && !flags.prune;
    let config =
        daemon.config(&flags.config.config, &flags.config.options, move |written: Config| {
            let mut config = overrides.apply(written)?;
            if elects {
                ConfigFlags::check_election(&config)?;
            }
            config.namespace.clone_from(&namespace);
            config.disable_auto_prefix = gates.disable_auto_prefix;
            Ok(config)
        })?;
    if flags.prune {
        let config = config.borrow().clone();
        return Ok(nfd_controller::prune(&client, &config).await?);
    }

    let mut settings = Settings::default();
    settings.serves_grpc = labeler.is_some();
    settings.node_features = !flags.grpc.shared.is_grpc_only(&flags.common)
        && (flags.crd_controller || !settings.serves_grpc);
    settings.rules = flags.crd_controller;
    settings.groups = flags.crd_controller && gates.node_feature_group_api;
    settings.leader_election = flags
        .enable_leader_election
        .then(|| nfd_daemon::node_name().unwrap_or_else(|_| "nfd-master".into()));
    let controller = Controller::new(client, config, settings, daemon.registry());
    let (readiness, shutdown) = (daemon.readiness(), daemon.shutdown());
    let serving =
        labeler.map(|labeler| tokio::spawn(labeler.serve(&daemon, controller.reporter())));
    daemon.serve_apart_on(flags.grpc.http_ports(&flags.common))?;
    controller.run(readiness, shutdown).await;
    if let Some(serving) = serving {
        serving.await?;
    }
    Ok(())
}
