//! Wording that the commands which read a cluster share.

use nfd_features::Attributes;
use nfd_inspect::{HeldEviction, HeldLoss, Survey};
use nfd_policy::Kind;
use nfd_policy::names::ALLOW_EVICTION;
use nfd_terminal::{count, escape};

/// An item as kubectl spells it: `name=value`, or for a taint `key=value:Effect`.
pub fn spell(kind: Kind, name: &str, value: &str) -> String {
    match (kind, name.rsplit_once(':')) {
        _ if value.is_empty() => name.to_owned(),
        (Kind::Taint, Some((key, effect))) => format!("{key}={value}:{effect}"),
        _ => format!("{name}={value}"),
    }
}

/// What the eviction guard holds back, and the command that releases it.
pub fn release_lines(held: &HeldEviction) -> [String; 2] {
    let HeldEviction { key, node_count, object, release, pool, .. } = held;
    let pool = pool.as_ref().map(|pool| format!(" in the pool {pool}")).unwrap_or_default();
    let nodes = count(*node_count, "node") + &pool;
    [
        format!(
            "The eviction guard holds back {key}, which would evict pods from {nodes}. To release it:"
        ),
        format!(
            "  kubectl annotate --overwrite nodefeaturerule {object} {ALLOW_EVICTION}={release}"
        ),
    ]
}

/// What the loss guard holds back, and the command that releases it.
pub fn loss_lines(held: &HeldLoss) -> [String; 2] {
    let object = held.object.as_ref().map(|name| format!(", on {name}")).unwrap_or_default();
    [format!("Loss guard{object}: {held}. To release it:"), format!("  {}", held.remedy())]
}

/// Escaped lines, each with its line end.
pub fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| escape(&line).into_owned() + "\n").collect()
}

/// The first few names, as `a, b, c and 7 more`.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    some_of_many(names, names.len())
}

/// The same, where only the first of so many names are known.
pub fn some_of_many(names: &[impl AsRef<str>], total: usize) -> String {
    const SHOWN: usize = 3;
    let shown: Vec<&str> = names.iter().take(SHOWN).map(AsRef::as_ref).collect();
    match total.saturating_sub(shown.len()) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// As `4 nodes: a, b, c and 1 more`.
pub fn nodes(names: &[impl AsRef<str>]) -> String {
    format!("{}: {}", count(names.len(), "node"), some_of(names))
}

/// Why a list of workloads may lack some.
pub fn gaps<T>(survey: &Survey<T>) -> Vec<String> {
    let omitted = (survey.omitted > 0)
        .then(|| format!("{} more pods and templates are left out", survey.omitted));
    let all = survey.unchecked.iter().cloned().chain(omitted);
    all.map(|gap| format!("Not all workloads are shown: {gap}.")).collect()
}

/// Joins the blocks of text that are not empty, with an empty line between them.
pub fn paragraphs(blocks: impl IntoIterator<Item = String>) -> String {
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n")
}

/// An instance's attributes on one line. A value with a space in it is quoted.
pub fn pairs(attributes: Attributes<'_>) -> String {
    let pairs = attributes.iter().map(|(key, value)| {
        if value.contains(' ') { format!("{key}={value:?}") } else { format!("{key}={value}") }
    });
    pairs.collect::<Vec<_>>().join(" ")
}
