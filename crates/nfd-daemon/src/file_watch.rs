//! Notices that the file at a path may have changed, however the path is linked.

use std::ffi::OsString;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use tokio::io::unix::AsyncFd;
use tokio::time::{sleep, timeout};

/// Catches what inotify cannot see, such as a network file system or a new mount.
const RECHECK: Duration = Duration::from_secs(60);
const RECHECK_WITHOUT_INOTIFY: Duration = Duration::from_secs(2);
/// How long a writer may pause with the file open before what it wrote is taken as it is.
const WRITER_PATIENCE: Duration = Duration::from_secs(60);
const MAX_LINKS: usize = 40;

const EVENTS: AddWatchFlags = AddWatchFlags::IN_MODIFY
    .union(AddWatchFlags::IN_CLOSE_WRITE)
    .union(AddWatchFlags::IN_ATTRIB)
    .union(AddWatchFlags::IN_CREATE)
    .union(AddWatchFlags::IN_DELETE)
    .union(AddWatchFlags::IN_MOVE)
    .union(AddWatchFlags::IN_DELETE_SELF)
    .union(AddWatchFlags::IN_MOVE_SELF);

struct Descriptor(Inotify);

impl Descriptor {
    #[allow(unsafe_code)]
    fn open() -> std::io::Result<AsyncFd<Self>> {
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
        // SAFETY: `Inotify` owns its descriptor, and nothing replaces or closes it before the drop.
        Ok(unsafe { AsyncFd::register(Self(inotify)) }?)
    }
}

impl AsRawFd for Descriptor {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_fd().as_raw_fd()
    }
}

pub(crate) struct FileWatch {
    path: PathBuf,
    inotify: Option<AsyncFd<Descriptor>>,
    /// Each watched folder with the entry that matters in it, and the file itself with none.
    watched: Vec<(WatchDescriptor, Option<OsString>)>,
    is_being_written: bool,
}

impl FileWatch {
    pub(crate) fn new(path: &Path) -> Self {
        let inotify = Descriptor::open()
            .inspect_err(|error| {
                tracing::warn!("polling {}, since inotify failed: {error}", path.display())
            })
            .ok();
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let mut watch = Self { path, inotify, watched: Vec::new(), is_being_written: false };
        watch.follow_path();
        watch
    }

    /// Returns when the file is worth another look.
    pub(crate) async fn stirred(&mut self) {
        let limit = if self.watched.is_empty() { RECHECK_WITHOUT_INOTIFY } else { RECHECK };
        self.stays_calm(limit).await;
    }

    /// Whether nothing happens to the file for this long, and nobody is in the middle of writing it.
    pub(crate) async fn stays_calm(&mut self, period: Duration) -> bool {
        let period = if self.is_being_written { WRITER_PATIENCE } else { period };
        let calm = timeout(period, self.event()).await.is_err();
        self.is_being_written &= !calm;
        self.follow_path();
        calm
    }

    async fn event(&mut self) {
        let Some(inotify) = &self.inotify else { return std::future::pending().await };
        loop {
            let read = |descriptor: &Descriptor| Ok(descriptor.0.read_events()?);
            let Ok(events) = inotify.async_io(tokio::io::Interest::READABLE, read).await else {
                return sleep(RECHECK_WITHOUT_INOTIFY).await;
            };
            let mut stirred = false;
            for event in events {
                let concerns = |(watch, name): &(_, _)| {
                    *watch == event.wd && (event.name.is_none() || *name == event.name)
                };
                if self.watched.iter().any(concerns)
                    || event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW)
                {
                    stirred = true;
                    if !event.mask.contains(AddWatchFlags::IN_ATTRIB) {
                        self.is_being_written = event.mask.contains(AddWatchFlags::IN_MODIFY);
                    }
                }
            }
            if stirred {
                return;
            }
        }
    }

    fn follow_path(&mut self) {
        let Some(Descriptor(inotify)) = self.inotify.as_ref().map(AsyncFd::get_ref) else { return };
        let entries = deciding_entries(&self.path);
        let folders = entries.iter().filter_map(|entry| Some((entry.parent()?, entry.file_name())));
        // A file that is mounted by itself tells its folder nothing.
        let watched: Vec<_> = folders
            .chain([(self.path.as_path(), None)])
            .filter_map(|(path, name)| {
                Some((inotify.add_watch(path, EVENTS).ok()?, name.map(OsString::from)))
            })
            .collect();
        for (old, _) in std::mem::replace(&mut self.watched, watched) {
            if self.watched.iter().all(|(kept, _)| *kept != old) {
                // The kernel has dropped it already if its file is gone.
                let _ = inotify.rm_watch(old);
            }
        }
    }
}

/// The entries that decide what `path` leads to: each link on the way, and the file or else the
/// first part that is missing.
fn deciding_entries(path: &Path) -> Vec<PathBuf> {
    let mut entries = Vec::new();
    let (mut reached, mut rest) = (PathBuf::new(), path.to_owned());
    while entries.len() < MAX_LINKS {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { break };
        rest = match (part, parts.as_path()) {
            (Component::ParentDir, after) => {
                reached.pop();
                after.to_owned()
            }
            (_, after) => {
                reached.push(part);
                match std::fs::read_link(&reached) {
                    Ok(target) => {
                        entries.push(reached.clone());
                        reached.pop();
                        target.join(after)
                    }
                    Err(_) if reached.exists() => after.to_owned(),
                    Err(_) => break,
                }
            }
        };
    }
    entries.push(reached);
    entries
}
