//! Cuts a watch's JSON into changes as its bytes arrive. No I/O.

use serde::Deserialize;
use serde::de::Error as _;

use crate::decode::{Envelope, WireOf, finish};
use crate::error::Status;
use crate::list_reader::MAX_OBJECT_BYTES;
use crate::skim::read_whole;
use crate::{Decoder, Meta};

/// One line of a watch.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change<T> {
    /// An object was added or changed.
    Applied(T),
    /// An object was deleted; this is its last state.
    Deleted(T),
    /// The API server ends the watch.
    Failed {
        /// The HTTP status.
        code: u16,
        /// Its explanation.
        message: String,
    },
}

#[derive(Deserialize)]
struct Line<T> {
    #[serde(rename = "type")]
    kind: Kind,
    object: T,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Kind {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

/// Reads a watch's lines, and keeps track of where to resume.
#[derive(Default)]
pub struct WatchReader {
    buffer: Vec<u8>,
    /// Where the first unread line starts.
    start: usize,
    /// Up to here, the unread bytes hold no line end.
    searched: usize,
    pub(crate) version: String,
}

impl WatchReader {
    /// Takes the next bytes.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.drain(..self.start);
        self.searched -= std::mem::take(&mut self.start);
        self.buffer.extend_from_slice(bytes);
    }

    /// The next change, or `None` until more bytes have arrived.
    pub fn next_change<D: Decoder>(
        &mut self,
        decoder: &mut D,
    ) -> serde_json::Result<Option<Change<D::Output>>> {
        while let Some(offset) = memchr::memchr(b'\n', &self.buffer[self.searched..]) {
            self.searched += offset + 1;
            let line =
                &self.buffer[std::mem::replace(&mut self.start, self.searched)..self.searched];
            if let Some(change) = read_line(line, decoder, &mut self.version)? {
                return Ok(Some(change));
            }
        }
        self.searched = self.buffer.len();
        if self.searched - self.start > MAX_OBJECT_BYTES {
            return Err(serde_json::Error::custom("a watch line has no end"));
        }
        Ok(None)
    }
}

fn read_line<D: Decoder>(
    line: &[u8],
    decoder: &mut D,
    version: &mut String,
) -> serde_json::Result<Option<Change<D::Output>>> {
    let mut note = |kind, meta: &Meta| {
        if kind != Kind::Error {
            version.clone_from(&meta.resource_version);
        }
        !matches!(kind, Kind::Bookmark | Kind::Error)
    };
    let (kind, output) = match read_whole::<Line<WireOf<'_, D>>>(line) {
        Ok(Line { kind, object }) => {
            (kind, note(kind, &object.metadata).then(|| finish(decoder, object)))
        }
        Err(error) => {
            let Line { kind, object: Envelope { metadata, .. } } = serde_json::from_slice(line)?;
            (kind, note(kind, &metadata).then(|| decoder.decode(metadata, Err(error.into()))))
        }
    };
    Ok(match kind {
        Kind::Error => {
            let Status { code, message, .. } = serde_json::from_slice::<Line<Status>>(line)?.object;
            Some(Change::Failed { code, message })
        }
        Kind::Deleted => output.map(Change::Deleted),
        Kind::Added | Kind::Modified | Kind::Bookmark => output.map(Change::Applied),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MetaDecoder;

    #[test]
    fn any_chunking_gives_the_same_changes_and_version() {
        let stream = concat!(
            r#"{"type":"ADDED","object":{"metadata":{"name":"a","resourceVersion":"1"}}}"#,
            "\n",
            r#"{"type":"DELETED","object":{"metadata":{"name":"a","resourceVersion":"2"}}}"#,
            "\n",
            r#"{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"3"}}}"#,
            "\n",
            r#"{"type":"ERROR","object":{"metadata":{},"status":"Failure","code":410,"message":"old"}}"#,
            "\n",
            r#"{"type":"ADDED","object":{"metadata":{"name":"cut off","resourceVersion":"4"}"#,
        );
        for chunk in 1..=stream.len() {
            let (mut reader, mut changes) = (WatchReader::default(), Vec::new());
            for bytes in stream.as_bytes().chunks(chunk) {
                reader.feed(bytes);
                let mut names = MetaDecoder(|meta: Meta| meta.name);
                changes.extend(std::iter::from_fn(|| reader.next_change(&mut names).unwrap()));
            }
            let failed = Change::Failed { code: 410, message: "old".into() };
            assert_eq!(changes, [Change::Applied("a".into()), Change::Deleted("a".into()), failed]);
            assert_eq!(reader.version, "3");
        }
    }
}
