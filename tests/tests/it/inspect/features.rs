use nfd_tests::Cluster;
use serde_json::json;

use super::*;

#[test]
fn features_are_listed_for_a_node_and_counted_for_the_fleet() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    add_nodes(&cluster, &["cpu-1", "cpu.example.com", "gpu-1"]);
    cluster.add_rules(
        "vars",
        json!([{"name": "r", "vars": {"gpu": "a\nb"}, "matchFeatures": has_gpu()}]),
    );

    for (arguments, code, phrase) in [
        (
            &[][..],
            0,
            "cpu.cpuid 3/3 kernel.version 3/3 node.label 3/3 pci.device 3/3 rule.matched 1/3",
        ),
        (&["kernel.version"], 0, "major 5 2/3 major 6 1/3"),
        (&["pci.device.vendor"], 0, "NODES vendor 8086 3/3 vendor 10de 1/3"),
        (
            &["cpu.example.com"],
            0,
            "cpu.cpuid 1 flag kernel.version 1 attribute node.label 1 attribute pci.device 1 instance",
        ),
        (&["gpu-1", "pci.device"], 0, "- class=0600 vendor=8086 - class=0302 vendor=10de"),
        (&["gpu-1", "rule"], 0, r"rule.matched gpu=a\nb"),
        (&["gpu-1", "usb.device"], 2, r#"no feature "usb.device""#),
        (&["kernel.version", "--names"], 0, "5 2/3 cpu-1 cpu.example.com major 6 1/3 gpu-1"),
        (&["rule.matched", "--names"], 0, r"gpu a\nb 1/3 gpu-1"),
        (&["gpu-1", "--names"], 2, "--names goes only with a feature"),
        (&["--names"], 2, "--names goes only with a feature"),
        (&["no.such"], 2, r#"no node or feature "no.such""#),
        (&["gpu-2"], 2, r#"node "gpu-2" not found"#),
    ] {
        plugin.run(&[&["features"], arguments].concat()).shows(code, &[phrase]);
    }
    assert_eq!(
        plugin.json(&["features", "kernel.version.major"])[0],
        json!({"element": "major", "value": "5", "nodeCount": 2})
    );
    let named = plugin.json(&["features", "pci.device.vendor", "--names"]);
    assert_eq!(named[1]["nodes"], json!(["gpu-1"]));
}

#[test]
fn test_runs_rules_on_all_of_a_nodes_objects_with_one_permission() {
    let cluster = Cluster::take();
    let plugin = Plugin::with_features_only(&cluster);
    add_nodes(&cluster, &["cpu-1", "gpu-1"]);
    let extra = json!({"features": {"attributes": {"vendor.card": {"elements": {"model": "x1"}}}}});
    cluster.add_features_in("default", "vendor", "gpu-1", extra);
    let rule = json!([{"name": "r", "labels": {"model": "@vendor.card.model"}, "matchFeatures": has_gpu()}]);
    let rules = plugin.rule_file("gpu", &rule);

    let model = |node| {
        let result = plugin.json(&["test", "--nodefeaturerule-file", &rules, "--nodename", node]);
        result["labels"]["feature.node.kubernetes.io/model"].clone()
    };
    assert_eq!([model("gpu-1"), model("cpu-1")], [json!("x1"), json!(null)]);
    assert_eq!(
        plugin.run(&["test", "-f", &rules, "-n", "gpu-1"]).shows(0, &["1 of 1 rule"]).err,
        ""
    );
    plugin.run(&["test", "-f", &rules, "-n", "absent"]).shows(2, &["not found"]);
    let term = json!({"feature": "vendor.card", "matchExpressions": {"model": {"op": "Gt", "value": ["1"]}}});
    let failing = plugin.rule_file("failing", &json!([{"name": "r", "matchFeatures": [term]}]));
    plugin.run(&["test", "-f", &failing, "-n", "gpu-1"]).shows(1, &["x1"]);
}
