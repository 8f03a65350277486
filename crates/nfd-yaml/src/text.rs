//! From bytes to text.

use crate::{Error, ErrorKind, Location};

/// Decodes UTF-8, or UTF-16 after a byte-order mark, and drops the mark.
pub(crate) fn decode(name: &str, bytes: Vec<u8>) -> Result<String, Error> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let Some(fault) = text.find(|c| c == '\0' || is_malformed && c == char::REPLACEMENT_CHARACTER)
    else {
        return Ok(text.into_owned());
    };
    let line = text[..fault].matches('\n').count() + 1;
    Err(Error::new(Location { line: Some(line), ..Location::file(name) }, ErrorKind::Encoding))
}

/// The offsets at which the second and later lines start.
pub(crate) fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    (1..=bytes.len()).filter(|&next| match bytes[next - 1] {
        b'\n' => true,
        b'\r' => bytes.get(next) != Some(&b'\n'),
        _ => false,
    })
}

/// Cuts text that a message quotes.
pub(crate) fn shorten(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
