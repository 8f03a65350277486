//! The kernel's watches on files and folders, with its events in plain terms.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::path::Path;

pub(super) use nix::sys::inotify::WatchDescriptor;
use nix::sys::inotify::{self, AddWatchFlags as Mask, InitFlags, InotifyEvent};

const CHANGES: Mask = Mask::IN_MODIFY
    .union(Mask::IN_CLOSE_WRITE)
    .union(Mask::IN_ATTRIB)
    .union(Mask::IN_CREATE)
    .union(Mask::IN_DELETE)
    .union(Mask::IN_MOVE)
    .union(Mask::IN_DELETE_SELF)
    .union(Mask::IN_MOVE_SELF)
    // IN_EXCL_UNLINK: a write to a file that was replaced says nothing about its successor.
    .union(Mask::from_bits_retain(nix::libc::IN_EXCL_UNLINK));

#[derive(Debug)]
pub(super) struct Inotify {
    kernel: inotify::Inotify,
    watches: BTreeSet<WatchDescriptor>,
}

pub(super) enum Event {
    /// The queue overflowed, so anything may have happened.
    Lost,
    /// Without a name, it is about the watched file or folder itself.
    At { watch: WatchDescriptor, name: Option<OsString>, action: Action },
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Bytes were written, and more may follow.
    Writing,
    /// It was closed, replaced, renamed or removed.
    Written,
    /// It was created, or got other permissions.
    Touched,
}

impl Inotify {
    pub(super) fn open() -> io::Result<Self> {
        let kernel = inotify::Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
        Ok(Self { kernel, watches: BTreeSet::new() })
    }

    pub(super) fn watch_folder(&mut self, path: &Path) -> io::Result<WatchDescriptor> {
        self.watch(path, CHANGES | Mask::IN_ONLYDIR)
    }

    pub(super) fn watch_file(&mut self, path: &Path) -> io::Result<WatchDescriptor> {
        self.watch(path, CHANGES)
    }

    fn watch(&mut self, path: &Path, mask: Mask) -> io::Result<WatchDescriptor> {
        let watch = self.kernel.add_watch(path, mask)?;
        self.watches.insert(watch);
        Ok(watch)
    }

    /// Ends every other watch.
    pub(super) fn keep_only(&mut self, wanted: impl Iterator<Item = WatchDescriptor>) {
        let wanted = wanted.collect();
        for unwanted in self.watches.difference(&wanted) {
            // The kernel has already dropped the watch of what is deleted.
            let _ = self.kernel.rm_watch(*unwanted);
        }
        self.watches = wanted;
    }

    /// Takes all waiting events, oldest first.
    pub(super) fn events(&self) -> Vec<Event> {
        let mut events = Vec::new();
        while let Ok(batch) = self.kernel.read_events() {
            events.extend(batch.into_iter().map(Event::from));
        }
        events
    }
}

impl AsRawFd for Inotify {
    fn as_raw_fd(&self) -> RawFd {
        self.kernel.as_fd().as_raw_fd()
    }
}

impl From<InotifyEvent> for Event {
    fn from(InotifyEvent { wd, mask, name, .. }: InotifyEvent) -> Self {
        if mask.contains(Mask::IN_Q_OVERFLOW) {
            return Self::Lost;
        }
        let action = if mask.contains(Mask::IN_MODIFY) {
            Action::Writing
        } else if mask.intersects(Mask::IN_CREATE | Mask::IN_ATTRIB) {
            Action::Touched
        } else {
            Action::Written
        };
        Self::At { watch: wd, name, action }
    }
}
