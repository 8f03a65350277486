//! A host whose files are on this machine.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::dir::{Dir, Type};
use nix::errno::Errno;
use nix::fcntl::{self, OFlag, OpenHow, ResolveFlag};
use nix::sys::stat::{self, Mode, SFlag};

use super::entry::{Entry, Kind, Stamp};
use super::links::{self, relative};

/// The host's top folders that a pod has as `/host-<name>`.
const MOUNTS: [&str; 7] = ["boot", "etc", "lib", "proc", "sys", "usr", "var"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Layout {
    /// The root is the host's.
    Native,
    /// The root is a container's, with parts of the host mounted in it.
    Pod,
    /// The root is a copy of a host's, which no link may leave.
    Folder,
}

#[derive(Debug)]
pub(super) struct Disk {
    root_path: PathBuf,
    root: OwnedFd,
    layout: Layout,
}

impl Disk {
    fn new(root_path: &Path, layout: Layout) -> io::Result<Self> {
        let flags = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
        let root = fcntl::open(root_path, flags, Mode::empty())?;
        Ok(Self { root_path: root_path.to_owned(), root, layout })
    }

    pub(super) fn folder(root: &Path) -> io::Result<Self> {
        Self::new(root, Layout::Folder)
    }

    /// The host of a process whose root is `root`.
    pub(super) fn detect(root: &Path) -> io::Result<Self> {
        let in_pod = MOUNTS.iter().any(|name| root.join(mounted(Path::new(name))).exists());
        Self::new(root, if in_pod { Layout::Pod } else { Layout::Native })
    }

    pub(super) fn is_live(&self) -> bool {
        self.layout != Layout::Folder
    }

    pub(super) fn real_path(&self, path: &Path) -> PathBuf {
        let plain = self.root_path.join(relative(path));
        // A path that does not resolve yet may do so later.
        let Ok(located) = self.locate(path, true) else { return plain };
        let located = self.root_path.join(located);
        // Links that the kernel follows to the same place stay in, since they may be swapped.
        match (plain.canonicalize(), located.canonicalize()) {
            (Ok(theirs), Ok(ours)) if theirs == ours => plain,
            _ => located,
        }
    }

    pub(super) fn file(&self, path: &Path) -> io::Result<File> {
        self.open(path, OFlag::O_RDONLY).map(File::from)
    }

    /// Fails unless the name is in its folder, be it a link that leads nowhere.
    pub(super) fn check_name(&self, path: &Path) -> io::Result<()> {
        self.open(path, OFlag::O_PATH | OFlag::O_NOFOLLOW).map(drop)
    }

    /// Opens without ever waiting, as for a FIFO's writer.
    fn open(&self, path: &Path, flags: OFlag) -> io::Result<OwnedFd> {
        let mut flags = flags | OFlag::O_CLOEXEC;
        if !flags.contains(OFlag::O_PATH) {
            flags |= OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
        }
        if self.layout == Layout::Folder {
            let how = OpenHow::new().flags(flags).resolve(ResolveFlag::RESOLVE_IN_ROOT);
            match fcntl::openat2(&self.root, path, how) {
                // A kernel before 5.6, a seccomp filter, or a race with a rename.
                Err(Errno::ENOSYS | Errno::EPERM | Errno::EAGAIN) => {}
                opened => return Ok(opened?),
            }
        }
        let located = self.locate(path, !flags.contains(OFlag::O_NOFOLLOW))?;
        Ok(fcntl::openat(&self.root, &located, flags, Mode::empty())?)
    }

    pub(super) fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        let stat = stat::fstat(self.open(path, OFlag::O_PATH)?)?;
        let kind = match SFlag::from_bits_truncate(stat.st_mode) & SFlag::S_IFMT {
            SFlag::S_IFREG => Kind::File,
            SFlag::S_IFDIR => Kind::Folder,
            _ => Kind::Other,
        };
        let times = [stat.st_mtime, stat.st_mtime_nsec, stat.st_ctime, stat.st_ctime_nsec];
        let [inode, size] = [i128::from(stat.st_ino), i128::from(stat.st_size)];
        Ok(Stamp { kind, version: (inode, size, times.map(i128::from)) })
    }

    pub(super) fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        let target = if self.layout == Layout::Folder {
            let link = self.open(path, OFlag::O_PATH | OFlag::O_NOFOLLOW)?;
            fcntl::readlinkat(link, "")
        } else {
            fcntl::readlinkat(&self.root, &self.locate(path, false)?)
        };
        Ok(target?.into())
    }

    pub(super) fn list(&self, path: &Path) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in Dir::from_fd(self.open(path, OFlag::O_DIRECTORY)?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }
            let kind = match entry.file_type() {
                Some(Type::File) => Kind::File,
                Some(Type::Directory) => Kind::Folder,
                Some(_) => Kind::Other,
                None => self.stamp(&path.join(name)).map_or(Kind::Other, |stamp| stamp.kind),
            };
            entries.push(Entry { name: name.to_owned(), kind, inode: entry.ino() });
        }
        Ok(entries)
    }

    /// Stops at the first name, since a folder such as `/usr/lib` has thousands.
    pub(super) fn is_empty(&self, path: &Path) -> io::Result<bool> {
        for entry in Dir::from_fd(self.open(path, OFlag::O_DIRECTORY)?)? {
            if !matches!(entry?.file_name().to_bytes(), b"." | b"..") {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The path, relative to the root, that the kernel may be left to resolve.
    fn locate(&self, path: &Path, follow_last: bool) -> io::Result<PathBuf> {
        let place: fn(&Path) -> PathBuf = match self.layout {
            Layout::Folder => Path::to_owned,
            // The links of sysfs are relative and never leave it.
            Layout::Pod if path.starts_with("sys") => return Ok(mounted(path)),
            Layout::Pod if path.is_relative() => mounted,
            Layout::Pod | Layout::Native => return Ok(relative(path).to_owned()),
        };
        let target_of = |path: &Path| match fcntl::readlinkat(&self.root, &place(path)) {
            Ok(target) => Ok(Some(target.into())),
            Err(Errno::EINVAL) => Ok(None),
            Err(errno) => Err(errno.into()),
        };
        Ok(place(&links::resolve(path, follow_last, target_of)?))
    }
}

fn mounted(path: &Path) -> PathBuf {
    OsStr::from_bytes(&[b"host-", path.as_os_str().as_bytes()].concat()).into()
}

/// Whether sysfs says that a device has just gone, or that its driver knows no such value.
pub(super) fn device_has_no_answer(cause: &io::Error) -> bool {
    let errno = cause.raw_os_error().map(Errno::from_raw);
    matches!(errno, Some(Errno::ENODEV | Errno::ENXIO | Errno::ENODATA | Errno::EOPNOTSUPP))
}
