//! Feature files: what other programs want to say about the node.

mod clashes;
mod file;
mod room;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;
use std::time::SystemTime;

use nfd_features::{AttributeSet, Features};

use self::clashes::Clashes;
use self::file::{Entries, FeatureFile};
use self::room::Room;
pub use self::room::{FEATURE_FILES_BYTES, published_bytes};
use super::attributes;
use crate::descriptor::Descriptor;
use crate::error::{Error, Result};
use crate::host::decode;
use crate::scan::{Scan, Source};
use crate::{Config, Expiry, FEATURES_DIR, FeatureInfo, Labels};

const FEATURE: &str = "local.feature";
const LABEL: &str = "local.label";
const MAX_FILE_BYTES: usize = 64 << 10;

pub(crate) const DESCRIPTOR: Descriptor = Descriptor {
    new: Some(|_| Box::<Local>::default()),
    features: &[FeatureInfo::attributes(FEATURE), FeatureInfo::attributes(LABEL)],
    ..Descriptor::named("local")
};

#[derive(Default)]
struct Local {
    /// The last good content of each file.
    files: BTreeMap<OsString, FeatureFile>,
    /// What was published before a restart, while a file that may be its origin cannot be read.
    inherited: Features,
}

impl Source for Local {
    fn discover(&mut self, scan: &mut Scan<'_>) {
        let all_are_known = self.read_files(scan).unwrap_or_else(|error| {
            scan.fail(error);
            false
        });
        if all_are_known {
            self.inherited = Features::default();
        }
        // Once a file has spoken of a name, that name is the file's to give and to take away.
        for set in self.inherited.attributes.values_mut() {
            let lines = self.files.values().flat_map(FeatureFile::pairs);
            let spoken: BTreeSet<&str> = lines.map(|(name, _)| name).collect();
            *set = set.iter().filter(|(name, _)| !spoken.contains(name)).collect();
        }

        let now = SystemTime::now();
        let mut entries = Entries::default();
        let mut clashes = Clashes::default();
        for (name, file) in &self.files {
            let own = file.at(now);
            for clash in clashes.add(name, &own) {
                scan.warn(Error::malformed(Path::new(FEATURES_DIR).join(name), clash));
            }
            entries.extend(own);
        }
        for (name, values) in [(FEATURE, &entries.features), (LABEL, &entries.labels)] {
            let values = values.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            let set: AttributeSet = attributes(&self.inherited, name).chain(values).collect();
            scan.set(name, Ok(Some(set)));
        }
        let pending = entries.ends.into_iter().filter_map(|(name, end)| Some((name, end?)));
        scan.expiry = Expiry {
            expired: entries.expired,
            next: entries.next_expiry,
            pending: pending.collect(),
        };
    }

    fn seed(&mut self, published: &Features) {
        self.inherited = published.clone();
    }

    fn labels(&self, _: &Config, features: &Features) -> Labels {
        attributes(features, LABEL).map(|(name, value)| (name.into(), value.into())).collect()
    }
}

impl Local {
    /// Tells whether every file has been read, now or before.
    fn read_files(&mut self, scan: &Scan<'_>) -> Result<bool> {
        let entries = scan.host.list(FEATURES_DIR)?.unwrap_or_default();
        let mut before = std::mem::take(&mut self.files);
        let mut all_are_known = true;
        let mut room = Room::default();
        for entry in
            entries.into_iter().filter(|entry| !entry.name.as_encoded_bytes().starts_with(b"."))
        {
            let path = Path::new(FEATURES_DIR).join(&entry.name);
            let warn = |problem| scan.warn(Error::malformed(&path, problem));
            let read = if scan.unfinished.contains(&entry.name) {
                None
            } else {
                scan.host.read(&path, MAX_FILE_BYTES).map_err(|error| scan.fail(error)).ok()
            };
            let file = match read {
                Some(bytes) => bytes.map(|bytes| FeatureFile::parse(&decode(bytes), warn)),
                None => {
                    let last_good = before.remove(&entry.name);
                    if last_good.is_none() {
                        all_are_known = false;
                    }
                    last_good
                }
            };
            if let Some(file) = file {
                room.add(entry.name, file);
            }
        }
        for name in room.left_out {
            let limit = FEATURE_FILES_BYTES >> 10;
            let problem = format!(
                "left out, as a large file of the largest group, since feature files hold over {limit} KiB together"
            );
            scan.fail(Error::malformed(Path::new(FEATURES_DIR).join(name), problem));
        }
        self.files = room.files;
        Ok(all_are_known)
    }
}
