//! `features`: what rules can match, on one node or across the cluster.

use nfd_features::{AttributeSet, Feature, Features, FlagSet, InstanceSet};
use nfd_inspect::{ClusterView, MasterChoice};
use nfd_terminal::{Format, Outcome, count, heading, table};

use crate::Error;
use crate::cluster::ClusterArgs;
use crate::phrases::{lines, pairs, paragraphs};

/// The flags of `features`.
#[derive(clap::Args)]
pub struct Args {
    /// The node; without one, nodes are counted across the cluster
    node: Option<String>,
    /// A feature such as pci.device, or one element of it such as pci.device.vendor
    feature: Option<String>,
    /// Name the nodes behind each value of a feature
    #[arg(long)]
    names: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// Runs the command. A single argument is a node if there is one of that name, and else a feature.
pub fn run(
    Args { mut node, mut feature, names, cluster }: Args,
    format: Format,
) -> Result<Outcome, Error> {
    let is_ambiguous = node.is_some() && feature.is_none();
    if names && !is_ambiguous {
        return Err(Error::NamesNeedFeature);
    }
    let fleet = cluster.read(&MasterChoice::default(), async |reader| {
        match reader.features(node.as_deref()).await {
            Err(nfd_inspect::Error::NoNode(name)) if is_ambiguous && name.contains('.') => {
                feature = node.take();
                reader.feature(&name).await
            }
            other => other,
        }
    })?;
    match (node, feature) {
        (Some(_), _) if names => return Err(Error::NamesNeedFeature),
        (Some(node), feature) => {
            let features = fleet.features_of(&node, feature.as_deref())?;
            let describe = if feature.is_some() { elements } else { summary };
            nfd_terminal::report(format, &features, || describe(&features))?;
        }
        (None, Some(feature)) => {
            let count =
                if names { ClusterView::name_nodes_by_value } else { ClusterView::count_values };
            let counts = count(&fleet, &feature).map_err(|error| match error {
                nfd_inspect::Error::NoFeature(_) => Error::NoNodeOrFeature(feature),
                other => other.into(),
            })?;
            let rows = counts.iter().map(|one| {
                let value = one.value.clone().unwrap_or_default();
                let cells = [one.element.clone(), value, share(one.node_count, &fleet)];
                cells.into_iter().chain(one.nodes.as_ref().map(|nodes| nodes.join(" ")))
            });
            let header = &["ELEMENT", "VALUE", "NODES", "NAMES"][..3 + usize::from(names)];
            nfd_terminal::report(format, &counts, || table(header, rows))?;
        }
        (None, None) => {
            let counts = fleet.count_features();
            let rows =
                counts.iter().map(|one| [one.feature.clone(), share(one.node_count, &fleet)]);
            nfd_terminal::report(format, &counts, || table(&["FEATURE", "NODES"], rows))?;
        }
    }
    Ok(Outcome::Fine)
}

fn share(nodes: usize, fleet: &ClusterView) -> String {
    format!("{nodes}/{}", fleet.node_count())
}

fn summary(features: &Features) -> String {
    let rows = features.names().into_iter().map(|name| {
        let Feature { flags, attributes, instances } = features.get(name);
        let sizes = [
            flags.map(|set| count(set.len(), "flag")),
            attributes.map(|set| count(set.len(), "attribute")),
            instances.map(|set| count(set.len(), "instance")),
        ];
        [name.to_owned(), sizes.into_iter().flatten().collect::<Vec<_>>().join(", ")]
    });
    table(&["FEATURE", "ELEMENTS"], rows)
}

fn elements(features: &Features) -> String {
    paragraphs(features.names().into_iter().map(|name| {
        let Feature { flags, attributes, instances } = features.get(name);
        let flags = flags.into_iter().flat_map(FlagSet::iter).map(str::to_owned);
        let attributes = attributes.into_iter().flat_map(AttributeSet::iter);
        let attributes = attributes.map(|(key, value)| format!("{key}={value}"));
        let instances = instances.into_iter().flat_map(InstanceSet::iter);
        let instances = instances.map(|one| format!("- {}", pairs(one)));
        heading(name) + &lines(flags.chain(attributes).chain(instances))
    }))
}
