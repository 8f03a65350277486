//! Feature files that give one name different values.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use super::file::Entries;

/// Who has given each name so far, as the files are read in order.
#[derive(Default)]
pub(super) struct Clashes<'a> {
    givers: BTreeMap<String, (&'a OsStr, String)>,
}

impl<'a> Clashes<'a> {
    /// Takes the next file, and says what it overrides: one message for each earlier file.
    pub(super) fn add(&mut self, file: &'a OsStr, entries: &Entries) -> Vec<String> {
        let mut by_loser: BTreeMap<&OsStr, (String, usize)> = BTreeMap::new();
        for (name, value) in entries.labels.iter().chain(&entries.features) {
            let earlier = self.givers.insert(name.clone(), (file, value.clone()));
            if let Some((loser, lost)) = earlier.filter(|(by, lost)| *by != file && lost != value) {
                let first = || format!("{name}={value} overrides {lost:?} of the file {loser:?}");
                by_loser.entry(loser).or_insert_with(|| (first(), 0)).1 += 1;
            }
        }
        let describe = |(first, count)| match count {
            1 => first,
            _ => format!("{first}, and so do {} more lines", count - 1),
        };
        by_loser.into_values().map(describe).collect()
    }
}
