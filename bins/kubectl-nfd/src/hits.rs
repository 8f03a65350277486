//! The workloads that a change hits, for people.

use nfd_inspect::{Harm, Hit};
use nfd_terminal::{count, table};

use crate::phrases::{lines, some_of_many};

const SHOWN: usize = 30;

/// Evictions come first, and then what hits most pods.
pub fn describe(hits: &[Hit]) -> String {
    let mut hits = Vec::from_iter(hits);
    hits.sort_by_key(|hit| {
        let is_eviction = matches!(hit.harm, Harm::Eviction { .. });
        (hit.workload.kind == "Pod", std::cmp::Reverse((is_eviction, hit.pod_count)))
    });
    let rows = hits.iter().take(SHOWN).map(|hit| {
        let pods = count(hit.pod_count, "pod");
        [hit.workload.to_string(), pods, harm(&hit.harm), place(hit)]
    });
    let more = hits.len().checked_sub(SHOWN).filter(|more| *more > 0);
    table(&[], rows) + &lines(more.map(|more| format!("-o json lists {more} more of these.")))
}

fn harm(harm: &Harm) -> String {
    match harm {
        Harm::Eviction { taint, after_seconds: None } => format!("evicted by {taint}"),
        Harm::Eviction { taint, after_seconds: Some(seconds) } => {
            format!("evicted after {seconds}s by {taint}")
        }
        Harm::Selector { needs, .. } => format!("selects {needs}"),
        Harm::Resource { resource, needs } => format!("requests {resource}={needs}"),
        _ => "is hit".into(),
    }
}

fn place(hit: &Hit) -> String {
    let (nodes, names) = (count(hit.node_count, "node"), some_of_many(&hit.nodes, hit.node_count));
    let left = match hit.nodes_left {
        Some(0) => "; no node is left for it".into(),
        Some(left) => format!("; {} left", count(left, "node")),
        None => String::new(),
    };
    format!("{nodes}: {names}{left}{}", if hit.held { " (held back for now)" } else { "" })
}
