//! The kernel's announcements of devices, modules, CPUs and memory.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::sys::socket::{
    AddressFamily, MsgFlags, NetlinkAddr, SockFlag, SockProtocol, SockType, bind, recv, socket,
};

use crate::SourceName;
use crate::descriptor::Uevent;

const KERNEL_GROUP: u32 = 1;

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
                Err(Errno::ENOBUFS) => sources.extend(
                    SourceName::all().filter(|source| source.descriptor().is_concerned.is_some()),
                ),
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

fn concerned(message: &[u8]) -> Vec<SourceName> {
    let message = String::from_utf8_lossy(message);
    let field =
        |key| message.split('\0').find_map(|pair| pair.strip_prefix(key)).unwrap_or_default();
    let event = Uevent { subsystem: field("SUBSYSTEM="), path: field("DEVPATH=") };
    let is_concerned =
        |source: &SourceName| source.descriptor().is_concerned.is_some_and(|is| is(event));
    SourceName::all().filter(is_concerned).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixDatagram;

    use super::*;
    use crate::SourceName::{Cpu, Kernel, Memory, Network, Pci, Storage, Usb};

    #[test]
    fn events_name_the_sources_they_concern() {
        let (kernel, ours) = UnixDatagram::pair().unwrap();
        ours.set_nonblocking(true).unwrap();
        let mut uevents = Uevents(ours.into());
        let cases: [(&str, &str, &[SourceName]); 11] = [
            ("auxiliary", "/devices/pci0000:00/0000:00:01.0/mlx5_core.eth.0", &[Network, Pci]),
            ("infiniband", "/devices/pci0000:00/0000:00:01.0/infiniband/mlx5_0", &[Network, Pci]),
            ("usb", "/devices/pci0000:00/0000:00:14.0/usb1/1-1", &[Network, Usb]),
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
