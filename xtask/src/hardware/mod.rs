//! The worker on Debian's kernel in an emulated machine, whose hardware is known and can be changed.

mod given;
mod hotplug;
mod machine;
mod published;
mod worker;

use anyhow::Result;
use nfd_tests::{ControlPlane, NAMESPACE};

use self::published::Published;
use crate::files;
use crate::qemu::{Architecture, Boot, Emulator, Guest};
use crate::step::step;

/// Runs the suite on the architectures that are named, or on all.
pub fn run(names: &[&str]) -> Result<()> {
    let architectures = Architecture::choose(names)?;
    let emulator = Emulator::install()?;
    let workers: Vec<_> =
        architectures.iter().copied().map(worker::build).collect::<Result<_>>()?;
    let plane = ControlPlane::start()?;
    plane.add_namespace(NAMESPACE);
    plane.install_crds()?;

    for (architecture, program) in architectures.into_iter().zip(workers) {
        let node = architecture.debian();
        println!("{node}");
        let (scripts, pod) = (files::folder("hardware"), worker::files(&program, &plane)?);
        let modules = machine::modules(architecture);
        let boot = Boot::assemble(architecture, &emulator, &modules, &[&scripts, pod.path()])?;
        let guest = step("boot", || {
            let hardware = machine::arguments(architecture);
            Guest::start(&emulator, &boot, &hardware, machine::KERNEL_PARAMETERS, plane.port())
        })?;
        let published = Published { api: &plane, node };
        step("the worker publishes from its pod", || worker::start(&guest, &published))
            .and_then(|()| given::check(&guest, &published))
            .and_then(|()| hotplug::check(&guest, &published))
            .inspect_err(|_| {
                let kernel = guest.shell("dmesg | tail -n 30").unwrap_or_default();
                eprintln!("{}\n{kernel}", guest.console());
            })?;
    }
    Ok(())
}
