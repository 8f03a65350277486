//! Features and labels straight from the config.

use nfd_features::{AttributeSet, Features, FlagSet, InstanceSet};

use crate::descriptor::Descriptor;
use crate::scan::{Scan, Source};
use crate::{Config, FeatureInfo, Labels};

pub(crate) const DESCRIPTOR: Descriptor = Descriptor {
    new: Some(|_| Box::new(Fake)),
    features: &[
        FeatureInfo::attributes("fake.attribute"),
        FeatureInfo::flags("fake.flag"),
        FeatureInfo::instances("fake.instance", &["name"]),
    ],
    ..Descriptor::named("fake")
};

struct Fake;

impl Source for Fake {
    fn discover(&mut self, scan: &mut Scan<'_>) {
        let config = &scan.config.fake;
        scan.set("fake.flag", Ok(Some(FlagSet::from_iter(&config.flag_features))));
        scan.set("fake.attribute", Ok(Some(AttributeSet::from_iter(&config.attribute_features))));
        scan.set("fake.instance", Ok(Some(InstanceSet::from_iter(&config.instance_features))));
    }

    fn labels(&self, config: &Config, _: &Features) -> Labels {
        config.fake.labels.clone()
    }
}
