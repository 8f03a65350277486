//! A greedy rule or object fails, and the others go on.

use nfd_features::{AttributeSet, Features, FlagSet};
use serde_json::{Value, json};

use crate::{CompiledRule, Evaluation};

/// About 450,000 steps.
const SPIN: &str = "{{ range 450 }}{{ range 1000 }}{{ end }}{{ end }}";

fn features() -> Features {
    let mut features = Features::default();
    features.attributes.insert("a.b".into(), AttributeSet::from_iter([("word", "abc")]));
    let names = (0..10_000).map(|number| format!("OPTION_{number}"));
    features.flags.insert("a.many".into(), FlagSet::from_iter(names));
    features
}

fn object(rules: impl IntoIterator<Item = Value>) -> Vec<CompiledRule> {
    CompiledRule::all(rules.into_iter().map(|rule| serde_json::from_value(rule).unwrap()))
}

fn printing(template: &str) -> Value {
    json!({"matchFeatures": [{"feature": "a.b"}], "labelsTemplate": template})
}

fn searching(pattern: &str) -> Value {
    let word = json!({"op": "InRegexp", "value": [pattern]});
    json!({"matchFeatures": [{"feature": "a.b", "matchExpressions": {"word": word}}]})
}

/// For each object, why each of its rules fails; nothing for one that matches.
fn run(objects: &[Vec<CompiledRule>]) -> Vec<Vec<String>> {
    let features = features();
    let mut evaluation = Evaluation::of_objects(&features, objects.len());
    let outcomes = objects.iter().map(|rules| {
        evaluation.begin_object(rules.len());
        let outcomes = rules.iter().map(|rule| match evaluation.run(rule) {
            Ok(outputs) => outputs.map_or("misses", |_| "").to_owned(),
            Err(error) => error.to_string(),
        });
        outcomes.collect()
    });
    outcomes.collect()
}

fn passed(outcomes: &[String]) -> usize {
    outcomes.iter().filter(|outcome| outcome.is_empty()).count()
}

#[test]
fn the_rules_of_one_object_share_each_limit_and_a_modest_one_still_runs() {
    let scan = json!({"feature": "a.many", "matchName": {"op": "In", "value": ["OPTION_1"]}});
    let wordy = "{{ range $i := 2000 }}{{ $i }}=1\n{{ end }}";
    for (greedy, count, limit) in [
        (printing(SPIN), 20, "2000000 steps"),
        (json!({"matchFeatures": [scan]}), 400, "2000000 steps"),
        (printing(wordy), 20, "2 MiB of outputs"),
        (json!({"annotations": {"a": "x".repeat(200_000)}}), 20, "2 MiB of outputs"),
        (searching("[a-z]{0,1000}[a-y]{0,1000}[a-x]{0,1000}b"), 200, "12 MiB of compiled regexps"),
    ] {
        let modest = printing("a=1");
        let outcomes = run(&[object(std::iter::repeat_n(greedy, count).chain([modest]))]).remove(0);
        assert_eq!([&outcomes[0], &outcomes[count]], [""; 2], "{limit}");
        let expected =
            format!("needs more than is left of the {limit} for the rules of one object");
        assert_eq!(outcomes.iter().find(|outcome| !outcome.is_empty()), Some(&expected));
    }
}

#[test]
fn all_objects_share_a_limit_and_a_modest_one_still_runs() {
    let mut objects = Vec::from_iter((0..30).map(|_| object([printing(SPIN)])));
    objects.push(object(std::iter::repeat_n(printing("a=1"), 500)));
    let outcomes = run(&objects);
    assert_eq!(passed(&outcomes[..30].concat()), 5);
    assert!(outcomes[29][0].ends_with("4000000 steps for the rules of all objects together"));
    assert_eq!(passed(&outcomes[30]), 500);
}

#[test]
fn what_is_remembered_changes_no_outcome() {
    let greedy = || object(std::iter::repeat_n(printing(SPIN), 5));
    let mut objects = vec![greedy(), greedy(), greedy()];
    let first = run(&objects);
    assert_eq!(run(&objects), first);
    // The last one has failed for want of steps that it now gets.
    objects.drain(..2);
    assert_eq!(run(&objects), run(&[greedy()]));
    assert!(passed(&run(&objects)[0]) > passed(&first[2]));
}

#[test]
fn a_runaway_leaves_enough_for_its_stand_in() {
    let rules = object([printing("{{ range 1000000000 }}{{ end }}"), printing(SPIN)]);
    let features = features();
    let mut evaluation = Evaluation::of_objects(&features, 1);
    evaluation.begin_object(1);
    assert!(evaluation.run(&rules[0]).unwrap_err().to_string().contains("limit of 1000000 steps"));
    assert!(evaluation.run_instead(&rules[1]).unwrap().is_some());
}

/// At a cost that grew with the square, they would be far over the limit.
#[test]
fn ten_thousand_chained_rules_are_within_the_budgets() {
    let link = |number: usize| {
        let earlier = json!({format!("v{}", number - 1): {"op": "Exists"}});
        let terms = json!([{"feature": "rule.matched", "matchExpressions": earlier}]);
        json!({"vars": {format!("v{number}"): "1"}, "matchFeatures": terms})
    };
    let chain = object([json!({"vars": {"v0": "1"}})].into_iter().chain((1..10_000).map(link)));
    assert_eq!(passed(&run(&[chain])[0]), 10_000);
}
