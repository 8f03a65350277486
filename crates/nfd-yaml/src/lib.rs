//! Reads YAML and JSON as Kubernetes does, with positions, warnings and limits.
//!
//! [`Yaml`] is a parsed file. Any [`Node`] of it knows where it was written and can be read into a
//! serde type.
//!
//! ```
//! #[derive(serde::Deserialize, Default)]
//! #[serde(default, rename_all = "camelCase")]
//! struct Config {
//!     no_publish: bool,
//!     classes: Vec<String>,
//! }
//!
//! let yaml = nfd_yaml::Yaml::parse("worker.conf", "noPublish: yes\nclasses: [0300]\nclases: []")?;
//! let read = yaml.read::<Config>()?;
//! assert!(read.value.no_publish);
//! assert_eq!(read.value.classes, ["0300"]);
//! assert_eq!(
//!     read.warnings[1].to_string(),
//!     "worker.conf:3: clases: unknown key, ignored; did you mean `classes`?"
//! );
//! # Ok::<(), nfd_yaml::Error>(())
//! ```
//!
//! # How values are read
//!
//! | Written | Wanted | Result |
//! |---|---|---|
//! | a key in another letter case | struct | the field |
//! | `y`, `yes`, `on`, `n`, `no`, `off` | boolean | `true`, `false` |
//! | the same, also as a key | string | `"true"`, `"false"` |
//! | `0300`, `1.10` | string | the same spelling |
//! | `0300`, `0x10`, `1_000`, `1e3` | number | 192, 16, 1000, 1000 |
//! | `null` | list, map, `Option` | empty, even if the field has another default |
//! | `null` | any other field | as if the key were absent |
//! | `null` | an item or a map's value | `""`, `0` or `false` |
//! | one key twice, or before a `<<` that has it too | | the later one |
//!
//! A type that takes anything (`deserialize_any`) gets a number only if that prints as it was
//! written, and otherwise the spelling as a string. An untagged enum that fits no number or boolean
//! is offered their text. serde hides the fields of flattened structs and of structs inside
//! untagged enums from a format, so those match in exact case only and give no warnings.

mod build;
mod de;
mod duration;
mod kind;
mod report;
mod scalar;
mod storage;
mod text;
mod tree;

pub use de::{Reading, read_layers};
pub use duration::{Duration, DurationError};
pub use kind::Kind;
pub use report::{Error, ErrorKind, Location, Warning, WarningKind};
pub use tree::{Node, Yaml};

/// The largest file that [`Yaml::parse`] and [`Yaml::open`] take: ample for what people write.
pub const MAX_BYTES: usize = 8 << 20;

/// The largest file that [`Yaml::from_reader`] can be asked to take, for lists of cluster objects.
pub const MAX_DUMP_BYTES: usize = 256 << 20;

/// How deep lists and maps may nest, aliases included.
pub const MAX_DEPTH: usize = 100;

/// How much aliases may add to a file. Each value counts as its text and 32 bytes more.
const MAX_ALIAS_BYTES: usize = 8 << 20;

/// How many warnings one reading reports.
const MAX_WARNINGS: usize = 1000;
