//! Runs a spec's rules on one node.

use std::collections::BTreeSet;

use nfd_features::Features;
use nfd_rules::{
    Actual, COUNT, CompiledRule, Evaluation, Expression, NODE_INFO, NODE_LABEL, Op, TermReport,
    Verdict,
};

use crate::spec::{Set, Spec, SpecError};
use crate::{BranchReport, Check, CompatibilityReport, Found, Matcher, RuleReport, SetReport};

/// The selected sets of a [`Spec`](crate::Spec), compiled. Keep it to check many nodes.
#[derive(Debug)]
pub struct Checker {
    /// Each set's report, still without its rules, and those rules.
    sets: Vec<(SetReport, Vec<CompiledRule>)>,
}

impl Spec {
    /// Compiles the sets that have one of `tags`, or all sets if there are no tags.
    pub fn select(&self, tags: &[String]) -> Result<Checker, SpecError> {
        let selected: Vec<_> = (1..)
            .zip(&self.sets)
            .filter(|(_, set)| tags.is_empty() || tags.contains(&set.tag))
            .collect();
        if selected.is_empty() {
            let present: BTreeSet<_> =
                self.sets.iter().map(|set| &set.tag).filter(|tag| !tag.is_empty()).collect();
            return Err(SpecError::NoSuchTag {
                wanted: tags.into(),
                present: present.into_iter().cloned().collect(),
            });
        }
        Ok(Checker::new(selected))
    }
}

impl Checker {
    fn new(numbered: Vec<(usize, &Set)>) -> Self {
        let all = numbered.iter().flat_map(|(_, set)| set.rules.iter().cloned());
        let mut compiled = CompiledRule::all(all).into_iter();
        let compile = |(number, set): (usize, &Set)| {
            let Set { rules, weight, tag, description } = set.clone();
            let blank =
                SetReport { number, rules: Vec::new(), description, weight, tag, is_match: false };
            (blank, compiled.by_ref().take(rules.len()).collect())
        };
        Self { sets: numbered.into_iter().map(compile).collect() }
    }

    /// Reports on every expression of every rule. `rule.matched` holds the vars and labels of all
    /// earlier rules that matched, those of earlier sets too.
    pub fn check(&self, features: &Features) -> CompatibilityReport {
        let mut evaluation = Evaluation::of_objects(features, 1);
        evaluation.begin_object(self.sets.iter().map(|(_, rules)| rules.len()).sum());
        let sets = self.sets.iter().map(|(blank, rules)| {
            let rules: Vec<_> = rules.iter().map(|rule| run(&mut evaluation, rule)).collect();
            SetReport { is_match: rules.iter().all(|rule| rule.is_match), rules, ..blank.clone() }
        });
        CompatibilityReport { sets: sets.collect() }
    }
}

fn run(evaluation: &mut Evaluation<'_>, rule: &CompiledRule) -> RuleReport {
    let explanation = evaluation.explain(rule);
    let outcome = evaluation.run(rule);
    let branch =
        |terms: &Vec<TermReport>| BranchReport { checks: terms.iter().flat_map(checks).collect() };
    RuleReport {
        name: rule.spec().name.clone(),
        is_match: matches!(outcome, Ok(Some(_))),
        checks: branch(&explanation.match_features).checks,
        branches: explanation.match_any.iter().map(branch).collect(),
        error: outcome.err().map(|error| error.to_string()),
    }
}

fn checks(term: &TermReport) -> Vec<Check> {
    let is_empty = term.instance_count == Some(0);
    let check = |matcher, name: &str, expression: &Expression, verdict: &Verdict, found| Check {
        feature: term.feature.clone(),
        name: name.into(),
        expression: expression.clone(),
        matcher,
        is_match: *verdict == Verdict::Holds,
        found: match found {
            _ if !term.exists && [NODE_LABEL, NODE_INFO].contains(&&*term.feature) => {
                Found::OutOfSight
            }
            _ if !term.exists => Found::NoFeature,
            Found::Nothing if is_empty => Found::NoInstances,
            found => found,
        },
        similar: term.similar.clone(),
        closest_of: if term.instance.is_some()
            && matcher == Matcher::MatchExpression
            && name != COUNT
        {
            term.instance_count
        } else {
            None
        },
    };
    let expressions = term.expressions.iter().filter(|one| term.shows(&one.verdict)).map(|one| {
        let found = match &one.actual {
            Actual::Value(value) => Found::Value(value.clone()),
            Actual::Flag => Found::Flag,
            Actual::Count(count) => Found::Count(*count),
            _ => Found::Nothing,
        };
        let check = check(Matcher::MatchExpression, &one.key, &one.wanted, &one.verdict, found);
        Check { similar: check.similar.or_else(|| one.similar.clone()), ..check }
    });
    let name = term.name.iter().filter(|one| term.shows(&one.verdict)).map(|one| {
        let found =
            if one.found.is_empty() { Found::Nothing } else { Found::Names(one.found.clone()) };
        check(Matcher::MatchName, "", &one.wanted, &one.verdict, found)
    });
    let mut checks: Vec<_> = expressions.chain(name).collect();
    if term.verdict != Verdict::Holds && checks.iter().all(|check| check.is_match) {
        let exists = Expression::new::<String>(Op::Exists, []);
        checks.push(check(Matcher::Feature, "", &exists, &term.verdict, Found::Nothing));
    }
    checks
}
