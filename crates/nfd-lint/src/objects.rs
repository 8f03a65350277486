//! The Kubernetes objects in a file.

use std::ops::Range;

use nfd_yaml::{Kind, Node, Yaml};

use crate::finding::{Fault, Finding, clip};

/// Every document, with each `List` and each bare list replaced by its items.
pub(crate) fn objects(yaml: &Yaml) -> Vec<Node<'_>> {
    fn unpack<'a>(node: Node<'a>, found: &mut Vec<Node<'a>>) {
        let is_list = text(node, "kind").is_none_or(|kind| kind.ends_with("List"));
        let list = if is_list { node.get("items").unwrap_or(node) } else { node };
        match list.kind() {
            Kind::List => list.items().for_each(|item| unpack(item, found)),
            Kind::Map => found.push(node),
            _ => {}
        }
    }
    let mut found = Vec::new();
    yaml.documents().for_each(|document| unpack(document, &mut found));
    found
}

/// Whether an object without a known `kind` may be judged by its spec. An Ingress has `rules` too.
pub(crate) fn may_be_ours(object: Node<'_>) -> bool {
    text(object, "apiVersion").map_or(text(object, "kind").is_none(), |api| api.starts_with("nfd."))
}

/// The scalar under a key, unless it is empty.
pub(crate) fn text<'a>(node: Node<'a>, key: &str) -> Option<&'a str> {
    node.get(key)?.as_str().filter(|text| !text.is_empty())
}

/// A node, with the file, object and rule that it is in.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) yaml: &'a Yaml,
    pub(crate) node: Node<'a>,
    object: Option<&'a str>,
    rule: Option<&'a str>,
    /// Whether this stands for a value that is not written. `node` is then what should hold it.
    absent: bool,
}

impl<'a> Place<'a> {
    pub(crate) fn of_object(yaml: &'a Yaml, node: Node<'a>) -> Self {
        let object = node.get("metadata").and_then(|metadata| text(metadata, "name"));
        Self { yaml, node, object, rule: None, absent: false }
    }

    pub(crate) fn of_rule(self) -> Self {
        Self { rule: text(self.node, "name"), ..self }
    }

    pub(crate) fn object_name(self) -> &'a str {
        self.object.unwrap_or_default()
    }

    fn with(self, node: Node<'a>) -> Self {
        Self { node, absent: false, ..self }
    }

    fn value(self, (key, value): (Node<'a>, Node<'a>)) -> Self {
        if value.kind() == Kind::Null {
            Self { node: key, absent: true, ..self }
        } else {
            self.with(value)
        }
    }

    /// The value under a key.
    pub(crate) fn get(self, key: &str) -> Self {
        match self.node.entry(key) {
            Some(entry) if !self.absent => self.value(entry),
            _ => Self { absent: true, ..self },
        }
    }

    /// Whether the value is `null` or not there at all.
    pub(crate) fn is_null(self) -> bool {
        self.absent
    }

    pub(crate) fn has(self, key: &str) -> bool {
        !self.get(key).absent
    }

    /// The scalar here, or nothing.
    pub(crate) fn text(self) -> &'a str {
        if self.absent { "" } else { self.node.as_str().unwrap_or_default() }
    }

    /// The items of the list under a key.
    pub(crate) fn items(self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.node.get(key).into_iter().flat_map(Node::items).map(move |item| self.with(item))
    }

    /// The keys and values of the map under a key.
    pub(crate) fn entries(self, key: &str) -> impl Iterator<Item = (Self, Self)> + use<'a> {
        let entries = self.node.get(key).into_iter().flat_map(Node::entries);
        entries.map(move |entry| (self.with(entry.0), self.value(entry)))
    }

    /// The key itself.
    pub(crate) fn key(self, key: &str) -> Self {
        Self { node: self.node.entry(key).map_or(self.node, |(key, _)| key), ..self }
    }

    pub(crate) fn finding(self, fault: Fault) -> Finding {
        self.claim(fault.at(&self.node.location(), Some(self.yaml.text())))
    }

    /// A finding on some bytes within this node.
    pub(crate) fn finding_within(self, part: Range<usize>, fault: Fault) -> Finding {
        let (mut location, text) = (self.node.location(), self.yaml.text());
        let start = location.span.start;
        location.line =
            location.line.map(|line| line + text[start..start + part.start].matches('\n').count());
        location.span = start + part.start..start + part.end;
        self.claim(fault.at(&location, Some(text)))
    }

    /// Marks a finding as being in this object and rule.
    pub(crate) fn claim(self, finding: Finding) -> Finding {
        Finding { object: self.object.map(clip), rule: self.rule.map(clip), ..finding }
    }

    pub(crate) fn unreadable(self, cause: &nfd_yaml::Error) -> Finding {
        self.claim(Finding::unreadable(cause, Some(self.yaml)))
    }
}
