//! Nodes as busy kubelets keep them.

use nfd_features::AttributeSet;
use nfd_policy::names::{NFD_NS, without_prefix};
use serde_json::{Value, json};

/// The name of the node with this number.
pub fn node_name(index: usize) -> String {
    format!("ip-10-{}-{}-{}.compute.internal", index >> 16, (index >> 8) & 255, index & 255)
}

/// A Node of about 11 KiB that has got these labels from NFD.
pub fn node(index: usize, labels: &AttributeSet) -> Value {
    let (name, zone) = (node_name(index), format!("north-1{}", ["a", "b", "c"][index % 3]));
    let resources = json!({"cpu": "96", "memory": "384Gi", "pods": "250", "hugepages-2Mi": "0"});
    let conditions = ["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map(|kind| {
        json!({
            "type": kind,
            "status": if kind == "Ready" { "True" } else { "False" },
            "lastHeartbeatTime": "2026-01-01T00:00:00Z",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
            "reason": format!("KubeletReports{kind}"),
        })
    });
    // A kubelet lists its 50 largest images.
    let images = (0..50).map(|number| {
        let image = format!("images.example.com/platform/service-{number}");
        let names = [format!("{image}@sha256:{:064x}", index + number), format!("{image}:2.4.0")];
        json!({"names": names, "sizeBytes": 900_000_000 - number})
    });
    let mut node = json!({
        "metadata": {
            "name": name,
            "uid": format!("00000000-0000-4000-8000-{index:012x}"),
            "labels": {
                "kubernetes.io/arch": "amd64",
                "kubernetes.io/hostname": name,
                "kubernetes.io/os": "linux",
                "topology.kubernetes.io/region": "north-1",
                "topology.kubernetes.io/zone": zone,
            },
            "annotations": {
                "csi.volume.kubernetes.io/nodeid": format!(r#"{{"disk.example.com":"i-{index:017x}"}}"#),
                "volumes.kubernetes.io/controller-managed-attach-detach": "true",
            },
        },
        "spec": {"providerID": format!("cloud:///{zone}/i-{index:017x}")},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "conditions": conditions,
            "addresses": [{"type": "Hostname", "address": name}],
            "nodeInfo": {"machineID": format!("{index:032x}"), "kubeletVersion": "v1.34.3"},
            "images": images.collect::<Value>(),
        },
    });
    let metadata = &mut node["metadata"];
    labels.iter().for_each(|(name, value)| metadata["labels"][name] = value.into());
    if !labels.is_empty() {
        let mut names: Vec<_> = labels.iter().map(|(name, _)| without_prefix(name)).collect();
        names.sort_unstable();
        metadata["annotations"][format!("{NFD_NS}/feature-labels")] = names.join(",").into();
    }
    node
}
