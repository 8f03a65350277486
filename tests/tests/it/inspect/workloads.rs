//! What the tools say of workloads, and of groups.

use nfd_tests::{Cluster, NFD, until};
use serde_json::json;

use super::*;

const GPU: &str = "feature.node.kubernetes.io/gpu";

fn pod_with(more: Value) -> Value {
    let mut spec = pod_spec("app", &[]);
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    spec
}

fn with_cards(mut spec: Value, count: &str) -> Value {
    spec["containers"][0]["resources"] = json!({"limits": {"example.com/cards": count}});
    spec
}

fn gpu_rule() -> Value {
    json!({"name": "gpu", "matchFeatures": has_gpu(), "labels": {"gpu": "true"}, "extendedResources": {"example.com/cards": "2"}})
}

/// Lets a master give the nodes what the rule object `site` asks for, and stops it.
fn settle(cluster: &Cluster, plugin: &Plugin, nodes: &[&str], rules: Value) {
    add_nodes(cluster, nodes);
    cluster.add_rules("site", rules);
    let _master = start_master(cluster, plugin, &["-enable-taints"], "");
    until("the nodes have their outputs", || {
        nodes.iter().all(|name| {
            let has_cards = cluster.node(name)["status"]["capacity"]["example.com/cards"] == "2";
            cluster.label(name, "cpu-cpuid.AVX2").is_some() && has_cards == name.starts_with("gpu")
        })
    });
}

#[test]
fn diff_names_what_a_change_hits_and_fails_only_on_what_is_asked() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    settle(&cluster, &plugin, &["cpu-1", "cpu-2", "gpu-1", "gpu-2"], json!([gpu_rule()]));
    let selecting = pod_with(json!({"nodeSelector": {GPU: "true"}}));
    for (resource, name) in [("daemonsets", "plugin"), ("statefulsets", "store")] {
        add_workload(&cluster, resource, name, selecting.clone());
    }
    let mut once = selecting;
    once["restartPolicy"] = "Never".into();
    let job = json!({"template": {"spec": once}});
    for (resource, spec) in
        [("cronjobs", json!({"schedule": "@daily", "jobTemplate": {"spec": job}})), ("jobs", job)]
    {
        let path = format!("/apis/batch/v1/namespaces/{NAMESPACE}/{resource}");
        cluster.create(&path, json!({"metadata": {"name": "night"}, "spec": spec}));
    }
    let avoid = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "example.com/new", "operator": "DoesNotExist"}]}]});
    let affinity =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": avoid}});
    add_workload(&cluster, "deployments", "web", pod_with(json!({"affinity": affinity})));
    let patient = json!([{"key": "example.com/drain", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 90}]);
    let training = with_cards(pod_with(json!({"nodeName": "gpu-1", "tolerations": patient})), "1");
    add_pod(&cluster, "train", "app", training.clone(), "Running");
    add_pod(&cluster, "finished", "app", training, "Succeeded");

    plugin.run(&["diff", "--delete", "site"]).lacks("finished").lacks("/web").lacks("Not all").shows(1, &[
        &format!("DaemonSet {NAMESPACE}/plugin 0 pods selects {GPU}=true 2 nodes: gpu-1, gpu-2; no node is left"),
        &format!("StatefulSet {NAMESPACE}/store"),
        &format!(" Job {NAMESPACE}/night"),
        &format!("CronJob {NAMESPACE}/night"),
        "/train 1 pod requests example.com/cards=1 1 node: gpu-1",
    ]);
    let adding = plugin.rule_file(
        "add",
        &json!([{"name": "r", "matchFeatures": has_gpu(), "labels": {"example.com/new": "1"}}]),
    );
    assert_eq!(
        plugin.json(&["diff", "-f", &adding])["workloads"],
        json!({"omitted": 0, "unchecked": [], "found": [{
            "workload": {"kind": "Deployment", "namespace": NAMESPACE, "name": "web"},
            "harm": "selector", "label": "example.com/new", "needs": "!example.com/new",
            "held": false, "podCount": 0, "nodeCount": 2, "nodes": ["gpu-1", "gpu-2"], "nodesLeft": 2,
        }]})
    );
    let evicting = plugin.rule_file("evict", &evict_all());
    plugin.run(&["diff", "-f", &evicting]).shows(1, &[
        "/train 1 pod evicted after 90s by example.com/drain:NoExecute 1 node: gpu-1 (held back for now)",
    ]);

    let unsound = json!([{"feature": "pci.device", "matchName": {"op": "Gt", "value": ["x"]}}]);
    let failing = plugin.rule_file("fail", &json!([{"name": "r", "matchFeatures": unsound}]));
    for (change, expected) in [
        (["--delete", "site"], [1, 1, 0, 0, 1]),
        (["-f", &adding], [1, 0, 0, 0, 0]),
        (["-f", &evicting], [1, 0, 1, 0, 0]),
        (["-f", &failing], [1, 0, 0, 1, 1]),
    ] {
        let codes = ["change", "removal", "eviction", "failure", "removal,failure"]
            .map(|list| plugin.run(&["diff", change[0], change[1], "--fail-on", list]).code);
        assert_eq!(codes, expected, "{change:?}");
    }

    let needs_gpu =
        json!([{"feature": "rule.matched", "matchExpressions": {"gpu": {"op": "IsTrue"}}}]);
    cluster.add_rules("then", json!([{"name": "later", "matchFeatures": needs_gpu}]));
    plugin.run(&["uses", "gpu"]).lacks("/web").shows(
        0,
        &[
            &format!("DaemonSet {NAMESPACE}/plugin 0 nodeSelector {GPU}=true"),
            "NodeFeatureRule then later rule.matched",
        ],
    );
    plugin.run(&["uses", "example.com/cards"]).lacks("finished").shows(0, &["/train 1 resource"]);
    plugin.run(&["uses", "idle"]).shows(0, &["Nothing uses idle."]);
    plugin.run(&["uses", "a b"]).shows(2, &["is no key"]);
    assert_eq!(plugin.user.writes(), 0);

    let limited = Plugin::with_features_only(&cluster);
    limited.run(&["uses", "gpu"]).shows(2, &["cannot list"]);
    limited.user.grant(json!([
        {"apiGroups": ["", "apps", "nfd.k8s-sigs.io"], "resources": ["nodes", "statefulsets", "nodefeaturerules"], "verbs": ["list"]},
    ]));
    let said = ["no permission to list daemonsets, deployments, cronjobs, jobs, pods", "/store"];
    limited.run(&["diff", "--delete", "site"]).lacks("/plugin").shows(1, &said);
    limited.run(&["uses", "gpu"]).shows(0, &said);
    limited.run(&["uses", "idle"]).shows(0, &["Nothing that could be read uses idle."]);
}

#[test]
fn a_removal_that_the_loss_guard_puts_off_still_counts() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    let names = Vec::from_iter((1..=7).map(|index| format!("gpu-{index}")));
    settle(
        &cluster,
        &plugin,
        &Vec::from_iter(names.iter().map(String::as_str)),
        json!([gpu_rule()]),
    );
    add_workload(
        &cluster,
        "daemonsets",
        "plugin",
        pod_with(json!({"nodeSelector": {GPU: "true"}})),
    );
    let slip = json!([gpu_rule()]).to_string().replace("10de", "10ed").parse().unwrap();

    plugin.run(&["diff", "-f", &plugin.rule_file("site", &slip), "--fail-on=removal"]).shows(
        1,
        &[
            "0 of 7 nodes would change",
            "7 nodes: gpu-1, gpu-2, gpu-3 and 4 more; no node is left for it (held back for now)",
        ],
    );
}

#[test]
fn explain_starts_from_a_pod_a_value_or_a_built_in_label() {
    const VENDOR: &str = "feature.node.kubernetes.io/pci-10de.present";
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    settle(&cluster, &plugin, &["cpu-1", "gpu-1", "gpu-2"], json!([gpu_rule()]));
    for node in ["cpu-1", "gpu-1", "gpu-2"] {
        cluster.patch_node(node, json!({"spec": {"taints": null}}));
    }
    cluster.add_features_in(
        "default",
        "more",
        "gpu-1",
        json!({"labels": {"pci-0302_10de.present": "true"}}),
    );
    cluster.patch_node(
        "gpu-2",
        json!({"spec": {"taints": [{"key": "a.io/x", "effect": "NoSchedule"}]}}),
    );
    add_pod(
        &cluster,
        "first",
        "app",
        with_cards(pod_with(json!({"nodeName": "gpu-1"})), "1"),
        "Running",
    );
    let waiting = with_cards(pod_with(json!({"nodeSelector": {GPU: "true"}})), "2");
    add_pod(&cluster, "second", "app", waiting, "Pending");
    add_workload(
        &cluster,
        "daemonsets",
        "driver",
        pod_with(json!({"nodeSelector": {VENDOR: "true"}})),
    );

    plugin.run(&["explain", "pod/second", "-n", NAMESPACE]).shows(
        0,
        &[
            "0 of 3 nodes meet all that it needs",
            &format!("nodeSelector {GPU}=true 2 nodes: gpu-1, gpu-2"),
            "resource example.com/cards=2 1 node: gpu-2",
            "1 node: gpu-1 example.com/cards=2 1 of 2 free",
            "1 node: gpu-2 only tolerated taints a.io/x:NoSchedule",
        ],
    );
    let placed = plugin.json(&["explain", &format!("pods/{NAMESPACE}/first")]);
    assert_eq!((&placed["node"], &placed["fittingNodes"]), (&json!("gpu-1"), &json!(["gpu-1"])));
    let hint = "There is pci-0302_10de.present. In the worker's config, sources.pci.deviceLabelFields must be [vendor].";
    plugin
        .run(&["explain", "ds/driver", "--namespace", NAMESPACE])
        .shows(0, &[hint, &format!("kubectl nfd explain cpu-1 {VENDOR}")]);
    plugin.run(&["explain", "pod/second"]).shows(2, &["pods default/second"]);
    plugin.run(&["explain", "service/a"]).shows(2, &["neither a node nor"]);

    plugin.run(&["explain", "gpu-1", "pci-10de.present=true"]).shows(0, &[hint]);
    plugin.run(&["explain", "cpu-1", VENDOR]).shows(0, &["has no pci device of the ids 10de"]);
    plugin
        .run(&["explain", "node/gpu-1", &format!("{GPU}=true")])
        .lacks("gives")
        .shows(0, &["site set"]);
    plugin
        .run(&["explain", "gpu-1", "gpu=yes"])
        .shows(0, &["site set", r#"Nothing gives it the value "yes""#]);
    plugin.run(&["explain", "gpu-2", "a.io/x:NoSchedule"]).shows(0, &["someone else"]);
}

#[test]
fn diff_foresees_the_members_that_the_master_lists() {
    let cluster = Cluster::take();
    let plugin = Plugin::new(&cluster);
    add_nodes(&cluster, &["cpu-1", "gpu-1"]);
    cluster.add_node("bare");
    let _master = start_master(&cluster, &plugin, &["-feature-gates=NodeFeatureGroupAPI=true"], "");
    let group = |terms: Value| {
        json!({
            "apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeatureGroup",
            "metadata": {"name": "g"}, "spec": {"featureGroupRules": [{"name": "r", "matchFeatures": terms}]},
        })
    };
    let major = |op, value| json!([{"feature": "kernel.version", "matchExpressions": {"major": {"op": op, "value": [value]}}}]);
    let groups = format!("{NFD}/namespaces/default/nodefeaturegroups");
    let members = || cluster.get(&format!("{groups}/g"))["status"]["nodes"].take();
    let diff = |terms, fail_on| {
        plugin.run(&["diff", "-f", &plugin.file("g.json", group(terms)), "--fail-on", fail_on])
    };

    diff(has_gpu(), "change")
        .lacks("gate")
        .shows(1, &["default/g would be created, with 1 member + 1 node: gpu-1"]);
    diff(has_gpu(), "removal").shows(0, &[]);
    cluster.create(&groups, group(has_gpu()));
    until("the member", || members() == json!([{"name": "gpu-1"}]));
    diff(has_gpu(), "change").shows(0, &["would be unchanged"]);
    diff(major("Lt", "x"), "failure").shows(1, &[r#"rule "r" fails"#]);
    plugin
        .run(&["diff", "--delete", "default/g"])
        .shows(1, &["deleted, with 0 members - 1 node: gpu-1"]);
    plugin
        .run(&["diff", "--delete", "default/h"])
        .shows(2, &[r#"NodeFeatureGroup "default/h" not found"#]);
    diff(major("Lt", "6"), "removal")
        .shows(1, &["configured, with 1 member + 1 node: cpu-1 - 1 node: gpu-1"]);
    cluster.patch(&format!("{groups}/g"), group(major("Lt", "6")));
    until("the other member", || members() == json!([{"name": "cpu-1"}]));
}
