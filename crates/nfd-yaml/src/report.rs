//! Errors and warnings, and where they point.

use std::fmt;
use std::ops::Range;

use crate::{MAX_ALIAS_BYTES, MAX_DEPTH};

/// A place in a file. It prints as `file:line: path`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The name that the file was given.
    pub file: String,
    /// The line, counted from 1, unless the whole file is meant.
    pub line: Option<usize>,
    /// The bytes of [`Yaml::text`](crate::Yaml::text).
    pub span: Range<usize>,
    /// The way from the top of the document, such as `spec.rules[0].name`. It may be empty.
    pub path: String,
}

impl Location {
    pub(crate) fn file(name: &str) -> Self {
        Self { file: name.to_owned(), line: None, span: 0..0, path: String::new() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        if !self.path.is_empty() {
            write!(f, ": {}", self.path)?;
        }
        Ok(())
    }
}

/// Why a file could not be read, and where.
#[derive(Debug, thiserror::Error)]
#[error("{location}: {kind}")]
pub struct Error {
    location: Box<Location>,
    kind: ErrorKind,
    text: Option<Box<str>>,
}

impl Error {
    pub(crate) fn new(location: Location, kind: ErrorKind) -> Self {
        Self { location: Box::new(location), kind, text: None }
    }

    pub(crate) fn with_text(self, text: String) -> Self {
        Self { text: Some(text.into()), ..self }
    }

    /// Where the fault is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// What the fault is. It prints without the location.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    /// The text that the span refers to, when it could be decoded but not parsed.
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// Whether the file does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(&self.kind, ErrorKind::Io(error) if error.kind() == std::io::ErrorKind::NotFound)
    }
}

/// The cause of an [`Error`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The bytes could not be read.
    #[error("cannot be read: {0}")]
    Io(std::io::Error),
    /// The file has more bytes than this limit.
    #[error("the file is larger than the size limit of {} KiB", .0 >> 10)]
    TooLarge(usize),
    /// The bytes are not text.
    #[error("expected text in UTF-8, or in UTF-16 with a byte-order mark; save the file as UTF-8")]
    Encoding,
    /// The text is not YAML or JSON that Kubernetes takes.
    #[error("{0}")]
    Syntax(String),
    /// [`MAX_DEPTH`] is exceeded.
    #[error("lists and maps nest deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
    /// Aliases add too much to the file.
    #[error("aliases expand to more than the limit of {} MiB", MAX_ALIAS_BYTES >> 20)]
    TooManyAliases,
    /// A value is not what its place wants.
    #[error("{0}")]
    Value(String),
}

/// Something that was read, though perhaps not as its author meant.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// The key or value in question.
    pub location: Location,
    /// What is odd about it. It prints without the location.
    pub kind: WarningKind,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.location, self.kind)
    }
}

/// The cause of a [`Warning`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum WarningKind {
    /// A struct has no such field.
    UnknownKey {
        /// The key as written.
        key: String,
        /// The field that is spelled most like it, if one is close.
        nearest: Option<&'static str>,
    },
    /// A key is overridden by another of the same map.
    DuplicateKey {
        /// The line of the key that counts.
        winning_line: usize,
    },
    /// A key matches a field only in another letter case. The API server would drop it.
    KeyCase {
        /// The field's own spelling.
        field: &'static str,
    },
    /// A number or boolean stands where a string is wanted. The API server would refuse or respell it.
    Unquoted {
        /// The value as written.
        written: String,
        /// The string that it was read as.
        read_as: String,
    },
    /// One document is wanted, and this is the second.
    ExtraDocument,
}

impl WarningKind {
    /// Whether the text means just what it says to this reader, and only an API server would object.
    pub fn is_only_spelling(&self) -> bool {
        match self {
            Self::KeyCase { .. } => true,
            Self::Unquoted { written, read_as } => written == read_as,
            _ => false,
        }
    }
}

impl fmt::Display for WarningKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownKey { nearest: None, .. } => f.write_str("unknown key, ignored"),
            Self::UnknownKey { nearest: Some(nearest), .. } => {
                write!(f, "unknown key, ignored; did you mean `{nearest}`?")
            }
            Self::DuplicateKey { winning_line } => {
                write!(f, "duplicate key, overridden by the one on line {winning_line}")
            }
            Self::KeyCase { field } => write!(f, "this key is spelled `{field}`"),
            Self::Unquoted { written, read_as } if written == read_as => {
                write!(f, "a string is wanted; write \"{written}\" in quotes")
            }
            Self::Unquoted { written, read_as } => {
                write!(f, "unquoted {written} reads as \"{read_as}\"; write the string in quotes")
            }
            Self::ExtraDocument => {
                f.write_str("only the first document is read; this one and later ones are ignored")
            }
        }
    }
}
