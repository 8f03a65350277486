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
    cause: Cause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Cause {
    Form,
    Limit,
    Other,
}

impl Error {
    /// The byte offset in the template of what went wrong, unless it is the template as a whole.
    pub fn position(&self) -> Option<usize> {
        self.position
    }

    /// Whether a name, a type or a number of arguments is wrong, so that other values in the same
    /// elements would not help.
    pub fn is_of_form(&self) -> bool {
        self.cause == Cause::Form
    }

    /// Whether the template passed one of its limits.
    pub fn is_over_limit(&self) -> bool {
        self.cause == Cause::Limit
    }
}

pub(crate) type Result<T> = std::result::Result<T, Fault>;

/// An error on its way up. Boxed, so that results stay small in deep recursion.
#[derive(Debug)]
pub(crate) struct Fault(Box<Error>);

impl Fault {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Error { message: message.to_string(), position: None, cause: Cause::Other }))
    }

    /// See [`Error::is_of_form`].
    pub(crate) fn of_form(self) -> Self {
        self.of_form_if(true)
    }

    pub(crate) fn of_form_if(mut self, is_so: bool) -> Self {
        if is_so {
            self.0.cause = Cause::Form;
        }
        self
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
        let Error { mut message, position, cause } = *self.0;
        if message.len() > MAX_MESSAGE_BYTES {
            message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
            message.push('…');
        }
        if let Some(position) = position {
            let line = 1 + source.bytes().take(position).filter(|b| *b == b'\n').count();
            message = format!("line {line}: {message}");
        }
        Error { message, position, cause }
    }
}

impl From<Limit> for Fault {
    fn from(limit: Limit) -> Self {
        let mut fault = Self::new(limit);
        fault.0.cause = Cause::Limit;
        fault
    }
}

/// A [`Fault`] from a format string.
macro_rules! fault {
    ($($format:tt)*) => { $crate::error::Fault::new(format_args!($($format)*)) };
}
pub(crate) use fault;
