//! The daemon that publishes what each NUMA node of its node has left.

use std::path::PathBuf;
use std::process::ExitCode;

use nfd_api::Client;
use nfd_daemon::{CommonFlags, Daemon, Failure, OldPortFlags};
use nfd_sources::Host;
use nfd_topology::{ConfigUri, Settings, Updater};

/// Publishes this node's NUMA zones, and what each has left, for the topology-aware scheduler.
#[derive(clap::Parser)]
#[command(name = "nfd-topology-updater")]
struct Flags {
    /// The config file.
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/kubernetes/node-feature-discovery/nfd-topology-updater.conf"
    )]
    config: String,
    /// The kubelet's pod-resources socket.
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/host-var/lib/kubelet/pod-resources/kubelet.sock"
    )]
    podresources_socket: PathBuf,
    /// The kubelet's config, by file:// or https:// (default https://$NODE_ADDRESS:10250/configz).
    #[arg(long, value_name = "URI", default_value = "")]
    kubelet_config_uri: String,
    /// The token that is sent to /configz.
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/var/run/secrets/kubernetes.io/serviceaccount/token"
    )]
    api_auth_token_file: String,
    /// The kubelet's state folder, to scan when it changes. Empty turns that off.
    #[arg(long, value_name = "DIR", default_value = "/host-var/lib/kubelet")]
    kubelet_state_dir: String,
    /// The time between scans. 0 turns the timer off.
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    sleep_interval: nfd_yaml::Duration,
    /// Count only what the pods of this namespace hold. For debugging.
    #[arg(long, value_name = "NAME", default_value = "*")]
    watch_namespace: String,
    /// Publish the fingerprint of the node's pods.
    #[arg(long, default_value = "true")]
    pods_fingerprint: bool,
    /// Scan, but send nothing.
    #[arg(long)]
    no_publish: bool,
    /// Scan once and exit.
    #[arg(long)]
    oneshot: bool,
    /// Read sysfs under this folder.
    #[arg(long, value_name = "DIR")]
    host_root: Option<PathBuf>,
    #[command(flatten)]
    old_ports: OldPortFlags,
    #[command(flatten)]
    common: CommonFlags,
}

impl Flags {
    fn settings(&self) -> Result<Settings, Failure> {
        let kubelet_config = match (self.kubelet_config_uri.as_str(), std::env::var("NODE_ADDRESS"))
        {
            ("", Ok(address)) if !address.is_empty() => {
                ConfigUri::of_node(&address).map_err(|error| format!("NODE_ADDRESS: {error}"))?
            }
            ("", _) => {
                return Err(
                    "set NODE_ADDRESS or -kubelet-config-uri, to find the kubelet's config".into(),
                );
            }
            (uri, _) => uri.parse().map_err(|error| format!("-kubelet-config-uri: {error}"))?,
        };
        let path = |text: &str| (!text.is_empty()).then(|| PathBuf::from(text));
        let mut settings = Settings::new(
            nfd_daemon::node_name()?,
            self.podresources_socket.clone(),
            kubelet_config,
        );
        settings.token_file = path(&self.api_auth_token_file);
        settings.state_dir = path(&self.kubelet_state_dir);
        settings.interval = self.sleep_interval.positive();
        settings.only_namespace = Some(self.watch_namespace.clone()).filter(|name| name != "*");
        settings.owner_namespace = nfd_daemon::namespace().ok();
        settings.fingerprint = self.pods_fingerprint;
        Ok(settings)
    }
}

/// Runs the program. The image holds several programs in one file, which calls this.
pub fn main() -> ExitCode {
    let flags: Flags = nfd_daemon::parse_flags();
    nfd_daemon::run::<Flags>(&flags.common, async |daemon| work(&flags, daemon).await)
}

async fn work(flags: &Flags, mut daemon: Daemon) -> Result<(), Failure> {
    let settings = flags.settings()?;
    let host = flags.host_root.as_ref().map_or_else(Host::detect, Host::open)?;
    let config = daemon.config(&flags.config, "", Ok)?;
    let client = match flags.no_publish {
        true => None,
        false => Some(Client::connect(flags.common.kubeconfig(), None).await?),
    };
    let mut updater = Updater::new(host, settings, config, client, daemon.registry())
        .with_liveness(daemon.liveness());
    let (shutdown, readiness) = (daemon.shutdown(), daemon.readiness());
    if flags.oneshot {
        let outcome = shutdown.run_until_cancelled(updater.run_once()).await;
        return Ok(outcome.ok_or("stopped before anything was published")??);
    }
    daemon.serve_on_each(flags.old_ports.ports().into_iter().chain([flags.common.port()]));
    shutdown.run_until_cancelled(updater.run(readiness)).await;
    Ok(())
}
