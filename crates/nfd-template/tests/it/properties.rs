//! Seeded property tests.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use crate::render;

const PIECES: &[&str] = &[
    "{{",
    "}}",
    "{{- ",
    " -}}",
    " ",
    " ",
    "é",
    "\n",
    "(",
    ")",
    "|",
    ".",
    ".pci",
    "$",
    "$x",
    ":=",
    ",",
    "\"",
    "`",
    "'",
    "\\",
    "/*",
    "*/",
    "1",
    "-",
    "if ",
    "range ",
    "with ",
    "define ",
    "print ",
    "{{end}}",
    "{{else}}",
    "{{break}}",
    "{{range .}}",
];

/// A Go string constant.
fn constant(text: &str) -> String {
    format!("\"{}\"", text.bytes().map(|byte| format!("\\x{byte:02x}")).collect::<String>())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_error_lies_within_the_source(pieces in prop::collection::vec(select(PIECES), 0..12)) {
        let source = format!("{{{{{}", pieces.concat());
        if let Err(error) = render(&source) {
            prop_assert!(error.position().is_some_and(|at| source.is_char_boundary(at)), "{error}");
        }
    }

    #[test]
    fn strings_survive_round_trips(text in prop::collection::vec(any::<char>(), 0..20).prop_map(String::from_iter)) {
        let s = constant(&text);
        let quoted = render(&format!("{{{{ quote {s} }}}}"))?;
        for pipeline in [
            quoted,
            format!("{s} | b64enc | b64dec"),
            format!("{s} | b32enc | b32dec"),
            format!("{s} | toJson | mustFromJson"),
            format!(r#"{s} | splitList "a" | join "a""#),
            format!("regexFind (regexQuoteMeta {s}) {s}"),
        ] {
            prop_assert_eq!(&render(&format!("{{{{ {pipeline} }}}}"))?, &text, "{}", pipeline);
        }
    }

    #[test]
    fn floats_survive_round_trips(number in prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL) {
        for through in [r#"print"#, r#"printf "%x""#, r#"printf "%.17g""#, "toJson", "mulf 1", "addf 0"] {
            let source = format!("{{{{ {number:e} | {through} | float64 | eq {number:e} }}}}");
            prop_assert_eq!(render(&source)?, "true", "{}", source);
        }
    }
}
