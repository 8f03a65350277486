//! In a cluster that upstream NFD set up, where only the image has changed.

use nfd_tests::{Cluster, Relay};

use super::node_input::{in_pool, relabel};
use super::*;

#[test]
fn taking_over_writes_nothing() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    let taint = |key| json!({"key": key, "effect": "NoSchedule"});
    let taints = [taint("example.com/z"), taint("example.com/a")];
    let resources = json!({"example.com/memory": "1024Mi"});
    cluster.set_rules(
        "gpu",
        json!([{"name": "all", "labels": {"example.com/rack": "7"},
        "annotations": {"note": "a b"}, "extendedResources": resources, "taints": taints}]),
    );
    let metadata = json!({
        "labels": {"example.com/rack": "7", format!("{PREFIX}worker"): "true"},
        "annotations": {
            format!("{PREFIX}note"): "a b",
            format!("{OWN}feature-labels"): "example.com/rack,worker",
            format!("{OWN}feature-annotations"): "note",
            format!("{OWN}extended-resources"): "example.com/memory",
            format!("{OWN}taints"): "example.com/z:NoSchedule,example.com/a:NoSchedule",
        },
    });
    cluster.patch_node("n1", json!({"metadata": metadata, "spec": {"taints": taints}}));
    patch_status(&cluster, "n1", json!({"capacity": resources, "allocatable": resources}));
    let before = contents(&cluster.node("n1"));
    let master = master(&cluster, json!({})).start();
    assert_no_write(&cluster, &master);

    // Releases before v0.15 also left their versions on the Node.
    let versions =
        json!({format!("{OWN}master.version"): "v0.14", format!("{OWN}worker.version"): "v0.14"});
    cluster.patch_node("n1", json!({"metadata": {"annotations": versions}}));
    until_eq(|| contents(&cluster.node("n1")), before);
}

#[test]
fn upstreams_permissions_suffice_and_each_missing_one_is_named_once() {
    let cluster = Cluster::take();
    let rule = |group: &str, resources: &str, verbs: &str| {
        let [resources, verbs] = [resources, verbs].map(|list| list.split(' ').collect::<Value>());
        json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
    };
    let mut lease = rule("coordination.k8s.io", "leases", "get update");
    lease["resourceNames"] = json!(["nfd-master.nfd.kubernetes.io"]);
    let user = cluster.user_with(json!([
        rule("", "namespaces", "list watch"),
        rule("", "nodes nodes/status", "get list patch update"),
        rule(nfd_api::GROUP, "nodefeatures nodefeaturerules nodefeaturegroups", "get list watch"),
        rule(nfd_api::GROUP, "nodefeaturegroups/status", "patch update"),
        rule("coordination.k8s.io", "leases", "create"),
        lease,
    ]));
    gpu_node(&cluster);
    cluster.add_rules("bad", always(json!({"bad key": "1"})));
    let launch = || master(&cluster, json!({})).user(&user).arg("-enable-leader-election");
    let relay = Relay::to(cluster.port());
    let master = launch().via(&relay).start();
    until_outputs(&cluster, "n1", GPU_OUTPUTS);

    // It cannot see this edit, yet must not undo it.
    let mut taints = cluster.node("n1")["spec"]["taints"].take();
    taints.as_array_mut().unwrap().push(json!({"key": "theirs", "effect": "NoSchedule"}));
    cluster.patch_node("n1", json!({"spec": {"taints": taints}}));
    set_features(&cluster, "n1", gpu_spec(0));
    until_outputs(&cluster, "n1", ["label ~/worker=true", "taint theirs=:NoSchedule"]);
    // A new node announces itself through its NodeFeature.
    cluster.add_node("n2");
    cluster.add_features("n2", gpu_spec(4));
    until_outputs(&cluster, "n2", GPU_OUTPUTS);

    let refused = || user.requests().iter().filter(|one| one.status == 403).count();
    for permission in ["watch", "events", "nodefeaturerules/status"] {
        master.until_logged(permission);
        assert_eq!(lines_with(&master, permission), 1, "{}", master.log());
    }
    stays("it does not keep trying", || refused() <= 7);

    // Nor is one missed that joins during an outage.
    relay.cut();
    master.until_logged("retrying");
    cluster.add_node("late");
    cluster.add_features("late", gpu_spec(4));
    relay.restore();
    until_outputs(&cluster, "late", GPU_OUTPUTS);
    assert!(master.terminate().success());

    // Drift, and a node without a worker, wait for the resync.
    let _master = launch().arg("-resync-period=1s").start();
    cluster.add_rules("all", always(json!({"seen": "1"})));
    until_label(&cluster, "n2", "seen", "1");
    cluster.add_node("n3");
    cluster.patch_node("n2", json!({"metadata": {"labels": {format!("{PREFIX}gpu"): null}}}));
    until_label(&cluster, "n3", "seen", "1");
    until_label(&cluster, "n2", "gpu", "h100");
}

#[test]
fn a_rule_crd_without_status_is_named_once() {
    let cluster = Cluster::take();
    gpu_node(&cluster);
    edit_crd(&cluster, "nodefeaturerules", |version| {
        version["subresources"] = Value::Null;
        version["schema"]["openAPIV3Schema"]["properties"]
            .as_object_mut()
            .unwrap()
            .remove("status");
    });
    until("status is not served", || cluster.find(&format!("{RULES}/gpu/status")).is_none());
    let master = master(&cluster, json!({})).start();
    until_outputs(&cluster, "n1", GPU_OUTPUTS);
    master.until_logged("status");

    cluster.add_rules("bad", always(json!({"bad key": "1", "good": "1"})));
    until_label(&cluster, "n1", "good", "1");
    until_event(&cluster, "bad", "OutputRejected", "bad key");
    stays("it does not keep trying", || master.user.count("patch", "nodefeaturerules/status") <= 1);
    assert_eq!(lines_with(&master, "status"), 1, "{}", master.log());
}

/// A schema with the fields that upstream's has, and no status.
fn upstreams_rule_schema() -> Value {
    let object = |fields: Value| json!({"type": "object", "properties": fields});
    let list = |item: &Value| json!({"type": "array", "items": item});
    let map = |value: &Value| json!({"type": "object", "additionalProperties": value});
    let string = json!({"type": "string"});
    let operators = "In NotIn InRegexp Exists DoesNotExist Gt Ge Lt Le GtLt GeLe IsTrue IsFalse";
    let op = json!({"type": "string", "enum": Value::from_iter(operators.split(' '))});
    let test = object(json!({"op": op, "type": string, "value": list(&string)}));
    let terms = list(&object(
        json!({"feature": string, "matchExpressions": map(&test), "matchName": test}),
    ));
    let rule = object(json!({
        "name": string,
        "labels": map(&string), "labelsTemplate": string,
        "vars": map(&string), "varsTemplate": string,
        "annotations": map(&string),
        "extendedResources": map(&string),
        "taints": list(&object(json!({"key": string, "value": string, "effect": string}))),
        "matchFeatures": terms,
        "matchAny": list(&object(json!({"matchFeatures": terms}))),
    }));
    object(json!({"spec": object(json!({"rules": list(&rule)}))}))
}

#[test]
fn the_node_counts_and_quantities_mean_the_same_under_upstreams_crd() {
    let cluster = Cluster::take();
    for (node, pool, gpus, bytes) in [("big", "train", 8, 1u64 << 40), ("small", "web", 7, 1 << 38)]
    {
        cluster.add_node(node);
        relabel(&cluster, node, json!({"a.io/pool": pool}));
        let mut spec = attributes("memory.size", json!({"total_bytes": bytes.to_string()}));
        let cards = vec![json!({"attributes": {"vendor": "10de"}}); gpus];
        spec["features"]["instances"] = json!({"pci.device": {"elements": cards}});
        cluster.add_features(node, spec);
    }
    let rule =
        |name: &str, term| json!({"name": name, "labels": {name: "1"}, "matchFeatures": [term]});
    let count =
        json!({"vendor": {"op": "In", "value": ["10de"]}, "_count": {"op": "Ge", "value": ["8"]}});
    let size = json!({"total_bytes": {"op": "Ge", "value": ["0.5Ti"], "type": "quantity"}});
    let rules = json!([
        rule("pool", in_pool("train")),
        rule("count", json!({"feature": "pci.device", "matchExpressions": count})),
        rule("size", json!({"feature": "memory.size", "matchExpressions": size})),
    ]);
    let check = || {
        assert_eq!(cluster.add_rules("new", rules.clone())["spec"]["rules"], rules);
        let master = master(&cluster, json!({"ruleRemovalDelay": "0s"})).start();
        let all = ["label a.io/pool=train", "label ~/count=1", "label ~/pool=1", "label ~/size=1"];
        until_outputs(&cluster, "big", all);
        until_nodes_judged(&cluster, &master);
        stays("none matches the other", || outputs(&cluster, "small") == ["label a.io/pool=web"]);
        cluster.delete(&format!("{RULES}/new"));
        until_outputs(&cluster, "big", ["label a.io/pool=train"]);
    };
    check();

    cluster.add_rules("probe", json!([{"name": "probe", "annotationsTemplate": "a=b"}]));
    edit_crd(&cluster, "nodefeaturerules", |version| {
        version["subresources"] = Value::Null;
        version["additionalPrinterColumns"] = Value::Null;
        version["schema"]["openAPIV3Schema"] = upstreams_rule_schema();
    });
    let probe = || cluster.get(&format!("{RULES}/probe"))["spec"]["rules"].take();
    until_eq(probe, json!([{"name": "probe"}]));
    check();
}
