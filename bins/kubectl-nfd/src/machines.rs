//! What `inventory` and `outliers` share: choosing nodes, and reading their hardware.

use nfd_inspect::{Machine, MasterChoice};

use crate::Error;
use crate::cluster::ClusterArgs;
use crate::phrases::nodes;

/// The flags that choose nodes.
#[derive(clap::Args)]
pub struct MachineArgs {
    /// Only the nodes that this label selector picks, as in kubectl
    #[arg(short = 'l', long)]
    selector: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl MachineArgs {
    /// Reads the machines, and warns of those whose features are unknown.
    pub fn read(&self, pool_label: Option<&str>) -> Result<Vec<Machine>, Error> {
        let machines = self.cluster.run(&MasterChoice::default(), async |reader| {
            reader.machines(self.selector.as_deref(), pool_label).await
        })?;
        let unknown =
            machines.iter().filter_map(|one| Some((&one.name, one.features.as_ref().err()?)));
        let (names, causes): (Vec<_>, Vec<_>) = unknown.unzip();
        if let Some((first, cause)) = names.first().zip(causes.first()) {
            let nodes = nodes(&names);
            nfd_terminal::warn(format_args!(
                "no features are known of {nodes}; on {first}: {cause}"
            ));
        }
        Ok(machines)
    }
}
