//! What the worker of a made-up GPU server reports.

use nfd_tests::{ControlPlane, FEATURES};
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub struct Server<'a> {
    pub product: &'a str,
    pub bios: &'a str,
    pub kernel: &'a str,
    pub gpus: usize,
    /// Of the first GPU's link, which should have 16.
    pub lanes: u8,
    pub firmware: &'a str,
}

pub const TRAINER: Server<'_> = Server {
    product: "Acme T8",
    bios: "2.1",
    kernel: "6.8.0-45",
    gpus: 8,
    lanes: 16,
    firmware: "28.39.1002",
};

impl Server<'_> {
    pub fn spec(&self) -> Value {
        let gpus = (0..self.gpus).map(|number| {
            let lanes = if number == 0 { self.lanes } else { 16 };
            json!({
                "address": format!("0000:{}:00.0", 11 + number),
                "class": "0302", "vendor": "10de", "device": "2330",
                "vendor_name": "NVIDIA Corporation", "device_name": "GH100 [H100]",
                "link_width": lanes.to_string(), "link_degraded": (lanes < 16).to_string(),
            })
        });
        let nic = json!({
            "address": "0000:20:00.0", "class": "0207", "vendor": "15b3", "device": "1021",
            "vendor_name": "Mellanox Technologies", "device_name": "MT2910 Family [ConnectX-7]",
        });
        let port =
            json!({"name": "mlx5_0", "port": "1", "state": "ACTIVE", "firmware": self.firmware});
        let disk =
            |name, model| json!({"name": name, "model": model, "size_bytes": "3840755982336"});
        let instances = |all: Vec<Value>| json!({"elements": Vec::from_iter(all.iter().map(|one| json!({"attributes": one})))});
        json!({"features": {
            "instances": {
                "pci.device": instances(gpus.chain([nic]).collect()),
                "network.rdma": instances(vec![port]),
                "storage.block": instances(vec![disk("nvme0n1", "A"), disk("nvme1n1", "B")]),
            },
            "attributes": {
                "cpu.model": {"elements": {"name": "AMD EPYC 9654"}},
                "cpu.topology": {"elements": {"socket_count": "2", "thread_count": "384"}},
                "memory.size": {"elements": {"total_bytes": "1622000000000"}},
                "kernel.version": {"elements": {"full": self.kernel}},
                "system.dmiid": {"elements": {"product_name": self.product, "bios_version": self.bios}},
            },
        }})
    }

    /// Adds a Node with the label `pool`, and this report of it.
    pub fn add(&self, cluster: &ControlPlane, name: &str, pool: &str) {
        cluster.add_node(name);
        cluster.patch_node(name, json!({"metadata": {"labels": {"pool": pool}}}));
        cluster.add_features(name, self.spec());
    }

    pub fn report(&self, cluster: &ControlPlane, name: &str) {
        cluster.patch(&format!("{FEATURES}/{name}"), json!({"spec": self.spec()}));
    }
}
