use nfd_tests::{Cluster, FEATURES, RULES};
use serde_json::json;

use super::*;

#[test]
fn every_output_has_its_origin_and_every_miss_its_reason() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    add_nodes(&cluster, &["gpu-1"]);
    add_master_pod(&cluster, &["-enable-taints", "-grpc-port", "9"], "denyLabelNs: [banned.io]");
    cluster.add_features_in(
        "default",
        "vendor",
        "gpu-1",
        json!({"labels": {"tier": "1", "rack": "7"}}),
    );
    cluster.add_rules("site", json!([
        {
            "name": "gpu",
            "labels": {"tier": "2", "banned.io/x": "1"},
            "annotations": {"note": "\u{1b}[2J"},
            "extendedResources": {"major": "@kernel.version.major"},
            "taints": [{"key": "example.com/gpu", "value": "a", "effect": "NoSchedule"}],
            "matchFeatures": has_gpu(),
        },
        {"name": "vga", "labels": {"vga": "1"}, "matchFeatures": [{"feature": "pci.device", "matchExpressions": {
            "vendor": {"op": "In", "value": ["10de"]},
            "class": {"op": "In", "value": ["0300"]},
        }}]},
        {"name": "usb", "matchAny": [{"matchFeatures": [{"feature": "usb.device"}]}]},
    ]));

    plugin.run(&["explain", "gpu-1"]).lacks("\u{1b}").shows(0, &[
        "ConfigMap node-feature-discovery/nfd-master-conf, flags of Pod node-feature-discovery/master",
        "cpu-cpuid.AVX2=true worker, source cpu to be set",
        "rack=7 NodeFeature default/vendor",
        r#"tier=1 NodeFeature default/vendor overridden by rule "gpu" of site"#,
        r#"banned.io/x=1 rule "gpu" of site rejected: its namespace is banned by denyLabelNs"#,
        r#"note=\u{1b}[2J rule "gpu" of site"#,
        r#"major=6 rule "gpu" of site"#,
        r#"example.com/gpu=a:NoSchedule rule "gpu" of site to be set"#,
        "closest of 2 instances: class=0302 vendor=10de",
        r#"MISS class wants In [0300] is "0302" ok vendor wants In [10de] is "10de""#,
        "matchAny[0] usb.device: the node lacks this feature",
    ]);
    plugin.run(&["explain", "gpu-1", "vga"]).lacks("tier").shows(0, &["MISS class"]);
    plugin.run(&["explain", "gpu-1", "kubernetes.io/hostname"]).shows(0, &["someone else"]);
    plugin.run(&["explain", "gpu-9"]).shows(2, &[r#"node "gpu-9" not found"#]);

    let config = plugin.file("master.conf", "labelWhiteList: ^tier$");
    let explained = plugin.json(&["explain", "gpu-1", "rack", "--master-config", &config]);
    assert_eq!(explained["master"]["configFrom"], json!({"kind": "file", "name": config}));
    assert_eq!(explained["items"][0]["reason"], "it does not match labelWhiteList");
    let misspelt = plugin.file("misspelt.conf", "enableTaint: true");
    plugin.run(&["explain", "gpu-1", "--master-config", &misspelt]).shows(0, &["`enableTaints`"]);
    assert_eq!(plugin.user.writes(), 0);

    let features = plugin.file("features.json", cluster.get(&format!("{FEATURES}/gpu-1")));
    let rules = plugin.file("rules.json", cluster.get(&format!("{RULES}/site")));
    let offline = Plugin::with_features_only(&cluster);
    offline.run(&["explain", "gpu-1", "-n", &features, "-f", &rules]).shows(
        0,
        &[
            "assuming defaults",
            "cpu-cpuid.AVX2=true worker, source cpu wanted",
            r#"MISS class wants In [0300] is "0302""#,
        ],
    );
    assert!(offline.user.requests().is_empty());
}

#[test]
fn stale_features_are_pointed_out_with_the_taints_that_keep_the_worker_off() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    add_master_pod(&cluster, &[], "");
    add_nodes(&cluster, &["fresh", "stuck"]);
    cluster.add_node("bare");
    let taints = ["example.com/tolerated", "example.com/other"]
        .map(|key| json!({"key": key, "effect": "NoSchedule"}));
    cluster.patch_node("bare", json!({"spec": {"taints": taints}}));
    add_worker_pod(&cluster, "fresh", "Running", json!([]));
    add_worker_pod(&cluster, "stuck", "Pending", json!([]));
    let mut spec = pod_spec("nfd-worker", &[]);
    spec["tolerations"] = json!([{"key": "example.com/tolerated", "operator": "Exists"}]);
    add_workload(&cluster, "daemonsets", "worker", spec);

    plugin.run(&["explain", "fresh"]).shows(0, &[]).lacks("Stale");
    plugin
        .run(&["explain", "stuck"])
        .shows(0, &["Stale features: worker pod worker-stuck is Pending"]);
    plugin.run(&["explain", "bare"]).lacks("tolerated").shows(
        0,
        &[
            "the worker's NodeFeature is missing, and no worker pod is on this node",
            "taint example.com/other:NoSchedule may keep the worker off",
        ],
    );
}

#[test]
fn the_master_is_chosen_by_instance_and_may_be_unreadable() {
    let cluster = Cluster::take();
    add_nodes(&cluster, &["n1"]);
    add_master_pod(&cluster, &[], "");
    let second = pod_spec("nfd-master", &["-instance=b", "-options", "{denyLabelNs: ['*']}"]);
    add_pod(&cluster, "second", "master", second, "Running");
    add_pod(&cluster, "a-prune-job", "prune", pod_spec("nfd-master", &["-prune"]), "Running");

    let plugin = Plugin::new(&cluster);
    plugin
        .run(&["explain", "n1"])
        .shows(0, &["flags of Pod node-feature-discovery/master", "second is another master"]);
    plugin.run(&["explain", "n1", "--instance", "b"]).shows(0, &["banned by denyLabelNs"]);

    let limited = Plugin::with_features_only(&cluster);
    limited.run(&["explain", "n1"]).shows(2, &["cannot get nodes n1"]);
    limited.user.grant(json!([
        {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]},
        {"apiGroups": ["nfd.k8s-sigs.io"], "resources": ["nodefeaturerules"], "verbs": ["list"]},
    ]));
    let run = limited.run(&["explain", "n1"]);
    run.lacks("Stale").shows(
        0,
        &["found no master (cannot list pods", "assuming defaults", "worker, source cpu"],
    );
}

#[test]
fn without_a_pod_the_config_is_found_through_the_deployment() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    cluster.add_node("n1");
    add_master_config(&cluster, "restrictions: {disableLabels: true}");
    add_workload(&cluster, "deployments", "master", pod_spec("nfd-master", &[]));
    let rules = plugin.rule_file("new", &json!([{"name": "r", "labels": {"a": "1"}}]));

    plugin.run(&["explain", "n1", "a", "-f", &rules]).shows(
        0,
        &[
            "flags of Deployment node-feature-discovery/master",
            "rejected: turned off by restrictions.disableLabels",
        ],
    );
}
