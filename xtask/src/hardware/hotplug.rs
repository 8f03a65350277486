//! Hardware that comes and goes while the worker runs.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::given::topology;
use super::machine::{DISK_BYTES, SRIOV_DEVICE};
use super::published::{History, Published, Spec};
use crate::qemu::{Architecture, Guest};
use crate::step::step;

/// From when the guest's kernel shows a device until the API server has it.
const LIMIT: Duration = Duration::from_secs(2);

const INTERFACE: &str = "an interface";

/// The part of the features that a step is about, as lines.
type View = fn(&Spec) -> Vec<String>;

/// Something that is plugged and pulled.
struct Device<'a> {
    /// The address of its PCI function. That has to be listed in time even if its driver is slow.
    card: Option<&'a str>,
    /// A shell's condition that holds once the kernel has all of it.
    is_there: &'a str,
    view: View,
    /// The lines that the view has to gain.
    new: &'a [&'a str],
    /// The names that udev gives to all interfaces, the device's own among them.
    interfaces: &'a [&'a str],
}

const INTERFACES_AT_BOOT: &[&str] = &["enp0s2", "enp1s0"];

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
        let device = Device {
            card: None,
            is_there: "grep -x 08 /sys/bus/usb/devices/*/bInterfaceClass",
            view: |spec| spec.instances("usb.device", "class vendor device serial"),
            new: &["08 46f4 0001 stick-1"],
            interfaces: INTERFACES_AT_BOOT,
        };
        let stick =
            json!({"driver": "usb-storage", "id": "stick", "drive": "stick", "serial": "stick-1"});
        self.comes_and_goes(&device, || guest.plug(stick), || guest.pull("stick"))
    }

    fn nvme(&self) -> Result<()> {
        let guest = self.guest;
        guest.add_medium("disk", DISK_BYTES)?;
        let disk = format!("nvme1n1 0 {DISK_BYTES} pcie 0 0 QEMU NVMe Ctrl");
        let device = Device {
            card: Some("0000:02:00.0"),
            is_there: "ls /sys/block/nvme1n1/queue",
            view: |spec| {
                let names = "name rotational size_bytes transport hidden removable model";
                [cards(spec), spec.instances("storage.block", names)].concat()
            },
            new: &["0000:02:00.0 1b36 0010 nvme false", &disk],
            interfaces: INTERFACES_AT_BOOT,
        };
        let disk =
            json!({"driver": "nvme", "id": "disk", "bus": "slot2", "drive": "disk", "serial": "1"});
        self.comes_and_goes(&device, || guest.plug(disk), || guest.pull("disk"))
    }

    fn network_card(&self) -> Result<()> {
        let device = Device {
            card: Some("0000:03:00.0"),
            is_there: "ls -d /sys/bus/pci/devices/0000:03:00.0/net/*",
            view: |spec| [cards(spec), interfaces(spec)].concat(),
            new: &["0000:03:00.0 8086 10d3 e1000e false", INTERFACE],
            interfaces: &["enp0s2", "enp1s0", "enp3s0"],
        };
        let card = json!({"driver": "e1000e", "id": "card", "bus": "slot3", "romfile": ""});
        self.comes_and_goes(&device, || self.guest.plug(card), || self.guest.pull("card"))
    }

    fn virtual_functions(&self) -> Result<()> {
        let device = Device {
            card: Some("0000:01:10.0"),
            is_there: "ls -d /sys/bus/pci/devices/0000:01:10.0/net/* /sys/bus/pci/devices/0000:01:10.2/net/*",
            view: |spec| {
                let label = "network-sriov.configured";
                let label = Vec::from_iter(spec.has_label(label).then(|| label.to_owned()));
                [cards(spec), interfaces(spec), label].concat()
            },
            new: &[
                "0000:01:10.0 8086 10ca igbvf true",
                "0000:01:10.2 8086 10ca igbvf true",
                INTERFACE,
                INTERFACE,
                "network-sriov.configured",
            ],
            interfaces: &["enp0s2", "enp1s0", "enp1s0v0", "enp1s0v1"],
        };
        let set = |count: u8| {
            let file = format!("/sys/bus/pci/devices/{SRIOV_DEVICE}/sriov_numvfs");
            self.guest.shell(&format!("echo {count} >{file}")).map(drop)
        };
        self.comes_and_goes(&device, || set(2), || set(0))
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
        self.second_cpu("2 2 2 false", || self.guest.pull("cpu"))
    }

    /// QEMU cannot add a CPU to a running arm64 machine.
    fn cpu_switched_on(&self) -> Result<()> {
        self.second_cpu("1 2 2 false", || self.switch_second_cpu(false))
    }

    fn second_cpu(&self, topology: &str, pull: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut history = self.published.follow()?;
        self.switch_second_cpu(true)?;
        self.appears(&mut history, Instant::now(), cpus, &[topology.into()])?;
        pull()?;
        becomes(&mut history, cpus, &["1 1 1 false".into()])
    }

    fn switch_second_cpu(&self, is_online: bool) -> Result<()> {
        let file = "/sys/devices/system/cpu/cpu1/online";
        self.guest.shell(&format!("echo {} >{file}", u8::from(is_online))).map(drop)
    }

    fn module(&self) -> Result<()> {
        let device = Device {
            card: None,
            is_there: "ls /sys/module/dummy",
            view: |spec| {
                let features = ["kernel.enabledmodule", "kernel.loadedmodule"].into_iter();
                features.filter(|it| spec.has_flag(it, "dummy")).map(str::to_owned).collect()
            },
            new: &["kernel.enabledmodule", "kernel.loadedmodule"],
            interfaces: INTERFACES_AT_BOOT,
        };
        self.comes_and_goes(
            &device,
            || self.guest.shell("/usr/sbin/modprobe dummy numdummies=0").map(drop),
            || self.guest.shell("rmmod dummy").map(drop),
        )
    }

    /// One watch, opened before the plug, sees every version until the view is as it was.
    fn comes_and_goes(
        &self,
        device: &Device,
        plug: impl FnOnce() -> Result<()>,
        pull: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut history = self.published.follow()?;
        let before = sorted((device.view)(&history.current().spec));
        let new = device.new.iter().map(|line| (*line).to_owned());
        let after = sorted(before.iter().cloned().chain(new).collect());

        plug()?;
        let when = |condition: &str| self.guest.until(condition).map(|_| Instant::now());
        let card_came = device.card.map(|card| when(&format!("ls -d /sys/bus/pci/devices/{card}")));
        let all_came = when(device.is_there)?;
        if let Some((card, came)) = device.card.zip(card_came) {
            let is_listed = |spec: &Spec| cards(spec).iter().any(|line| line.starts_with(card));
            history.advance_to(is_listed).with_context(|| format!("{card} is not listed"))?;
            self.note_delay(card, came?, &history);
        }
        self.appears(&mut history, all_came, device.view, &after)?;

        // An interface is born as eth0 or the like, and a pod hears nothing when udev renames it.
        // So its name may follow later, but it must never be listed under both.
        let names: Vec<_> = device.interfaces.iter().map(|name| (*name).to_owned()).collect();
        becomes(&mut history, interface_names, &names)?;
        pull()?;
        becomes(&mut history, device.view, &before)?;
        for listed in history.seen.iter().map(|version| interface_names(&version.spec)) {
            ensure!(
                listed.len() <= names.len(),
                "the interfaces {names:?} were listed as {listed:?}"
            );
        }
        Ok(())
    }

    fn appears(
        &self,
        history: &mut History,
        since: Instant,
        view: View,
        expected: &[String],
    ) -> Result<()> {
        becomes(history, view, expected)?;
        self.note_delay("all of it", since, history);
        Ok(())
    }

    fn note_delay(&self, what: &str, since: Instant, history: &History) {
        let delay = history.current().arrived.saturating_duration_since(since);
        println!("    {what} was published after {delay:.2?}");
        self.slowest.set(self.slowest.get().max(delay));
    }
}

fn becomes(history: &mut History, view: View, expected: &[String]) -> Result<()> {
    history.advance_to(|spec| sorted(view(spec)) == expected).with_context(|| {
        format!("expected {expected:#?}, but it stays at {:#?}", view(&history.current().spec))
    })
}

fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

fn cpus(spec: &Spec) -> Vec<String> {
    vec![topology(spec)]
}

fn cards(spec: &Spec) -> Vec<String> {
    spec.instances("pci.device", "address vendor device driver virtual_function")
}

fn interfaces(spec: &Spec) -> Vec<String> {
    vec![INTERFACE.to_owned(); interface_names(spec).len()]
}

fn interface_names(spec: &Spec) -> Vec<String> {
    spec.instances("network.device", "name")
}
