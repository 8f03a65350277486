//! What the master makes of a real worker's host, and of its end.

use nfd_tests::Process;
use nfd_tests::tools::KUBE_CONTROLLER_MANAGER;

use super::*;

const AT_ONCE: &str = "core: {sleepInterval: 1s, removalDelay: 0s}";
const STOPPED: &str = "nfd_master_nodes_with_stopped_worker";

impl Machine {
    fn plug_gpu(&self, address: &str) {
        for id in ["vendor", "device", "subsystem_vendor", "subsystem_device"] {
            self.root.write(&format!("sys/bus/pci/devices/{address}/{id}"), "0xfff0\n");
        }
        self.root.write(&format!("sys/bus/pci/devices/{address}/class"), "0x030200\n");
    }

    /// In one step, as the kernel does.
    fn unplug(&self, path: &str) {
        let (root, name) = (self.root.path(), path.replace('/', "-"));
        fs::rename(root.join(path), root.join(name)).unwrap();
    }

    fn until_published(&self, word: &str, expected: bool) {
        until_eq(|| self.object()["spec"]["features"].to_string().contains(word), expected);
    }

    fn events(&self) -> Vec<String> {
        let line = |one: &Value| format!("{}: {}", text(&one["reason"]), text(&one["message"]));
        let mut lines = Vec::from_iter(self.cluster.list("/api/v1/events").iter().map(line));
        lines.sort();
        lines
    }
}

#[test]
fn an_upgrade_a_restart_a_source_that_is_off_and_a_pods_interface_give_no_event() {
    let machine = Machine::new(AT_ONCE);
    let cluster = &machine.cluster;
    ["0000:11:00.0", "0000:12:00.0"].iter().for_each(|address| machine.plug_gpu(address));
    machine.root.write("sys/class/infiniband/mlx5_0/ports/1/state", "4: ACTIVE\n");
    machine.root.write("sys/class/net/cali1/mtu", "1450\n");
    machine.root.write("sys/class/net/cali1/operstate", "up\n");
    machine.root.write("sys/module/nvidia/version", "550.54\n");
    // As upstream's worker reports this host.
    let gpu = json!({"attributes": {"class": "0302", "vendor": "fff0", "device": "fff0"}});
    cluster.add_node("n");
    cluster.add_features(
        "n",
        json!({"features": {
            "instances": {"pci.device": {"elements": [gpu, gpu]}},
            "attributes": {"kernel.version": {"elements": {"full": "6.1.0"}}},
        }}),
    );
    let master = cluster.master().start();

    assert!(machine.worker().env("POD_UID", "1").start().terminate().success());
    cluster.delete(&format!("{FEATURES}/n"));
    let _worker = machine.worker().env("POD_UID", "2").start();
    machine.until_published("cali1", true);
    machine.unplug("sys/class/net/cali1");
    machine.until_published("cali1", false);
    machine.write("nfd-worker.conf", "core: {sleepInterval: 1s, featureSources: [local]}");
    machine.until_published("pci.device", false);
    machine.write("nfd-worker.conf", AT_ONCE);
    machine.until_published("pci.device", true);

    machine.unplug("sys/bus/pci/devices/0000:12:00.0");
    machine.root.write("sys/class/infiniband/mlx5_0/ports/1/state", "1: DOWN\n");
    machine.root.write("sys/module/nvidia/version", "570.1\n");
    until_eq(
        || machine.events(),
        [
            "DeviceDegraded: RDMA port changed its state from ACTIVE to DOWN: mlx5_0/1",
            "DeviceLost: accelerator fff0:fff0 is gone: 0000:12:00.0",
            "HardwareChanged: driver nvidia changed from 550.54 to 570.1",
        ],
    );
    assert_eq!(master.metric("nfd_master_hardware_changes_total"), Some(3.0));
}

/// Kubernetes' own collector, which takes a deleted pod off the lists of owners.
fn start_collector(cluster: &Cluster) -> Process {
    let mut command = Command::new(KUBE_CONTROLLER_MANAGER.path().unwrap());
    command.current_dir(cluster.files().path()).env_clear();
    command.args(["--controllers=garbage-collector-controller", "--leader-elect=false"]);
    command.args(["--secure-port=0", "--kubeconfig"]).arg(cluster.admin_kubeconfig());
    Process::spawn(command, cluster.files().path()).unwrap()
}

#[test]
fn an_evicted_worker_is_counted_although_its_object_lives_on() {
    let machine = Machine::new(EVERY_SECOND);
    let cluster = &machine.cluster;
    let _collector = start_collector(cluster);
    let (core, labels) = (format!("/api/v1/namespaces/{NAMESPACE}"), json!({"role": "worker"}));
    let spec = json!({"containers": [{"name": "worker", "image": "nfd"}]});
    let set = cluster.create(
        &format!("/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets"),
        json!({"metadata": {"name": "d"}, "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        }}),
    );
    cluster.create(&format!("{core}/serviceaccounts"), json!({"metadata": {"name": "default"}}));
    let start_pod = |name: &str| {
        let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": set["metadata"]["uid"]});
        let pod = json!({"metadata": {"name": name, "ownerReferences": [owner]}, "spec": spec});
        let pod = cluster.create(&format!("{core}/pods"), pod);
        machine.worker().env("POD_NAME", name).env("POD_UID", text(&pod["metadata"]["uid"])).start()
    };
    cluster.add_node("n");
    let (worker, master) = (start_pod("first"), cluster.master().start());
    until_eq(
        || ["nfd_master_nodes", STOPPED].map(|name| master.metric(name)),
        [Some(1.0), Some(0.0)],
    );

    assert!(worker.terminate().success());
    cluster.delete(&format!("{core}/pods/first"));
    until_eq(|| master.metric(STOPPED), Some(1.0));
    assert_eq!(master.metric("nfd_master_nodes_without_worker"), Some(0.0));
    assert_eq!(cluster.label("n", "gpu").as_deref(), Some("1"));

    assert!(master.terminate().success());
    let master = cluster.master().start();
    until_eq(|| master.metric(STOPPED), Some(1.0));
    let _worker = start_pod("second");
    until_eq(|| master.metric(STOPPED), Some(0.0));
}
