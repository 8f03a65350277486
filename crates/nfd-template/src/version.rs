//! Loose semantic versions.

use std::fmt;

const MAX_LENGTH: usize = 256;

/// A loose semantic version, as Go's Masterminds/semver reads it: `v6`, `22.04`, `5.15.0-91-generic`.
#[derive(Debug, Clone)]
pub struct Version {
    pub(crate) release: [u64; 3],
    pub(crate) prerelease: String,
    pub(crate) metadata: String,
}

/// Why a text is not a [`Version`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VersionError {
    /// The text does not have the shape of a version.
    #[error("expected [v]MAJOR[.MINOR[.PATCH]][-PRERELEASE][+BUILD]")]
    Shape,
    /// One of the three numbers is too large.
    #[error("a number does not fit in 64 bits")]
    Overflow,
    /// A numeric part of the pre-release starts with a zero.
    #[error("a number in the pre-release part starts with 0")]
    LeadingZero,
    /// The text is too long.
    #[error("longer than {MAX_LENGTH} bytes")]
    TooLong,
}

impl Version {
    /// Reads a version. A missing minor or patch number is zero.
    pub fn parse(text: &str) -> Result<Self, VersionError> {
        if text.len() > MAX_LENGTH {
            return Err(VersionError::TooLong);
        }
        let (rest, metadata) = cut_identifiers(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (numbers, prerelease) = cut_identifiers(rest, '-')?;
        let mut release = [0; 3];
        for (index, number) in numbers.split('.').enumerate() {
            if !is_number(number) {
                return Err(VersionError::Shape);
            }
            let slot = release.get_mut(index).ok_or(VersionError::Shape)?;
            *slot = number.parse().or(Err(VersionError::Overflow))?;
        }
        if prerelease.split('.').any(|id| id.len() > 1 && id.starts_with('0') && is_number(id)) {
            return Err(VersionError::LeadingZero);
        }
        Ok(Self { release, prerelease: prerelease.into(), metadata: metadata.into() })
    }

    /// The major, minor and patch numbers, which order versions when pre-releases are ignored.
    pub fn release(&self) -> [u64; 3] {
        self.release
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.release;
        write!(f, "{major}.{minor}.{patch}")?;
        for (mark, part) in [('-', &self.prerelease), ('+', &self.metadata)] {
            if !part.is_empty() {
                write!(f, "{mark}{part}")?;
            }
        }
        Ok(())
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit())
}

/// Splits off the dotted identifiers that follow `mark`, if it is there.
fn cut_identifiers(text: &str, mark: char) -> Result<(&str, &str), VersionError> {
    let Some((before, identifiers)) = text.split_once(mark) else { return Ok((text, "")) };
    let valid =
        |id: &str| !id.is_empty() && id.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
    if identifiers.split('.').all(valid) {
        Ok((before, identifiers))
    } else {
        Err(VersionError::Shape)
    }
}

#[cfg(test)]
mod tests {
    use super::{VersionError::*, *};

    #[test]
    fn reads_loose_versions() {
        for (text, wanted) in [
            ("v6", Ok("6.0.0")),
            ("22.04", Ok("22.4.0")),
            ("5.15.0-91-generic", Ok("5.15.0-91-generic")),
            ("6.6.31+rpt-rpi-2712", Ok("6.6.31+rpt-rpi-2712")),
            ("1-0.0a+01", Ok("1.0.0-0.0a+01")),
            ("", Err(Shape)),
            ("V1", Err(Shape)),
            ("1.", Err(Shape)),
            ("1-", Err(Shape)),
            ("1 ", Err(Shape)),
            ("5.15.167.4", Err(Shape)),
            ("5.14.0-70.el9.x86_64", Err(Shape)),
            ("1.2.3-01", Err(LeadingZero)),
            ("18446744073709551616", Err(Overflow)),
        ] {
            let got = Version::parse(text).map(|version| version.to_string());
            assert_eq!(got, wanted.map(String::from), "{text}");
        }
    }
}
