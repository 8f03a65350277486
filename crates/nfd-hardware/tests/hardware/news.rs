use nfd_features::Pool;
use nfd_hardware::{Baseline, News};

use crate::NOTHING;
use crate::machine::{GPU, Machine, NEWER, NIC, OURS};

/// All that is told of these reports.
pub fn told(reports: impl IntoIterator<Item = Machine>) -> Vec<String> {
    let (mut baseline, pool) = (Baseline::default(), Pool::default());
    let news = reports.into_iter().flat_map(|one| baseline.update(&one.features(), &pool));
    let line = |News { reason, gist, place, .. }| match place {
        Some(place) => format!("{reason:?} {place}: {gist}"),
        None => format!("{reason:?}: {gist}"),
    };
    news.map(line).collect()
}

fn trainer() -> Machine {
    Machine::trainer()
}

#[test]
fn each_change_is_told_once() {
    for (after, expected) in [
        (
            trainer().without(GPU),
            "DeviceLost 0000:13:00.0: accelerator NVIDIA H100 (10de:2330) is gone",
        ),
        (
            trainer().without("0000:06:00.0"),
            "DeviceLost 0000:06:00.0: storage controller 144d:a80a is gone",
        ),
        (trainer().without("0000:05:00.0"), "DeviceLost 0000:05:00.0: NVSwitch 10de:22a3 is gone"),
        (
            trainer().without(NIC).without("ib0").without("mlx5_0"),
            "DeviceLost 0000:20:00.0: NIC 15b3:1021 is gone",
        ),
        (
            trainer().without("nvme0n1").without("nvme0c0n1"),
            "DeviceLost nvme0n1: disk 3.84 TB Acme 4000 is gone",
        ),
        (
            trainer().set("nvme0n1", "size_bytes=0"),
            "DeviceLost nvme0n1: disk 3.84 TB Acme 4000 is gone",
        ),
        (
            trainer().set(NIC, "link_width=8, link_degraded=true"),
            "DeviceDegraded 0000:20:00.0: NIC 15b3:1021 changed its PCIe link from x16 to x8 degraded",
        ),
        (
            trainer().set(NIC, "link_degraded=true"),
            "DeviceDegraded 0000:20:00.0: NIC 15b3:1021 changed its PCIe link from x16 to x16 degraded",
        ),
        (
            trainer().set(NIC, "link_width=8, link_degraded="),
            "DeviceDegraded 0000:20:00.0: NIC 15b3:1021 changed its PCIe link from x16 to x8",
        ),
        (
            trainer().set("mlx5_0", "state=DOWN, speed="),
            "DeviceDegraded mlx5_0/1: RDMA port changed its state from ACTIVE to DOWN",
        ),
        (
            trainer().set("ib0", "operstate=down, speed=-1"),
            "DeviceDegraded ib0: interface changed its state from up to down",
        ),
        (
            trainer().set("ib0", "speed=100000"),
            "DeviceDegraded ib0: interface changed its speed from 400 Gbit/s to 100 Gbit/s",
        ),
        (
            trainer()
                .with("kernel.version", "full=6.8.0-47")
                .with("kernel.moduleversion", "zswap=6.8.0-47"),
            "HardwareChanged: kernel changed from 6.8.0-45 to 6.8.0-47",
        ),
        (
            trainer().with("system.dmiid", "bios_version=2.2"),
            "HardwareChanged: BIOS changed from 2.1 to 2.2",
        ),
        (
            trainer().with("kernel.moduleversion", "nvidia=570.1"),
            "HardwareChanged: driver nvidia changed from 550.54 to 570.1",
        ),
        (
            trainer().set(NIC, "driver=vfio-pci"),
            "HardwareChanged 0000:20:00.0: NIC 15b3:1021 changed its driver from mlx5_core to vfio-pci",
        ),
        (
            trainer().set("mlx5_0", "firmware=28.41"),
            "HardwareChanged mlx5_0/1: RDMA port changed its firmware from 28.39 to 28.41",
        ),
    ] {
        assert_eq!(told([trainer(), after.clone(), after]), [expected]);
    }
}

#[test]
fn a_first_report_a_recovery_and_an_addition_are_no_news() {
    let limping = (trainer().without(GPU).without("nvme0n1"))
        .set(NIC, "link_width=8, link_degraded=true")
        .set("mlx5_0", "state=DOWN")
        .set("ib0", "speed=100000");
    assert_eq!(told([limping, trainer()]), NOTHING);
}

#[test]
fn what_comes_and_goes_in_normal_use_is_no_news() {
    let disk = |pairs| trainer().with("storage.block", pairs);
    let adapter = (trainer().with("pci.device", "address=a, class=0200, vendor=1d0f, device=ec20"))
        .with("network.device", "name=eth1, pci_address=a, operstate=up");
    let switched = trainer().with("network.device", "name=eth9, operstate=up, representor=true");
    let with_port = |state: &str| {
        (trainer()
            .with("network.device", &format!("name=eth9, pci_address={NIC}, representor=true")))
        .with("network.rdma", &format!("name=mlx5_0, port=2, pci_address={NIC}, state={state}"))
    };
    let named = "class=0200, vendor=8086, device=154c, device_name=Ethernet Virtual Function";
    for (what, before, after) in [
        ("an older worker's virtual function", trainer().with("pci.device", named), trainer()),
        ("a pod's interface", trainer(), trainer().without("cali1")),
        ("an interface that a pod takes", trainer(), trainer().without("ib0")),
        ("a virtual function", trainer(), trainer().without("0000:20:00.2").without("ib0v0")),
        ("its interface", trainer(), trainer().set("ib0v0", "operstate=down")),
        ("its representor", switched.clone(), switched.set("eth9", "operstate=down")),
        ("its representor's RDMA port", with_port("ACTIVE"), with_port("DOWN")),
        ("a cloud's adapter", adapter.clone(), trainer()),
        ("its interface", adapter.clone(), adapter.set("eth1", "operstate=down")),
        ("a loop device", trainer(), trainer().without("loop0")),
        ("a path to a disk", trainer(), trainer().without("nvme0c0n1")),
        ("a network volume", disk("name=sdb, transport=iscsi"), trainer()),
        ("a cloud's volume", disk("name=nvme1n1, model=Amazon Elastic Block Store"), trainer()),
        ("a stick", disk("name=sdb, removable=1"), trainer()),
        ("a driver that is not bound yet", trainer(), trainer().set(GPU, "driver=")),
        ("a narrower slot", trainer(), trainer().set(GPU, "link_width=8")),
        ("another address", trainer(), trainer().set(GPU, "address=0000:99:00.0")),
        ("another name", trainer(), trainer().set("nvme0n1", "name=nvme1n1")),
    ] {
        assert_eq!(told([before.clone(), after, before]), NOTHING, "{what}");
    }
}

#[test]
fn another_release_of_the_worker_is_no_news() {
    let newest = trainer().set(NIC, "link_width=8, link_degraded=true");
    let older = newest.clone().lacking(NEWER);
    let releases =
        [older.clone().lacking(OURS), older, newest.clone().lacking("link_degraded"), newest];
    for (before, after) in releases.iter().flat_map(|a| releases.iter().map(move |b| (a, b))) {
        assert_eq!(told([before.clone(), after.clone()]), NOTHING);
    }
}

#[test]
fn a_loss_is_told_without_an_address_and_across_an_upgrade() {
    let upstream = |machine: Machine| machine.lacking(NEWER).lacking(OURS);
    for after in [upstream(trainer().without(GPU)), trainer().without(GPU)] {
        assert_eq!(
            told([upstream(trainer()), after]),
            ["DeviceLost: accelerator 10de:2330 is gone"]
        );
    }
}

#[test]
fn what_changes_while_its_source_is_off_is_told_when_it_is_back() {
    let blind = trainer().lacking("pci.device storage.block kernel.version kernel.moduleversion");
    assert_eq!(told([trainer(), blind.clone(), Machine::default(), trainer()]), NOTHING);
    assert_eq!(told([trainer(), blind, trainer().without(GPU)]).len(), 1);
}

#[test]
fn a_driver_is_remembered_while_it_is_unloaded() {
    let (unloaded, newer) =
        (trainer().lacking("nvidia"), trainer().with("kernel.moduleversion", "nvidia=570.1"));
    assert_eq!(told([trainer(), unloaded.clone(), trainer()]), NOTHING);
    assert_eq!(
        told([trainer(), unloaded.clone(), unloaded, newer]),
        ["HardwareChanged: driver nvidia changed from 550.54 to 570.1"]
    );
}

#[test]
fn modules_with_ever_new_names_are_not_remembered_without_end() {
    let only = |number: usize, version: usize| {
        Machine::default().with("kernel.moduleversion", &format!("{number:0500}={version}"))
    };
    let reports = |count| (0..count).map(|number| only(number, 1)).chain([only(0, 2)]);
    assert_eq!([told(reports(10)).len(), told(reports(100)).len()], [1, 0]);
}
