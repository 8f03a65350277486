//! The life of a release, from install to uninstall.

use anyhow::{Context, Result, ensure};
use nfd_tests::{PREFIX, Scratch, chart, items, text, until, until_eq};
use serde_json::{Value, json};

use super::clients::{Clients, NAMESPACE};
use super::node_watch::NodeWatch;
use super::nodes::{Nodes, patiently, timeout_flag};
use super::real_nodes;
use crate::step::step;

const RELEASE: &str = "e2e";
const CRDS: [&str; 4] =
    ["nodefeatures", "nodefeaturesets", "nodefeaturerules", "nodefeaturegroups"];
/// The name of the rule's label, annotation, resource and taint alike.
pub const MARK: &str = "feature.node.kubernetes.io/e2e";

pub struct Suite<'a> {
    pub cluster: &'a Clients,
    pub image: &'a str,
    pub files: Scratch,
    nodes: Option<&'a dyn Nodes>,
}

/// With `nodes`, it also does what takes a hand on them.
pub fn run(cluster: &Clients, image: &str, nodes: Option<&dyn Nodes>) -> Result<()> {
    let definitions = cluster.kubectl(&["get", "customresourcedefinitions", "--output=name"])?;
    ensure!(
        !definitions.contains(".nfd.k8s-sigs.io"),
        "this cluster has NFD's CRDs, and the suite would remove that installation's labels"
    );
    let files = Scratch::new()?;
    cluster.kubectl(&["create", "namespace", NAMESPACE])?;
    let suite = Suite { cluster, image, files, nodes };

    step("install", || suite.helm("install", json!({})))?;
    let node = &step("every worker's node is labelled", || suite.labels())?;
    step("a rule gives every kind of output", || suite.rule(node))?;
    step("pods follow the label, the resource and the taint", || suite.scheduling(node))?;
    step("an upgrade loses nothing", || suite.losing_nothing(node, || suite.upgrade()))?;
    step("a worker's restart loses nothing", || {
        suite.losing_nothing(node, || suite.restart(node))
    })?;
    if let Some(nodes) = nodes {
        real_nodes::run(&suite, nodes, node)?;
    }
    step("uninstall leaves the nodes clean", || suite.uninstall())
}

impl Suite<'_> {
    pub fn helm(&self, verb: &str, more: Value) -> Result<()> {
        let (repository, tag) = self.image.rsplit_once(':').context("the image needs a tag")?;
        let values = json!({
            "image": {"repository": repository, "tag": tag},
            "master": {"enableTaints": true},
            "worker": {
                "admissionPolicy": {"enable": true},
                "tolerations": [{"key": MARK, "operator": "Exists"}],
                "updateStrategy": {"rollingUpdate": {"maxUnavailable": "100%"}},
            },
        });
        let [values, more] = [("values", values), ("more", more)].map(|(name, values)| {
            format!("--values={}", self.files.write(name, values.to_string()).display())
        });
        self.cluster.helm(&[verb, RELEASE, &chart().to_string_lossy(), &values, &more])?;
        self.until_rolled_out()
    }

    pub fn until_rolled_out(&self) -> Result<()> {
        for workload in
            self.cluster.kubectl(&["get", "deployments,daemonsets", "--output=name"])?.lines()
        {
            self.cluster.kubectl(&["rollout", "status", &timeout_flag(), workload])?;
        }
        Ok(())
    }

    /// Returns one of those nodes.
    fn labels(&self) -> Result<String> {
        let workers = self.cluster.list("pods", "role=worker")?;
        let nodes: Vec<_> = workers.iter().map(|pod| text(&pod["spec"]["nodeName"])).collect();
        for node in &nodes {
            for name in ["kernel-version.major", "system-os_release.ID"] {
                until(&format!("{node} has {name}"), || self.label(node, name).is_string());
            }
        }
        Ok(nodes.last().context("no worker runs")?.to_string())
    }

    fn rule(&self, node: &str) -> Result<()> {
        let term =
            |feature, expressions| json!([{"feature": feature, "matchExpressions": expressions}]);
        self.cluster.create(&json!({
            "apiVersion": "nfd.k8s-sigs.io/v1alpha1",
            "kind": "NodeFeatureRule",
            "metadata": {"name": "e2e"},
            "spec": {"rules": [
                {
                    "name": "one node",
                    "matchFeatures": term("system.name", json!({"nodename": {"op": "In", "value": [node]}})),
                    "vars": {"chosen": "true"},
                    "varsTemplate": "{{ range .system.name }}key={{ .Name }}{{ end }}",
                },
                {
                    "name": "every output",
                    "matchFeatures": term("rule.matched", json!({"chosen": {"op": "IsTrue"}, "key": {"op": "Exists"}})),
                    "labels": {MARK: "label"},
                    "labelsTemplate": "{{ range .rule.matched }}e2e-{{ .Name }}={{ .Value }}\n{{ end }}",
                    "annotations": {MARK: "annotation"},
                    "extendedResources": {MARK: "2"},
                    "taints": [{"key": MARK, "value": "taint", "effect": "NoSchedule"}],
                },
            ]},
        }))?;
        until_eq(
            || outputs(&self.node(node)),
            json!(["label", "nodename", "annotation", "2", "taint"]),
        );
        let marked = self.cluster.list("nodes", MARK)?;
        ensure!(marked.len() == 1, "the rule matched {} nodes", marked.len());
        Ok(())
    }

    fn scheduling(&self, node: &str) -> Result<()> {
        let (tolerant, none) = (json!([{"key": MARK, "operator": "Exists"}]), Value::Null);
        let (by_label, by_resource) = (json!({MARK: "label"}), json!({"limits": {MARK: "1"}}));
        for (name, selector, resources, tolerations) in [
            ("by-label", &by_label, &none, &tolerant),
            ("by-resource", &none, &by_resource, &tolerant),
            ("kept-off", &by_label, &none, &none),
        ] {
            self.cluster.create(&json!({
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": name},
                "spec": {
                    "restartPolicy": "Never",
                    "nodeSelector": selector,
                    "tolerations": tolerations,
                    "containers": [{"name": "c", "image": self.image, "command": ["nfd-master", "-version"], "resources": resources}],
                },
            }))?;
        }
        for pod in ["by-label", "by-resource"] {
            until_eq(|| self.cluster.get("pod", pod)["spec"]["nodeName"].clone(), node);
        }
        until("the scheduler blames the taint", || {
            text(&self.cluster.get("pod", "kept-off")["status"]["conditions"][0]["message"])
                .contains("taint")
        });
        self.cluster.kubectl(&["delete", "pod", "by-label", "by-resource", "kept-off"])?;
        Ok(())
    }

    /// Replaces the master and the workers. From here on a NodeFeature dies with its pod.
    fn upgrade(&self) -> Result<()> {
        let custom = json!([{"name": "upgraded", "labels": {"upgraded": "true"}}]);
        let worker = json!({"ownerRefs": ["pod"], "config": {"sources": {"custom": custom}}});
        self.helm("upgrade", json!({"master": {"resyncPeriod": "2h"}, "worker": worker}))?;
        for pod in self.cluster.list("pods", "role=worker")? {
            let node = text(&pod["spec"]["nodeName"]);
            until_eq(|| self.label(node, "upgraded"), "true");
        }
        Ok(())
    }

    fn restart(&self, node: &str) -> Result<()> {
        let metadata = || self.cluster.get("nodefeature", node)["metadata"].take();
        let old = metadata()["ownerReferences"][0]["name"].take();
        self.cluster.kubectl(&[
            "delete",
            "pod",
            old.as_str().context("the NodeFeature has no owner")?,
        ])?;
        patiently("the new worker has published", || {
            let new = metadata();
            // It creates the object empty, and names the node only when it fills it.
            new["labels"].is_object() && new["ownerReferences"][0]["name"] != old
        })?;
        // A change that the master can only have made after it saw all of the above.
        self.cluster.kubectl(&[
            "patch",
            "nodefeature",
            node,
            "--type=merge",
            r#"--patch={"spec":{"labels":{"restarted":"true"}}}"#,
        ])?;
        until_eq(|| self.label(node, "restarted"), "true");
        Ok(())
    }

    /// Checks that no version of the Node, while `action` runs, lacks anything that it has now.
    pub fn losing_nothing(&self, node: &str, action: impl FnOnce() -> Result<()>) -> Result<()> {
        let watch = NodeWatch::start(self.cluster, node, &self.files)?;
        let versions = || watch.versions::<Value>();
        let first = versions().swap_remove(0);
        action()?;
        let last = self.node(node)["metadata"]["resourceVersion"].clone();
        until("the watch has caught up", || {
            versions().iter().any(|node| node["metadata"]["resourceVersion"] == last)
        });

        for version in versions() {
            ensure!(
                outputs(&version) == outputs(&first),
                "the rule's outputs were {}",
                outputs(&version)
            );
            for (name, value) in first["metadata"]["labels"].as_object().into_iter().flatten() {
                ensure!(version["metadata"]["labels"][name] == *value, "the label {name} was lost");
            }
        }
        Ok(())
    }

    fn uninstall(&self) -> Result<()> {
        self.cluster.helm(&["uninstall", RELEASE, &timeout_flag()])?;
        until_eq(
            || self.leftovers().map_err(|error| error.to_string()),
            Ok::<Vec<String>, String>(vec![]),
        );
        Ok(())
    }

    /// Whatever is ours on any Node.
    fn leftovers(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for node in self.cluster.list("nodes", "")? {
            let maps = [
                &node["metadata"]["labels"],
                &node["metadata"]["annotations"],
                &node["status"]["capacity"],
            ];
            names.extend(
                maps.into_iter().filter_map(Value::as_object).flat_map(|map| map.keys().cloned()),
            );
            names.extend(
                items(&node["spec"]["taints"]).iter().map(|taint| text(&taint["key"]).to_owned()),
            );
        }
        names
            .retain(|name| name.starts_with(PREFIX) || name.starts_with("nfd.node.kubernetes.io/"));
        Ok(names)
    }

    pub fn label(&self, node: &str, name: &str) -> Value {
        self.node(node)["metadata"]["labels"][format!("{PREFIX}{name}")].clone()
    }

    fn node(&self, name: &str) -> Value {
        self.cluster.get("node", name)
    }
}

/// Leaves the cluster as it was found, also after a failure.
impl Drop for Suite<'_> {
    fn drop(&mut self) {
        if self.cluster.helm(&["status", RELEASE]).is_ok() {
            let selector = format!("--selector=app.kubernetes.io/instance={RELEASE}");
            let logs = ["logs", &selector, "--prefix", "--tail=30"];
            for arguments in [&["get", "pods", "--output=wide"][..], &logs] {
                eprintln!("{}", self.cluster.kubectl(arguments).unwrap_or_default());
            }
            eprint!("{}", self.nodes.map(Nodes::logs).unwrap_or_default());
            let _ = self.cluster.helm(&["uninstall", RELEASE, "--timeout=1m"]);
        }
        let definitions =
            CRDS.map(|plural| format!("customresourcedefinition/{plural}.nfd.k8s-sigs.io"));
        for object in definitions.into_iter().chain([format!("namespace/{NAMESPACE}")]) {
            let _ = self.cluster.kubectl(&["delete", "--wait=false", &object]);
        }
    }
}

/// What the rule has put on a Node.
fn outputs(node: &Value) -> Value {
    let taint = items(&node["spec"]["taints"]).iter().find(|taint| taint["key"] == MARK);
    json!([
        node["metadata"]["labels"][MARK],
        node["metadata"]["labels"][format!("{MARK}-key")],
        node["metadata"]["annotations"][MARK],
        node["status"]["capacity"][MARK],
        taint.map(|taint| &taint["value"]),
    ])
}
