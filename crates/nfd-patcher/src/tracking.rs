//! The annotations that record what NFD has set on a node.

use std::borrow::Cow;

use nfd_policy::names::{NFD_NS, with_prefix, without_prefix};
use nfd_policy::{Config, Kind};

/// The taints annotation of the master without an instance name. Upstream uses it for all instances.
pub(crate) const SHARED_TAINTS: &str = "nfd.node.kubernetes.io/taints";

/// What this installation's annotation keys start with.
pub(crate) fn domain(config: &Config) -> Cow<'static, str> {
    match config.instance.as_str() {
        "" => NFD_NS.into(),
        instance => [instance, ".", NFD_NS].concat().into(),
    }
}

pub(crate) fn key(domain: &str, kind: Kind) -> String {
    let name = match kind {
        Kind::Label => "/feature-labels",
        Kind::Annotation => "/feature-annotations",
        Kind::ExtendedResource => "/extended-resources",
        Kind::Taint => "/taints",
    };
    [domain, name].concat()
}

/// Whether an annotation tracks the labels of some instance.
pub(crate) fn lists_labels(key: &str) -> bool {
    let instance = key.strip_suffix("/feature-labels").and_then(|all| all.strip_suffix(NFD_NS));
    instance.is_some_and(|instance| instance.is_empty() || instance.ends_with('.'))
}

/// Annotations that old releases left on Nodes.
pub(crate) fn obsolete_keys(domain: &str) -> [String; 2] {
    ["/master.version", "/worker.version"].map(|name| [domain, name].concat())
}

/// How an item is listed in its tracking annotation.
pub(crate) fn entry<'a>(kind: Kind, name: &'a str, value: &str) -> Cow<'a, str> {
    match (kind, name.rsplit_once(':')) {
        (Kind::Taint, Some((key, effect))) if !value.is_empty() => {
            format!("{key}={value}:{effect}").into()
        }
        (Kind::Taint, _) => name.into(),
        _ => without_prefix(name).into(),
    }
}

/// The entries of a tracking annotation, sorted.
pub(crate) fn entries(kind: Kind, list: &str) -> Vec<&str> {
    let mut entries: Vec<&str> =
        list.split(',').map(str::trim).filter(|one| !one.is_empty()).collect();
    if kind == Kind::Taint {
        // Upstream lists a taint once per rule that gives it; the last one is on the node.
        entries.reverse();
        entries.sort_by_cached_key(|entry| listed_taint(entry));
        entries.dedup_by_key(|entry| listed_taint(entry));
    }
    entries.sort_unstable();
    entries
}

/// The name of the taint that an entry lists.
pub(crate) fn listed_taint(entry: &str) -> String {
    let (key_and_value, effect) = entry.rsplit_once(':').unwrap_or((entry, ""));
    [key_and_value.split('=').next().unwrap_or_default(), ":", effect].concat()
}

/// The full names that a tracking annotation stands for.
///
/// The default prefix is cut off in the list, so without auto-prefixing a bare entry is ambiguous.
/// It means the prefixed name if the node has that; a second one like it then means the bare name.
pub(crate) fn names<'a>(
    kind: Kind,
    list: &'a str,
    allow_bare: bool,
    is_on_node: impl Fn(&str) -> bool,
) -> Vec<Cow<'a, str>> {
    let entries = entries(kind, list);
    let resolve = |(index, entry): (usize, &&'a str)| {
        if kind == Kind::Taint {
            return listed_taint(entry).into();
        }
        let prefixed = with_prefix(entry);
        let repeated = index > 0 && entries[index - 1] == *entry;
        if allow_bare && (repeated || !is_on_node(&prefixed)) {
            Cow::Borrowed(*entry)
        } else {
            prefixed
        }
    };
    entries.iter().enumerate().map(resolve).collect()
}
