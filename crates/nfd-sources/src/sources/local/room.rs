//! How much the feature files of one node may say together.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use super::file::FeatureFile;

/// The most that all feature files may hold, by [`published_bytes`]. A NodeFeature has each line
/// three times, and etcd takes 1.5 MiB.
pub const FEATURE_FILES_BYTES: usize = 256 << 10;

/// What a name and its value take in a JSON object.
pub fn published_bytes((name, value): (&str, &str)) -> usize {
    const PUNCTUATION: usize = r#""":"","#.len();
    let escaped = |byte| match byte {
        ..0x20 | b'<' | b'>' | b'&' => r"\u0000".len(),
        b'"' | b'\\' => 2,
        _ => 1,
    };
    PUNCTUATION + name.bytes().chain(value.bytes()).map(escaped).sum::<usize>()
}

/// The files that fit. The largest make room, so a runaway costs no other file its place.
#[derive(Default)]
pub(super) struct Room {
    pub(super) files: BTreeMap<OsString, FeatureFile>,
    pub(super) left_out: Vec<OsString>,
    by_size: BTreeSet<(usize, OsString)>,
    bytes: usize,
}

impl Room {
    pub(super) fn add(&mut self, name: OsString, file: FeatureFile) {
        let bytes = file.pairs().map(published_bytes).sum();
        self.bytes += bytes;
        self.by_size.insert((bytes, name.clone()));
        self.files.insert(name, file);
        while self.bytes > FEATURE_FILES_BYTES
            && let Some((bytes, largest)) = self.by_size.pop_last()
        {
            self.bytes -= bytes;
            self.files.remove(&largest);
            self.left_out.push(largest);
        }
    }
}
