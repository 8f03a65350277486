//! Nodes that are emulated machines, for where Docker may not run privileged containers.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use nfd_tests::{ControlPlane, NODES, Scratch, items, output};
use serde_json::json;

use super::nodes::{Nodes, patiently};
use crate::images::node;
use crate::qemu::credentials::{authority, token};
use crate::qemu::{API_HOST, API_PORT, Architecture, Boot, Emulator, Guest};
use crate::{docker, files};

const NAMES: [&str; 2] = ["node-1", "node-2"];

pub struct Guests<'a> {
    running: RefCell<BTreeMap<String, Guest>>,
    plane: &'a ControlPlane,
    emulator: Emulator,
    boot: Boot,
    disks: Scratch,
}

impl<'a> Guests<'a> {
    /// Returns when every node is ready, and has Docker's `image`.
    pub fn start(plane: &'a ControlPlane, image: &str) -> Result<Self> {
        let emulator = Emulator::install()?;
        let boot = Boot::assemble(
            Architecture::of_this_machine()?,
            &emulator,
            "virtio_blk crc32c_generic ext4",
            &[&files::folder("guest-node/initramfs")],
        )?;
        let guests =
            Self { running: RefCell::default(), plane, emulator, boot, disks: Scratch::new()? };
        let root = guests.disks.path().join("root");
        guests.lay_out(&root, image)?;
        for name in NAMES {
            let mut mke2fs = guests.emulator.mke2fs();
            mke2fs.args(["-t", "ext4", "-d"]).arg(&root);
            output(mke2fs.arg(guests.disks.path().join(name)).arg("4G"))?;
            guests.power_on(name)?;
        }
        fs::remove_dir_all(root)?;
        for name in NAMES {
            patiently(&format!("{name} is ready"), || guests.is_ready(name))
                .with_context(|| guests.logs())?;
        }
        Ok(guests)
    }

    fn lay_out(&self, root: &Path, image: &str) -> Result<()> {
        node::unpack(root)?;
        docker::save(image, &node::preloaded(root, "nfd")?)?;
        for folder in ["boot", "usr/lib/modules"] {
            files::copy(&self.boot.kernel.folder.join(folder), &root.join(folder))?;
        }
        files::copy(&files::folder("guest-node/disk"), root)?;

        let kubeconfig = json!({
            "current-context": "node",
            "contexts": [{"name": "node", "context": {"cluster": "node", "user": "node"}}],
            "clusters": [{"name": "node", "cluster": {
                "server": format!("https://{API_HOST}:{API_PORT}"),
                "certificate-authority": "ca.crt",
            }}],
            "users": [{"name": "node", "user": {"token": token(&self.plane.admin_kubeconfig())?}}],
        });
        let folder = root.join("etc/kubernetes");
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("ca.crt"), authority(self.plane)?)?;
        Ok(fs::write(folder.join("kubelet.conf"), kubeconfig.to_string())?)
    }

    fn is_ready(&self, name: &str) -> bool {
        let node = self.plane.find(&format!("{NODES}/{name}")).unwrap_or_default();
        let mut conditions = items(&node["status"]["conditions"]).iter();
        conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
    }
}

impl Nodes for Guests<'_> {
    fn shell(&self, node: &str, script: &str) -> Result<String> {
        let running = self.running.borrow();
        running.get(node).with_context(|| format!("{node} is off"))?.shell(script)
    }

    fn cut_power(&self, node: &str) -> Result<()> {
        self.running.borrow_mut().remove(node).with_context(|| format!("{node} is off")).map(drop)
    }

    fn power_on(&self, node: &str) -> Result<()> {
        // Vector instructions are slow to emulate.
        let machine = match self.boot.kernel.architecture {
            Architecture::Amd64 => "q35 -cpu Nehalem",
            Architecture::Arm64 => "virt -cpu cortex-a72",
        };
        let disk = self.disks.path().join(node);
        let disk = format!("if=none,id=root,format=raw,cache=unsafe,file={}", disk.display());
        // The second CPU is for the Guaranteed pod.
        let hardware = format!(
            "-machine {machine} -accel tcg,thread=single -smp 2 -m 2G -device virtio-blk-pci,addr=4,drive=root"
        );
        let hardware: Vec<_> = hardware.split(' ').chain(["-drive", &disk]).collect();
        // Go reads the clock all the time, and every other clock is an emulated device.
        let parameters = format!("hostname={node} tsc=reliable init_on_alloc=0");
        let guest =
            Guest::start(&self.emulator, &self.boot, &hardware, &parameters, self.plane.port())?;
        self.running.borrow_mut().insert(node.to_owned(), guest);
        Ok(())
    }

    fn logs(&self) -> String {
        let script = "journalctl --no-pager --lines=30; tail -v -n 20 /var/log/pods/*/*/*.log || :";
        let running = self.running.borrow();
        let logs = running.iter().map(|(name, guest)| {
            let log = guest.shell(script).unwrap_or_else(|_| guest.console());
            format!("---- {name} ----\n{log}\n")
        });
        logs.collect()
    }
}
