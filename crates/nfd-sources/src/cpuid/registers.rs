//! What the CPUID instruction takes and gives.

/// A leaf and its subleaf.
pub(super) type Leaf = (u32, u32);

/// One answer, indexed by [`EAX`] to [`EDX`].
pub(super) type Registers = [u32; 4];

pub(super) const EAX: usize = 0;
pub(super) const EBX: usize = 1;
pub(super) const ECX: usize = 2;
pub(super) const EDX: usize = 3;

/// The first extended leaf. Like leaf 0, it tells the last leaf of its range.
pub(super) const EXTENDED: u32 = 0x8000_0000;
