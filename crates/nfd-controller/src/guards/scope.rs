//! The cluster, or one pool of it.

use nfd_patcher::NodeState;
use nfd_policy::{Guards, Kind};

use crate::name::Name;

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

    pub(super) fn and_wider(&self) -> impl Iterator<Item = &Scope> {
        [&Self::Cluster].into_iter().chain(self.pool().map(|_| self))
    }

    pub(crate) fn contains(&self, narrowest: &Scope) -> bool {
        *self == Self::Cluster || self == narrowest
    }
}
