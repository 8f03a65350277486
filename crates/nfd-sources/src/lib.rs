//! Reads the hardware and system features of a Linux host: the running machine, a copy of one in a
//! folder, or a snapshot.
//!
//! A [`Host`] says where the files are, and a [`Scanner`] runs one source on it. Finding nothing is
//! not an error, and what fails to read keeps its last good answer.
//!
//! ```
//! use nfd_sources::{Config, Host, Scanner, SourceName};
//!
//! let (host, config) = (Host::detect()?, Config::default());
//! let mut kernel = Scanner::new(SourceName::Kernel, &host, "node-1").unwrap();
//! for error in kernel.scan(&config).errors {
//!     eprintln!("{error}");
//! }
//!
//! let release = kernel.features().attributes["kernel.version"].get("full").unwrap();
//! assert_eq!(kernel.labels(&config)["feature.node.kubernetes.io/kernel-version.full"], release);
//! # Ok::<(), nfd_sources::Error>(())
//! ```

mod catalog;
mod config;
mod cpuid;
mod descriptor;
mod error;
mod expiry;
mod host;
mod name;
#[cfg(target_os = "linux")]
pub mod notices;
mod scan;
mod scanner;
mod snapshot;
mod sources;
mod values;

pub use catalog::{CATALOG, FeatureInfo, FeatureKind};
pub use config::{Config, CpuConfig, CpuidConfig, FakeConfig, KernelConfig, PciConfig, UsbConfig};
pub use error::Error;
pub use expiry::Expiry;
pub use host::{CONFIG_FILE, CUSTOM_DIR, Entry, FEATURES_DIR, Host, Kind};
pub use name::SourceName;
pub use scan::{Labels, ScanReport};
pub use scanner::Scanner;
pub use snapshot::Snapshot;
pub use sources::local::{FEATURE_FILES_BYTES, published_bytes};
pub use values::Values;

/// The former name of [`ScanReport`].
#[deprecated(note = "renamed to `ScanReport`")]
pub type Report = ScanReport;
