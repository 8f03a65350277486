use nfd_api::LastGood;
use serde_json::{Value, json};

use super::*;

const NOW: Time = Time::MIN;

fn set(rules: &Value) -> Arc<RuleSet> {
    RuleSet::new("o", serde_json::from_value(rules.clone()).unwrap()).into()
}

fn history(versions: &[Value]) -> Revision {
    let first = Revision::first(set(&versions[0]), 1, NOW);
    versions[1..].iter().zip(2..).fold(first, |old, (rules, at)| old.edited(set(rules), at, NOW))
}

fn stand_ins(revision: &Revision) -> Vec<(usize, i64)> {
    revision.stand_ins.iter().map(|one| (one.position, one.generation)).collect()
}

fn giving(name: &str, key: &str, value: u8) -> Value {
    json!({"name": name, "labels": {key: value.to_string()}})
}

#[test]
fn a_rule_is_followed_through_moves_and_renamings() {
    let old =
        json!([giving("a", "x", 1), giving("b", "y", 1), giving("", "p", 1), giving("", "q", 1)]);
    let new = json!([
        giving("", "q", 1),
        giving("new", "z", 1),
        giving("c", "y", 2),
        giving("a", "w", 1)
    ]);
    assert_eq!(counterparts(&set(&old), &set(&new)), [Some(3), None, Some(1), Some(0)]);
}

#[test]
fn the_oldest_stand_in_outlasts_any_number_of_edits_and_an_undo_drops_the_later_ones() {
    let versions =
        |values: &[u8]| Vec::from_iter(values.iter().map(|one| json!([giving("a", "x", *one)])));
    assert_eq!(stand_ins(&history(&versions(&[1, 2, 3, 4, 5, 6]))), [(0, 5), (0, 4), (0, 1)]);
    assert_eq!(stand_ins(&history(&versions(&[1, 2, 3, 2]))), [(0, 1)]);
}

#[test]
fn only_what_an_edit_no_longer_speaks_of_is_taken_out_by_name() {
    let taint = |effect| json!([{"key": "a.io/t", "effect": effect}]);
    let matcher = json!([{"feature": "a.b"}]);
    for (old, new, expected) in [
        (
            json!({"labels": {"a": "1"}}),
            json!({"labels": {"a": "2"}, "matchFeatures": matcher}),
            None,
        ),
        (
            json!({"labels": {"a": "1"}}),
            json!({"labels": {"feature.node.kubernetes.io/a": "1"}}),
            None,
        ),
        (json!({"labels": {"a": "1"}}), json!({"labelsTemplate": "a={{ .x }}"}), None),
        (json!({"labelsTemplate": "{{ .a }}=1"}), json!({"labelsTemplate": "{{ .b }}=1"}), None),
        (
            json!({"vars": {"a": "1", "b": "1"}}),
            json!({"vars": {"a": "2"}}),
            Some((json!({"vars": {"a": "1"}}), true)),
        ),
        (
            json!({"taints": taint("NoSchedule")}),
            json!({"taints": taint("NoExecute")}),
            Some((json!({}), false)),
        ),
        (json!({"labelsTemplate": "{{ .a }}=1"}), json!({}), Some((json!({}), true))),
        (json!({"annotations": {"a": "1"}}), json!({"annotationsTemplate": "a={{ .x }}"}), None),
        (
            json!({"extendedResources": {"a": "1"}}),
            json!({"extendedResourcesTemplate": "a={{ .x }}"}),
            None,
        ),
        (json!({"annotationsTemplate": "a=1"}), json!({}), Some((json!({}), true))),
        (
            json!({"extendedResourcesTemplate": "a=1\nb=1"}),
            json!({"extendedResourcesTemplate": "a=1"}),
            Some((json!({"extendedResourcesTemplate": "a=1\n!=1"}), true)),
        ),
        (
            json!({"labelsTemplate": "a=1\n{{ range .b }}nic-{{ . }}=1\n{{ end }}"}),
            json!({"labelsTemplate": "a=1"}),
            Some((json!({"labelsTemplate": "a=1\n{{ range .b }}!{{ . }}=1\n{{ end }}"}), true)),
        ),
    ] {
        let new = set(&json!([new]));
        let trimmed = history(&[json!([old])]).trimmed_to(&new);
        assert_eq!(trimmed.is_some(), expected.is_some(), "{old}");
        if let Some((trimmed, (rule, stands_alone))) = trimmed.zip(expected) {
            assert!(trimmed.revision.has_rules_of(&set(&json!([rule]))), "{old}");
            assert_eq!(trimmed.stands_alone, stands_alone, "{old}");
            assert!(trimmed.revision.trimmed_to(&new).is_none(), "{old} is trimmed for ever");
        }
    }
}

/// What is stored must open in every later release, so this text may never change.
#[test]
fn the_stored_form_opens_whole_and_is_written_alike() {
    let mut stored = LastGood::default();
    stored.generation = 3;
    stored.rules = concat!(
        r#"{"rules":[{"own":{"rule":{"name":"a","taints":[{"key":"a.io/t","effect":"NoExecute"}]},"#,
        r#""unknownField":"only"},"changedAt":1800000000000,"#,
        r#""earlier":[{"generation":1,"version":{"rule":{"name":"a","labels":{"x":"1"}}}}]}],"#,
        r#""replacedTaints":["a.io/u:NoSchedule"]}"#
    )
    .into();
    let revision = Revision::restore(&"o".into(), &stored, None).unwrap();
    assert_eq!(revision.rule(0, None).unwrap().unknown_field.as_deref(), Some("only"));
    assert_eq!(revision.rule(0, Some(1)).unwrap().labels["x"], "1");
    assert_eq!(revision.taint_changed_at("a.io/t"), "2027-01-15T08:00:00Z".parse().ok());
    assert_eq!(revision.store().as_ref(), Some(&stored));

    stored.rules = stored.rules.replace("labels", "fieldOfALaterRelease");
    assert!(Revision::restore(&"o".into(), &stored, None).is_none());
}

#[test]
fn rules_past_the_limit_are_not_stored() {
    let long = json!([{"name": "x".repeat(256 * 1024)}]);
    assert_eq!(history(&[long]).store(), None);
}

#[test]
fn large_revisions_leave_a_part_of_the_shelf_to_modest_ones() {
    let revision = |bytes| {
        let mut rule = nfd_rules::Rule::default();
        rule.name = "x".repeat(bytes);
        Revision::first(RuleSet::new("o", vec![rule]).into(), 1, Time::MIN)
    };
    let mut shelf = Shelf::new();
    let mut fitting = |one: Revision| std::iter::from_fn(|| shelf.store(&one)).count();
    assert_eq!([250_000, 15_000].map(|bytes| fitting(revision(bytes))), [12, 79]);
}
