//! One attempt at a reading, what makes it fail, and what it learns for the next.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fmt;
use std::mem::{Discriminant, discriminant};

use serde::de::{Expected, Unexpected};

use crate::tree::Identity;
use crate::{Location, MAX_WARNINGS, Node, Warning, WarningKind, text};

/// A struct's visitor type, and the name of one of its fields.
pub(super) type Field = (&'static str, &'static str);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Lesson {
    /// This field has no empty value, so a null there counts as absent.
    SkipNull(Field),
    /// This type asks for anything, but takes numbers and booleans only as text.
    WantsText(&'static str),
}

#[derive(Default)]
pub(super) struct Attempt {
    pub(super) lessons: HashSet<Lesson>,
    pub(super) learned: Cell<Option<Lesson>>,
    /// How many numbers and booleans went to types that asked for anything.
    pub(super) guesses: Cell<usize>,
    pub(super) warnings: RefCell<Vec<Warning>>,
    /// Aliases lead to one node many times.
    pub(super) warned: RefCell<HashSet<(Identity, Discriminant<WarningKind>)>>,
}

impl Attempt {
    pub(super) fn warn(&self, node: Node<'_>, kind: impl FnOnce() -> WarningKind) {
        let mut warnings = self.warnings.borrow_mut();
        if warnings.len() < MAX_WARNINGS {
            let kind = kind();
            if self.warned.borrow_mut().insert((node.identity(), discriminant(&kind))) {
                warnings.push(Warning { location: node.location(), kind });
            }
        }
    }

    pub(super) fn warn_duplicate(&self, loser: Node<'_>, winner: Node<'_>) {
        self.warn(loser, || WarningKind::DuplicateKey { winning_line: winner.line() });
    }
}

/// An error on its way up, which gets its location from the first node that it passes.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Fault {
    pub(super) message: String,
    pub(super) location: Option<Box<Location>>,
}

impl Fault {
    pub(super) fn expected(wanted: impl fmt::Display, found: Unexpected<'_>) -> Self {
        let found = match found {
            Unexpected::Unit | Unexpected::Option => "nothing".to_owned(),
            Unexpected::Seq => "a list".to_owned(),
            Unexpected::Map => "a map".to_owned(),
            Unexpected::Str(string) => format!("the string {:?}", text::shorten(string)),
            other => other.to_string(),
        };
        serde::de::Error::custom(format_args!("expected {wanted}, found {found}"))
    }
}

impl serde::de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { message: message.to_string(), location: None }
    }

    fn invalid_type(found: Unexpected<'_>, wanted: &dyn Expected) -> Self {
        Self::expected(wanted, found)
    }

    fn invalid_value(found: Unexpected<'_>, wanted: &dyn Expected) -> Self {
        Self::expected(wanted, found)
    }

    fn unknown_variant(found: &str, known: &'static [&'static str]) -> Self {
        Self::expected(format_args!("one of {}", known.join(", ")), Unexpected::Str(found))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format_args!("expected a value for the key `{field}`"))
    }
}
