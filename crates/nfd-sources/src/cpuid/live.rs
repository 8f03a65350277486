//! Reading the registers of the processor that runs this program.

use super::recording::Recording;

/// The registers that discovery reads on this machine, as [`Processor::replay`] takes them.
///
/// [`Processor::replay`]: super::Processor::replay
pub(crate) fn dump() -> String {
    record().to_string()
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub(super) fn record() -> Recording {
    use super::x86::{self, XSAVE_STATE};

    let asked = std::cell::RefCell::new(std::collections::BTreeMap::new());
    on_first_cpu(|| {
        x86::decode(&|leaf| {
            *asked.borrow_mut().entry(leaf).or_insert_with(|| {
                let answer = raw_cpuid::native_cpuid::cpuid_count(leaf.0, leaf.1);
                let eax = if leaf == XSAVE_STATE { enabled_state() } else { answer.eax };
                [eax, answer.ebx, answer.ecx, answer.edx]
            })
        });
    });
    Recording::Cpuid(asked.into_inner())
}

/// The low half of XCR0: the register sets that the kernel saves, and programs may therefore use.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[allow(unsafe_code)]
fn enabled_state() -> u32 {
    if !is_x86_feature_detected!("xsave") {
        return 0;
    }
    // SAFETY: XGETBV is valid once the kernel has enabled XSAVE, which was just checked.
    unsafe { std::arch::x86_64::_xgetbv(0) as u32 }
}

/// The cores of a hybrid processor answer differently. Always asking the same one keeps labels
/// from changing with the core that a restart happens to land on.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn on_first_cpu(ask: impl FnOnce()) {
    use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};

    let this_thread = nix::unistd::Pid::from_raw(0);
    let pinned_from = sched_getaffinity(this_thread).ok().filter(|allowed| {
        let mut only = CpuSet::new();
        let first = (0..CpuSet::count()).find(|&cpu| allowed.is_set(cpu) == Ok(true));
        first.is_some_and(|cpu| only.set(cpu).is_ok())
            && sched_setaffinity(this_thread, &only).is_ok()
    });
    ask();
    if let Some(allowed) = pinned_from {
        // Can only fail if all of those CPUs went away, and then the kernel has moved us already.
        let _ = sched_setaffinity(this_thread, &allowed);
    }
}

#[cfg(all(target_os = "linux", not(target_arch = "x86_64")))]
#[allow(unsafe_code)]
pub(super) fn record() -> Recording {
    use nix::libc::{AT_HWCAP, AT_HWCAP2, getauxval};

    use super::Arch;

    /// The libc crate lacks it on some targets. A kernel without it answers 0.
    const AT_HWCAP3: nix::libc::c_ulong = 29;

    let arch = match std::env::consts::ARCH {
        "arm" => Arch::Arm,
        "aarch64" => Arch::Arm64,
        "powerpc64" => Arch::Ppc64le,
        "s390x" => Arch::S390x,
        _ => Arch::Other,
    };
    // SAFETY: getauxval only reads the process's auxiliary vector, and takes any key.
    let words = [AT_HWCAP, AT_HWCAP2, AT_HWCAP3].map(|key| u64::from(unsafe { getauxval(key) }));
    // The first CPU's, not the current one's: big and little cores differ.
    let midr = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1")
        .ok()
        .and_then(|text| u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok());
    Recording::Hwcaps(super::hwcap::Hwcaps { arch, words, midr: midr.unwrap_or(0) })
}

/// No host is live on another system, so nobody asks.
#[cfg(not(target_os = "linux"))]
pub(super) fn record() -> Recording {
    Recording::Cpuid(std::collections::BTreeMap::new())
}
