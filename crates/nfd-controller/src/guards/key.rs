//! What the guards count.

use std::fmt;

use nfd_patcher::NodeState;
use nfd_policy::names::with_prefix;
use nfd_policy::{Kind, Wanted};
use nfd_rules::Effect;

use crate::name::Name;

/// A label, annotation, extended resource or taint.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) kind: Kind,
    /// For a taint, `key:Effect`.
    pub(crate) name: Name,
}

impl Key {
    pub(crate) fn new(kind: Kind, name: &str) -> Self {
        Self { kind, name: name.into() }
    }

    pub(crate) fn evicting(taint_key: &str) -> Self {
        Self::new(Kind::Taint, &format!("{taint_key}:{}", Effect::NoExecute))
    }

    /// The key of the taint, if this is a `NoExecute` one.
    pub(crate) fn as_evicting(&self) -> Option<&str> {
        if self.kind != Kind::Taint {
            return None;
        }
        self.name.strip_suffix(":NoExecute")
    }

    /// Whether its going is a loss.
    pub(crate) fn is_guarded(&self) -> bool {
        self.kind != Kind::Annotation && self.as_evicting().is_none()
    }

    /// The guarded items that are in one answer and not in the other.
    pub(crate) fn only_in(one: &Wanted, other: &Wanted) -> Vec<Key> {
        let mut keys = Vec::new();
        for (kind, one, other) in [
            (Kind::Label, &one.labels, &other.labels),
            (Kind::ExtendedResource, &one.extended_resources, &other.extended_resources),
        ] {
            let missing = one.iter().filter(|(name, _)| other.get(name).is_none());
            if one != other {
                keys.extend(missing.map(|(name, _)| Key::new(kind, name)));
            }
        }
        let taints = one.taints.iter().map(|taint| Key::new(Kind::Taint, &taint.name()));
        keys.extend(taints.filter(|key| key.is_guarded() && !key.is_in(other)));
        keys
    }

    pub(crate) fn is_in(&self, wanted: &Wanted) -> bool {
        wanted.get(self.kind, &self.name).is_some()
    }

    pub(crate) fn is_on(&self, node: &NodeState) -> bool {
        node.tracked(self.kind).get(&self.name).is_some()
    }

    /// As an annotation lists it: a taint goes without its effect.
    pub(crate) fn listed(&self) -> &str {
        self.name.split_once(':').map_or(&self.name, |(key, _)| key)
    }

    pub(crate) fn is_named_by(&self, written: &str) -> bool {
        written == &*self.name || with_prefix(written) == with_prefix(self.listed())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}
