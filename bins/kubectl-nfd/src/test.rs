//! `test`: `dryrun` on the NodeFeatures of a node in the cluster.

use nfd_inspect::MasterChoice;
use nfd_lint::NodeReports;
use nfd_terminal::{Format, Outcome};

use crate::cluster::ClusterArgs;
use crate::input::RuleArgs;
use crate::{Error, dryrun};

/// The flags of `test`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    rules: RuleArgs,
    /// The node
    #[arg(short = 'n', long = "nodename", value_name = "NODE")]
    node: String,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// Runs the command.
pub fn run(Args { rules, node, cluster }: Args, format: Format) -> Result<Outcome, Error> {
    let rules = rules.load()?;
    let fleet = cluster
        .read(&MasterChoice::default(), async |reader| reader.features(Some(&node)).await)?;
    let reports = fleet.reports(&node)?.to_vec();
    if reports.is_empty() {
        nfd_terminal::warn(format_args!("node {node} has no NodeFeature"));
    }
    let mut known = NodeReports::new(&node, reports);
    known.facts = fleet.node_facts(&node)?;
    dryrun::run_on(&rules, &[known], format)
}
