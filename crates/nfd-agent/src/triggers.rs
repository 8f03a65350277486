//! Turning the kernel's notices into paced requests for discovery.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use nfd_sources::notices::{FolderChange, FolderWatch, Uevents};
use nfd_sources::{CUSTOM_DIR, FEATURES_DIR, Host, Kind, SourceName};
use tokio::io::unix::AsyncFd;

/// How long the first notice of a burst waits for the rest.
const GATHER: Duration = Duration::from_millis(50);
/// The least time between two requests, which bounds the writes that endless churn can cause.
const SPACING: Duration = Duration::from_millis(750);
/// How long after a device's event its interfaces are read again. udev has renamed them by then,
/// of which a pod hears nothing.
const SECOND_LOOK: Duration = Duration::from_secs(3);
/// How long a writer may keep a file open before its content counts anyway.
const WRITER_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Triggers {
    host: Host,
    uevents: Option<AsyncFd<Uevents>>,
    folders: Option<AsyncFd<FolderWatch<SourceName>>>,
    watched: Vec<(SourceName, PathBuf)>,
    pending: Pending,
}

impl Triggers {
    pub(crate) fn new(host: Host) -> Self {
        let uevents = register("devices", Uevents::open());
        let pending = Pending::default();
        let mut triggers = Self { host, uevents, folders: None, watched: Vec::new(), pending };
        triggers.watch_folders();
        triggers
    }

    /// Waits for sources that may have changed. Dropping the future loses nothing.
    pub(crate) async fn next(&mut self) -> BTreeSet<SourceName> {
        loop {
            tokio::select! {
                biased;
                () = sleep_until(self.pending.due()) => break,
                sources = drained(&mut self.uevents, Uevents::drain) => {
                    self.pending.note_uevents(sources, Instant::now());
                }
                changes = drained(&mut self.folders, FolderWatch::drain) => self.pending.note(changes),
            }
        }
        let sources = self.pending.take(Instant::now());
        if sources.contains(&SourceName::Custom) && self.watch_folders() {
            // What the replaced watch had not yet reported is lost.
            self.pending.add(SourceName::Local, Instant::now());
        }
        sources
    }

    /// The files that are half-written at this moment.
    pub(crate) fn unfinished(&mut self) -> BTreeSet<(SourceName, OsString)> {
        if let Some(folders) = &mut self.folders {
            self.pending.note(folders.get_mut().drain());
        }
        self.pending.writers.keys().cloned().collect()
    }

    /// Follows the subfolders of `custom.d`, and tells whether there are others now.
    fn watch_folders(&mut self) -> bool {
        let entries = self.host.list(CUSTOM_DIR).ok().flatten().unwrap_or_default();
        let subfolders = entries
            .into_iter()
            .filter(|entry| {
                entry.kind != Kind::File && !entry.name.as_encoded_bytes().starts_with(b".")
            })
            .map(|entry| (SourceName::Custom, PathBuf::from(CUSTOM_DIR).join(entry.name)));
        let wanted: Vec<_> =
            [(SourceName::Local, FEATURES_DIR.into()), (SourceName::Custom, CUSTOM_DIR.into())]
                .into_iter()
                .chain(subfolders)
                .filter_map(|(source, path)| Some((source, self.host.real_path(path)?)))
                .collect();
        let differ = wanted != self.watched;
        if differ {
            self.folders = register("files", FolderWatch::open(wanted.clone()));
            self.watched = wanted;
        }
        differ
    }
}

#[allow(unsafe_code)]
fn register<T: AsRawFd>(what: &str, opened: io::Result<T>) -> Option<AsyncFd<T>> {
    // SAFETY: both kinds of notice own their descriptor, and are only ever drained, not replaced.
    let registered = opened.and_then(|fd| Ok(unsafe { AsyncFd::register(fd) }?));
    registered
        .inspect_err(|error| {
            tracing::warn!("changes of {what} are noticed only on the timer: {error}")
        })
        .ok()
}

async fn drained<T: AsRawFd, Out>(fd: &mut Option<AsyncFd<T>>, drain: fn(&mut T) -> Out) -> Out {
    if let Some(fd) = fd
        && let Ok(mut ready) = fd.readable_mut().await
    {
        ready.clear_ready();
        return drain(ready.get_inner_mut());
    }
    std::future::pending().await
}

/// Sleeps for ever if there is no deadline.
pub(crate) async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

/// The notices that have not been acted on.
#[derive(Debug, Default)]
struct Pending {
    sources: BTreeSet<SourceName>,
    first_notice: Option<Instant>,
    last_taken: Option<Instant>,
    /// When to read the interfaces once more.
    second_look: Option<Instant>,
    /// Files that are open for writing, and when to stop waiting for each.
    writers: BTreeMap<(SourceName, OsString), Instant>,
}

impl Pending {
    fn add(&mut self, source: SourceName, now: Instant) {
        self.sources.insert(source);
        self.first_notice.get_or_insert(now);
    }

    fn note_uevents(&mut self, sources: BTreeSet<SourceName>, now: Instant) {
        if sources.contains(&SourceName::Network) {
            self.second_look = Some(now + SECOND_LOOK);
        }
        sources.into_iter().for_each(|source| self.add(source, now));
    }

    fn note(&mut self, changes: Vec<(SourceName, FolderChange)>) {
        let now = Instant::now();
        for (source, change) in changes {
            match change {
                FolderChange::Writing(name) => {
                    self.writers.entry((source, name)).or_insert(now + WRITER_PATIENCE);
                    continue;
                }
                FolderChange::Written(name) => drop(self.writers.remove(&(source, name))),
                FolderChange::Touched(_) | FolderChange::Unknown => {}
            }
            self.add(source, now);
        }
    }

    fn due(&self) -> Option<Instant> {
        let gathered = self.first_notice.map(|first| first + GATHER);
        let wanted =
            self.writers.values().copied().chain(gathered).chain(self.second_look).min()?;
        Some(self.last_taken.map_or(wanted, |last| wanted.max(last + SPACING)))
    }

    fn take(&mut self, now: Instant) -> BTreeSet<SourceName> {
        let overdue = self.writers.extract_if(.., |_, until| *until <= now);
        self.sources.extend(overdue.map(|((source, _), _)| source));
        if self.second_look.take_if(|time| *time <= now).is_some() {
            self.sources.insert(SourceName::Network);
        }
        (self.first_notice, self.last_taken) = (None, Some(now));
        std::mem::take(&mut self.sources)
    }
}

#[cfg(test)]
mod tests {
    use SourceName::{Local, Network, Pci};

    use super::*;

    #[test]
    fn a_burst_is_merged_and_its_end_is_not_lost() {
        let (mut pending, start) = (Pending::default(), Instant::now());
        assert_eq!(pending.due(), None);
        pending.add(Pci, start);
        pending.add(Local, start + GATHER / 2);
        assert_eq!(pending.due(), Some(start + GATHER));
        assert_eq!(pending.take(start + GATHER), [Pci, Local].into());

        pending.add(Pci, start + GATHER);
        assert_eq!(pending.due(), Some(start + GATHER + SPACING));
        assert_eq!(pending.take(start + GATHER + SPACING), [Pci].into());
        assert_eq!(pending.due(), None);
    }

    #[test]
    fn interfaces_are_read_once_more_after_udev_has_had_its_time() {
        let (mut pending, start) = (Pending::default(), Instant::now());
        pending.note_uevents([Pci, Network].into(), start);
        assert_eq!(pending.take(start + GATHER), [Pci, Network].into());
        assert_eq!(pending.due(), Some(start + SECOND_LOOK));
        assert_eq!(pending.take(start + SECOND_LOOK), [Network].into());
        assert_eq!(pending.due(), None);
    }

    #[test]
    fn a_file_that_is_never_closed_counts_in_the_end() {
        let (mut pending, start) = (Pending::default(), Instant::now());
        pending.note(vec![(Local, FolderChange::Writing("gpu".into()))]);
        let due = pending.due().unwrap();
        assert!(due >= start + WRITER_PATIENCE);
        assert_eq!(pending.take(start), [].into());
        assert_eq!(pending.take(due), [Local].into());
        assert!(pending.writers.is_empty());
    }
}
