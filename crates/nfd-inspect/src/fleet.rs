//! Everything that the master decides from, as plain data.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nfd_api::{NodeFeatureObject, RuleStatus, RulesObject};
use nfd_patcher::{NodeState, Options, plan};
use nfd_policy::names::ALLOW_EVICTION;
use nfd_policy::{Config, Decision, Report, RuleSet, decide};

use crate::workers::Workers;
use crate::{Error, Master};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(crate) type RuleSets = BTreeMap<Arc<str>, Arc<RuleSet>>;

/// Nodes with their NodeFeatures, the rules, and the master's config.
#[derive(Debug)]
pub struct Fleet {
    pub(crate) master: Master,
    pub(crate) nodes: BTreeMap<Arc<str>, Node>,
    pub(crate) rules: RuleSets,
    /// The eviction annotations that `kubectl apply` does not manage, and so leaves in place.
    lasting_allowances: BTreeMap<Arc<str>, String>,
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
}

#[derive(Debug, Default)]
pub(crate) struct Node {
    pub(crate) state: Option<NodeState>,
    pub(crate) reports: Vec<Report>,
    /// Why some NodeFeatures that name the node do not count.
    pub(crate) ignored: Vec<String>,
    /// A NodeFeature is unreadable, or the worker's is gone and its grace period is not over.
    pub(crate) features_missing: bool,
}

impl Node {
    pub(crate) fn decide(&self, config: &Config, name: &str, rules: &RuleSets) -> Decision {
        decide(config, name, &self.reports, rules.values().map(|set| &**set))
    }

    pub(crate) fn workers_report(&self, config: &Config, name: &str) -> Option<&Report> {
        self.reports.iter().find(|report| report.is_workers(config, name))
    }

    /// The master's clock cannot be read. But once the period is over it removes what nothing asks
    /// for any more, so whatever is left of that shows that it still waits.
    fn is_in_grace_period(&self, config: &Config, name: &str, rules: &RuleSets) -> bool {
        let Some(state) = &self.state else { return false };
        config.node_feature_grace_period.positive().is_some()
            && self.workers_report(config, name).is_none()
            && plan(config, state, &self.decide(config, name, rules).wanted, &Options::default())
                .changes
                .iter()
                .any(|change| change.after.is_none())
    }
}

impl Fleet {
    /// Sorts a cluster's objects by node, and leaves out those that the master leaves out.
    pub fn new(master: Master, objects: Objects) -> Self {
        let Objects { nodes, features, rules, namespaces } = objects;
        let mut fleet = Self::empty(master);
        let nodes_are_known = nodes.is_some();
        for state in nodes.into_iter().flatten() {
            fleet
                .nodes
                .insert(state.name().clone(), Node { state: Some(state), ..Node::default() });
        }
        for object in features {
            let Some(name) = &object.node else { continue };
            if nodes_are_known && !fleet.nodes.contains_key(name) {
                continue;
            }
            let node = fleet.nodes.entry(name.clone()).or_default();
            let why =
                match (exclusion(&object, node.state.as_ref(), namespaces.as_ref()), object.report)
                {
                    (Some(why), _) => why.to_owned(),
                    (None, Ok(report)) => {
                        node.reports.push(report);
                        continue;
                    }
                    (None, Err(cause)) => {
                        node.features_missing = true;
                        format!("is unreadable: {cause}")
                    }
                };
            node.ignored.push(format!("NodeFeature {}/{} {why}", object.namespace, object.name));
        }
        rules.into_iter().for_each(|object| fleet.add_rules(object));
        for (name, node) in &mut fleet.nodes {
            node.features_missing |=
                node.is_in_grace_period(&fleet.master.config, name, &fleet.rules);
        }
        fleet
    }

    /// One node of which nothing is known but its NodeFeatures, and no rules.
    pub fn offline(mut master: Master, node: &str, reports: Vec<Report>) -> Self {
        let own = reports.iter().find(|report| &*report.name == node);
        if let (Some(own), "") = (own, master.config.namespace.as_str()) {
            master.config.namespace = own.namespace.to_string();
        }
        let mut fleet = Self::empty(master);
        fleet.nodes.insert(node.into(), Node { reports, ..Node::default() });
        fleet
    }

    fn empty(master: Master) -> Self {
        Self {
            warnings: master.warnings.clone(),
            master,
            nodes: BTreeMap::new(),
            rules: BTreeMap::new(),
            lasting_allowances: BTreeMap::new(),
            workers: Workers::default(),
            take_overs: Vec::new(),
        }
    }

    fn add_rules(&mut self, RulesObject { meta, rules, .. }: RulesObject<RuleStatus>) {
        let set = rules.unwrap_or_else(|cause| {
            self.warnings.push(format!(
                "NodeFeatureRule {} is unreadable, and the master may still use an earlier version: {cause}",
                meta.name
            ));
            RuleSet::new(&*meta.name, Vec::new())
        });
        let is_managed =
            meta.annotations.get(LAST_APPLIED).is_some_and(|last| last.contains(ALLOW_EVICTION));
        if let Some(keys) = meta.annotations.get(ALLOW_EVICTION).filter(|_| !is_managed) {
            self.lasting_allowances.insert(set.name().clone(), keys.to_owned());
        }
        self.rules.insert(set.name().clone(), set.into());
    }

    /// Adds rule objects, each in place of the one with its name, as `kubectl apply` would.
    pub fn apply(&mut self, objects: Vec<RuleSet>) {
        self.rules = self.rules_with(objects);
    }

    pub(crate) fn rules_with(&self, objects: Vec<RuleSet>) -> RuleSets {
        let mut rules = self.rules.clone();
        for mut set in objects {
            if set.allowed_evictions().is_empty() {
                let lasting = self.lasting_allowances.get(set.name());
                set = set.allowing_evictions(lasting.map(String::as_str));
            }
            rules.insert(set.name().clone(), set.into());
        }
        rules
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
    pub fn reports(&self, node: &str) -> Result<&[Report], Error> {
        Ok(&self.node(node)?.reports)
    }

    pub(crate) fn node(&self, name: &str) -> Result<&Node, Error> {
        self.nodes.get(name).ok_or_else(|| Error::NoNode(name.to_owned()))
    }
}

fn exclusion(
    object: &NodeFeatureObject,
    node: Option<&NodeState>,
    namespaces: Option<&BTreeSet<String>>,
) -> Option<&'static str> {
    if namespaces.is_some_and(|selected| !selected.contains(&*object.namespace)) {
        return Some("is outside restrictions.nodeFeatureNamespaceSelector");
    }
    let is_of_another = node.is_some_and(|node| !object.applies_to(node.uid()));
    is_of_another.then_some("belongs to an earlier Node of this name")
}
