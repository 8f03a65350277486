//! Hardware that comes and goes while the worker runs.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::given::topology;
use super::machine::{DISK_BYTES, SRIOV_DEVICE};
use super::published::{Published, Spec};
use crate::qemu::{Architecture, Guest};
use crate::step::step;

/// From when the guest's kernel shows a device until the API server has it.
const LIMIT: Duration = Duration::from_secs(2);

const INTERFACE: &str = "an interface";

/// The part of the features that a step is about, as lines.
type View = fn(&Spec) -> Vec<String>;

struct Bench<'a> {
    guest: &'a Guest,
    published: &'a Published<'a>,
    /// Judged last, so that a busy machine hides no other fault.
    slowest: Cell<Duration>,
}

pub fn check(guest: &Guest, published: &Published) -> Result<()> {
    let bench = Bench { guest, published, slowest: Cell::default() };
    step("a USB stick comes and goes", || bench.usb())?;
    step("an NVMe disk comes and goes", || bench.nvme())?;
    step("a network card comes and goes", || bench.network_card())?;
    step("virtual functions come and go", || bench.virtual_functions())?;
    step("a CPU comes and goes", || match guest.architecture {
        Architecture::Amd64 => bench.cpu_in_the_empty_socket(),
        Architecture::Arm64 => bench.cpu_switched_on(),
    })?;
    step("a module comes and goes", || bench.module())?;
    step("each was published in time", || {
        let slowest = bench.slowest.get();
        ensure!(slowest <= LIMIT, "one took {slowest:.2?}, and the limit is {LIMIT:?}");
        Ok(())
    })
}

impl Bench<'_> {
    fn usb(&self) -> Result<()> {
        let guest = self.guest;
        guest.add_medium("stick", DISK_BYTES)?;
        let plug = || {
            guest.plug(
                json!({"driver": "usb-storage", "id": "stick", "drive": "stick", "serial": "stick-1"}),
            )?;
            guest.until("grep -x 08 /sys/bus/usb/devices/*/bInterfaceClass")
        };
        let view: View = |spec| spec.instances("usb.device", "class vendor device serial");
        self.comes_and_goes(view, &["08 46f4 0001 stick-1"], plug, || guest.pull("stick"))
    }

    fn nvme(&self) -> Result<()> {
        let guest = self.guest;
        guest.add_medium("disk", DISK_BYTES)?;
        let plug = || {
            guest.plug(
                json!({"driver": "nvme", "id": "disk", "bus": "slot2", "drive": "disk", "serial": "1"}),
            )?;
            guest.until("ls /sys/block/nvme0n1/queue")
        };
        let view: View = |spec| {
            [cards(spec), spec.instances("storage.block", "name rotational size_bytes")].concat()
        };
        let new = ["0000:02:00.0 1b36 0010 nvme", &format!("nvme0n1 0 {DISK_BYTES}")];
        self.comes_and_goes(view, &new, plug, || guest.pull("disk"))
    }

    fn network_card(&self) -> Result<()> {
        let guest = self.guest;
        let plug = || {
            guest.plug(json!({"driver": "e1000e", "id": "card", "bus": "slot3", "romfile": ""}))?;
            guest.until("ls /sys/class/net/enp3s0")
        };
        let view: View = |spec| [cards(spec), interfaces(spec)].concat();
        let new = ["0000:03:00.0 8086 10d3 e1000e", INTERFACE];
        self.comes_and_goes(view, &new, plug, || {
            self.renamed(&["enp0s2", "enp1s0", "enp3s0"])?;
            guest.pull("card")
        })
    }

    fn virtual_functions(&self) -> Result<()> {
        let guest = self.guest;
        let set = |count: u8| {
            guest.shell(&format!("echo {count} >/sys/bus/pci/devices/{SRIOV_DEVICE}/sriov_numvfs"))
        };
        let plug = || {
            set(2)?;
            guest.until("ls /sys/class/net/enp1s0v0 /sys/class/net/enp1s0v1")
        };
        let view: View = |spec| {
            let label = "network-sriov.configured";
            let label = Vec::from_iter(spec.has_label(label).then(|| label.to_owned()));
            [cards(spec), interfaces(spec), label].concat()
        };
        let new = [
            "0000:01:10.0 8086 10ca igbvf",
            "0000:01:10.2 8086 10ca igbvf",
            INTERFACE,
            INTERFACE,
            "network-sriov.configured",
        ];
        self.comes_and_goes(view, &new, plug, || {
            self.renamed(&["enp0s2", "enp1s0", "enp1s0v0", "enp1s0v1"])?;
            set(0).map(drop)
        })
    }

    /// An interface is born as eth0 or the like, and a pod hears nothing when udev renames it.
    /// So its name may follow later, but it must never be listed under both.
    fn renamed(&self, names: &[&str]) -> Result<()> {
        let view: View = |spec| spec.instances("network.device", "name");
        let listed = self.first(view, |listed| listed == names || listed.len() != names.len())?;
        ensure!(listed == names, "the interfaces {names:?} are listed as {listed:?}");
        Ok(())
    }

    /// The kernel takes QEMU for real hardware, where it ignores a socket that is empty at boot.
    fn cpu_in_the_empty_socket(&self) -> Result<()> {
        self.guest.pull("cpu")?;
        self.guest.until("test ! -e /sys/devices/system/cpu/cpu1")?;
        let driver = "Haswell-v2-x86_64-cpu";
        self.guest.plug(
            json!({"driver": driver, "id": "cpu", "socket-id": 1, "core-id": 0, "thread-id": 0}),
        )?;
        self.guest.until("ls /sys/devices/system/cpu/cpu1/online")?;
        self.switch_second_cpu(true)?;
        self.appears(cpus, &["2 2 2 false".into()])?;
        self.guest.pull("cpu")?;
        self.becomes(cpus, &["1 1 1 false".into()])
    }

    /// QEMU cannot add a CPU to a running arm64 machine.
    fn cpu_switched_on(&self) -> Result<()> {
        self.switch_second_cpu(true)?;
        self.appears(cpus, &["1 2 2 false".into()])?;
        self.switch_second_cpu(false)?;
        self.becomes(cpus, &["1 1 1 false".into()])
    }

    fn switch_second_cpu(&self, is_online: bool) -> Result<()> {
        let file = "/sys/devices/system/cpu/cpu1/online";
        self.guest.shell(&format!("echo {} >{file}", u8::from(is_online))).map(drop)
    }

    fn module(&self) -> Result<()> {
        let view: View = |spec| {
            let features = ["kernel.enabledmodule", "kernel.loadedmodule"].into_iter();
            features.filter(|it| spec.has_flag(it, "dummy")).map(str::to_owned).collect()
        };
        self.comes_and_goes(
            view,
            &["kernel.enabledmodule", "kernel.loadedmodule"],
            || self.guest.shell("/usr/sbin/modprobe dummy numdummies=0"),
            || self.guest.shell("rmmod dummy").map(drop),
        )
    }

    /// `plug` returns when the kernel has the device. The view has to gain exactly the `new` lines,
    /// and after `pull` has to be as it was.
    fn comes_and_goes(
        &self,
        view: View,
        new: &[&str],
        plug: impl FnOnce() -> Result<String>,
        pull: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let before = sorted(view(&self.published.read()?));
        let new = new.iter().map(|line| (*line).to_owned());
        let after = sorted(before.iter().cloned().chain(new).collect());
        plug()?;
        self.appears(view, &after)?;
        pull()?;
        self.becomes(view, &before)
    }

    fn appears(&self, view: View, expected: &[String]) -> Result<()> {
        let start = Instant::now();
        let mut previous = Vec::new();
        let found = self.first(view, |lines| {
            let is_expected = lines == expected;
            if !is_expected {
                previous = lines.to_vec();
            }
            is_expected
        });
        found.with_context(|| format!("expected {expected:#?}"))?;
        let time = start.elapsed();
        if time > LIMIT {
            println!("    until then it was {previous:#?}");
        }
        println!("    published after {time:.2?}");
        self.slowest.set(self.slowest.get().max(time));
        Ok(())
    }

    fn becomes(&self, view: View, expected: &[String]) -> Result<()> {
        let found = self.first(view, |lines| lines == expected);
        found.with_context(|| format!("expected {expected:#?}")).map(drop)
    }

    /// The view of the first version from now on that is `wanted`.
    fn first(&self, view: View, mut wanted: impl FnMut(&[String]) -> bool) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for version in self.published.versions()? {
            lines = sorted(view(&version?));
            if wanted(&lines) {
                return Ok(lines);
            }
        }
        bail!("the NodeFeature stays at {lines:#?}")
    }
}

fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

fn cpus(spec: &Spec) -> Vec<String> {
    vec![topology(spec)]
}

fn cards(spec: &Spec) -> Vec<String> {
    spec.instances("pci.device", "address vendor device driver")
}

fn interfaces(spec: &Spec) -> Vec<String> {
    vec![INTERFACE.to_owned(); spec.instances("network.device", "name").len()]
}
