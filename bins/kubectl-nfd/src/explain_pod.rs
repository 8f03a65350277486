//! `explain pod/NAME`: which nodes meet each thing that a pod needs.

use nfd_inspect::{DemandKind, MasterChoice, Miss, NearMiss, PodExplanation, WorkloadKind};
use nfd_terminal::{Format, Outcome, count, heading, table};

use crate::Error;
use crate::cluster::ClusterArgs;
use crate::phrases::{lines, nodes, paragraphs, some_of};

const NEAR_MISSES_SHOWN: usize = 10;

/// Runs the command for `KIND/NAME` or `KIND/NAMESPACE/NAME`.
pub fn run(
    subject: &str,
    namespace: Option<&str>,
    cluster: &ClusterArgs,
    format: Format,
) -> Result<Outcome, Error> {
    let parts = Vec::from_iter(subject.split('/'));
    let (kind, namespace, name) = match parts[..] {
        [kind, name] => (WorkloadKind::parse(kind), namespace, name),
        [kind, namespace, name] => (WorkloadKind::parse(kind), Some(namespace), name),
        _ => (None, None, ""),
    };
    let kind = match kind {
        Some(kind) if !parts.contains(&"") => kind,
        _ => return Err(Error::Subject(subject.into())),
    };
    let explanation = cluster
        .run(&MasterChoice::default(), async |reader| reader.pod(kind, namespace, name).await)?;
    explanation.unchecked.iter().for_each(nfd_terminal::warn);
    nfd_terminal::report(format, &explanation, || describe(&explanation))?;
    Ok(Outcome::Fine)
}

fn describe(all: &PodExplanation) -> String {
    let total = count(all.node_count, "node");
    let placed = all.node.iter().map(|node| format!("It is on node {node}."));
    let waiting =
        all.scheduler_message.iter().map(|message| format!("The scheduler says: {message}"));
    let sum = match &all.fitting_nodes[..] {
        [] => format!("0 of {total} meet all that it needs."),
        some => format!("{} of {total} meet all that it needs: {}", some.len(), some_of(some)),
    };
    let demands = all.demands.iter().map(|one| {
        let by = match one.kind {
            DemandKind::NodeSelector => "nodeSelector".into(),
            DemandKind::Affinity(term) => format!("affinity, term {}", term + 1),
            DemandKind::Resource => "resource".into(),
            _ => "tolerations".into(),
        };
        [
            by,
            one.needs.clone(),
            if one.nodes.is_empty() { "none".into() } else { nodes(&one.nodes) },
        ]
    });
    let hints = all.demands.iter().flat_map(|demand| {
        demand.hints.iter().map(|hint| format!("No node meets {}. {}", demand.needs, hint.message))
    });
    paragraphs([
        heading(&all.subject.to_string()) + &lines(placed.chain(waiting).chain([sum])),
        table(&["BY", "NEEDS", "MET BY"], demands),
        near_misses(all),
        lines(hints.chain(next_step(all).into_iter().flatten())),
    ])
}

fn near_misses(all: &PodExplanation) -> String {
    if all.near_misses.is_empty() {
        return String::new();
    }
    let rows = all.near_misses.iter().take(NEAR_MISSES_SHOWN).flat_map(|near| {
        near.misses.iter().enumerate().map(|(index, Miss { demand, has, .. })| {
            let which = if index == 0 { nodes(&near.nodes) } else { String::new() };
            [which, all.demands[*demand].needs.clone(), has.clone().unwrap_or("none".into())]
        })
    });
    let rest = all.near_misses.iter().skip(NEAR_MISSES_SHOWN).map(|near| near.nodes.len()).sum();
    let rest = (rest > 0).then(|| format!("-o json lists {}.", count(rest, "more node")));
    table(&["NEAR MISS", "NEEDS", "HAS"], rows) + &lines(rest)
}

/// The command that says why the closest node lacks a label or resource.
fn next_step(all: &PodExplanation) -> Option<[String; 2]> {
    let lacking = |NearMiss { misses, nodes, .. }: &NearMiss| {
        let keys = misses.iter().map(|miss| (&all.demands[miss.demand], miss));
        let mut keys =
            keys.filter(|(one, miss)| one.kind != DemandKind::Resource || miss.has.is_none());
        let key = keys.find_map(|(demand, _)| demand.key.as_ref())?;
        Some(format!("  kubectl nfd explain {} {key}", nodes.first()?))
    };
    if !all.fitting_nodes.is_empty() {
        return None;
    }
    let command = all.near_misses.iter().find_map(lacking)?;
    Some(["To see why a node lacks it:".into(), command])
}
