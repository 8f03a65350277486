//! What rules can match, on one node and across the fleet.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use nfd_features::{AttributeSet, Feature, Features, FlagSet, InstanceSet};
use nfd_policy::decide_on;
use nfd_rules::{NODE_INFO, NODE_LABEL, RULE_MATCHED};
use serde::Serialize;

use crate::cluster_view::Node;
use crate::{ClusterView, Error};

/// Each option of a kernel config with each of 5,000 nodes would be 30 million.
const MOST_NAMES: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum NodeNames {
    Omitted,
    Listed,
}

/// How many nodes have a feature.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FeatureCount {
    /// The feature's name.
    pub feature: String,
    /// The number of nodes.
    pub node_count: usize,
}

/// How many nodes have an element with one value, in any of their instances if there are such.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ValueCount {
    /// The element's name.
    pub element: String,
    /// Its value. A flag has none.
    pub value: Option<String>,
    /// The number of nodes.
    pub node_count: usize,
    /// Their names, sorted, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Vec<Arc<str>>>,
}

impl ClusterView {
    /// A node's features as the last rule sees them: all, or those of one `domain`,
    /// `domain.feature` or `domain.feature.element`.
    pub fn features_of(&self, node: &str, path: Option<&str>) -> Result<Features, Error> {
        let mut features = self.all_features(node, self.node(node)?);
        let Some(path) = path else { return Ok(features) };
        let (name, element) = self.split(path);
        let domain = format!("{name}.");
        features.retain(|known| known == name || known.starts_with(&domain));
        if features.is_empty() {
            return Err(Error::NoFeature(path.to_owned()));
        }
        if let Some(element) = element {
            for set in features.flags.values_mut() {
                *set = set.iter().filter(|flag| *flag == element).collect();
            }
            for set in features.attributes.values_mut() {
                *set = set.iter().filter(|(key, _)| *key == element).collect();
            }
            for set in features.instances.values_mut() {
                *set = set.iter().filter_map(|one| Some([(element, one.get(element)?)])).collect();
            }
        }
        Ok(features)
    }

    /// Every feature that some node has, by name.
    pub fn count_features(&self) -> Vec<FeatureCount> {
        let mut counts: BTreeMap<String, usize> = BTreeMap::new();
        for (name, node) in &self.nodes {
            for feature in self.all_features(name, node).names() {
                *counts.entry(feature.to_owned()).or_default() += 1;
            }
        }
        counts
            .into_iter()
            .map(|(feature, node_count)| FeatureCount { feature, node_count })
            .collect()
    }

    /// The values of a `domain.feature` or `domain.feature.element`, by element, the commonest first.
    pub fn count_values(&self, path: &str) -> Result<Vec<ValueCount>, Error> {
        self.values(path, NodeNames::Omitted)
    }

    /// The same with the nodes' names. It refuses to give more than a million.
    pub fn name_nodes_by_value(&self, path: &str) -> Result<Vec<ValueCount>, Error> {
        self.values(path, NodeNames::Listed)
    }

    fn values(&self, path: &str, names: NodeNames) -> Result<Vec<ValueCount>, Error> {
        let (feature, element) = self.split(path);
        // Most nodes share their sets, so each distinct one is walked once.
        type Sets = (Option<FlagSet>, Option<AttributeSet>, Option<InstanceSet>);
        let mut distinct: HashMap<Sets, Vec<&Arc<str>>> = HashMap::new();
        for (name, node) in &self.nodes {
            let features = self.all_features(name, node);
            let found @ Feature { flags, attributes, instances } = features.get(&feature);
            if found.exists() {
                let sets = (flags.cloned(), attributes.cloned(), instances.cloned());
                distinct.entry(sets).or_default().push(name);
            }
        }
        if distinct.is_empty() {
            return Err(Error::NoFeature(path.to_owned()));
        }
        let mut counts: BTreeMap<_, (usize, Vec<Arc<str>>)> = BTreeMap::new();
        let mut named = 0;
        for ((flags, attributes, instances), nodes) in &distinct {
            let flags = flags.iter().flat_map(FlagSet::iter).map(|flag| (flag, None));
            let maps = (attributes.iter().map(AttributeSet::view))
                .chain(instances.iter().flat_map(InstanceSet::iter));
            let pairs = maps.flat_map(|map| map.iter()).map(|(key, value)| (key, Some(value)));
            let asked = flags.chain(pairs).filter(|(key, _)| element.is_none_or(|one| one == *key));
            for pair in BTreeSet::from_iter(asked) {
                let (count, holders) = counts.entry(pair).or_default();
                *count += nodes.len();
                if names == NodeNames::Listed {
                    holders.extend(nodes.iter().copied().cloned());
                    named += nodes.len();
                }
                if named > MOST_NAMES {
                    return Err(Error::TooManyNames(path.to_owned()));
                }
            }
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|((element, _), (count, _))| (*element, std::cmp::Reverse(*count)));
        let counts = counts.into_iter().map(|((element, value), (node_count, mut nodes))| {
            nodes.sort_unstable();
            ValueCount {
                element: element.to_owned(),
                value: value.map(str::to_owned),
                node_count,
                nodes: (names == NodeNames::Listed).then_some(nodes),
            }
        });
        Ok(counts.collect())
    }

    fn all_features(&self, name: &str, node: &Node) -> Features {
        let input = self.plain_input(name, node, &self.rules);
        let mut features = input.features().into_owned();
        let matched = decide_on(&input, |_| ()).matched;
        if !matched.is_empty() {
            features.attributes.insert(RULE_MATCHED.into(), matched);
        }
        features
    }

    /// The feature, in lower case as rules match it, and the element. Both may have dots in them.
    fn split<'a>(&self, path: &'a str) -> (String, Option<&'a str>) {
        let exists = |name: &str| {
            let mut reports = self.nodes.values().flat_map(|node| &node.reports);
            [RULE_MATCHED, NODE_LABEL, NODE_INFO].contains(&name)
                || reports.any(|report| report.features.get(name).exists())
        };
        let cuts = path.rmatch_indices('.').map(|(dot, _)| (&path[..dot], Some(&path[dot + 1..])));
        let mut readings = [(path, None)].into_iter().chain(cuts);
        let known = readings.find(|(name, _)| exists(&name.to_lowercase()));
        let (name, element) = known.unwrap_or((path, None));
        (name.to_lowercase(), element)
    }
}
