//! One thing that is wrong with a file, and where.

use std::fmt;
use std::ops::Range;

use nfd_yaml::{ErrorKind, Location, Warning, WarningKind, Yaml};
use serde::Serialize;

/// How much of a line is kept on each side of a fault's start. Compact JSON is all one line.
const CONTEXT_BYTES: usize = 160;
/// Messages quote the input, which may be of any length.
const MESSAGE_BYTES: usize = 600;

/// How bad a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Severity {
    /// It works, but probably not as it was meant to.
    Warning,
    /// The API server or the master would refuse it, or it cannot work.
    Error,
}

macro_rules! checks {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// The kind of a finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        #[non_exhaustive]
        pub enum Check {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl Check {
            /// The name that reports use.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

checks! {
    /// The text is not YAML or JSON, or is over a limit.
    Syntax = "syntax",
    /// A value has the wrong type, or one that is required is missing.
    Schema = "schema",
    /// A key is no field.
    UnknownField = "unknown-field",
    /// A number or boolean stands where a string is wanted.
    Unquoted = "unquoted",
    /// A key or an object appears twice.
    Duplicate = "duplicate",
    /// An object's `apiVersion`, `kind` or name is not one that the master would see.
    Object = "object",
    /// An operator, its operands or their number are wrong.
    Expression = "expression",
    /// A template does not parse, or cannot run.
    Template = "template",
    /// The master would reject a label, annotation, extended resource or taint.
    Output = "output",
    /// A test gives the same answer on every node.
    NeverMatches = "never-matches",
    /// A PCI or USB id is not in the form that nodes report.
    DeviceId = "device-id",
    /// A rule taints every node.
    TaintsAll = "taints-all",
    /// No built-in source has the feature or element.
    UnknownFeature = "unknown-feature",
    /// A rule reads what only a later rule sets.
    RuleOrder = "rule-order",
    /// Two rules give one name different values.
    Conflict = "conflict",
    /// Rules need more steps, outputs or regexps than they may have.
    Budget = "budget",
}

/// The source line of a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct Excerpt {
    /// The line, or the part of a very long one around the fault.
    pub text: String,
    /// The bytes of `text` that are at fault.
    #[serde(skip)]
    pub span: Range<usize>,
}

impl Excerpt {
    fn new(text: &str, span: &Range<usize>) -> Self {
        const LINE_ENDS: [char; 2] = ['\n', '\r'];
        let at = text.floor_char_boundary(span.start);
        let before = &text[text.floor_char_boundary(at.saturating_sub(CONTEXT_BYTES))..at];
        let after = &text[at..text.floor_char_boundary(at + CONTEXT_BYTES)];
        let before = before.rsplit(LINE_ENDS).next().unwrap_or_default();
        let after = after.split(LINE_ENDS).next().unwrap_or_default();
        let marked = after[..after.floor_char_boundary(span.len())].trim_end();
        Self { text: [before, after].concat(), span: before.len()..before.len() + marked.len() }
    }
}

/// One thing that is wrong. It prints as `file:line: message; help`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How bad it is.
    pub severity: Severity,
    /// Its kind.
    pub check: Check,
    /// The file's name.
    pub file: String,
    /// The line, counted from 1, unless the whole file is meant.
    pub line: Option<usize>,
    /// The name of the object that it is in, if known.
    pub object: Option<String>,
    /// The name of the rule that it is in, if any.
    pub rule: Option<String>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: String,
    /// The source line.
    pub source: Option<Excerpt>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}; {}", self.file, self.message, self.help)
    }
}

/// A finding that has no place yet.
pub(crate) struct Fault {
    severity: Severity,
    check: Check,
    message: String,
    help: String,
}

pub(crate) fn error(check: Check, message: impl fmt::Display, help: impl fmt::Display) -> Fault {
    Fault { severity: Severity::Error, check, message: clip(message), help: clip(help) }
}

pub(crate) fn warning(check: Check, message: impl fmt::Display, help: impl fmt::Display) -> Fault {
    Fault { severity: Severity::Warning, ..error(check, message, help) }
}

pub(crate) fn clip(text: impl fmt::Display) -> String {
    let mut text = text.to_string();
    if text.len() > MESSAGE_BYTES {
        text.truncate(text.floor_char_boundary(MESSAGE_BYTES));
        text.push('…');
    }
    text
}

impl Fault {
    /// The fault of a whole file.
    pub(crate) fn of_file(self, file: &str) -> Finding {
        let (Self { severity, check, message, help }, file) = (self, file.to_owned());
        let (line, object, rule, source) = Default::default();
        Finding { severity, check, file, line, object, rule, message, help, source }
    }

    /// Places the fault in a file's text, if that could be decoded.
    pub(crate) fn at(self, location: &Location, text: Option<&str>) -> Finding {
        let Self { severity, check, message, help } = self;
        let source = location.line.and(text).map(|text| Excerpt::new(text, &location.span));
        let (file, line) = (location.file.clone(), location.line);
        Finding { severity, check, file, line, object: None, rule: None, message, help, source }
    }
}

impl Finding {
    /// From a failure to parse a file, or to read a part of the parsed `yaml`.
    pub(crate) fn unreadable(cause: &nfd_yaml::Error, yaml: Option<&Yaml>) -> Self {
        let (location, kind) = (cause.location(), cause.kind());
        let fault = match kind {
            ErrorKind::Value(message) => {
                let help = if message.starts_with("expected a list") {
                    "write a list, such as [\"a\", \"b\"], or start each item with `- `"
                } else if message.starts_with("expected a map") {
                    "write `key: value` pairs; the short forms work only in the worker's config"
                } else if message.starts_with("expected a string") {
                    "write one value, in quotes"
                } else {
                    "correct the value"
                };
                let colon = if location.path.is_empty() { "" } else { ": " };
                error(Check::Schema, format_args!("{}{colon}{message}", location.path), help)
            }
            ErrorKind::Syntax(_) => {
                error(Check::Syntax, kind, "check indentation, quotes and brackets up to here")
            }
            ErrorKind::TooLarge(_) | ErrorKind::TooManyAliases => {
                error(Check::Syntax, kind, "split the file")
            }
            _ => error(Check::Syntax, kind, "check that this is the right file"),
        };
        fault.at(location, yaml.map(Yaml::text).or(cause.text()))
    }

    /// From something that could be read here, but that an API server would refuse or drop.
    pub(crate) fn odd(Warning { location, kind, .. }: &Warning, yaml: &Yaml) -> Self {
        let fault = match kind {
            WarningKind::UnknownKey { key, nearest } => {
                let help = match nearest {
                    Some("matchFeatures") if key == "feature" => {
                        "put the term in a list under `matchFeatures`".into()
                    }
                    _ if key == "matchOn" => "write it as `matchFeatures`".into(),
                    Some(field) => format!("did you mean `{field}`?"),
                    None => "remove it, or check its indentation".into(),
                };
                error(Check::UnknownField, format_args!("unknown field `{key}`"), help)
            }
            WarningKind::KeyCase { field } => error(
                Check::UnknownField,
                "the API server does not know this field in this letter case",
                format_args!("write `{field}`"),
            ),
            WarningKind::Unquoted { written, .. } => error(
                Check::Unquoted,
                format_args!("unquoted {written} is no string to the API server"),
                format_args!("write \"{written}\""),
            ),
            _ => warning(Check::Duplicate, kind, "remove one of the two"),
        };
        fault.at(location, Some(yaml.text()))
    }
}
