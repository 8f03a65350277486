//! Changes of the file at a path, however the path is linked.

use std::ffi::OsString;
use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::inotify::{Action, Event, Inotify, WatchDescriptor};
use crate::host::links;

/// Watches one path. Its file need not exist yet, and any link on the way may be swapped.
#[derive(Debug)]
pub struct FileWatch {
    inotify: Inotify,
    path: PathBuf,
    /// Each watched folder with the entry that matters in it, and the file itself with none.
    watched: Vec<(WatchDescriptor, Option<OsString>)>,
    is_being_written: bool,
}

impl FileWatch {
    /// Starts watching. Fails where the user's inotify limits are used up.
    pub fn open(path: &Path) -> io::Result<Self> {
        let (inotify, path) = (Inotify::open()?, std::path::absolute(path)?);
        let mut watch = Self { inotify, path, watched: Vec::new(), is_being_written: false };
        watch.renew();
        Ok(watch)
    }

    /// Takes all waiting events, and tells whether the file may have changed.
    pub fn drain(&mut self) -> bool {
        let mut may_have_changed = false;
        for event in self.inotify.events() {
            match event {
                Event::At { watch, name, .. } if !self.matters(watch, &name) => continue,
                Event::At { action: Action::Touched, .. } => {}
                Event::At { action: Action::Writing, .. } => self.is_being_written = true,
                Event::At { action: Action::Written, .. } | Event::Lost => {
                    self.is_being_written = false;
                }
            }
            may_have_changed = true;
        }
        may_have_changed
    }

    /// Whether somebody has written to the file and not closed it yet.
    pub fn is_being_written(&self) -> bool {
        self.is_being_written
    }

    /// Stops waiting for a writer that never closes the file.
    pub fn forget_writer(&mut self) {
        self.is_being_written = false;
    }

    /// Whether no watch could be placed, so that nothing is noticed.
    pub fn is_blind(&self) -> bool {
        self.watched.is_empty()
    }

    /// Follows the path anew. Call it after a change, and before reading the file.
    pub fn renew(&mut self) {
        self.watched.clear();
        for entry in deciding_entries(&self.path) {
            if let Some(folder) = entry.parent()
                && let Ok(watch) = self.inotify.watch_folder(folder)
            {
                self.watched.push((watch, entry.file_name().map(OsString::from)));
            }
        }
        // A file that is mounted by itself tells its folder nothing.
        if let Ok(watch) = self.inotify.watch_file(&self.path) {
            self.watched.push((watch, None));
        }
        self.inotify.keep_only(self.watched.iter().map(|(watch, _)| *watch));
    }

    fn matters(&self, watch: WatchDescriptor, name: &Option<OsString>) -> bool {
        self.watched.iter().any(|(ours, entry)| *ours == watch && (name.is_none() || name == entry))
    }
}

impl AsRawFd for FileWatch {
    fn as_raw_fd(&self) -> RawFd {
        self.inotify.as_raw_fd()
    }
}

/// The entries that decide what `path` leads to: each link on the way, and the file or else the
/// first part that is missing.
fn deciding_entries(path: &Path) -> Vec<PathBuf> {
    let root = Path::new("/");
    let mut entries = Vec::new();
    let file = links::resolve(path, true, |part| match fs::read_link(root.join(part)) {
        Err(no_link) if no_link.kind() == io::ErrorKind::InvalidInput => Ok(None),
        link_or_missing => {
            entries.push(root.join(part));
            link_or_missing.map(Some)
        }
    });
    entries.extend(file.map(|file| root.join(file)));
    entries
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn only_what_is_on_the_way_to_the_file_counts() {
        let root = tempfile::tempdir().unwrap();
        let at = |name| root.path().join(name);
        symlink("data/conf", at("conf")).unwrap();
        let mut watch = FileWatch::open(&at("conf")).unwrap();
        fs::create_dir(at("other")).unwrap();
        assert!(!watch.drain());

        symlink("other", at("data")).unwrap();
        assert!(watch.drain());
        watch.renew();
        let mut file = fs::File::create(at("other/conf")).unwrap();
        file.write_all(b"a").unwrap();
        assert!(watch.drain() && watch.is_being_written());
        drop(file);
        assert!(watch.drain() && !watch.is_being_written());
    }

    #[test]
    fn a_loop_of_links_is_watched_until_it_is_mended() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("conf");
        symlink("conf", &path).unwrap();
        let mut watch = FileWatch::open(&path).unwrap();
        fs::remove_file(&path).unwrap();
        assert!(watch.drain());
    }
}
