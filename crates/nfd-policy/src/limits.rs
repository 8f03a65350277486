//! The cap on what one node may get.

use std::collections::HashMap;

use crate::decide::Request;
use crate::{Kind, Limits, Origin, Reason, Rejected};

fn size(request: &Request<'_>) -> usize {
    request.name.len() + request.value.len()
}

/// Refuses what does not fit. Whoever asks for most is served last, so a runaway rule loses its own
/// outputs and nobody else's. Of one origin's outputs, those that scheduling rests on go first.
pub(crate) fn enforce(
    limits: &Limits,
    requests: &mut Vec<Request<'_>>,
    rejected: &mut Vec<Rejected>,
) {
    let Limits { outputs_per_node, bytes_per_node } = *limits;
    if requests.len() <= outputs_per_node
        && requests.iter().map(size).sum::<usize>() <= bytes_per_node
    {
        return;
    }
    let mut asked: HashMap<&Origin, usize> = HashMap::new();
    for request in requests.iter() {
        *asked.entry(request.origin).or_default() += size(request);
    }
    let urgency =
        |kind| [Kind::Taint, Kind::ExtendedResource, Kind::Label].iter().position(|k| *k == kind);
    requests.sort_by_cached_key(|one| {
        (asked[one.origin], one.origin, urgency(one.kind).unwrap_or(usize::MAX))
    });

    let (mut count, mut bytes) = (0, 0);
    requests.retain(|request| {
        let (setting, limit) = if count >= outputs_per_node {
            ("outputsPerNode", outputs_per_node)
        } else if bytes + size(request) > bytes_per_node {
            ("bytesPerNode", bytes_per_node)
        } else {
            count += 1;
            bytes += size(request);
            return true;
        };
        rejected.push(request.rejected(Reason::OverLimit { setting, limit }));
        false
    });
    requests.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
}
