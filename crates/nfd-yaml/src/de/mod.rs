//! Reading nodes into serde types.
//!
//! serde does not tell a format what a field's type is until its key has been handed over, nor what
//! an untagged enum would accept. So a reading that trips over either notes a [`Lesson`] about that
//! *type* and starts again. There are at most as many attempts as the target has fields and types.

mod access;
mod value;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;
use std::mem::{Discriminant, discriminant};

use serde::de::{DeserializeOwned, Expected, Unexpected};

use self::value::Value;
use crate::tree::Identity;
use crate::{Error, ErrorKind, Location, MAX_WARNINGS, Node, Warning, WarningKind, Yaml, text};

/// A value, and what was odd about the text it came from.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reading<T> {
    /// What was read.
    pub value: T,
    /// At most 1,000, in the order of the text.
    pub warnings: Vec<Warning>,
}

/// Reads the first document of each file, each over those before it.
///
/// Structs merge field by field, and maps key by key. Lists, scalars and the values of a map are
/// replaced whole. No files at all read as an empty one.
pub fn read_layers<T: DeserializeOwned>(layers: &[&Yaml]) -> Result<Reading<T>, Error> {
    let roots: Vec<_> = layers.iter().filter_map(|yaml| yaml.documents().next()).collect();
    let mut reading = match (roots.split_last(), layers.last()) {
        (Some((top, below)), _) => read(*top, below)?,
        (None, Some(empty)) => read(empty.root(), &[])?,
        (None, None) => return Yaml::parse("defaults", "")?.read(),
    };
    let extra = layers.iter().filter_map(|yaml| yaml.documents().nth(1));
    let kind = WarningKind::ExtraDocument;
    let warn = |node: Node<'_>| Warning { location: node.location(), kind: kind.clone() };
    reading.warnings.extend(extra.map(warn));
    reading.warnings.truncate(MAX_WARNINGS);
    Ok(reading)
}

pub(crate) fn read<T: DeserializeOwned>(
    top: Node<'_>,
    below: &[Node<'_>],
) -> Result<Reading<T>, Error> {
    let mut lessons = HashSet::new();
    loop {
        let attempt = Attempt { lessons, ..Attempt::default() };
        let fault = match (Value { below, ..Value::new(top, &attempt) }).feed(PhantomData) {
            Ok(value) => {
                let mut warnings = attempt.warnings.into_inner();
                warnings
                    .sort_by_cached_key(|one| (one.location.file.clone(), one.location.span.start));
                return Ok(Reading { value, warnings });
            }
            Err(fault) => fault,
        };
        lessons = attempt.lessons;
        if !attempt.learned.get().is_some_and(|lesson| lessons.insert(lesson)) {
            let location = fault.location.map_or_else(|| top.location(), |location| *location);
            return Err(Error::new(location, ErrorKind::Value(fault.message)));
        }
    }
}

/// A struct's visitor type, and the name of one of its fields.
type Field = (&'static str, &'static str);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lesson {
    /// This field has no empty value, so a null there counts as absent.
    SkipNull(Field),
    /// This type asks for anything, but takes numbers and booleans only as text.
    WantsText(&'static str),
}

#[derive(Default)]
struct Attempt {
    lessons: HashSet<Lesson>,
    learned: Cell<Option<Lesson>>,
    /// How many numbers and booleans went to types that asked for anything.
    guesses: Cell<usize>,
    warnings: RefCell<Vec<Warning>>,
    /// Aliases lead to one node many times.
    warned: RefCell<HashSet<(Identity, Discriminant<WarningKind>)>>,
}

impl Attempt {
    fn warn(&self, node: Node<'_>, kind: impl FnOnce() -> WarningKind) {
        let mut warnings = self.warnings.borrow_mut();
        if warnings.len() < MAX_WARNINGS {
            let kind = kind();
            if self.warned.borrow_mut().insert((node.identity(), discriminant(&kind))) {
                warnings.push(Warning { location: node.location(), kind });
            }
        }
    }

    fn warn_duplicate(&self, loser: Node<'_>, winner: Node<'_>) {
        self.warn(loser, || WarningKind::DuplicateKey { winning_line: winner.line() });
    }
}

/// An error on its way up, which gets its location from the first node that it passes.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Fault {
    message: String,
    location: Option<Box<Location>>,
}

impl Fault {
    fn expected(wanted: impl fmt::Display, found: Unexpected<'_>) -> Self {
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
