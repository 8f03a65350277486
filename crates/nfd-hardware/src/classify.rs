//! What counts as an accelerator, a NIC and a disk.

use nfd_features::Attributes;

use crate::kind::{Kind, Role};

const AMAZON: &str = "1d0f";
const GOOGLE: &str = "1ae0";
const MICROSOFT: &str = "1414";
const NVIDIA: &str = "10de";
const VIRTIO: &str = "1af4";

/// Their display controllers are a BMC's or a hypervisor's console, and compute nothing.
const CONSOLE_VENDORS: [&str; 13] = [
    "1013", // Cirrus Logic
    "102b", // Matrox
    "1234", // QEMU
    "126f", // Silicon Motion
    "15ad", // VMware
    "18ca", // XGI
    "19e5", // Huawei
    "1a03", // ASPEED
    "1b36", // QXL
    "80ee", // VirtualBox
    AMAZON, MICROSOFT, VIRTIO,
];
/// A CNI plugin attaches and detaches these Elastic Network Adapters as pods need addresses.
const ELASTIC_ADAPTERS: [&str; 4] = ["0ec2", "1ec2", "ec20", "ec21"];

/// For workers that do not report `virtual`, and for drives that are no disks.
const NO_DISKS: [&str; 10] = ["dm-", "drbd", "fd", "loop", "md", "mtd", "ram", "sr", "zd", "zram"];
const VOLUME_NAMES: [&str; 5] = ["nbd", "rbd", "scini", "vd", "xvd"];
const VOLUME_TRANSPORTS: [&str; 7] = ["fc", "iscsi", "loop", "rdma", "tcp", "usb", "virtio"];
const VOLUME_MODELS: [&str; 9] = [
    "Alibaba Cloud Elastic Block Storage",
    "Amazon Elastic Block Store",
    "BlockVolume",
    "MSFT NVMe Accelerator",
    "PersistentDisk",
    "QEMU HARDDISK",
    "Virtual Disk",
    "Volume",
    "nvme_card-pd",
];

fn is_true(attributes: Attributes<'_>, name: &str) -> bool {
    matches!(attributes.get(name), Some("true" | "1"))
}

/// `None` for bridges, chipset plumbing and all else that nobody schedules by.
pub(crate) fn pci(device: Attributes<'_>) -> Option<(Kind, Role)> {
    let (class, vendor) = (device.get("class")?, device.get("vendor")?);
    let id = device.get("device").unwrap_or_default();
    let (kind, is_on_demand) = match (class.get(..2)?, class, vendor) {
        ("03", ..) if CONSOLE_VENDORS.contains(&vendor) => return None,
        // Google's TPUs and Amazon's Neuron devices have no class that says what they are.
        ("03" | "12", ..) | (_, "0b40", _) | (_, "ff00", GOOGLE) => (Kind::Accelerator, false),
        (_, "0880", AMAZON) if id.starts_with('7') => (Kind::Accelerator, false),
        (_, "0680", NVIDIA) => (Kind::GpuSwitch, false),
        ("02", ..) | (_, "0c06", _) => {
            (Kind::Nic, vendor == AMAZON && ELASTIC_ADAPTERS.contains(&id))
        }
        ("01", ..) => {
            (Kind::StorageController, [AMAZON, GOOGLE, MICROSOFT, VIRTIO].contains(&vendor))
        }
        _ => return None,
    };
    // An older worker does not say, and then the name is the only hint.
    let may_be_virtual = device.get("virtual_function").is_none()
        && device.get("device_name").is_some_and(|name| name.contains("Virtual Function"));
    Some((kind, role(is_true(device, "virtual_function"), is_on_demand || may_be_virtual)))
}

pub(crate) fn disk(device: Attributes<'_>) -> Role {
    let name = device.get("name").unwrap_or_default();
    let is_named = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    // One path to a multipath namespace, as nvme0c0n1 is to nvme0n1.
    let is_path = name.strip_prefix("nvme").is_some_and(|numbers| numbers.contains('c'));
    let is_boot_area = name.starts_with("mmcblk") && name.contains("boot");
    let is_part = is_true(device, "virtual")
        || is_true(device, "hidden")
        || is_path
        || is_boot_area
        || is_named(&NO_DISKS);

    let model = device.get("model").unwrap_or_default();
    let is_volume_model = |known: &&str| {
        model.get(..known.len()).is_some_and(|start| start.eq_ignore_ascii_case(known))
    };
    let is_on_demand = is_true(device, "removable")
        || is_named(&VOLUME_NAMES)
        || device.get("transport").is_some_and(|one| VOLUME_TRANSPORTS.contains(&one))
        || VOLUME_MODELS.iter().any(is_volume_model);
    role(is_part, is_on_demand)
}

fn role(is_part: bool, is_on_demand: bool) -> Role {
    match (is_part, is_on_demand) {
        (true, _) => Role::Part,
        (false, true) => Role::OnDemand,
        (false, false) => Role::Fitted,
    }
}
