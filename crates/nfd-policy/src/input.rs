//! What a decision is made from: NodeFeatures and rule objects.

use std::borrow::Cow;
use std::sync::Arc;

use nfd_features::{AttributeSet, Features};
use nfd_rules::{CompiledRule, NODE_INFO, NODE_LABEL, Rule};

use crate::room::{self, Held};
use crate::{Config, NodeFacts, Origin};

/// All that [`decide_on`](crate::decide_on) goes by. Its lists may be in any order, but for that of
/// the stand-ins.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input<'a> {
    /// The master's config.
    pub config: &'a Config,
    /// The node's name.
    pub node: &'a str,
    /// The node's NodeFeatures.
    pub reports: Vec<&'a FeatureReport>,
    /// The rule objects.
    pub rule_sets: Vec<&'a RuleSet>,
    /// Where a rule fails, the first of its stand-ins that does not runs instead.
    pub stand_ins: Vec<&'a StandIn>,
    /// The node's worker has yet to report, so rules that read `rule.matched` or count what a worker
    /// finds are left out: they would take what is unknown for absent.
    pub is_unheard: bool,
    /// How many nodes share `limits.bytesPerFleet`, from [`Limits::sharers`](crate::Limits::sharers).
    pub sharers: usize,
    /// What rules see of the Node object.
    pub node_facts: NodeFacts,
}

impl<'a> Input<'a> {
    /// A node without features or rules.
    pub fn new(config: &'a Config, node: &'a str) -> Self {
        let (reports, rule_sets, stand_ins, node_facts) = Default::default();
        Self {
            config,
            node,
            reports,
            rule_sets,
            stand_ins,
            is_unheard: false,
            sharers: 1,
            node_facts,
        }
    }

    /// The features that rules see: those of the NodeFeatures, and those of the Node.
    pub fn features(&self) -> Cow<'a, Features> {
        let mut features = merge_features(self.config, self.reports.iter().copied());
        if self.node_facts != NodeFacts::default() {
            self.node_facts.add_to(features.to_mut());
        }
        features
    }
}

/// An earlier version of one rule.
#[derive(Clone, Debug)]
pub struct StandIn {
    /// The position, in today's object, of the rule that it stands in for.
    pub position: usize,
    /// The last generation of the object that had this version.
    pub generation: i64,
    pub(crate) set: Arc<RuleSet>,
    pub(crate) index: usize,
}

impl StandIn {
    /// The rule at `index` of an earlier version of the object, if it has one there.
    pub fn new(set: &Arc<RuleSet>, index: usize, generation: i64) -> Option<Self> {
        if index >= set.rules.len() {
            return None;
        }
        Some(Self { position: index, generation, set: set.clone(), index })
    }

    /// Whether it stands in for the rule at this position of this object.
    pub fn is_for(&self, object: &str, position: usize) -> bool {
        self.position == position && **self.set.name() == *object
    }

    /// The earlier rule.
    pub fn rule(&self) -> &CompiledRule {
        &self.set.rules[self.index]
    }
}

/// What one NodeFeature says about a node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FeatureReport {
    /// The object's namespace.
    pub namespace: Arc<str>,
    /// The object's name.
    pub name: Arc<str>,
    /// Its features.
    pub features: Features,
    /// The labels that it asks for, as written.
    pub labels: AttributeSet,
}

impl FeatureReport {
    /// A report that says nothing yet.
    pub fn new(namespace: impl Into<Arc<str>>, name: impl Into<Arc<str>>) -> Self {
        let (features, labels) = Default::default();
        Self { namespace: namespace.into(), name: name.into(), features, labels }
    }

    /// Whether this is the object of the node's own worker, and not a third party's.
    pub fn is_workers(&self, config: &Config, node: &str) -> bool {
        *self.namespace == config.namespace && &*self.name == node
    }

    pub(crate) fn origin(&self) -> Origin {
        Origin::NodeFeature { namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

/// Puts the master's own namespace first, then goes by name, then by namespace.
pub(crate) fn in_merge_order<'a>(
    config: &Config,
    reports: impl IntoIterator<Item = &'a FeatureReport>,
) -> Vec<&'a FeatureReport> {
    let mut reports: Vec<&FeatureReport> = reports.into_iter().collect();
    reports.sort_by_key(|one| (*one.namespace != config.namespace, &one.name, &one.namespace));
    reports
}

/// The features that these NodeFeatures give, in any order. They cannot give those of the Node.
pub fn merge_features<'a>(
    config: &Config,
    reports: impl IntoIterator<Item = &'a FeatureReport>,
) -> Cow<'a, Features> {
    let reports = in_merge_order(config, reports);
    let mut layers = reports.iter().map(|one| &one.features).filter(|layer| !layer.is_empty());
    let mut merged = layers.next().map(Cow::Borrowed).unwrap_or_default();
    let later = Vec::from_iter(layers);
    if !later.is_empty() {
        merged.to_mut().merge_all(&later);
    }
    let of_node = [NODE_LABEL, NODE_INFO];
    if of_node.iter().any(|name| merged.get(name).exists()) {
        merged.to_mut().retain(|name| !of_node.contains(&name));
    }
    merged
}

/// One NodeFeatureRule object, compiled. Clones share the rules.
#[derive(Clone, Debug)]
pub struct RuleSet {
    name: Arc<str>,
    _held: Arc<Held>,
    rules: Arc<[CompiledRule]>,
    pub(crate) rule_names: Arc<[Arc<str>]>,
    allowed_evictions: Vec<String>,
    allowed_removals: Vec<String>,
}

impl RuleSet {
    /// A master does not read an object with more rules, since each takes a few KiB of memory.
    pub const MOST_RULES: usize = room::MOST_RULES;

    /// Compiles an object's rules.
    pub fn new(name: impl Into<Arc<str>>, rules: Vec<Rule>) -> Self {
        Self {
            name: name.into(),
            _held: Held::new(&rules).into(),
            rule_names: rules.iter().map(|rule| rule.name.as_str().into()).collect(),
            rules: CompiledRule::all(rules).into(),
            allowed_evictions: Vec::new(),
            allowed_removals: Vec::new(),
        }
    }

    /// Takes the object's [`ALLOW_EVICTION`](crate::names::ALLOW_EVICTION) annotation into account.
    #[must_use]
    pub fn allowing_evictions(mut self, annotation: Option<&str>) -> Self {
        self.allowed_evictions = listed_keys(annotation);
        self
    }

    /// Takes the object's [`ALLOW_REMOVAL`](crate::names::ALLOW_REMOVAL) annotation into account.
    #[must_use]
    pub fn allowing_removals(mut self, annotation: Option<&str>) -> Self {
        self.allowed_removals = listed_keys(annotation);
        self
    }

    /// The object's name.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// The rules, in order.
    pub fn rules(&self) -> &[CompiledRule] {
        &self.rules
    }

    /// The keys in the object's annotation; none only if it lacks the annotation.
    pub fn allowed_evictions(&self) -> &[String] {
        &self.allowed_evictions
    }

    /// The same for the annotation that allows removals.
    pub fn allowed_removals(&self) -> &[String] {
        &self.allowed_removals
    }

    /// Whether the `NoExecute` taint with this key may go on any number of nodes at once.
    pub(crate) fn allows_eviction(&self, taint_key: &str) -> bool {
        self.allowed_evictions.iter().any(|key| key == taint_key)
    }

    /// Whether the two objects would act alike.
    pub fn same_as(&self, other: &RuleSet) -> bool {
        (&self.name, &self.allowed_evictions) == (&other.name, &other.allowed_evictions)
            && self.allowed_removals == other.allowed_removals
            && self
                .rules
                .iter()
                .map(CompiledRule::spec)
                .eq(other.rules.iter().map(CompiledRule::spec))
    }
}

fn listed_keys(annotation: Option<&str>) -> Vec<String> {
    const MOST_KEYS: usize = 1000;
    let keys = annotation.into_iter().flat_map(|list| list.split(',')).take(MOST_KEYS);
    keys.map(|key| key.trim().to_owned()).collect()
}
