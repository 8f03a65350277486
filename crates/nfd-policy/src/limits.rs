//! The cap on what one node may get, and who loses when it is reached.

use std::collections::BTreeMap;

use crate::names::FEATURE_PREFIX;
use crate::request::Request;
use crate::{Decision, Input, Kind, Limits, Origin, Reason};

/// Beyond this a node's share stays the same, and the master grows with the fleet.
const MOST_SHARERS: usize = 1024;
/// Below this, a share would be more than a node may get by default.
const FEWEST_SHARERS: usize = 64;
/// What the master spends on remembering an output, beside its text.
const BYTES_PER_OUTPUT: usize = 64;

/// What the labels of the worker's own sources start with, after the default prefix.
const BUILT_IN: [&str; 8] =
    ["cpu-", "kernel-", "memory-", "network-", "pci-", "storage-", "system-", "usb-"];

impl Limits {
    /// Among how many `bytesPerFleet` is divided in a fleet of this size. It goes by powers of two,
    /// so that a node which joins seldom changes what the others get.
    pub fn sharers(nodes: usize) -> usize {
        nodes.clamp(FEWEST_SHARERS, MOST_SHARERS).next_power_of_two()
    }
}

fn size(request: &Request<'_>) -> usize {
    request.name.len() + request.value.len()
}

/// A NodeFeature's labels are in the master's memory whether or not they are set.
fn size_in_fleet(request: &Request<'_>) -> usize {
    if matches!(request.origin, Origin::Rule { .. }) { size(request) + BYTES_PER_OUTPUT } else { 0 }
}

/// Refuses what does not fit.
pub(crate) fn enforce(input: &Input<'_>, requests: &mut Vec<Request<'_>>, decision: &mut Decision) {
    let Limits { outputs_per_node, bytes_per_node, bytes_per_fleet } = input.config.limits;
    let share = bytes_per_fleet / input.sharers.max(1);
    let of_rules: usize = requests.iter().map(size_in_fleet).sum();
    decision.depends_on_fleet_size = of_rules > bytes_per_fleet / MOST_SHARERS;
    if requests.len() <= outputs_per_node
        && requests.iter().map(size).sum::<usize>() <= bytes_per_node
        && of_rules <= share
    {
        return;
    }
    let (mut count, mut bytes, mut of_rules) = (0, 0, 0);
    let mut fits = vec![false; requests.len()];
    for index in serving_order(input, requests) {
        let request = &requests[index];
        let (setting, limit) = if count >= outputs_per_node {
            ("outputsPerNode", outputs_per_node)
        } else if bytes + size(request) > bytes_per_node {
            ("bytesPerNode", bytes_per_node)
        } else if of_rules + size_in_fleet(request) > share {
            ("bytesPerFleet", bytes_per_fleet)
        } else {
            count += 1;
            bytes += size(request);
            of_rules += size_in_fleet(request);
            fits[index] = true;
            continue;
        };
        decision.rejected.push(request.rejected(Reason::OverLimit { setting, limit }));
    }
    let judged = std::mem::take(requests).into_iter().zip(fits);
    *requests = judged.filter(|(_, fits)| *fits).map(|(request, _)| request).collect();
}

/// The worker's built-in labels come first. After them whoever asks for most is served last: among
/// objects, among the rules of one, and among the names of one rule or NodeFeature. So a runaway
/// loses its own outputs and nobody else's.
fn serving_order(input: &Input<'_>, requests: &[Request<'_>]) -> Vec<usize> {
    let worker = input.reports.iter().find(|report| report.is_workers(input.config, input.node));
    let from_files = worker.and_then(|report| report.features.attributes.get("local.label"));
    let worker = worker.map(|report| report.origin());
    let is_built_in = |request: &Request<'_>| {
        let name = request.name.strip_prefix(FEATURE_PREFIX).unwrap_or_default();
        let is_in_a_file = |name| from_files.is_some_and(|labels| labels.get(name).is_some());
        Some(request.origin) == worker.as_ref()
            && BUILT_IN.iter().any(|source| name.starts_with(source))
            && !is_in_a_file(name)
            && !is_in_a_file(&request.name)
    };
    let limits = &input.config.limits;
    let by_object = demands(limits, requests, |one| one.asker.object);
    let by_rule = demands(limits, requests, |one| one.asker);
    let by_prefix = demands(limits, requests, |one| (one.asker, prefix_and_word(&one.name).0));
    let by_word = demands(limits, requests, |one| (one.asker, prefix_and_word(&one.name)));
    // Of one asker's outputs, those that scheduling rests on go first.
    let urgency = |kind| match kind {
        Kind::Taint => 0,
        Kind::ExtendedResource => 1,
        Kind::Label => 2,
        Kind::Annotation => 3,
    };
    let mut order = Vec::from_iter(0..requests.len());
    order.sort_by_cached_key(|&at| {
        let one = &requests[at];
        let asker = (by_object[at], one.asker.object, by_rule[at], one.asker);
        (
            !is_built_in(one),
            asker,
            !one.has_overridden,
            urgency(one.kind),
            by_prefix[at],
            by_word[at],
        )
    });
    order
}

/// For each request, how much of a node's limits its group asks for: by count or by size,
/// whichever is more.
fn demands<'a, Group: Ord>(
    limits: &Limits,
    requests: &'a [Request<'_>],
    group: impl Fn(&'a Request<'_>) -> Group,
) -> Vec<usize> {
    let mut totals: BTreeMap<Group, (usize, usize)> = BTreeMap::new();
    for request in requests {
        let (count, bytes) = totals.entry(group(request)).or_default();
        *count += 1;
        *bytes += size(request);
    }
    let bytes_per_slot = limits.bytes_per_node / limits.outputs_per_node.max(1);
    let demand = |(count, bytes): (usize, usize)| bytes.max(count.saturating_mul(bytes_per_slot));
    requests.iter().map(|request| demand(totals[&group(request)])).collect()
}

/// Names that one loop makes start alike: `example.com/job-17` gives `example.com` and `job`.
fn prefix_and_word(name: &str) -> (&str, &str) {
    let (prefix, rest) = name.split_once('/').unwrap_or(("", name));
    (prefix, rest.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default())
}
