//! Specs and their checks, without a registry.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use nfd_compat::{CompatibilityReport, MAX_SPEC_BYTES, Spec, Survey};
use nfd_features::{AttributeSet, Features, FlagSet, InstanceSet};
use serde_json::{json, to_value};

fn spec(sets: &str) -> Spec {
    Spec::parse("spec", format!("version: v1alpha1\ncompatibilities:\n{sets}")).unwrap()
}

fn node(kernel: &str) -> Features {
    let mut features = Features::default();
    features.flags.insert("cpu.cpuid".into(), FlagSet::from_iter(["AVX", "AVX2"]));
    features
        .attributes
        .insert("kernel.version".into(), AttributeSet::from_iter([("major", kernel)]));
    let devices =
        [[("class", "0600"), ("vendor", "8086")], [("class", "0302"), ("vendor", "1002")]];
    features.instances.insert("pci.device".into(), InstanceSet::from_iter(devices));
    features.instances.insert("usb.device".into(), InstanceSet::default());
    features
}

fn check(sets: &str, kernel: &str) -> CompatibilityReport {
    spec(sets).select(&[]).unwrap().check(&node(kernel))
}

#[test]
fn every_expression_says_what_it_met() {
    for (term, expected) in [
        (
            "{feature: cpu.cpuid, matchExpressions: {AMX: {op: Exists}, AVX: {op: Exists}}}",
            &["cpu.cpuid AMX Exists: false, absent", "cpu.cpuid AVX Exists: true, present"][..],
        ),
        (
            "{feature: kernel.version, matchExpressions: {major: {op: Ge, value: [6]}}}",
            &[r#"kernel.version major Ge [6]: false, "5""#],
        ),
        (
            "{feature: pci.device, matchExpressions: {class: {op: In, value: [0302]}, vendor: {op: In, value: [10de]}}}",
            &[
                r#"pci.device class In [0302]: true, "0302""#,
                r#"pci.device vendor In [10de]: false, "1002""#,
            ],
        ),
        (
            "{feature: pci.device, matchExpressions: {_count: {op: Ge, value: [8]}}}",
            &["pci.device _count at least 8: false, 2"],
        ),
        (
            "{feature: pci.device, matchExpressions: {_count: {op: Lt, value: [1]}, vendor: {op: In, value: [10de]}}}",
            &["pci.device _count fewer than 1: true, 0"],
        ),
        (
            "{feature: node.label, matchExpressions: {pool: {op: Exists}}}",
            &["node.label pool Exists: false, an image's spec cannot see the Node"],
        ),
        (
            "{feature: cpu.cpuid, matchName: {op: InRegexp, value: [^AVX]}}",
            &["cpu.cpuid has a name InRegexp [^AVX]: true, AVX, AVX2"],
        ),
        (
            "{feature: usb.device, matchExpressions: {class: {op: Exists}}}",
            &["usb.device class Exists: false, no instances"],
        ),
        (
            "{feature: usb.device, matchExpressions: {}}",
            &["usb.device Exists: false, no instances"],
        ),
        (
            "{feature: a.b, matchExpressions: {c: {op: DoesNotExist}}}",
            &["a.b c DoesNotExist: false, no such feature"],
        ),
        ("{feature: a.b}", &["a.b Exists: false, no such feature"]),
    ] {
        let report = check(&format!("- rules: [{{matchFeatures: [{term}]}}]"), "5");
        let checks = report.sets[0].rules[0].checks.iter();
        let got: Vec<_> =
            checks.map(|check| format!("{check}: {}, {}", check.is_match, check.found)).collect();
        assert_eq!(got, expected);
    }
}

#[test]
fn the_json_has_upstreams_shape() {
    let sets = "
- {tag: t, weight: 2, description: d, rules: [
    {name: r,
     matchFeatures: [{feature: kernel.version, matchExpressions: {major: {op: In, value: ['6']}}},
                     {feature: cpu.cpuid, matchName: {op: In, value: [AVX]}}],
     matchAny: [{matchFeatures: [{feature: cpu.cpuid, matchExpressions: {AVX: {op: Exists}}}]}]}]}
- rules: [{name: empty}]";
    let expected = json!([
        {"tag": "t", "weight": 2, "description": "d", "isMatch": false, "rules": [{
            "name": "r",
            "isMatch": false,
            "matchedExpressions": [
                {"feature": "cpu.cpuid", "name": "", "expression": {"op": "In", "value": ["AVX"]},
                 "matcherType": "matchName", "isMatch": true, "found": "names", "actual": ["AVX"]},
                {"feature": "kernel.version", "name": "major", "expression": {"op": "In", "value": ["6"]},
                 "matcherType": "matchExpression", "isMatch": false, "found": "value", "actual": "5"},
            ],
            "matchedAny": [{"matchedExpressions": [
                {"feature": "cpu.cpuid", "name": "AVX", "expression": {"op": "Exists"},
                 "matcherType": "matchExpression", "isMatch": true, "found": "flag"},
            ]}],
        }]},
        {"isMatch": true, "rules": [{"name": "empty", "isMatch": true}]},
    ]);
    assert_eq!(to_value(check(sets, "5")).unwrap(), expected);
}

#[test]
fn later_rules_see_vars_and_labels_and_go_on_past_a_failure() {
    let report = check("
- rules:
  - {matchFeatures: [{feature: kernel.version, matchExpressions: {major: {op: Gt, value: [4]}}}], vars: {lost: x}}
  - {matchFeatures: [{feature: cpu.cpuid}], labels: {label: x}, varsTemplate: 'var={{ len .cpu }}'}
- rules:
  - matchFeatures:
    - feature: rule.matched
      matchExpressions: {label: {op: Exists}, var: {op: In, value: [1]}, lost: {op: DoesNotExist}}", "five");
    assert!(report.sets[0].rules[0].error.as_ref().unwrap().contains(r#""five" is not a decimal"#));
    assert_eq!(
        [report.sets[0].is_match, report.sets[1].is_match, report.is_compatible()],
        [false, true, true]
    );
}

#[test]
fn tags_select_sets() {
    let spec = spec(
        "- {tag: gpu, rules: [{matchFeatures: [{feature: a.b}]}]}\n- {tag: cpu, rules: [{name: any}]}",
    );
    for (tags, compatible) in [(&[][..], true), (&["gpu"], false), (&["cpu", "other"], true)] {
        let tags: Vec<_> = tags.iter().map(|tag| tag.to_string()).collect();
        assert_eq!(
            spec.select(&tags).unwrap().check(&node("5")).is_compatible(),
            compatible,
            "{tags:?}"
        );
    }
    let error = spec.select(&["GPU".into()]).unwrap_err().to_string();
    assert_eq!(
        error,
        r#"no compatibility set has a tag among ["GPU"]; the spec's tags are ["cpu", "gpu"]"#
    );
}

#[test]
fn unusable_specs_say_why() {
    for (text, expected) in [
        ("version: v2\ncompatibilities: 7", r#"unknown spec version "v2""#),
        ("", r#"unknown spec version """#),
        ("version: v1alpha1\ncompatibility: []", "`compatibilities` is missing or empty"),
        (
            "version: v1alpha1\ncompatibilities:\n- weight: much",
            "spec:3: compatibilities[0].weight",
        ),
        (&"#".repeat(MAX_SPEC_BYTES + 1), "size limit of 1024 KiB"),
    ] {
        let error = Spec::parse("spec", text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn faults_are_found_with_their_lines() {
    let faults = spec(
        "\
- rules:
  - matchFeature: []
    varsTemplate: '{{ now }}'
    matchAny:
    - matchFeatures:
      - feature: cpuid
        matchName: {op: InRegexp, value: ['(']}
        matchExpressions:
          a: {op: exists}
          b: {value: [x]}
- tag: empty",
    )
    .faults();
    let expected = [
        (4, "did you mean `matchFeatures`"),
        (5, "is refused"),
        (8, "domain.feature"),
        (9, "missing closing )"),
        (11, "unknown operator"),
        (12, "no `op`"),
        (13, "no rules"),
    ];
    assert_eq!(faults.len(), expected.len(), "{faults:#?}");
    for (fault, (line, problem)) in faults.iter().zip(expected) {
        assert!(fault.location.line == Some(line) && fault.problem.contains(problem), "{fault}");
    }
}

#[test]
fn a_survey_groups_nodes_by_what_they_miss() {
    let sets = "
- rules:
  - name: new
    matchFeatures: [{feature: kernel.version, matchExpressions: {major: {op: Ge, value: [6]}}}]
    matchAny: [{matchFeatures: [{feature: a.b}]}, {matchFeatures: [{feature: cpu.cpuid}]}]";
    let mut survey = Survey::default();
    survey.exclude("arm", "another architecture");
    for (name, kernel) in [("c", "5"), ("a", "6"), ("b", "4")] {
        survey.add(name, &check(sets, kernel));
    }
    let old = json!({"reason": r#"set 1, rule "new": kernel.version major Ge [6]"#, "found": [r#""4""#, r#""5""#]});
    let expected = json!({"compatible": ["a"], "incompatible": [
        {"nodes": ["b", "c"], "reasons": [old]},
        {"nodes": ["arm"], "reasons": [{"reason": "another architecture", "found": []}]},
    ]});
    assert_eq!(to_value(survey).unwrap(), expected);
}

#[test]
fn a_distributions_kernel_is_compatible_and_a_miss_names_a_near_spelling() {
    let mut features = node("5");
    let release = AttributeSet::from_iter([("full", "5.14.0-503.35.1.el9_5.x86_64")]);
    features.attributes.insert("kernel.version".into(), release);
    let report = |term: &str| {
        let sets = format!("- rules: [{{name: r, matchFeatures: [{term}]}}]");
        spec(&sets).select(&[]).unwrap().check(&features)
    };
    let floor = "{feature: kernel.version, matchExpressions: {full: {op: Ge, value: ['5.4'], type: version}}}";
    assert!(report(floor).is_compatible());
    let miss = report("{feature: cpu.cpuid, matchExpressions: {avx2: {op: Exists}}}");
    assert_eq!(miss.sets[0].rules[0].checks[0].similar.as_deref(), Some("AVX2"));
}
