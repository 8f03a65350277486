//! The compact form, from real workers to the master and the tools.

mod trouble;

use std::process::{Command, Output};

use nfd_api::SIGN;
use nfd_tests::*;
use serde_json::{Value, json};

use crate::caught_up::{discoveries, until_another_round, until_caught_up};

const CONFIG: &str = "etc/kubernetes/node-feature-discovery/nfd-worker.conf";
const ON: &str = "core: {compactFeatures: true, sleepInterval: 1s}";
const OFF: &str = "core: {sleepInterval: 1s}";

/// A Node, and a host tree with a large kernel config.
struct Machine<'a> {
    cluster: &'a Cluster,
    name: &'a str,
    root: Scratch,
}

impl<'a> Machine<'a> {
    fn new(cluster: &'a Cluster, name: &'a str, config: &str) -> Self {
        cluster.add_node(name);
        let machine = Self { cluster, name, root: Scratch::new().unwrap() };
        machine.root.write("proc/sys/kernel/osrelease", "6.1.0\n");
        machine.set_kernel("y");
        machine.root.write(CONFIG, config);
        machine
    }

    fn set_kernel(&self, value: &str) {
        let options: String = (0..1000).map(|n| format!("CONFIG_OPTION_{n}={value}\n")).collect();
        let file = self.root.write("boot/new", options);
        std::fs::rename(&file, file.with_file_name("config-6.1.0")).unwrap();
    }

    fn worker(&self) -> Launch<'a> {
        let user = self.cluster.compact_user(Role::Worker);
        let worker = self.cluster.launch("nfd-worker", Role::Worker).user(&user);
        worker.env("NODE_NAME", self.name).arg("-host-root").arg(self.root.path())
    }

    fn publish_once(&self) {
        assert!(self.worker().arg("-oneshot").spawn().wait().success());
    }

    fn object(&self) -> Value {
        self.cluster.get(&format!("{FEATURES}/{}", self.name))
    }

    /// The path of the set that holds its kernel config, unless the NodeFeature does.
    fn set(&self) -> Option<String> {
        let object = self.object();
        let attributes = &object["spec"]["features"]["attributes"];
        let name = attributes["nfd.shared"]["elements"]["attributes/kernel.config"].as_str();
        assert_eq!(name.is_some(), attributes["kernel.config"].is_null(), "{object}");
        name.map(|name| format!("{SETS}/{name}"))
    }

    fn until_label(&self, name: &str, value: &str) {
        until_eq(|| self.cluster.label(self.name, name), Some(value.to_owned()));
    }
}

fn master(cluster: &Cluster) -> Launch<'_> {
    let user = cluster.compact_user(Role::Master);
    cluster.launch("nfd-master", Role::Master).user(&user).arg("-enable-taints")
}

fn add_set(cluster: &Cluster, name: &str, data: &Value) {
    let (api_version, name) = (nfd_api::API_VERSION, name.rsplit('/').next());
    cluster.create(SETS, json!({"apiVersion": api_version, "kind": "NodeFeatureSet", "metadata": {"name": name}, "spec": {"data": data}}));
}

fn add_sign(cluster: &Cluster) {
    add_set(cluster, SIGN, &json!(""));
}

fn option_7(op: &str) -> Value {
    json!([{"feature": "kernel.config", "matchExpressions": {"OPTION_7": {"op": op}}}])
}

/// `deep` is the value of an option. The other rules fire where that option is taken for absent.
fn add_rules(cluster: &Cluster) {
    let not_deep =
        json!([{"feature": "rule.matched", "matchExpressions": {"deep": {"op": "DoesNotExist"}}}]);
    let taints = json!([{"key": "example.com/shallow", "effect": "NoSchedule"}]);
    cluster.add_rules("deep", json!([
        {"name": "deep", "labels": {"deep": "@kernel.config.OPTION_7"}, "matchFeatures": option_7("Exists")},
        {"name": "lacking", "labels": {"lacking": "true"}, "matchFeatures": option_7("DoesNotExist")},
        {"name": "shallow", "labels": {"shallow": "true"}, "taints": taints, "matchFeatures": not_deep},
    ]));
}

fn version(cluster: &Cluster, node: &str) -> Value {
    cluster.node(node)["metadata"]["resourceVersion"].take()
}

fn tool(cluster: &Cluster, program: &str, arguments: &[&str]) -> Output {
    let mut command = Command::new(binary(program));
    command.args(arguments).env("KUBECONFIG", cluster.admin_kubeconfig()).output().unwrap()
}

#[test]
fn the_form_comes_and_goes_and_mixes_without_a_change_to_any_node() {
    let cluster = Cluster::take();
    add_rules(&cluster);
    let rules = json!([{"name": "deep", "matchFeatures": option_7("Exists")}]);
    cluster.create(GROUPS, json!({"apiVersion": nfd_api::API_VERSION, "kind": "NodeFeatureGroup", "metadata": {"name": "deep"}, "spec": {"featureGroupRules": rules}}));
    let machines = ["a", "b", "plain"].map(|name| Machine::new(&cluster, name, OFF));
    let workers = machines.each_ref().map(|machine| machine.worker().start());
    let launch = || master(&cluster).arg("-feature-gates=NodeFeatureGroupAPI=true");
    let first = launch().start();
    machines.iter().for_each(|machine| machine.until_label("deep", "y"));
    let group = || cluster.get(&format!("{GROUPS}/deep"));
    until_eq(|| items(&group()["status"]["nodes"]).len(), 3);
    let state = || (machines.each_ref().map(|one| version(&cluster, one.name)), group());
    let (before, plain) = (state(), machines[0].object()["spec"].take());

    for machine in &machines[..2] {
        machine.root.write(CONFIG, ON);
    }
    let [a, b] = [0, 1].map(|at| until_some("it is compact", || machines[at].set()));
    assert_eq!((a, cluster.list(SETS).len()), (b, 2), "one set, and the sign");
    assert!(machines[0].object().to_string().len() < plain.to_string().len() / 2);
    until_caught_up(&cluster);
    stays("nothing changes", || state() == before);

    drop(first);
    let second = launch().start();
    until_eq(|| second.metric("nfd_master_nodes"), Some(3.0));
    assert_eq!(second.metric("nfd_master_nodes_unheard"), Some(0.0));
    // The sign alone, since the plain node has the set.
    until_eq(|| second.user.count("get", "nodefeaturesets"), 1);
    let writes = workers[0].user.writes();
    until_another_round(|| discoveries(&workers[0]));
    stays("idle workers write nothing", || workers[0].user.writes() == writes);

    machines[0].root.write(CONFIG, OFF);
    until_eq(|| machines[0].object()["spec"].take(), plain);
    until_caught_up(&cluster);
    stays("nothing changes", || state() == before);
    machines[1].set_kernel("m");
    machines[1].until_label("deep", "m");
    assert!(machines[1].set().is_some());
}

#[test]
fn a_worker_waits_for_a_sign_that_outlasts_the_master() {
    let cluster = Cluster::take();
    let early = Machine::new(&cluster, "early", "core: {compactFeatures: true, sleepInterval: 0s}");
    let worker = early.worker().start();
    assert_eq!(early.set(), None);

    // The permission comes while the master runs, as it does with a change of the chart's values.
    let master = cluster.master().start();
    master.until_logged("workers have core.compactFeatures on");
    assert_eq!(early.set(), None);
    master.user.grant(json!([{"apiGroups": [nfd_api::GROUP], "resources": ["nodefeaturesets"], "verbs": ["create"]}]));
    until_some("it is compact", || early.set());
    assert_eq!(worker.log().matches("plain form").count(), 1, "{}", worker.log());

    drop((master, worker));
    let late = Machine::new(&cluster, "late", ON);
    late.publish_once();
    assert!(late.set().is_some());

    cluster.delete(&format!("{SETS}/{SIGN}"));
    let restarted = early.worker().start();
    assert!(early.set().is_some() && restarted.user.writes() == 0);
}

#[test]
fn without_the_crd_or_a_permission_a_worker_stays_plain_and_says_so_once() {
    let cluster = Cluster::take();
    add_sign(&cluster);
    let machine = Machine::new(&cluster, "n", ON);
    let modules: String = (0..500).map(|n| format!("module_{n} 1 0 - Live 0x0\n")).collect();
    machine.root.write("proc/modules", modules);
    let upstreams = json!([{"apiGroups": [nfd_api::GROUP], "resources": ["nodefeatures"], "verbs": ["create", "get", "update"]}]);
    let check = |user: User, cause: &str| {
        let worker = machine.worker().user(&user).start();
        until("it has checked thrice", || user.count("get", "nodefeatures") > 3);
        let log = worker.log();
        assert_eq!((machine.set(), log.matches("plain form").count()), (None, 1), "{log}");
        assert!(log.contains(cause), "{log}");
    };
    check(cluster.user_with(upstreams), "cannot get resource");
    check(cluster.user(Role::Worker), "permission to create nodefeaturesets");
    cluster.delete(&format!("{CRDS}/nodefeaturesets.{}", nfd_api::GROUP));
    until("the CRD is gone", || cluster.find(SETS).is_none());
    check(cluster.compact_user(Role::Worker), "NodeFeatureSet CRD");
}

#[test]
fn with_the_setting_off_and_no_crd_nobody_complains_or_keeps_asking() {
    let cluster = Cluster::take();
    cluster.delete(&format!("{CRDS}/nodefeaturesets.{}", nfd_api::GROUP));
    until("the CRD is gone", || cluster.find(SETS).is_none());
    add_rules(&cluster);
    let machine = Machine::new(&cluster, "n", OFF);
    let daemons = [machine.worker(), cluster.master(), cluster.gc().arg("-gc-interval=1s")]
        .map(Launch::start);
    machine.until_label("deep", "y");
    until("the collector has made three passes", || {
        daemons[2].user.count("list", "nodefeatures") >= 3
    });
    for (daemon, expected) in daemons.iter().zip([0, 2, 1]) {
        let asked =
            daemon.user.requests().into_iter().filter(|one| one.resource == "nodefeaturesets");
        assert_eq!(asked.count(), expected);
        assert!(!daemon.log().to_lowercase().contains("nodefeatureset"), "{}", daemon.log());
    }
}

#[test]
fn the_tools_see_the_same_features_and_name_a_set_that_is_missing() {
    let cluster = Cluster::take();
    add_rules(&cluster);
    let machine = Machine::new(&cluster, "n", OFF);
    let save =
        |name, object: Value| machine.root.write(name, object.to_string()).display().to_string();
    let rules = save("rules.json", json!({"kind": "List", "items": cluster.list(RULES)}));
    let rule = json!({"name": "deep", "matchFeatures": option_7("Exists")});
    let spec =
        save("spec.json", json!({"version": "v1alpha1", "compatibilities": [{"rules": [rule]}]}));
    let dump = || {
        save(
            "dump.json",
            json!({"kind": "List", "items": ([cluster.list(FEATURES), cluster.list(SETS)].concat())}),
        )
    };
    let ask = || {
        [
            tool(&cluster, "kubectl-nfd", &["features", "n", "-o", "json"]),
            tool(&cluster, "kubectl-nfd", &["test", "-f", &rules, "-n", "n", "-o", "json"]),
            tool(&cluster, "kubectl-nfd", &["dryrun", "-f", &rules, "-n", &dump(), "-o", "json"]),
            tool(&cluster, "kubectl-nfd", &["explain", "n", "-o", "json"]),
            tool(&cluster, "kubectl-nfd", &["diff", "-f", &rules, "-o", "json"]),
            tool(&cluster, "nfd", &["compat", "nodes", "--spec", &spec]),
        ]
    };
    machine.publish_once();
    let plain = ask();
    assert!(plain.iter().all(|answer| matches!(answer.status.code(), Some(0 | 1))), "{plain:?}");

    add_sign(&cluster);
    machine.root.write(CONFIG, ON);
    machine.publish_once();
    let set = machine.set().unwrap();
    for (compact, plain) in ask().iter().zip(&plain) {
        assert_eq!((compact.status, &compact.stdout), (plain.status, &plain.stdout), "{compact:?}");
    }

    cluster.delete(&set);
    for (index, answer) in ask().into_iter().enumerate() {
        let said = String::from_utf8([answer.stdout, answer.stderr].concat()).unwrap();
        assert!(said.contains(set.rsplit('/').next().unwrap()), "{said}");
        assert!(index > 2 || answer.status.code() == Some(2), "{said}");
    }
}

#[test]
fn unused_sets_are_collected() {
    let cluster = Cluster::take();
    add_sign(&cluster);
    let machine = Machine::new(&cluster, "n", ON);
    machine.publish_once();
    let old = machine.set().unwrap();
    machine.set_kernel("m");
    machine.publish_once();

    let gc = cluster.gc().arg("-gc-interval=1s").start();
    until("the old set is gone", || cluster.find(&old).is_none());
    until_another_round(|| gc.user.count("list", "nodefeaturesets"));
    stays("the new one and the sign stay", || cluster.list(SETS).len() == 2);
    cluster.delete(&format!("{NODES}/n"));
    until_eq(|| gc.metric("nfd_gc_objects_deleted_total{kind=\"NodeFeatureSet\"}"), Some(2.0));
    assert_eq!(cluster.list(SETS)[0]["metadata"]["name"], SIGN);
}

#[test]
fn shared_devices_are_told_of_and_listed_without_fetching_the_kernel_config() {
    let cluster = Cluster::take();
    let machine = Machine::new(&cluster, "n", OFF);
    for bus in 0..64 {
        let card = format!("sys/bus/pci/devices/0000:{bus:02x}:00.0");
        for id in ["vendor", "device", "subsystem_vendor", "subsystem_device"] {
            machine.root.write(&format!("{card}/{id}"), "0xfff0");
        }
        machine.root.write(&format!("{card}/class"), "0x120000");
    }
    machine.publish_once();
    add_sign(&cluster);
    let master = master(&cluster).start();
    machine.root.write(CONFIG, ON);
    machine.publish_once();
    assert!(machine.object()["spec"]["features"]["instances"]["pci.device"].is_null());
    std::fs::remove_dir_all(machine.root.path().join("sys/bus/pci/devices/0000:3f:00.0")).unwrap();
    machine.publish_once();
    // The API server has Events of its own.
    let of_nodes = "/api/v1/events?fieldSelector=involvedObject.kind%3DNode";
    let events = || cluster.list(of_nodes).into_iter().map(|mut one| one["message"].take());
    until_eq(|| Vec::from_iter(events()), ["accelerator fff0:fff0 is gone: 0000:3f:00.0"]);
    until_eq(|| master.metric("nfd_master_accelerators"), Some(63.0));

    let user = cluster.user_with(json!([
        {"apiGroups": ["", nfd_api::GROUP], "resources": ["nodes", "nodefeatures"], "verbs": ["list"]},
        {"apiGroups": [nfd_api::GROUP], "resources": ["nodefeaturesets"], "verbs": ["get"]},
    ]));
    let mut command = Command::new(binary("kubectl-nfd"));
    let table = output(command.arg("inventory").env("KUBECONFIG", user.kubeconfig())).unwrap();
    assert!(table.contains("63 × fff0:fff0") && machine.set().is_some(), "{table}");
    assert_eq!(user.count("get", "nodefeaturesets"), 1);
}
