//! `compare`, on files.

use nfd_sources::{Host, Scanner, Snapshot, SourceName};
use serde_json::json;

use crate::Desk;

fn features(kernel: &str) -> String {
    format!("attributes: {{kernel.version: {{elements: {{full: {kernel}}}}}}}")
}

fn node_feature(namespace: &str, name: &str, node: &str, features: &str) -> String {
    let labels = format!("{{nfd.node.kubernetes.io/node-name: {node}}}");
    format!(
        "---\napiVersion: nfd.k8s-sigs.io/v1alpha1\nkind: NodeFeature\n\
         metadata: {{namespace: {namespace}, name: {name}, labels: {labels}}}\n\
         spec: {{features: {{{features}}}}}\n"
    )
}

fn workers(node: &str, kernel: &str) -> String {
    node_feature("nfd", node, node, &features(kernel))
}

/// The exit code, and the kernels that differ or else the error.
fn kernels(desk: &Desk, arguments: &str) -> (i32, String) {
    let run = desk.run(&format!("compare -o json {arguments}"));
    if run.code == 2 {
        return (2, run.err.lines().last().unwrap_or_default().into());
    }
    let result = run.json();
    let mut all = result["differences"].as_array().expect("a list").iter();
    let kernel = all.find(|one| one["subject"] == "kernel");
    (run.code, kernel.map(|one| format!("{} {}", one["a"], one["b"])).unwrap_or_default())
}

#[test]
fn a_snapshot_an_export_and_a_node_feature_are_compared_with_each_other() {
    let desk = Desk::new();
    desk.write("host/proc/sys/kernel/osrelease", "6.1.0\n");
    let snapshot = Snapshot::of(&Host::open(desk.0.path().join("host")).expect("a host"));
    let mut kernel = Scanner::new(SourceName::Kernel, snapshot.host(), "").expect("a source");
    kernel.scan(&Default::default());
    let mut bytes = Vec::new();
    snapshot.write(&mut bytes).expect("an archive");
    desk.write("old.tar.gz", bytes).write("export", features("6.2.0"));
    desk.write("object.yaml", workers("a", "6.2.0"));

    let changed = (1, r#""6.1.0" "6.2.0""#.to_owned());
    assert_eq!(kernels(&desk, "old.tar.gz export"), changed);
    assert_eq!(kernels(&desk, "- object.yaml < old.tar.gz"), changed);
    for same in ["export object.yaml", "old.tar.gz old.tar.gz --all"] {
        assert_eq!(kernels(&desk, same), (0, String::new()));
    }
}

#[test]
fn details_count_only_with_all() {
    let desk = Desk::new();
    desk.write("a.yaml", "flags: {kernel.loadedmodule: {elements: {\"zfs\\e\": {}}}}");
    desk.write("b.yaml", "flags: {kernel.loadedmodule: {elements: {}}}");
    let run = desk.run("compare a.yaml b.yaml");
    assert!(run.code == 0 && run.out.contains("--all shows 1 difference"), "{}", run.out);
    let run = desk.run("compare a.yaml b.yaml --all");
    assert!(run.code == 1 && run.out.contains(r"zfs\u{1b}  present  -"), "{}", run.out);
    assert_eq!(
        desk.run("compare a.yaml b.yaml -o json").json(),
        json!({"a": "a.yaml", "b": "b.yaml", "differences": [], "omitted": 1})
    );
}

#[test]
fn the_node_in_a_file_of_many_is_never_guessed() {
    let desk = Desk::new();
    let third_party = node_feature("a", "extra", "b", &features("9.9.9"));
    desk.write("fleet.yaml", workers("a", "6.1.0") + &third_party + &workers("b", "6.2.0"));
    desk.write("later.yaml", workers("a", "6.1.0") + &workers("b", "6.3.0"));
    desk.write("b.yaml", workers("b", "6.3.0")).write("c.yaml", workers("c", "6.3.0"));
    desk.write("twice.yaml", workers("b", "6.1.0") + &node_feature("vendor", "b", "b", ""));
    desk.write("damaged.yaml", workers("a", "6.1.0") + &node_feature("nfd", "b", "b", "flags: 1"));

    for (arguments, code, expected) in [
        ("fleet.yaml b.yaml", 1, r#""6.2.0" "6.3.0""#),
        ("fleet.yaml later.yaml --node b", 1, r#""6.2.0" "6.3.0""#),
        ("fleet.yaml later.yaml --node a", 0, ""),
        ("damaged.yaml later.yaml --node a", 0, ""),
        ("fleet.yaml later.yaml", 2, "--node picks from a, b"),
        ("fleet.yaml c.yaml", 2, r#""c""#),
        ("damaged.yaml b.yaml", 2, r#""b""#),
        ("twice.yaml b.yaml", 2, "more than one worker's report"),
        ("missing.yaml b.yaml", 2, "missing.yaml"),
        ("- - < b.yaml", 2, "standard input"),
    ] {
        let (actual, text) = kernels(&desk, arguments);
        assert!(actual == code && text.contains(expected), "{arguments}: {actual} {text}");
    }
    assert!(desk.run("compare b.yaml b.yaml -o csv").err.contains("only inventory writes csv"));
}
