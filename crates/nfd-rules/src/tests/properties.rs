//! The compiled, memoised evaluation against a plain reading of the rules.

use std::collections::BTreeMap;

use nfd_features::{AttributeSet, Features};
use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{Branch, CompiledRule, Evaluation, Expression, Op, RULE_MATCHED, Rule, Term};

/// `None` stands for a failure.
type Truth = Option<bool>;

/// `element` is `Some(None)` for a flag.
fn plain_expression(expression: &Expression, element: Option<Option<&str>>) -> Truth {
    let operands = &expression.value;
    let value = match (&expression.op, element) {
        (Op::Exists, _) => return operands.is_empty().then_some(element.is_some()),
        (Op::DoesNotExist, _) => return operands.is_empty().then_some(element.is_none()),
        (_, Some(Some(value))) => value,
        _ => return Some(false),
    };
    let number = || value.parse::<i64>().ok();
    let numbers = || operands.iter().map(|one| one.parse().ok()).collect::<Option<Vec<i64>>>();
    let listed = operands.iter().any(|one| one == value);
    match (&expression.op, operands.len()) {
        (Op::In, 1..) => Some(listed),
        (Op::NotIn, 1..) => Some(!listed),
        (Op::InRegexp, 1..) => Some(operands.iter().any(|one| value.contains(one))),
        (Op::IsTrue | Op::IsFalse, 0) => Some(value == (expression.op == Op::IsTrue).to_string()),
        (Op::Gt, 1) => Some(number()? > numbers()?[0]),
        (Op::Ge, 1) => Some(number()? >= numbers()?[0]),
        (Op::Lt, 1) => Some(number()? < numbers()?[0]),
        (Op::Le, 1) => Some(number()? <= numbers()?[0]),
        (Op::GtLt | Op::GeLe, 2) => {
            let (number, ends) = (number()?, numbers()?);
            let on_an_end = expression.op == Op::GeLe && ends.contains(&number);
            (ends[0] < ends[1]).then_some(ends[0] < number && number < ends[1] || on_an_end)
        }
        _ => None,
    }
}

fn plain_term(term: &Term, features: &Features) -> Truth {
    let feature = features.get(&term.feature);
    let mut candidates: Vec<BTreeMap<&str, Option<&str>>> = Vec::new();
    if feature.flags.is_some() || feature.attributes.is_some() {
        let flags = feature.flags.iter().flat_map(|set| set.iter()).map(|name| (name, None));
        let values =
            feature.attributes.iter().flat_map(|set| set.iter()).map(|(k, v)| (k, Some(v)));
        candidates.push(flags.chain(values).collect());
    }
    let instances = feature.instances.iter().flat_map(|set| set.iter());
    candidates.extend(instances.map(|one| one.iter().map(|(k, v)| (k, Some(v))).collect()));

    let any =
        |truths: Vec<Truth>| (!truths.contains(&None)).then_some(truths.contains(&Some(true)));
    let mut holds = feature.exists();
    if let Some(expressions) = &term.match_expressions {
        let passes = |candidate: &BTreeMap<&str, Option<&str>>| {
            let truths: Vec<Truth> = (expressions.iter())
                .map(|(key, one)| plain_expression(one, candidate.get(key.as_str()).copied()))
                .collect();
            if truths.contains(&Some(false)) {
                Some(false)
            } else {
                (!truths.contains(&None)).then_some(true)
            }
        };
        holds = any(candidates.iter().map(passes).collect())?;
    }
    match &term.match_name {
        Some(test) if holds => {
            let names = candidates.iter().flat_map(|candidate| candidate.keys());
            any(names.map(|name| plain_expression(test, Some(Some(name)))).collect())
        }
        _ => Some(holds),
    }
}

fn plain_rule(rule: &Rule, features: &Features) -> Truth {
    let all = |terms: &[Term]| {
        let mut truths = terms.iter().map(|term| plain_term(term, features));
        truths.find(|truth| *truth != Some(true)).unwrap_or(Some(true))
    };
    let mut branches = rule.match_any.iter().map(|branch| all(&branch.match_features));
    let any =
        branches.find(|truth| *truth != Some(false)).unwrap_or(Some(rule.match_any.is_empty()));
    Some(any? && all(&rule.match_features)?)
}

fn word() -> impl Strategy<Value = String> {
    select(&["1", "2", "3", "true"][..]).prop_map(str::to_owned)
}

fn pairs() -> impl Strategy<Value = BTreeMap<String, String>> {
    btree_map(word(), word(), 0..4)
}

fn features() -> impl Strategy<Value = Features> {
    let name = || select(&["a.a", "a.b"][..]).prop_map(Into::into);
    let flags = btree_map(name(), vec(word(), 0..3).prop_map(FromIterator::from_iter), 0..3);
    let attributes = btree_map(name(), pairs().prop_map(FromIterator::from_iter), 0..3);
    let instances = btree_map(name(), vec(pairs(), 0..3).prop_map(FromIterator::from_iter), 0..3);
    (flags, attributes, instances).prop_map(|(flags, attributes, instances)| Features {
        flags,
        attributes,
        instances,
    })
}

fn rule() -> impl Strategy<Value = Rule> {
    let expression = || {
        (select(Op::NAMES), vec(word(), 0..3))
            .prop_map(|(op, values)| Expression::new(op.to_owned().into(), values))
    };
    let terms = move || {
        let expressions = option::of(btree_map(word(), expression(), 0..3));
        let term = (
            select(&["a.a", "a.b", RULE_MATCHED][..]),
            expressions,
            option::weighted(0.3, expression()),
        )
            .prop_map(|(feature, match_expressions, match_name)| Term {
                feature: feature.into(),
                match_expressions,
                match_name,
            });
        vec(term, 0..3)
    };
    let branches = vec(terms().prop_map(|match_features| Branch { match_features }), 0..3);
    (terms(), branches, pairs()).prop_map(|(match_features, match_any, vars)| Rule {
        match_features,
        match_any,
        vars,
        ..Rule::default()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn compiled_rules_agree_with_a_plain_reading(rules in vec(rule(), 1..4), nodes in vec(features(), 1..5)) {
        let compiled: Vec<_> = rules.iter().cloned().map(CompiledRule::new).collect();
        for node in nodes.iter().chain(&nodes) {
            let (mut evaluation, mut seen) = (Evaluation::new(node), node.clone());
            for (rule, compiled) in rules.iter().zip(&compiled) {
                let expected = plain_rule(rule, &seen);
                prop_assert_eq!(evaluation.run(compiled).ok().map(|outputs| outputs.is_some()), expected);
                if let Some(matched) = expected {
                    let vars: AttributeSet = if matched { rule.vars.iter().collect() } else { AttributeSet::default() };
                    seen.merge(&Features { attributes: [(RULE_MATCHED.into(), vars)].into(), ..Features::default() });
                }
            }
        }
    }

    #[test]
    fn remembered_templates_print_what_fresh_ones_do(mut rule in rule(), nodes in vec(features(), 1..6)) {
        rule.labels_template = "all={{ . }}".into();
        let reused = CompiledRule::new(rule.clone());
        for node in nodes.iter().chain(&nodes) {
            let run = |rule| Evaluation::new(node).run(rule).map_err(|error| error.to_string());
            let fresh = CompiledRule::new(rule.clone());
            prop_assert_eq!(run(&reused), run(&fresh));
        }
    }
}
