use nfd_features::Features;
use nfd_features::compact::LargeSet;
use nfd_lint::NodeFiles;
use nfd_yaml::Yaml;

fn node_feature(namespace: &str, name: &str, node: &str) -> String {
    let label = if node.is_empty() { "" } else { "nfd.node.kubernetes.io/node-name: " };
    format!(
        "{{kind: NodeFeature, metadata: {{namespace: {namespace}, name: {name}, labels: {{{label}{node}}}}}, \
         spec: {{features: {{flags: {{a.b: {{elements: {{c: {{}}}}}}}}}}}}}}"
    )
}

#[test]
fn node_features_are_grouped_by_node() {
    let (own, vendor) = (node_feature("nfd", "n1", "n1"), node_feature("gpu", "extra", "n1"));
    let (other, stray) = (node_feature("nfd", "n2", "n2"), node_feature("nfd", "stray", ""));
    let export = "flags: {a.b: {elements: {c: {}}}}";
    let cases: [(String, &[&str], usize); 8] = [
        (format!("kind: List\nitems: [{vendor}, {other}, {own}]"), &["n1 nfd 2", "n2 nfd 1"], 0),
        (format!("{own}\n---\nkind: Node\n---\n{stray}"), &["n1 nfd 1"], 1),
        (
            own.replace("NodeFeature", "Features, apiVersion: nfd.k8s-sigs.io/v1alpha1"),
            &["n1 nfd 1"],
            0,
        ),
        (stray, &["stray nfd 1"], 0),
        (format!("{own}\n---\nkind: NodeFeature\nspec: {{features: []}}"), &["n1 nfd 1"], 1),
        (export.into(), &["f  1"], 0),
        (
            format!("{export}\nattributes: {{system.name: {{elements: {{nodename: n3}}}}}}"),
            &["n3  1"],
            0,
        ),
        ("[".into(), &[], 1),
    ];
    for (text, expected, finding_count) in cases {
        let mut files = NodeFiles::default();
        files.add(Yaml::parse("f", &text));
        let (nodes, findings) = files.finish();
        let found: Vec<_> = (nodes.iter())
            .map(|node| format!("{} {} {}", node.name, node.config().namespace, node.reports.len()))
            .collect();
        assert_eq!(found, expected, "{text}");
        assert_eq!(findings.len(), finding_count, "{text}");
        assert!(nodes.iter().all(|node| node.reports[0].features.flags["a.b"].contains("c")));
    }
}

#[test]
fn a_compact_object_is_read_with_its_sets_and_its_node_is_left_out_without_them() {
    let mut plain = Features::default();
    plain.flags.insert("a.large".into(), (0..999).map(|n| format!("f{n}")).collect());
    let large = &LargeSet::all(&plain)[0];
    let (name, data) = (large.reference().unwrap().id, large.pack().unwrap());
    let compact = format!(
        "{{kind: NodeFeature, metadata: {{name: n1, labels: {{nfd.node.kubernetes.io/node-name: n1}}}}, \
         spec: {{features: {{attributes: {{nfd.shared: {{elements: {{flags/a.large: '{name}'}}}}}}}}}}}}"
    );
    let set = |data: &str| {
        format!("{{kind: NodeFeatureSet, metadata: {{name: '{name}'}}, spec: {{data: '{data}'}}}}")
    };
    let others = [node_feature("gpu", "extra", "n1"), node_feature("nfd", "n2", "n2")].join(", ");
    let read = |sets: &str| {
        let mut files = NodeFiles::default();
        files.add(Yaml::parse("features", format!("[{compact}, {others}]")));
        files.add(Yaml::parse("sets", format!("\u{feff}kind: List\r\nitems: [{sets}]\r\n")));
        files.finish()
    };

    let (nodes, findings) = read(&[set("AAAA"), set(&data)].join(", "));
    assert_eq!((&nodes[0].reports[0].features, findings), (&plain, vec![]));
    for (sets, cause) in [(String::new(), ")"), (set("AAAA"), ": its data cannot be read")] {
        let (nodes, findings) = read(&sets);
        assert_eq!(Vec::from_iter(nodes.iter().map(|node| &*node.name)), ["n2"]);
        let expected = format!("the files lack a.large (NodeFeatureSet {name}{cause}");
        assert!(findings.len() == 1 && findings[0].message.contains(&expected), "{findings:?}");
    }
}

#[test]
fn two_exports_of_one_name_stay_apart() {
    let export = "attributes: {system.name: {elements: {nodename: n1}}}";
    let mut files = NodeFiles::default();
    ["old", "new"].into_iter().for_each(|file| files.add(Yaml::parse(file, export)));
    let names = Vec::from_iter(files.finish().0.into_iter().map(|node| node.name));
    assert_eq!(names, ["n1", "n1 #2 (new)"]);
}

#[test]
fn documents_that_repeat_no_feature_are_one_machine() {
    let parts = "flags: {a.b: {elements: {x: {}}}}\n---\nattributes: {c.d: {elements: {k: v}}}\n";
    let mut files = NodeFiles::default();
    files.add(Yaml::parse("f", format!("{parts}---\n{parts}")));
    let nodes = files.finish().0;
    let sizes = Vec::from_iter(nodes.iter().map(|node| (node.name.as_str(), node.reports.len())));
    assert_eq!(sizes, [("f", 2), ("f #2 (f)", 2)]);
}
