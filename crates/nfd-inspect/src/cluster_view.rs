//! Everything that the master decides from, as plain data.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use nfd_api::{NodeFeatureObject, RuleStatus, RulesObject};
use nfd_controller::{Cluster, RuleObject};
use nfd_patcher::NodeState;
use nfd_policy::names::{ALLOW_EVICTION, ALLOW_REMOVAL};
use nfd_policy::{Config, FeatureReport, Input, NodeFacts, RuleSet};

use crate::workers::Workers;
use crate::{Error, Master};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Nodes with their NodeFeatures, the rules, and the master's config.
#[derive(Debug)]
pub struct ClusterView {
    pub(crate) master: Master,
    pub(crate) nodes: BTreeMap<Arc<str>, Node>,
    /// What a master would list. None if the Nodes are not known.
    pub(crate) cluster: Option<Cluster>,
    /// The cluster's rule objects, and in their place those that have been applied.
    pub(crate) rules: BTreeMap<Arc<str>, RuleObject>,
    pub(crate) applied: Vec<RuleObject>,
    /// By object and key, the annotations that `kubectl apply` does not manage, and so leaves.
    lasting_allowances: BTreeMap<(Arc<str>, &'static str), String>,
    pub(crate) workers: Workers,
    /// The messages of the take-over Events, if the fleet was read for one node.
    pub(crate) take_overs: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

/// A cluster's objects, as the master's decoders give them.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Objects {
    /// The Nodes. If they are not known, the NodeFeatures say which nodes there are.
    pub nodes: Option<Vec<NodeState>>,
    /// The NodeFeatures.
    pub features: Vec<NodeFeatureObject>,
    /// The NodeFeatureRules.
    pub rules: Vec<RulesObject<RuleStatus>>,
    /// The namespaces whose NodeFeatures count, if not all do.
    pub namespaces: Option<BTreeSet<String>>,
    /// When they were read, if not just now.
    pub now: Option<SystemTime>,
}

#[derive(Debug, Default)]
pub(crate) struct Node {
    pub(crate) state: Option<NodeState>,
    pub(crate) reports: Vec<FeatureReport>,
    /// Its worker's sets cannot be had, so its features are unknown.
    pub(crate) is_hidden: bool,
    /// What stands for the Node where that is not known.
    assumed: NodeFacts,
    /// Why some NodeFeatures that name the node do not count.
    pub(crate) ignored: Vec<String>,
}

impl Node {
    pub(crate) fn facts(&self) -> NodeFacts {
        self.state.as_ref().map_or(&self.assumed, NodeState::facts).clone()
    }

    pub(crate) fn workers_report(&self, config: &Config, name: &str) -> Option<&FeatureReport> {
        self.reports.iter().find(|report| report.is_workers(config, name))
    }
}

/// Whether a worker's own object lacks its sets. The master then goes by none of the node's objects.
pub(crate) fn hides_node(object: &NodeFeatureObject, config: &Config) -> bool {
    object.lacks_sets()
        && *object.namespace == config.namespace
        && object.node.as_ref() == Some(&object.name)
}

impl ClusterView {
    /// Sorts a cluster's objects by node, and leaves out those that the master leaves out.
    pub fn new(master: Master, objects: Objects) -> Self {
        let Objects { nodes, features, rules, namespaces, now } = objects;
        let mut fleet = Self::empty(master);
        for state in nodes.iter().flatten() {
            let node = Node { state: Some(state.clone()), ..Node::default() };
            fleet.nodes.insert(state.name().clone(), node);
        }
        for object in &features {
            let Some(name) = &object.node else { continue };
            if nodes.is_some() && !fleet.nodes.contains_key(name) {
                continue;
            }
            let node = fleet.nodes.entry(name.clone()).or_default();
            let uid = node.state.as_ref().map(NodeState::uid);
            let why = match (object.exclusion(uid, namespaces.as_ref()), &object.report) {
                (Some(why), _) => why.to_string(),
                (None, Ok(report)) => {
                    node.reports.push(report.clone());
                    continue;
                }
                (None, Err(cause)) => format!("is unreadable: {cause}"),
            };
            node.ignored.push(format!("NodeFeature {}/{} {why}", object.namespace, object.name));
        }
        for object in features.iter().filter(|one| hides_node(one, &fleet.master.config)) {
            fleet
                .nodes
                .entry(object.name.clone())
                .and_modify(|node| (node.reports, node.is_hidden) = (Vec::new(), true));
        }
        rules.into_iter().for_each(|object| fleet.add_rules(object));
        let own = &fleet.master.config.namespace;
        if namespaces.as_ref().is_some_and(|selected| !own.is_empty() && !selected.contains(own)) {
            fleet.warnings.push(format!(
                "restrictions.nodeFeatureNamespaceSelector does not pick the master's namespace {own}"
            ));
        }
        fleet.cluster = nodes.map(|nodes| {
            let mut cluster = Cluster::default();
            (cluster.nodes, cluster.features) = (nodes, features);
            (cluster.namespaces, cluster.now) = (namespaces, now);
            cluster.rules.extend(fleet.rules.values().cloned());
            cluster
        });
        fleet
    }

    /// One node of which nothing is known but its NodeFeatures, and no rules.
    pub fn offline(mut master: Master, node: &str, reports: Vec<FeatureReport>) -> Self {
        let own = reports.iter().find(|report| &*report.name == node);
        if let (Some(own), "") = (own, master.config.namespace.as_str()) {
            master.config.namespace = own.namespace.to_string();
        }
        let mut fleet = Self::empty(master);
        fleet.nodes.insert(node.into(), Node { reports, ..Node::default() });
        fleet
    }

    /// Says what rules see of the Nodes that are not known.
    pub fn assume(&mut self, facts: &NodeFacts) {
        self.nodes.values_mut().for_each(|node| node.assumed = facts.clone());
    }

    fn empty(master: Master) -> Self {
        Self {
            warnings: master.warnings.clone(),
            master,
            nodes: BTreeMap::new(),
            cluster: None,
            rules: BTreeMap::new(),
            applied: Vec::new(),
            lasting_allowances: BTreeMap::new(),
            workers: Workers::default(),
            take_overs: Vec::new(),
        }
    }

    fn add_rules(&mut self, object: RulesObject<RuleStatus>) {
        let RulesObject { meta, rules, status, .. } = &object;
        if let Err(cause) = rules {
            let meanwhile = match &status.last_good {
                Some(last_good) => format!("generation {} stays in force", last_good.generation),
                None => "the master removes nothing unless it knows an earlier version".into(),
            };
            self.warnings.push(format!(
                "NodeFeatureRule {0} is unreadable, and {meanwhile} until `kubectl edit nfr {0}` mends it: {cause}",
                meta.name
            ));
        }
        for key in [ALLOW_EVICTION, ALLOW_REMOVAL] {
            let is_managed =
                meta.annotations.get(LAST_APPLIED).is_some_and(|last| last.contains(key));
            if !is_managed && let Some(keys) = meta.annotations.get(key) {
                self.lasting_allowances.insert((meta.name.as_str().into(), key), keys.to_owned());
            }
        }
        self.rules.insert(meta.name.as_str().into(), object.into());
    }

    /// Adds rule objects, each in place of the one with its name, as `kubectl apply` would.
    pub fn apply(&mut self, objects: Vec<RuleSet>) {
        let objects = self.as_applied(objects);
        self.take_as_applied(objects);
    }

    pub(crate) fn take_as_applied(&mut self, objects: Vec<RuleObject>) {
        self.rules.extend(objects.iter().map(|object| (object.name.clone(), object.clone())));
        self.applied.extend(objects);
    }

    pub(crate) fn as_applied(&self, objects: Vec<RuleSet>) -> Vec<RuleObject> {
        let objects = objects.into_iter().map(|mut set| {
            let name = set.name().clone();
            let lasting =
                |key| self.lasting_allowances.get(&(name.clone(), key)).map(String::as_str);
            if set.allowed_evictions().is_empty() {
                set = set.allowing_evictions(lasting(ALLOW_EVICTION));
            }
            if set.allowed_removals().is_empty() {
                set = set.allowing_removals(lasting(ALLOW_REMOVAL));
            }
            RuleObject::edited(self.rules.get(&name), set)
        });
        objects.collect()
    }

    /// A node's input by the rules as they are written, with nothing that a master remembers.
    pub(crate) fn plain_input<'a>(
        &'a self,
        name: &'a str,
        node: &'a Node,
        rules: &'a BTreeMap<Arc<str>, RuleObject>,
    ) -> Input<'a> {
        let mut input = Input::new(&self.master.config, name);
        input.reports.extend(&node.reports);
        input.node_facts = node.facts();
        input.rule_sets.extend(rules.values().filter_map(|object| object.rules.as_deref().ok()));
        input
    }

    /// The master whose config the answers assume.
    pub fn master(&self) -> &Master {
        &self.master
    }

    /// How many nodes there are.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// What could not be read, and so may make an answer incomplete.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The NodeFeatures that count for a node.
    pub fn reports(&self, node: &str) -> Result<&[FeatureReport], Error> {
        Ok(&self.node(node)?.reports)
    }

    /// What rules see of a node's Node object.
    pub fn node_facts(&self, node: &str) -> Result<NodeFacts, Error> {
        Ok(self.node(node)?.facts())
    }

    pub(crate) fn node(&self, name: &str) -> Result<&Node, Error> {
        self.nodes.get(name).ok_or_else(|| Error::NoNode(name.to_owned()))
    }
}
