//! Changes in folders.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};

use super::inotify::{Action, Event, Inotify, WatchDescriptor};

/// What happened in a watched folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FolderChange {
    /// The file is being written, and its content may be incomplete until [`Self::Written`].
    Writing(OsString),
    /// The file was closed, replaced, renamed or removed.
    Written(OsString),
    /// The entry was created, or got other permissions.
    Touched(OsString),
    /// The folder itself came or went, or events were lost.
    Unknown,
}

/// Watches folders, each known by a key. They need not exist yet, and may be replaced.
#[derive(Debug)]
pub struct FolderWatch<Key> {
    inotify: Inotify,
    folders: Vec<Folder<Key>>,
}

#[derive(Debug)]
struct Folder<Key> {
    key: Key,
    path: PathBuf,
    watch: Option<Watch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Watch {
    descriptor: WatchDescriptor,
    /// While the folder is missing, its nearest ancestor is watched in its place.
    on_ancestor: bool,
}

impl<Key: Copy> FolderWatch<Key> {
    /// Starts watching. Fails where the user's inotify limits are used up.
    pub fn open(folders: impl IntoIterator<Item = (Key, PathBuf)>) -> io::Result<Self> {
        let mut inotify = Inotify::open()?;
        let folders = folders.into_iter().map(|(key, path)| {
            let path = std::path::absolute(path)?;
            Ok(Folder { key, watch: Some(watch(&mut inotify, &path)?), path })
        });
        Ok(Self { folders: folders.collect::<io::Result<_>>()?, inotify })
    }

    /// Takes all waiting changes, oldest first. It also renews lost watches.
    pub fn drain(&mut self) -> Vec<(Key, FolderChange)> {
        let mut changes = Vec::new();
        for event in self.inotify.events() {
            let seen = self.folders.iter().map(|folder| (folder.key, folder.change(&event)));
            changes.extend(seen.filter_map(|(key, change)| Some((key, change?))));
        }
        for folder in &mut self.folders {
            let renewed = watch(&mut self.inotify, &folder.path).ok();
            if folder.watch != renewed {
                folder.watch = renewed;
                changes.push((folder.key, FolderChange::Unknown));
            }
        }
        let in_use = self.folders.iter().filter_map(|folder| folder.watch);
        self.inotify.keep_only(in_use.map(|watch| watch.descriptor));
        changes
    }
}

impl<Key> AsRawFd for FolderWatch<Key> {
    fn as_raw_fd(&self) -> RawFd {
        self.inotify.as_raw_fd()
    }
}

impl<Key> Folder<Key> {
    fn change(&self, event: &Event) -> Option<FolderChange> {
        let Event::At { watch, name, action } = event else { return Some(FolderChange::Unknown) };
        if self.watch != Some(Watch { descriptor: *watch, on_ancestor: false }) {
            return None;
        }
        Some(match (name.clone(), action) {
            (None, _) => FolderChange::Unknown,
            (Some(name), Action::Writing) => FolderChange::Writing(name),
            (Some(name), Action::Written) => FolderChange::Written(name),
            (Some(name), Action::Touched) => FolderChange::Touched(name),
        })
    }
}

fn watch(inotify: &mut Inotify, folder: &Path) -> io::Result<Watch> {
    use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    for path in folder.ancestors() {
        match inotify.watch_folder(path) {
            Ok(descriptor) => return Ok(Watch { descriptor, on_ancestor: path != folder }),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory | PermissionDenied) => {}
            Err(error) => return Err(error),
        }
    }
    Err(NotFound.into())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::FolderChange::{Touched, Unknown, Writing, Written};
    use super::*;

    #[test]
    fn a_file_is_being_written_until_it_is_closed() {
        let root = tempfile::tempdir().unwrap();
        let mut watch = FolderWatch::open([(1, root.path().into())]).unwrap();

        let mut file = fs::File::create(root.path().join("gpu")).unwrap();
        file.write_all(b"count=").unwrap();
        assert_eq!(watch.drain(), [(1, Touched("gpu".into())), (1, Writing("gpu".into()))]);
        file.write_all(b"8").unwrap();
        fs::rename(root.path().join("gpu"), root.path().join("npu")).unwrap();
        assert_eq!(watch.drain()[1..], [(1, Written("gpu".into())), (1, Written("npu".into()))]);
    }

    #[test]
    fn a_writer_of_a_deleted_file_goes_unnoticed() {
        let root = tempfile::tempdir().unwrap();
        let mut file = fs::File::create(root.path().join("gpu")).unwrap();
        let mut watch = FolderWatch::open([(1, root.path().into())]).unwrap();
        fs::remove_file(root.path().join("gpu")).unwrap();
        file.write_all(b"late").unwrap();
        assert_eq!(watch.drain(), [(1, Written("gpu".into()))]);
    }

    #[test]
    fn a_folder_may_come_late_and_be_replaced() {
        let root = tempfile::tempdir().unwrap();
        let late = root.path().join("a/b");
        let mut watch = FolderWatch::open([(1, late.clone()), (2, root.path().join("c"))]).unwrap();
        fs::write(root.path().join("unrelated"), "").unwrap();
        assert_eq!(watch.drain(), []);

        for name in ["first", "second"] {
            let _ = fs::rename(&late, root.path().join("old"));
            fs::create_dir_all(&late).unwrap();
            assert_eq!(watch.drain().last(), Some(&(1, Unknown)));
            std::os::unix::fs::symlink("..data", late.join(name)).unwrap();
            assert_eq!(watch.drain(), [(1, Touched(name.into()))]);
        }
    }
}
