use serde::Deserialize;
use serde_json::{Value, json};

use crate::names::without_prefix;
use crate::syntax::SyntaxError;
use crate::{Config, Decision, FeatureReport, Kind, Reason, RuleSet, admit, decide};

fn config(settings: Value) -> Config {
    Config { namespace: "nfd".into(), ..Config::deserialize(settings).unwrap() }
}

fn report(namespace: &str, name: &str, labels: &[(&str, &str)]) -> FeatureReport {
    let features =
        json!({"attributes": {"vendor.gpu": {"elements": {"count": "8", "from": namespace}}}});
    FeatureReport {
        labels: labels.iter().copied().collect(),
        features: serde_json::from_value(features).unwrap(),
        ..FeatureReport::new(namespace, name)
    }
}

fn rules(name: &str, rules: Value) -> RuleSet {
    RuleSet::new(name, serde_json::from_value(rules).unwrap())
}

fn outputs(decision: &Decision) -> Vec<String> {
    let show =
        |one: crate::Output| format!("{} {}={}", one.kind, without_prefix(&one.name), one.value);
    decision.outputs().map(show).collect()
}

#[test]
fn admission() {
    use Kind::{Annotation, ExtendedResource, Label, Taint};
    let config = config(json!({
        "enableTaints": true,
        "denyLabelNs": ["*.bad.io", "denied.io"],
        "extraLabelNs": ["good.bad.io", "topology.kubernetes.io"],
    }));
    let long = "x".repeat(1025);
    let cases = [
        (Label, "x.profile.node.kubernetes.io/a", "", Ok(())),
        (Annotation, "profile.node.kubernetes.io/a", "", Err(Reason::Reserved)),
        (Label, "badfeature.node.kubernetes.io/a", "", Err(Reason::Reserved)),
        (Label, "notkubernetes.io/a", "", Ok(())),
        (Label, "topology.kubernetes.io/zone", "a", Ok(())),
        (
            Label,
            "topology.kubernetes.io/zone",
            "a b",
            Err(Reason::Value(SyntaxError::Character(' '))),
        ),
        (Taint, "topology.kubernetes.io/zone", "a", Err(Reason::Reserved)),
        (Label, "a.bad.io/a", "", Err(Reason::Denied)),
        (Label, "denied.io/a", "", Err(Reason::Denied)),
        (Label, "sub.denied.io/a", "", Ok(())),
        (Label, "good.bad.io/a", "", Ok(())),
        (Annotation, "denied.io/a", &long[1..], Ok(())),
        (Annotation, "a.io/a", &long, Err(Reason::TooLong)),
        (Taint, "bare", "", Err(Reason::NoPrefix)),
        (ExtendedResource, "feature.node.kubernetes.io/a", "500m", Ok(())),
        (ExtendedResource, "a.io/a", "500m", Err(Reason::Quantity("a whole number"))),
        (ExtendedResource, "a.io/a", "-1", Err(Reason::Quantity("zero or more"))),
        (ExtendedResource, "a.io/a", "1Ei", Err(Reason::Quantity("small enough for 64 bits"))),
    ];
    for (kind, name, value, expected) in cases {
        assert_eq!(admit(&config, kind, name, value), expected, "{kind} {name}");
    }
}

#[test]
fn without_auto_prefix_the_kubelets_resources_stay_its_own() {
    let config = Config { disable_auto_prefix: true, ..Config::default() };
    let set = rules("a", json!([{"labels": {"bare": "1"}, "extendedResources": {"cpu": "0"}}]));
    let decision = decide(&config, "n", [], [&set]);
    assert_eq!(decision.wanted.labels.get("bare"), Some("1"));
    assert_eq!(decision.rejected[0].reason, Reason::Reserved);
}

#[test]
fn later_wins_and_the_loser_is_recorded() {
    let reports = [
        report("default", "b", &[("feature.node.kubernetes.io/c", "last"), ("c", "shadowed")]),
        report("kube-system", "a", &[("b", "first"), ("c", "first")]),
        report("nfd", "n", &[("a", "worker"), ("b", "worker"), ("d", "@vendor.gpu.from")]),
    ];
    let sets = [
        rules("z", json!([{"name": "r", "labels": {"a": "z"}}])),
        rules("y", json!([{"labels": {"a": "y"}}])),
    ];
    let decision = decide(&config(json!({})), "n", &reports, &sets);

    assert_eq!(
        outputs(&decision),
        ["label a=z", "label b=first", "label c=last", "label d=default"]
    );
    assert_eq!(decision.outputs().nth(1).unwrap().origin.to_string(), "NodeFeature kube-system/a");
    let lost: Vec<_> = decision.overridden.iter().map(|one| one.output.value.as_str()).collect();
    assert_eq!(lost, ["worker", "y", "worker", "first"]);
    assert_eq!(decision.overridden[0].by.to_string(), "rule \"r\" of z");
    assert_eq!(decision.referenced, ["vendor.gpu".into()]);
}

#[test]
fn each_bad_output_is_rejected_alone() {
    let set = rules(
        "a",
        json!([
            {"name": "broken", "matchFeatures": [{"feature": "vendor.gpu", "matchName": {"op": "Near"}}]},
            {
                "labels": {"var": "@rule.matched.v", "short": "@vendor.gpu", "absent": "@vendor.gpu.x"},
                "vars": {"v": "7"},
                "annotations": {"note": "@vendor.gpu.count"},
                "extendedResources": {"gpus": "@vendor.gpu.count", "junk": "many"},
                "taints": [
                    {"key": "a.io/t", "value": "good", "effect": "NoSchedule"},
                    {"key": "a.io/t", "value": "two words", "effect": "NoSchedule"},
                    {"key": "a.io/t", "effect": "Never"},
                ],
            },
        ]),
    );
    let decision =
        decide(&config(json!({"enableTaints": true})), "n", [&report("nfd", "n", &[])], [&set]);

    let expected = [
        "label var=7",
        "annotation note=@vendor.gpu.count",
        "extended resource gpus=8",
        "taint a.io/t:NoSchedule=good",
    ];
    assert_eq!(outputs(&decision), expected);
    assert_eq!(decision.rejected.len(), 5);
    assert_eq!(&*decision.failed_rules[0].rule, "broken");
}

#[test]
fn settings_filter_outputs() {
    let reports =
        [report("nfd", "n", &[("own", "2")]), report("default", "vendor", &[("third", "x")])];
    let set = rules(
        "a",
        json!([{"annotations": {"a": "1"}, "taints": [{"key": "a.io/t", "effect": "NoExecute"}]}]),
    );
    let cases: [(_, &[&str]); 5] = [
        (json!({}), &["label own=2", "label third=x", "annotation a=1"]),
        (json!({"labelWhiteList": "^own$"}), &["label own=2", "annotation a=1"]),
        (
            json!({"restrictions": {"denyNodeFeatureLabels": true, "disableAnnotations": true}}),
            &["label own=2"],
        ),
        (json!({"restrictions": {"disableLabels": true}}), &["annotation a=1"]),
        (
            json!({"resourceLabels": ["own", "third"]}),
            &["label third=x", "annotation a=1", "extended resource own=2"],
        ),
    ];
    for (settings, expected) in cases {
        let decision = decide(&config(settings.clone()), "n", &reports, [&set]);
        assert_eq!(outputs(&decision), expected, "{settings}");
        assert!(decision.rejected.iter().all(|one| one.reason.is_configured()));
    }
}

#[test]
fn over_the_cap_only_the_greediest_origin_loses() {
    let greedy = rules("a", json!([{"labels": {"a1": "", "a2": "", "a3": "", "a4": ""}}]));
    let worker = report("nfd", "n", &[("z1", ""), ("z2", "")]);
    for limits in [json!({"outputsPerNode": 3}), json!({"bytesPerNode": 100})] {
        let decision = decide(&config(json!({"limits": limits})), "n", [&worker], [&greedy]);
        assert_eq!(outputs(&decision), ["label a1=", "label z1=", "label z2="]);
        assert_eq!(decision.rejected.len(), 3);
    }
}

fn numbered(start: &str, count: usize) -> impl Iterator<Item = (String, &'static str)> {
    (0..count).map(move |number| (format!("{start}{number}"), "1"))
}

fn count(decision: &Decision, start: &str) -> usize {
    decision.outputs().filter(|one| without_prefix(&one.name).starts_with(start)).count()
}

#[test]
fn a_runaway_feature_file_costs_no_built_in_label_and_no_other_files() {
    for runaway in ["a.io/job-", "cpu-job-", "job"] {
        let files = numbered(runaway, 2100).chain([("a.io/z".into(), "1"), ("z".into(), "1")]);
        let files: nfd_features::AttributeSet = files.collect();
        let built_in = Vec::from_iter(numbered("feature.node.kubernetes.io/cpu-x", 100));
        let built_in = built_in.iter().map(|(name, value)| (name.as_str(), *value));
        let mut worker = report("nfd", "n", &Vec::from_iter(files.iter().chain(built_in)));
        worker.features.attributes.insert("local.label".into(), files);
        let set = rules("a", json!([{"labels": {"site": "1"}}]));
        let decision = decide(&config(json!({})), "n", [&worker], [&set]);
        let counts = ["cpu-x", "a.io/z", "z", "site", runaway].map(|start| count(&decision, start));
        assert_eq!(counts, [100, 1, 1, 1, 1897], "{runaway}");
    }
}

#[test]
fn an_object_of_many_small_rules_is_one_runaway() {
    let many =
        numbered("a", 2100).map(|(name, value)| json!({"name": name, "labels": {&name: value}}));
    let runaway = rules("a", many.collect());
    let labels = std::collections::BTreeMap::from_iter(numbered("z", 50));
    let other = rules("z", json!([{"labels": labels}]));
    let worker = report("nfd", "n", &[("kernel-version.major", "6"), ("own", "1"), ("own2", "1")]);
    let decision = decide(&config(json!({})), "n", [&worker], [&runaway, &other]);
    assert_eq!(["kernel-", "own", "z", "a"].map(|start| count(&decision, start)), [1, 2, 50, 1947]);
}

#[test]
fn rules_give_a_node_no_more_than_its_share_of_the_fleets_limit() {
    let notes = numbered("a.io/note-", 100).map(|(name, _)| (name, json!("x".repeat(1000))));
    let wordy = rules("a", json!([{"annotations": serde_json::Map::from_iter(notes)}]));
    let other = rules("z", json!([{"labels": {"site": "1"}}]));
    let (config, worker) = (config(json!({})), report("nfd", "n", &[("own", "1")]));
    for (nodes, notes) in [(1, 100), (128, 100), (129, 91), (1000, 22), (5000, 22)] {
        let mut input = crate::Input::new(&config, "n");
        (input.reports, input.rule_sets) = (vec![&worker], vec![&wordy, &other]);
        input.sharers = crate::Limits::sharers(nodes);
        let decision = crate::decide_on(&input, |_| ());
        let counts = ["own", "site", "a.io/note"].map(|start| count(&decision, start));
        assert_eq!(counts, [1, 1, notes], "{nodes}");
    }
}

#[test]
fn a_huge_attribute_is_not_copied_for_each_value_that_names_it() {
    let set = rules(
        "a",
        json!([{"vars": {"v": "x".repeat(100_000)}, "labels": {"a": "@rule.matched.v"}}]),
    );
    let rejected = decide(&config(json!({})), "n", [], [&set]).rejected.remove(0);
    assert_eq!(rejected.output.value, "@rule.matched.v");
    assert_eq!(rejected.reason, Reason::Value(SyntaxError::TooLong));
}
