//! The estimate of the rules' memory, against what is allocated. One test, since both are counted
//! for the whole process.
#![allow(clippy::unwrap_used)]

use std::alloc::System;

use nfd_policy::{NoRoom, Room, RuleSet};
use nfd_rules::{CompiledRule, Rule};
use serde_json::{Value, json};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// Many of each part of a rule, and long texts in each.
fn shapes() -> Vec<Value> {
    let long = "x".repeat(5000);
    let map = |value: Value| Value::from_iter((0..100).map(|n| (format!("k{n}"), value.clone())));
    let term = |test: Value| json!({"feature": "a.b", "matchExpressions": {"c": test}});
    let of_term = |term: Value| json!({"matchFeatures": [term]});
    let listed = |op, values: Value| of_term(term(json!({"op": op, "value": values})));
    vec![
        json!({}),
        json!({"name": long, "labelsTemplate": long, "varsTemplate": long}),
        json!({"annotationsTemplate": long, "extendedResourcesTemplate": long}),
        json!({"labels": {"a": "b"}, "vars": {"a": "b"}, "annotations": {"a": "b"}}),
        json!({"labels": map(json!("")), "extendedResources": map(json!(long))}),
        json!({"taints": vec![json!({"key": "k", "effect": "NoSchedule"}); 65]}),
        json!({"matchAny": vec![json!({}); 100]}),
        json!({"matchAny": vec![of_term(term(json!({"op": "IsTrue"}))); 100]}),
        json!({"matchFeatures": vec![json!({"feature": "a.b"}); 100]}),
        of_term(json!({"feature": format!("a.{long}"), "matchName": {"op": long}})),
        of_term(json!({"feature": "a.b", "matchExpressions": map(json!({"op": "IsTrue"}))})),
        of_term(json!({"feature": "rule.matched", "matchExpressions": {&long: {"op": "Exists"}}})),
        listed("In", json!(["10de"])),
        listed("In", json!(vec![""; 129])),
        listed("In", json!(vec![&long; 10])),
        listed("InRegexp", json!(vec!["a"; 129])),
    ]
}

#[test]
fn rules_take_no_more_than_their_estimate_and_count_while_they_live() {
    for shape in shapes() {
        let text = json!(vec![&shape; 20]).to_string();
        let region = Region::new(ALLOCATOR);
        let set = RuleSet::new("object", serde_json::from_str::<Vec<Rule>>(&text).unwrap());
        let change = region.change();
        let taken = change.bytes_allocated - change.bytes_deallocated;
        let estimate = Room::size_of(set.rules().iter().map(CompiledRule::spec));
        assert!((taken..3 * taken).contains(&estimate), "{estimate} for {taken}: {text:.150}");
    }

    let mut huge = Rule::default();
    huge.labels_template = "x".repeat(40 << 20);
    let set = RuleSet::new("huge", vec![huge]);
    let shared = set.clone();
    drop(set);
    assert_eq!(Room::check_process(5 << 20), Err(NoRoom::EarlierVersions));
    assert!(!Room::has_room_for_history(&Rule::default()));
    drop(shared);
    assert!(Room::has_room_for_history(&Rule::default()));
    assert_eq!(Room::check_process(5 << 20), Ok(()));
}
