//! Finds where a JSON value ends, without checking what is in it.
//!
//! Nine tenths of a fleet's bytes are `managedFields` and sets that are known already. Going by
//! quotes and brackets alone, 64 bytes at a time, passes over them far faster than a parser.

use wide::u8x16;

const BLOCK: usize = 64;

/// The length of the value at the start of `json`, or `None` if it is cut off.
pub(crate) fn value_length(json: &[u8]) -> Option<usize> {
    match json.split_first()? {
        (b'"', rest) => Some(1 + to_closing_quote(rest)?),
        (b'{' | b'[', rest) => Some(1 + to_closing_bracket(rest)?),
        _ => json.iter().position(|byte| matches!(byte, b',' | b'}' | b']' | ..=b' ')),
    }
}

fn to_closing_quote(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

fn to_closing_bracket(json: &[u8]) -> Option<usize> {
    let (blocks, tail) = json.as_chunks::<BLOCK>();
    let mut last = [b' '; BLOCK];
    last[..tail.len()].copy_from_slice(tail);
    let mut nesting = Nesting { depth: 1, in_string: false, in_escape: false };
    for index in 0..=blocks.len() {
        if let Some(end) = nesting.pass(blocks.get(index).unwrap_or(&last)) {
            return Some(index * BLOCK + end);
        }
    }
    None
}

/// What one block leaves for the next.
struct Nesting {
    depth: usize,
    in_string: bool,
    in_escape: bool,
}

impl Nesting {
    /// Gives the offset after the outermost closing bracket, if that is in this block.
    /// Each mask has a bit for each byte, the first byte in the lowest.
    fn pass(&mut self, block: &[u8; BLOCK]) -> Option<usize> {
        let (mut quotes, mut backslashes, mut opening, mut closing) = (0, 0, 0, 0);
        for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
            let mask = |bytes: u8x16, byte| {
                u64::from(bytes.simd_eq(u8x16::splat(byte)).to_bitmask()) << (16 * index)
            };
            let bytes = u8x16::from_array(*lane);
            // Square and curly brackets differ in one bit.
            let curly = bytes | u8x16::splat(b'[' ^ b'{');
            quotes |= mask(bytes, b'"');
            backslashes |= mask(bytes, b'\\');
            opening |= mask(curly, b'{');
            closing |= mask(curly, b'}');
        }
        let quotes = quotes & !self.escaped(backslashes);
        let outside = !self.inside_strings(quotes);
        let (mut opening, mut closing) = (opening & outside, closing & outside);
        // Flags and `managedFields` are full of `{}`, which changes nothing.
        let empty = opening & (closing >> 1);
        opening ^= empty;
        closing ^= empty << 1;

        let mut brackets = opening | closing;
        while brackets != 0 {
            let at = brackets.trailing_zeros();
            self.depth = if opening >> at & 1 == 1 { self.depth + 1 } else { self.depth - 1 };
            if self.depth == 0 {
                return Some(at as usize + 1);
            }
            brackets &= brackets - 1;
        }
        None
    }

    /// The bytes that follow a backslash which is not itself escaped.
    fn escaped(&mut self, backslashes: u64) -> u64 {
        let mut escaped = u64::from(std::mem::take(&mut self.in_escape));
        let mut left = backslashes & !escaped;
        while left != 0 {
            let at = left.trailing_zeros();
            self.in_escape = at == 63;
            escaped |= 2 << at;
            left &= !(3 << at);
        }
        escaped
    }

    /// The bytes that come after an odd number of quotes.
    fn inside_strings(&mut self, quotes: u64) -> u64 {
        let mut odd = quotes ^ u64::from(self.in_string);
        for shift in [1, 2, 4, 8, 16, 32] {
            odd ^= odd << shift;
        }
        self.in_string = odd >> 63 == 1;
        odd
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::Value;

    use super::*;

    /// JSON whose strings are full of what could be taken for structure.
    pub(crate) fn tricky_json() -> impl Strategy<Value = Value> {
        const TEXT: &str = r#"[\\"{}\[\]aé,\n]{0,40}"#;
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i32>().prop_map(Value::from),
            TEXT.prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 40, 5, |inner| {
            prop_oneof![
                vec(inner.clone(), 0..5).prop_map(Value::from),
                vec((TEXT, inner), 0..5).prop_map(Value::from_iter),
            ]
        })
    }

    #[test]
    fn escapes_and_empty_pairs_may_straddle_blocks() {
        for padding in 0..2 * BLOCK {
            for value in [r#""\"]""#, r#""\\""#, r#""\\\"]""#, "{}", "[[],{}]"] {
                let json = format!("[{}{value}]", " ".repeat(padding));
                let followed = format!(r#"{json},"]"]"#);
                assert_eq!(value_length(followed.as_bytes()), Some(json.len()), "{json}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_value_ends_where_its_text_does(value in tricky_json(), next in tricky_json()) {
            for json in [format!("{value}"), format!("{value:#}")] {
                prop_assert_eq!(value_length(format!("{json},{next}]").as_bytes()), Some(json.len()));
                prop_assert!((0..json.len()).all(|cut| value_length(&json.as_bytes()[..cut]).is_none()));
            }
        }

        #[test]
        fn any_bytes_give_a_length_within_them(json in r#"[\\"{}\[\] a]{0,200}"#) {
            prop_assert!(value_length(json.as_bytes()).is_none_or(|length| length <= json.len()));
        }
    }
}
