//! `compare`: the differences between two nodes, exports or snapshots.

use std::path::{Path, PathBuf};

use nfd_features::Features;
use nfd_hardware::{Difference, differences, other_differences};
use nfd_inspect::MasterChoice;
use nfd_lint::NodeReports;
use nfd_terminal::{Format, Outcome, count, escape, table};
use serde::Serialize;

use crate::cluster::ClusterArgs;
use crate::phrases::{paragraphs, some_of};
use crate::{Error, input};

/// The flags of `compare`.
#[derive(clap::Args)]
pub struct Args {
    /// A node, a file with NodeFeatures, an export or a snapshot, or - for standard input
    a: PathBuf,
    /// The same; node/NAME is a node even if there is a file of that name
    b: PathBuf,
    /// Also compare kernel options, modules, CPU flags and all other features
    #[arg(long)]
    all: bool,
    /// The node to take from a file with several [default: the one on the other side]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// What one argument holds.
struct Side {
    name: String,
    nodes: Vec<NodeReports>,
    /// Some object in the file could not be read.
    lacks_some: bool,
}

#[derive(Serialize)]
struct Comparison {
    a: String,
    b: String,
    differences: Vec<Difference>,
    /// How many more `--all` would show.
    omitted: usize,
}

/// Runs the command.
pub fn run(Args { a, b, all, node, cluster }: Args, format: Format) -> Result<Outcome, Error> {
    input::stdin_once(std::slice::from_ref(&a), std::slice::from_ref(&b))?;
    let (a, b) = (Side::read(&a, &cluster)?, Side::read(&b, &cluster)?);
    let lone = a.only_node().or(b.only_node()).map(|node| node.name.as_str());
    let wanted = node.as_deref().or(lone);
    let (of_a, of_b) = (a.features(wanted)?, b.features(wanted)?);

    let (mut found, mut others) = (differences(of_a, of_b), other_differences(of_a, of_b));
    if all {
        found.append(&mut others);
    }
    let comparison = Comparison { a: a.name, b: b.name, differences: found, omitted: others.len() };
    nfd_terminal::report(format, &comparison, || describe(&comparison))?;
    Ok(Outcome::finding_if(!comparison.differences.is_empty()))
}

/// No node's name has a slash, so such a path is a file even if it is missing.
fn node_named(side: &Path) -> Option<&str> {
    let text = side.to_str()?;
    let is_file = input::is_stdin(side) || side.is_file() || text.contains('/');
    let has_extension = side.extension().is_some_and(|own| {
        input::FEATURE_EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known))
    });
    match text.strip_prefix("node/") {
        Some(name) if !side.is_file() => Some(name),
        _ if is_file || has_extension => None,
        _ => Some(text),
    }
}

impl Side {
    fn read(path: &Path, cluster: &ClusterArgs) -> Result<Self, Error> {
        let name = input::name(path);
        let Some(node) = node_named(path) else {
            let (nodes, lacks_some) = input::nodes(&[path.to_owned()])?;
            return Ok(Self { name, nodes, lacks_some });
        };
        let fleet = cluster
            .read(&MasterChoice::default(), async |reader| reader.features(Some(node)).await)?;
        let mut reports = fleet.reports(node)?.to_vec();
        reports.retain(|report| report.is_workers(&fleet.master().config, node));
        Ok(Self { name, nodes: vec![NodeReports::new(node, reports)], lacks_some: false })
    }

    /// The one that is left of a damaged file need not be the one that is meant.
    fn only_node(&self) -> Option<&NodeReports> {
        match self.nodes.as_slice() {
            [only] if !self.lacks_some => Some(only),
            _ => None,
        }
    }

    fn features(&self, wanted: Option<&str>) -> Result<&Features, Error> {
        let known = || some_of(&Vec::from_iter(self.nodes.iter().map(|node| &node.name)));
        let node = match (self.only_node(), wanted) {
            (Some(only), _) => only,
            (None, None) => {
                return Err(Error::WhichNode { path: self.name.clone(), known: known() });
            }
            (None, Some(name)) => (self.nodes.iter().find(|node| node.name == name))
                .ok_or_else(|| Error::NodeNotInFiles { node: name.to_owned(), known: known() })?,
        };
        // The worker's object is the one that is named after the node.
        let own = Vec::from_iter(node.reports.iter().filter(|report| *report.name == node.name));
        match (&own[..], &node.reports[..]) {
            (&[report], _) | ([], [report]) => Ok(&report.features),
            ([], _) => Err(Error::NoReport(node.name.clone())),
            _ => Err(Error::SeveralReports { path: self.name.clone(), node: node.name.clone() }),
        }
    }
}

fn describe(Comparison { a, b, differences, omitted }: &Comparison) -> String {
    let rows = differences.iter().map(|Difference { subject, a, b, .. }| {
        [subject, a.as_deref().unwrap_or("-"), b.as_deref().unwrap_or("-")]
    });
    let found = match differences.is_empty() {
        true => "No difference in hardware, versions or settings.\n".into(),
        false => table(&["WHAT", &escape(a), &escape(b)], rows),
    };
    let more = (*omitted > 0)
        .then(|| format!("--all shows {} in other elements.\n", count(*omitted, "difference")));
    paragraphs([found].into_iter().chain(more))
}
