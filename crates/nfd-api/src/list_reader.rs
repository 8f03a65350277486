//! Cuts a list's JSON into items as its bytes arrive. No I/O.

use serde::Deserialize;
use serde::de::{Error as _, IgnoredAny};

use crate::Decoder;
use crate::decode::{first_object, first_value};

/// Far above what etcd stores. It bounds the memory that a broken stream can take.
pub(crate) const MAX_OBJECT_BYTES: usize = 64 << 20;

/// What a list says about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ListEnd {
    /// The version from which a watch goes on.
    pub resource_version: String,
    /// The token for the next page, or nothing on the last one.
    #[serde(rename = "continue")]
    pub next_page: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Expect {
    #[default]
    Start,
    Key,
    Items,
    Item,
    Metadata,
    Other,
    Nothing,
}

/// Reads one page of a list, holding about one item's JSON at a time.
#[derive(Default)]
pub struct ListReader {
    buffer: Vec<u8>,
    expect: Expect,
    /// An item's end is found by parsing it, so nothing is tried on fewer bytes than this.
    enough: usize,
    end: Option<ListEnd>,
}

impl ListReader {
    /// Takes the next bytes, and hands over items that are complete.
    pub fn feed<D: Decoder>(
        &mut self,
        bytes: &[u8],
        decoder: &mut D,
        each: &mut impl FnMut(D::Output),
    ) -> serde_json::Result<()> {
        self.buffer.extend_from_slice(bytes);
        let mut used = 0;
        while self.buffer.len() - used > self.enough {
            match self.step(used, decoder, each) {
                Ok(length) => used += length,
                Err(error) if self.buffer.len() - used > MAX_OBJECT_BYTES => return Err(error),
                // A cut-off number reads as a syntax error, so only the stream's end settles it.
                Err(_) => self.enough = (self.buffer.len() - used) * 3 / 2,
            }
        }
        self.buffer.drain(..used);
        Ok(())
    }

    /// Hands over the last items. It fails unless the list was complete.
    pub fn finish<D: Decoder>(
        mut self,
        decoder: &mut D,
        each: &mut impl FnMut(D::Output),
    ) -> serde_json::Result<ListEnd> {
        let mut used = 0;
        while used < self.buffer.len() {
            used += self.step(used, decoder, each)?;
        }
        let end = self
            .end
            .filter(|end| self.expect == Expect::Nothing && !end.resource_version.is_empty());
        end.ok_or_else(|| serde_json::Error::custom("the list is incomplete"))
    }

    /// Reads one token or value at `start`, and says how long it was.
    fn step<D: Decoder>(
        &mut self,
        start: usize,
        decoder: &mut D,
        each: &mut impl FnMut(D::Output),
    ) -> serde_json::Result<usize> {
        let rest = &self.buffer[start..];
        let (next, length) = match (self.expect, rest[0]) {
            (same, b' ' | b'\n' | b'\r' | b'\t' | b',' | b':') => (same, 1),
            (Expect::Start, b'{') | (Expect::Item, b']') => (Expect::Key, 1),
            (Expect::Key, b'}') => (Expect::Nothing, 1),
            (Expect::Items, b'[') => (Expect::Item, 1),
            (Expect::Key, _) => match first_value::<String>(rest)? {
                (key, length) if key == "items" => (Expect::Items, length),
                (key, length) if key == "metadata" => (Expect::Metadata, length),
                (_, length) => (Expect::Other, length),
            },
            (Expect::Items, _) => (Expect::Key, first_value::<()>(rest)?.1),
            (Expect::Other, _) => (Expect::Key, first_value::<IgnoredAny>(rest)?.1),
            (Expect::Metadata, _) => {
                let (end, length) = first_value(rest)?;
                self.end = Some(end);
                (Expect::Key, length)
            }
            (Expect::Item, _) => {
                let (item, length) = first_object(decoder, rest)?;
                self.enough = self.enough.max(length + length / 8);
                each(item);
                (Expect::Item, length)
            }
            (Expect::Start | Expect::Nothing, _) => {
                return Err(serde_json::Error::custom("not a list"));
            }
        };
        self.expect = next;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::NodeFeatureDecoder;

    const LIST: &str = r#"{"apiVersion":"v1","items":[
        {"metadata":{"name":"a","generation":12},"spec":{"labels":{"x":"é]}\""}},"other":-1.5e3},
        {"metadata":{"name":"bad"},"spec":{"labels":[]}},
        {"metadata":{"name":"c"}}],"kind":"List","metadata":{"continue":"more","resourceVersion":"7"}}"#;

    fn read(json: &[u8], chunk: usize) -> serde_json::Result<(Vec<(String, bool)>, ListEnd)> {
        let (mut reader, mut decoder, mut items) =
            (ListReader::default(), NodeFeatureDecoder::default(), vec![]);
        let mut each =
            |one: crate::NodeFeatureObject| items.push((one.name.to_string(), one.report.is_ok()));
        for bytes in json.chunks(chunk) {
            reader.feed(bytes, &mut decoder, &mut each)?;
        }
        let end = reader.finish(&mut decoder, &mut each)?;
        Ok((items, end))
    }

    #[test]
    fn any_chunking_gives_every_item_the_bad_one_included() {
        for chunk in 1..=LIST.len() {
            let (items, end) = read(LIST.as_bytes(), chunk).unwrap();
            assert_eq!(items, [("a".into(), true), ("bad".into(), false), ("c".into(), true)]);
            assert_eq!((&*end.resource_version, &*end.next_page), ("7", "more"));
        }
    }

    #[test]
    fn a_cut_off_list_never_passes_for_a_short_one() {
        let metadata_first = r#"{"metadata":{"resourceVersion":"7"},"items":[{"metadata":{}}]}"#;
        for list in [LIST, metadata_first] {
            assert!((0..list.len()).all(|length| read(&list.as_bytes()[..length], 16).is_err()));
        }
        assert_eq!(read(br#"{"metadata":{"resourceVersion":"7"},"items":null}"#, 3).unwrap().0, []);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_list_reads_alike_in_any_chunks(at in 0..LIST.len(), byte: u8, chunk in 1..40usize) {
            let mut json = LIST.as_bytes().to_vec();
            json[at] = byte;
            prop_assert_eq!(read(&json, chunk).ok(), read(&json, json.len()).ok());
        }
    }
}
