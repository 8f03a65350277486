//! What the master and the tools keep of NFD's own objects.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use nfd_features::{AttributeSet, Pool, RawFeatures};
use nfd_policy::names::{ALLOW_EVICTION, ALLOW_REMOVAL, WORKER_VERSION};
use nfd_policy::{FeatureReport, Room, RuleSet};
use nfd_rules::Rule;
use serde::Deserialize;
use serde::de::{Error as _, IgnoredAny};
use serde_json::value::RawValue;

use crate::form::Unresolved;
use crate::{
    DecodeError, Decoder, Form, GroupSpec, GroupStatus, Meta, RuleSpec, RuleStatus, Writer,
};

/// A NodeFeature, with its sets shared.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeFeatureObject {
    /// Its namespace.
    pub namespace: Arc<str>,
    /// Its name.
    pub name: Arc<str>,
    /// The node that it is about. Without one, the object has no effect.
    pub node: Option<Arc<str>>,
    /// The UID of the Node that owns it. It does not apply to a Node with another UID.
    pub node_uid: Option<Box<str>>,
    /// Whether some installation's worker wrote it.
    pub by_worker: bool,
    /// Which worker did.
    pub writer: Writer,
    /// How it is stored.
    pub form: Form,
    /// What it says. For a compact object, that is an error until it is [resolved](crate::Client::resolve).
    pub report: Result<FeatureReport, DecodeError>,
    pub(crate) unresolved: Option<Box<Unresolved>>,
}

impl NodeFeatureObject {
    /// Whether the object counts for a Node of its node's name and this UID.
    pub fn applies_to(&self, node_uid: &str) -> bool {
        self.node_uid.as_deref().is_none_or(|owner| owner == node_uid)
    }

    /// Whether two versions are equal but for their [`Writer`], which others than the worker change.
    pub fn says_the_same(&self, other: &Self) -> bool {
        self == other
            || self.writer != other.writer && *self == Self { writer: self.writer, ..other.clone() }
    }

    /// Why the object does not count, as far as the Node's UID is known and namespaces are selected.
    pub fn exclusion(
        &self,
        node_uid: Option<&str>,
        namespaces: Option<&BTreeSet<String>>,
    ) -> Option<Exclusion> {
        if namespaces.is_some_and(|selected| !selected.contains(&*self.namespace)) {
            return Some(Exclusion::Namespace);
        }
        node_uid.is_some_and(|uid| !self.applies_to(uid)).then_some(Exclusion::EarlierNode)
    }
}

/// Why a NodeFeature does not count for the node that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exclusion {
    /// The config does not select its namespace.
    Namespace,
    /// An earlier Node of that name owns it.
    EarlierNode,
}

/// Prints what follows the object's name in a sentence.
impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Namespace => "is outside restrictions.nodeFeatureNamespaceSelector",
            Self::EarlierNode => "belongs to an earlier Node of this name",
        })
    }
}

/// Decodes NodeFeatures, parsing only the sets that the pool does not hold yet.
#[derive(Clone, Default)]
pub struct NodeFeatureDecoder(pub Pool);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RawSpec<'a> {
    #[serde(borrow)]
    pub(crate) features: Option<RawFeatures<'a>>,
    #[serde(deserialize_with = "AttributeSet::deserialize_map")]
    pub(crate) labels: AttributeSet,
}

impl Decoder for NodeFeatureDecoder {
    type Spec<'a> = RawSpec<'a>;
    type Status<'a> = IgnoredAny;
    type Output = NodeFeatureObject;

    fn decode(
        &mut self,
        meta: Meta,
        body: Result<(RawSpec<'_>, IgnoredAny), DecodeError>,
    ) -> NodeFeatureObject {
        let (namespace, name) = (Arc::<str>::from(&*meta.namespace), Arc::<str>::from(&*meta.name));
        let node = meta.node_name();
        let owner =
            meta.owner_references.iter().find(|one| one.kind == "Node" && Some(&*one.name) == node);
        let report = body.and_then(|(spec, _)| {
            let mut report = FeatureReport::new(namespace.clone(), name.clone());
            report.features = self.0.decode(&spec.features.unwrap_or_default())?;
            report.labels = self.0.share_attributes(&spec.labels);
            Ok(report)
        });
        let mut object = NodeFeatureObject {
            node: node.map(|node| if node == &*name { name.clone() } else { node.into() }),
            node_uid: owner.map(|owner| owner.uid.as_str().into()),
            by_worker: meta.annotations.get(WORKER_VERSION).is_some(),
            writer: Writer::of(&meta),
            form: Form::of(&meta, report.as_ref().ok()),
            namespace,
            name,
            report,
            unresolved: None,
        };
        if object.form == Form::Compact {
            object.start_resolving(&self.0);
        }
        object
    }
}

/// A NodeFeatureRule or NodeFeatureGroup, compiled.
#[derive(Debug)]
#[non_exhaustive]
pub struct RulesObject<Status> {
    /// Its metadata.
    pub meta: Meta,
    /// Its rules.
    pub rules: Result<RuleSet, DecodeError>,
    /// Its status; the default if it has none that can be read.
    pub status: Status,
}

/// Decodes NodeFeatureRules.
#[derive(Clone, Copy, Debug, Default)]
pub struct RuleDecoder;

impl Decoder for RuleDecoder {
    type Spec<'a> = RuleSpec;
    type Status<'a> = Option<&'a RawValue>;
    type Output = RulesObject<RuleStatus>;

    fn decode(
        &mut self,
        meta: Meta,
        body: Result<(RuleSpec, Option<&RawValue>), DecodeError>,
    ) -> Self::Output {
        let status = lenient_status(body.as_ref().ok().and_then(|(_, status)| *status));
        rule_object(meta, body.map(|(spec, _)| spec), status, compile)
    }

    /// The status holds the last good version.
    fn decode_without_spec(
        &mut self,
        meta: Meta,
        error: DecodeError,
        status: Option<&RawValue>,
    ) -> Self::Output {
        RulesObject { meta, rules: Err(error), status: lenient_status(status) }
    }
}

/// Decodes NodeFeatureGroups.
#[derive(Clone, Copy, Debug, Default)]
pub struct GroupDecoder;

impl Decoder for GroupDecoder {
    type Spec<'a> = GroupSpec;
    type Status<'a> = Option<&'a RawValue>;
    type Output = RulesObject<GroupStatus>;

    fn decode(
        &mut self,
        meta: Meta,
        body: Result<(GroupSpec, Option<&RawValue>), DecodeError>,
    ) -> Self::Output {
        group_object(meta, body, compile)
    }

    /// The status holds the members that the group keeps.
    fn decode_without_spec(
        &mut self,
        meta: Meta,
        error: DecodeError,
        status: Option<&RawValue>,
    ) -> Self::Output {
        RulesObject { meta, rules: Err(error), status: lenient_status(status) }
    }
}

fn compile(meta: &Meta, rules: Vec<Rule>) -> Result<RuleSet, DecodeError> {
    Ok(RuleSet::new(&*meta.name, rules))
}

pub(crate) fn rule_object(
    meta: Meta,
    spec: Result<RuleSpec, DecodeError>,
    status: RuleStatus,
    compile: impl FnOnce(&Meta, Vec<Rule>) -> Result<RuleSet, DecodeError>,
) -> RulesObject<RuleStatus> {
    let rules = spec.and_then(|spec| compile(&meta, within_limit(spec.rules)?)).map(|set| {
        set.allowing_evictions(meta.annotations.get(ALLOW_EVICTION))
            .allowing_removals(meta.annotations.get(ALLOW_REMOVAL))
    });
    RulesObject { meta, rules, status }
}

pub(crate) fn group_object(
    meta: Meta,
    body: Result<(GroupSpec, Option<&RawValue>), DecodeError>,
    compile: impl FnOnce(&Meta, Vec<Rule>) -> Result<RuleSet, DecodeError>,
) -> RulesObject<GroupStatus> {
    let status = lenient_status(body.as_ref().ok().and_then(|(_, status)| *status));
    let rules = body.and_then(|(spec, _)| within_limit(spec.feature_group_rules));
    let rules = rules.and_then(|rules| compile(&meta, rules.into_iter().map(Into::into).collect()));
    RulesObject { meta, rules, status }
}

fn within_limit<T>(rules: Vec<T>) -> Result<Vec<T>, DecodeError> {
    Room::check_count(rules.len()).map_err(serde_json::Error::custom)?;
    Ok(rules)
}

/// An odd status must not put the rules beside it out of action.
pub(crate) fn lenient_status<Status: Default + for<'de> Deserialize<'de>>(
    json: Option<&RawValue>,
) -> Status {
    json.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_with_too_many_rules_is_unreadable_and_keeps_its_status() {
        for (count, is_read) in [(RuleSet::MOST_RULES, true), (RuleSet::MOST_RULES + 1, false)] {
            let spec = json!({"rules": vec![json!({}); count]});
            let object = json!({"metadata": {}, "spec": spec, "status": {"matchedNodes": 7}});
            let object = RuleDecoder.decode_json(object.to_string().as_bytes()).unwrap();
            assert_eq!((object.rules.is_ok(), object.status.matched_nodes), (is_read, 7));
        }
    }
}
