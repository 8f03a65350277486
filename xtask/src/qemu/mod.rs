//! Emulated machines that boot Debian's kernel. They do not need KVM.

mod architecture;
mod boot;
pub mod credentials;
mod emulator;
mod guest;
mod monitor;

pub use architecture::Architecture;
pub use boot::Boot;
pub use emulator::Emulator;
pub use guest::{API_HOST, API_PORT, Guest};
