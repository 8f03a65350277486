use std::collections::BTreeMap;

use nfd_api::Decoder;
use nfd_policy::{Config, Kind, Wanted};
use nfd_rules::{Effect, Taint};
use proptest::collection::btree_map;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{NodeDecoder, NodeState, Options, Plan, SkipReason, plan, plan_prune};

const LABELS: &str = "nfd.node.kubernetes.io/feature-labels";
const TAINTS: &str = "nfd.node.kubernetes.io/taints";
const X: &str = "feature.node.kubernetes.io/x";

fn read(config: &Config, node: &Value) -> NodeState {
    NodeDecoder::new(config, Default::default()).decode_json(node.to_string().as_bytes()).unwrap()
}

fn merge(target: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return target.clone_from(patch) };
    for (key, value) in fields {
        merge(&mut target[key], value);
    }
    if let Some(fields) = target.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && *value != json!({}) && *value != json!([]));
    }
}

/// Applies the first `count` patches.
fn patched(node: &Value, plan: &Plan, count: usize) -> Value {
    let mut node = node.clone();
    for patch in plan.patches.iter().take(count) {
        let mut patch = serde_json::to_value(patch).unwrap();
        assert!(patch.get("spec").is_none() || patch.get("status").is_none());
        patch["metadata"]["resourceVersion"] = Value::Null;
        merge(&mut node, &patch);
    }
    node
}

fn step(config: &Config, node: &Value, wanted: &Wanted, options: &Options) -> (Plan, Value) {
    let plan = plan(config, &read(config, node), wanted, options);
    let after = patched(node, &plan, usize::MAX);
    (plan, after)
}

fn wanting(labels: &[(&str, &str)], taints: &[Taint]) -> Wanted {
    let mut wanted = Wanted::default();
    wanted.labels = labels.iter().copied().collect();
    wanted.taints = taints.to_vec();
    wanted
}

#[test]
fn what_upstream_wrote_needs_no_patch() {
    let taints = [
        Taint::new("a.io/a", "2", Effect::NoSchedule),
        Taint::new("a.io/b", "", Effect::NoExecute),
    ];
    let node = json!({
        "metadata": {"labels": {X: "1"}, "annotations": {
            LABELS: "x",
            TAINTS: "a.io/b:NoExecute,a.io/a=1:NoSchedule,a.io/a=2:NoSchedule",
            "nfd.node.kubernetes.io/extended-resources": "a.io/memory",
        }},
        "spec": {"taints": [{"key": "a.io/b", "effect": "NoExecute", "timeAdded": "2020-01-01T00:00:00Z"}, taints[0]]},
        "status": {"capacity": {"a.io/memory": "2Ki"}},
    });
    let mut wanted = wanting(&[(X, "1")], &taints);
    wanted.extended_resources = [("a.io/memory", "2048")].into_iter().collect();
    assert!(step(&Config::default(), &node, &wanted, &Options::default()).0.is_empty());
}

#[test]
fn a_bare_tracked_name_means_the_bare_label_only_under_the_gate() {
    let cases = [
        (false, json!({"x": "1"}), "x", json!({"x": "1"})),
        (true, json!({"x": "1"}), "x", Value::Null),
        (true, json!({"x": "1", X: "1"}), "x", json!({"x": "1"})),
        (true, json!({"x": "1", X: "1"}), "x,x", Value::Null),
    ];
    for (gate, labels, tracked, left) in cases {
        let mut config = Config::default();
        config.disable_auto_prefix = gate;
        let node = json!({"metadata": {"labels": labels, "annotations": {LABELS: tracked}}});
        let (_, after) = step(&config, &node, &Wanted::default(), &Options::default());
        assert_eq!(after["metadata"]["labels"], left, "{gate} {labels} {tracked}");
    }
}

#[test]
fn an_instance_adopts_the_shared_taints_that_it_wants() {
    let mut config = Config::default();
    config.instance = "two".into();
    config.restrictions.allow_overwrite = false;
    let taints = ["a.io/a", "a.io/b"].map(|key| Taint::new(key, "", Effect::NoSchedule));
    let node = json!({"metadata": {"annotations": {TAINTS: "a.io/a:NoSchedule,a.io/b:NoSchedule"}}, "spec": {"taints": taints}});

    let (plan, after) = step(&config, &node, &wanting(&[], &taints[..1]), &Options::default());
    assert_eq!((plan.changes, &after["spec"]), (vec![], &node["spec"]));
    let annotations = json!({TAINTS: "a.io/b:NoSchedule", "two.nfd.node.kubernetes.io/taints": "a.io/a:NoSchedule"});
    assert_eq!(after["metadata"]["annotations"], annotations);
}

#[test]
fn without_features_nothing_is_removed_and_nothing_evicted() {
    let node = json!({"metadata": {"labels": {X: "1"}, "annotations": {LABELS: "x"}}});
    let wanted = wanting(&[("a.io/new", "1")], &[Taint::new("a.io/a", "", Effect::NoExecute)]);
    let options = Options { features_missing: true, ..Options::default() };

    let (plan, after) = step(&Config::default(), &node, &wanted, &options);
    assert_eq!(
        after,
        json!({"metadata": {"labels": {X: "1", "a.io/new": "1"}, "annotations": {LABELS: "a.io/new,x"}}})
    );
    assert_eq!(plan.skipped[0].reason, SkipReason::Held);
}

#[test]
fn what_rules_give_for_want_of_features_replaces_nothing() {
    let node = json!({"metadata": {"labels": {X: "gpu"}, "annotations": {LABELS: "x"}}});
    let mut wanted = wanting(&[(X, "none")], &[Taint::new("a.io/no-gpu", "", Effect::NoSchedule)]);
    let options = Options { features_missing: true, ..Options::default() };
    for lacks_features in [true, false] {
        wanted.lacks_features = lacks_features;
        let (plan, _) = step(&Config::default(), &node, &wanted, &options);
        assert_eq!(plan.changes.len(), if lacks_features { 0 } else { 2 });
    }
}

#[test]
fn turning_taints_off_needs_no_features() {
    let node = json!({
        "metadata": {"annotations": {TAINTS: "a.io/a:NoExecute"}},
        "spec": {"taints": [Taint::new("a.io/a", "", Effect::NoExecute)]},
    });
    let options = Options { features_missing: true, ..Options::default() };
    for (enable_taints, left) in [(true, node.clone()), (false, json!({}))] {
        let mut config = Config::default();
        config.enable_taints = enable_taints;
        assert_eq!(step(&config, &node, &Wanted::default(), &options).1, left);
    }
}

#[test]
fn a_paused_node_gets_no_patch() {
    for (value, paused) in [("true", true), ("", true), ("false", false)] {
        let node = json!({"metadata": {"annotations": {"nfd.node.kubernetes.io/paused": value}}});
        let (plan, _) =
            step(&Config::default(), &node, &wanting(&[(X, "1")], &[]), &Options::default());
        assert_eq!(plan.is_empty(), paused, "{value:?}");
    }
}

#[test]
fn annotations_that_do_not_fit_are_skipped_and_labels_still_land() {
    let config = Config::default();
    let node = json!({"metadata": {"annotations": {"theirs": "x".repeat(254 * 1024)}}});
    let mut wanted = wanting(&[(X, "1")], &[]);
    wanted.annotations =
        ["a.io/a", "a.io/b"].map(|name| (name, "x".repeat(1024))).into_iter().collect();

    let (plan, after) = step(&config, &node, &wanted, &Options::default());
    assert_eq!(after["metadata"]["labels"][X], "1");
    assert_eq!(
        (&*plan.skipped[0].name, plan.skipped[0].reason),
        ("a.io/b", SkipReason::AnnotationsFull)
    );
    assert!(read(&config, &after).content.annotation_bytes <= 256 * 1024);
    assert!(step(&config, &after, &wanted, &Options::default()).0.is_empty());
}

#[test]
fn pruning_removes_this_installations_annotations_alone() {
    let config = Config::default();
    let other = "two.nfd.node.kubernetes.io/feature-labels";
    let node = json!({"metadata": {
        "labels": {X: "1", "a.io/y": "1"},
        "annotations": {LABELS: "x", "nfd.node.kubernetes.io/anything": "1", other: "a.io/y"},
    }});
    let after = patched(&node, &plan_prune(&config, &read(&config, &node)), 1);
    assert_eq!(
        after,
        json!({"metadata": {"labels": {"a.io/y": "1"}, "annotations": {other: "a.io/y"}}})
    );
}

fn wanted() -> impl Strategy<Value = Wanted> {
    let map = || btree_map(select(&[X, "a.io/a", "a.io/b"][..]), select(&["1", "2"][..]), 0..3);
    (map(), map(), map(), map()).prop_map(|(labels, annotations, resources, taints)| {
        let mut wanted = Wanted::default();
        wanted.labels = labels.into_iter().collect();
        wanted.annotations = annotations.into_iter().collect();
        wanted.extended_resources = resources.into_iter().collect();
        wanted.taints = taints
            .into_iter()
            .map(|(key, value)| Taint::new(key, value, Effect::NoExecute))
            .collect();
        wanted
    })
}

/// A Node on which someone else has set these.
fn foreign_node(items: &Wanted) -> Value {
    let resources = items.extended_resources.view();
    let mut node = json!({});
    merge(
        &mut node,
        &json!({
            "metadata": {"name": "n", "labels": items.labels.view(), "annotations": items.annotations.view()},
            "spec": {"taints": items.taints},
            "status": {"capacity": resources, "allocatable": resources},
        }),
    );
    node
}

type Items = BTreeMap<(Kind, String), String>;

/// Everything on a Node but NFD's own annotations, read without the code under test.
fn items(node: &Value) -> Items {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let maps = [
        &node["metadata"]["labels"],
        &node["metadata"]["annotations"],
        &node["status"]["capacity"],
    ];
    let pairs = Kind::ALL.into_iter().zip(maps).flat_map(|(kind, map)| {
        map.as_object()
            .into_iter()
            .flatten()
            .map(move |(name, value)| ((kind, name.clone()), text(value)))
    });
    let taints = node["spec"]["taints"].as_array().into_iter().flatten();
    let taints = taints.map(|taint| ((Kind::Taint, text(&taint["key"])), text(&taint["value"])));
    assert_eq!(node["status"]["capacity"], node["status"]["allocatable"]);
    pairs.chain(taints).filter(|((_, name), _)| !name.starts_with("nfd.")).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// `sent` below 2 is a crash in the middle of the first plan.
    #[test]
    fn a_plan_reaches_the_wanted_state_and_spares_the_rest(
        foreign in wanted(), earlier in wanted(), wanted in wanted(), overwrite: bool, sent in 0..3usize,
    ) {
        let (mut config, options) = (Config::default(), Options::default());
        config.restrictions.allow_overwrite = false;
        let start = foreign_node(&foreign);
        let middle = patched(&start, &step(&config, &start, &earlier, &options).0, sent);
        config.restrictions.allow_overwrite = overwrite;
        let (_, end) = step(&config, &middle, &wanted, &options);

        let (theirs, ours) = (items(&start), items(&foreign_node(&wanted)));
        let layers = if overwrite { [theirs.clone(), ours.clone()] } else { [ours.clone(), theirs.clone()] };
        prop_assert_eq!(items(&end), layers.into_iter().flatten().collect::<Items>());
        prop_assert!(step(&config, &end, &wanted, &options).0.is_empty());

        let pruned = patched(&end, &plan_prune(&config, &read(&config, &end)), 2);
        let never_ours = theirs.into_iter().filter(|(name, _)| !overwrite || !ours.contains_key(name));
        prop_assert_eq!(items(&pruned), never_ours.collect::<Items>());
        prop_assert!(!pruned.to_string().contains("nfd.node"));
    }
}

#[test]
fn a_held_taint_keeps_those_that_it_replaces_and_no_other() {
    let mut config = Config::default();
    config.enable_taints = true;
    let old = ["a.io/a", "a.io/b", "a.io/c"].map(|key| Taint::new(key, "", Effect::NoSchedule));
    let (_, node) =
        step(&config, &json!({"metadata": {}}), &wanting(&[], &old), &Options::default());
    let options = Options {
        held_evictions: vec!["a.io/a".into()],
        replaced_taints: vec!["a.io/b:NoSchedule".into()],
        ..Options::default()
    };
    let new = wanting(&[], &[Taint::new("a.io/a", "", Effect::NoExecute)]);
    assert_eq!(read(&config, &step(&config, &node, &new, &options).1).taints(), &old[..2]);
}

#[test]
fn the_startup_taint_goes_after_every_output_and_only_once_the_worker_has_reported() {
    let mut config = Config::default();
    config.startup_taint = "node.kubernetes.io/gate".to_owned().try_into().unwrap();
    let taints = ["node.kubernetes.io/gate", "a.io/theirs"]
        .map(|key| Taint::new(key, "", Effect::NoSchedule));
    let node = json!({"metadata": {}, "spec": {"taints": taints}});
    let mut wanted = wanting(&[(X, "1")], &[]);
    let reported = Options { has_reported: true, ..Options::default() };
    let left = |node: &Value| read(&config, node).taints().to_vec();
    assert_eq!(left(&step(&config, &node, &wanted, &Options::default()).1), taints);
    let (plan, after) = step(&config, &node, &wanted, &reported);
    assert_eq!((plan.patches.len(), &*left(&after)), (1, &taints[1..]));

    wanted.extended_resources = [("a.io/cards", "1")].into_iter().collect();
    let (plan, between) = step(&config, &node, &wanted, &reported);
    assert!(plan.has_sequel && left(&between) == taints);
    assert_eq!(left(&step(&config, &between, &wanted, &reported).1), &taints[1..]);
}

#[test]
fn each_field_of_the_nodes_info_keeps_its_name() {
    let fields = nfd_policy::NodeFacts::INFO_FIELDS;
    let info = Value::from_iter(fields.iter().map(|field| (*field, *field)));
    let node = json!({"metadata": {"name": "n"}, "status": {"nodeInfo": info}});
    let node = read(&Config::default(), &node);
    assert!(fields.iter().all(|field| node.facts().info(field) == Some(field)));
}
