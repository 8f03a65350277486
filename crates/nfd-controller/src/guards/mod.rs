//! The two guards. Each counts nodes, and remembers what it let through and what it holds.

mod eviction;
mod hold;
mod key;
mod loss;
mod memory;
mod scope;
#[cfg(test)]
mod tests;

pub(crate) use self::eviction::{Census, Eviction, EvictionGuard, EvictionKind};
pub(crate) use self::key::Key;
pub(crate) use self::loss::{Claim, Claimant, Holder, Loss, LossGuard, Losses, MassLoss, Standing};
pub(crate) use self::memory::{Memory, StoredHit, StoredHold};
pub(crate) use self::scope::Scope;
