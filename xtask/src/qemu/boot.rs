//! What a guest boots: Debian's kernel, and a whole small system as its initramfs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use nfd_tests::{Scratch, output};

use super::{Architecture, Emulator};
use crate::dist::place;
use crate::files;
use crate::packages::debian::{Setup, System};

const PROGRAMS: &[&str] = &["busybox", "kmod", "libgcc-s1", "udev", "util-linux"];
/// The drivers of the devices that every guest has.
const MODULES: &str = "virtio_pci virtio_console virtio_net";

pub struct Boot {
    pub kernel: Kernel,
    pub initramfs: PathBuf,
    _work: Scratch,
}

impl Boot {
    /// `overlays` are laid over the initramfs, and one of them has the program /start.
    pub fn assemble(
        architecture: Architecture,
        tools: &Emulator,
        modules: &str,
        overlays: &[&Path],
    ) -> Result<Self> {
        let work = Scratch::new()?;
        let root = work.path().join("root");
        files::copy(&unpack("guest", architecture, PROGRAMS)?, &root)?;
        fs::remove_dir_all(root.join("usr/share"))?;
        let kernel = Kernel::unpack(architecture, tools)?;
        kernel.install(&format!("{MODULES} {modules}"), &root, tools)?;
        files::copy(&files::folder("guest"), &root)?;
        overlays.iter().try_for_each(|overlay| files::copy(overlay, &root))?;
        output(Command::new("chmod").args(["-R", "a+rX"]).arg(&root))?;

        let mut pack = Command::new("sh");
        pack.args(["-c", r#"find . | "$0" cpio -o -H newc -R 0:0 >../initramfs"#]);
        output(pack.arg(tools.busybox()).current_dir(root))?;
        Ok(Self { kernel, initramfs: work.path().join("initramfs"), _work: work })
    }
}

pub struct Kernel {
    pub architecture: Architecture,
    /// It has `boot` and `usr/lib/modules`.
    pub folder: PathBuf,
    version: String,
}

impl Kernel {
    pub fn image(&self) -> PathBuf {
        self.folder.join(format!("boot/vmlinuz-{}", self.version))
    }

    fn unpack(architecture: Architecture, tools: &Emulator) -> Result<Self> {
        let package = format!("linux-image-{}", architecture.debian());
        let folder = unpack("kernel", architecture, &[&package])?;
        let modules = fs::read_dir(folder.join("usr/lib/modules"))?.next();
        let modules = modules.context("the kernel's package has no modules")??;
        let version = modules.file_name().to_string_lossy().into_owned();
        // The package's scripts would have run depmod, which writes this file last.
        if !modules.path().join("modules.devname").exists() {
            output(tools.kmod("depmod").arg("--basedir").arg(&folder).arg(&version))?;
        }
        Ok(Self { architecture, folder, version })
    }

    /// Copies its config, its lists, and these modules with all that they need.
    fn install(&self, modules: &str, root: &Path, tools: &Emulator) -> Result<()> {
        let mut modprobe = tools.kmod("modprobe");
        modprobe.args(["--all", "--show-depends", "--config=/dev/null"]);
        modprobe.args(["--set-version", &self.version, "--dirname"]).arg(&self.folder);
        let needed = output(modprobe.args(modules.split_whitespace()))?;
        let needed = needed.lines().filter_map(|line| line.strip_prefix("insmod "));
        let mut files: Vec<_> = needed.map(|file| PathBuf::from(file.trim())).collect();

        files.push(self.folder.join(format!("boot/config-{}", self.version)));
        for entry in fs::read_dir(self.folder.join("lib/modules").join(&self.version))? {
            files.extend(Some(entry?.path()).filter(|list| list.is_file()));
        }
        for file in files {
            let to = place(root, file.strip_prefix(&self.folder)?)?;
            fs::copy(&file, to).with_context(|| format!("cannot copy {}", file.display()))?;
        }
        Ok(())
    }
}

fn unpack(part: &str, architecture: Architecture, packages: &[&str]) -> Result<PathBuf> {
    let name = &format!("{part}-{}", architecture.debian());
    let architecture = Some(architecture.debian());
    System { name, setup: Setup::Extracted, architecture, packages }.folder()
}
