use std::collections::BTreeMap;

use nfd_yaml::{Duration, Yaml, read_layers};
use serde::Deserialize;

use crate::read;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Core {
    publish: bool,
    page_size: u8,
    name: String,
    interval: Duration,
    sources: Vec<String>,
    labels: BTreeMap<String, String>,
    selector: Option<String>,
    owner: Owner,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
enum Owner {
    Pod,
    Node,
}

impl Default for Core {
    fn default() -> Self {
        Self {
            publish: true,
            page_size: 200,
            name: "nfd".into(),
            interval: Duration::from_secs(60),
            sources: vec!["all".into()],
            labels: BTreeMap::new(),
            selector: Some("x".into()),
            owner: Owner::Node,
        }
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Config {
    core: Core,
}

fn core(text: &str) -> Core {
    read::<Config>(text).unwrap().core
}

fn labels(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

#[test]
fn nothing_means_defaults() {
    let nulls = "core: {publish: , pageSize: ~, name: null, interval: , owner: }";
    for text in ["", "# only this", "null", "---\n", "{}", "core:", nulls] {
        assert_eq!(core(text), Core::default(), "{text}");
    }
    assert_eq!(read_layers::<Config>(&[]).unwrap().value, Config::default());
}

#[test]
fn null_empties_what_can_be_empty() {
    let expected = Core { sources: vec![], selector: None, ..Core::default() };
    assert_eq!(core("core: {sources: , selector: }"), expected);
    assert_eq!(core("core: {labels: {a: }}").labels, labels(&[("a", "")]));
    assert_eq!(read("[~, 1]"), Ok(vec![0, 1]));
}

#[test]
fn scalars_follow_the_wanted_type() {
    assert_eq!(
        read::<Vec<String>>("[0300, 1.10, 1e3, 0x10DE, y, Off, 'no', TRUE, ~, 10de]").unwrap(),
        ["0300", "1.10", "1e3", "0x10DE", "true", "false", "no", "true", "", "10de"]
    );
    assert_eq!(
        read("[0300, 0x10, -0b11, 0o17, +1_000, 1e3, 2.0, 089]"),
        Ok(vec![192, 16, -3, 15, 1000, 1000, 2, 89])
    );
    assert_eq!(read("[y, Yes, ON, n, NO, off]"), Ok([true, true, true, false, false, false]));
}

#[test]
fn keys_match_in_any_case_and_the_last_in_byte_order_wins() {
    let read = core("core: {name: b, NAME: a}\nCORE: {PageSize: 1, name: c}");
    assert_eq!((read.name.as_str(), read.page_size), ("b", 1));
}

#[test]
fn errors_name_the_place_and_what_was_expected() {
    for (text, expected) in [
        (
            "publish: 'true'",
            r#"publish: expected true or false, without quotes, found the string "true""#,
        ),
        ("pageSize: 256", "pageSize: expected a whole number from 0 to 255, found 256"),
        ("pageSize: 1.5", "pageSize: expected a whole number, found 1.5"),
        ("sources: cpu", r#"sources: expected a list, found the string "cpu""#),
        ("sources: [a, [b]]", "sources[1]: expected a string, found a list"),
        ("labels: [a]", "labels: expected a map, found a list"),
        ("owner: ds", r#"owner: expected one of Pod, Node, found the string "ds""#),
        ("interval: []", "interval: expected a duration such as 90s or 1h30m, found a list"),
    ] {
        let error = read::<Config>(format!("core:\n  name:\n  {text}")).unwrap_err();
        assert_eq!(error, format!("f:3: core.{expected}"));
    }
}

#[test]
fn warnings_point_at_what_is_odd() {
    let text = "core:\n  pagesise: 1\n  Name: 0300\n  labels: {a: x,\n    a: &v yes, b: *v}\n  zzz: 1\n---\nb";
    let warnings = Yaml::parse("f", text).unwrap().read::<Config>().unwrap().warnings;
    let shown: Vec<_> =
        warnings.iter().map(|one| (one.to_string(), one.kind.is_only_spelling())).collect();
    let expected = [
        ("f:2: core.pagesise: unknown key, ignored; did you mean `pageSize`?", false),
        ("f:3: core.Name: this key is spelled `name`", true),
        ("f:3: core.Name: a string is wanted; write \"0300\" in quotes", true),
        ("f:4: core.labels.a: duplicate key, overridden by the one on line 5", false),
        ("f:5: core.labels.a: unquoted yes reads as \"true\"; write the string in quotes", false),
        ("f:6: core.zzz: unknown key, ignored", false),
        ("f:8: only the first document is read; this one and later ones are ignored", false),
    ];
    assert_eq!(shown, expected.map(|(text, harmless)| (text.to_owned(), harmless)));
}

#[test]
fn overriding_a_merged_key_is_no_duplicate() {
    let warnings = |text| Yaml::parse("f", text).unwrap().read::<Core>().unwrap().warnings.len();
    assert_eq!(warnings("{<<: {name: a}, name: b}"), 0);
    assert_eq!(warnings("{name: b, <<: {name: a}}"), 1);
}

#[test]
fn layers_merge_structs_and_maps_and_replace_the_rest() {
    let file = "core: {name: a, pageSize: 1, sources: [a, b], labels: {a: x, b: x}}";
    let file = Yaml::parse("file", file).unwrap();
    let base = file.read::<Config>().unwrap().value.core;
    let over = |text| {
        let read = read_layers::<Config>(&[&file, &Yaml::parse("-options", text).unwrap()]);
        read.map(|read| read.value.core).map_err(|error| error.to_string())
    };
    for text in ["", "core:", "core: {name: null}"] {
        assert_eq!(over(text).as_ref(), Ok(&base));
    }
    assert_eq!(over("core: {labels: null}"), Ok(Core { labels: labels(&[]), ..base.clone() }));
    assert_eq!(
        over(r#"{"Core": {"name": "b", "sources": ["c"], "labels": {"b": "z"}}}"#),
        Ok(Core {
            name: "b".into(),
            sources: vec!["c".into()],
            labels: labels(&[("a", "x"), ("b", "z")]),
            ..base
        })
    );
    assert_eq!(over("core: 1"), Err("-options:1: core: expected a map, found 1".into()));
}

#[test]
fn untagged_shorthand_keeps_spellings() {
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(untagged)]
    enum Values {
        One(String),
        Many(Vec<String>),
    }
    let one = |text: &str| Some(Values::One(text.into()));
    let many = Some(Values::Many(vec!["8086".into(), "1.0".into(), "false".into()]));
    assert_eq!(
        read("[0300, 5, 1.5, yes, ~, [8086, 1.0, n]]"),
        Ok(vec![one("0300"), one("5"), one("1.5"), one("true"), None, many])
    );
    assert!(read::<Vec<Values>>("- 1\n- {a: 1}").unwrap_err().starts_with("f:2: [1]: "));
}
