//! The peak memory of `kubectl nfd diff` on a fleet that no API server could hold here.
//!
//! Generated lists go through the plugin's readers and decoders, and a rule that labels every node is
//! previewed. With `--pods`, it also evicts that many pods. The memory is that of the whole process, which has the generator in place of TLS.

use anyhow::{Result, ensure};
use clap::Parser;
use nfd_api::{Decoder, NodeFeatureDecoder, RuleDecoder};
use nfd_bench::{Machines, fleet_wide_rule, node, node_name, read, read_each, rule_objects};
use nfd_features::{AttributeSet, Pool};
use nfd_inspect::{ClusterView, Impact, MasterChoice, Objects, PodSourceDecoder};
use nfd_patcher::NodeDecoder;
use nix::sys::resource::{UsageWho, getrusage};
use serde_json::json;

/// Measures the peak memory of a diff on a simulated fleet.
#[derive(Parser)]
struct Flags {
    /// The size of the fleet.
    #[arg(long, default_value_t = 5000)]
    nodes: usize,
    /// Give every node a kernel config and devices of its own.
    #[arg(long)]
    unique: bool,
    /// How many pods there are, each with an owner of its own, which is the worst case.
    #[arg(long, default_value_t = 0)]
    pods: usize,
}

fn main() -> Result<()> {
    let Flags { nodes, unique, pods } = Flags::parse();
    let (machines, pool) = (Machines::new(unique), Pool::default());
    let mut master = MasterChoice::default().offline()?;
    master.config.namespace = nfd_tests::NAMESPACE.into();

    let mut objects = Objects::default();
    let features = (0..nodes).map(|index| machines.node_feature(index));
    objects.features = read(features, NodeFeatureDecoder(pool.clone()))?;
    let bare = (0..nodes).map(|index| node(index, &AttributeSet::default()).to_string());
    objects.nodes = Some(read(bare, NodeDecoder::new(&master.config, pool))?);
    objects.rules = read(rule_objects(5).map(|object| object.to_string()), RuleDecoder)?;
    let mut new = fleet_wide_rule("new");
    if pods > 0 {
        new["spec"]["rules"][0]["taints"] =
            json!([{"key": "example.com/a", "effect": "NoExecute"}]);
    }
    let new = RuleDecoder.decode_json(new.to_string().as_bytes())?;
    let fleet = ClusterView::new(master, objects);
    let diff = fleet.diff(vec![new.rules?], &[])?;

    let mut impact = Impact::new(&fleet, &diff);
    let all = (0..pods).map(|index| pod(index, nodes));
    read_each(all, PodSourceDecoder::default(), |pod| pod.iter().for_each(|pod| impact.add(pod)))?;
    let hits = impact.finish();
    ensure!(hits.found.len() + hits.omitted == pods, "{} workloads are hit", hits.found.len());

    ensure!(diff.changed_node_count == nodes, "{} nodes would change", diff.changed_node_count);
    let kibibytes = getrusage(UsageWho::RUSAGE_SELF)?.max_rss();
    println!("{nodes} nodes, simulated: peak memory {:.1} MiB", kibibytes as f64 / 1024.0);
    Ok(())
}

fn pod(index: usize, nodes: usize) -> String {
    let name = format!("job-{index}");
    let owners = [json!({"kind": "Job", "name": name})];
    let metadata = json!({"namespace": "batch", "name": name, "ownerReferences": owners});
    let container = json!({"args": vec!["--flag"; 400], "resources": {"limits": {"cpu": "1"}}});
    let spec = json!({"nodeName": node_name(index % nodes), "containers": [container]});
    json!({"metadata": metadata, "spec": spec}).to_string()
}
