//! The features, compared with the hardware that the guest was given and with what its kernel says.

use std::fmt::Debug;

use anyhow::{Context, Result, ensure};

use super::machine::{SRIOV_DEVICE, UPLINK_DEVICE};
use super::published::{Published, Spec};
use crate::qemu::{Architecture, Guest};
use crate::step::step;

pub fn check(guest: &Guest, published: &Published) -> Result<()> {
    let spec = published.read()?;
    step("the processor", || match guest.architecture {
        Architecture::Amd64 => haswell(guest, &spec),
        Architecture::Arm64 => arm(guest, &spec),
    })?;
    step("the kernel and the system", || kernel(guest, &spec))?;
    step("the memory", || memory(guest, &spec))?;
    step("the devices", || devices(guest, &spec))?;
    step("their places and links", || places(guest, &spec))?;
    step("a multipath disk counts once", || multipath(published))
}

fn haswell(guest: &Guest, spec: &Spec) -> Result<()> {
    let model = spec.attributes("cpu.model", "vendor_id family id hypervisor");
    same("cpu.model", model, "Intel 6 60 qemu")?;
    same("cpu.model", spec.attributes("cpu.model", "microarchitecture"), "haswell")?;
    for (name, field) in [("name", "model name"), ("stepping", "stepping")] {
        let line = guest.shell(&format!("grep -m1 '^{field}' /proc/cpuinfo | cut -d: -f2"))?;
        same("cpu.model", spec.attributes("cpu.model", name), line.trim())?;
    }
    same("cpu.topology", topology(spec), "1 1 1 false")?;
    for flag in ["AESNI", "AVX2", "BMI2", "FMA3", "HYPERVISOR", "X86_64_V3"] {
        ensure!(spec.has_flag("cpu.cpuid", flag), "cpu.cpuid lacks {flag}");
    }
    for flag in ["ADX", "AVX512F", "SHA", "X86_64_V4"] {
        ensure!(!spec.has_flag("cpu.cpuid", flag), "cpu.cpuid has {flag}, which Haswell has not");
    }
    Ok(())
}

fn arm(guest: &Guest, spec: &Spec) -> Result<()> {
    same("cpu.topology", topology(spec), "1 1 1 false")?;
    same("cpu.model", spec.attributes("cpu.model", "hypervisor"), "none")?;
    // QEMU's own processor is no maker's core.
    same("cpu.model", spec.attributes("cpu.model", "name microarchitecture"), "- -")?;
    let names = guest.shell("grep -m1 ^Features /proc/cpuinfo | cut -d: -f2")?.to_uppercase();
    for late in ["SVE2", "MOPS", "HBC"] {
        ensure!(names.split(' ').any(|name| name == late), "the kernel has found only {names}");
    }
    let missing: Vec<_> =
        names.split(' ').filter(|name| !spec.has_flag("cpu.cpuid", name)).collect();
    ensure!(missing.is_empty(), "cpu.cpuid lacks {missing:?}, which the kernel lists");
    Ok(())
}

pub fn topology(spec: &Spec) -> String {
    spec.attributes("cpu.topology", "socket_count core_count thread_count hardware_multithreading")
}

fn kernel(guest: &Guest, spec: &Spec) -> Result<()> {
    let release = guest.shell("uname -r")?.replace('+', "_");
    same("kernel.version", spec.attributes("kernel.version", "full"), release)?;
    let parameters = spec.attributes("kernel.cmdline", "mitigations hugepages console");
    same("kernel.cmdline", parameters, "off 4 -")?;
    same("kernel.config", spec.attributes("kernel.config", "NUMA IGB"), "y m")?;
    for module in guest.shell("cut -d' ' -f1 /proc/modules")?.lines() {
        ensure!(spec.has_flag("kernel.loadedmodule", module), "{module} is not listed as loaded");
    }
    let built_in = "binfmt_script";
    ensure!(spec.has_flag("kernel.enabledmodule", built_in), "{built_in} is not listed as enabled");
    ensure!(!spec.has_flag("kernel.loadedmodule", built_in), "{built_in} is listed as loaded");
    let versions = guest.shell("grep . /sys/module/*/version")?;
    for line in versions.lines() {
        let found = line.strip_prefix("/sys/module/").and_then(|it| it.split_once("/version:"));
        let (module, version) =
            found.with_context(|| format!("{line:?} is no module's version"))?;
        same(module, spec.attributes("kernel.moduleversion", module), version.trim())?;
    }

    same("system.osrelease", spec.attributes("system.osrelease", "ID VERSION_ID"), "debian 13")?;
    let maker = spec.attributes("system.dmiid", "sys_vendor product_name");
    // Without firmware, arm64 has no DMI tables.
    let is_amd64 = guest.architecture == Architecture::Amd64;
    same("system.dmiid", maker, if is_amd64 { "Example Guest-1" } else { "- -" })?;
    let board = spec.attributes("system.devicetree", "compatible");
    same("system.devicetree", board, if is_amd64 { "-" } else { "linux,dummy-virt" })
}

fn memory(guest: &Guest, spec: &Spec) -> Result<()> {
    same("memory.numa", spec.attributes("memory.numa", "is_numa node_count"), "true 2")?;
    let pages = spec.attributes("memory.hugepages", "enabled hugepages-2Mi");
    same("memory.hugepages", pages, "true 4")?;
    same("memory.swap", spec.attributes("memory.swap", "enabled"), "false")?;
    let kibibytes: u64 = guest.shell("awk '/^MemTotal/ {print $2}' /proc/meminfo")?.parse()?;
    let total = spec.attributes("memory.size", "total_bytes");
    same("memory.size", total, (kibibytes << 10).to_string())?;
    let has_nvdimm = guest.architecture == Architecture::Amd64;
    same("memory-nv.present", spec.has_label("memory-nv.present"), has_nvdimm)
}

fn devices(guest: &Guest, spec: &Spec) -> Result<()> {
    let addresses = guest.shell("ls /sys/bus/pci/devices")?;
    same("pci.device", spec.instances("pci.device", "address").join("\n"), addresses)?;
    let cards = spec.instances("pci.device", "address class vendor device driver sriov_totalvfs");
    for card in [
        format!("{UPLINK_DEVICE} 0200 1af4 1000 virtio-pci -"),
        "0000:00:04.0 0c03 1b36 000d xhci_hcd -".to_owned(),
        format!("{SRIOV_DEVICE} 0200 8086 10c9 igb 7"),
    ] {
        ensure!(cards.contains(&card), "pci.device lacks {card:?}: {cards:#?}");
    }
    if guest.architecture == Architecture::Amd64 {
        let cards = spec.instances("pci.device", "address iommu/intel-iommu/version");
        ensure!(cards.contains(&format!("{SRIOV_DEVICE} 1:0")), "no IOMMU is listed: {cards:#?}");
    }

    let interfaces = spec.instances("network.device", "name sriov_totalvfs");
    same("network.device", interfaces, ["enp0s2 -", "enp1s0 7"])?;
    same("network.virtual", spec.instances("network.virtual", "name"), ["lo"])?;
    ensure!(spec.has_label("network-sriov.capable"), "network-sriov.capable is not set");

    let usb = spec.instances("usb.device", "class vendor device serial");
    ensure!(usb.contains(&"03 0627 0001 keyboard-1".into()), "there is no keyboard: {usb:#?}");
    Ok(())
}

fn places(guest: &Guest, spec: &Spec) -> Result<()> {
    let lanes = |file| guest.shell(&format!("cat /sys/bus/pci/devices/{SRIOV_DEVICE}/{file}"));
    let widths = format!("{} {}", lanes("current_link_width")?, lanes("max_link_width")?);
    let names =
        "address pcie_root virtual_function link_width max_link_width max_link_speed link_degraded";
    let cards = spec.instances("pci.device", names);
    for card in [
        // A card on the root bus has no link, and a root port is plumbing.
        format!("{UPLINK_DEVICE} pci0000:00 false - - - -"),
        "0000:00:05.0 - - - - - -".to_owned(),
        // Its one lane is all that it has, in a slot that has more.
        format!("{SRIOV_DEVICE} pci0000:00 false {widths} 2.5 false"),
    ] {
        ensure!(cards.contains(&card), "pci.device lacks {card:?}: {cards:#?}");
    }

    let node = |card| guest.shell(&format!("cat /sys/bus/pci/devices/{card}/numa_node"));
    let given = [
        format!("enp0s2 virtio_net {UPLINK_DEVICE} {}", node(UPLINK_DEVICE)?),
        format!("enp1s0 igb {SRIOV_DEVICE} {}", node(SRIOV_DEVICE)?),
    ];
    same(
        "network.device",
        spec.instances("network.device", "name driver pci_address numa_node"),
        given,
    )
}

/// The kernel finds a controller's namespaces in the background, so they may come late.
fn multipath(published: &Published) -> Result<()> {
    let given = ["nvme0c0n1 1 false pcie QEMU NVMe Ctrl", "nvme0n1 0 false pcie QEMU NVMe Ctrl"];
    let disks = |spec: &Spec| {
        let mut disks = spec.instances("storage.block", "name hidden virtual transport model");
        disks.retain(|disk| disk.starts_with("nvme"));
        disks
    };
    let mut history = published.follow()?;
    history.advance_to(|spec| disks(spec) == given).with_context(|| {
        format!("expected {given:#?}, but it stays at {:#?}", disks(&history.current().spec))
    })
}

fn same<T: PartialEq<U> + Debug, U: Debug>(what: &str, published: T, given: U) -> Result<()> {
    ensure!(published == given, "{what} is {published:?}, but the guest has {given:?}");
    Ok(())
}
