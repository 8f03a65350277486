use nfd_hardware::{Difference, differences, other_differences};

use crate::NOTHING;
use crate::machine::{GPU, Machine, NEWER, NIC};

/// The main differences from the trainer, and the others.
fn compared(b: &Machine) -> [Vec<String>; 2] {
    let (a, b) = (Machine::trainer().features(), b.features());
    let line = |Difference { subject, a, b, .. }| {
        format!("{subject} | {} | {}", a.as_deref().unwrap_or("-"), b.as_deref().unwrap_or("-"))
    };
    [differences(&a, &b), other_differences(&a, &b)].map(|all| all.into_iter().map(line).collect())
}

#[test]
fn versions_settings_and_devices_are_compared() {
    let other = (Machine::trainer().without(GPU).lacking("iommu"))
        .set(NIC, "link_width=8, link_degraded=true")
        .with("system.dmiid", "bios_version=1.9")
        .with("storage.block", "name=sda, size_bytes=480000000000");
    assert_eq!(
        compared(&other)[0],
        [
            "BIOS | 2.1 | 1.9",
            "kernel.cmdline.iommu | pt | -",
            "accelerator 0000:13:00.0 | NVIDIA H100 (10de:2330) | -",
            "disk sda | - | 480 GB",
            "PCIe link of NIC 0000:20:00.0 | x16 | x8 degraded",
        ]
    );
}

#[test]
fn details_are_kept_apart_and_a_nodes_own_name_is_left_out() {
    let other = (Machine::trainer().with("kernel.config", "PREEMPT=n").lacking("serial"))
        .with("usb.device", "class=09, serial=2")
        .with("memory.size", "total_bytes=2163000004096")
        .with("system.name", "nodename=other")
        .with("node.label", "pool=a")
        .with("network.virtual", "name=cali2")
        .set("0000:00:00.0", "device=09a3");
    let [main, others] = compared(&other);
    assert_eq!(main, NOTHING);
    assert_eq!(
        others,
        [
            "kernel.config.PREEMPT | y | n",
            "memory.size.total_bytes | 2163000000000 | 2163000004096",
            "pci.device[0000:00:00.0].device | 09a2 | 09a3",
            "usb.device[class=09] | 1 | 2",
        ]
    );
}

#[test]
fn a_feature_that_one_side_lacks_is_one_line() {
    assert_eq!(
        compared(&Machine::trainer().lacking(NEWER).lacking("storage.block"))[0],
        ["kernel.moduleversion", "network.rdma", "storage.block"]
            .map(|name| format!("feature {name} | present | -"))
    );
}
