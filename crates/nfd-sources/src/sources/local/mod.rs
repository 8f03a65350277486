//! Feature files: what other programs want to say about the node.

mod file;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::SystemTime;

use nfd_features::{AttributeSet, Features};

use self::file::{Entries, FeatureFile};
use super::attributes;
use crate::error::{Error, Result};
use crate::host::decode;
use crate::scan::{Scan, Source};
use crate::{Config, Expiry, FEATURES_DIR, Labels};

const FEATURE: &str = "local.feature";
const LABEL: &str = "local.label";
const MAX_FILE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Local {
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
            let is_orphan = |name| !self.files.values().any(|file| file.mentions(name));
            *set = set.iter().filter(|(name, _)| is_orphan(name)).collect();
        }

        let now = SystemTime::now();
        let mut entries = Entries::default();
        self.files.values().for_each(|file| entries.extend(file.at(now)));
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
        for entry in entries.into_iter().filter(|entry| !entry.name.as_bytes().starts_with(b".")) {
            let path = Path::new(FEATURES_DIR).join(&entry.name);
            let warn = |problem| scan.warn(Error::malformed(&path, problem));
            let is_finished = !scan.unfinished.contains(&entry.name);
            let read = is_finished.then(|| scan.host.read(&path, MAX_FILE_BYTES));
            let file = match read.and_then(|read| read.map_err(|error| scan.fail(error)).ok()) {
                Some(bytes) => bytes.map(|bytes| FeatureFile::parse(&decode(bytes), warn)),
                None => {
                    all_are_known &= before.contains_key(&entry.name);
                    before.remove(&entry.name)
                }
            };
            self.files.extend(file.map(|file| (entry.name, file)));
        }
        Ok(all_are_known)
    }
}
