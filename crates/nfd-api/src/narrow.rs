//! Reading only some features of each NodeFeature.

use nfd_features::Pool;
use nfd_features::compact::REFERENCES;
use serde::de::IgnoredAny;

use crate::decoders::RawSpec;
use crate::{DecodeError, Decoder, Meta, NodeFeatureDecoder, NodeFeatureObject};

/// Decodes NodeFeatures without their labels, and with only the features whose name passes the test.
/// The others are not parsed, and their sets are not fetched.
#[derive(Clone)]
pub struct NarrowDecoder<F>(pub Pool, pub F);

impl<F: Fn(&str) -> bool> Decoder for NarrowDecoder<F> {
    type Spec<'a> = RawSpec<'a>;
    type Status<'a> = IgnoredAny;
    type Output = NodeFeatureObject;

    fn decode(
        &mut self,
        meta: Meta,
        mut body: Result<(RawSpec<'_>, IgnoredAny), DecodeError>,
    ) -> NodeFeatureObject {
        let Self(pool, keep) = &*self;
        if let Ok((RawSpec { features, labels }, _)) = &mut body {
            *labels = Default::default();
            features.iter_mut().for_each(|raw| raw.retain(|name| name == REFERENCES || keep(name)));
        }
        let mut object = NodeFeatureDecoder(pool.clone()).decode(meta, body);
        object.resolve_only(keep, pool);
        object
    }
}
