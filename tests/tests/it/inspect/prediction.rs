//! `diff` says exactly what the master then does.

use std::collections::BTreeMap;

use nfd_tests::{Cluster, FEATURES, NODES, RULES, items, text, until, until_eq};
use serde_json::{Value, json};

use super::*;
use crate::caught_up::stays_through_catching_up;

/// All that is on the Nodes but NFD's own annotations: values by node, kind and name.
type Contents = BTreeMap<[String; 3], String>;

fn contents(cluster: &Cluster) -> Contents {
    let mut all = Contents::new();
    for node in cluster.list(NODES) {
        let mut add = |kind, name: &str, value| {
            let key = [text(&node["metadata"]["name"]), kind, name].map(str::to_owned);
            all.insert(key, text(value).to_owned());
        };
        for (kind, map) in [
            ("label", &node["metadata"]["labels"]),
            ("annotation", &node["metadata"]["annotations"]),
            ("extendedResource", &node["status"]["capacity"]),
        ] {
            let entries = map.as_object().into_iter().flatten();
            let visible = entries.filter(|(name, _)| !name.contains("nfd.node.kubernetes.io/"));
            visible.for_each(|(name, value)| add(kind, name, value));
        }
        for taint in items(&node["spec"]["taints"]) {
            add(
                "taint",
                &format!("{}:{}", text(&taint["key"]), text(&taint["effect"])),
                &taint["value"],
            );
        }
    }
    all
}

fn after(diff: &Value, mut contents: Contents) -> Contents {
    for change in items(&diff["changes"]) {
        for node in items(&change["nodes"]) {
            let key = [node, &change["kind"], &change["name"]].map(|one| text(one).to_owned());
            let before = match change["after"].as_str() {
                Some(value) => contents.insert(key, value.to_owned()),
                None => contents.remove(&key),
            };
            assert_eq!(before.as_deref(), change["before"].as_str(), "{change}");
        }
    }
    contents
}

/// Six plain nodes, and what makes a naive prediction wrong.
fn add_awkward_fleet(cluster: &Cluster) {
    add_nodes(cluster, &["cpu-1", "cpu-2", "cpu-3", "gpu-1", "gpu-2", "gpu-paused"]);
    cluster.add_node("no-worker");
    cluster.patch_node("gpu-paused", annotations(PAUSED, Some("true")));
    cluster.patch_node("gpu-2", json!({
        "metadata": {"labels": {"example.com/pool": "manual"}},
        "spec": {"taints": [{"key": "example.com/gpu", "value": "manual", "effect": "NoExecute"}]},
    }));
    let card = json!({"features": {"instances": {"pci.device": {"elements": [{"attributes": {"vendor": "10de"}}]}}}});
    cluster.add_namespace("untrusted");
    cluster.add_features_in("default", "counts", "cpu-1", card.clone());
    cluster.add_features_in("untrusted", "not-selected", "cpu-2", card.clone());
    cluster.add_features_in(NAMESPACE, "of-an-earlier-node", "cpu-3", card);
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "cpu-3", "uid": "earlier"});
    cluster.patch(
        &format!("{FEATURES}/of-an-earlier-node"),
        json!({"metadata": {"ownerReferences": [owner]}}),
    );
}

/// Each step names an object and its new rules; none deletes it.
fn steps() -> Vec<(&'static str, Option<Value>)> {
    let gpu = |pool: &str, count: &str| {
        json!([{
            "name": "gpu",
            "matchFeatures": has_gpu(),
            "labels": {"example.com/pool": pool, "banned.io/x": "1", "major": "@kernel.version.major"},
            "labelsTemplate": "{{range .pci.device}}pci-{{.vendor}}=true\n{{end}}",
            "annotations": {"note": pool},
            "extendedResources": {"example.com/gpus": count},
            "taints": [{"key": "example.com/gpu", "value": pool, "effect": "NoExecute"}],
        }])
    };
    let later = json!([
        {"name": "everywhere", "labels": {"major": "any"}},
        {"name": "failing", "labels": {"never": "1"}, "matchFeatures": [
            {"feature": "kernel.version", "matchExpressions": {"major": {"op": "Gt", "value": ["x"]}}},
        ]},
        {"name": "chained", "labels": {"chained": "1"}, "matchFeatures": [
            {"feature": "rule.matched", "matchExpressions": {"pci-10de": {"op": "IsTrue"}}},
        ]},
    ]);
    vec![
        ("a", Some(gpu("first", "1"))),
        ("b", Some(later)),
        ("a", Some(gpu("second", "2"))),
        ("c", Some(evict_all())),
        ("a", None),
        ("b", None),
    ]
}

#[test]
fn diff_predicts_exactly_what_the_master_does() {
    let selector = "{matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [untrusted]}]}";
    for (flags, allow_overwrite) in [
        (&["-enable-taints", "-deny-label-ns=banned.io"][..], true),
        (
            &[
                "-instance=x",
                "-feature-gates=DisableAutoPrefix=true",
                "-options={enableTaints: true}",
            ],
            false,
        ),
    ] {
        let cluster = Cluster::take();
        let plugin = Plugin::new(&cluster);
        add_awkward_fleet(&cluster);
        let config = format!(
            "ruleRemovalDelay: 0s\nrestrictions: {{allowOverwrite: {allow_overwrite}, nodeFeatureNamespaceSelector: {selector}}}"
        );
        let _master = start_master(&cluster, &plugin, flags, &config);
        let workers = ["cpu-1", "cpu-2", "cpu-3", "gpu-1", "gpu-2"];
        until("the first pass is over", || {
            workers.iter().all(|node| cluster.label(node, "cpu-cpuid.AVX2").is_some())
        });

        for (name, rules) in steps() {
            let diff = match &rules {
                Some(rules) => plugin.json(&["diff", "-f", &plugin.rule_file(name, rules)]),
                None => plugin.json(&["diff", "--delete", name]),
            };
            assert_eq!(diff["unsettledNodes"], json!([]));
            assert_ne!(diff["changes"], json!([]), "{diff:#}");
            let predicted = after(&diff, contents(&cluster));

            let path = format!("{RULES}/{name}");
            match rules {
                Some(rules) if cluster.find(&path).is_some() => {
                    drop(cluster.set_rules(name, rules))
                }
                Some(rules) => drop(cluster.add_rules(name, rules)),
                None => cluster.delete(&path),
            }
            until_eq(|| contents(&cluster), predicted.clone());
            stays_through_catching_up(&cluster, "the master does no more", || {
                contents(&cluster) == predicted
            });
        }
    }
}
