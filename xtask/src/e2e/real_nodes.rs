//! The steps that only real kubelets can show, on nodes that the suite may stop and look into.

use anyhow::{Context, Result, ensure};
use nfd_tests::{PREFIX, until, until_eq};
use serde_json::json;

use super::clients::Clients;
use super::node_watch::NodeWatch;
use super::nodes::{Nodes, patiently, timeout_flag};
use super::objects::{ConfigMap, Lease, Node, Pod, Topology};
use super::suite::{MARK, Suite};
use crate::dist::USER;
use crate::step::step;

const STARTUP_TAINT: &str = "example.com/features-unknown";
/// From the kubelet's read-only port. Not every node has curl.
const READ_PROBES: &str = r#"bash -c 'exec 3<>/dev/tcp/127.0.0.1/10255; printf "GET /metrics/probes HTTP/1.0\r\n\r\n" >&3; cat <&3'"#;
/// The programs that the chart runs, with the user and the MiB of memory that it gives each.
const DAEMONS: [(&str, u32, u64); 4] = [
    ("master", USER, 4096),
    ("worker", USER, 512),
    ("gc", USER, 1024),
    ("topology-updater", 0, 60),
];

struct RealNodes<'a> {
    suite: &'a Suite<'a>,
    cluster: &'a Clients,
    hosts: &'a dyn Nodes,
    /// The one that has the outputs of the suite's rule.
    node: &'a str,
}

pub fn run(suite: &Suite, hosts: &dyn Nodes, node: &str) -> Result<()> {
    let nodes = RealNodes { suite, cluster: suite.cluster, hosts, node };
    step("add a second master and the topology updater", || nodes.upgrade())?;
    step("the kubelets' probes succeed", || nodes.probes())?;
    step("every daemon is unprivileged and has its memory limit", || nodes.confinement())?;
    step("an edited ConfigMap takes effect in the running pods", || nodes.config_edits())?;
    step("a worker may write only its own NodeFeature", || nodes.admission())?;
    step("a Guaranteed pod takes a CPU from its zone", || nodes.guaranteed_pod())?;
    step("no container has crashed or been killed", || nodes.no_restarts())?;
    step("a kubelet's restart loses nothing, and the topology follows on", || {
        // A kubelet frees a CPU lazily. If it restarts before that, it refuses the next such pod.
        patiently("the kubelet has freed the CPU", || {
            let state = hosts.shell(node, "cat /var/lib/kubelet/cpu_manager_state");
            state.is_ok_and(|state| !state.contains("entries"))
        })?;
        suite.losing_nothing(node, || {
            hosts.shell(node, "systemctl restart kubelet")?;
            nodes.guaranteed_pod()?;
            // Or a failed liveness probe may be what has mended it.
            nodes.no_restarts()
        })
    })?;
    step("the standby takes over when the leader's node stops", || {
        suite.losing_nothing(node, || nodes.failover())
    })?;
    step("a node that joins keeps its start-up taint until it has every output", || nodes.join())
}

impl RealNodes<'_> {
    fn upgrade(&self) -> Result<()> {
        let on_workers = json!({"nodeSelectorTerms": [{"matchExpressions": [
            {"key": "node-role.kubernetes.io/control-plane", "operator": "DoesNotExist"},
        ]}]});
        let apart = json!([{
            "labelSelector": {"matchLabels": {"role": "master"}},
            // Or a new master could not start before an old one stops.
            "matchLabelKeys": ["pod-template-hash"],
            "topologyKey": "kubernetes.io/hostname",
        }]);
        let labels = json!({"edited": "before", "after.example.com/label": "true"});
        let values = json!({
            "startupTaint": STARTUP_TAINT,
            "master": {
                "replicaCount": 2,
                "affinity": {
                    "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": on_workers},
                    "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart},
                },
                "config": {"denyLabelNs": ["before.example.com"]},
            },
            "worker": {"config": {"sources": {"custom": [{"name": "edited", "labels": labels}]}}},
            "topologyUpdater": {
                "enable": true,
                "createCRDs": true,
                "updateInterval": "10s",
                "tolerations": [{"key": MARK, "operator": "Exists"}],
            },
        });
        self.suite.helm("upgrade", values)?;
        // Two of each program but gc.
        patiently("the old pods are gone", || {
            self.cluster.pods("role").is_ok_and(|pods| pods.len() == 7)
        })
    }

    fn probes(&self) -> Result<()> {
        for pod in self.cluster.pods("role")? {
            for probe in ["Liveness", "Readiness"] {
                let labels = [
                    format!(r#"pod_uid="{}""#, pod.metadata.uid),
                    format!(r#"probe_type="{probe}""#),
                    r#"result="successful""#.to_owned(),
                ];
                until(&format!("the {probe} probe of {} succeeds", pod.metadata.name), || {
                    let metrics = self.hosts.shell(&pod.spec.node_name, READ_PROBES);
                    let metrics = metrics.unwrap_or_default();
                    metrics.lines().any(|line| labels.iter().all(|label| line.contains(label)))
                });
            }
        }
        Ok(())
    }

    /// Asks the kernel, not the pod's spec.
    fn confinement(&self) -> Result<()> {
        for (role, user, mebibytes) in DAEMONS {
            let node = self.pod(role)?.spec.node_name;
            let process = self.process(&node, role)?;
            let read = |file: &str| self.hosts.shell(&node, &format!("cat {process}/{file}"));

            let status = read("status")?;
            let none = "0000000000000000";
            for line in [
                format!("Uid:\t{user}\t{user}\t{user}\t{user}"),
                format!("CapEff:\t{none}"),
                format!("CapBnd:\t{none}"),
                "NoNewPrivs:\t1".to_owned(),
            ] {
                ensure!(status.contains(&line), "nfd-{role} lacks {line:?}:\n{status}");
            }

            for mount in read("mounts")?.lines() {
                if let [_, at, _, options, ..] = mount.split(' ').collect::<Vec<_>>()[..]
                    && (at == "/" || at == "/host-sys" || at.starts_with("/etc/kubernetes"))
                {
                    ensure!(options.starts_with("ro,"), "nfd-{role} can write to {mount}");
                }
            }

            // Its own cgroup, of version 2 or 1.
            let limit = read("root/sys/fs/cgroup/memory.max")
                .or_else(|_| read("root/sys/fs/cgroup/memory/memory.limit_in_bytes"))?;
            ensure!(limit == (mebibytes << 20).to_string(), "nfd-{role} may use {limit} bytes");
        }
        Ok(())
    }

    fn config_edits(&self) -> Result<()> {
        let denied = || self.cluster.list("nodes", "after.example.com/label").map(|all| all.len());
        until_eq(|| self.suite.label(self.node, "edited"), "before");
        until_eq(|| denied().ok(), Some(2));
        self.edit_config("worker")?;
        until_eq(|| self.suite.label(self.node, "edited"), "after");
        self.edit_config("master")?;
        until_eq(|| denied().ok(), Some(0));
        Ok(())
    }

    /// Turns each "before" into "after".
    fn edit_config(&self, role: &str) -> Result<()> {
        let name = format!("e2e-node-feature-discovery-{role}-conf");
        let mut map: ConfigMap = self.cluster.read("configmap", &name)?;
        for config in map.data.values_mut() {
            *config = config.replace("before", "after");
        }
        let patch = format!("--patch={}", json!({"data": map.data}));
        self.cluster.kubectl(&["patch", "configmap", &name, "--type=merge", &patch]).map(drop)
    }

    /// With the token that the kubelet has given to the worker.
    fn admission(&self) -> Result<()> {
        let worker = self.process(self.node, "worker")?;
        let file = format!("{worker}/root/var/run/secrets/kubernetes.io/serviceaccount/token");
        let token = format!("--token={}", self.hosts.shell(self.node, &format!("cat {file}"))?);
        self.cluster.kubectl(&["config", "set-credentials", "worker", &token])?;
        let rewrite = |node: &str| {
            let object = self.cluster.kubectl(&["get", "nodefeature", node, "--output=json"])?;
            let file = format!("--filename={}", self.suite.files.write("object", object).display());
            let as_worker = ["--user=worker", "--validate=false", "--dry-run=server"];
            self.cluster.kubectl(&[&["replace", &file][..], &as_worker].concat())
        };
        rewrite(self.node).context("a worker cannot write its own NodeFeature")?;

        let workers = self.cluster.pods("role=worker")?;
        let other = workers.iter().map(|pod| &pod.spec.node_name).find(|node| *node != self.node);
        let other = other.context("there is only one worker")?;
        let refusal = rewrite(other).err().context("a worker can write another's NodeFeature")?;
        ensure!(refusal.to_string().contains("only the NodeFeature of its own node"), refusal);
        Ok(())
    }

    fn guaranteed_pod(&self) -> Result<()> {
        let taken = || self.exclusive_cpus().map_err(|error| format!("{error:#}"));
        until_eq(taken, Ok(0));
        self.cluster.create(&json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "guaranteed"},
            "spec": {
                "nodeName": self.node,
                "containers": [{
                    "name": "c",
                    "image": self.suite.image,
                    // The image has no `sleep`.
                    "command": ["nfd-worker", "-no-publish", "-feature-sources=fake"],
                    "env": [{"name": "NODE_NAME", "value": self.node}],
                    "resources": {"limits": {"cpu": "1", "memory": "64Mi"}},
                }],
            },
        }))?;
        self.cluster.kubectl(&[
            "wait",
            "pod/guaranteed",
            "--for=condition=Ready",
            &timeout_flag(),
        ])?;
        until_eq(taken, Ok(1));
        self.cluster.kubectl(&["delete", "pod", "guaranteed"])?;
        until_eq(taken, Ok(0));
        Ok(())
    }

    /// How many CPUs the node's topology shows as handed out.
    fn exclusive_cpus(&self) -> Result<i64> {
        let topology: Topology = self.cluster.read("noderesourcetopology", self.node)?;
        let resources = topology.zones.iter().flat_map(|zone| &zone.resources);
        let cpus = resources.filter(|resource| resource.name == "cpu");
        cpus.map(|cpu| Ok(cpu.allocatable.parse::<i64>()? - cpu.available.parse::<i64>()?)).sum()
    }

    fn no_restarts(&self) -> Result<()> {
        for pod in self.cluster.pods("role")? {
            ensure!(pod.is_ready() && pod.restarts() == 0, "{pod:?}");
        }
        Ok(())
    }

    fn failover(&self) -> Result<()> {
        let stopped = self.leader()?;
        self.hosts.cut_power(&stopped)?;
        self.cluster.create(&json!({
            "apiVersion": "nfd.k8s-sigs.io/v1alpha1",
            "kind": "NodeFeatureRule",
            "metadata": {"name": "failover"},
            "spec": {"rules": [{"name": "always", "labels": {"failover": "true"}}]},
        }))?;
        until_eq(|| self.suite.label(&stopped, "failover"), "true");
        ensure!(self.leader()? != stopped, "the Lease is still held on {stopped}");

        self.hosts.power_on(&stopped)?;
        patiently(&format!("the pods of {stopped} are back"), || {
            let pods = self.cluster.pods("role").unwrap_or_default();
            let mut there = pods.iter().filter(|pod| pod.spec.node_name == stopped).peekable();
            there.peek().is_some() && there.all(|pod| pod.restarts() > 0 && pod.is_ready())
        })
    }

    /// The node of the master that holds the Lease.
    fn leader(&self) -> Result<String> {
        let lease: Lease = self.cluster.read("lease", "nfd-master.nfd.kubernetes.io")?;
        let holder = lease.spec.holder_identity;
        let mut nodes = self.cluster.pods("role=master")?.into_iter().map(|pod| pod.spec.node_name);
        let leader = nodes.find(|node| holder.starts_with(&format!("{node}_")));
        leader.with_context(|| format!("the Lease is held by {holder:?}, which is no master"))
    }

    /// The node leaves the cluster with all that it had, and its kubelet registers it anew.
    fn join(&self) -> Result<()> {
        let node = self.node;
        let old: Node = self.cluster.read("node", node)?;
        let watch = NodeWatch::start(self.cluster, node, &self.suite.files)?;
        self.hosts.shell(node, "systemctl stop kubelet")?;
        self.cluster.kubectl(&["delete", "node", node])?;
        let on_node = format!("--field-selector=spec.nodeName={node}");
        self.cluster.kubectl(&["delete", "pods", &on_node, "--force"])?;
        self.hosts.shell(node, "pkill --full ^nfd-")?;
        self.cluster.kubectl(&["delete", "nodefeature", node, "--ignore-not-found"])?;

        let setting = format!("registerWithTaints: [{{key: {STARTUP_TAINT}, effect: NoSchedule}}]");
        self.hosts.shell(node, &format!("echo '{setting}' >>/var/lib/kubelet/config.yaml"))?;
        self.hosts.shell(node, "systemctl start kubelet")?;
        let new_versions = || {
            let versions = watch.versions::<Node>().into_iter();
            versions.filter(|version| version.metadata.uid != old.metadata.uid)
        };
        let is_open = |version: &Node| !version.has_taint(STARTUP_TAINT);
        patiently("the start-up taint is lifted", || {
            new_versions().any(|version| is_open(&version))
        })?;
        let first = new_versions().next().context("the node has not registered")?;
        ensure!(!is_open(&first), "it registered without the taint: {first:?}");
        let opened = new_versions().find(is_open).context("the taint was never lifted")?;

        let ours = old.metadata.labels.keys().filter(|name| name.starts_with(PREFIX));
        let missing: Vec<_> =
            ours.filter(|name| !opened.metadata.labels.contains_key(*name)).collect();
        ensure!(missing.is_empty(), "the taint was lifted before the labels {missing:?} were set");
        ensure!(opened.has_taint(MARK), "the taint was lifted before the rule's taint was set");
        let has_resource = opened.status.capacity.contains_key(MARK);
        ensure!(has_resource, "the taint was lifted before the rule's resource was set");
        self.suite.until_rolled_out()
    }

    /// Any one pod of a program.
    fn pod(&self, role: &str) -> Result<Pod> {
        let pod = self.cluster.pods(&format!("role={role}"))?.pop();
        pod.with_context(|| format!("nfd-{role} has no pod"))
    }

    /// The folder in a node's /proc of the program that runs there.
    fn process(&self, node: &str, role: &str) -> Result<String> {
        let id = self.hosts.shell(node, &format!("pgrep --newest --full ^nfd-{role}"))?;
        Ok(format!("/proc/{id}"))
    }
}
