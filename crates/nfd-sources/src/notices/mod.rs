//! Notices that a host may have changed.
//!
//! Each kind is a non-blocking file descriptor: wait until it is readable, with any runtime or
//! none, then `drain` it.

mod folders;
mod uevents;

pub use folders::{FolderChange, FolderWatch};
pub(crate) use uevents::Uevent;
pub use uevents::Uevents;
