//! What the processor says about itself: CPUID on x86, the kernel's hwcap words elsewhere.
//!
//! Decoding is a pure function of those registers, so every architecture is tested on any
//! machine, and a recording decodes as the processor did.

mod generations;
mod hwcap;
mod live;
mod processor;
mod recording;
mod registers;
mod x86;
mod x86_flags;

pub(crate) use generations::microarchitectures;
pub(crate) use live::dump;
use processor::UNKNOWN_VENDOR;
pub(crate) use processor::{Arch, Processor, label_safe};
pub(crate) use recording::DumpError;

/// Every name that a processor's vendor is given.
pub(crate) fn vendor_names() -> impl Iterator<Item = &'static str> {
    let x86 = x86::VENDORS.into_iter().map(|(name, _)| name);
    x86.chain(hwcap::IMPLEMENTERS.into_iter().map(|(_, name)| name)).chain([UNKNOWN_VENDOR])
}

impl Processor {
    /// Asks the processor that runs this program.
    pub(crate) fn live() -> Self {
        live::record().decode()
    }

    /// Decodes the output of `cpuid -r -1`, or of [`dump`].
    pub(crate) fn replay(text: &str) -> Result<Self, DumpError> {
        Ok(text.parse::<recording::Recording>()?.decode())
    }
}

#[cfg(test)]
mod tests;
