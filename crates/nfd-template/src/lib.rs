//! Regular expressions and versions that mean what they mean to a Go program.
//!
//! ```
//! use nfd_template::{Regexp, Version};
//!
//! assert!(Regexp::new(r"^[\w-.]+$")?.is_match("5.15.0-91-generic"));
//! assert_eq!(Version::parse("5.15.0-91-generic")?.release(), [5, 15, 0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod regexp;
mod version;

pub use regexp::{Regexp, RegexpError};
pub use version::{Version, VersionError};
