//! The features of a node, with what earlier rules have given.

use nfd_features::{AttributeSet, Feature, Features};

/// The attribute feature in which later rules see the labels and vars of earlier ones.
pub const RULE_MATCHED: &str = "rule.matched";

/// The features as a rule sees them.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) features: &'a Features,
    pub(crate) matched: Option<&'a AttributeSet>,
}

impl<'a> Scope<'a> {
    pub(crate) fn get(self, name: &str) -> Feature<'a> {
        let feature = self.features.get(name);
        if name == RULE_MATCHED { Feature { attributes: self.matched, ..feature } } else { feature }
    }

    pub(crate) fn names(self) -> Vec<&'a str> {
        let mut names = self.features.names();
        names.extend(self.matched.map(|_| RULE_MATCHED));
        names
    }
}
