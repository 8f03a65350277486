//! The kernel's announcements of devices, modules, CPUs and memory.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::sys::socket::{
    AddressFamily, MsgFlags, NetlinkAddr, SockFlag, SockProtocol, SockType, bind, recv, socket,
};

use crate::SourceName::{self, Cpu, Kernel, Memory, Network, Pci, Storage, Usb};

const KERNEL_GROUP: u32 = 1;
const HARDWARE: &[SourceName] = &[Cpu, Kernel, Memory, Network, Pci, Storage, Usb];

/// A subscription to kernel uevents. It needs no capability.
#[derive(Debug)]
pub struct Uevents(OwnedFd);

impl Uevents {
    /// Subscribes.
    pub fn open() -> io::Result<Self> {
        let fd = socket(
            AddressFamily::Netlink,
            SockType::Datagram,
            SockFlag::SOCK_NONBLOCK | SockFlag::SOCK_CLOEXEC,
            SockProtocol::NetlinkKObjectUEvent,
        )?;
        bind(fd.as_raw_fd(), &NetlinkAddr::new(0, KERNEL_GROUP))?;
        Ok(Self(fd))
    }

    /// Takes all waiting events, and tells which sources they concern.
    pub fn drain(&mut self) -> BTreeSet<SourceName> {
        let mut sources = BTreeSet::new();
        let mut message = [0; 4096];
        loop {
            match recv(self.0.as_raw_fd(), &mut message, MsgFlags::empty()) {
                Ok(length) => sources.extend(concerned(&message[..length])),
                // The queue overflowed, so anything may have happened.
                Err(Errno::ENOBUFS) => sources.extend(HARDWARE),
                Err(Errno::EINTR) => {}
                Err(_) => return sources,
            }
        }
    }
}

impl AsRawFd for Uevents {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

fn concerned(message: &[u8]) -> &'static [SourceName] {
    let field = |key: &[u8]| {
        message.split(|&byte| byte == 0).find_map(|pair| pair.strip_prefix(key)).unwrap_or_default()
    };
    let path = field(b"DEVPATH=");
    match field(b"SUBSYSTEM=") {
        // A pod gets no event for the host's interfaces, but does for the devices behind them.
        b"pci" => &[Pci, Network],
        b"usb" => &[Usb, Network],
        b"virtio" | b"auxiliary" => &[Network],
        b"net" if !path.starts_with(b"/devices/virtual/") => &[Network],
        b"block" => &[Storage],
        // The parameters of the KVM modules tell of SEV and TDX.
        b"module" if path.starts_with(b"/module/kvm") => &[Kernel, Cpu],
        b"module" => &[Kernel],
        b"cpu" => &[Cpu],
        b"memory" | b"node" | b"nd" | b"dax" => &[Memory],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixDatagram;

    use super::*;

    #[test]
    fn events_name_the_sources_they_concern() {
        let (kernel, ours) = UnixDatagram::pair().unwrap();
        ours.set_nonblocking(true).unwrap();
        let mut uevents = Uevents(ours.into());
        let cases: [(&str, &str, &[SourceName]); 9] = [
            ("auxiliary", "/devices/pci0000:00/0000:00:01.0/mlx5_core.eth.0", &[Network]),
            ("pci", "/devices/pci0000:00/0000:00:01.0", &[Network, Pci]),
            ("net", "/devices/pci0000:00/0000:00:01.0/net/eth0", &[Network]),
            ("net", "/devices/virtual/net/veth12ab", &[]),
            ("module", "/module/nvidia", &[Kernel]),
            ("module", "/module/kvm_amd", &[Cpu, Kernel]),
            ("block", "/devices/virtual/block/dm-0", &[Storage]),
            ("memory", "/devices/system/memory/memory32", &[Memory]),
            ("pci_bus", "/devices/pci0000:00/pci_bus/0000:00", &[]),
        ];
        for (subsystem, path, sources) in cases {
            let event = format!("add@{path}\0ACTION=add\0DEVPATH={path}\0SUBSYSTEM={subsystem}\0");
            kernel.send(b"\xff\0").unwrap();
            kernel.send(event.as_bytes()).unwrap();
            assert_eq!(uevents.drain(), sources.iter().copied().collect(), "{path}");
        }
    }
}
