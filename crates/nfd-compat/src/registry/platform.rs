//! Operating systems and architectures.

use std::{fmt, str::FromStr};

use oci_spec::image::Arch;
use serde::Deserialize;

use super::Error;

/// What an image is built for, written `OS[/ARCH[/VARIANT]][:OS_VERSION]`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct Platform {
    os: String,
    architecture: String,
    variant: String,
    #[serde(rename = "os.version")]
    os_version: String,
}

impl Platform {
    /// A platform by Go's names, which a Node's `kubernetes.io/os` and `kubernetes.io/arch` labels use too.
    pub fn new(os: &str, architecture: &str) -> Self {
        Self { os: os.into(), architecture: architecture.into(), ..Self::default() }
    }

    /// Linux on this machine's architecture.
    pub fn host() -> Self {
        Self::new("linux", &Arch::default().to_string())
    }

    /// Attestations stand in an index under the platform `unknown/unknown`.
    pub(super) fn is_real(&self) -> bool {
        !matches!(&*self.architecture, "" | "unknown")
    }

    /// Whether `build` agrees with every part that this one names.
    pub(super) fn accepts(&self, build: &Self) -> bool {
        let implied =
            if build.architecture == "arm64" && build.variant.is_empty() { "v8" } else { "" };
        (&self.os, &self.architecture) == (&build.os, &build.architecture)
            && ["", implied, &build.variant].contains(&&*self.variant)
            && ["", &build.os_version].contains(&&*self.os_version)
    }
}

impl FromStr for Platform {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (path, os_version) = text.split_once(':').unwrap_or((text, ""));
        let parts: Vec<_> = path.split('/').collect();
        let platform = match parts[..] {
            _ if parts.contains(&"") => None,
            [os] => Some(Self { os: os.into(), ..Self::host() }),
            [os, architecture] => Some(Self::new(os, architecture)),
            [os, architecture, variant] => {
                Some(Self { variant: variant.into(), ..Self::new(os, architecture) })
            }
            _ => None,
        };
        Ok(Self {
            os_version: os_version.into(),
            ..platform.ok_or_else(|| Error::Platform(text.into()))?
        })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            ("", &self.os),
            ("/", &self.architecture),
            ("/", &self.variant),
            (":", &self.os_version),
        ];
        let mut given = parts.into_iter().filter(|(_, part)| !part.is_empty());
        given.try_for_each(|(mark, part)| write!(f, "{mark}{}", part.escape_debug()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_parts_that_are_named_must_agree() {
        for (wanted, build, accepts) in [
            ("linux/arm", "linux/arm/v7", true),
            ("linux/arm/v6", "linux/arm/v7", false),
            ("linux/arm/v7", "linux/arm", false),
            ("linux/arm64/v8", "linux/arm64", true),
            ("linux/amd64", "linux/arm64", false),
            ("linux/amd64", "windows/amd64", false),
            ("windows/amd64", "windows/amd64:10.0", true),
            ("windows/amd64:11", "windows/amd64:10.0", false),
        ] {
            let [wanted, parsed] = [wanted, build].map(|text| text.parse::<Platform>().unwrap());
            assert_eq!(wanted.accepts(&parsed), accepts, "{wanted} {build}");
            assert_eq!(parsed.to_string(), build);
        }
    }

    #[test]
    fn the_architecture_defaults_and_nothing_may_be_empty() {
        assert_eq!("linux".parse::<Platform>().unwrap(), Platform::host());
        for text in ["", "/amd64", "linux/", "a/b/c/d"] {
            assert!(text.parse::<Platform>().is_err(), "{text}");
        }
    }
}
