//! nfd-topology-updater, between a stand-in for the kubelet and a real API server.

mod kubelet;

use std::os::fd::{AsRawFd, OwnedFd};

use nfd_tests::{Cluster, Launch, NAMESPACE, Role, Scratch, chart, items, text, until, until_eq};
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use serde_json::{Value, json};

use self::kubelet::{Kubelet, Message, configz};

const TOPOLOGY: &str = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies/n";
const ERRORS: &str = "nfd_topology_updater_scan_errors_total";

/// A host of two NUMA nodes with 128 CPUs each, its kubelet, and its cluster.
struct Machine {
    cluster: Cluster,
    root: Scratch,
}

impl Machine {
    fn new() -> Self {
        let root = Scratch::new().unwrap();
        for (node, cpus, distances) in [(0, "0-127", "10 21"), (1, "128-255", "21 10")] {
            let write = |name, text| {
                root.write(&format!("sys/devices/system/node/node{node}/{name}"), text)
            };
            write("cpulist", cpus);
            write("distance", distances);
            write("meminfo", "Node 0 MemTotal: 8000 kB");
            write("hugepages/hugepages-2048kB/nr_hugepages", "2");
        }
        root.write("kubelet.yaml", "topologyManagerPolicy: single-numa-node");
        root.write("state/device-plugins/kubelet_internal_checkpoint", "");
        Self { cluster: Cluster::take(), root }
    }

    fn add_crd(&self) {
        let crd = std::fs::read_to_string(chart().join("files/noderesourcetopologies.yaml"));
        self.cluster.add_crd(&crd.unwrap());
    }

    fn kubelet(&self) -> Kubelet {
        let allocatable = Message::default()
            .nested(1, devices("example.com/gpu", &["a", "b"], 1))
            .nested(1, devices("example.com/ghost", &["g"], 7))
            .packed(2, 2..256)
            .nested(3, memory("memory", 3_000_000, 0))
            .nested(3, memory("hugepages-2Mi", 4 << 20, 0));
        Kubelet::start(&self.root.path().join("kubelet.sock"), allocatable)
    }

    fn updater(&self) -> Launch<'_> {
        let root = self.root.path().display();
        self.cluster
            .launch("nfd-topology-updater", Role::TopologyUpdater)
            .env("NODE_NAME", "n")
            .args([
                format!("-host-root={root}"),
                format!("-config={root}/updater.conf"),
                format!("-podresources-socket={root}/kubelet.sock"),
                format!("-kubelet-state-dir={root}/state"),
                format!("-kubelet-config-uri=file://{root}/kubelet.yaml"),
                format!("-api-auth-token-file={root}/token"),
            ])
    }

    fn object(&self) -> Value {
        self.cluster.find(TOPOLOGY).unwrap_or_default()
    }

    fn attribute(&self, name: &str) -> String {
        let object = self.object();
        let found = items(&object["attributes"]).iter().find(|it| it["name"] == name);
        found.map_or("", |it| text(&it["value"])).into()
    }

    /// Each resource as `zone name capacity/allocatable/available`.
    fn resources(&self) -> Vec<String> {
        let object = self.object();
        let lines = items(&object["zones"]).iter().flat_map(|zone| {
            items(&zone["resources"]).iter().map(|it| {
                let amounts = ["capacity", "allocatable", "available"].map(|key| text(&it[key]));
                format!("{} {} {}", text(&zone["name"]), text(&it["name"]), amounts.join("/"))
            })
        });
        lines.collect()
    }

    fn has(&self, resource: &str) -> bool {
        self.resources().iter().any(|line| line == resource)
    }
}

/// A path that, like a mount, keeps leading to one file, whatever becomes of its name.
struct Mount(OwnedFd);

impl Mount {
    fn of(machine: &Machine, name: &str) -> Self {
        let flags = OFlag::O_PATH | OFlag::O_CLOEXEC;
        Self(open(&machine.root.path().join(name), flags, Mode::empty()).unwrap())
    }

    fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())
    }
}

fn on_node(id: u64) -> Message {
    Message::default().nested(1, Message::default().number(1, id))
}

fn devices(resource: &str, ids: &[&str], node: u64) -> Message {
    let named = Message::default().text(1, resource);
    ids.iter().fold(named, |message, id| message.text(2, id)).nested(3, on_node(node))
}

fn memory(resource: &str, bytes: u64, node: u64) -> Message {
    Message::default().text(1, resource).number(2, bytes).nested(3, on_node(node))
}

/// Five pods, the first of which holds one GPU, some memory and these CPUs.
fn pods(cpus: std::ops::Range<u64>) -> Message {
    let pod = |namespace, name| Message::default().text(1, name).text(2, namespace);
    let container = Message::default()
        .text(1, "main")
        .nested(2, devices("example.com/gpu", &["b"], 1))
        .packed(3, cpus)
        .nested(4, memory("memory", 1_000_000, 0));
    let others = [pod("ns1", "n2"), pod("ns2", "n1"), pod("ns3", "n1"), pod("ns3", "n2")];
    let all = [pod("ns1", "n1").nested(3, container)].into_iter().chain(others);
    all.fold(Message::default(), |list, pod| list.nested(1, pod))
}

#[test]
fn zones_follow_the_kubelet_and_the_config_without_the_timer() {
    let machine = Machine::new();
    machine.add_crd();
    let kubelet = machine.kubelet();
    kubelet.set_pods(pods(126..132));
    let updater = machine.updater().arg("-sleep-interval=0").start();

    let expected = [
        "node-0 cpu 128/126/124",
        "node-0 hugepages-2Mi 4194304/4194304/4194304",
        "node-0 memory 8192k/3M/2M",
        "node-1 cpu 128/128/124",
        "node-1 example.com/gpu 2/2/1",
    ];
    assert_eq!(machine.resources(), expected);
    let object = machine.object();
    let costs = json!([{"name": "node-0", "value": 21}, {"name": "node-1", "value": 10}]);
    assert_eq!((&object["zones"][1]["costs"], text(&object["zones"][1]["type"])), (&costs, "Node"));
    assert_eq!(object["topologyPolicies"], json!(["SingleNUMANodeContainerLevel"]));
    assert_eq!(object["metadata"]["ownerReferences"][0]["name"], NAMESPACE);
    assert_eq!(machine.attribute("topologyManagerPolicy"), "single-numa-node");
    assert_eq!(machine.attribute("topologyManagerScope"), "container");
    assert_eq!(machine.attribute("nodeTopologyPodsFingerprint"), "pfp0v001b92008c14168b3a6");

    for (file, taken) in
        [("cpu_manager_state", 1), ("device-plugins/kubelet_internal_checkpoint", 2)]
    {
        kubelet.set_pods(pods(128..128 + taken));
        machine.root.write(&format!("state/{file}"), "changed");
        until("the CPUs are taken", || machine.has(&format!("node-1 cpu 128/128/{}", 128 - taken)));
    }

    let excluded = "{'*': [memory, hugepages-2Mi], 'n': [example.com/gpu], other: [cpu]}";
    machine.root.write("updater.conf", format!("excludeList: {excluded}"));
    until_eq(|| machine.resources(), ["node-0 cpu 128/126/126", "node-1 cpu 128/128/126"]);
    assert_eq!(updater.log().matches("example.com/ghost").count(), 1, "{}", updater.log());
    assert!(updater.terminate().success());
}

#[test]
fn it_writes_only_changes_and_outlasts_what_is_missing() {
    let machine = Machine::new();
    let kubelet = machine.kubelet();
    let updater = machine.updater().arg("-sleep-interval=100ms").spawn();
    updater.until_logged("topologyUpdater.createCRDs");
    machine.add_crd();
    until("it is ready", || updater.is_ready());
    let (writes, reads) =
        (updater.user.writes(), updater.user.count("get", "noderesourcetopologies"));
    until("it has checked", || updater.user.count("get", "noderesourcetopologies") > reads + 2);
    assert_eq!(updater.user.writes(), writes);

    let (before, errors) = (machine.object(), updater.metric(ERRORS));
    drop(kubelet);
    until("a scan has failed", || updater.metric(ERRORS) > errors);
    assert_eq!(machine.object(), before);
    assert!(updater.page("/healthz").is_some(), "a restart would not bring the kubelet back");

    machine.root.write("kubelet.yaml", "topologyManagerPolicy: [");
    let kubelet = machine.kubelet();
    kubelet.set_pods(pods(2..3));
    until("the new kubelet counts", || machine.has("node-0 cpu 128/126/125"));
    assert_eq!(machine.attribute("topologyManagerPolicy"), "single-numa-node");

    machine.cluster.delete(TOPOLOGY);
    until("the object is back", || machine.has("node-0 cpu 128/126/125"));
}

#[test]
fn a_kubelet_restart_fails_the_probe_only_where_the_socket_itself_is_mounted() {
    let machine = Machine::new();
    machine.add_crd();
    let kubelet = machine.kubelet();
    let (file, folder) = (Mount::of(&machine, "kubelet.sock"), Mount::of(&machine, "."));
    let start = |socket: String| {
        let flag = format!("-podresources-socket={socket}");
        machine.updater().args(["-sleep-interval=100ms", &flag]).start()
    };
    let on_file = start(file.path());
    let on_folder = start(format!("{}/kubelet.sock", folder.path()));
    assert!(on_file.page("/healthz").is_some());

    drop(kubelet);
    let kubelet = machine.kubelet();
    kubelet.set_pods(pods(2..3));
    until("the new kubelet counts", || machine.has("node-0 cpu 128/126/125"));
    assert!(on_folder.page("/healthz").is_some());
    until("the other asks for a restart", || on_file.page("/healthz").is_none());
    on_file.until_logged(&format!("replaced what is mounted at {}", file.path()));
    assert!(on_file.page("/metrics").is_some() && !on_file.is_ready());
}

#[test]
fn a_replaced_kubelet_config_fails_the_probe_where_the_file_is_mounted() {
    let machine = Machine::new();
    let _kubelet = machine.kubelet();
    let file = Mount::of(&machine, "kubelet.yaml");
    let uri = format!("-kubelet-config-uri=file://{}", file.path());
    let updater = machine.updater().args(["-sleep-interval=100ms", "-no-publish", &uri]).start();

    let new = machine.root.write("new.yaml", "topologyManagerPolicy: restricted");
    std::fs::rename(new, machine.root.path().join("kubelet.yaml")).unwrap();
    until("it asks for a restart", || updater.page("/healthz").is_none());
    assert!(updater.page("/metrics").is_some());
}

#[test]
fn oneshot_reads_configz_and_heeds_its_flags() {
    let machine = Machine::new();
    machine.add_crd();
    let kubelet = machine.kubelet();
    kubelet.set_pods(pods(2..3));
    let config = json!({"topologyManagerPolicy": "restricted", "topologyManagerScope": "pod"});
    let uri =
        format!("-kubelet-config-uri={}", configz("secret", json!({"kubeletconfig": config})));
    let run =
        |flags: &[&str]| machine.updater().args(["-oneshot", &uri]).args(flags).spawn().wait();

    machine.root.write("token", "wrong");
    assert_eq!(run(&[]).code(), Some(1));
    machine.root.write("token", "secret");
    assert!(run(&["-no-publish"]).success());
    assert_eq!(machine.object(), Value::Null);

    assert!(run(&[]).success());
    assert_eq!(machine.object()["topologyPolicies"], json!(["RestrictedPodLevel"]));
    assert!(machine.has("node-0 cpu 128/126/125"));

    assert!(run(&["-watch-namespace=ns2", "-pods-fingerprint=false"]).success());
    assert!(machine.has("node-0 cpu 128/126/126"));
    assert_eq!(machine.attribute("nodeTopologyPodsFingerprint"), "");
}
