//! Go's `text/template` with the Sprig functions, as Node Feature Discovery rules use it, and
//! regular expressions and versions that mean what they mean to a Go program.
//!
//! A render depends only on the template and its data, and is bounded in steps, depth and memory.
//!
//! ```
//! use nfd_template::{Data, Regexp, Template, Version};
//!
//! let template = Template::parse("{{ range .pci.device }}pci-{{ upper .vendor }}=true{{ end }}")?;
//! let mut data = Data::default();
//! data.add("pci", "device", [[("vendor", "10de"), ("class", "0302")]]);
//! assert_eq!(template.render(&data)?, "pci-10DE=true");
//!
//! assert!(Regexp::new(r"^[\w-.]+$")?.is_match("5.15.0-91-generic"));
//! assert_eq!(Version::parse("5.15.0-91-generic")?.release(), [5, 15, 0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod ast;
mod branches;
mod collections;
mod context;
mod data;
mod error;
mod eval;
mod format;
mod functions;
mod limits;
mod number;
mod parse;
mod regexp;
mod template;
mod text;
mod time;
mod value;
mod version;

pub use data::Data;
pub use error::Error;
pub use regexp::{LazyRegexp, Regexp, RegexpBudget, RegexpError};
pub use template::Template;
pub use version::{Version, VersionError};
