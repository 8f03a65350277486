//! The NodeFeatures, by the node that they are about.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nfd_api::NodeFeatureObject;

use crate::name::Name;

/// The API server deletes a CRD's objects at about the time at which it says that it does.
pub(super) const CRD_DELETION_LAG: Duration = Duration::from_millis(200);

type Key = (Name, Name);

/// Why a third party's object is no longer in the cluster.
#[derive(Clone, Copy)]
enum Absence {
    /// It went at this time, and counts until it is known to have been deleted on purpose.
    Unexplained(Instant),
    /// It went in an outage, and counts for a grace period from this time.
    Outage(Instant),
    /// That period is over too. Nobody removed what it gave by name.
    Expired,
}

#[derive(Default)]
pub(super) struct FeatureStore {
    absent: HashMap<Key, Absence>,
    node_of: HashMap<Key, Name>,
    by_node: HashMap<Name, Vec<Arc<NodeFeatureObject>>>,
}

fn key(object: &NodeFeatureObject) -> Key {
    (object.namespace.clone(), object.name.clone())
}

impl FeatureStore {
    pub(super) fn of(&self, node: &str) -> &[Arc<NodeFeatureObject>] {
        self.by_node.get(node).map_or(&[], Vec::as_slice)
    }

    /// An object that names no node is not stored.
    pub(super) fn insert(&mut self, object: NodeFeatureObject) {
        if let Some(node) = object.node.clone() {
            self.absent.remove(&key(&object));
            self.node_of.insert(key(&object), node.clone());
            let objects = self.by_node.entry(node).or_default();
            objects.reserve_exact(1);
            objects.push(object.into());
        }
    }

    /// Takes out the stored object of the same namespace and name.
    pub(super) fn remove(&mut self, like: &NodeFeatureObject) -> Option<Arc<NodeFeatureObject>> {
        self.take(&key(like))
    }

    fn take(&mut self, wanted: &Key) -> Option<Arc<NodeFeatureObject>> {
        let node = self.node_of.remove(wanted)?;
        let objects = self.by_node.get_mut(&node)?;
        let index = objects.iter().position(|one| key(one) == *wanted)?;
        let object = objects.swap_remove(index);
        if objects.is_empty() {
            self.by_node.remove(&node);
        }
        Some(object)
    }

    /// Keeps a stored object for now, although it has been deleted.
    pub(super) fn mark_absent(&mut self, like: &NodeFeatureObject, now: Instant) {
        if self.node_of.contains_key(&key(like)) {
            self.absent.entry(key(like)).or_insert(Absence::Unexplained(now));
        }
    }

    pub(super) fn blame_outage(&mut self, now: Instant) {
        let unexplained =
            self.absent.values_mut().filter(|one| matches!(one, Absence::Unexplained(_)));
        unexplained.for_each(|absence| *absence = Absence::Outage(now));
    }

    pub(super) fn move_grace_periods(&mut self, start: impl Fn(Instant) -> Instant) {
        for absence in self.absent.values_mut() {
            if let Absence::Outage(since) = absence {
                *since = start(*since);
            }
        }
    }

    /// Takes out the absent objects whose time `is_over`, and gives their nodes.
    pub(super) fn expire(
        &mut self,
        grace: Duration,
        mut is_over: impl FnMut(Instant) -> bool,
    ) -> Vec<Name> {
        let mut gone = Vec::new();
        self.absent.retain(|key, absence| {
            let due = match *absence {
                Absence::Unexplained(since) => since + CRD_DELETION_LAG,
                Absence::Outage(since) => since + grace,
                Absence::Expired => return true,
            };
            if !is_over(due) {
                return true;
            }
            gone.push(key.clone());
            let went_in_outage = matches!(absence, Absence::Outage(_));
            *absence = Absence::Expired;
            went_in_outage
        });
        gone.iter().filter_map(|key| self.take(key)?.node.clone()).collect()
    }

    pub(super) fn went_in_outage(&self, object: &NodeFeatureObject) -> bool {
        matches!(self.absent.get(&key(object)), Some(Absence::Expired))
    }

    /// The stored objects that a list no longer has.
    pub(super) fn missing_from(&self, list: &[NodeFeatureObject]) -> Vec<Arc<NodeFeatureObject>> {
        let listed: HashSet<Key> = list.iter().map(key).collect();
        self.by_node.values().flatten().filter(|one| !listed.contains(&key(one))).cloned().collect()
    }
}
