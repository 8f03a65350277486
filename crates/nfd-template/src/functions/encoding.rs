//! Base 64 and 32, checksums and decryption.

use aes::{
    Aes256, Block,
    cipher::{BlockCipherDecrypt, KeyInit},
};
use data_encoding::{BASE32, BASE64, Encoding, HEXLOWER};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::{Function, Param::Str, function};
use crate::{
    context::Context,
    error::{Fault, Result, fault},
    value::Value,
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["b64enc"], &[Str], |cx, a| cx.string(BASE64.encode(paid(cx, a[0])?))),
    function(&["b32enc"], &[Str], |cx, a| cx.string(BASE32.encode(paid(cx, a[0])?))),
    // Sprig returns the message of a failed decoding as the result.
    function(&["b64dec"], &[Str], |cx, a| {
        cx.string(decode(cx, &BASE64, a[0])?.unwrap_or_else(Vec::from))
    }),
    function(&["b32dec"], &[Str], |cx, a| {
        cx.string(decode(cx, &BASE32, a[0])?.unwrap_or_else(Vec::from))
    }),
    function(&["sha1sum"], &[Str], |cx, a| digest::<Sha1>(cx, a[0])),
    function(&["sha256sum"], &[Str], |cx, a| digest::<Sha256>(cx, a[0])),
    function(&["sha512sum"], &[Str], |cx, a| digest::<Sha512>(cx, a[0])),
    function(&["adler32sum"], &[Str], |cx, a| {
        cx.string(adler2::adler32_slice(a[0].bytes()).to_string())
    }),
    function(&["decryptAES"], &[Str, Str], |cx, a| {
        match decode(cx, &BASE64, a[1])?.map_err(Fault::new)? {
            sealed if sealed.is_empty() => Ok("".into()),
            sealed => cx.string(
                decrypt(a[0].bytes(), &sealed)
                    .ok_or_else(|| fault!("wrong password, or not AES"))?,
            ),
        }
    }),
];

fn paid<'a>(cx: &Context<'a>, value: Value<'a>) -> Result<&'a [u8]> {
    cx.step(8 + value.bytes().len() / 4).map(|()| value.bytes())
}

fn digest<'a, D: Digest>(cx: &Context<'a>, value: Value<'a>) -> Result<Value<'a>> {
    cx.string(HEXLOWER.encode(&D::digest(paid(cx, value)?)))
}

/// Decodes as Go does: line ends are skipped, and spare bits need not be zero.
fn decode<'a>(
    cx: &Context<'a>,
    base: &Encoding,
    value: Value<'a>,
) -> Result<std::result::Result<Vec<u8>, String>> {
    cx.step(64)?;
    let mut lenient = base.specification();
    lenient.check_trailing_bits = false;
    lenient.ignore.push_str("\r\n");
    let input = paid(cx, value)?;
    let is_data = |byte: &u8| lenient.symbols.as_bytes().contains(byte) || b"\r\n".contains(byte);
    let data = input.iter().take_while(|byte| is_data(byte)).count();
    let decoded = lenient.encoding().map_err(Fault::new)?.decode(input);
    let only_padding_follows = input[data..].iter().all(|byte| b"=\r\n".contains(byte));
    let group = if base.bit_width() == 6 { 4 } else { 8 };
    if only_padding_follows && let Ok(decoded) = decoded {
        return Ok(Ok(decoded));
    }
    let offset = fault_offset(input, data, group);
    Ok(Err(format!("illegal base{} data at input byte {offset}", 1 << base.bit_width())))
}

/// Where Go says that decoding failed, given how many bytes at the start are data.
fn fault_offset(input: &[u8], data: usize, group: usize) -> usize {
    let group_start = data - data % group;
    let padding = input[data..].iter().take_while(|byte| **byte == b'=').count();
    let group_end = group_start + group;
    match data + padding {
        _ if data == input.len() => group_start,
        _ if padding == 0 || data % group < 2 => data,
        _ if input.len() < group_end => input.len(),
        end if end >= group_end && group == 4 => group_end,
        _ => data,
    }
}

/// AES-256 in CBC mode. The first block is the initial vector, and the last byte counts the padding.
fn decrypt(password: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
    let key: [u8; 32] = std::array::from_fn(|index| password.get(index).copied().unwrap_or(0));
    let cipher = Aes256::new(&key.into());
    let (blocks, []) = sealed.as_chunks::<16>() else { return None };
    let mut plain = Vec::new();
    for (previous, block) in blocks.iter().zip(&blocks[1..]) {
        let mut block = Block::from(*block);
        cipher.decrypt_block(&mut block);
        plain.extend(block.iter().zip(previous).map(|(a, b)| a ^ b));
    }
    plain.truncate(plain.len().checked_sub(usize::from(*plain.last()?))?);
    Some(plain)
}
