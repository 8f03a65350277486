//! A generated fleet, as the JSON that an API server stores and sends.
//!
//! The fleet runs four kernels on six kinds of machine, and a NodeFeature's spec is about 170 KiB.
//! All of it follows from a node's number, so every run measures the same bytes.

mod machines;
mod nodes;
mod reading;
mod rules;

pub use machines::{Machines, WORKER_LABEL};
pub use nodes::{node, node_name};
pub use reading::{read, read_each};
pub use rules::{fleet_wide_rule, rule_objects};

/// How many bytes a reader gets at a time: the most that one TLS record holds.
pub const CHUNK: usize = 16 * 1024;

/// The pieces of a list of these objects, each made only when it is asked for.
pub fn list(objects: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    let items = objects.into_iter().enumerate();
    let items = items.map(|(index, object)| if index == 0 { object } else { format!(",{object}") });
    let end = r#"],"kind":"List","metadata":{"resourceVersion":"1"}}"#;
    [r#"{"apiVersion":"v1","items":["#.to_owned()].into_iter().chain(items).chain([end.to_owned()])
}

/// A line of a watch. `kind` is `ADDED`, `MODIFIED` or `DELETED`.
pub fn watch_line(kind: &str, object: &str) -> String {
    format!("{{\"type\":\"{kind}\",\"object\":{object}}}\n")
}
