//! Changes in folders, through inotify.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::inotify::{AddWatchFlags as Mask, InitFlags, Inotify, InotifyEvent, WatchDescriptor};

const CHANGES: Mask = Mask::IN_MODIFY
    .union(Mask::IN_CLOSE_WRITE)
    .union(Mask::IN_ATTRIB)
    .union(Mask::IN_CREATE)
    .union(Mask::IN_DELETE)
    .union(Mask::IN_MOVE)
    .union(Mask::IN_DELETE_SELF)
    .union(Mask::IN_MOVE_SELF)
    .union(Mask::IN_ONLYDIR)
    // IN_EXCL_UNLINK: a write to a file that was replaced says nothing about its successor.
    .union(Mask::from_bits_retain(nix::libc::IN_EXCL_UNLINK));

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
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
        let folders = folders.into_iter().map(|(key, path)| {
            let path = std::path::absolute(path)?;
            Ok(Folder { key, watch: Some(watch(&inotify, &path)?), path })
        });
        Ok(Self { folders: folders.collect::<io::Result<_>>()?, inotify })
    }

    /// Takes all waiting changes, oldest first. It also renews lost watches.
    pub fn drain(&mut self) -> Vec<(Key, FolderChange)> {
        let mut changes = Vec::new();
        while let Ok(events) = self.inotify.read_events() {
            for event in &events {
                let seen = self.folders.iter().map(|folder| (folder.key, folder.change(event)));
                changes.extend(seen.filter_map(|(key, change)| Some((key, change?))));
            }
        }
        for index in 0..self.folders.len() {
            let folder = &mut self.folders[index];
            let renewed = watch(&self.inotify, &folder.path).ok();
            let old = std::mem::replace(&mut folder.watch, renewed);
            if old != renewed {
                changes.push((folder.key, FolderChange::Unknown));
            }
            let descriptor = |watch: Option<Watch>| watch.map(|watch| watch.descriptor);
            if let Some(old) = descriptor(old)
                && !self.folders.iter().any(|folder| descriptor(folder.watch) == Some(old))
            {
                // The kernel has already dropped the watch of a deleted folder.
                let _ = self.inotify.rm_watch(old);
            }
        }
        changes
    }
}

impl<Key> AsRawFd for FolderWatch<Key> {
    fn as_raw_fd(&self) -> RawFd {
        self.inotify.as_fd().as_raw_fd()
    }
}

impl<Key> Folder<Key> {
    fn change(&self, event: &InotifyEvent) -> Option<FolderChange> {
        if event.mask.contains(Mask::IN_Q_OVERFLOW) {
            return Some(FolderChange::Unknown);
        }
        self.watch.filter(|watch| watch.descriptor == event.wd && !watch.on_ancestor)?;
        Some(match event.name.clone() {
            None => FolderChange::Unknown,
            Some(name) if event.mask.contains(Mask::IN_MODIFY) => FolderChange::Writing(name),
            Some(name) if event.mask.intersects(Mask::IN_CREATE | Mask::IN_ATTRIB) => {
                FolderChange::Touched(name)
            }
            Some(name) => FolderChange::Written(name),
        })
    }
}

fn watch(inotify: &Inotify, folder: &Path) -> nix::Result<Watch> {
    for path in folder.ancestors() {
        match inotify.add_watch(path, CHANGES) {
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::EACCES) => {}
            added => {
                return added.map(|descriptor| Watch { descriptor, on_ancestor: path != folder });
            }
        }
    }
    Err(Errno::ENOENT)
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
