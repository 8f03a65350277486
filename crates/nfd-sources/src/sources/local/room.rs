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

/// The files that fit. Those whose names start with the same letters count as one tool's. The
/// largest file of the largest tool makes room, so a runaway costs no other tool its place.
#[derive(Default)]
pub(super) struct Room {
    pub(super) files: BTreeMap<OsString, FeatureFile>,
    pub(super) left_out: Vec<OsString>,
    tools: BTreeMap<Vec<u8>, Tool>,
    by_size: BTreeSet<(usize, Vec<u8>)>,
    bytes: usize,
}

#[derive(Default)]
struct Tool {
    bytes: usize,
    by_size: BTreeSet<(usize, OsString)>,
}

impl Room {
    pub(super) fn add(&mut self, name: OsString, file: FeatureFile) {
        let bytes = file.pairs().map(published_bytes).sum();
        let letters = name.as_encoded_bytes().iter().take_while(|byte| byte.is_ascii_alphabetic());
        self.change(letters.copied().collect(), |tool| {
            tool.bytes += bytes;
            tool.by_size.insert((bytes, name.clone()));
        });
        self.files.insert(name, file);
        while self.bytes > FEATURE_FILES_BYTES
            && let Some((_, largest)) = self.by_size.last().cloned()
            && let Some(name) = self.change(largest, Tool::give_up_largest)
        {
            self.files.remove(&name);
            self.left_out.push(name);
        }
    }

    fn change<T>(&mut self, start: Vec<u8>, change: impl FnOnce(&mut Tool) -> T) -> T {
        let tool = self.tools.entry(start.clone()).or_default();
        self.by_size.remove(&(tool.bytes, start.clone()));
        self.bytes -= tool.bytes;
        let result = change(tool);
        self.bytes += tool.bytes;
        self.by_size.insert((tool.bytes, start));
        result
    }
}

impl Tool {
    fn give_up_largest(&mut self) -> Option<OsString> {
        let (bytes, name) = self.by_size.pop_last()?;
        self.bytes -= bytes;
        Some(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_small_files_of_one_tool_do_not_push_out_a_larger_one() {
        let file = |length| FeatureFile::parse(&format!("a={}", "x".repeat(length)), drop);
        let mut room = Room::default();
        room.add("gpu".into(), file(2000));
        (0..3000).for_each(|number| room.add(format!("job-{number}").into(), file(100)));
        assert!(room.files.contains_key(&OsString::from("gpu")));
        assert!(!room.left_out.is_empty() && room.bytes <= FEATURE_FILES_BYTES);
    }
}
