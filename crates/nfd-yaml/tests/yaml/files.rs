use nfd_yaml::{ErrorKind, MAX_BYTES, MAX_DEPTH, Yaml};
use serde_json::{Value, json};

use crate::read;

#[test]
fn every_way_of_saving_reads_the_same() {
    let clean = "# é\na: |\n  x\n  y\nb: [é, 😀]\n";
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}").encode_utf16().flat_map(unit).collect::<Vec<u8>>()
    };
    for bytes in [
        clean.into(),
        format!("\u{feff}{clean}").into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        format!("---\n# nothing\n---\n{clean}...\n---\n").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        "{\n\t\"a\":\"x\\ny\\n\",\n\t\"b\":\t[\"\\u00e9\",\"\\ud83d\\ude00\"]\n}".into(),
    ] {
        assert_eq!(read(&bytes), Ok(json!({"a": "x\ny\n", "b": ["é", "😀"]})), "{bytes:?}");
    }
}

#[test]
fn anchors_merges_and_tags() {
    for (text, expected) in [
        ("[&a {x: 1}, *a]", json!([{"x": 1}, {"x": 1}])),
        ("{<<: {a: 1, b: 1}, b: 2}", json!({"a": 1, "b": 2})),
        ("{b: 2, <<: {a: 1, b: 1}}", json!({"a": 1, "b": 1})),
        ("{<<: [{a: 1}, {a: 2, b: 2}]}", json!({"a": 1, "b": 2})),
        ("{<<: {<<: {a: 1}}}", json!({"a": 1})),
        ("{'<<': 1}", json!({"<<": 1})),
        ("{a: {x: 1}, a: {z: 2}}", json!({"a": {"z": 2}})),
        ("{on: 1, 0300: 2, 'n': 3}", json!({"true": 1, "0300": 2, "n": 3})),
        ("[!!str 1, !!int '1', !!bool 'y', !x 1, !!null '']", json!(["1", 1, true, "1", null])),
        ("a: !!str\nb:", json!({"a": "", "b": null})),
        ("a: |\n  no line end", json!({"a": "no line end"})),
        (
            "[1.5, 1.10, -3, 0x10, yEs, 2001-01-01]",
            json!([1.5, "1.10", -3, "0x10", "yEs", "2001-01-01"]),
        ),
    ] {
        assert_eq!(read(text), Ok(expected), "{text}");
    }
}

#[test]
fn refusals_name_the_line_and_cause() {
    let mut bomb = "a0: &a0 [x]\n".to_owned();
    let mut tower = bomb.clone();
    for level in 1..=MAX_DEPTH {
        let below = format!("*a{},", level - 1);
        bomb += &format!("a{level}: &a{level} [{}]\n", below.repeat(9));
        tower += &format!("a{level}: &a{level} [{below}]\n");
    }
    let cases: [(Vec<u8>, &str); 16] = [
        ("a:\n  b: 1\n\t\n\tc: d".into(), "f:4: invalid YAML: indent with spaces"),
        ("a:\n\tb: 1".into(), "f:2: invalid YAML: indent with spaces"),
        (b"a: 1\nb: caf\xe9".into(), "f:2: expected text in UTF-8"),
        (b"a\0:\0".into(), "f:1: expected text in UTF-8"),
        (b"\xff\xfea\0\n\0:".into(), "f:2: expected text in UTF-8"),
        ("a: 1\n b: 2".into(), "f:2: invalid YAML at column 3"),
        ("a: 1\nb: *c".into(), "f:2: invalid YAML at column 4"),
        ("a: &a [*a]".into(), "f:1: an alias is inside its own anchor"),
        ("a:\n  <<: 1".into(), "f:2: expected a map or a list of maps"),
        ("a: {{ .Name }}".into(), "f:1: a key is a list or a map"),
        ("null: 1".into(), "f:1: a key is empty or null"),
        ("a: !!int x".into(), "f:1: the value does not fit its tag !!int"),
        ("[".repeat(10_000).into(), "f:1: lists and maps nest deeper than the limit of 100"),
        (tower.into(), "f:100: lists and maps nest deeper"),
        (bomb.into(), "f:7: aliases expand to more than the limit of 8 MiB"),
        (vec![b' '; MAX_BYTES + 1], "f: the file is larger than the size limit of 8192 KiB"),
    ];
    for (bytes, expected) in cases {
        let error = read::<Value>(bytes).unwrap_err();
        assert!(error.starts_with(expected), "{error} is not {expected}");
    }
    assert!(read::<Value>("[".repeat(MAX_DEPTH) + &"]".repeat(MAX_DEPTH)).is_ok());
}

#[test]
fn pasted_text_gets_a_hint() {
    for (text, hint) in
        [("a:\u{a0}1\nb: 2", "no-break space"), ("// note\n{\"a\": 1}", "starts with #")]
    {
        let error = read::<Value>(text).unwrap_err();
        assert!(error.ends_with(hint), "{error}");
    }
}

#[test]
fn a_missing_file_is_told_apart() {
    let folder = tempfile::tempdir().unwrap();
    assert!(Yaml::open(folder.path().join("none")).unwrap_err().is_not_found());
    let error = Yaml::open(folder.path()).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Io(_)) && !error.is_not_found());
}

#[test]
fn any_node_can_be_found_in_the_text() {
    let text = "é: 1\n---\nSpec:\n  rules:\n  - name: 'a'\n    pci.device: [x, {k: v}] # c\n\nz: 1";
    let yaml = Yaml::parse("f", text).unwrap();
    let rule =
        yaml.documents().nth(1).unwrap().get("spec").unwrap().get("rules").unwrap().at(0).unwrap();
    let (key, list) = rule.entry("pci.device").unwrap();
    for (node, source, location) in [
        (rule, "name: 'a'\n    pci.device: [x, {k: v}]", "f:5: Spec.rules[0]"),
        (rule.get("name").unwrap(), "'a'", "f:5: Spec.rules[0].name"),
        (key, "pci.device", r#"f:6: Spec.rules[0]["pci.device"]"#),
        (list.at(1).unwrap(), "{k: v}", r#"f:6: Spec.rules[0]["pci.device"][1]"#),
    ] {
        assert_eq!(
            (&yaml.text()[node.span()], node.location().to_string().as_str()),
            (source, location)
        );
    }
}
