//! The peak memory of `kubectl nfd diff` on a fleet that no API server could hold here.
//!
//! Generated lists go through the plugin's readers and decoders, and a rule that labels every node is
//! previewed. The memory is that of the whole process, which has the generator in place of TLS.

use anyhow::{Result, ensure};
use clap::Parser;
use nfd_api::{Decoder, ListReader, NodeFeatureDecoder, RuleDecoder};
use nfd_bench::{CHUNK, Machines, fleet_wide_rule, list, node, rule_objects};
use nfd_features::{AttributeSet, Pool};
use nfd_inspect::{Fleet, MasterChoice, Objects};
use nfd_patcher::NodeDecoder;
use nix::sys::resource::{UsageWho, getrusage};

/// Measures the peak memory of a diff on a simulated fleet.
#[derive(Parser)]
struct Flags {
    /// The size of the fleet.
    #[arg(long, default_value_t = 5000)]
    nodes: usize,
    /// Give every node a kernel config and devices of its own.
    #[arg(long)]
    unique: bool,
}

fn main() -> Result<()> {
    let Flags { nodes, unique } = Flags::parse();
    let (machines, pool) = (Machines::new(unique), Pool::default());
    let mut master = MasterChoice::default().offline()?;
    master.config.namespace = nfd_tests::NAMESPACE.into();

    let mut objects = Objects::default();
    let features = (0..nodes).map(|index| machines.node_feature(index));
    objects.features = read(features, NodeFeatureDecoder(pool.clone()))?;
    let bare = (0..nodes).map(|index| node(index, &AttributeSet::default()).to_string());
    objects.nodes = Some(read(bare, NodeDecoder::new(&master.config, pool))?);
    objects.rules = read(rule_objects(5).map(|object| object.to_string()), RuleDecoder)?;
    let new = RuleDecoder.decode_json(fleet_wide_rule("new").to_string().as_bytes())?;
    let diff = Fleet::new(master, objects).diff(vec![new.rules?], &[])?;

    ensure!(diff.changed_node_count == nodes, "{} nodes would change", diff.changed_node_count);
    let kibibytes = getrusage(UsageWho::RUSAGE_SELF)?.max_rss();
    println!("{nodes} nodes, simulated: peak memory {:.1} MiB", kibibytes as f64 / 1024.0);
    Ok(())
}

fn read<D: Decoder>(
    objects: impl Iterator<Item = String>,
    mut decoder: D,
) -> Result<Vec<D::Output>> {
    let (mut reader, mut items) = (ListReader::default(), Vec::new());
    let mut keep = |item| items.push(item);
    for piece in list(objects) {
        let mut chunks = piece.as_bytes().chunks(CHUNK);
        chunks.try_for_each(|chunk| reader.feed(chunk, &mut decoder, &mut keep))?;
    }
    reader.finish(&mut decoder, &mut keep)?;
    Ok(items)
}
