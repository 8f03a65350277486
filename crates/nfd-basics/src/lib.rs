//! What several crates need that do not depend on each other: Go's durations and a bounded cache.
//!
//! This crate exists to serve Node Feature Discovery's own crates.
//! It is not meant for embedding.
//!
//! ```
//! use nfd_basics::duration;
//!
//! assert_eq!(duration::parse("90s").map(duration::format).as_deref(), Ok("1m30s"));
//! ```

mod cache;
pub mod duration;

pub use cache::BoundedCache;
