//! QEMU and the programs around it, run from Debian's packages without installing them.
//!
//! The QEMU of many distributions is too old to emulate SR-IOV.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::architecture::Architecture;
use crate::packages::debian::{Setup, System};

const SYSTEM: System = System {
    name: "emulator",
    setup: Setup::Extracted,
    architecture: None,
    packages: &[
        "busybox-static",
        "e2fsprogs",
        "kmod",
        "liblzma5",
        "qemu-system-arm",
        "qemu-system-x86",
    ],
};

pub struct Emulator {
    root: PathBuf,
    libraries: PathBuf,
    loader: PathBuf,
}

impl Emulator {
    pub fn install() -> Result<Self> {
        let host = Architecture::of_this_machine()?;
        let root = SYSTEM.folder()?;
        let libraries = root.join(format!("usr/lib/{}-linux-gnu", host.gnu()));
        let loader = libraries.join(match host {
            Architecture::Amd64 => "ld-linux-x86-64.so.2",
            Architecture::Arm64 => "ld-linux-aarch64.so.1",
        });
        Ok(Self { root, libraries, loader })
    }

    pub fn qemu(&self, guest: Architecture) -> Command {
        let name = format!("qemu-system-{}", guest.gnu());
        let mut qemu = self.command(&format!("bin/{name}"), &name);
        qemu.env("QEMU_MODULE_DIR", self.libraries.join("qemu"));
        for firmware in ["usr/share/qemu", "usr/share/seabios"] {
            qemu.arg("-L").arg(self.root.join(firmware));
        }
        qemu
    }

    /// `tool` is depmod, modprobe or the like.
    pub fn kmod(&self, tool: &str) -> Command {
        self.command("bin/kmod", tool)
    }

    pub fn mke2fs(&self) -> Command {
        let mut mke2fs = self.command("sbin/mke2fs", "mke2fs");
        mke2fs.env("MKE2FS_CONFIG", self.root.join("etc/mke2fs.conf"));
        mke2fs
    }

    pub fn busybox(&self) -> PathBuf {
        self.root.join("usr/bin/busybox")
    }

    /// With the packages' own C library, which may be newer than this machine's.
    fn command(&self, program: &str, called: &str) -> Command {
        let mut loader = Command::new(&self.loader);
        loader.arg("--library-path").arg(&self.libraries).args(["--argv0", called]);
        loader.arg(self.root.join("usr").join(program));
        loader
    }
}
