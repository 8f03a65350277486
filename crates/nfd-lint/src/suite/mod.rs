//! Suites that test rules, as people write them. The doc comments here describe them to editors.

mod compare;
mod file;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use nfd_policy::NodeFacts;
use nfd_rules::Taint;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

pub use self::compare::Mismatch;
pub use self::file::{SuiteFile, SuitePart};

/// Values by name, where `None` means absent.
type Values = BTreeMap<String, Option<String>>;

/// Rules, and what they must give to some nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Suite {
    /// Files or folders with NodeFeatureRules, relative to the suite.
    pub rules: Vec<PathBuf>,
    /// The cases. Each runs all the rules.
    pub cases: Vec<Case>,
}

/// A node, and what it must get.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Case {
    /// Identifies the case in the report.
    pub name: String,
    /// A file or folder with NodeFeatures, the output of `nfd export features` or snapshots,
    /// relative to the suite. The case must hold for every node in it.
    pub features: PathBuf,
    /// The Node's own labels, which rules read as `node.label`.
    #[serde(default)]
    pub node_labels: BTreeMap<String, String>,
    /// Fields of the Node's `status.nodeInfo`, which rules read as `node.info`.
    #[serde(default)]
    pub node_info: BTreeMap<String, String>,
    /// What the node must get.
    pub expect: Expect,
    /// The same as `exact` within `expect`.
    #[serde(default)]
    pub exact: bool,
}

impl Case {
    /// What rules see of the Node.
    pub fn node_facts(&self) -> NodeFacts {
        NodeFacts::new(self.node_labels.iter().collect(), self.node_info.iter().collect())
    }
}

/// Outputs by name. The default prefix may be left out, and `null` means absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Expect {
    /// Node labels.
    pub labels: Values,
    /// Node annotations.
    pub annotations: Values,
    /// Extended resources, which are compared by value.
    pub extended_resources: Values,
    /// Node taints.
    pub taints: Option<ExpectedTaints>,
    /// The rules must give nothing but what is listed.
    pub exact: bool,
}

/// The two ways to write taints.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(untagged))]
#[non_exhaustive]
pub enum ExpectedTaints {
    /// From `key:Effect`, or `key` for any effect, to the value.
    ByName(Values),
    /// As in a rule. An empty list means that there is no taint.
    Listed(Vec<Taint>),
}

/// An untagged enum would hide a misspelt field, and the line of a fault.
impl<'de> Deserialize<'de> for ExpectedTaints {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct MapOrList;

        impl<'de> Visitor<'de> for MapOrList {
            type Value = ExpectedTaints;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("taints, as `key:Effect: value` pairs or listed as in a rule")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                Values::deserialize(MapAccessDeserializer::new(map)).map(ExpectedTaints::ByName)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list)).map(ExpectedTaints::Listed)
            }
        }

        input.deserialize_any(MapOrList)
    }
}
