//! The forms of key and value that the API server accepts.

/// The longest label value, and the longest name after a key's slash.
pub const MAX_NAME_LEN: usize = 63;
const MAX_PREFIX_LEN: usize = 253;

/// Why a key or value is malformed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SyntaxError {
    /// There is nothing after the slash, or nothing at all.
    #[error("the name is empty")]
    Empty,
    /// The name or value is too long.
    #[error("it is longer than {MAX_NAME_LEN} characters")]
    TooLong,
    /// The name or value holds a character that it may not.
    #[error("it holds {0:?}; only letters, digits, '-', '_' and '.' are allowed")]
    Character(char),
    /// The name or value starts or ends with punctuation.
    #[error("it must start and end with a letter or digit")]
    Edge,
    /// What stands before the slash is no DNS name.
    #[error("the prefix must be a lower-case DNS name of at most {MAX_PREFIX_LEN} characters")]
    Prefix,
}

/// Checks the key of a label, annotation, resource or taint: `name` or `prefix/name`.
pub fn check_key(key: &str) -> Result<(), SyntaxError> {
    let name = match key.split_once('/') {
        Some((prefix, name)) if is_dns_name(prefix) => name,
        Some(_) => return Err(SyntaxError::Prefix),
        None => key,
    };
    if name.is_empty() { Err(SyntaxError::Empty) } else { check_label_value(name) }
}

/// Checks the value of a label or taint, which may be empty.
pub fn check_label_value(value: &str) -> Result<(), SyntaxError> {
    let is_punctuation = |c| matches!(c, '-' | '_' | '.');
    if let Some(bad) = value.chars().find(|c| !c.is_ascii_alphanumeric() && !is_punctuation(*c)) {
        Err(SyntaxError::Character(bad))
    } else if value.len() > MAX_NAME_LEN {
        Err(SyntaxError::TooLong)
    } else if value.starts_with(is_punctuation) || value.ends_with(is_punctuation) {
        Err(SyntaxError::Edge)
    } else {
        Ok(())
    }
}

fn is_dns_name(name: &str) -> bool {
    let allowed = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    name.len() <= MAX_PREFIX_LEN
        && name
            .as_bytes()
            .split(|byte| *byte == b'.')
            .all(|part| !matches!(part, [] | [b'-', ..] | [.., b'-']) && part.iter().all(allowed))
}

#[cfg(test)]
mod tests {
    use super::SyntaxError::*;
    use super::*;

    #[test]
    fn keys() {
        let long = "n".repeat(64);
        for (key, expected) in [
            ("example.com/My_name.v-1", Ok(())),
            (&long[1..], Ok(())),
            (&long, Err(TooLong)),
            ("example.com/", Err(Empty)),
            ("/name", Err(Prefix)),
            ("Example.com/name", Err(Prefix)),
            ("a-.com/name", Err(Prefix)),
            ("a.com/b/c", Err(Character('/'))),
            ("naïve", Err(Character('ï'))),
            ("name.", Err(Edge)),
        ] {
            assert_eq!(check_key(key), expected, "{key}");
        }
    }
}
