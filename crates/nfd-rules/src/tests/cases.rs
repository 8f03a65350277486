use nfd_features::Features;
use serde_json::{Value, json};

use crate::{Actual, CompiledRule, Evaluation, Verdict};

pub(super) fn features() -> Features {
    let device =
        |vendor, class, vfs| json!({"attributes": {"vendor": vendor, "class": class, "vfs": vfs}});
    serde_json::from_value(json!({
        "flags": {"a.mixed": {"elements": {"flag": {}, "both": {}}}},
        "attributes": {"a.mixed": {"elements": {
            "both": "2", "n": "-5", "word": "abc", "yes": "true", "kernel": "5.15.0-91-generic",
        }}},
        "instances": {
            "pci.device": {"elements": [device("10de", "0302", "0"), device("15b3", "0200", "many")]},
            "usb.device": {"elements": []},
        },
    }))
    .unwrap()
}

pub(super) fn compile(rule: Value) -> CompiledRule {
    CompiledRule::new(serde_json::from_value(rule).unwrap())
}

/// `Some(matched)`, or `None` if the rule fails.
pub(super) fn outcome(rule: Value) -> Option<bool> {
    Evaluation::new(&features()).run(&compile(rule)).ok().map(|outputs| outputs.is_some())
}

pub(super) fn term(feature: &str, expressions: &[(&str, &str, &[&str])]) -> Value {
    let expressions: serde_json::Map<_, _> = (expressions.iter())
        .map(|(key, op, values)| (key.to_string(), json!({"op": op, "value": values})))
        .collect();
    json!({"feature": feature, "matchExpressions": expressions})
}

#[test]
fn operators() {
    let (yes, no, fails) = (Some(true), Some(false), None);
    let cases: &[(&str, &str, &[&str], _)] = &[
        ("word", "In", &["x", "abc"], yes),
        ("word", "In", &["ABC"], no),
        ("word", "In", &[], fails),
        ("absent", "In", &[], no),
        ("flag", "In", &[""], no),
        ("word", "NotIn", &["x"], yes),
        ("absent", "NotIn", &["x"], no),
        ("word", "InRegexp", &["^x", "b"], yes),
        ("word", "InRegexp", &["b", "("], fails),
        ("flag", "Exists", &[], yes),
        ("word", "Exists", &[], yes),
        ("absent", "Exists", &["x"], fails),
        ("absent", "DoesNotExist", &[], yes),
        ("flag", "DoesNotExist", &[], no),
        ("word", "DoesNotExist", &[], no),
        ("both", "Gt", &["+1"], yes),
        ("n", "Gt", &["-5"], no),
        ("n", "Ge", &["-5"], yes),
        ("n", "Lt", &["-5"], no),
        ("n", "Le", &["-5"], yes),
        ("n", "Lt", &["0x10"], fails),
        ("word", "Lt", &["1"], fails),
        ("n", "GtLt", &["-5", "0"], no),
        ("n", "GeLe", &["-5", "0"], yes),
        ("n", "GeLe", &["-5", "-5"], fails),
        ("n", "GeLe", &["1"], fails),
        ("yes", "IsTrue", &[], yes),
        ("word", "IsFalse", &[], no),
        ("flag", "IsTrue", &[], no),
        ("absent", "Near", &[], fails),
    ];
    for &(key, op, values, expected) in cases {
        let rule = json!({"matchFeatures": [term("A.Mixed", &[(key, op, values)])]});
        assert_eq!(outcome(rule), expected, "{key} {op} {values:?}");
    }
}

#[test]
fn versions_ignore_their_pre_release_part() {
    let cases: [(&str, &[&str], _); 5] = [
        ("Ge", &["5.15"], Some(true)),
        ("Gt", &["v5.9"], Some(true)),
        ("Lt", &["5.15.0"], Some(false)),
        ("GeLe", &["6", "5"], Some(false)),
        ("Ge", &["five"], None),
    ];
    for (op, values, expected) in cases {
        let expressions = json!({"kernel": {"op": op, "value": values, "type": "version"}});
        let rule =
            json!({"matchFeatures": [{"feature": "a.mixed", "matchExpressions": expressions}]});
        assert_eq!(outcome(rule), expected, "{op} {values:?}");
    }
}

#[test]
fn terms() {
    let by_name = |feature, pattern| json!({"feature": feature, "matchName": {"op": "InRegexp", "value": [pattern]}});
    let cases = [
        (term("no.such", &[("x", "DoesNotExist", &[])]), Some(false)),
        (json!({"feature": "usb.device"}), Some(true)),
        (term("usb.device", &[]), Some(false)),
        (term("pci.device", &[]), Some(true)),
        (
            term("pci.device", &[("vendor", "In", &["10de"]), ("class", "In", &["0200"])]),
            Some(false),
        ),
        // The second device has no number: that fails the rule, unless it is ruled out anyway.
        (term("pci.device", &[("vfs", "Ge", &["0"])]), None),
        (term("pci.device", &[("vfs", "Ge", &["0"]), ("vendor", "In", &["10de"])]), Some(true)),
        (by_name("a.mixed", "^fl"), Some(true)),
        (by_name("a.mixed", "abc"), Some(false)),
        (by_name("pci.device", "^vfs$"), Some(true)),
    ];
    for (term, expected) in cases {
        assert_eq!(outcome(json!({"matchFeatures": [term]})), expected, "{term}");
    }
}

#[test]
fn a_fault_counts_only_when_it_is_reached() {
    let branch = |op| json!({"matchFeatures": [term("a.mixed", &[("flag", op, &[])])]});
    let (holds, misses, broken) = (branch("Exists"), branch("DoesNotExist"), branch("Near"));
    let cases = [
        (json!({"matchAny": [holds, broken]}), Some(true)),
        (json!({"matchAny": [holds, broken], "varsTemplate": "a=1"}), None),
        (json!({"matchAny": [misses], "matchFeatures": broken["matchFeatures"]}), Some(false)),
        (json!({"matchAny": [holds], "matchFeatures": misses["matchFeatures"]}), Some(false)),
        (json!({"labelsTemplate": "{{"}), Some(true)),
        (json!({"matchAny": [holds], "labelsTemplate": "no value"}), None),
    ];
    for (rule, expected) in cases {
        assert_eq!(outcome(rule.clone()), expected, "{rule}");
    }
}

#[test]
fn templates_run_per_branch_and_lose_to_static_labels() {
    let vendor = |id| json!({"matchFeatures": [term("pci.device", &[("vendor", "In", &[id])])]});
    let rule = compile(json!({
        "matchAny": [vendor("10de"), vendor("8086"), vendor("15b3")],
        "labelsTemplate": "{{ range .pci.device }} v-{{ .vendor }}={{ .class }}\nlast={{ .vendor }}{{ end }}",
        "labels": {"v-10de": "static"},
    }));
    let outputs = Evaluation::new(&features()).run(&rule).unwrap().unwrap();
    let labels: Vec<_> = outputs.labels.iter().collect();
    assert_eq!(labels, [("last", "15b3"), ("v-10de", "static"), ("v-15b3", "0200")]);
}

#[test]
fn rule_matched_exists_after_any_rule_that_did_not_fail() {
    let features = features();
    let negation =
        compile(json!({"matchFeatures": [term("rule.matched", &[("x", "DoesNotExist", &[])])]}));
    let mut evaluation = Evaluation::new(&features);

    evaluation
        .run(&compile(json!({"matchFeatures": [term("a.mixed", &[("x", "Near", &[])])]})))
        .unwrap_err();
    assert!(evaluation.run(&negation).unwrap().is_none());
    assert!(evaluation.run(&negation).unwrap().is_some());
    evaluation.run(&compile(json!({"labels": {"x": "label"}, "vars": {"x": "var"}}))).unwrap();
    assert!(evaluation.run(&negation).unwrap().is_none());
    assert_eq!(evaluation.matched().get("x"), Some("var"));
}

#[test]
fn an_explanation_shows_the_closest_device_and_goes_past_a_miss() {
    let rule = compile(json!({"matchFeatures": [
        term("pci.device", &[("vendor", "In", &["15b3"]), ("class", "In", &["0207"])]),
        term("a.mixed", &[("flag", "Exists", &[])]),
    ]}));
    let terms = Evaluation::new(&features()).explain(&rule).match_features;

    assert_eq!(terms[0].instance.as_ref().unwrap().get("vendor"), Some("15b3"));
    let class = &terms[0].expressions[0];
    assert_eq!((&class.actual, &class.verdict), (&Actual::Value("0200".into()), &Verdict::Misses));
    assert_eq!(
        (&terms[1].expressions[0].actual, &terms[1].verdict),
        (&Actual::Flag, &Verdict::Holds)
    );
}

#[test]
fn branches_do_not_multiply_a_templates_output_without_limit() {
    let rule = |branches| {
        let branch = json!({"matchFeatures": [{"feature": "a.mixed"}]});
        let template = r#"a={{ repeat 1000000 "x" }}"#;
        json!({"labelsTemplate": template, "matchAny": vec![branch; branches]})
    };
    assert_eq!([outcome(rule(4)), outcome(rule(5))], [Some(true), None]);
}

#[test]
fn a_kernel_release_is_compared_by_its_leading_numbers() {
    let is_exactly = |feature: &str, release: &str, version: &str| {
        let full = json!({"op": "GeLe", "value": [version, version], "type": "version"});
        let terms = json!([{"feature": feature, "matchExpressions": {"full": full}}]);
        let features = json!({"attributes": {feature: {"elements": {"full": release}}}});
        let features: Features = serde_json::from_value(features).unwrap();
        let outputs = Evaluation::new(&features).run(&compile(json!({"matchFeatures": terms})));
        outputs.ok().map(|outputs| outputs.is_some())
    };
    for (release, version) in [
        ("5.14.0-503.35.1.el9_5.x86_64", "5.14"),
        ("6.1.119-129.201.amzn2023.x86_64", "6.1.119"),
        ("6.1.21-v8+", "6.1.21"),
        ("6.6.56+", "6.6.56"),
        ("6.6.51_rpt-rpi-v8", "6.6.51"),
        ("5.15.167.4-microsoft-standard-WSL2", "5.15.167"),
        ("5.14.21-150500.55_default", "5.14.21"),
        ("6.13-rc1_next", "6.13.0"),
    ] {
        assert_eq!(is_exactly("kernel.version", release, version), Some(true), "{release}");
        assert_eq!(is_exactly("kernel.version", release, "5.4"), Some(false), "{release}");
        assert_eq!(is_exactly("vendor.driver", release, version), None, "{release}");
    }
    assert_eq!(is_exactly("kernel.version", "unknown", "5.4"), None);
}

#[test]
fn a_miss_names_a_near_spelling_that_is_present() {
    let flags = json!({"vfio_pci": {}, "AVX2": {}, "AVX512F": {}, "NO_HZ": {}, "nvidia": {}});
    let features: Features =
        serde_json::from_value(json!({"flags": {"a.flags": {"elements": flags}}})).unwrap();
    let report = |feature, key, op| {
        let rule = compile(json!({"matchFeatures": [term(feature, &[(key, op, &[])])]}));
        Evaluation::new(&features).explain(&rule).match_features.remove(0)
    };
    for (key, op, expected) in [
        ("vfio-pci", "Exists", Some("vfio_pci")),
        ("avx2", "Exists", Some("AVX2")),
        ("CONFIG_NO_HZ", "Exists", Some("NO_HZ")),
        ("nvidai", "Exists", Some("nvidia")),
        ("AVX", "Exists", None),
        ("AVX256F", "Exists", None),
        ("nvidia", "Exists", None),
        ("vfio-pci", "DoesNotExist", None),
    ] {
        assert_eq!(report("a.flags", key, op).expressions[0].similar.as_deref(), expected, "{key}");
    }
    assert_eq!(report("a.flag", "x", "Exists").similar.as_deref(), Some("a.flags"));
    assert_eq!(report("b.other", "x", "Exists").similar, None);
}
