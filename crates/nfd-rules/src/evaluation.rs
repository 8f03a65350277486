//! Running rules one after another on one node.

use nfd_features::{AttributeSet, Features};
use nfd_template::Data;

use crate::budget::{Budget, Meter};
use crate::matched::Matched;
use crate::rule::{Answer, Backreference};
use crate::scope::{RULE_MATCHED, Scope};
use crate::{CompiledRule, Explanation, Outputs, Resource, RuleError, Term};

/// One pass of rules over one node's features. It carries `rule.matched` from rule to rule, and
/// keeps the rules to their budgets.
#[derive(Debug)]
pub struct Evaluation<'a> {
    features: &'a Features,
    /// `None` until the feature exists.
    matched: Option<Matched>,
    /// `None` if the rules are not told apart by object.
    budget: Option<Budget>,
}

impl<'a> Evaluation<'a> {
    /// Starts a pass in which each rule has the budgets of a whole object.
    pub fn new(features: &'a Features) -> Self {
        let matched = features.attributes.get(RULE_MATCHED).map(|given| {
            let mut matched = Matched::default();
            matched.push(given);
            matched
        });
        Self { features, matched, budget: None }
    }

    /// Starts a pass over so many objects, which share their budgets. Call
    /// [`begin_object`](Self::begin_object) before the rules of each.
    pub fn of_objects(features: &'a Features, count: usize) -> Self {
        Self { budget: Some(Budget::new(count)), ..Self::new(features) }
    }

    /// Says that the next so many rules are those of one object.
    pub fn begin_object(&mut self, rules: usize) {
        self.budget.iter_mut().for_each(|budget| budget.begin_object(rules));
    }

    /// Makes `rule.matched` what it was at the start, for an object that builds on no other.
    pub fn forget_matches(&mut self) {
        self.matched = Self::new(self.features).matched;
    }

    /// Runs the next rule, and gives `None` if it does not match. A rule that fails leaves no trace.
    pub fn run(&mut self, rule: &CompiledRule) -> Result<Option<Outputs>, RuleError> {
        self.budget.iter_mut().for_each(Budget::begin_rule);
        self.run_instead(rule)
    }

    /// Runs a rule in the place of the one that has just failed, on what that left of its budgets.
    pub fn run_instead(&mut self, rule: &CompiledRule) -> Result<Option<Outputs>, RuleError> {
        let Self { features, matched, budget } = self;
        let outputs = within(budget, rule, |meter| {
            let seen = matched.as_mut().and_then(|matched| match &rule.backreference {
                Backreference::None => None,
                Backreference::Keys(keys) => Some(matched.part(Some(keys), meter)),
                Backreference::Whole => Some(matched.part(None, meter)),
            });
            rule.run(Scope { features, matched: seen.as_ref() }, meter)
        })?;
        let matched = self.matched.get_or_insert_default();
        let sets = outputs.iter().flat_map(|outputs| [&outputs.labels, &outputs.vars]);
        sets.for_each(|set| matched.push(set));
        Ok(outputs)
    }

    /// Charges the next rule as if it matched by its first branch, without a node. `sample` gives
    /// what its templates see for a list of terms.
    pub fn rehearse(
        &mut self,
        rule: &CompiledRule,
        sample: impl Fn(&[Term]) -> Data,
    ) -> Result<Outputs, RuleError> {
        self.budget.iter_mut().for_each(Budget::begin_rule);
        let outputs = within(&mut self.budget, rule, |meter| rule.rehearse(sample, meter))?;
        Ok(outputs.unwrap_or_default())
    }

    /// Reports on every term of the rule as it would be run next, without stopping at a miss.
    /// Call [`run`](Self::run) afterwards for the rule's result, and to go on.
    pub fn explain(&mut self, rule: &CompiledRule) -> Explanation {
        let matched = self.matched.as_mut().map(|all| match &rule.backreference {
            Backreference::None => AttributeSet::default(),
            // The other keys matter only where one is missing, for its near spellings.
            Backreference::Keys(keys) => Some(all.part(Some(keys), &Meter::apart()))
                .filter(|part| part.len() == keys.len())
                .unwrap_or_else(|| all.whole()),
            Backreference::Whole => all.whole(),
        });
        Explanation::new(rule, Scope { features: self.features, matched: matched.as_ref() })
    }

    /// The labels and vars of the rules that have matched so far.
    pub fn matched(&mut self) -> AttributeSet {
        self.matched.as_mut().map(Matched::whole).unwrap_or_default()
    }
}

/// Has a rule pay for its regexps, for its work, and for what it gives.
fn within(
    budget: &mut Option<Budget>,
    rule: &CompiledRule,
    work: impl FnOnce(&Meter) -> Answer,
) -> Answer {
    let mut own = None;
    let budget = budget.as_mut().unwrap_or_else(|| own.insert(Budget::new(1)));
    budget.spend(Resource::Regexps, |meter| rule.pay_for_regexps(meter))?;
    let outputs = budget.spend(Resource::Steps, work)??;
    if let Some(outputs) = &outputs {
        budget.spend(Resource::Outputs, |meter| meter.pay(rule.output_bytes(outputs)))?;
    }
    Ok(outputs)
}
