//! All the features of a node, and merging.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{AttributeSet, Attributes, FlagSet, InstanceSet};

/// A feature's name, `domain.feature`.
pub type FeatureName = Arc<str>;

/// The sets of one kind, by feature name.
pub type FeatureMap<Set> = BTreeMap<FeatureName, Set>;

/// The features of one node. One name may appear under several kinds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Features {
    /// Features whose elements are only present or absent.
    pub flags: FeatureMap<FlagSet>,
    /// Features whose elements have a value.
    pub attributes: FeatureMap<AttributeSet>,
    /// Features that are lists of things with attributes.
    pub instances: FeatureMap<InstanceSet>,
}

/// Everything that goes by one feature name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Feature<'a> {
    /// The feature's flags, if it is of that kind.
    pub flags: Option<&'a FlagSet>,
    /// The feature's attributes, if it is of that kind.
    pub attributes: Option<&'a AttributeSet>,
    /// The feature's instances, if it is of that kind.
    pub instances: Option<&'a InstanceSet>,
}

impl Feature<'_> {
    /// Whether the node has the feature, be it empty.
    pub fn exists(&self) -> bool {
        self.flags.is_some() || self.attributes.is_some() || self.instances.is_some()
    }
}

impl Features {
    /// Looks a name up under all three kinds.
    pub fn get(&self, name: &str) -> Feature<'_> {
        Feature {
            flags: self.flags.get(name),
            attributes: self.attributes.get(name),
            instances: self.instances.get(name),
        }
    }

    /// Whether there is no feature of any kind.
    pub fn is_empty(&self) -> bool {
        self.flags.is_empty() && self.attributes.is_empty() && self.instances.is_empty()
    }

    /// The names of all features, sorted, each once.
    pub fn names(&self) -> Vec<&str> {
        let all = self.flags.keys().chain(self.attributes.keys()).chain(self.instances.keys());
        let mut names: Vec<&str> = all.map(|name| &**name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Keeps only the features whose name passes the test.
    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.flags.retain(|name, _| keep(name));
        self.attributes.retain(|name, _| keep(name));
        self.instances.retain(|name, _| keep(name));
    }

    /// Adds `later` on top: flags unite, its attribute values win, and its instances are appended.
    pub fn merge(&mut self, later: &Features) {
        self.merge_all(&[later]);
    }

    /// [`merge`](Self::merge) for each in turn, but builds every set only once.
    pub fn merge_all(&mut self, later: &[&Features]) {
        merge_kind(&mut self.flags, later.iter().map(|one| &one.flags), |sets| {
            sets.iter().flat_map(FlagSet::iter).collect()
        });
        merge_kind(&mut self.attributes, later.iter().map(|one| &one.attributes), |sets| {
            sets.iter().flat_map(AttributeSet::iter).collect()
        });
        merge_kind(&mut self.instances, later.iter().map(|one| &one.instances), |sets| {
            sets.iter().flat_map(InstanceSet::iter).map(Attributes::iter).collect()
        });
    }
}

fn merge_kind<'a, Set: Clone + 'a>(
    into: &mut FeatureMap<Set>,
    later: impl Iterator<Item = &'a FeatureMap<Set>>,
    combine: impl Fn(&[Set]) -> Set,
) {
    let mut contested: FeatureMap<Vec<Set>> = FeatureMap::new();
    for (name, set) in later.flatten() {
        if let Some(first) = into.get(name) {
            contested.entry(name.clone()).or_insert_with(|| vec![first.clone()]).push(set.clone());
        } else {
            into.insert(name.clone(), set.clone());
        }
    }
    into.extend(contested.into_iter().map(|(name, sets)| (name, combine(&sets))));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn features(flag: &str, value: &str, only: &str) -> Features {
        let attributes = AttributeSet::from_iter([("shared", value), (only, "1")]);
        Features {
            flags: [("a.f".into(), FlagSet::from_iter([flag]))].into(),
            attributes: [("a.a".into(), attributes)].into(),
            instances: [("a.i".into(), InstanceSet::from_iter([[("id", value)]]))].into(),
        }
    }

    #[test]
    fn flags_unite_later_values_win_and_instances_append() {
        let mut merged = features("x", "old", "first");
        merged.merge(&features("y", "new", "second"));

        assert_eq!(merged.flags["a.f"], FlagSet::from_iter(["x", "y"]));
        assert_eq!(
            merged.attributes["a.a"],
            AttributeSet::from_iter([("first", "1"), ("second", "1"), ("shared", "new")])
        );
        assert_eq!(
            merged.instances["a.i"],
            InstanceSet::from_iter([[("id", "old")], [("id", "new")]])
        );
    }
}
