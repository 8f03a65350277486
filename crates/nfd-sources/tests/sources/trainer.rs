//! A GPU server, with its devices at their real paths in sysfs.

use crate::tree::Tree;

pub const ROOT_PORT: &str = "sys/devices/pci0000:40/0000:40:01.0";
pub const SWITCH: &str = "sys/devices/pci0000:40/0000:40:01.0/0000:41:00.0";
pub const GPU_PORT: &str = "sys/devices/pci0000:40/0000:40:01.0/0000:41:00.0/0000:42:00.0";
pub const GPU: &str = "sys/devices/pci0000:40/0000:40:01.0/0000:41:00.0/0000:42:00.0/0000:43:00.0";
pub const NIC_PORT: &str = "sys/devices/pci0000:40/0000:40:01.0/0000:41:00.0/0000:42:01.0";
pub const NIC: &str = "sys/devices/pci0000:40/0000:40:01.0/0000:41:00.0/0000:42:01.0/0000:44:00.0";
pub const NVME: &str = "sys/devices/pci0000:00/0000:00:02.0/0000:01:00.0";
pub const SUBSYSTEM: &str = "sys/devices/virtual/nvme-subsystem/nvme-subsys0";

impl Tree {
    /// A GPU and an RDMA card with one virtual function behind a switch, and a multipath NVMe disk.
    pub fn trainer() -> Self {
        let tree = Self::server();
        for folder in ["sys/bus/pci", "sys/class/net", "sys/block"] {
            tree.remove(folder);
        }
        let virtual_function = format!("{NIC_PORT}/0000:44:00.2");
        for bridge in [ROOT_PORT, SWITCH, GPU_PORT, NIC_PORT, "sys/devices/pci0000:00/0000:00:02.0"]
        {
            tree.plug(bridge, "060400", 16);
        }
        tree.plug(GPU, "038000", 16);
        tree.plug(NIC, "020700", 16);
        tree.plug(&virtual_function, "020700", 0);
        tree.plug(NVME, "010802", 4);
        tree.put(&format!(
            "{GPU}/mem_info_vram_total = 68702699520
{NIC}/driver -> ../../../../../../bus/pci/drivers/mlx5_core
{virtual_function}/physfn -> ../0000:44:00.0
{NIC}/net/ib0/mtu = 4092
{NIC}/net/ib0/device -> ../../../0000:44:00.0
{NVME}/nvme/nvme0/transport = pcie
{NVME}/nvme/nvme0/model = Acme 4000\x20\x20
{NVME}/nvme/nvme0/serial = SECRET
{SUBSYSTEM}/model = Acme 4000\x20\x20
{SUBSYSTEM}/nvme0 -> ../../../pci0000:00/0000:00:02.0/0000:01:00.0/nvme/nvme0
sys/module/amdgpu/version = 6.8.5
sys/firmware/devicetree/base/model = Acme Board 5\0
sys/firmware/devicetree/base/compatible = acme,board-5\0acme,soc\0
cpuid.txt = arm64: hwcap=0x0 hwcap2=0x0 midr=0x410fd4f1"
        ));
        tree.list_in("sys/class/net", &format!("{NIC}/net/ib0"));
        tree.add_rdma(NIC, "mlx5_0");
        tree.add_disk(&format!("{NVME}/nvme/nvme0/nvme0c0n1"), "../../nvme0", 1);
        tree.add_disk(&format!("{SUBSYSTEM}/nvme0n1"), "../../nvme-subsys0", 0);
        tree
    }

    /// Links to a device from one of the kernel's lists.
    pub fn list_in(&self, list: &str, device: &str) {
        let name = device.rsplit('/').next().unwrap_or_default();
        let up = "../".repeat(list.matches('/').count());
        self.put(&format!("{list}/{name} -> {up}{}", &device["sys/".len()..]));
    }

    /// Adds a PCI function on NUMA node 1 whose link runs at its full width.
    pub fn plug(&self, path: &str, class: &str, lanes: u8) {
        for id in ["vendor", "device", "subsystem_vendor", "subsystem_device"] {
            self.put(&format!("{path}/{id} = 0xfff0"));
        }
        self.put(&format!(
            "{path}/class = 0x{class}\n{path}/numa_node = 1\n{path}/power/runtime_status = active\n\
             {path}/current_link_width = {lanes}\n{path}/max_link_width = {lanes}\n\
             {path}/current_link_speed = SECRET\n{path}/max_link_speed = 32.0 GT/s PCIe"
        ));
        self.list_in("sys/bus/pci/devices", path);
    }

    pub fn add_rdma(&self, card: &str, name: &str) {
        let path = format!("{card}/infiniband/{name}");
        let address = card.rsplit('/').next().unwrap_or_default();
        self.put(&format!(
            "{path}/device -> ../../../{address}\n{path}/fw_ver = 28.39.1002\n\
             {path}/node_guid = SECRET\n{path}/ports/1/state = 4: ACTIVE\n\
             {path}/ports/1/rate = 400 Gb/sec (4X NDR)\n{path}/ports/1/link_layer = InfiniBand"
        ));
        self.list_in("sys/class/infiniband", &path);
    }

    pub fn add_disk(&self, path: &str, device: &str, hidden: u8) {
        self.put(&format!(
            "{path}/device -> {device}\n{path}/hidden = {hidden}\n{path}/removable = 0"
        ));
        self.list_in("sys/block", path);
    }
}
