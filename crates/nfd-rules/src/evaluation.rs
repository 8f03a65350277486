//! Running rules one after another on one node.

use nfd_features::{AttributeSet, Feature, Features};

use crate::{CompiledRule, Explanation, Outputs, RuleError};

/// The attribute feature in which later rules see the labels and vars of earlier ones.
pub const RULE_MATCHED: &str = "rule.matched";

/// One pass of rules over one node's features. It carries `rule.matched` from rule to rule.
#[derive(Debug)]
pub struct Evaluation<'a> {
    features: &'a Features,
    /// `None` until the feature exists.
    matched: Option<AttributeSet>,
    /// Outputs not yet folded into `matched`, which is rebuilt only when something reads it.
    pending: Vec<AttributeSet>,
}

/// The features as a rule sees them.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    features: &'a Features,
    matched: Option<&'a AttributeSet>,
}

impl<'a> Scope<'a> {
    pub(crate) fn get(self, name: &str) -> Feature<'a> {
        let feature = self.features.get(name);
        if name == RULE_MATCHED { Feature { attributes: self.matched, ..feature } } else { feature }
    }

    pub(crate) fn names(self) -> Vec<&'a str> {
        let mut names = self.features.names();
        names.extend(self.matched.map(|_| RULE_MATCHED));
        names
    }
}

impl<'a> Evaluation<'a> {
    /// Starts a pass.
    pub fn new(features: &'a Features) -> Self {
        let matched = features.attributes.get(RULE_MATCHED).cloned();
        Self { features, matched, pending: Vec::new() }
    }

    /// Runs the next rule, and gives `None` if it does not match. A rule that fails leaves no trace.
    pub fn run(&mut self, rule: &CompiledRule) -> Result<Option<Outputs>, RuleError> {
        let outputs = rule.run(self.scope_for(rule))?;
        self.matched.get_or_insert_default();
        let sets = outputs.iter().flat_map(|outputs| [&outputs.labels, &outputs.vars]);
        self.pending.extend(sets.filter(|set| !set.is_empty()).cloned());
        Ok(outputs)
    }

    /// Reports on every term of the rule as it would be run next, without stopping at a miss.
    /// Call [`run`](Self::run) afterwards for the rule's result, and to go on.
    pub fn explain(&mut self, rule: &CompiledRule) -> Explanation {
        Explanation::new(rule, self.scope_for(rule))
    }

    /// The labels and vars of the rules that have matched so far.
    pub fn matched(&mut self) -> AttributeSet {
        self.fold_pending();
        self.matched.clone().unwrap_or_default()
    }

    fn scope_for(&mut self, rule: &CompiledRule) -> Scope<'_> {
        if rule.reads().any(|name| name == RULE_MATCHED) {
            self.fold_pending();
        }
        Scope { features: self.features, matched: self.matched.as_ref() }
    }

    fn fold_pending(&mut self) {
        if !self.pending.is_empty() {
            let sets = self.matched.iter().chain(&self.pending);
            self.matched = Some(sets.flat_map(AttributeSet::iter).collect());
            self.pending.clear();
        }
    }
}
