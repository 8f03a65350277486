//! `outliers`: the nodes that differ from most of their pool.

use std::collections::BTreeSet;

use nfd_inspect::{Machine, PoolOutliers};
use nfd_terminal::{Format, Outcome, count, heading, table};

use crate::Error;
use crate::machines::MachineArgs;
use crate::phrases::{nodes, paragraphs, some_of};

/// Of two nodes, neither is most.
const SMALLEST_POOL: usize = 3;

/// The flags of `outliers`.
#[derive(clap::Args)]
pub struct Args {
    /// The Node label whose values are the pools [default: all nodes are one pool]
    #[arg(long, value_name = "LABEL")]
    by: Option<String>,
    #[command(flatten)]
    machines: MachineArgs,
}

/// Runs the command.
pub fn run(Args { by, machines }: Args, format: Format) -> Result<Outcome, Error> {
    let mut machines = machines.read(by.as_deref())?;
    if let Some(label) = &by {
        // Those without the label have nothing in common to be held to.
        let unlabelled = machines.extract_if(.., |one| one.pool.is_none()).map(|one| one.name);
        let unlabelled = Vec::from_iter(unlabelled);
        if machines.is_empty() {
            return Err(Error::NoPool(label.clone()));
        }
        if !unlabelled.is_empty() {
            let nodes = nodes(&unlabelled);
            nfd_terminal::warn(format_args!("left out for lack of the label {label}, {nodes}"));
        }
    }
    let pools = Machine::outliers(&machines);
    if pools.is_empty() {
        return Err(Error::NoMachines);
    }
    nfd_terminal::report(format, &pools, || {
        let odd = pools.iter().filter(|pool| !pool.outliers.is_empty());
        paragraphs(odd.map(|pool| describe(pool, by.as_deref())).chain([verdict(&pools)]))
    })?;
    Ok(Outcome::finding_if(pools.iter().any(|pool| !pool.outliers.is_empty())))
}

fn describe(pool: &PoolOutliers, label: Option<&str>) -> String {
    let rows = pool.outliers.iter().map(|odd| {
        let usual = format!("{} ({} of {})", odd.usual, odd.usual_count, odd.node_count);
        [some_of(&odd.nodes), odd.subject.clone(), odd.value.clone(), usual]
    });
    let title = label.zip(pool.pool.as_ref()).map(|(label, value)| format!("{label}={value}"));
    let title = title.map(|title| heading(&title)).unwrap_or_default();
    title + &table(&["NODES", "WHAT", "HAS", "MOST HAVE"], rows)
}

fn verdict(pools: &[PoolOutliers]) -> String {
    let odd = pools.iter().flat_map(|pool| &pool.outliers).flat_map(|odd| &odd.nodes);
    let (odd, all) = (BTreeSet::from_iter(odd), pools.iter().map(|pool| pool.node_count).sum());
    let small = match pools.iter().filter(|pool| pool.node_count < SMALLEST_POOL).count() {
        0 => String::new(),
        small => format!("; {} too small to tell", count(small, "pool")),
    };
    let (all, pools) = (count(all, "node"), count(pools.len(), "pool"));
    format!("Outliers: {} of {all} in {pools}{small}\n", odd.len())
}
