//! `uses`: who depends on a label, resource or taint today.

use nfd_inspect::{MasterChoice, Reliance, Uses};
use nfd_terminal::{Format, Outcome, table};

use crate::Error;
use crate::cluster::ClusterArgs;
use crate::phrases::{gaps, lines, paragraphs};

/// The flags of `uses`.
#[derive(clap::Args)]
pub struct Args {
    /// A label, extended resource or taint, as KEY or KEY=VALUE; the default prefix may be left out
    key: String,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// Runs the command.
pub fn run(Args { key, cluster }: Args, format: Format) -> Result<Outcome, Error> {
    let uses = cluster.run(&MasterChoice::default(), async |reader| reader.uses(&key).await)?;
    gaps(&uses.workloads).iter().for_each(nfd_terminal::warn);
    nfd_terminal::report(format, &uses, || describe(&uses, &key))?;
    Ok(Outcome::Fine)
}

fn describe(Uses { workloads, rules, .. }: &Uses, key: &str) -> String {
    let mut blocks = Vec::new();
    if !workloads.found.is_empty() {
        let rows = workloads.found.iter().map(|one| {
            let pods = one.pod_count.to_string();
            [one.workload.to_string(), pods, place(one.by).into(), one.needs.clone()]
        });
        blocks.push(table(&["WORKLOAD", "PODS", "BY", "NEEDS"], rows));
    }
    if !rules.is_empty() {
        let rows = (rules.iter()).map(|one| {
            [format!("{} {}", one.kind, one.object), one.rule.clone(), one.feature.clone()]
        });
        blocks.push(table(&["OBJECT", "RULE", "READS IT IN"], rows));
    }
    if blocks.is_empty() {
        let seen = if workloads.unchecked.is_empty() { "" } else { " that could be read" };
        blocks.push(lines([format!("Nothing{seen} uses {key}.")]));
    }
    paragraphs(blocks)
}

fn place(by: Reliance) -> &'static str {
    match by {
        Reliance::NodeSelector => "nodeSelector",
        Reliance::RequiredAffinity => "required affinity",
        Reliance::PreferredAffinity => "preferred affinity",
        Reliance::TopologyKey => "topologyKey",
        Reliance::Resource => "resource",
        Reliance::Toleration => "toleration",
        _ => "other",
    }
}
