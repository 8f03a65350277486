//! The storage behind every set: many strings in one buffer.

use std::ops::Range;

/// Identifies a set's content: equal digests mean equal content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest([u8; 16]);

impl Digest {
    /// The digest of some bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self::shorten(blake3::hash(bytes))
    }

    /// The digest as bytes, to derive others from.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }

    fn shorten(hash: blake3::Hash) -> Self {
        let mut short = [0; 16];
        short.copy_from_slice(&hash.as_bytes()[..16]);
        Self(short)
    }
}

/// A list of strings, optionally cut into groups.
pub(crate) struct Packed {
    text: Box<str>,
    string_ends: Box<[u32]>,
    group_ends: Box<[u32]>,
    pub(crate) digest: Digest,
}

impl Packed {
    pub(crate) fn len(&self) -> usize {
        self.string_ends.len()
    }

    pub(crate) fn text_len(&self) -> usize {
        self.text.len()
    }

    /// The memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        self.text.len() + size_of::<u32>() * (self.string_ends.len() + self.group_ends.len())
    }

    pub(crate) fn string(&self, index: usize) -> &str {
        &self.text[span(&self.string_ends, index)]
    }

    pub(crate) fn groups(&self) -> usize {
        self.group_ends.len()
    }

    /// The indexes of a group's strings.
    pub(crate) fn group(&self, index: usize) -> Range<usize> {
        span(&self.group_ends, index)
    }

    /// Finds `key` among the sorted keys that stand at every `stride`th index of `range`.
    pub(crate) fn find(&self, range: Range<usize>, stride: usize, key: &str) -> Option<usize> {
        let (mut low, mut high) = (0, range.len() / stride);
        while low < high {
            let middle = low.midpoint(high);
            let index = range.start + middle * stride;
            match self.string(index).cmp(key) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal => return Some(index),
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        None
    }
}

fn span(ends: &[u32], index: usize) -> Range<usize> {
    let start = index.checked_sub(1).map_or(0, |previous| ends[previous]);
    start as usize..ends[index] as usize
}

#[derive(Default)]
pub(crate) struct Packer {
    text: String,
    string_ends: Vec<u32>,
    group_ends: Vec<u32>,
}

impl Packer {
    /// Offsets are 32 bits wide, so a string that would end past 4 GiB is stored empty.
    fn push(&mut self, string: &str) {
        if u32::try_from(self.text.len() + string.len()).is_ok() {
            self.text.push_str(string);
        }
        self.string_ends.push(self.text.len() as u32);
    }

    /// Adds the pairs in key order. Of equal keys the last one stays.
    pub(crate) fn push_pairs<K: AsRef<str>, V: AsRef<str>>(
        &mut self,
        pairs: impl IntoIterator<Item = (K, V)>,
    ) {
        let pairs: Vec<_> = pairs.into_iter().collect();
        self.push_borrowed(pairs.iter().map(|(k, v)| (k.as_ref(), v.as_ref())).collect());
    }

    /// Not generic, so that a program holds one copy of the sort.
    fn push_borrowed(&mut self, mut pairs: Vec<(&str, &str)>) {
        pairs.sort_by_key(|(key, _)| *key);
        self.text.reserve(pairs.iter().map(|(key, value)| key.len() + value.len()).sum());
        self.string_ends.reserve(pairs.len() * 2);
        for (key, value) in pairs.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last) {
            self.push(key);
            self.push(value);
        }
    }

    /// Adds the names in order, each once.
    pub(crate) fn push_names(&mut self, mut names: Vec<&str>) {
        names.sort();
        names.dedup();
        names.iter().for_each(|name| self.push(name));
    }

    pub(crate) fn end_group(&mut self) {
        self.group_ends.push(self.string_ends.len() as u32);
    }

    pub(crate) fn finish(self) -> Packed {
        let counts = [self.string_ends.len() as u32, self.group_ends.len() as u32];
        let numbers = counts.iter().chain(&self.string_ends).chain(&self.group_ends);
        let layout: Vec<u8> = numbers.flat_map(|number| number.to_le_bytes()).collect();
        let hash = blake3::Hasher::new().update(&layout).update(self.text.as_bytes()).finalize();
        Packed {
            text: self.text.into(),
            string_ends: self.string_ends.into(),
            group_ends: self.group_ends.into(),
            digest: Digest::shorten(hash),
        }
    }
}
