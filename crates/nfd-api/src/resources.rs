//! The custom resources. The doc comments here become the CRDs' descriptions.

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};
use nfd_features::Features;
use nfd_rules::{GroupRule, Rule};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{GuardStatus, LastGood};

/// The API group of NFD's resources.
pub const GROUP: &str = "nfd.k8s-sigs.io";
/// Their `apiVersion`.
pub const API_VERSION: &str = "nfd.k8s-sigs.io/v1alpha1";

macro_rules! resource {
    ($(#[$doc:meta])* $kind:ident, $plural:literal, $scope:ty, $spec:ty $(, $status:ty)?) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        #[schemars(extend("required" = ["spec"]))]
        #[non_exhaustive]
        pub struct $kind {
            /// The group and version of this object's form.
            pub api_version: Cow<'static, str>,
            /// What kind of object this is.
            pub kind: Cow<'static, str>,
            /// Its name, labels and so on.
            #[schemars(schema_with = "any_object_schema", description = "")]
            pub metadata: ObjectMeta,
            /// What the object says.
            pub spec: $spec,
            $(
                /// What the master found.
                #[serde(skip_serializing_if = "Option::is_none")]
                pub status: Option<$status>,
            )?
        }

        impl Default for $kind {
            fn default() -> Self {
                Self {
                    api_version: API_VERSION.into(),
                    kind: stringify!($kind).into(),
                    metadata: ObjectMeta::default(),
                    spec: <$spec>::default(),
                    $(status: None::<$status>,)?
                }
            }
        }

        impl k8s_openapi::Resource for $kind {
            const API_VERSION: &'static str = API_VERSION;
            const GROUP: &'static str = GROUP;
            const KIND: &'static str = stringify!($kind);
            const VERSION: &'static str = "v1alpha1";
            const URL_PATH_SEGMENT: &'static str = $plural;
            type Scope = $scope;
        }

        impl k8s_openapi::Metadata for $kind {
            type Ty = ObjectMeta;

            fn metadata(&self) -> &ObjectMeta {
                &self.metadata
            }

            fn metadata_mut(&mut self) -> &mut ObjectMeta {
                &mut self.metadata
            }
        }
    };
}

resource! {
    /// Features and labels for the node named in the label `nfd.node.kubernetes.io/node-name`.
    NodeFeature, "nodefeatures", NamespaceResourceScope, NodeFeatureSpec
}

resource! {
    /// Rules that turn features into labels, annotations, extended resources and taints.
    NodeFeatureRule, "nodefeaturerules", ClusterResourceScope, RuleSpec, RuleStatus
}

resource! {
    /// A set of nodes, chosen by their features and listed in the status.
    NodeFeatureGroup, "nodefeaturegroups", NamespaceResourceScope, GroupSpec, GroupStatus
}

resource! {
    /// A large feature set that NodeFeatures share. Its name is the digest of its content.
    NodeFeatureSet, "nodefeaturesets", NamespaceResourceScope, SetSpec
}

/// A NodeFeatureSet's spec.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "a set cannot be changed"}]))]
#[non_exhaustive]
pub struct SetSpec {
    /// The set as a NodeFeature would hold it: JSON, compressed with gzip, in base64.
    pub data: String,
}

/// A NodeFeature's spec.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct NodeFeatureSpec {
    /// What rules can match, by `domain.feature`.
    #[schemars(schema_with = "features_schema")]
    pub features: Features,
    /// Labels for the node.
    pub labels: BTreeMap<String, String>,
}

/// A NodeFeatureRule's spec.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["rules"]))]
#[non_exhaustive]
pub struct RuleSpec {
    /// The rules, which run in this order. Objects run in the order of their names.
    pub rules: Vec<Rule>,
}

/// A NodeFeatureRule's status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RuleStatus {
    /// The generation of the spec that this status is about.
    pub observed_generation: i64,
    /// How many nodes at least one of the rules matches.
    pub matched_nodes: i64,
    /// `Ready` is false if a rule fails, or an output is rejected, contested or held back.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The version of the rules that a master falls back on.
    pub last_good: Option<LastGood>,
    /// What the guards count and hold, so that it outlives the master.
    pub guards: Option<GuardStatus>,
}

/// One aspect of an object's state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["status", "type"]))]
#[non_exhaustive]
pub struct Condition {
    /// The aspect.
    #[serde(rename = "type")]
    pub kind: String,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// Why, in one word.
    pub reason: String,
    /// Why, for people.
    pub message: String,
    /// The generation of the spec that this condition is about.
    pub observed_generation: i64,
    /// When `status` last changed.
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "docs on the variants would turn the schema's enum into a oneOf")]
pub enum ConditionStatus {
    True,
    False,
    #[default]
    Unknown,
}

/// A NodeFeatureGroup's spec.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["featureGroupRules"]))]
#[non_exhaustive]
pub struct GroupSpec {
    /// A node belongs to the group if any of these rules matches it.
    pub feature_group_rules: Vec<GroupRule>,
}

/// A NodeFeatureGroup's status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GroupStatus {
    /// The group's members, sorted by name.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub nodes: Vec<GroupNode>,
    /// How many members it has.
    pub matched_nodes: i64,
    /// `Ready` is false if the spec cannot be read, or a rule fails or reads a label that NFD sets.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// A member of a group.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct GroupNode {
    /// The Node's name.
    pub name: String,
}

impl From<&str> for GroupNode {
    fn from(name: &str) -> Self {
        Self { name: name.to_owned() }
    }
}

fn any_object_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object"})
}

/// Feature sets are packed in memory, so their stored form is spelled out here.
fn features_schema(_: &mut SchemaGenerator) -> Schema {
    let map_of = |value| json!({"type": "object", "additionalProperties": value});
    let holding = |field: &str, value| json!({"type": "object", "required": [field], "properties": {field: value}});
    let sets = |description, elements| json!({"description": description, "type": "object", "additionalProperties": holding("elements", elements)});
    let strings = map_of(json!({"type": "string"}));
    let instances = json!({"type": "array", "items": holding("attributes", strings.clone())});
    json_schema!({
        "type": "object",
        "properties": {
            "flags": sets("Features whose elements are only present or absent.", map_of(json!({"type": "object"}))),
            "attributes": sets("Features whose elements have a value.", strings),
            "instances": sets("Features that are lists of things with attributes.", instances),
        },
    })
}
