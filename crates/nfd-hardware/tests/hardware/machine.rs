//! A machine's features, in a form that tests can edit.

use std::collections::BTreeMap;

use nfd_features::Features;

pub const GPU: &str = "0000:13:00.0";
pub const NIC: &str = "0000:20:00.0";

const INSTANCE_FEATURES: [&str; 6] = [
    "network.device",
    "network.rdma",
    "network.virtual",
    "pci.device",
    "storage.block",
    "usb.device",
];

/// What only our workers' newer releases report.
pub const NEWER: &str = "kernel.moduleversion network.rdma pci_address model transport hidden \
                         link_width link_degraded virtual_function";
/// What upstream's lack besides.
pub const OURS: &str = "address driver vendor_name device_name size_bytes virtual memory.size";

pub type Record = BTreeMap<String, String>;

/// An attribute feature has one record.
#[derive(Clone, Debug, Default)]
pub struct Machine(pub BTreeMap<String, Vec<Record>>);

/// Reads `a=1, b=2`.
fn record(pairs: &str) -> Record {
    let pairs = pairs.split(", ").filter_map(|pair| pair.split_once('='));
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn is_called(record: &Record, name: &str) -> bool {
    ["address", "name"].iter().any(|key| record.get(*key).is_some_and(|own| own == name))
}

impl Machine {
    /// Eight GPUs, an RDMA card with a virtual function, and a multipath NVMe disk.
    pub fn trainer() -> Self {
        let link = "link_width=16, link_degraded=false, virtual_function=false";
        let mut machine = Self::default();
        for bus in 11..=18 {
            let names = "vendor_name=NVIDIA Corporation, device_name=GH100 [H100]";
            let ids = "class=0302, vendor=10de, device=2330, driver=nvidia";
            let gpu = format!("address=0000:{bus}:00.0, {ids}, {names}, {link}");
            machine = machine.with("pci.device", &gpu);
        }
        let nic = "class=0207, vendor=15b3, driver=mlx5_core";
        let disk = "size_bytes=3840755982336, model=Acme 4000, transport=pcie, virtual=false";
        machine
            .with("pci.device", "address=0000:00:00.0, class=0600, vendor=8086, device=09a2")
            .with("pci.device", "address=0000:02:00.0, class=0300, vendor=1a03, device=2000")
            .with("pci.device", "address=0000:05:00.0, class=0680, vendor=10de, device=22a3")
            .with("pci.device", &format!("address={NIC}, {nic}, device=1021, {link}"))
            .with("pci.device", &format!("address=0000:20:00.2, {nic}, device=101e, virtual_function=true"))
            .with("network.device", &format!("name=ib0, pci_address={NIC}, operstate=up, speed=400000, mtu=4092"))
            .with("network.device", "name=ib0v0, pci_address=0000:20:00.2, operstate=up")
            .with("network.rdma", &format!("name=mlx5_0, port=1, pci_address={NIC}, state=ACTIVE, speed=400000, firmware=28.39"))
            .with("pci.device", "address=0000:06:00.0, class=0108, vendor=144d, device=a80a")
            .with("network.virtual", "name=cali1, operstate=up")
            .with("storage.block", &format!("name=nvme0c0n1, hidden=1, {disk}"))
            .with("storage.block", &format!("name=nvme0n1, hidden=0, {disk}"))
            .with("storage.block", "name=loop0, virtual=true, size_bytes=4096")
            .with("usb.device", "class=09, serial=1")
            .with("cpu.model", "name=Acme 9000, vendor_id=Intel, family=6, id=143")
            .with("cpu.topology", "socket_count=2, thread_count=224")
            .with("memory.size", "total_bytes=2163000000000")
            .with("kernel.version", "full=6.8.0-45")
            .with("kernel.cmdline", "iommu=pt")
            .with("kernel.config", "PREEMPT=y")
            .with("kernel.moduleversion", "nvidia=550.54, zswap=6.8.0-45")
            .with("system.dmiid", "sys_vendor=Acme, product_name=T8, bios_version=2.1")
    }

    /// Adds an instance, or sets attributes.
    pub fn with(mut self, feature: &str, pairs: &str) -> Self {
        let records = self.0.entry(feature.into()).or_default();
        match records.first_mut() {
            Some(attributes) if !INSTANCE_FEATURES.contains(&feature) => {
                attributes.extend(record(pairs))
            }
            _ => records.push(record(pairs)),
        }
        self
    }

    /// Changes the device of this address or name. An empty value removes the attribute.
    pub fn set(mut self, name: &str, pairs: &str) -> Self {
        let device = self.0.values_mut().flatten().find(|one| is_called(one, name)).expect(name);
        device.extend(record(pairs));
        device.retain(|_, value| !value.is_empty());
        self
    }

    /// Removes the device of this address or name.
    pub fn without(mut self, name: &str) -> Self {
        assert!(self.0.values().flatten().any(|one| is_called(one, name)), "{name}");
        self.0.values_mut().for_each(|records| records.retain(|one| !is_called(one, name)));
        self
    }

    /// As a worker reports it that knows none of these features and attributes.
    pub fn lacking(mut self, names: &str) -> Self {
        for name in names.split_whitespace() {
            self.0.remove(name);
            self.0.values_mut().flatten().for_each(|record| drop(record.remove(name)));
        }
        self
    }

    pub fn features(&self) -> Features {
        let mut features = Features::default();
        for (name, records) in &self.0 {
            if INSTANCE_FEATURES.contains(&name.as_str()) {
                features.instances.insert(name.as_str().into(), records.iter().collect());
            } else {
                let set = records.iter().flatten().collect();
                features.attributes.insert(name.as_str().into(), set);
            }
        }
        features
    }
}
