//! Tables of templates. The line after each is `  => its output` or `  !! part of its error`.
//!
//! In the files under `cases/`, every output is the one that Go gives, and Go fails on every error.

use nfd_template::Template;

use crate::render;

fn check(table: &str) {
    let lines: Vec<_> =
        table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let (cases @ [_, ..], []) = lines.as_chunks() else {
        panic!("the table is empty or a line is missing")
    };
    let wrong = cases.iter().filter_map(|[source, wanted]| {
        let got = render(source).map_err(|error| error.to_string());
        let right = match &got {
            Ok(output) => wanted.strip_prefix("  => ") == Some(output),
            Err(error) => wanted.strip_prefix("  !! ").is_some_and(|part| error.contains(part)),
        };
        (!right).then(|| format!("{source}\n{wanted}\n  got {got:?}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn language() {
    check(include_str!("cases/language.txt"));
}

#[test]
fn printf() {
    check(include_str!("cases/printf.txt"));
}

#[test]
fn sprig() {
    check(include_str!("cases/sprig.txt"));
}

#[test]
fn our_own_functions_and_departures_from_go() {
    check(include_str!("edges.txt"));
}

#[test]
fn the_examples_in_the_manual() {
    let page =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/templates.md"))
            .unwrap();
    let examples =
        page.split("```gotemplate\n").skip(1).filter_map(|rest| rest.split("```").next());
    check(&examples.collect::<String>());
}

#[test]
fn unstable_functions_are_refused_even_where_they_would_not_run() {
    for (name, cause) in [
        ("randInt", "chance"),
        ("genCA", "chance"),
        ("now", "the clock"),
        ("env", "the environment"),
        ("getHostByName", "the network"),
    ] {
        let error = Template::parse(&format!("{{{{ if false }}}}{{{{ {name} }}}}{{{{ end }}}}"))
            .unwrap_err();
        assert!(
            error
                .to_string()
                .contains(&format!("{name:?} is refused: its result depends on {cause}")),
            "{error}"
        );
    }
}

#[test]
fn errors_point_at_their_cause() {
    for (source, line, cause) in [
        ("é\n{{ print (nosuch 1) }}", 2, "nosuch"),
        ("a\n\n{{ range . }}\n{{ if 1 }}{{ end }}", 3, "{{ range"),
        ("{{ range .cpu.cpuid }}\r\n{{ upper .Value }}{{ end }}", 2, ".Value"),
        ("{{ 1 |\n div 1 | div 1 | mod 1 | div 2 }}", 2, "div 2"),
    ] {
        let error = render(source).unwrap_err();
        assert_eq!(error.position(), source.find(cause), "{error}");
        assert!(error.to_string().starts_with(&format!("line {line}: ")), "{error}");
    }
}

#[test]
fn a_huge_value_makes_no_huge_message() {
    assert!(render(r#"{{ fail (repeat 100000 "é") }}"#).unwrap_err().to_string().len() < 400);
}
