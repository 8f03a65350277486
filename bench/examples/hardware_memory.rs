//! The peak memory of `kubectl nfd inventory`, `outliers` and `features` on a fleet that no API
//! server could hold here.
//!
//! Generated lists go through the plugin's readers and decoders, and the answers are written as JSON.
//! The memory is that of the whole process, which has the generator in place of TLS.

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use nfd_api::{MetaDecoder, NarrowDecoder, NodeFeatureObject};
use nfd_bench::{Machines, node, read};
use nfd_features::{AttributeSet, Pool};
use nfd_hardware::{PCI, Summary, Totals, describes_machine};
use nfd_inspect::{ClusterView, Machine, MasterChoice, Objects};
use nfd_patcher::NodeDecoder;
use nix::sys::resource::{UsageWho, getrusage};

/// Measures the peak memory of a command on a simulated fleet.
#[derive(Parser)]
struct Flags {
    command: Command,
    /// The size of the fleet.
    #[arg(long, default_value_t = 5000)]
    nodes: usize,
    /// Give every node a kernel config and devices of its own.
    #[arg(long)]
    unique: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Command {
    Inventory,
    Outliers,
    /// As `features pci.device.vendor --names`.
    Features,
}

fn main() -> Result<()> {
    let flags = Flags::parse();
    let answer = match flags.command {
        Command::Inventory => {
            let known = flags.machines()?.into_iter().filter_map(|one| one.features.ok());
            let rows = Vec::from_iter(known.map(|features| Summary::of(&features)));
            ensure!(rows.len() == flags.nodes, "{} nodes have a row", rows.len());
            serde_json::to_string_pretty(&(Totals::of(&rows), &rows))?
        }
        Command::Outliers => {
            let pools = Machine::outliers(&flags.machines()?);
            let compared: usize = pools.iter().map(|pool| pool.node_count).sum();
            ensure!(compared == flags.nodes, "{compared} nodes were compared");
            serde_json::to_string_pretty(&pools)?
        }
        Command::Features => {
            let (master, pool) = (MasterChoice::default().offline()?, Pool::default());
            let mut objects = Objects::default();
            objects.features = flags.features(&pool, |name| name == PCI)?;
            objects.nodes = Some(read(flags.nodes(), NodeDecoder::new(&master.config, pool))?);
            let counts =
                ClusterView::new(master, objects).name_nodes_by_value("pci.device.vendor")?;
            let named = counts[0].nodes.as_ref().map_or(0, Vec::len);
            ensure!(named == flags.nodes, "{named} nodes are named");
            serde_json::to_string_pretty(&counts)?
        }
    };
    let mebibytes = getrusage(UsageWho::RUSAGE_SELF)?.max_rss() as f64 / 1024.0;
    let (nodes, bytes) = (flags.nodes, answer.len());
    println!("{nodes} nodes, simulated: {bytes} bytes of output, peak memory {mebibytes:.1} MiB");
    Ok(())
}

impl Flags {
    fn nodes(&self) -> impl Iterator<Item = String> {
        (0..self.nodes).map(|index| node(index, &AttributeSet::default()).to_string())
    }

    fn features(&self, pool: &Pool, keep: fn(&str) -> bool) -> Result<Vec<NodeFeatureObject>> {
        let machines = Machines::new(self.unique);
        let objects = (0..self.nodes).map(|index| machines.node_feature(index));
        read(objects, NarrowDecoder(pool.clone(), keep))
    }

    fn machines(&self) -> Result<Vec<Machine>> {
        let decoder = MetaDecoder(|node| Machine::new(node, Some("topology.kubernetes.io/zone")));
        let mut machines = read(self.nodes(), decoder)?;
        let objects = self.features(&Pool::default(), describes_machine)?;
        Machine::fill(&mut machines, objects, nfd_tests::NAMESPACE);
        Ok(machines)
    }
}
