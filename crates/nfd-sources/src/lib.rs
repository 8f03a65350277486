//! Reads a Linux host: the running machine, a copy of one in a folder, or a snapshot.
#![allow(dead_code, unused_imports)]

mod cpuid;
mod error;
mod host;
mod name;
pub mod notices;

pub use error::Error;
pub use host::{CONFIG_FILE, CUSTOM_DIR, Entry, FEATURES_DIR, Host, Kind};
pub use name::SourceName;
