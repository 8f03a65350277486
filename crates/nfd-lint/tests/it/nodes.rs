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
