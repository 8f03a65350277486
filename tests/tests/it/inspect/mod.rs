//! The commands of kubectl-nfd that read a cluster, and the master's guards.

mod diff;
mod explain;
mod features;
mod guards;
mod hardware;
mod mistakes;
mod node_input;
mod prediction;
mod workloads;

use std::process::Command;

use nfd_tests::{Cluster, Daemon, NAMESPACE, Scratch, User, binary};
use serde_json::{Value, json};

const PAUSED: &str = "nfd.node.kubernetes.io/paused";
const ALLOW_EVICTION: &str = "nfd.node.kubernetes.io/allow-eviction";

/// kubectl-nfd, run as a user who may not write.
struct Plugin {
    user: User,
    files: Scratch,
}

struct Run {
    code: i32,
    out: String,
    err: String,
}

impl Plugin {
    fn new(cluster: &Cluster) -> Self {
        let core = ["nodes", "pods", "configmaps", "namespaces", "events"];
        let plugin = Self::with_features_only(cluster);
        plugin.user.grant(json!([
            {"apiGroups": [""], "resources": core, "verbs": ["get", "list"]},
            {"apiGroups": ["apps"], "resources": ["deployments", "daemonsets", "statefulsets"], "verbs": ["get", "list"]},
            {"apiGroups": ["batch"], "resources": ["cronjobs", "jobs"], "verbs": ["list"]},
            {"apiGroups": ["nfd.k8s-sigs.io"], "resources": ["nodefeaturerules", "nodefeaturegroups"], "verbs": ["list"]},
        ]));
        plugin
    }

    fn with_features_only(cluster: &Cluster) -> Self {
        let rule = json!({"apiGroups": ["nfd.k8s-sigs.io"], "resources": ["nodefeatures"], "verbs": ["list"]});
        Self { user: cluster.user_with(json!([rule])), files: Scratch::new().unwrap() }
    }

    fn file(&self, name: &str, content: impl ToString) -> String {
        self.files.write(name, content.to_string()).display().to_string()
    }

    fn rule_file(&self, name: &str, rules: &Value) -> String {
        let object = json!({
            "apiVersion": "nfd.k8s-sigs.io/v1alpha1",
            "kind": "NodeFeatureRule",
            "metadata": {"name": name},
            "spec": {"rules": rules},
        });
        self.file(&format!("{name}.json"), object)
    }

    fn run(&self, arguments: &[&str]) -> Run {
        let mut command = Command::new(binary("kubectl-nfd"));
        command.env_clear().args(arguments).arg("--kubeconfig").arg(self.user.kubeconfig());
        let output = command.output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        Run { code: output.status.code().unwrap(), out, err }
    }

    fn json(&self, arguments: &[&str]) -> Value {
        let Run { out, err, .. } = self.run(&[arguments, &["-o", "json"]].concat());
        serde_json::from_str(&out).unwrap_or_else(|_| panic!("no JSON: {out}{err}"))
    }
}

impl Run {
    /// Any run of white space counts as one space, so that a table's widths do not matter.
    #[track_caller]
    fn shows(&self, code: i32, phrases: &[&str]) -> &Self {
        let all = format!("{}{}", self.out, self.err);
        let squeezed = all.split_whitespace().collect::<Vec<_>>().join(" ");
        for phrase in phrases {
            assert!(squeezed.contains(phrase), "no {phrase:?} in:\n{all}");
        }
        assert_eq!(self.code, code, "{all}");
        self
    }

    #[track_caller]
    fn lacks(&self, phrase: &str) -> &Self {
        assert!(!self.out.contains(phrase), "{phrase:?} in:\n{}", self.out);
        self
    }
}

fn pod_spec(program: &str, arguments: &[&str]) -> Value {
    json!({
        "serviceAccountName": "nfd",
        "containers": [{
            "name": "main",
            "image": "nfd",
            "command": [program],
            "args": arguments,
            "volumeMounts": [{"name": "conf", "mountPath": "/etc/kubernetes/node-feature-discovery"}],
        }],
        "volumes": [{"name": "conf", "configMap": {"name": format!("{program}-conf")}}],
    })
}

fn add_pod(cluster: &Cluster, name: &str, role: &str, spec: Value, phase: &str) {
    let namespace = format!("/api/v1/namespaces/{NAMESPACE}");
    if cluster.find(&format!("{namespace}/serviceaccounts/nfd")).is_none() {
        cluster
            .create(&format!("{namespace}/serviceaccounts"), json!({"metadata": {"name": "nfd"}}));
    }
    let pod = json!({"metadata": {"name": name, "labels": {"role": role}}, "spec": spec});
    cluster.create(&format!("{namespace}/pods"), pod);
    cluster.patch(&format!("{namespace}/pods/{name}/status"), json!({"status": {"phase": phase}}));
}

fn add_workload(cluster: &Cluster, resource: &str, role: &str, pod: Value) {
    let labels = json!({"role": role});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    let path = format!("/apis/apps/v1/namespaces/{NAMESPACE}/{resource}");
    cluster.create(&path, json!({"metadata": {"name": role}, "spec": spec}));
}

fn add_master_config(cluster: &Cluster, config: &str) {
    let map = json!({"metadata": {"name": "nfd-master-conf"}, "data": {"nfd-master.conf": config}});
    cluster.create(&format!("/api/v1/namespaces/{NAMESPACE}/configmaps"), map);
}

/// The objects that the chart leaves of a master. No process runs.
fn add_master_pod(cluster: &Cluster, arguments: &[&str], config: &str) {
    add_master_config(cluster, config);
    add_pod(cluster, "master", "master", pod_spec("nfd-master", arguments), "Running");
}

/// Runs a master, and adds the objects that would describe it in a real cluster.
fn start_master(cluster: &Cluster, plugin: &Plugin, arguments: &[&str], config: &str) -> Daemon {
    add_master_pod(cluster, arguments, config);
    cluster.master().args(arguments).args(["-config", &plugin.file("master.conf", config)]).start()
}

fn add_worker_pod(cluster: &Cluster, node: &str, phase: &str, tolerations: Value) {
    let mut spec = pod_spec("nfd-worker", &[]);
    (spec["nodeName"], spec["tolerations"]) = (node.into(), tolerations);
    add_pod(cluster, &format!("worker-{node}"), "worker", spec, phase);
}

/// Adds nodes with an Intel bridge. Those whose name starts with `gpu` also have an NVIDIA card.
fn add_nodes(cluster: &Cluster, names: &[&str]) {
    for name in names {
        let is_gpu = name.starts_with("gpu");
        let mut devices = vec![json!({"attributes": {"class": "0600", "vendor": "8086"}})];
        devices.extend(is_gpu.then(|| json!({"attributes": {"class": "0302", "vendor": "10de"}})));
        let spec = json!({
            "labels": {"feature.node.kubernetes.io/cpu-cpuid.AVX2": "true"},
            "features": {
                "flags": {"cpu.cpuid": {"elements": {"AVX2": {}}}},
                "attributes": {"kernel.version": {"elements": {"major": if is_gpu { "6" } else { "5" }}}},
                "instances": {"pci.device": {"elements": devices}},
            },
        });
        cluster.add_node(name);
        cluster.add_features(name, spec);
    }
}

fn has_gpu() -> Value {
    json!([{"feature": "pci.device", "matchExpressions": {"vendor": {"op": "In", "value": ["10de"]}}}])
}

/// A rule whose matcher was forgotten.
fn evict_all() -> Value {
    json!([{"name": "oops", "labels": {"seen": "yes"}, "taints": [{"key": "example.com/drain", "effect": "NoExecute"}]}])
}

fn annotations(key: &str, value: Option<&str>) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}
