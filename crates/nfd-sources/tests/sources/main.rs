//! The sources, on host trees that the tests lay out.

mod changes;
mod docs;
mod facts;
mod failures;
mod snapshots;
mod tree;
