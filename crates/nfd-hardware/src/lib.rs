//! The machine behind a node's features: its devices, and how it differs from another.
//!
//! This crate exists to serve Node Feature Discovery's own master and command-line tools.
//! It is not meant for embedding.
//!
//! All of it is pure. What a worker does not report is unknown, and never taken for lost.
//!
//! ```
//! use nfd_features::{Features, InstanceSet};
//! use nfd_hardware::{Summary, differences};
//!
//! let with_gpus = |addresses: &[&str]| {
//!     let gpu = |at| [("class", "0302"), ("vendor", "10de"), ("device", "2330"), ("address", at)];
//!     let gpus: InstanceSet = addresses.iter().copied().map(gpu).collect();
//!     Features { instances: [("pci.device".into(), gpus)].into(), ..Features::default() }
//! };
//! let (before, after) = (with_gpus(&["01:00.0", "02:00.0"]), with_gpus(&["01:00.0"]));
//!
//! assert_eq!(Summary::of(&before).accelerators[0].to_string(), "2 × 10de:2330");
//! assert_eq!(differences(&before, &after)[0].subject, "accelerator 02:00.0");
//! ```

mod classify;
mod compare;
mod device;
mod facts;
mod kind;
mod names;
mod news;
mod outliers;
mod pairing;
mod profile;
mod summary;
mod units;

pub use compare::{Difference, differences, other_differences};
pub use facts::describes_machine;
pub use names::PCI;
pub use news::{Baseline, News, Reason};
pub use outliers::{Outlier, outliers};
pub use summary::{Cards, DiskCount, ModelCount, Summary, Totals};
pub use units::{disk_size, memory_size};
