//! What the commands that read a cluster share.

use std::path::PathBuf;
use std::time::Duration;

use indicatif::ProgressBar;
use nfd_api::{ApiPath, Client};
use nfd_inspect::{ClusterView, MasterChoice, Reader};
use nfd_terminal::escape;

use crate::Error;

/// The flags that choose a cluster.
#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(short, long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterArgs {
    /// Reads a fleet, with progress on a terminal, and prints what could not be read.
    pub fn read(
        &self,
        master: &MasterChoice,
        read: impl AsyncFnOnce(&Reader<'_>) -> Result<ClusterView, nfd_inspect::Error>,
    ) -> Result<ClusterView, Error> {
        let fleet = self.run(master, read)?;
        fleet.warnings().iter().for_each(nfd_terminal::warn);
        Ok(fleet)
    }

    /// Reads anything, with progress on a terminal.
    pub fn run<T>(
        &self,
        master: &MasterChoice,
        read: impl AsyncFnOnce(&Reader<'_>) -> Result<T, nfd_inspect::Error>,
    ) -> Result<T, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let spinner = ProgressBar::new_spinner();
        spinner.enable_steady_tick(Duration::from_millis(100));
        let progress = |path: &ApiPath, items| {
            spinner.set_message(format!("reading {}: {items}", escape(&path.to_string())));
        };
        let result = runtime.map_err(Error::Runtime)?.block_on(async {
            let client =
                Client::connect(self.kubeconfig.as_deref(), self.context.as_deref()).await?;
            Ok(read(&Reader::new(&client, master, &progress)).await?)
        });
        spinner.finish_and_clear();
        result
    }
}
