//! A compatibility spec, as its author wrote it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use nfd_rules::Rule;
use nfd_yaml::{Node, Warning, Yaml};
use serde::Deserialize;

const VERSION: &str = "v1alpha1";

/// The largest spec that is read.
pub const MAX_SPEC_BYTES: usize = 1 << 20;

/// What an image needs from its host: sets of rules, of which one must match in full.
#[derive(Debug)]
pub struct Spec {
    pub(crate) sets: Vec<Set>,
    pub(crate) yaml: Yaml,
    pub(crate) warnings: Vec<Warning>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    /// Checked ahead of the rest, and listed here so as to be a known key.
    version: String,
    compatibilities: Vec<Set>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Set {
    pub rules: Vec<Rule>,
    pub weight: i64,
    pub tag: String,
    pub description: String,
}

/// Why a spec cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SpecError {
    /// The file cannot be opened.
    #[error("cannot open {}: {cause}", path.display())]
    Open {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// It is too large, is not YAML, or has a value of the wrong type.
    #[error(transparent)]
    Malformed(#[from] nfd_yaml::Error),
    /// Its `version` is missing or is not one that this crate knows.
    #[error("{name}: unknown spec version {found:?}; expected `version: {VERSION}`")]
    UnknownVersion {
        /// The spec's name.
        name: String,
        /// The version that it gives.
        found: String,
    },
    /// The spec of this name has no set.
    #[error("{0}: `compatibilities` is missing or empty")]
    NoSets(String),
    /// None of its sets has one of the wanted tags.
    #[error("no compatibility set has a tag among {wanted:?}; the spec's tags are {present:?}")]
    NoSuchTag {
        /// The tags that were asked for.
        wanted: Vec<String>,
        /// The tags that the spec has.
        present: Vec<String>,
    },
}

impl Spec {
    /// Reads a spec from YAML or JSON. `name` is for messages.
    pub fn parse(name: &str, bytes: impl AsRef<[u8]>) -> Result<Self, SpecError> {
        Self::read(name, bytes.as_ref())
    }

    /// Reads a spec from a file.
    pub fn open(path: &Path) -> Result<Self, SpecError> {
        let file =
            File::open(path).map_err(|cause| SpecError::Open { path: path.into(), cause })?;
        Self::read(&path.to_string_lossy(), file)
    }

    fn read(name: &str, reader: impl Read) -> Result<Self, SpecError> {
        let yaml = Yaml::from_reader(name, reader, MAX_SPEC_BYTES)?;
        // First, because the rest of a later version may have any shape.
        let version = yaml.root().get("version").and_then(Node::as_str).unwrap_or_default();
        if version != VERSION {
            return Err(SpecError::UnknownVersion { name: name.into(), found: version.into() });
        }
        let mut read = yaml.read::<Document>()?;
        if read.value.compatibilities.is_empty() {
            return Err(SpecError::NoSets(name.into()));
        }
        read.warnings.retain(|warning| !warning.kind.is_only_spelling());
        Ok(Self { sets: read.value.compatibilities, yaml, warnings: read.warnings })
    }

    /// The text that was read, as UTF-8.
    pub fn text(&self) -> &str {
        self.yaml.text()
    }
}
