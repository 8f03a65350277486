//! An archive of what discovery reads, which [`Host::open`] takes in place of the machine.

use std::io::{self, Write};
use std::path::Path;

use crate::Host;
use crate::host::{Tree, archive};
use crate::sources::usb;

/// Collects every file that is read through its [`host`](Self::host).
///
/// ```
/// use nfd_sources::{Config, Host, Scanner, Snapshot, SourceName};
///
/// let snapshot = Snapshot::of(&Host::detect()?);
/// let mut live = Scanner::new(SourceName::Kernel, snapshot.host(), "").unwrap();
/// live.scan(&Config::default());
/// let file = tempfile::NamedTempFile::new()?;
/// snapshot.write(&file)?;
///
/// let mut replayed = Scanner::new(SourceName::Kernel, &Host::open(&file)?, "").unwrap();
/// replayed.scan(&Config::default());
/// assert_eq!(replayed.features(), live.features());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Snapshot {
    host: Host,
    serials: bool,
}

impl Snapshot {
    /// An empty snapshot of a host.
    pub fn of(host: &Host) -> Self {
        Self { host: host.recorded(), serials: false }
    }

    /// Whether the serial numbers of USB devices go in. By default they do not.
    pub fn with_serials(self, serials: bool) -> Self {
        Self { serials, ..self }
    }

    /// The host to run discovery on.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Writes what has been read so far, as a gzipped tar.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let is_serial = |path: &Path| path.starts_with(usb::FOLDER) && path.ends_with("serial");
        let mut kept = Tree::default();
        self.host.record(|tree| {
            for (path, node) in tree.iter().filter(|(path, _)| self.serials || !is_serial(path)) {
                kept.insert(path, node.clone());
            }
        });
        archive::write(kept, out)
    }
}
