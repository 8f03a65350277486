use nfd_lint::Severity;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{assert_finds, files, lint, object};

const RULES: &str = r#"[{name: r, labels: {a: "true", b: "0300"}}]"#;

/// Each rule that was read, as `object/rule name=value…`.
fn read(bytes: impl AsRef<[u8]>) -> Vec<String> {
    let sets = files(bytes).read().sets;
    let rules = sets.iter().flat_map(|set| set.rules().iter().map(move |rule| (set, rule.spec())));
    let show = |(name, value)| format!(" {name}={value}");
    rules
        .map(|(set, rule)| {
            format!(
                "{}/{}{}",
                set.name(),
                rule.name,
                rule.labels.iter().map(show).collect::<String>()
            )
        })
        .collect()
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_rules() {
    let clean = object("o", RULES);
    let indented = clean.replace('\n', "\n  ");
    let json = r#"{"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeatureRule", "metadata": {"name": "o"},
        "spec": {"rules": [{"name": "r", "labels": {"a": "true", "b": "0300"}}]}, "status": {}}"#;
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        (format!("\u{feff}{clean}"), ""),
        (clean.replace('\n', "  \r\n"), ""),
        (clean.replace('\n', " # note\n"), ""),
        (format!("---\n# nothing\n---\n{clean}...\n---\n"), ""),
        (format!("kind: Ingress\nspec: {{rules: [{{host: a}}]}}\n---\n{clean}"), ""),
        (format!("kind: List\nitems:\n- {indented}"), ""),
        (json.into(), ""),
        (format!("[{json}]"), ""),
        (object("o", r#"[{name: r, vars: &v {a: "true"}, labels: {<<: *v, b: "0300"}}]"#), ""),
        (clean.replace("labels", "Labels"), "E unknown-field «Labels» write `labels`"),
        (clean.replace("\"true\"", "yes"), "E unquoted «yes»"),
        (clean.replace("\"0300\"", "0300"), "E unquoted «0300»"),
        (clean.replace("k8s-sigs", "openshift"), "W object «nfd.openshift.io/v1alpha1»"),
        (clean.replace("v1alpha1", "v1"), "E object «nfd.k8s-sigs.io/v1»"),
        (clean.replace("NodeFeatureRule", "Rule"), "E object «Rule» write `kind: NodeFeatureRule`"),
        (clean.replace("kind: NodeFeatureRule\n", ""), "E object"),
        (format!("{}---\n{clean}", object("o", "[{name: old}]")), "W duplicate «o»"),
    ];
    for (text, expected) in &texts {
        assert_finds(text, expected);
    }
    for bytes in texts.into_iter().map(|(text, _)| text.into_bytes()).chain([utf16]) {
        assert_eq!(read(&bytes), ["o/r a=true b=0300"], "{}", String::from_utf8_lossy(&bytes));
        assert!(files(bytes).read().findings.iter().all(|one| one.severity == Severity::Warning));
    }
}

#[test]
fn what_cannot_be_read_is_left_out_alone() {
    let good = |name| object(name, "[{name: r}]");
    for (bad, line, kept) in [
        (object("b", "[{name: bad, labels: []}, {name: r}]"), 11, &["a/r", "b/r", "c/r"][..]),
        (object("b", "{name: r}"), 11, &["a/r", "c/r"]),
        (object("b", "").replace("  rules: ", ""), 10, &["a/r", "c/r"]),
        (object("b", "[{name: r"), 11, &["a/r", "c/r"]),
        (object("b", "\"open"), 11, &["a/r", "c/r"]),
        ("a: b\nc: d: e\n".into(), 8, &["a/r", "c/r"]),
        ("a: *nothing\n".into(), 7, &["a/r", "c/r"]),
    ] {
        let text = format!("{}---\n{bad}---\n{}", good("a"), good("c"));
        assert_eq!(read(&text), kept, "{bad}");
        let findings = files(&text).read().findings;
        let found: Vec<_> = findings.iter().map(|one| (one.severity, one.line)).collect();
        assert_eq!(found, [(Severity::Error, Some(line))], "{bad}");
    }
}

#[test]
fn a_file_over_a_limit_is_refused_with_that_limit() {
    let doubling = (1..40).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}]\n", n - 1));
    for (text, cause) in [
        (" ".repeat(nfd_yaml::MAX_BYTES + 1), "size limit"),
        ("[".repeat(200) + &"]".repeat(200), "nest deeper"),
        (format!("k0: &k0 x\n{}", doubling.collect::<String>()), "aliases expand"),
    ] {
        let findings = lint(text);
        assert!(findings.len() == 1 && findings[0].message.contains(cause), "{findings:?}");
    }
}

#[test]
fn a_flood_of_warnings_hides_no_error() {
    let ids = (0..6000).map(|n| format!("x{n}")).collect::<Vec<_>>().join(",\n    ");
    let term = format!(
        "{{feature: pci.device, matchExpressions: {{vendor: {{op: In, value: [{ids}]}}}}}}"
    );
    let findings = lint(object("o", &format!("[{{name: r, matchFeatures: [{term}]}}, {{}}]")));
    assert_eq!(findings.len(), 5001);
    assert_eq!(findings[5000].severity, Severity::Error);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_finding_in_a_damaged_file_quotes_its_own_line(at: prop::sample::Index, junk in "[\\n :é\"{}\\[\\]&*|#-]{1,3}") {
        let mut text = object("o", "\n  - name: r\n    labels: {a b: 1}\n    varsTemplate: |\n      a={{ nope }}");
        text.insert_str(at.index(text.len()), &junk);
        for finding in lint(&text) {
            let (line, source) = (finding.line.unwrap(), finding.source.unwrap());
            prop_assert_eq!(text.split('\n').nth(line - 1), Some(&*source.text));
            prop_assert!(source.text.get(source.span).is_some());
        }
    }
}
