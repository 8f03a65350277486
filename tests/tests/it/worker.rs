//! nfd-worker, from a small host tree to its NodeFeature.

mod access;
mod hangs;
mod noticed;

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use nfd_tests::{
    Cluster, Daemon, FEATURES, Launch, NAMESPACE, NODES, PREFIX, Relay, Role, Scratch, binary,
    items, stays, text, until, until_eq, until_some,
};
use serde_json::{Value, json};

use crate::caught_up::discoveries;

const NFD_DIR: &str = "etc/kubernetes/node-feature-discovery";
const NODE_NAME: &str = "nfd.node.kubernetes.io/node-name";
const EVERY_SECOND: &str = "core: {sleepInterval: 1s}";
/// With these, only an event can bring a change, and nothing that is held is let go.
const EVENTS_ONLY: &str = "core: {sleepInterval: 0s, removalDelay: 1h}";

/// A host tree, and the cluster that its worker reports to as node `n`.
struct Machine {
    cluster: Cluster,
    root: Scratch,
}

impl Machine {
    fn new(config: &str) -> Self {
        let machine = Self { cluster: Cluster::take(), root: Scratch::new().unwrap() };
        machine.root.write("proc/sys/kernel/osrelease", "6.1.0\n");
        machine.root.write("boot/config-6.1.0", "CONFIG_NO_HZ=y\nCONFIG_RARE=y\n");
        machine.write("nfd-worker.conf", config);
        machine.write("features.d/gpu", "gpu=1");
        machine
    }

    fn write(&self, name: &str, content: &str) -> PathBuf {
        self.root.write(&format!("{NFD_DIR}/{name}"), content)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(NFD_DIR).join(name)
    }

    fn worker(&self) -> Launch<'_> {
        let worker = self.cluster.worker("n").arg("-host-root").arg(self.root.path());
        worker.arg("-config").arg(self.path("nfd-worker.conf"))
    }

    fn object(&self) -> Value {
        self.cluster.find(&format!("{FEATURES}/n")).unwrap_or_default()
    }

    /// The value of a published label, or nothing.
    fn label(&self, name: &str) -> String {
        let labels = &self.object()["spec"]["labels"];
        [text(&labels[name]), text(&labels[format!("{PREFIX}{name}")])].concat()
    }

    /// Returns once the worker has handled all earlier changes of files.
    fn settle(&self, mark: &str) {
        self.write("features.d/mark", &format!("mark={mark}"));
        until_eq(|| self.label("mark"), mark);
    }

    fn owners(&self) -> Vec<String> {
        let object = self.object();
        let mut owners = Vec::new();
        for owner in items(&object["metadata"]["ownerReferences"]) {
            assert_eq!(owner["blockOwnerDeletion"], false);
            owners.push(format!("{} {}", text(&owner["kind"]), text(&owner["uid"])));
        }
        owners
    }
}

#[test]
fn an_idle_worker_only_checks_and_mends_what_others_break() {
    let machine = Machine::new(EVERY_SECOND);
    let worker = machine.worker().env("POD_UID", "1234").start();
    let metadata = &machine.object()["metadata"];
    assert_eq!(metadata["labels"][NODE_NAME], "n");
    assert_eq!(metadata["annotations"]["nfd.node.kubernetes.io/worker.pod.uid"], "1234");
    assert_eq!(metadata["managedFields"], Value::Null);
    assert_eq!(machine.label("kernel-version.full"), "6.1.0");

    let checks = worker.user.count("get", "nodefeatures");
    until("it has checked thrice", || worker.user.count("get", "nodefeatures") >= checks + 3);
    assert_eq!(worker.user.writes(), 2, "one to create it empty, one to fill it");
    let requests = worker.user.requests();
    assert!(requests.last().unwrap().uri.ends_with("?resourceVersion=0"), "{requests:?}");
    assert!(worker.metric("nfd_worker_feature_discovery_duration_seconds_count") >= Some(3.0));

    let path = format!("{FEATURES}/n");
    let edit = json!({"metadata": {"labels": {"theirs": "x"}}, "spec": {"labels": {"gpu": "0"}}});
    machine.cluster.patch(&path, edit);
    until_eq(|| machine.label("gpu"), "1");
    assert_eq!(machine.object()["metadata"]["labels"]["theirs"], "x");
    machine.cluster.delete(&path);
    until_eq(|| machine.label("gpu"), "1");
    assert!(worker.terminate().success());
}

#[test]
fn a_new_object_names_its_node_only_once_it_is_filled() {
    let machine = Machine::new(EVENTS_ONLY);
    let version = machine.cluster.get(FEATURES)["metadata"]["resourceVersion"].take();
    let _worker = machine.worker().start();
    let watch = format!("{FEATURES}?watch=1&resourceVersion={}", text(&version));
    let states = machine.cluster.watch(&watch).unwrap().take(2).map(|event| {
        let object = &event["object"];
        (
            object["metadata"]["labels"][NODE_NAME] == "n",
            object["spec"].to_string().contains("RARE"),
        )
    });
    assert_eq!(Vec::from_iter(states), [(false, false), (true, true)]);
}

#[test]
fn a_policy_that_insists_on_the_label_gets_the_whole_object() {
    let machine = Machine::new(EVENTS_ONLY);
    let (cluster, root) = (&machine.cluster, "/apis/admissionregistration.k8s.io/v1");
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["nodefeatures"], "operations": ["CREATE"]});
    let validation = json!({"expression": "has(object.metadata.labels)", "reason": "Forbidden"});
    let policy =
        json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    let binding = json!({"policyName": "p", "validationActions": ["Deny"]});
    for (kind, spec) in [("policies", policy), ("policybindings", binding)] {
        let object = json!({"metadata": {"name": "p"}, "spec": spec});
        cluster.create(&format!("{root}/validatingadmission{kind}"), object);
    }
    let bare =
        "{apiVersion: nfd.k8s-sigs.io/v1alpha1, kind: NodeFeature, metadata: {name: x}, spec: {}}";
    let bare = format!("---\n{bare}");
    let send =
        || cluster.send("POST", &format!("{FEATURES}?dryRun=All"), "application/yaml", &bare);
    until("the policy is in force", || send().unwrap().status == 403);

    let _worker = machine.worker().start();
    assert_eq!(machine.label("gpu"), "1");
    assert_eq!(machine.object()["metadata"]["managedFields"], Value::Null);
}

#[test]
fn the_idle_check_does_not_fetch_the_features() {
    let machine = Machine::new(EVERY_SECOND);
    let options: String = (0..5000).map(|n| format!("CONFIG_OPTION_{n}=y\n")).collect();
    machine.root.write("boot/config-6.1.0", &options);
    let relay = Relay::to(machine.cluster.port());
    let worker = machine.worker().via(&relay).start();

    let (bytes, checks) = (relay.bytes(), worker.user.count("get", "nodefeatures"));
    until("it has checked twice", || worker.user.count("get", "nodefeatures") >= checks + 2);
    assert!(relay.bytes() - bytes < options.len() as u64 / 4);
}

#[test]
fn files_and_config_act_without_the_timer() {
    let machine = Machine::new(EVENTS_ONLY);
    let _worker = machine.worker().start();

    // The worker's resourceVersion is stale from here on, so its next write is a conflict.
    machine.cluster.patch(&format!("{FEATURES}/n"), json!({"metadata": {"labels": {"a": "b"}}}));
    for count in 1..=20 {
        machine.write("features.d/gpu", &format!("gpu={count}"));
    }
    until_eq(|| machine.label("gpu"), "20");

    for value in ["one", "two"] {
        machine.write("custom.d/team/rules", &format!("[{{name: r, labels: {{ruled: {value}}}}}]"));
        until_eq(|| machine.label("ruled"), value);
    }

    let options = "sources: {kernel: {configOpts: [RARE]}}";
    machine.write("nfd-worker.conf", &format!("{EVENTS_ONLY}\n{options}"));
    until_eq(|| machine.label("kernel-config.RARE"), "true");
    assert_eq!(machine.label("kernel-config.NO_HZ"), "", "a config change does not wait");

    let soon = jiff::Timestamp::try_from(SystemTime::now() + Duration::from_secs(5)).unwrap();
    machine.write("features.d/lease", &format!("# +expiry-time={soon}\nleased"));
    until_eq(|| machine.label("leased"), "true");
    until_eq(|| machine.label("leased"), "");
}

#[test]
fn a_half_written_file_does_not_count_and_holds_up_no_other() {
    let machine = Machine::new(EVENTS_ONLY);
    let _worker = machine.worker().start();

    let mut file = fs::File::create(machine.path("features.d/gpu")).unwrap();
    file.write_all(b"gpu=2").unwrap();
    machine.settle("while-open");
    assert_eq!(machine.label("gpu"), "1");
    file.write_all(b"56").unwrap();
    drop(file);
    until_eq(|| machine.label("gpu"), "256");
}

#[test]
fn a_disappearance_waits_for_the_removal_delay_even_across_a_restart() {
    let machine = Machine::new(EVENTS_ONLY);
    let has = |op| json!([{"feature": "local.label", "matchExpressions": {"gpu": {"op": op}}}]);
    let rules = json!([
        {"name": "with", "labels": {"with": "gpu"}, "matchFeatures": has("Exists")},
        {"name": "without", "labels": {"without": "gpu"}, "matchFeatures": has("DoesNotExist")},
    ]);
    machine.write("custom.d/rules", &rules.to_string());
    let labels = || ["gpu", "with", "without"].map(|name| machine.label(name));

    let worker = machine.worker().start();
    fs::remove_file(machine.path("features.d/gpu")).unwrap();
    machine.settle("removed");
    assert_eq!(labels(), ["1", "gpu", ""]);

    worker.kill();
    let worker = machine.worker().start();
    assert_eq!(labels(), ["1", "gpu", ""]);
    assert_eq!(worker.user.writes(), 0);

    machine.write("nfd-worker.conf", "core: {sleepInterval: 0s, removalDelay: 1s}");
    until("the label goes", || machine.label("gpu").is_empty());
    assert_eq!(labels(), ["", "", "gpu"], "what follows from it does not wait again");
}

#[test]
fn what_cannot_be_read_after_a_restart_keeps_its_published_answer() {
    let machine = Machine::new("core: {removalDelay: 0s}");
    assert!(machine.worker().arg("-oneshot").spawn().wait().success());
    let before = machine.object()["spec"].take();

    machine.write("features.d/gpu", &"too=large\n".repeat(10_000));
    let release = machine.root.path().join("proc/sys/kernel/osrelease");
    fs::remove_file(&release).unwrap();
    symlink("osrelease", release).unwrap();
    let worker = machine.worker().start();

    assert_eq!(machine.object()["spec"], before);
    for source in ["kernel", "local"] {
        let errors =
            worker.metric(&format!("nfd_worker_source_errors_total{{source=\"{source}\"}}"));
        assert!(errors >= Some(1.0), "{source}");
    }
}

#[test]
fn empty_mounts_lose_nothing_and_are_reported_until_they_are_back() {
    let machine = Machine::new("core: {sleepInterval: 1s, removalDelay: 0s}");
    machine.root.write("sys/block/sda/queue/rotational", "0\n");
    let mounts = ["sys", "boot"].map(|name| machine.root.path().join(name));
    let empty_mounts = |worker: &Daemon| worker.metric("nfd_worker_empty_mounts");
    let worker = machine.worker().start();
    let before = machine.object()["spec"].take();
    assert_eq!(empty_mounts(&worker), Some(0.0));

    worker.kill();
    for mount in &mounts {
        fs::rename(mount, mount.with_extension("aside")).unwrap();
        fs::create_dir(mount).unwrap();
    }
    let worker = machine.worker().start();
    assert_eq!(machine.object()["spec"], before);
    assert_eq!((worker.user.writes(), empty_mounts(&worker)), (0, Some(2.0)));
    machine.settle("the-rest-goes-on");
    for mount in ["/sys is empty", "/boot is empty"] {
        assert_eq!(worker.log().matches(mount).count(), 1, "{}", worker.log());
    }

    machine.root.write("sys.aside/block/sda/queue/rotational", "1\n");
    for mount in &mounts {
        fs::rename(mount.with_extension("aside"), mount).unwrap();
    }
    until_eq(|| empty_mounts(&worker), Some(0.0));
    until_eq(|| machine.label("storage-nonrotationaldisk"), "");
}

#[test]
fn pod_interfaces_cause_no_write_but_ride_along() {
    let machine = Machine::new(EVENTS_ONLY);
    machine.root.write("sys/class/net/lo/operstate", "unknown\n");
    let worker = machine.worker().start();
    machine.root.write("sys/class/net/veth1/operstate", "up\n");

    // A new config has every source read again.
    machine.write("nfd-worker.conf", "core: {sleepInterval: 0s, removalDelay: 2h}");
    until("it has discovered again", || discoveries(&worker) >= 2);
    let has_veth = || machine.object()["spec"].to_string().contains("veth1");
    stays("no write", || !has_veth());
    machine.settle("anything");
    assert!(has_veth());
}

#[test]
fn owners_follow_the_config_and_a_rebuilt_node() {
    let machine = Machine::new(EVERY_SECOND);
    let cluster = &machine.cluster;
    let set = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "d-1"});
    let pod = json!({
        "metadata": {"generateName": "worker-", "ownerReferences": [set]},
        "spec": {"containers": [{"name": "worker", "image": "nfd"}]},
    });
    let namespace = format!("/api/v1/namespaces/{NAMESPACE}");
    cluster
        .create(&format!("{namespace}/serviceaccounts"), json!({"metadata": {"name": "default"}}));
    let pod = cluster.create(&format!("{namespace}/pods"), pod);
    let worker = machine.worker().user(&cluster.user(Role::NodeOwnedWorker));
    let _worker =
        worker.env("POD_NAME", text(&pod["metadata"]["name"])).env("POD_UID", "p-1").start();
    assert_eq!(machine.owners(), ["Pod p-1", "DaemonSet d-1"]);

    machine.write("nfd-worker.conf", "core: {sleepInterval: 1s, ownerRefs: [node]}");
    for _ in 0..2 {
        let node = cluster.add_node("n");
        until_eq(|| machine.owners(), [format!("Node {}", text(&node["metadata"]["uid"]))]);
        cluster.delete(&format!("{NODES}/n"));
    }
    machine.write("nfd-worker.conf", "core: {noOwnerRefs: true}");
    until("it has no owner", || machine.owners().is_empty());
}

#[test]
fn an_owner_that_may_not_be_read_is_left_out() {
    let machine = Machine::new("");
    let worker = machine.worker().arg("-owner-refs=node").start();
    assert_eq!((machine.label("gpu").as_str(), machine.owners().len()), ("1", 0));
    worker.until_logged("permission to get nodes");
}

#[test]
fn an_outage_is_logged_once_and_survived() {
    let machine = Machine::new(EVENTS_ONLY);
    let relay = Relay::to(machine.cluster.port());
    relay.cut();
    let worker = machine.worker().via(&relay).spawn();
    let failures = || worker.metric("nfd_worker_publish_errors_total").unwrap_or_default();
    until("it has retried", || failures() >= 3.0);
    assert!(worker.page("/healthz").is_some() && !worker.is_ready());
    assert_eq!(worker.log().matches("retrying").count(), 1, "{}", worker.log());
    relay.restore();
    until("it is ready", || worker.is_ready());

    let before = failures();
    relay.cut();
    machine.write("features.d/gpu", "gpu=2");
    until("it has failed again", || failures() > before);
    relay.restore();
    until_eq(|| machine.label("gpu"), "2");
}

#[test]
fn oneshot_tells_by_its_exit_code_whether_it_published() {
    let machine = Machine::new("");
    let nobody = machine.cluster.user_with(json!([]));
    let silent = machine.worker().user(&nobody).args(["-oneshot", "-no-publish"]).spawn();
    assert!(silent.wait().success() && nobody.requests().is_empty());
    let refused = machine.worker().user(&nobody).arg("-oneshot").spawn();
    assert_eq!(refused.wait().code(), Some(1));
    assert!(refused.log().contains("forbidden"), "{}", refused.log());

    let name = format!("{}example", "long.".repeat(20));
    let flags = ["-oneshot", "-label-sources=local", "-no-publish-features=kernel.*"];
    assert!(machine.worker().env("NODE_NAME", &name).args(flags).spawn().wait().success());
    let object = until_some("the object", || machine.cluster.find(&format!("{FEATURES}/{name}")));
    assert_eq!(object["metadata"]["annotations"][NODE_NAME], *name);
    assert_eq!(object["spec"]["labels"], json!({"gpu": "1"}));
    assert!(!object["spec"]["features"].to_string().contains("kernel."));
}

#[test]
fn an_object_that_is_too_large_names_the_remedy() {
    let machine = Machine::new(EVENTS_ONLY);
    let value = "x".repeat(1000);
    let options: String = (0..1800).map(|n| format!("CONFIG_OPTION_{n}=\"{value}\"\n")).collect();
    machine.root.write("boot/config-6.1.0", options);
    let worker = machine.worker().spawn();
    worker.until_logged("core.noPublishFeatures");
    assert!(worker.log().contains("kernel.config (17"), "{}", worker.log());

    machine.write("nfd-worker.conf", "core: {noPublishFeatures: [kernel.config]}");
    until_eq(|| machine.label("kernel-version.major"), "6");
}

#[test]
fn the_config_under_the_host_root_counts_in_a_folder_and_in_a_snapshot() {
    let machine = Machine::new("");
    let config = |label: &str| format!("sources: {{custom: [{{labels: {{from: {label}}}}}]}}");
    let link = |target: &str, name: &str| {
        symlink(target, machine.path("new-link")).unwrap();
        fs::rename(machine.path("new-link"), machine.path(name)).unwrap();
    };
    let worker = |root: &Path| machine.cluster.worker("n").arg("-host-root").arg(root).start();
    machine.write("..1/nfd-worker.conf", &config("first"));
    link("..1", "..data");
    link("..data/nfd-worker.conf", "nfd-worker.conf");
    let archive = machine.root.path().join("host.tar.gz");
    let mut nfd = Command::new(binary("nfd"));
    nfd.args(["snapshot", "--host-root"]).arg(machine.root.path()).arg("--path").arg(&archive);
    assert!(nfd.status().unwrap().success());

    let on_folder = worker(machine.root.path());
    assert_eq!(machine.label("from"), "first");
    // As the kubelet updates a ConfigMap.
    machine.write("..2/nfd-worker.conf", &config("second"));
    link("..2", "..data");
    fs::remove_dir_all(machine.path("..1")).unwrap();
    until_eq(|| machine.label("from"), "second");
    drop(on_folder);

    let _on_snapshot = worker(&archive);
    assert_eq!(machine.label("from"), "first");
}
