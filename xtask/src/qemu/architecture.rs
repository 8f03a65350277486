//! The processors that guests have, and what each tool calls them.

use anyhow::{Context, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Architecture {
    Amd64,
    Arm64,
}

impl Architecture {
    const ALL: [Self; 2] = [Self::Amd64, Self::Arm64];

    /// Those with these names. No name stands for all.
    pub fn choose(names: &[&str]) -> Result<Vec<Self>> {
        if names.is_empty() {
            return Ok(Self::ALL.into());
        }
        names.iter().map(|name| Self::named(name)).collect()
    }

    pub fn of_this_machine() -> Result<Self> {
        Self::named(std::env::consts::ARCH)
    }

    fn named(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|it| [it.debian(), it.gnu()].contains(&name));
        found.with_context(|| format!("{name} is neither amd64 nor arm64"))
    }

    pub fn debian(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }

    /// As compilers and QEMU call it.
    pub fn gnu(self) -> &'static str {
        match self {
            Self::Amd64 => "x86_64",
            Self::Arm64 => "aarch64",
        }
    }
}

#[test]
fn architectures_are_chosen_by_either_name() {
    assert_eq!(Architecture::choose(&[]).unwrap(), Architecture::ALL);
    assert_eq!(Architecture::choose(&["x86_64", "arm64"]).unwrap(), Architecture::ALL);
    let error = Architecture::choose(&["s390x"]).unwrap_err();
    assert_eq!(error.to_string(), "s390x is neither amd64 nor arm64");
}
