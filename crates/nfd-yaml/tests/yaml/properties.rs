use nfd_yaml::{Duration, Node, Yaml};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::read;

fn json() -> impl Strategy<Value = Value> {
    // JSON leaves these unescaped, and YAML forbids them.
    let allowed = |c: &char| !matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    let letter = move || any::<char>().prop_filter("not allowed in YAML", allowed);
    let text = move || prop::collection::vec(letter(), 0..6).prop_map(String::from_iter);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn soup() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "a", "é", "0", "y", ": ", "- ", "? ", "\n", "\r\n", "  ", "\t", "[", "]", "{", "}", ",",
        "&a ", "*a ", "<<: ", "'", "\"", "|", ">", "#", "---\n", "!!str ", "~", "\u{feff}",
    ];
    prop::collection::vec(prop::sample::select(PIECES), 0..12).prop_map(|pieces| pieces.concat())
}

fn spans_are_in(text: &str, node: Node<'_>) -> bool {
    let mut children = node.items().chain(node.entries().flat_map(|(key, value)| [key, value]));
    text.get(node.location().span).is_some() && children.all(|child| spans_are_in(text, child))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn json_reads_as_itself(value in json()) {
        prop_assert_eq!(read(format!("{value}")), Ok(value.clone()));
        prop_assert_eq!(read(format!("{value:#}")), Ok(value));
    }

    #[test]
    fn any_text_gives_a_tree_or_an_error_with_sound_spans(text in soup()) {
        match Yaml::parse("f", &text) {
            Ok(yaml) => for document in yaml.documents() {
                prop_assert!(spans_are_in(yaml.text(), document));
                prop_assert!(document.read::<Value>().is_ok());
            },
            Err(error) => prop_assert!(error.text().unwrap().get(error.location().span.clone()).is_some()),
        }
    }

    #[test]
    fn a_number_keeps_its_spelling(text in "[-+]?[0-9][0-9a-fxo_.]{0,8}") {
        prop_assert_eq!(read(&text), Ok(text.clone()));
    }

    #[test]
    fn a_duration_reads_back(nanos: i64, shift in 0..64) {
        let duration = Duration::from_nanos(nanos >> shift);
        prop_assert_eq!(duration.to_string().parse(), Ok(duration));
    }
}
