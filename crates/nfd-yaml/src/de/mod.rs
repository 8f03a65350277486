//! Reading nodes into serde types.
//!
//! serde does not tell a format what a field's type is until its key has been handed over, nor what
//! an untagged enum would accept. So a reading that trips over either notes a `Lesson` about that
//! *type* and starts again. There are at most as many attempts as the target has fields and types.

mod access;
mod attempt;
mod value;

use std::collections::HashSet;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use self::attempt::Attempt;
use self::value::Value;
use crate::{Error, ErrorKind, MAX_WARNINGS, Node, Warning, WarningKind, Yaml};

/// A value, and what was odd about the text it came from.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reading<T> {
    /// What was read.
    pub value: T,
    /// At most 1,000, in the order of the text.
    pub warnings: Vec<Warning>,
}

impl Yaml {
    /// Reads the first document, and warns if there are more.
    pub fn read<T: DeserializeOwned>(&self) -> Result<Reading<T>, Error> {
        read_layers(&[self])
    }
}

impl Node<'_> {
    /// Reads this node and all below it.
    pub fn read<T: DeserializeOwned>(self) -> Result<Reading<T>, Error> {
        read(self, &[])
    }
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

fn read<T: DeserializeOwned>(top: Node<'_>, below: &[Node<'_>]) -> Result<Reading<T>, Error> {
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
