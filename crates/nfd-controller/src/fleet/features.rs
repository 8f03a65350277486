//! The NodeFeatures, by the node that they are about.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use nfd_api::NodeFeatureObject;

use super::Name;

type Key = (Name, Name);

#[derive(Default)]
pub(super) struct FeatureStore {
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
            self.node_of.insert(key(&object), node.clone());
            let objects = self.by_node.entry(node).or_default();
            objects.reserve_exact(1);
            objects.push(object.into());
        }
    }

    /// Takes out the stored object of the same namespace and name.
    pub(super) fn remove(&mut self, like: &NodeFeatureObject) -> Option<Arc<NodeFeatureObject>> {
        let node = self.node_of.remove(&key(like))?;
        let objects = self.by_node.get_mut(&node)?;
        let index = objects.iter().position(|one| key(one) == key(like))?;
        let object = objects.swap_remove(index);
        if objects.is_empty() {
            self.by_node.remove(&node);
        }
        Some(object)
    }

    /// The stored objects that a list no longer has.
    pub(super) fn missing_from(&self, list: &[NodeFeatureObject]) -> Vec<Arc<NodeFeatureObject>> {
        let listed: HashSet<Key> = list.iter().map(key).collect();
        self.by_node.values().flatten().filter(|one| !listed.contains(&key(one))).cloned().collect()
    }
}
