//! The kinds of value in a file.

/// What a [`Node`](crate::Node) is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// `null`, `~` or nothing.
    Null,
    /// An unquoted `true`, `yes`, `off` and so on.
    Bool,
    /// An unquoted number.
    Number,
    /// Any other scalar.
    String,
    /// A sequence.
    List,
    /// A mapping.
    Map,
}
