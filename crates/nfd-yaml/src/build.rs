//! From the parser's events to a tree: anchors, `<<`, duplicate keys and limits.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, ScanError, StructureStyle, Tag};

use crate::storage::{Id, NOTHING, Stored, Tree};
use crate::{ErrorKind, Kind, MAX_ALIAS_BYTES, MAX_DEPTH, scalar};

type Failure = (Range<usize>, ErrorKind);

/// What a value weighs against [`MAX_ALIAS_BYTES`], besides its text.
const VALUE_WEIGHT: usize = 32;

/// A finished node, with its size once aliases are expanded.
#[derive(Clone, Copy)]
struct Built {
    id: Id,
    weight: usize,
    height: usize,
    /// An unquoted `<<`.
    merges: bool,
}

/// A list or map whose end has not come yet.
struct Open {
    built: Built,
    anchor: usize,
    flow: bool,
    children: Vec<Id>,
    /// Which of a map's entries are `<<`.
    merges: Vec<usize>,
}

#[derive(Default)]
struct Builder {
    tree: Tree,
    open: Vec<Open>,
    anchors: HashMap<usize, Built>,
    alias_weight: usize,
}

pub(crate) fn tree(text: &str) -> Result<Tree, Failure> {
    let options = granit_parser::options! {
        emit_comments: false,
        block_scalar_eof_without_line_feed: true,
    };
    let mut builder = Builder::default();
    builder.store(Kind::Null, &(0..0), "");
    for next in Parser::new_from_str_with_options(text, options) {
        let (event, span) = next.map_err(|error| explain(text, &error))?;
        let span = span.byte_range().unwrap_or_default();
        builder.take(event, &span).map_err(|kind| (span, kind))?;
    }
    Ok(builder.tree)
}

fn explain(text: &str, error: &ScanError) -> Failure {
    use granit_parser::ErrorKind::{
        RecursionLimitExceeded, TabInBlockIndentation, TabInIndentation, TabInPlainScalar,
    };

    let mut at = text.floor_char_boundary(error.marker().byte_offset().unwrap_or(text.len()));
    if *error.kind() == TabInPlainScalar {
        // The parser points at the value before the tab.
        at += text[at..]
            .split_inclusive('\n')
            .take_while(|line| !is_indented_by_tab(line))
            .map(str::len)
            .sum::<usize>();
    }
    let kind = match error.kind() {
        RecursionLimitExceeded => ErrorKind::TooDeep,
        TabInPlainScalar | TabInBlockIndentation | TabInIndentation => {
            syntax("invalid YAML: indent with spaces, not tabs")
        }
        _ => {
            let column = error.marker().col() + 1;
            syntax(format!("invalid YAML at column {column}: {}{}", error.info(), hint(text, at)))
        }
    };
    (at..at, kind)
}

fn is_indented_by_tab(line: &str) -> bool {
    line.trim_start_matches(' ').starts_with('\t') && !line.trim().is_empty()
}

/// Names what the parser trips over only later, or what cannot be seen.
fn hint(text: &str, at: usize) -> &'static str {
    let line_end = text[at..].find('\n').map_or(text.len(), |length| at + length);
    let nearby = || text[..line_end].lines().rev().take(2);
    if nearby().any(|line| line.contains('\u{a0}')) {
        "; this line or the one before has a no-break space"
    } else if nearby().any(|line| line.trim_start().starts_with("//")) {
        "; a comment starts with #"
    } else {
        ""
    }
}

fn syntax(message: impl Into<String>) -> ErrorKind {
    ErrorKind::Syntax(message.into())
}

fn scalar_kind(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Kind, ErrorKind> {
    let Some(tag) = tag else {
        return Ok(if style == ScalarStyle::Plain { scalar::kind_of(text) } else { Kind::String });
    };
    let wanted = match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("null") => Kind::Null,
        Some("bool") => Kind::Bool,
        Some("int" | "float") => Kind::Number,
        Some("binary") => return Err(syntax("!!binary is not supported; write the text itself")),
        _ => return Ok(Kind::String),
    };
    if scalar::kind_of(text) == wanted {
        Ok(wanted)
    } else {
        Err(syntax(format!("the value does not fit its tag {}", tag.original())))
    }
}

impl Builder {
    fn take(&mut self, event: Event<'_>, span: &Range<usize>) -> Result<(), ErrorKind> {
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                // The parser spells a missing value `~`, which `!!str` must not turn into text.
                let text = if span.is_empty() && style == ScalarStyle::Plain { "" } else { &text };
                let id = self.store(scalar_kind(text, style, tag.as_deref())?, span, text);
                let merges = text == "<<" && style == ScalarStyle::Plain && tag.is_none();
                self.finish(
                    Built { id, weight: VALUE_WEIGHT + text.len(), height: 0, merges },
                    anchor,
                )
            }
            Event::SequenceStart(style, anchor, _) => self.start(Kind::List, style, anchor, span),
            Event::MappingStart(style, anchor, _) => self.start(Kind::Map, style, anchor, span),
            Event::SequenceEnd | Event::MappingEnd => self.end(span),
            Event::Alias(anchor) => {
                let target = self.anchors.get(&anchor).copied();
                let target = target.ok_or_else(|| syntax("an alias is inside its own anchor"))?;
                self.alias_weight += target.weight;
                if self.alias_weight > MAX_ALIAS_BYTES {
                    return Err(ErrorKind::TooManyAliases);
                }
                if self.open.len() + target.height > MAX_DEPTH {
                    return Err(ErrorKind::TooDeep);
                }
                self.attach(Built { merges: false, ..target }, span.end as u32)
            }
            _ => Ok(()),
        }
    }

    /// Offsets and ids fit 32 bits because of [`crate::MAX_DUMP_BYTES`].
    fn store(&mut self, kind: Kind, span: &Range<usize>, text: &str) -> Id {
        let id = self.tree.nodes.len() as Id;
        let (parent, slot) = match self.open.last() {
            None => (NOTHING, 0),
            Some(Open { built, children, .. }) => {
                match (self.tree.node(built.id).kind, children.last()) {
                    (Kind::List, _) => (built.id, children.len() as u32),
                    (_, Some(&key)) if children.len() % 2 == 1 => (built.id, key),
                    _ => (built.id, id),
                }
            }
        };
        let start = self.tree.strings.len() as u32;
        self.tree.strings.push_str(text);
        let content = start..self.tree.strings.len() as u32;
        let span = span.start as u32..span.end as u32;
        self.tree.nodes.push(Stored { kind, span, content, parent, slot });
        id
    }

    fn start(
        &mut self,
        kind: Kind,
        style: StructureStyle,
        anchor: usize,
        span: &Range<usize>,
    ) -> Result<(), ErrorKind> {
        if self.open.len() == MAX_DEPTH {
            return Err(ErrorKind::TooDeep);
        }
        let id = self.store(kind, &(span.start..span.start), "");
        let built = Built { id, weight: VALUE_WEIGHT, height: 1, merges: false };
        let flow = style == StructureStyle::Flow;
        self.open.push(Open { built, anchor, flow, children: Vec::new(), merges: Vec::new() });
        Ok(())
    }

    fn end(&mut self, span: &Range<usize>) -> Result<(), ErrorKind> {
        let Some(mut open) = self.open.pop() else { return Ok(()) };
        let id = open.built.id;
        if self.tree.node(id).kind == Kind::Map {
            self.resolve_keys(&mut open);
        }
        let start = self.tree.children.len() as u32;
        self.tree.children.append(&mut open.children);
        let node = &mut self.tree.nodes[id as usize];
        node.content = start..self.tree.children.len() as u32;
        if open.flow {
            node.span.end = node.span.end.max(span.end as u32);
        }
        self.finish(open.built, open.anchor)
    }

    fn finish(&mut self, built: Built, anchor: usize) -> Result<(), ErrorKind> {
        if anchor != 0 {
            self.anchors.insert(anchor, built);
        }
        self.attach(built, self.tree.node(built.id).span.end)
    }

    fn attach(&mut self, child: Built, end: u32) -> Result<(), ErrorKind> {
        let tree = &mut self.tree;
        let kind = tree.node(child.id).kind;
        let Some(parent) = self.open.last_mut() else {
            if kind != Kind::Null {
                tree.documents.push(child.id);
            }
            return Ok(());
        };
        if tree.node(parent.built.id).kind == Kind::Map {
            let entry = parent.children.len() / 2;
            if parent.children.len() % 2 == 0 {
                check_key(kind)?;
                if child.merges {
                    parent.merges.push(entry);
                }
            } else if parent.merges.last() == Some(&entry)
                && merged_maps(tree, &child.id).iter().any(|&id| tree.node(id).kind != Kind::Map)
            {
                return Err(syntax("expected a map or a list of maps after `<<`"));
            }
        }
        parent.children.push(child.id);
        parent.built.weight = parent.built.weight.saturating_add(child.weight);
        parent.built.height = parent.built.height.max(child.height + 1);
        let span = &mut tree.nodes[parent.built.id as usize].span;
        span.end = span.end.max(end);
        Ok(())
    }

    /// Leaves each key once. As in Kubernetes, and unlike the YAML specification, a `<<` overrides
    /// the keys written before it.
    fn resolve_keys(&mut self, map: &mut Open) {
        let tree = &self.tree;
        let (written, _) = map.children.as_chunks::<2>();
        if map.merges.is_empty()
            && written.is_sorted_by(|a, b| tree.string(a[0]) < tree.string(b[0]))
        {
            return;
        }
        let mut kept: Vec<[Id; 2]> = Vec::with_capacity(written.len());
        let mut places = HashMap::with_capacity(written.len());
        let mut overridden = Vec::new();
        // `by` is the key to blame for an override: the entry's own, or the `<<` that brought it.
        let mut set = |entry: [Id; 2], by: Id| match places.entry(tree.string(entry[0])) {
            Entry::Vacant(place) => {
                place.insert((kept.len(), entry[0] == by));
                kept.push(entry);
            }
            Entry::Occupied(mut place) => {
                let (index, was_written_here) = place.get_mut();
                if std::mem::replace(was_written_here, entry[0] == by) {
                    overridden.push((kept[*index][0], by));
                }
                kept[*index] = entry;
            }
        };
        for (index, [key, value]) in written.iter().enumerate() {
            if map.merges.binary_search(&index).is_err() {
                set([*key, *value], *key);
                continue;
            }
            for &source in merged_maps(tree, value).iter().rev() {
                for &entry in tree.children(source, Kind::Map).as_chunks().0 {
                    set(entry, *key);
                }
            }
        }
        map.children = kept.into_flattened();
        if !overridden.is_empty() {
            self.tree.overridden.insert(map.built.id, overridden);
        }
    }
}

fn check_key(kind: Kind) -> Result<(), ErrorKind> {
    match kind {
        Kind::Null => Err(syntax("a key is empty or null; write it in quotes")),
        Kind::List | Kind::Map => Err(syntax(
            "a key is a list or a map; a value that starts with `{{` needs quotes around it",
        )),
        Kind::Bool | Kind::Number | Kind::String => Ok(()),
    }
}

/// What the value of a `<<` names.
fn merged_maps<'a>(tree: &'a Tree, value: &'a Id) -> &'a [Id] {
    match tree.node(*value).kind {
        Kind::List => tree.children(*value, Kind::List),
        _ => std::slice::from_ref(value),
    }
}
