//! Notices that a host may have changed.
//!
//! Each kind is a non-blocking file descriptor: wait until it is readable, with any runtime or
//! none, then `drain` it.

mod file;
mod folders;
mod inotify;
mod uevents;

pub use file::FileWatch;
pub use folders::{FolderChange, FolderWatch};
pub use uevents::Uevents;
