//! Every command sees the Node as the master does.

use super::*;

#[test]
fn the_tools_see_the_nodes_labels_and_tell_a_count() {
    let cluster = Cluster::take();
    let cards = vec![json!({"attributes": {"vendor": "10de"}}); 7];
    let spec = json!({"features": {"instances": {"pci.device": {"elements": cards}}}});
    for (node, pool) in [("n1", "train"), ("n2", "web")] {
        cluster.add_node(node);
        cluster.patch_node(node, json!({"metadata": {"labels": {"a.io/pool": pool}}}));
        cluster.add_features(node, spec.clone());
    }
    let in_pool = json!({"feature": "node.label", "matchExpressions": {"a.io/pool": {"op": "In", "value": ["train"]}}});
    let eight = json!({"feature": "pci.device", "matchExpressions": {"_count": {"op": "Ge", "value": ["8"]}}});
    let rules = json!([
        {"name": "pool", "labels": {"a.io/train": "1"}, "matchFeatures": [in_pool]},
        {"name": "whole", "labels": {"a.io/whole": "1"}, "matchFeatures": [eight]},
    ]);
    let plugin = Plugin::new(&cluster);
    let file = plugin.rule_file("pool", &rules);

    plugin.run(&["features", "node.label.a.io/pool"]).shows(0, &["train 1/2", "web 1/2"]);
    plugin.run(&["diff", "-f", &file]).shows(1, &["a.io/train", "n1"]).lacks("n2");
    let tested = |node| plugin.json(&["test", "-f", &file, "-n", node])["labels"].take();
    assert_eq!([tested("n1"), tested("n2")], [json!({"a.io/train": "1"}), json!({})]);
    let phrases =
        [r#"MISS a.io/pool wants In [train] is "web""#, "MISS _count wants at least 8, has 7"];
    plugin.run(&["explain", "n2", "-f", &file]).shows(0, &phrases);
}
