//! Feeding generated objects to a decoder, as the client would.

use anyhow::Result;
use nfd_api::{Decoder, ListReader};

use crate::{CHUNK, list};

/// Decodes these objects as one list, which arrives in chunks.
pub fn read<D: Decoder>(
    objects: impl Iterator<Item = String>,
    decoder: D,
) -> Result<Vec<D::Output>> {
    let mut items = Vec::new();
    read_each(objects, decoder, |item| items.push(item))?;
    Ok(items)
}

/// The same, without keeping them.
pub fn read_each<D: Decoder>(
    objects: impl Iterator<Item = String>,
    mut decoder: D,
    mut each: impl FnMut(D::Output),
) -> Result<()> {
    let mut reader = ListReader::default();
    for piece in list(objects) {
        let mut chunks = piece.as_bytes().chunks(CHUNK);
        chunks.try_for_each(|chunk| reader.feed(chunk, &mut decoder, &mut each))?;
    }
    reader.finish(&mut decoder, &mut each)?;
    Ok(())
}
