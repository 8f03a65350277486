//! A parsed file, and the handles that walk it.

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use crate::storage::{Id, NOTHING, Stored, Tree, widen};
use crate::{Error, ErrorKind, Kind, Location, MAX_BYTES, MAX_DUMP_BYTES, build, text};

/// Tells nodes apart, across files too.
pub(crate) type Identity = (*const Yaml, Id);

/// A parsed YAML or JSON file.
pub struct Yaml {
    name: String,
    text: String,
    tree: Tree,
    line_starts: OnceLock<Vec<usize>>,
}

impl Yaml {
    /// Parses up to [`MAX_BYTES`]. Messages call the input `name`.
    pub fn parse(name: &str, bytes: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::from_reader(name, bytes.as_ref(), MAX_BYTES)
    }

    /// Parses a file of up to [`MAX_BYTES`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let name = path.as_ref().display().to_string();
        match std::fs::File::open(path) {
            Ok(file) => Self::from_reader(&name, file, MAX_BYTES),
            Err(error) => Err(Error::new(Location::file(&name), ErrorKind::Io(error))),
        }
    }

    /// Parses a stream of up to `max_bytes`, which is capped at [`MAX_DUMP_BYTES`].
    pub fn from_reader(name: &str, reader: impl Read, max_bytes: usize) -> Result<Self, Error> {
        let refuse = |kind| Error::new(Location::file(name), kind);
        let limit = max_bytes.min(MAX_DUMP_BYTES);
        let mut bytes = Vec::new();
        let read = reader.take(limit as u64 + 1).read_to_end(&mut bytes);
        if read.map_err(|error| refuse(ErrorKind::Io(error)))? > limit {
            return Err(refuse(ErrorKind::TooLarge(limit)));
        }
        let text = text::decode(name, bytes)?;
        match build::tree(&text) {
            Ok(tree) => Ok(Self { name: name.into(), text, tree, line_starts: OnceLock::new() }),
            Err((span, kind)) => {
                let before = text::line_starts(&text).take_while(|&start| start <= span.start);
                let line = Some(before.count() + 1);
                let location = Location { line, span, ..Location::file(name) };
                Err(Error::new(location, kind).with_text(text))
            }
        }
    }

    /// The name that messages use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The decoded text, to which all spans refer.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The documents, less those that are empty or `null`.
    pub fn documents(&self) -> impl ExactSizeIterator<Item = Node<'_>> {
        self.tree.documents.iter().map(|&id| Node { yaml: self, id })
    }

    /// The first document, or a null if there is none.
    pub fn root(&self) -> Node<'_> {
        self.documents().next().unwrap_or(Node { yaml: self, id: NOTHING })
    }
}

impl fmt::Debug for Yaml {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Yaml").field("name", &self.name).finish_non_exhaustive()
    }
}

/// A key or value in a [`Yaml`]. An alias is the node that it names.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    yaml: &'a Yaml,
    id: Id,
}

impl<'a> Node<'a> {
    /// What this node is.
    pub fn kind(self) -> Kind {
        self.stored().kind
    }

    /// A boolean, number or string, as it reads where a string is wanted.
    pub fn as_str(self) -> Option<&'a str> {
        self.yaml.tree.string(self.id)
    }

    /// The items of a list; none for anything else.
    pub fn items(self) -> impl ExactSizeIterator<Item = Node<'a>> {
        self.yaml.tree.children(self.id, Kind::List).iter().map(move |&id| self.to(id))
    }

    /// The keys and values of a map, `<<` resolved and each key once; none for anything else.
    pub fn entries(self) -> impl ExactSizeIterator<Item = (Node<'a>, Node<'a>)> {
        let (pairs, _) = self.yaml.tree.children(self.id, Kind::Map).as_chunks();
        pairs.iter().map(move |&[key, value]| (self.to(key), self.to(value)))
    }

    /// The key and value for `key`, in exactly that spelling or else in any letter case.
    pub fn entry(self, key: &str) -> Option<(Node<'a>, Node<'a>)> {
        let exact = self.entries().find(|(name, _)| name.name() == key);
        exact.or_else(|| self.entries().find(|(name, _)| name.name().eq_ignore_ascii_case(key)))
    }

    /// The value of [`entry`](Self::entry).
    pub fn get(self, key: &str) -> Option<Node<'a>> {
        self.entry(key).map(|(_, value)| value)
    }

    /// An item of a list.
    pub fn at(self, index: usize) -> Option<Node<'a>> {
        self.yaml.tree.children(self.id, Kind::List).get(index).map(|&id| self.to(id))
    }

    /// The bytes of [`Yaml::text`] that hold this node, quotes included.
    pub fn span(self) -> Range<usize> {
        widen(&self.stored().span)
    }

    /// The line on which this node starts, counted from 1.
    pub fn line(self) -> usize {
        let starts =
            self.yaml.line_starts.get_or_init(|| text::line_starts(&self.yaml.text).collect());
        starts.partition_point(|&start| start <= self.span().start) + 1
    }

    /// The file, line, span and path of this node.
    pub fn location(self) -> Location {
        let (line, span) = (Some(self.line()), self.span());
        Location { file: self.yaml.name.clone(), line, span, path: self.path() }
    }

    fn path(self) -> String {
        let &Stored { parent, slot, .. } = self.stored();
        if parent == NOTHING {
            return String::new();
        }
        let parent = self.to(parent);
        let above = parent.path();
        if parent.kind() == Kind::List {
            return format!("{above}[{slot}]");
        }
        let key = text::shorten(self.to(slot).written());
        if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            format!("{above}[{key:?}]")
        } else if above.is_empty() {
            key
        } else {
            format!("{above}.{key}")
        }
    }

    /// The text of a key.
    pub(crate) fn name(self) -> &'a str {
        self.as_str().unwrap_or_default()
    }

    pub(crate) fn written(self) -> &'a str {
        self.yaml.tree.written(self.id)
    }

    pub(crate) fn is_null(self) -> bool {
        self.kind() == Kind::Null
    }

    /// The overridden keys of a map, each with the key that overrides it.
    pub(crate) fn overridden(self) -> impl Iterator<Item = (Node<'a>, Node<'a>)> {
        let pairs = self.yaml.tree.overridden.get(&self.id).into_iter().flatten();
        pairs.map(move |&(loser, winner)| (self.to(loser), self.to(winner)))
    }

    pub(crate) fn identity(self) -> Identity {
        (self.yaml, self.id)
    }

    fn stored(self) -> &'a Stored {
        self.yaml.tree.node(self.id)
    }

    fn to(self, id: Id) -> Self {
        Self { id, ..self }
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at {}", self.kind(), self.location())
    }
}
