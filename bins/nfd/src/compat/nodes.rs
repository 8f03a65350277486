//! `nfd compat nodes`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use nfd_api::{Client, Meta, MetaDecoder, NODES};
use nfd_compat::registry::{self, Platform};
use nfd_compat::{Checker, Survey};
use nfd_inspect::{ClusterView, MasterChoice, Reader};
use nfd_terminal::{Outcome, count, escape, heading};

use super::error::Error;
use super::source::Source;

/// How many items of a list the text shows. The JSON has all.
const SHOWN: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
struct Cluster {
    /// Check only the nodes that this label selector selects
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(short, long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    #[command(flatten)]
    master: MasterChoice,
}

impl Options {
    pub(super) async fn run(self) -> Result<Outcome, Error> {
        let mut image = self.source.image().await?;
        let (fleet, nodes) = self.cluster.read().await?;
        let mut survey = Survey::default();
        let (mut without_spec, mut with_spec) = (None, false);
        for (platform, names) in &nodes {
            let checker = match image.as_ref().map_or(Ok(()), |image| image.supports(platform)) {
                Ok(()) => self.source.checker(image.as_mut(), platform).await,
                Err(error) => Err(error.into()),
            };
            match checker {
                Ok(checker) => {
                    with_spec = true;
                    names.iter().for_each(|name| check(&checker, &fleet, name, &mut survey))
                }
                Err(Error::Registry(error @ registry::Error::NoPlatform { .. })) => {
                    names.iter().for_each(|name| survey.exclude(name, error.to_string()));
                }
                Err(error @ Error::Registry(registry::Error::NoSpec(_))) => {
                    names.iter().for_each(|name| {
                        survey.exclude(name, format!("the image has no spec for {platform}"))
                    });
                    without_spec = Some(error);
                }
                Err(error) => return Err(error),
            }
        }
        if let Some(error) = without_spec
            && !with_spec
        {
            return Err(error);
        }
        nfd_terminal::report(self.source.format(), &survey, || text(&survey))?;
        Ok(Outcome::finding_if(!survey.incompatible().is_empty()))
    }
}

impl Cluster {
    /// The features as the master sees them, and the names of the selected nodes by platform.
    async fn read(&self) -> Result<(ClusterView, BTreeMap<Platform, Vec<String>>), Error> {
        let client = Client::connect(self.kubeconfig.as_deref(), self.context.as_deref()).await?;
        let path = NODES.with("labelSelector", self.selector.as_deref().unwrap_or_default());
        let mut nodes = BTreeMap::<_, Vec<_>>::new();
        let add = |node: Meta| {
            let labels =
                node.labels.get("kubernetes.io/os").zip(node.labels.get("kubernetes.io/arch"));
            let platform = labels
                .map_or_else(Platform::host, |(os, architecture)| Platform::new(os, architecture));
            nodes.entry(platform).or_default().push(node.name);
        };
        client.list(&path, &mut MetaDecoder(add)).await?;
        if nodes.is_empty() {
            return Err(Error::NoNodes);
        }
        let fleet = Reader::new(&client, &self.master, &|_, _| {}).features(None).await?;
        fleet.warnings().iter().for_each(nfd_terminal::warn);
        Ok((fleet, nodes))
    }
}

fn check(checker: &Checker, fleet: &ClusterView, node: &str, survey: &mut Survey) {
    match fleet.reports(node).unwrap_or_default() {
        [] => survey.exclude(node, "no usable NodeFeature, so nothing is known about the node"),
        reports => survey.add(
            node,
            &checker.check(&nfd_policy::merge_features(&fleet.master().config, reports)),
        ),
    }
}

fn text(survey: &Survey) -> String {
    let title = |nodes: &BTreeSet<String>, verb| {
        let names = if nodes.is_empty() { String::new() } else { format!(": {}", some_of(nodes)) };
        heading(&format!("{} {verb} run it{names}", count(nodes.len(), "node")))
    };
    let mut text = title(survey.compatible(), "can");
    for group in survey.incompatible() {
        text += &format!("\n{}", title(&group.nodes, "cannot"));
        for one in &group.reasons {
            let found = if one.found.is_empty() {
                String::new()
            } else {
                format!("; found: {}", some_of(&one.found))
            };
            text += &format!("  {}{}\n", escape(&one.reason), escape(&found));
        }
    }
    text
}

fn some_of(items: &BTreeSet<String>) -> String {
    let shown = items.iter().take(SHOWN).map(String::as_str).collect::<Vec<_>>().join(", ");
    if items.len() > SHOWN { format!("{shown} and {} more", items.len() - SHOWN) } else { shown }
}
