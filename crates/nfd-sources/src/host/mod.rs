//! The one way to a host's files, wherever they are.

pub(crate) mod archive;
#[cfg(target_os = "linux")]
mod disk;
#[cfg(not(target_os = "linux"))]
#[path = "no_disk.rs"]
mod disk;
mod entry;
pub(crate) mod links;
mod mounts;
mod tree;
mod watchdog;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};

use self::disk::Disk;
pub(crate) use self::entry::Stamp;
pub use self::entry::{Entry, Kind};
use self::mounts::Sysfs;
pub(crate) use self::tree::{Node, Tree};
use self::watchdog::Reads;
pub(crate) use self::watchdog::Watchdog;
use crate::error::{Error, Result};

/// The worker's default config file, as a path for [`Host`].
pub const CONFIG_FILE: &str = "/etc/kubernetes/node-feature-discovery/nfd-worker.conf";
/// The folder of feature files, as a path for [`Host`].
pub const FEATURES_DIR: &str = "/etc/kubernetes/node-feature-discovery/features.d";
/// The folder of custom rules, as a path for [`Host`].
pub const CUSTOM_DIR: &str = "/etc/kubernetes/node-feature-discovery/custom.d";

/// More than any kernel config, or the `/proc/cpuinfo` of any machine.
pub(crate) const MAX_FILE_BYTES: usize = 16 << 20;

/// The files of a host: this machine, a copy in a folder, or a snapshot. Cheap to clone.
///
/// A relative path, such as `sys/block`, is the host's: in a pod it is found under `/host-sys`.
/// An absolute one, such as `/proc/modules`, is this process's own. In a folder or a snapshot,
/// both start at its root, and so does the target of an absolute link.
///
/// On other systems than Linux, only a snapshot can be opened.
///
/// What does not exist is `None`, not an error. No read waits for data, not even on a FIFO.
#[derive(Clone, Debug)]
pub struct Host {
    files: Arc<Files>,
    recording: Option<Arc<Mutex<Tree>>>,
    sysfs: Sysfs,
    /// Set while a [`Watchdog`] looks on.
    reads: Option<Arc<Reads>>,
}

#[derive(Debug)]
enum Files {
    Disk(Disk),
    Memory(Tree),
}

impl Host {
    /// This machine: through the `/host-*` mounts if there is any, else through `/`.
    pub fn detect() -> Result<Self> {
        Self::detect_in(Path::new("/"))
    }

    fn detect_in(root: &Path) -> Result<Self> {
        let disk = Disk::detect(root).map_err(|cause| Error::read(root, cause))?;
        Ok(Self::of(Files::Disk(disk)))
    }

    /// The host whose root is a folder, or the one in a snapshot.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        let root = root.as_ref();
        let files = if root.is_dir() {
            Disk::folder(root).map(Files::Disk)
        } else {
            File::open(root).and_then(archive::read).map(Files::Memory)
        };
        files.map(Self::of).map_err(|cause| Error::Read { path: root.to_owned(), cause })
    }

    /// The host in a snapshot that is no file, or is open already.
    pub fn from_snapshot(snapshot: impl Read) -> io::Result<Self> {
        archive::read(snapshot).map(Files::Memory).map(Self::of)
    }

    fn of(files: Files) -> Self {
        Self { files: Arc::new(files), recording: None, sysfs: Sysfs::Believed, reads: None }
    }

    /// Whether this is the running machine, and not a folder or a snapshot.
    pub(crate) fn is_live(&self) -> bool {
        matches!(&*self.files, Files::Disk(disk) if disk.is_live())
    }

    /// Where a path is in this process's file system, to watch it. A snapshot's is nowhere.
    pub fn real_path(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        match &*self.files {
            Files::Disk(disk) => Some(disk.real_path(path.as_ref())),
            Files::Memory(_) => None,
        }
    }

    /// The entries of a folder, in the byte order of their names.
    pub fn list(&self, path: impl AsRef<Path>) -> Result<Option<Vec<Entry>>> {
        let path = path.as_ref();
        let listed = match &*self.files {
            Files::Disk(disk) => self.watched(path, || disk.list(path)),
            Files::Memory(tree) => tree.list(path),
        };
        let Some(mut entries) = self.found(path, listed)? else { return Ok(None) };
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        self.record(|tree| {
            tree.mention(path, Node::Folder);
            for entry in entries.iter().filter(|entry| entry.kind != Kind::File) {
                tree.mention(&path.join(&entry.name), Node::Folder);
            }
        });
        Ok(Some(entries))
    }

    /// The content of a regular file of at most `limit` bytes. Anything else there is `None`.
    pub fn read(&self, path: impl AsRef<Path>, limit: usize) -> Result<Option<Vec<u8>>> {
        let path = path.as_ref();
        // Merely opening a FIFO or a device may have an effect.
        if self.stamp(path)?.is_none_or(|stamp| stamp.kind != Kind::File) {
            return Ok(None);
        }
        let read = match &*self.files {
            Files::Disk(disk) => self.watched(path, || {
                let file = disk.file(path)?;
                let mut bytes = Vec::with_capacity(4096);
                file.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
                Ok(bytes)
            }),
            Files::Memory(tree) => tree.read(path).map(<[u8]>::to_vec),
        };
        let Some(bytes) = self.found(path, read)? else { return Ok(None) };
        if bytes.len() > limit {
            return Err(Error::too_large(path, limit));
        }
        self.record(|tree| tree.insert(path, Node::File(bytes.clone())));
        Ok(Some(bytes))
    }

    /// The value of a sysfs attribute, without the white space around it.
    pub fn attribute(&self, path: impl AsRef<Path>) -> Result<Option<String>> {
        let path = path.as_ref();
        let mut page = [0; 4096];
        let read = match &*self.files {
            // One read gives the whole attribute.
            Files::Disk(disk) => self
                .watched(path, || disk.file(path)?.read(&mut page))
                .map(|length| &page[..length]),
            Files::Memory(tree) => tree.read(path),
        };
        Ok(self.found(path, read)?.map(|bytes| {
            self.record(|tree| tree.insert(path, Node::File(bytes.to_vec())));
            String::from_utf8_lossy(bytes).trim().to_owned()
        }))
    }

    pub(crate) fn number<N: FromStr>(&self, path: impl AsRef<Path>) -> Result<Option<N>> {
        let parse = |text: String| {
            text.parse().map_err(|_| Error::malformed(&path, format!("{text:?} is not a number")))
        };
        self.attribute(&path)?.filter(|text| !text.is_empty()).map(parse).transpose()
    }

    pub(crate) fn text(&self, path: impl AsRef<Path>) -> Result<Option<String>> {
        Ok(self.read(path, MAX_FILE_BYTES)?.map(decode))
    }

    /// A text file as `reduce` cuts it down. A snapshot gets only that much, so that what is
    /// private and not needed stays on the machine.
    pub(crate) fn excerpt(
        &self,
        path: &str,
        reduce: impl FnOnce(&str) -> String,
    ) -> Result<Option<String>> {
        Ok(self.text(path)?.map(|text| {
            let excerpt = reduce(&text);
            self.record(|tree| tree.insert(Path::new(path), Node::File(excerpt.clone().into())));
            excerpt
        }))
    }

    pub(crate) fn exists(&self, path: impl AsRef<Path>) -> Result<bool> {
        let Some(stamp) = self.stamp(path.as_ref())? else { return Ok(false) };
        let node = if stamp.kind == Kind::File { Node::File(Vec::new()) } else { Node::Folder };
        self.record(|tree| tree.mention(path.as_ref(), node));
        Ok(true)
    }

    /// Whether a name that was just listed is gone from its folder.
    pub(crate) fn has_vanished(&self, path: &Path) -> bool {
        let Files::Disk(disk) = &*self.files else { return false };
        let opened = self.watched(path, || disk.check_name(path));
        matches!(found(path, opened), Ok(None))
    }

    pub(crate) fn stamp(&self, path: &Path) -> Result<Option<Stamp>> {
        let stamp = match &*self.files {
            Files::Disk(disk) => self.watched(path, || disk.stamp(path)),
            Files::Memory(tree) => tree.stamp(path),
        };
        self.found(path, stamp)
    }

    /// The last part of where a link points.
    pub(crate) fn link_name(&self, path: impl AsRef<Path>) -> Result<Option<String>> {
        let target = self.link_target(path.as_ref())?;
        Ok(target.and_then(|target| Some(target.file_name()?.to_string_lossy().into_owned())))
    }

    /// The real path of a name in sysfs, whose folder's path is real. What is no link is its own.
    ///
    /// Read on from the result: a snapshot cannot hold both a link and files below it.
    pub(crate) fn follow(&self, path: &Path) -> Result<PathBuf> {
        let mut real = path.to_owned();
        for _ in 0..links::MAX_LINKS {
            let Some(target) = self.link_target(&real)? else { return Ok(real) };
            real.pop();
            real = links::resolve(&real.join(target), false, |_| Ok(None))
                .map_err(|cause| Error::read(path, cause))?;
        }
        Err(Error::read(path, links::too_many()))
    }

    fn link_target(&self, path: &Path) -> Result<Option<PathBuf>> {
        let target = match &*self.files {
            Files::Disk(disk) => self.watched(path, || disk.read_link(path)),
            Files::Memory(tree) => tree.read_link(path),
        };
        let target = self.found(path, target)?;
        if let Some(target) = &target {
            self.record(|tree| tree.insert(path, Node::Link(target.clone())));
        }
        Ok(target)
    }

    fn watched<T>(&self, path: &Path, read: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        match &self.reads {
            Some(reads) => reads.watch(path, read),
            None => read(),
        }
    }

    fn found<T>(&self, path: &Path, result: io::Result<T>) -> Result<Option<T>> {
        self.sysfs.check(path)?;
        found(path, result)
    }

    /// The same host, with a tree that collects all that is read through it.
    pub(crate) fn recorded(&self) -> Self {
        Self { recording: Some(Arc::default()), ..self.clone() }
    }

    /// Runs only while a snapshot is being taken.
    pub(crate) fn record(&self, note: impl FnOnce(&mut Tree)) {
        if let Some(tree) = &self.recording {
            note(&mut tree.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }
}

/// UTF-8, or UTF-16 after a byte-order mark. What is malformed becomes U+FFFD.
pub(crate) fn decode(bytes: Vec<u8>) -> String {
    encoding_rs::UTF_8.decode(&bytes).0.into_owned()
}

/// Tells absence from failure. sysfs has several ways to say that an attribute does not apply to a
/// device, as `speed` to a link that is down (`EINVAL`) or a governor to offline CPUs (`EBUSY`).
fn found<T>(path: &Path, result: io::Result<T>) -> Result<Option<T>> {
    use io::ErrorKind::{InvalidInput, NotADirectory, NotFound, ResourceBusy};
    result.map(Some).or_else(|cause| match cause.kind() {
        NotFound | NotADirectory | InvalidInput | ResourceBusy => Ok(None),
        _ if disk::device_has_no_answer(&cause) => Ok(None),
        _ => Err(Error::read(path, cause)),
    })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_pod_reads_the_mounts_and_its_own_files_and_without_mounts_the_root() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let root = folder.path();
        let put = |paths: &[&str]| {
            paths.iter().try_for_each(|path| {
                fs::create_dir_all(root.join(path).parent().unwrap())?;
                fs::write(root.join(path), path)
            })
        };
        let read = |path| Host::detect_in(root).unwrap().text(path).unwrap();

        put(&["boot/config", "proc/modules", "sys/a", "usr/lib/os-release"])?;
        assert_eq!(read("boot/config").as_deref(), Some("boot/config"));

        put(&["host-sys/a", "host-usr/lib/os-release", "host-proc/swaps", "host-etc/other"])?;
        symlink("/usr/lib/os-release", root.join("host-etc/os-release"))?;
        symlink("../usr/lib", root.join("host-etc/lib"))?;
        for (path, expected) in [
            ("sys/a", Some("host-sys/a")),
            ("proc/swaps", Some("host-proc/swaps")),
            ("/proc/modules", Some("proc/modules")),
            ("etc/os-release", Some("host-usr/lib/os-release")),
            ("etc/lib/os-release", Some("host-usr/lib/os-release")),
            ("boot/config", None),
        ] {
            assert_eq!(read(path).as_deref(), expected, "{path}");
        }
        Ok(())
    }

    #[test]
    fn in_a_pod_the_mount_is_what_can_be_empty() -> io::Result<()> {
        let root = tempfile::tempdir()?;
        for folder in ["sys/bus", "boot", "host-sys", "host-usr/lib", "host-etc/os-release"] {
            fs::create_dir_all(root.path().join(folder))?;
        }
        let host = Host::detect_in(root.path()).unwrap();
        assert!(host.with_empty_sysfs().unwrap().list("sys/bus").is_err());
        assert!(host.mounted_text("etc", "os-release").is_err());
        assert!(host.check_mounts(&["usr/lib"]).is_err());

        assert!(host.check_mounts(&["boot", "usr", "usr/src"]).is_ok(), "these are turned off");
        assert_eq!(host.mounted_text("proc", "swaps").unwrap(), None);
        Ok(())
    }
}
