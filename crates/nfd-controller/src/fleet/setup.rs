//! The part of a decision's input that is the same for all nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use nfd_policy::{Config, Decision, Input, Limits, RuleSet, decide_on};
use nfd_rules::{CompiledRule, RULE_MATCHED};

use super::node_input::NodeInput;
use super::policy::Policy;
use crate::name::Name;
use crate::revision::Revision;

#[derive(Clone)]
pub(super) struct Setup {
    pub(super) policy: Policy,
    pub(super) objects: BTreeMap<Name, Arc<Revision>>,
    /// Some rule object could never be read, so its outputs are not known.
    pub(super) lacks_rules: bool,
}

impl Setup {
    pub(super) fn new(config: Arc<Config>) -> Self {
        let policy = Policy { config, namespaces: None, sharers: Limits::sharers(0) };
        Self { policy, objects: BTreeMap::new(), lacks_rules: false }
    }

    pub(super) fn all_rules(&self) -> impl Iterator<Item = &CompiledRule> + Clone {
        self.objects.values().flat_map(|revision| revision.all_rules())
    }

    /// Whether the Node's labels or info can decide on a taint of this object, be it through vars.
    pub(super) fn taint_may_follow_node(&self, object: &str, key: &str) -> bool {
        let own = self.objects.get(object).into_iter().flat_map(|revision| revision.all_rules());
        own.filter(|rule| rule.spec().taints.iter().any(|taint| taint.key == key)).any(|rule| {
            let builds_on_others = rule.reads().any(|name| name == RULE_MATCHED);
            rule.reads_node() || builds_on_others && self.all_rules().any(CompiledRule::reads_node)
        })
    }

    pub(super) fn input<'a>(&'a self, node: &'a str, node_input: &'a NodeInput) -> Input<'a> {
        let mut input = Input::new(&self.policy.config, node);
        input.reports = node_input.reports(&self.policy);
        input.rule_sets.extend(self.objects.values().map(|revision| -> &RuleSet { &revision.set }));
        input.stand_ins.extend(self.objects.values().flat_map(|revision| &revision.stand_ins));
        input.sharers = self.policy.sharers;
        input.is_unheard = node_input.awaits_worker();
        input.node_facts = node_input.facts.clone();
        input
    }

    pub(super) fn decide(&self, node: &str, node_input: &NodeInput) -> Decision {
        decide_on(&self.input(node, node_input), |_| ())
    }

    /// Whether nothing may be removed from such a node.
    pub(super) fn is_incomplete(&self, node_input: &NodeInput) -> bool {
        self.lacks_rules || node_input.is_incomplete(&self.policy)
    }
}
