//! Links, RDMA ports, disks and the other facts that follow from where a device is.

use nfd_features::Features;
use nfd_sources::{Config, Labels, Scanner, SourceName};

use crate::trainer::{GPU, GPU_PORT, NIC, NIC_PORT, NVME, ROOT_PORT, SUBSYSTEM, SWITCH};
use crate::tree::{Tree, discover, scan, show};

const LINK: &str = "link_width max_link_width max_link_speed link_degraded";

/// The values of some attributes of each instance, with `-` for one that is missing.
fn table(features: &Features, feature: &str, names: &str) -> Vec<String> {
    let rows = features.instances[feature].iter().map(|instance| {
        let values = names.split(' ').map(|name| instance.get(name).unwrap_or("-"));
        values.collect::<Vec<_>>().join(" ")
    });
    rows.collect()
}

fn of_gpu(features: &Features, names: &str) -> String {
    let rows = table(features, "pci.device", &format!("address {names}"));
    rows.iter().filter_map(|row| row.strip_prefix("0000:43:00.0 ")).collect()
}

fn features_of(tree: &Tree) -> Features {
    discover(&tree.host(), "", &Config::default()).0
}

fn features_after(change: &str) -> Features {
    let tree = Tree::trainer();
    tree.put(change);
    features_of(&tree)
}

fn link_now(scanner: &mut Scanner) -> String {
    assert_eq!(scan(scanner), 0);
    of_gpu(scanner.features(), LINK)
}

#[test]
fn a_gpu_server_has_these_facts() {
    let features = features_after("");
    let names = format!("address pcie_root virtual_function {LINK} memory_bytes rdma_distance");
    assert_eq!(
        table(&features, "pci.device", &names),
        [
            "0000:00:02.0 - - - - - - - -",
            "0000:01:00.0 pci0000:00 false 4 4 32 false - -",
            "0000:40:01.0 - - - - - - - -",
            "0000:41:00.0 - - - - - - - -",
            "0000:42:00.0 - - - - - - - -",
            "0000:42:01.0 - - - - - - - -",
            "0000:43:00.0 pci0000:40 false 16 16 32 false 68702699520 switch",
            "0000:44:00.0 pci0000:40 false 16 16 32 false - -",
            "0000:44:00.2 pci0000:40 true - - - - - -",
        ]
    );
    for (name, expected) in [
        (
            "network.device",
            "driver=mlx5_core mtu=4092 name=ib0 numa_node=1 pci_address=0000:44:00.0",
        ),
        (
            "network.rdma",
            "driver=mlx5_core firmware=28.39.1002 link_layer=InfiniBand name=mlx5_0 numa_node=1 \
             pci_address=0000:44:00.0 port=1 speed=400000 state=ACTIVE",
        ),
        (
            "storage.block",
            "hidden=1 model=Acme 4000 name=nvme0c0n1 removable=0 transport=pcie virtual=false; \
             hidden=0 model=Acme 4000 name=nvme0n1 removable=0 transport=pcie virtual=false",
        ),
        (
            "cpu.model",
            "family=15 hypervisor=none id=54513 microarchitecture=neoverse-v2 name=Neoverse-V2 \
             stepping=r0p1 vendor_id=ARM",
        ),
        ("kernel.moduleversion", "amdgpu=6.8.5"),
        ("system.devicetree", "compatible=acme,board-5 acme,soc model=Acme Board 5"),
    ] {
        assert_eq!(show(&features, name), expected, "{name}");
    }
}

#[test]
fn a_link_is_degraded_if_a_hop_is_narrower_than_both_its_ends_allow() {
    let running = |path, lanes| format!("{path}/current_link_width = {lanes}\n");
    let allowing = |path, lanes| format!("{path}/max_link_width = {lanes}\n");
    for (story, change, expected) in [
        ("its own hop", running(GPU, 8) + &running(GPU_PORT, 8), "8 16 32 true"),
        ("the switch's hop", running(SWITCH, 4) + &running(ROOT_PORT, 4), "16 16 32 true"),
        ("a slow slot", running(GPU, 8) + &allowing(GPU_PORT, 8), "8 16 32 false"),
        ("a narrow card", running(GPU, 8) + &allowing(GPU, 8), "8 8 32 false"),
        ("a switch in a slow slot", running(SWITCH, 8) + &allowing(ROOT_PORT, 8), "16 16 32 false"),
        ("a neighbour's hop", running(NIC, 1) + &running(NIC_PORT, 1), "16 16 32 false"),
        ("a port that does not tell", allowing(ROOT_PORT, 255), "16 16 32 -"),
        ("that and a narrow hop", allowing(ROOT_PORT, 255) + &running(GPU, 4), "4 16 32 true"),
        ("a dead card", running(GPU, 63) + &allowing(GPU, 63), "- - - -"),
        ("an older kernel", format!("{GPU}/max_link_speed = 8 GT/s"), "16 16 8 false"),
        ("the first PCIe", format!("{GPU}/max_link_speed = 2.5 GT/s PCIe"), "16 16 2.5 false"),
        ("no speed", format!("{GPU}/max_link_speed = Unknown"), "16 16 - false"),
    ] {
        assert_eq!(of_gpu(&features_after(&change), LINK), expected, "{story}");
    }
}

#[test]
fn a_card_without_a_port_above_it_is_not_judged() {
    let tree = Tree::new("");
    tree.plug("sys/devices/pci0000:43/0000:43:00.0", "030200", 16);
    assert_eq!(of_gpu(&features_of(&tree), LINK), "16 16 32 -");
}

#[test]
fn a_sleeping_link_is_not_read_and_keeps_its_facts_over_a_restart() {
    for sleeper in [GPU, SWITCH] {
        let tree = Tree::trainer();
        let mut running = tree.scanner(SourceName::Pci);
        assert_eq!(link_now(&mut running), "16 16 32 false");

        // To read one of these would count as a failure.
        for file in ["current_link_width", "max_link_width", "max_link_speed"] {
            tree.put(&format!("{sleeper}/{file} !"));
        }
        tree.put(&format!("{sleeper}/power/runtime_status = suspended"));
        assert_eq!(link_now(&mut running), "16 16 32 false");

        let mut restarted = tree.scanner(SourceName::Pci);
        assert_eq!(link_now(&mut restarted), "- - - -");
        assert!(restarted.seed(running.features(), &Labels::new()));
        assert_eq!(link_now(&mut restarted), "16 16 32 false");

        tree.put(&format!("{GPU}/device = 0x0001"));
        assert_eq!(link_now(&mut restarted), "- - - -", "another card inherits nothing");
    }
}

#[test]
fn a_narrowed_link_shows_in_the_next_scan_until_it_turns_out_to_flap() {
    let tree = Tree::trainer();
    // So many that the GPU's turn for a full read does not come in every scan.
    for slot in 0..32 {
        tree.plug(&format!("sys/devices/pci0000:ff/0000:ff:{slot:02x}.0"), "088000", 0);
    }
    let mut scanner = tree.scanner(SourceName::Pci);
    let seen = [16, 8, 16, 8, 16, 8, 16, 8, 1].map(|lanes| {
        tree.put(&format!("{GPU}/current_link_width = {lanes}"));
        link_now(&mut scanner)
    });
    let [whole, narrow] = ["16 16 32 false", "8 16 32 true"];
    assert_eq!(seen, [whole, narrow, whole, narrow, whole, narrow, whole, whole, whole]);
}

#[test]
fn a_gpu_is_as_far_as_its_nearest_rdma_card() {
    let tree = Tree::trainer();
    let mut scanner = tree.scanner(SourceName::Pci);
    let mut distance = || {
        assert_eq!(scan(&mut scanner), 0);
        of_gpu(scanner.features(), "rdma_distance")
    };
    tree.remove("sys/class/infiniband");
    tree.put("sys/devices/virtual/infiniband/rxe0/ports/1/state = 4: ACTIVE");
    tree.list_in("sys/class/infiniband", "sys/devices/virtual/infiniband/rxe0");
    assert_eq!(distance(), "-");
    for (card, numa_node, expected) in [
        ("sys/devices/pci0000:c0/0000:c0:01.0/0000:c1:00.0", 0, "remote"),
        ("sys/devices/pci0000:80/0000:80:01.0/0000:81:00.0", 1, "numa"),
        ("sys/devices/pci0000:40/0000:40:03.0/0000:50:00.0", 1, "root"),
        (NIC, 1, "switch"),
    ] {
        tree.add_rdma(card, expected);
        tree.put(&format!("{card}/numa_node = {numa_node}"));
        assert_eq!(distance(), expected);
    }
}

#[test]
fn a_gpu_has_memory_once_its_driver_tells() {
    let tree = Tree::trainer();
    tree.remove(&format!("{GPU}/mem_info_vram_total"));
    let mut scanner = tree.scanner(SourceName::Pci);
    for (change, expected) in [
        ("drm/by-path", "-"),
        ("drm/card1/lmem_total_bytes = 0", "-"),
        ("drm/card1/lmem_total_bytes = 17179869184", "17179869184"),
        ("drm/card1/lmem_total_bytes = 0x0000000100000000", "4294967296"),
    ] {
        tree.put(&format!("{GPU}/{change}"));
        assert_eq!(scan(&mut scanner), 0);
        assert_eq!(of_gpu(scanner.features(), "memory_bytes"), expected, "{change}");
    }
}

#[test]
fn an_rdma_port_has_a_speed_unless_it_is_down() {
    let port = format!("{NIC}/infiniband/mlx5_0/ports/2");
    for (state, rate, expected) in [
        ("2: INIT", "2.5 Gb/sec (1X SDR)", "2 INIT 2500"),
        ("1: DOWN", "10 Gb/sec (4X SDR)", "2 DOWN -"),
        ("4: ACTIVE", "0 Gb/sec (0X)", "2 ACTIVE -"),
        ("4: ACTIVE", "99999999999999999999 Gb/sec", "2 ACTIVE -"),
        ("nonsense", "", "2 - -"),
    ] {
        let features = features_after(&format!("{port}/state = {state}\n{port}/rate = {rate}"));
        let ports = table(&features, "network.rdma", "port state speed");
        assert_eq!(ports, ["1 ACTIVE 400000", expected]);
    }
}

#[test]
fn a_renamed_rdma_device_has_not_gone_and_a_removed_one_has() {
    let tree = Tree::trainer();
    tree.add_rdma(NIC, "mlx5_1");
    let mut scanner = tree.scanner(SourceName::Network);
    let mut former_names = || Vec::from_iter(scanner.scan(&Config::default()).former_names);
    assert_eq!(former_names(), [""; 0]);
    tree.remove("sys/class/infiniband/mlx5_1");
    assert_eq!(former_names(), [""; 0]);
    tree.remove("sys/class/infiniband/mlx5_0");
    tree.add_rdma(NIC, "ibp68s0");
    assert_eq!(former_names(), ["mlx5_0"]);
}

#[test]
fn an_interface_has_the_address_of_its_own_card_only() {
    const CARD: &str = "sys/devices/pci0000:00/0000:00:03.0";
    for (below, expected) in [("virtio1", "its 0000:00:03.0 1"), ("usb2/2-1/2-1:1.0", "its - -")] {
        let (tree, device) = (Tree::new(""), format!("{CARD}/{below}"));
        tree.plug(CARD, "020000", 1);
        tree.put(&format!("{device}/driver -> ../its\n{device}/net/eth0/device -> ../.."));
        tree.list_in("sys/class/net", &format!("{device}/net/eth0"));
        let found = table(&features_of(&tree), "network.device", "driver pci_address numa_node");
        assert_eq!(found, [expected]);
    }
}

#[test]
fn a_port_that_faces_a_function_is_a_representor() {
    const PORT: &str = "sys/devices/pci0000:00/0000:00:03.0/net/eth0";
    for (name, expected) in [("p0", "-"), ("p1s2", "-"), ("pf0vf3", "true"), ("c1pf0sf88", "true")]
    {
        let tree = Tree::new(&format!("{PORT}/device -> ../..\n{PORT}/phys_port_name = {name}"));
        tree.list_in("sys/class/net", PORT);
        assert_eq!(table(&features_of(&tree), "network.device", "representor"), [expected]);
    }
}

#[test]
fn a_disk_has_the_transport_of_the_buses_above_it() {
    for (device, disk, expected) in [
        ("ata1/host0/target0:0:0/0:0:0:0", "sda", "ata Acme"),
        ("usb2/2-1/2-1:1.0/host3/target3:0:0/3:0:0:0", "sda", "usb Acme"),
        ("host0/port-0:0/end_device-0:0/target0:0:0/0:0:0:0", "sda", "sas Acme"),
        ("host1/rport-1:0-2/target1:0:0/1:0:0:1", "sda", "fc Acme"),
        ("host4/session1/target4:0:0/4:0:0:0", "sda", "iscsi Acme"),
        ("host2/target2:2:0/2:2:0:0", "sda", "scsi Acme"),
        ("virtio2/host0/target0:0:1/0:0:1:0", "sda", "virtio Acme"),
        ("mmc_host/mmc0/mmc0:0001", "mmcblk0", "mmc Card"),
        ("atari/usbish", "mmcblk0", "- Acme"),
        ("nvme/nvme1", "nvme1n1", "tcp Acme"),
    ] {
        let (tree, device) = (Tree::new(""), format!("sys/devices/platform/{device}"));
        tree.put(&format!(
            "{device}/model = Acme  \n{device}/name = Card\n{device}/transport = tcp"
        ));
        tree.add_disk(&format!("{device}/block/{disk}"), "../..", 0);
        assert_eq!(table(&features_of(&tree), "storage.block", "transport model"), [expected]);
    }
}

#[test]
fn what_fails_to_read_is_kept_also_over_a_restart() {
    use SourceName::*;
    let rdma = format!("{NIC}/infiniband/mlx5_0");
    for (source, path) in [
        (Pci, format!("{GPU}/current_link_width")),
        (Pci, format!("{GPU}/power/runtime_status")),
        (Pci, format!("{ROOT_PORT}/max_link_width")),
        (Pci, format!("{GPU}/mem_info_vram_total")),
        (Pci, "sys/bus/pci/devices/0000:43:00.0".into()),
        (Pci, "sys/class/infiniband".into()),
        (Network, "sys/class/infiniband/mlx5_0".into()),
        (Network, format!("{rdma}/ports")),
        (Network, format!("{rdma}/ports/2/state")),
        (Network, format!("{rdma}/ports/2/link_layer")),
        (Network, "sys/class/net/ib0".into()),
        (Network, format!("{NIC}/net/ib0/device")),
        (Storage, "sys/block/nvme0n1".into()),
        (Storage, format!("{SUBSYSTEM}/nvme0n1/device")),
        (Storage, format!("{NVME}/nvme/nvme0/transport")),
        (Kernel, "sys/module/amdgpu/version".into()),
        (System, "sys/firmware/devicetree/base/model".into()),
    ] {
        let tree = Tree::trainer();
        tree.put(&format!("{rdma}/ports/2/state = 1: DOWN\n{rdma}/ports/2/link_layer = Ethernet"));
        let mut running = tree.scanner(source);
        scan(&mut running);
        let good = running.features().clone();

        tree.put(&format!("{path} !"));
        let mut restarted = tree.scanner(source);
        scan(&mut restarted);
        assert!(restarted.seed(&good, &Labels::new()), "{path}");
        for mut scanner in [running, restarted] {
            for _ in 0..2 {
                assert_ne!(scan(&mut scanner), 0, "{path}");
                assert_eq!(scanner.features(), &good, "{path}");
            }
        }
    }
}
