//! The sources, on host trees that the tests lay out.

mod changes;
mod docs;
mod facts;
mod failures;
mod hardware;
mod mounts;
mod snapshots;
mod trainer;
mod tree;
