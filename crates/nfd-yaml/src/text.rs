//! From bytes to text.

use crate::{Error, ErrorKind, Location};

/// Decodes UTF-8, or UTF-16 after a byte-order mark, and drops the mark.
pub(crate) fn decode(name: &str, bytes: Vec<u8>) -> Result<String, Error> {
    let refuse = |valid: &[u8]| {
        let line = valid.iter().filter(|&&byte| byte == b'\n').count() + 1;
        Error::new(Location { line: Some(line), ..Location::file(name) }, ErrorKind::Encoding)
    };
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks();
        let mut text = String::with_capacity(pairs.len());
        for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
            text.push(decoded.map_err(|_| refuse(text.as_bytes()))?);
        }
        if odd.is_empty() { Ok(text) } else { Err(refuse(text.as_bytes())) }
    };
    let mut text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes)
            .map_err(|error| refuse(&error.as_bytes()[..error.utf8_error().valid_up_to()]))?,
    };
    if let Some(nul) = text.find('\0') {
        return Err(refuse(&text.as_bytes()[..nul]));
    }
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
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
