use nfd_hardware::{Outlier, outliers};

use crate::NOTHING;
use crate::machine::{GPU, Machine, NEWER, NIC};

/// The nodes are named by their position.
pub fn found(machines: impl IntoIterator<Item = Machine>) -> Vec<Outlier> {
    let named = machines.into_iter().enumerate().map(|(at, one)| (at.to_string(), one.features()));
    let named = Vec::from_iter(named);
    outliers(&Vec::from_iter(named.iter().map(|(name, features)| (name.as_str(), features))))
}

fn odd(machines: impl IntoIterator<Item = Machine>) -> Vec<String> {
    let line = |Outlier { nodes, subject, value, usual, .. }| {
        format!("{} | {subject} | {value} | {usual}", nodes.join(" "))
    };
    found(machines).into_iter().map(line).collect()
}

fn trainer() -> Machine {
    Machine::trainer()
}

#[test]
fn each_fault_is_one_finding() {
    for (machine, expected) in [
        (trainer().without(GPU), "accelerators | 7 × NVIDIA H100 | 8 × NVIDIA H100"),
        (trainer().without("0000:05:00.0"), "NVSwitches | none | 1 × 10de:22a3"),
        (trainer().without("nvme0n1"), "disks | none | 1 × 3.84 TB"),
        (
            trainer().set(GPU, "link_width=8, link_degraded=true"),
            "PCIe link of accelerator 10de:2330 | x16, x8 degraded (x8 degraded: 0000:13:00.0) | x16",
        ),
        (trainer().set(NIC, "link_width=8"), "PCIe link of NIC 15b3:1021 | x8 | x16"),
        (
            trainer().set(GPU, "driver="),
            "driver of accelerator 10de:2330 | none, nvidia (none: 0000:13:00.0) | nvidia",
        ),
        (trainer().set("mlx5_0", "firmware=28.1"), "firmware of RDMA ports | 28.1 | 28.39"),
        (
            trainer().set("mlx5_0", "state=DOWN"),
            "RDMA ports up | none (not up: mlx5_0/1) | 1 × 400 Gbit/s",
        ),
        (trainer().set("ib0", "mtu=1500"), "MTU of interfaces | 1500 | 4092"),
        (trainer().with("system.dmiid", "bios_version=1.9"), "BIOS | 1.9 | 2.1"),
        (trainer().with("kernel.moduleversion", "nvidia=535"), "driver nvidia | 535 | 550.54"),
        (trainer().with("memory.size", "total_bytes=2094000000000"), "memory | 1.9 TiB | 1.97 TiB"),
        (trainer().lacking("iommu"), "kernel.cmdline.iommu | none | pt"),
        (
            trainer().with("kernel.cmdline", "mitigations=off"),
            "kernel.cmdline.mitigations | off | none",
        ),
    ] {
        assert_eq!(odd([trainer(), machine, trainer()]), [format!("1 | {expected}")]);
    }
}

#[test]
fn what_differs_everywhere_is_ignored() {
    let machines = (0..5_u64).map(|number| {
        trainer()
            .with("system.name", &format!("nodename=n{number}"))
            .with("system.dmiid", &format!("board_asset_tag={number}"))
            .with("local.feature", &format!("timestamp={number}, serial-{number}=true"))
            .with("memory.size", &format!("total_bytes={}", 2_163_000_000_000 + (number << 30)))
            .with("network.virtual", &format!("name=cali{number}"))
            .set(GPU, &format!("address=0000:9{number}:00.0"))
    });
    assert_eq!(odd(machines), NOTHING);
}

#[test]
fn what_comes_and_goes_or_is_not_reported_is_not_odd() {
    for machine in [
        trainer().with("storage.block", "name=sdb, transport=iscsi, size_bytes=1000"),
        trainer().without("0000:20:00.2").without("ib0v0"),
        trainer().lacking("pci.device kernel.cmdline system.dmiid").without("ib0v0"),
        trainer().without("0000:20:00.2").without("ib0v0").lacking(NEWER).lacking("device_name"),
    ] {
        assert_eq!(odd([trainer(), machine, trainer()]), NOTHING);
    }
}

#[test]
fn it_takes_more_than_half_to_make_the_rest_odd() {
    let pool = |versions: &str| {
        let bios = |version| trainer().with("system.dmiid", &format!("bios_version={version}"));
        odd(versions.chars().map(bios))
    };
    assert_eq!(["", "a", "ab", "aabb", "aabc"].map(pool), [NOTHING; 5]);
    assert_eq!(pool("abacaba"), ["1 5 | BIOS | b | a", "3 | BIOS | c | a"]);
}
