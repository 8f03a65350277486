//! How the nodes of a parsed file are laid out in memory.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::{Kind, scalar};

pub(crate) type Id = u32;

/// The null that stands for an empty file, and for "no parent".
pub(crate) const NOTHING: Id = 0;

pub(crate) struct Stored {
    pub(crate) kind: Kind,
    pub(crate) span: Range<u32>,
    /// In `Tree::strings` for a scalar, and in `Tree::children` otherwise.
    pub(crate) content: Range<u32>,
    /// Where the node was written; an alias to it changes nothing.
    pub(crate) parent: Id,
    /// The index in a list, or the key's id in a map.
    pub(crate) slot: u32,
}

/// All nodes of a file in a few flat buffers, since a list of NodeFeatures has millions.
#[derive(Default)]
pub(crate) struct Tree {
    pub(crate) nodes: Vec<Stored>,
    pub(crate) strings: String,
    /// A list's items, or a map's keys and values in turn, with `<<` and duplicates resolved.
    pub(crate) children: Vec<Id>,
    pub(crate) documents: Vec<Id>,
    /// By map: each overridden key, and the key that overrides it.
    pub(crate) overridden: BTreeMap<Id, Vec<(Id, Id)>>,
}

pub(crate) fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Tree {
    pub(crate) fn node(&self, id: Id) -> &Stored {
        &self.nodes[id as usize]
    }

    /// The children of `id` if it is of this kind.
    pub(crate) fn children(&self, id: Id, kind: Kind) -> &[Id] {
        let node = self.node(id);
        if node.kind == kind { &self.children[widen(&node.content)] } else { &[] }
    }

    pub(crate) fn written(&self, id: Id) -> &str {
        let node = self.node(id);
        match node.kind {
            Kind::List | Kind::Map => "",
            _ => &self.strings[widen(&node.content)],
        }
    }

    pub(crate) fn string(&self, id: Id) -> Option<&str> {
        let written = self.written(id);
        match self.node(id).kind {
            Kind::Bool => scalar::boolean(written).map(|on| if on { "true" } else { "false" }),
            Kind::Number | Kind::String => Some(written),
            Kind::Null | Kind::List | Kind::Map => None,
        }
    }
}
