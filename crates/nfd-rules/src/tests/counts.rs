//! `_count`, quantities and kernel releases.

use nfd_features::{AttributeSet, Features, InstanceSet};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::cases::{compile, features, outcome, term};
use crate::{Actual, Evaluation, Expression, Op, ValueType, Verdict};

type Tests<'a> = &'a [(&'a str, &'a str, &'a [&'a str])];

fn named(feature: &str, pattern: &str, tests: Tests<'_>) -> Value {
    let mut term = term(feature, tests);
    term["matchName"] = json!({"op": "InRegexp", "value": [pattern]});
    term
}

#[test]
fn instances_are_counted() {
    let (yes, no, fails) = (Some(true), Some(false), None);
    let cases: &[(&str, Tests<'_>, _)] = &[
        ("pci.device", &[("_count", "In", &["2"])], yes),
        ("pci.device", &[("_count", "Ge", &["2"]), ("vendor", "In", &["10de"])], no),
        ("pci.device", &[("_count", "Lt", &["2"]), ("vendor", "In", &["10de"])], yes),
        ("pci.device", &[("_count", "In", &["0"]), ("vendor", "In", &["1002"])], yes),
        ("pci.device", &[("_count", "NotIn", &["0"]), ("vendor", "In", &["1002"])], no),
        ("usb.device", &[("_count", "Lt", &["1"])], yes),
        ("not.reported", &[("_count", "Lt", &["1"])], no),
        ("a.mixed", &[("_count", "In", &["1"]), ("flag", "Exists", &[])], yes),
        ("a.mixed", &[("_count", "In", &["0"]), ("absent", "Exists", &[])], yes),
        ("pci.device", &[("_count", "Ge", &["0"]), ("vfs", "Gt", &["1"])], fails),
        ("pci.device", &[("_count", "Ge", &["many"])], fails),
        ("pci.device", &[("_count", "DoesNotExist", &[])], fails),
    ];
    for (feature, tests, expected) in cases {
        let terms = json!({"matchFeatures": [term(feature, tests)]});
        assert_eq!(outcome(terms.clone()), *expected, "{terms}");
        assert_eq!(outcome(json!({"matchAny": [terms]})), *expected, "{terms} as a branch");
    }
}

#[test]
fn distinct_names_are_counted() {
    let cases: &[(&str, &str, Tests<'_>, bool)] = &[
        ("a.mixed", "^(flag|both)$", &[("_count", "In", &["2"])], true),
        ("a.mixed", "^none", &[("_count", "In", &["0"])], true),
        ("a.mixed", "^none", &[("_count", "In", &["0"]), ("absent", "Exists", &[])], false),
        ("pci.device", "^v", &[("_count", "In", &["2"])], true),
        ("usb.device", ".", &[("_count", "In", &["0"])], true),
        ("not.reported", ".", &[("_count", "In", &["0"])], false),
    ];
    for (feature, pattern, tests, expected) in cases {
        let rule = json!({"matchFeatures": [named(feature, pattern, tests)]});
        assert_eq!(outcome(rule.clone()), Some(*expected), "{rule}");
    }
}

#[test]
fn templates_see_what_was_counted_and_not_the_count() {
    let at_most_two = ("_count", "Le", &["2"][..]);
    for (term, path, expected) in [
        (term("pci.device", &[at_most_two]), "pci.device", "2"),
        (term("pci.device", &[at_most_two, ("vendor", "In", &["10de"])]), "pci.device", "1"),
        (term("pci.device", &[at_most_two, ("vendor", "In", &["1002"])]), "pci.device", "0"),
        (named("pci.device", "^vendor", &[at_most_two]), "pci.device", "2"),
        (named("a.mixed", "^(word|yes)", &[at_most_two]), "a.mixed", "2"),
    ] {
        let rule = compile(json!({
            "matchFeatures": [term],
            "extendedResourcesTemplate": format!("n={{{{ len .{path} }}}}\nfixed=1"),
            "extendedResources": {"fixed": "2"},
            "annotationsTemplate": "note=a=b c",
        }));
        let features = features();
        let mut evaluation = Evaluation::new(&features);
        let outputs = evaluation.run(&rule).unwrap().unwrap();
        let resources = AttributeSet::from_iter([("fixed", "2"), ("n", expected)]);
        assert_eq!(outputs.extended_resources, resources, "{term}");
        assert_eq!(outputs.annotations.get("note"), Some("a=b c"));
        assert!(evaluation.matched().is_empty());
    }
}

#[test]
fn an_explanation_gives_the_count() {
    let tests: Tests<'_> = &[("_count", "Ge", &["8"]), ("vendor", "In", &["10de"])];
    let rule =
        compile(json!({"matchFeatures": [term("pci.device", tests), term("no.such", tests)]}));
    let terms = Evaluation::new(&features()).explain(&rule).match_features;
    let [_, count] = &terms[0].expressions[..] else { panic!("{terms:?}") };
    assert_eq!((&count.actual, &count.verdict), (&Actual::Count(1), &Verdict::Misses));
    assert_eq!(count.wanted.in_words(), "at least 8");
    assert_eq!(terms[1].expressions[1].actual, Actual::Missing);
}

fn compare(value: &str, op: Op, operands: &[&str]) -> Option<bool> {
    let mut expression = Expression::new(op, operands.iter().copied());
    expression.value_type = ValueType::Quantity;
    expression.test(Some(value)).ok()
}

#[test]
fn quantities_compare_exactly() {
    for (value, op, operands, expected) in [
        ("549755813888", Op::Ge, &["0.5Ti"][..], Some(true)),
        ("549755813887", Op::Ge, &["0.5Ti"], Some(false)),
        ("1000204886016", Op::GtLt, &["1T", "1Ti"], Some(true)),
        ("1024Mi", Op::GeLe, &["1Gi", "1Gi"], Some(true)),
        ("100000", Op::Ge, &["100k"], Some(true)),
        // A float takes the first pair for equal, and thousandths the second.
        ("1152921504606846977", Op::Gt, &["1Ei"], Some(true)),
        ("2n", Op::Gt, &["1n"], Some(true)),
        ("-1", Op::Lt, &["1e-3"], Some(true)),
        ("m", Op::Ge, &["0"], None),
        ("", Op::Ge, &["0"], None),
        ("1", Op::Ge, &["1GB"], None),
        ("1", Op::Ge, &["1e99"], None),
        ("1", Op::GeLe, &["1Ti", "1T"], None),
        ("1", Op::GtLt, &["1k", "1000"], None),
    ] {
        assert_eq!(compare(value, op.clone(), operands), expected, "{value} {op} {operands:?}");
    }
}

#[test]
fn a_kernel_release_may_be_the_operand() {
    let full = AttributeSet::from_iter([("full", "5.14.0-503.el9_5.x86_64")]);
    let mut features = Features::default();
    features.attributes.insert("kernel.version".into(), full.clone());
    features.attributes.insert("other.version".into(), full);
    for (feature, operand, expected) in [
        ("kernel.version", "5.14.0-427.el9_4.x86_64", Some(true)),
        ("kernel.version", "5.15.167.4-microsoft-standard-WSL2", Some(false)),
        ("kernel.version", "6.6.56+", Some(false)),
        ("kernel.version", "new", None),
        ("other.version", "5.14", None),
    ] {
        let test = json!({"op": "Ge", "value": [operand], "type": "version"});
        let term = json!({"feature": feature, "matchExpressions": {"full": test}});
        let outputs = Evaluation::new(&features).run(&compile(json!({"matchFeatures": [term]})));
        assert_eq!(outputs.ok().map(|found| found.is_some()), expected, "{feature} {operand}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_count_is_that_of_a_filter(vendors in prop::collection::vec("[ab]", 0..12), bound in 0..8usize) {
        let mut features = Features::default();
        let devices: InstanceSet = vendors.iter().map(|one| [("vendor", one)]).collect();
        features.instances.insert("pci.device".into(), devices);
        let text = bound.to_string();
        let tests: Tests<'_> = &[("_count", "Lt", &[&text]), ("vendor", "In", &["a"])];
        let rule = compile(json!({"matchFeatures": [term("pci.device", tests)]}));
        let count = vendors.iter().filter(|one| *one == "a").count();
        prop_assert_eq!(Evaluation::new(&features).run(&rule).unwrap().is_some(), count < bound);
    }

    #[test]
    fn a_quantity_equals_its_product(number in 0..1u128 << 32, unit in 0..5usize, text in "\\PC{0,12}") {
        let (suffix, factor) =
            [("", 1), ("k", 1000), ("Ki", 1 << 10), ("Ti", 1 << 40), ("P", 10u128.pow(15))][unit];
        let (quantity, product) = (format!("{number}{suffix}"), number * factor);
        prop_assert_eq!(compare(&product.to_string(), Op::GeLe, &[&quantity, &quantity]), Some(true));
        prop_assert_eq!(compare(&(product + 1).to_string(), Op::Le, &[&quantity]), Some(false));
        prop_assert_ne!(compare(&text, Op::Lt, &[&text]), Some(true));
    }
}
