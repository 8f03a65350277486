//! A running guest, and what can be done in it and to it.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, bail, ensure};
use nfd_tests::{PATIENCE, Process, Scratch};
use serde_json::{Value, json};

use super::monitor::Monitor;
use super::{Architecture, Boot, Emulator};

/// Where a guest finds the API server, as its Service would be. It can reach nothing else.
pub const API_HOST: &str = "10.0.0.1";
pub const API_PORT: u16 = 443;

/// What every guest has: a network card, and a port for commands.
const DEVICES: &str = "\
    -nodefaults -display none -no-reboot -serial stdio
    -device virtio-net-pci,addr=2,netdev=uplink,romfile=
    -device virtio-serial-pci,addr=3 -device virtserialport,chardev=shell,nr=1
    -chardev socket,id=shell,path=shell,server=on,wait=off -qmp unix:monitor,server=on,wait=off";

/// It is switched off on drop.
pub struct Guest {
    pub architecture: Architecture,
    shell: RefCell<BufReader<UnixStream>>,
    monitor: RefCell<Monitor>,
    qemu: Process,
    _files: Scratch,
}

impl Guest {
    /// Returns once it has booted. `hardware` is QEMU's arguments, `parameters` are the kernel's,
    /// and `api_port` is the API server's on this machine's loopback.
    pub fn start(
        emulator: &Emulator,
        boot: &Boot,
        hardware: &[&str],
        parameters: &str,
        api_port: u16,
    ) -> Result<Self> {
        let architecture = boot.kernel.architecture;
        let console = match architecture {
            Architecture::Amd64 => "ttyS0",
            Architecture::Arm64 => "ttyAMA0",
        };
        let parameters = format!("console={console} quiet panic=-1 mitigations=off {parameters}");
        let files = Scratch::new()?;
        std::os::unix::fs::symlink(emulator.busybox(), files.path().join("nc"))?;
        let relay = format!("guestfwd=tcp:{API_HOST}:{API_PORT}-cmd:./nc 127.0.0.1 {api_port}");

        let mut qemu = emulator.qemu(architecture);
        qemu.current_dir(files.path()).args(hardware).args(DEVICES.split_whitespace());
        qemu.arg("-kernel").arg(boot.kernel.image()).arg("-initrd").arg(&boot.initramfs);
        qemu.args(["-append", &parameters, "-netdev"]);
        qemu.arg(format!("user,id=uplink,net=10.0.0.0/24,ipv6=off,restrict=on,{relay}"));
        let qemu = Process::spawn(qemu, files.path())?;

        let connect = |name: &str| -> Result<UnixStream> {
            let mut socket = None;
            qemu.until_up(|| {
                socket = UnixStream::connect(files.path().join(name)).ok();
                socket.is_some()
            })?;
            let socket = socket.context("QEMU has no socket")?;
            socket.set_read_timeout(Some(2 * PATIENCE))?;
            Ok(socket)
        };
        let shell = RefCell::new(BufReader::new(connect("shell")?));
        let monitor = RefCell::new(Monitor::new(connect("monitor")?).with_context(|| qemu.log())?);
        let guest = Self { architecture, shell, monitor, qemu, _files: files };
        guest.answer().with_context(|| guest.console())?;
        Ok(guest)
    }

    /// Runs one line as root, and returns what it prints.
    pub fn shell(&self, script: &str) -> Result<String> {
        ensure!(!script.contains('\n'), "a script has to be one line: {script}");
        self.shell.borrow().get_ref().write_all(format!("{script}\n").as_bytes())?;
        self.answer().with_context(|| format!("in the guest: {script}"))
    }

    /// Waits until a shell's condition holds, and returns what it printed then.
    pub fn until(&self, condition: &str) -> Result<String> {
        self.shell(&format!(
            "tries=0; until found=$({condition} 2>&1); do [ $((tries += 1)) -lt 400 ]; sleep 0.05; done; echo \"$found\""
        ))
    }

    /// Attaches a device that is described as for QEMU's `device_add`.
    pub fn plug(&self, device: Value) -> Result<()> {
        self.monitor.borrow_mut().execute("device_add", device)
    }

    pub fn pull(&self, id: &str) -> Result<()> {
        self.monitor.borrow_mut().execute("device_del", json!({"id": id}))
    }

    /// Makes an empty medium for a disk that is yet to be plugged.
    pub fn add_medium(&self, name: &str, size: u64) -> Result<()> {
        let medium =
            json!({"driver": "null-co", "node-name": name, "size": size, "read-zeroes": true});
        self.monitor.borrow_mut().execute("blockdev-add", medium)
    }

    /// All that QEMU, the kernel and the worker have printed.
    pub fn console(&self) -> String {
        format!("---- the guest's console ----\n{}", self.qemu.log())
    }

    fn answer(&self) -> Result<String> {
        let mut printed = String::new();
        for line in (&mut *self.shell.borrow_mut()).lines() {
            let line = line.context("the guest does not answer")?;
            match line.strip_prefix("#exit ") {
                Some("0") => return Ok(printed.trim().to_owned()),
                Some(status) => bail!("it ended with {status}: {printed}"),
                None => printed += &format!("{line}\n"),
            }
        }
        bail!("the guest has stopped")
    }
}
