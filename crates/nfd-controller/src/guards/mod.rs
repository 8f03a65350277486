//! The two guards. Each counts nodes, and remembers what it let through and what it holds.

mod eviction;
mod loss;
mod memory;
#[cfg(test)]
mod tests;

use std::fmt;
use std::time::Duration;

use nfd_patcher::NodeState;
use nfd_policy::names::with_prefix;
use nfd_policy::{Guards, Kind, Wanted};
use nfd_rules::Effect;

pub(crate) use self::eviction::{Census, Eviction, EvictionGuard, EvictionKind};
pub(crate) use self::loss::{Claim, Claimant, Holder, Loss, LossGuard, Losses, MassLoss, Standing};
pub(crate) use self::memory::{Memory, StoredHit, StoredHold};
use crate::clock::Time;
use crate::fleet::Name;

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
        self.name.strip_suffix(":NoExecute").filter(|_| self.kind == Kind::Taint)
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

    pub(crate) fn is_meant_by(&self, written: &str) -> bool {
        written == &*self.name || with_prefix(written) == with_prefix(self.listed())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// The nodes of which a share is taken.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Scope {
    Cluster,
    /// Those with these values of `guards.poolLabels`, written as a label selector.
    Pool(Name),
}

impl Scope {
    /// The narrowest scope of a node. One that has none of the labels is in no pool.
    pub(crate) fn of(node: &NodeState, guards: &Guards) -> Self {
        let sets = [node.untracked(Kind::Label), node.tracked(Kind::Label)];
        let pairs = guards.pool_labels.iter().filter_map(|key| {
            Some(format!("{key}={}", sets.iter().find_map(|labels| labels.get(key))?))
        });
        Self::named(&pairs.collect::<Vec<_>>().join(","))
    }

    pub(crate) fn named(pool: &str) -> Self {
        if pool.is_empty() { Self::Cluster } else { Self::Pool(pool.into()) }
    }

    pub(crate) fn pool(&self) -> Option<&Name> {
        match self {
            Self::Cluster => None,
            Self::Pool(name) => Some(name),
        }
    }

    fn and_wider(&self) -> impl Iterator<Item = &Scope> {
        [&Self::Cluster].into_iter().chain(self.pool().map(|_| self))
    }

    pub(crate) fn contains(&self, narrowest: &Scope) -> bool {
        *self == Self::Cluster || self == narrowest
    }
}

/// What a guard remembers of one hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hold {
    pub(crate) since: Time,
    /// How many nodes wait.
    pub(crate) nodes: usize,
    /// The size of the scope. It does not grow, or nodes that join would end the hold.
    pub(crate) out_of: usize,
}

impl Hold {
    fn renewed(known: Option<&Hold>, now: Time, nodes: usize, size: usize) -> Self {
        let (since, most) = known.map_or((now, size), |hold| (hold.since, hold.out_of));
        Self { since, nodes, out_of: size.min(most) }
    }
}

/// Hits are timed this coarsely, so that a status can list them all.
fn grain(guards: &Guards) -> Duration {
    guards.window.to_std() / 10
}
