//! The snapshot format: a gzipped tar of a host's files, with a version.

use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

use super::tree::{Node, Tree};

const VERSION_FILE: &str = "nfd-snapshot-version";
const VERSION: &str = "1";

/// Bounds on what an archive from a stranger may cost.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;
const MAX_PATH_BYTES: usize = 512;
const MAX_NODES: usize = 200_000;

/// Writes the same bytes for the same tree: no times and no owners.
pub(crate) fn write(mut tree: Tree, out: impl Write) -> io::Result<()> {
    tree.insert(Path::new(VERSION_FILE), Node::File(format!("{VERSION}\n").into()));
    let mut archive = tar::Builder::new(GzEncoder::new(out, Compression::best()));
    for (path, node) in tree.iter() {
        let (kind, mode, content) = match node {
            Node::Folder => (EntryType::Directory, 0o755, &[][..]),
            Node::File(bytes) => (EntryType::Regular, 0o644, &bytes[..]),
            Node::Link(_) => (EntryType::Symlink, 0o777, &[][..]),
        };
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(content.len() as u64);
        match node {
            Node::Link(target) => archive.append_link(&mut header, path, target)?,
            _ => archive.append_data(&mut header, path, content)?,
        }
    }
    archive.into_inner()?.finish()?.flush()
}

/// Reads an archive into memory; nothing is unpacked to disk.
pub(super) fn read(input: impl Read) -> io::Result<Tree> {
    let mut archive = tar::Archive::new(GzDecoder::new(input).take(MAX_UNPACKED_BYTES));
    let tree = read_entries(&mut archive).and_then(|tree| {
        // The checksum is at the very end.
        let mut rest = archive.into_inner();
        io::copy(&mut rest, &mut io::sink())?;
        if rest.limit() == 0 { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(tree) }
    });
    let tree = tree.map_err(|cause| {
        io::Error::other(format!(
            "neither a folder nor a whole snapshot of at most 256 MiB: {cause}"
        ))
    })?;
    let version = tree.read(Path::new(VERSION_FILE)).map(String::from_utf8_lossy);
    match version.as_deref().map(str::trim) {
        Ok(VERSION) => Ok(tree),
        Ok(other) => Err(io::Error::other(format!(
            "the snapshot has format version {other:.20}, and this program reads version {VERSION}"
        ))),
        Err(_) => Err(io::Error::other(format!("not a snapshot: it has no {VERSION_FILE}"))),
    }
}

fn read_entries(archive: &mut tar::Archive<impl Read>) -> io::Result<Tree> {
    let mut tree = Tree::default();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let longest =
            entry.path_bytes().len().max(entry.link_name_bytes().unwrap_or_default().len());
        if longest > MAX_PATH_BYTES || tree.iter().len() > MAX_NODES {
            return Err(io::Error::other("it has too many files, or too long a path"));
        }
        let path = plain_path(&entry.path()?)?;
        let node = match entry.header().entry_type() {
            EntryType::Directory => Node::Folder,
            EntryType::Symlink => Node::Link(entry.link_name()?.unwrap_or_default().into()),
            EntryType::Regular => {
                let mut bytes = Vec::new();
                entry.read_to_end(&mut bytes)?;
                Node::File(bytes)
            }
            _ => continue,
        };
        tree.insert(&path, node);
    }
    Ok(tree)
}

fn plain_path(path: &Path) -> io::Result<PathBuf> {
    path.components()
        .filter(|part| *part != Component::CurDir)
        .map(|part| match part {
            Component::Normal(name) => Ok(name),
            _ => Err(io::Error::other(format!("{} points outside it", path.display()))),
        })
        .collect()
}
