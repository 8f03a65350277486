//! The compact form, in which features refer to their large sets by digest.
//!
//! A writer picks its [`LargeSet`]s, stores each under its [`SetId`], and [refers](refer) to them.
//! A reader starts from a [`Partial`], and fills it with what [`Pool::unpack`] has checked.
//!
//! ```
//! use nfd_features::compact::{LargeSet, Partial, refer};
//! use nfd_features::{Features, Pool};
//!
//! let mut plain = Features::default();
//! let modules = (0..500).map(|number| format!("module_{number}"));
//! plain.flags.insert("kernel.loadedmodule".into(), modules.collect());
//!
//! let large = &LargeSet::all(&plain)[0];
//! let (reference, data) = (large.reference()?, large.pack()?);
//! let compact = refer(&plain, [&reference]);
//!
//! let (pool, mut partial) = (Pool::default(), Partial::new(compact)?);
//! let _in_use = pool.unpack(reference.id, &data)?;
//! partial.fill(&pool)?;
//! assert!(partial.missing().is_empty());
//! assert_eq!(partial.into_known(), plain);
//! # Ok::<(), nfd_features::compact::Fault>(())
//! ```

mod stored;
#[cfg(test)]
mod tests;

pub use self::stored::{LargeSet, Unpacked};
use crate::set_id::Kind;
pub use crate::set_id::SetId;
use crate::{Digest, FeatureName, Features, Pool};

/// The attribute feature that holds the references, each as `KIND/FEATURE: NAME`.
///
/// They are a feature so that every NodeFeature CRD keeps them, and so that whoever replaces the
/// features drops them in the same write.
pub const REFERENCES: &str = "nfd.shared";
/// The most that one set may unpack to, and that one object's sets may take in memory together.
pub const MOST_BYTES: usize = 2 << 20;
/// The most sets that one object may refer to.
pub const MOST_SETS: usize = 32;

/// What is wrong with a reference, or with a stored set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// An element of [`REFERENCES`] has another form.
    #[error("{REFERENCES} has {0:?}, which is no reference to a set")]
    Reference(String),
    /// A feature is both written out and referred to.
    #[error("it both holds {0:?} and refers to it")]
    Ambiguous(FeatureName),
    /// There are more than [`MOST_SETS`].
    #[error("it refers to more than {MOST_SETS} sets")]
    TooMany,
    /// There are more than [`MOST_BYTES`].
    #[error("it unpacks to more than {} MiB", MOST_BYTES >> 20)]
    TooLarge,
    /// The data is not a set's JSON, compressed and in base64.
    #[error("its data cannot be read: {0}")]
    Encoding(String),
    /// The data has another digest.
    #[error("its data does not match its name")]
    Mismatch,
}

/// A feature, and the set that holds its elements.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reference {
    /// The feature.
    pub feature: FeatureName,
    /// The set.
    pub id: SetId,
}

impl Reference {
    fn parse(key: &str, name: &str) -> Option<Self> {
        let (kind, feature) = key.split_once('/').filter(|(_, feature)| *feature != REFERENCES)?;
        let kind = Kind::ALL.into_iter().find(|one| one.as_str() == kind)?;
        let digest = Digest::from_bytes(u128::from_str_radix(name, 16).ok()?.to_be_bytes());
        let id = SetId { kind, digest };
        (id.to_string() == name).then(|| Self { feature: feature.into(), id })
    }
}

/// Whether some of these features are only referred to.
pub fn is_compact(features: &Features) -> bool {
    features.attributes.contains_key(REFERENCES)
}

/// The features with these sets replaced by references. With none, they stay plain.
pub fn refer<'a>(plain: &Features, sets: impl IntoIterator<Item = &'a Reference>) -> Features {
    let (mut features, mut references) = (plain.clone(), Vec::new());
    for Reference { feature, id } in sets {
        id.kind.remove(&mut features, feature);
        references.push((format!("{}/{feature}", id.kind.as_str()), id.to_string()));
    }
    if !references.is_empty() {
        features.attributes.insert(REFERENCES.into(), references.into_iter().collect());
    }
    features
}

/// Features on their way from the compact form to the plain one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partial {
    known: Features,
    missing: Vec<Reference>,
    filled_bytes: usize,
}

impl Partial {
    /// Reads the references. Plain features have none, and so are complete.
    pub fn new(mut features: Features) -> Result<Self, Fault> {
        let references = features.attributes.remove(REFERENCES).unwrap_or_default();
        if references.len() > MOST_SETS {
            return Err(Fault::TooMany);
        }
        let missing = references.iter().map(|(key, name)| {
            let shown = || key.chars().chain(": ".chars()).chain(name.chars()).take(100).collect();
            Reference::parse(key, name).ok_or_else(|| Fault::Reference(shown()))
        });
        Ok(Self { known: features, missing: missing.collect::<Result<_, _>>()?, filled_bytes: 0 })
    }

    /// Takes those of its missing sets that the pool has in use. After a fault it is of no use.
    pub fn fill(&mut self, pool: &Pool) -> Result<(), Fault> {
        for Reference { feature, id } in std::mem::take(&mut self.missing) {
            let Some((name, set)) = pool.find(&feature, id) else {
                self.missing.push(Reference { feature, id });
                continue;
            };
            self.filled_bytes += set.bytes();
            if self.filled_bytes > MOST_BYTES {
                return Err(Fault::TooLarge);
            }
            if !id.kind.insert(&mut self.known, name, set) {
                return Err(Fault::Ambiguous(feature));
            }
        }
        Ok(())
    }

    /// Keeps only the features whose name passes the test, be they known or missing.
    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.known.retain(&mut keep);
        self.missing.retain(|reference| keep(&reference.feature));
    }

    /// The features that are unknown so far. The node has them.
    pub fn missing(&self) -> &[Reference] {
        &self.missing
    }

    /// All features but the missing ones.
    pub fn into_known(self) -> Features {
        self.known
    }
}
