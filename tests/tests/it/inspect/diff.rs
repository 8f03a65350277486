use nfd_tests::Cluster;
use serde_json::json;

use super::*;

#[test]
fn changes_are_grouped_and_the_dangerous_ones_called_out() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    add_master_pod(&cluster, &["-enable-taints"], "");
    add_nodes(&cluster, &["cpu-1", "cpu-2", "gpu-1", "gpu-2"]);
    add_worker_pod(
        &cluster,
        "gpu-1",
        "Running",
        json!([{"key": "example.com/ok", "operator": "Exists"}]),
    );
    cluster.patch_node("gpu-2", json!({"metadata": {"labels": {"example.com/pool": "manual"}}}));
    let rules = plugin.rule_file("gpu", &json!([
        {"name": "kernel", "labels": {"major": "@kernel.version.major", "kubernetes.io/x": "1"}},
        {"name": "gpu", "matchFeatures": has_gpu(), "labels": {"example.com/pool": "gpu"}, "taints": [
            {"key": "example.com/gpu", "effect": "NoExecute"},
            {"key": "example.com/ok", "effect": "NoSchedule"},
        ]},
    ]));

    plugin.run(&["diff", "-f", &rules]).lacks("do not tolerate taint example.com/ok").shows(1, &[
        r#"gpu would be created rule "kernel" matches 4 nodes rule "gpu" matches 2 nodes"#,
        "4 of 4 nodes would change",
        "+ label feature.node.kubernetes.io/major=5 2 nodes: cpu-1, cpu-2",
        "+ label example.com/pool=gpu 1 node: gpu-1",
        r#"~ label example.com/pool=gpu (was "manual") 1 node: gpu-2"#,
        "EVICTION: taint example.com/gpu:NoExecute evicts all pods that do not tolerate it from 2 nodes",
        "The worker's pods do not tolerate taint example.com/gpu:NoExecute",
        "Someone else set label example.com/pool on 1 node",
        "label kubernetes.io/x is rejected",
    ]);
    let idle = plugin.rule_file(
        "idle",
        &json!([{"name": "r", "labels": {"a": "1"}, "matchFeatures": [{"feature": "usb.device"}]}]),
    );
    plugin.run(&["diff", "-f", &idle]).shows(0, &["matches 0 nodes", "0 of 4 nodes would change"]);
    plugin
        .run(&["diff", "--delete", "absent"])
        .shows(2, &[r#"NodeFeatureRule "absent" not found"#]);
    let broken = plugin.file("broken.yaml", "kind: [");
    plugin.run(&["diff", "-f", &rules, &broken]).shows(2, &["broken.yaml"]).lacks("would change");
    assert_eq!(plugin.user.writes(), 0);
}
