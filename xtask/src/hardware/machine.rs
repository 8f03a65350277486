//! The hardware that a guest is given.

use crate::qemu::Architecture;

/// The interface through which the worker reaches the API server.
pub const UPLINK_DEVICE: &str = "0000:00:02.0";
/// The card that can have virtual functions. The slots' buses are numbered from 1.
pub const SRIOV_DEVICE: &str = "0000:01:00.0";
pub const DISK_BYTES: u64 = 64 << 20;
/// The second CPU stays off: with two running, QEMU at times aborts while the memory map changes.
pub const KERNEL_PARAMETERS: &str =
    "maxcpus=1 init_on_alloc=0 intel_iommu=on hugepagesz=2M hugepages=4";

/// Two NUMA nodes, three slots of which two are free, USB with a keyboard, and an NVMe disk that
/// could have several controllers, which makes Linux use multipath.
const COMMON: &str = "\
    -object memory-backend-ram,id=ram0,size=512M -numa node,nodeid=0,memdev=ram0
    -object memory-backend-ram,id=ram1,size=512M -numa node,nodeid=1,memdev=ram1
    -device qemu-xhci,addr=4 -device usb-kbd,serial=keyboard-1
    -device pcie-root-port,addr=5,id=slot1,chassis=1 -device igb,bus=slot1,romfile=
    -device pcie-root-port,addr=6,id=slot2,chassis=2
    -device pcie-root-port,addr=7,id=slot3,chassis=3
    -device nvme-subsys,id=shared -device nvme,addr=8,id=first,subsys=shared,serial=shared-1
    -blockdev driver=null-co,node-name=zeroes,size=67108864,read-zeroes=on
    -device nvme-ns,bus=first,drive=zeroes";

/// Two CPUs, an IOMMU and an NVDIMM. To be pulled and plugged again, a CPU needs a thread of QEMU's
/// own, and QEMU starts no more of those than there are sockets.
const AMD64: &str = "\
    -machine q35,nvdimm=on -m 1G,slots=1,maxmem=2G -device intel-iommu
    -cpu Haswell-v2,check=off -accel tcg,thread=multi -smp 1,sockets=3,cores=1,threads=1,maxcpus=3
    -device Haswell-v2-x86_64-cpu,id=cpu,socket-id=1,core-id=0,thread-id=0
    -smbios type=1,manufacturer=Example,product=Guest-1
    -object memory-backend-ram,id=persistent,size=128M -device nvdimm,memdev=persistent";

/// Two cores with QEMU's newest extensions, less what is slowest to emulate.
const ARM64: &str = "-machine virt,gic-version=3 -m 1G -cpu max,pauth=off,lpa2=off,sve-max-vq=1 \
    -accel tcg,thread=single -smp 2";

pub fn arguments(architecture: Architecture) -> Vec<&'static str> {
    let own = match architecture {
        Architecture::Amd64 => AMD64,
        Architecture::Arm64 => ARM64,
    };
    [own, COMMON].into_iter().flat_map(str::split_whitespace).collect()
}

/// The drivers of its devices and of those to be plugged, and what the suite loads by hand.
pub fn modules(architecture: Architecture) -> String {
    let own = if architecture == Architecture::Amd64 { "nfit nd_pmem" } else { "" };
    format!("xhci_pci usb_storage nvme e1000e igb igbvf macvlan dummy {own}")
}
