//! A set as it is stored: its JSON, compressed with gzip, in base64.

use std::io::{Read, Write};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use super::{Fault, Kind, MOST_BYTES, MOST_SETS, Reference, SetId};
use crate::packed::Packed;
use crate::{AttributeSet, Digest, FeatureName, Features, FlagSet, InstanceSet, Pool};

/// A set that takes less memory costs the API server more as an object of its own than it saves.
const LEAST_BYTES: usize = 2048;

fn encoding(error: impl ToString) -> Fault {
    Fault::Encoding(error.to_string().chars().take(200).collect())
}

/// One of a node's sets that is worth sharing.
#[derive(Clone)]
pub struct LargeSet {
    feature: FeatureName,
    kind: Kind,
    set: Arc<Packed>,
}

impl PartialEq for LargeSet {
    fn eq(&self, other: &Self) -> bool {
        (&self.feature, self.kind, self.set.digest)
            == (&other.feature, other.kind, other.set.digest)
    }
}

impl LargeSet {
    /// The large sets of these features, as far as one object may refer to them.
    pub fn all(features: &Features) -> Vec<Self> {
        let flags = features.flags.iter().map(|(name, set)| (name, Kind::Flags, &set.0));
        let attributes =
            features.attributes.iter().map(|(name, set)| (name, Kind::Attributes, &set.0));
        let instances =
            features.instances.iter().map(|(name, set)| (name, Kind::Instances, &set.0));
        let (mut large, mut room) = (Vec::new(), MOST_BYTES);
        for (feature, kind, set) in flags.chain(attributes).chain(instances) {
            if (LEAST_BYTES..=room).contains(&set.bytes()) && large.len() < MOST_SETS {
                room -= set.bytes();
                large.push(Self { feature: feature.clone(), kind, set: set.clone() });
            }
        }
        large
    }

    /// The feature whose elements it holds.
    pub fn feature(&self) -> &FeatureName {
        &self.feature
    }

    /// What stands in its place. It fails if no reader would unpack the set.
    pub fn reference(&self) -> Result<Reference, Fault> {
        let id = SetId { kind: self.kind, digest: Digest::of(&self.json()?) };
        Ok(Reference { feature: self.feature.clone(), id })
    }

    /// The data to store.
    pub fn pack(&self) -> Result<String, Fault> {
        pack(&self.json()?)
    }

    fn json(&self) -> Result<Vec<u8>, Fault> {
        let set = self.set.clone();
        let json = match self.kind {
            Kind::Flags => serde_json::to_vec(&FlagSet(set)),
            Kind::Attributes => serde_json::to_vec(&AttributeSet(set)),
            Kind::Instances => serde_json::to_vec(&InstanceSet(set)),
        };
        within_limit(json.map_err(encoding)?)
    }
}

pub(super) fn pack(json: &[u8]) -> Result<String, Fault> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(json)
        .and_then(|()| gzip.finish())
        .map(|it| STANDARD.encode(it))
        .map_err(encoding)
}

fn within_limit(json: Vec<u8>) -> Result<Vec<u8>, Fault> {
    if json.len() > MOST_BYTES { Err(Fault::TooLarge) } else { Ok(json) }
}

impl SetId {
    /// Checks that stored data is this set's.
    pub fn check(self, data: &str) -> Result<(), Fault> {
        self.json_of(data).map(drop)
    }

    fn json_of(self, data: &str) -> Result<Vec<u8>, Fault> {
        let (gzip, mut json) = (STANDARD.decode(data).map_err(encoding)?, Vec::new());
        let mut bounded = GzDecoder::new(&gzip[..]).take(MOST_BYTES as u64 + 1);
        bounded.read_to_end(&mut json).map_err(encoding)?;
        let json = within_limit(json)?;
        if Digest::of(&json) == self.digest { Ok(json) } else { Err(Fault::Mismatch) }
    }
}

/// Keeps a set in its pool, until the features that refer to it have been filled.
pub struct Unpacked {
    _in_use: Arc<Packed>,
}

impl Pool {
    /// Checks stored data against the set's digest, and only then parses it.
    pub fn unpack(&self, id: SetId, data: &str) -> Result<Unpacked, Fault> {
        let set = self.parse(id, &id.json_of(data)?).map_err(encoding)?;
        Ok(Unpacked { _in_use: set })
    }
}
