//! Whether a program that was found is recent enough.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The major and the minor number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version(pub u32, pub u32);

impl Version {
    /// The first word of a text that starts as `1.2` or `v1.2` does.
    fn first_in(text: &str) -> Option<Self> {
        text.split([' ', '\t', '\n', '"']).find_map(|word| {
            let (major, rest) = word.trim_start_matches('v').split_once('.')?;
            let minor = rest.split(|c: char| !c.is_ascii_digit()).next()?;
            Some(Self(major.parse().ok()?, minor.parse().ok()?))
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

/// The oldest version that will do, and the arguments with which a program prints its own.
#[derive(Clone, Copy, Debug)]
pub(super) struct Oldest(pub Version, pub &'static [&'static str]);

impl Oldest {
    pub(super) fn check(self, program: &Path) -> Result<()> {
        let Self(oldest, arguments) = self;
        let done = Command::new(program).args(arguments).output().context("it does not run")?;
        let printed = [done.stdout, done.stderr].join(&b'\n');
        let version = Version::first_in(&String::from_utf8_lossy(&printed));
        ensure!(done.status.success(), "it tells no version");
        let version = version.context("it tells no version")?;
        ensure!(version >= oldest, "it is version {version}, and {oldest} is needed");
        Ok(())
    }
}

#[test]
fn each_tools_way_to_print_a_version_is_read() {
    for (printed, expected) in [
        (r#"version.BuildInfo{Version:"v3.19.2", GoVersion:"go1.24.9"}"#, Some(Version(3, 19))),
        (r#"version.BuildInfo{Version:"v3.14+unreleased"}"#, Some(Version(3, 14))),
        ("etcd Version: 3.4.16\nGo Version: go1.13.15", Some(Version(3, 4))),
        ("Client Version: v1.32.4-dispatcher\nKustomize Version: v5.5.0", Some(Version(1, 32))),
        ("/opt/1.0/registry example.com/distribution 2.8.2+ds1", Some(Version(2, 8))),
        ("prometheus, version  (branch: , revision: )\n  go version: go1.17.6", None),
    ] {
        assert_eq!(Version::first_in(printed), expected, "{printed}");
    }
}
