//! The `nfd-gc` daemon.

use std::process::ExitCode;

use nfd_api::Client;
use nfd_controller::gc::{Collector, Settings};
use nfd_daemon::CommonFlags;

/// Deletes the NodeFeatures and NodeResourceTopologies of nodes that no longer exist.
#[derive(clap::Parser)]
#[command(name = "nfd-gc")]
struct Flags {
    /// How often to check every object, besides when a Node is deleted; 0 for never.
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    gc_interval: nfd_yaml::Duration,
    /// How long a node must be missing before its objects go (default 90s, or a shorter interval).
    #[arg(long, value_name = "DURATION")]
    grace_period: Option<nfd_yaml::Duration>,
    /// How many objects to ask for at a time; 0 for all.
    #[arg(long, value_name = "COUNT", default_value_t = Settings::default().list_size)]
    list_size: u32,
    #[command(flatten)]
    common: CommonFlags,
}

/// Runs the program. The image holds several programs in one file, which calls this.
pub fn main() -> ExitCode {
    let flags: Flags = nfd_daemon::parse_flags();
    let mut settings = Settings::default();
    settings.interval = flags.gc_interval.positive();
    settings.grace_period = flags.grace_period.map(|time| time.positive().unwrap_or_default());
    settings.list_size = flags.list_size;
    nfd_daemon::run::<Flags>(&flags.common, async |mut daemon| {
        let client = Client::connect(flags.common.kubeconfig(), None).await?;
        let collector = Collector::new(client, settings, daemon.registry());
        let collecting = collector.run(daemon.readiness(), daemon.shutdown());
        daemon.serve();
        collecting.await;
        Ok(())
    })
}
