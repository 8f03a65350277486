use nfd_api::{Decoder, NodeFeatureDecoder, RuleDecoder};
use nfd_patcher::NodeDecoder;
use nfd_policy::RuleSet;
use nfd_policy::names::{ALLOW_EVICTION, NODE_NAME};
use serde_json::{Value, json};

use crate::{ClusterView, MasterChoice, Objects, State, Withheld};

const TRACKED: &str = "nfd.node.kubernetes.io/feature-labels";

pub(crate) fn decode<D: Decoder>(mut decoder: D, objects: &[Value]) -> Vec<D::Output> {
    objects.iter().map(|one| decoder.decode_json(one.to_string().as_bytes()).unwrap()).collect()
}

pub(crate) fn fleet(nodes: &[Value], features: &[Value], rules: &[Value]) -> ClusterView {
    let choice = MasterChoice { master_namespace: Some("nfd".into()), ..Default::default() };
    let master = choice.offline().unwrap();
    let objects = Objects {
        nodes: Some(decode(NodeDecoder::new(&master.config, Default::default()), nodes)),
        features: decode(NodeFeatureDecoder::default(), features),
        rules: decode(RuleDecoder, rules),
        ..Objects::default()
    };
    ClusterView::new(master, objects)
}

fn node(name: &str) -> Value {
    json!({"metadata": {"name": name}})
}

pub(crate) fn worker(node: &str, spec: Value) -> Value {
    json!({"metadata": {"namespace": "nfd", "name": node, "labels": {NODE_NAME: node}}, "spec": spec})
}

pub(crate) fn object(name: &str, annotations: Value, rules: &Value) -> Value {
    json!({"metadata": {"name": name, "annotations": annotations}, "spec": {"rules": rules}})
}

pub(crate) fn set(name: &str, rules: &Value) -> Vec<RuleSet> {
    vec![RuleSet::new(name, serde_json::from_value(rules.clone()).unwrap())]
}

#[test]
fn an_allowance_outlasts_an_apply_unless_an_apply_set_it() {
    const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
    let evict = json!([{"name": "r", "taints": [{"key": "a.io/x", "effect": "NoExecute"}]}]);
    for (annotations, release) in [
        (json!({}), Some("a.io/x")),
        (json!({ALLOW_EVICTION: "a.io/other"}), Some("a.io/other,a.io/x")),
        (json!({ALLOW_EVICTION: "a.io/x"}), None),
        (json!({ALLOW_EVICTION: "a.io/x", LAST_APPLIED: ALLOW_EVICTION}), Some("a.io/x")),
    ] {
        let present = object("o", annotations.clone(), &json!([]));
        let fleet = fleet(&["a", "b", "c"].map(node), &[], &[present]);
        let diff = fleet.diff(set("o", &evict), &[]).unwrap();

        assert_eq!(
            diff.held_evictions.first().map(|held| &*held.release),
            release,
            "{annotations}"
        );
        assert_eq!(diff.changed_node_count, if release.is_some() { 0 } else { 3 }, "{annotations}");
    }
}

#[test]
fn a_node_without_a_worker_is_spared_only_while_the_master_keeps_its_labels() {
    let labelled = |name, labels: Value, tracked| json!({"metadata": {"name": name, "labels": labels, "annotations": {TRACKED: tracked}}});
    let nodes = [
        labelled("never-had-one", json!({"a.io/all": "1"}), "a.io/all"),
        labelled("waiting", json!({"a.io/all": "1", "a.io/gpu": "1"}), "a.io/all,a.io/gpu"),
    ];
    let rules = object("o", json!({}), &json!([{"name": "r", "labels": {"a.io/all": "1"}}]));
    let diff = fleet(&nodes, &[], &[rules]).diff(Vec::new(), &["o".into()]).unwrap();

    let ([removed], [kept]) = (&*diff.changes, &*diff.withheld) else { panic!("{diff:?}") };
    assert_eq!((&*removed.step.name, &*removed.nodes), ("a.io/all", &["never-had-one".into()][..]));
    assert_eq!((&*kept.step.name, &*kept.nodes), ("a.io/all", &["waiting".into()][..]));
    assert_eq!(kept.step.withheld, Some(Withheld::FeaturesMissing));
    assert_eq!(diff.nodes_missing_features, ["waiting".into()]);
}

#[test]
fn what_is_pending_anyway_is_not_put_down_to_the_new_rules() {
    let features = worker("a", json!({"labels": {"pending": "1", "kubernetes.io/refused": "1"}}));
    let fleet = fleet(&[node("a")], &[features], &[]);
    let diff = fleet.diff(set("o", &json!([{"name": "r", "vars": {"v": "1"}}])), &[]).unwrap();

    assert!(diff.is_empty(), "{diff:?}");
    assert_eq!(diff.unsettled_nodes, ["a".into()]);
    assert_eq!(diff.objects[0].rules[0].node_count, 1);
}

#[test]
fn a_workers_label_is_traced_to_its_source() {
    let cases = [
        ("feature.node.kubernetes.io/cpu-cpuid.AVX", "cpu"),
        ("feature.node.kubernetes.io/pci-from-a-file", "local"),
        ("plain", "local"),
        ("kernel-lookalike", "custom"),
        ("feature.node.kubernetes.io/rdma.capable", "custom"),
    ];
    let labels: serde_json::Map<_, _> =
        cases.map(|(name, _)| (name.into(), "1".into())).into_iter().collect();
    let from_files =
        json!({"elements": {"feature.node.kubernetes.io/pci-from-a-file": "1", "plain": "1"}});
    let spec = json!({"labels": labels, "features": {"attributes": {"local.label": from_files}}});
    let fleet = fleet(&[node("a")], &[worker("a", spec)], &[]);
    for (label, source) in cases {
        let item = &fleet.explain("a", Some(label)).unwrap().items[0];
        assert_eq!(item.source, Some(source), "{label}");
        assert_eq!(item.state, State::Pending { on_node: None, takes_over: false });
    }
}

#[test]
fn one_label_brings_the_rules_that_could_give_it_and_those_they_build_on() {
    let needs = |name: &str| json!([{"feature": "rule.matched", "matchExpressions": {name: {"op": "Exists"}}}]);
    let rules = json!([
        {"name": "base", "vars": {"base": "1"}, "matchFeatures": [{"feature": "no.such"}]},
        {"name": "middle", "vars": {"middle": "1"}, "matchFeatures": needs("base")},
        {"name": "top", "labels": {"top": "1"}, "matchFeatures": needs("middle")},
        {"name": "template", "labelsTemplate": "{{range .pci.device}}nic-{{.vendor}}=1\n{{end}}"},
        {"name": "taint", "taints": [{"key": "a.io/t", "effect": "NoSchedule"}]},
    ]);
    let fleet = fleet(&[node("a")], &[], &[object("o", json!({}), &rules)]);
    for (label, expected) in [
        ("feature.node.kubernetes.io/top", &["base", "middle", "top"][..]),
        ("nic-15b3", &["template"]),
        ("a.io/t", &["taint"]),
        ("a.io/t:NoExecute", &[]),
        ("other", &[]),
    ] {
        let explanation = fleet.explain("a", Some(label)).unwrap();
        assert_eq!(
            Vec::from_iter(explanation.rules.iter().map(|one| &*one.rule)),
            expected,
            "{label}"
        );
    }
}

#[test]
fn a_node_counts_once_per_value_however_many_devices_have_it() {
    let devices = |vendors: &[&str]| {
        let list = Vec::from_iter(
            vendors.iter().map(|one| json!({"attributes": {"vendor": one, "a.b": "1"}})),
        );
        json!({"features": {"instances": {"pci.device": {"elements": list}, "example.com.card": {"elements": list}}}})
    };
    let features = [
        worker("a", devices(&["10de", "8086", "10de"])),
        worker("b", devices(&["8086"])),
        worker("c", devices(&["8086"])),
    ];
    let fleet = fleet(&["a", "b", "c", "d"].map(node), &features, &[]);
    let count = |path| {
        let counts = fleet.count_values(path).unwrap().into_iter();
        Vec::from_iter(counts.map(|one| format!("{}: {}", one.value.unwrap(), one.node_count)))
    };

    assert_eq!(count("PCI.device.vendor"), ["8086: 3", "10de: 1"]);
    assert_eq!(count("pci.device.a.b"), ["1: 3"]);
    assert_eq!(count("example.com.card.a.b"), ["1: 3"]);
    assert!(fleet.count_values("usb.device").is_err());
}

#[test]
fn a_diff_refuses_what_a_master_would_have_no_room_for() {
    let large = json!([{"labelsTemplate": "x".repeat(9 << 20)}]);
    let first = object("first", json!({}), &large);
    let fleet = fleet(&[node("a")], &[], &[first]);
    let refusal = fleet.diff(set("second", &large), &[]).unwrap_err().to_string();
    assert!(refusal.starts_with("a master would not read second: its rules take"), "{refusal}");
    assert!(fleet.diff(set("second", &large), &["first".into()]).is_ok());
    let moved = [set("second", &large), set("first", &json!([]))];
    assert!(fleet.diff(moved.into_iter().flatten().collect(), &[]).is_ok());
}

#[test]
fn no_more_than_a_million_names_are_given() {
    let flags =
        serde_json::Map::from_iter((0..2000).map(|number| (format!("f{number}"), json!({}))));
    let spec = json!({"features": {"flags": {"a.b": {"elements": flags}}}});
    let names = Vec::from_iter((0..501).map(|number| format!("n{number}")));
    let nodes = Vec::from_iter(names.iter().map(|name| node(name)));
    let features = Vec::from_iter(names.iter().map(|name| worker(name, spec.clone())));
    let fleet = fleet(&nodes, &features, &[]);

    assert!(matches!(fleet.name_nodes_by_value("a.b"), Err(crate::Error::TooManyNames(_))));
    assert_eq!(fleet.count_values("a.b").unwrap().len(), 2000);
    assert_eq!(fleet.name_nodes_by_value("a.b.f7").unwrap()[0].nodes.as_ref().unwrap().len(), 501);
}
