//! A host whose files are in memory.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::entry::{Entry, Kind, Stamp};
use super::links::{self, relative};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    Folder,
    File(Vec<u8>),
    Link(PathBuf),
}

/// Nodes by their relative path. Every parent of a node is a folder in the tree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tree(BTreeMap<PathBuf, Node>);

impl Tree {
    pub(crate) fn insert(&mut self, path: &Path, node: Node) {
        let path = relative(path);
        for parent in path.ancestors().skip(1).filter(|parent| parent.file_name().is_some()) {
            if self.0.insert(parent.to_owned(), Node::Folder) == Some(Node::Folder) {
                break;
            }
        }
        self.0.insert(path.to_owned(), node);
    }

    /// Records that something is there, unless more is known about it.
    pub(super) fn mention(&mut self, path: &Path, node: Node) {
        if !self.0.contains_key(relative(path)) {
            self.insert(path, node);
        }
    }

    /// All nodes, each folder before its content.
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (&PathBuf, &Node)> {
        self.0.iter()
    }

    pub(crate) fn read(&self, path: &Path) -> io::Result<&[u8]> {
        match self.find(path, true)?.1 {
            Node::File(bytes) => Ok(bytes),
            _ => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub(super) fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        match self.find(path, false)?.1 {
            Node::Link(target) => Ok(target.clone()),
            _ => Err(ErrorKind::InvalidInput.into()),
        }
    }

    pub(super) fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        Ok(Stamp { kind: self.find(path, true)?.1.kind(), version: Default::default() })
    }

    pub(super) fn list(&self, path: &Path) -> io::Result<Vec<Entry>> {
        let (folder, Node::Folder) = self.find(path, true)? else {
            return Err(ErrorKind::NotADirectory.into());
        };
        let below = self.0.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        Ok(below
            .take_while(|(path, _)| path.starts_with(folder))
            .filter(|(path, _)| path.parent() == Some(folder))
            .filter_map(|(path, node)| {
                Some(Entry { name: path.file_name()?.to_owned(), kind: node.kind(), inode: 0 })
            })
            .collect())
    }

    fn find(&self, path: &Path, follow_last: bool) -> io::Result<(&Path, &Node)> {
        let target_of = |path: &Path| match self.0.get(path) {
            Some(Node::Link(target)) => Ok(Some(target.clone())),
            _ => Ok(None),
        };
        let path = links::resolve(path, follow_last, target_of)?;
        let (path, node) = self.0.get_key_value(&path).ok_or(ErrorKind::NotFound)?;
        Ok((path, node))
    }
}

impl Node {
    fn kind(&self) -> Kind {
        match self {
            Self::Folder => Kind::Folder,
            Self::File(_) => Kind::File,
            Self::Link(_) => Kind::Other,
        }
    }
}
