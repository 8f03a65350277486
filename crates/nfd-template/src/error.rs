//! Errors, and their place in the template.

use std::fmt;

use crate::limits::Limit;

/// Messages quote the template's values, which may be huge, and end up in logs and Events.
const MAX_MESSAGE_BYTES: usize = 300;

/// Why a template could not be parsed or rendered.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    position: Option<usize>,
}

impl Error {
    /// The byte offset in the template of what went wrong, unless it is the template as a whole.
    pub fn position(&self) -> Option<usize> {
        self.position
    }
}

pub(crate) type Result<T> = std::result::Result<T, Fault>;

/// An error on its way up. Boxed, so that results stay small in deep recursion.
#[derive(Debug)]
pub(crate) struct Fault(Box<Error>);

impl Fault {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Error { message: message.to_string(), position: None }))
    }

    /// Sets the position, unless an inner construct has.
    pub(crate) fn at(mut self, position: usize) -> Self {
        self.0.position.get_or_insert(position);
        self
    }

    pub(crate) fn within(mut self, function: &str) -> Self {
        self.0.message = format!("{function}: {}", self.0.message);
        self
    }

    pub(crate) fn into_error(self, source: &str) -> Error {
        let Error { mut message, position } = *self.0;
        if message.len() > MAX_MESSAGE_BYTES {
            message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
            message.push('…');
        }
        if let Some(position) = position {
            let line = 1 + source.bytes().take(position).filter(|b| *b == b'\n').count();
            message = format!("line {line}: {message}");
        }
        Error { message, position }
    }
}

impl From<Limit> for Fault {
    fn from(limit: Limit) -> Self {
        Self::new(limit)
    }
}

/// A [`Fault`] from a format string.
macro_rules! fault {
    ($($format:tt)*) => { $crate::error::Fault::new(format_args!($($format)*)) };
}
pub(crate) use fault;
