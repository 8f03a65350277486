//! Runs the examples in the manual.

use crate::{Desk, object};

/// The language and text of each code block of a page.
fn blocks(page: &str) -> Vec<(String, String)> {
    let path = format!("{}/../../docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).expect("the page");
    let fenced = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.map(|(language, text)| (language.to_owned(), text.to_owned())).collect()
}

/// Writes each block that starts with `# NAME.yaml` to that file.
fn desk_for(blocks: &[(String, String)]) -> Desk {
    let desk = Desk::new();
    for (_, text) in blocks {
        let name = text.lines().next().and_then(|line| line.strip_prefix("# "));
        if let Some(name) = name.filter(|name| name.ends_with(".yaml")) {
            desk.write(name, text);
        }
    }
    desk
}

#[test]
fn the_tools_print_what_the_manual_shows() {
    let blocks = blocks("tools.md");
    let desk = desk_for(&blocks);
    let transcripts: Vec<_> = blocks.iter().filter(|(language, _)| language == "console").collect();
    assert!(transcripts.len() >= 2);
    for (_, text) in transcripts {
        let (line, shown) = text.split_once('\n').expect("a command");
        let run = desk.run(line.strip_prefix("$ kubectl nfd ").expect("a prompt"));
        assert_eq!(run.err + &run.out, shown, "{line}");
    }
}

/// A list of rules is followed by what it gives the page's node.
#[test]
fn rules_give_what_the_reference_says() {
    let blocks = blocks("rules.md");
    let desk = desk_for(&blocks);
    assert_eq!(desk.run("validate --strict gpu.yaml pool.yaml").code, 0);
    let examples: Vec<_> =
        blocks.windows(2).filter(|pair| pair[0].1.starts_with("- name:")).collect();
    assert!(examples.len() >= 8);
    for pair in examples {
        let (rules, shown) = (&pair[0].1, &pair[1].1);
        desk.write("example.yaml", object("example", rules));
        let result = desk.run("dryrun -f example.yaml -n node.yaml -o json").json();
        let text = |value: &serde_json::Value| value.as_str().expect("a string").to_owned();
        let mut lines = Vec::new();
        for (kind, key) in
            [("label", "labels"), ("annotation", "annotations"), ("resource", "extendedResources")]
        {
            let pairs = result[key].as_object().expect("a map").iter();
            lines.extend(pairs.map(|(name, value)| format!("{kind} {name}={}", text(value))));
        }
        for (kind, key, [first, second]) in [
            ("taint", "taints", ["key", "effect"]),
            ("rejected", "rejected", ["name", "reason"]),
            ("failed", "failedRules", ["rule", "error"]),
        ] {
            let items = result[key].as_array().expect("a list").iter();
            lines.extend(
                items.map(|one| format!("{kind} {}: {}", text(&one[first]), text(&one[second]))),
            );
        }
        assert_eq!(lines.join("\n"), shown.trim_end(), "{rules}");
        assert_eq!(
            desk.run("validate --strict example.yaml").code != 0,
            shown.contains("rejected "),
            "{rules}"
        );
    }
}
