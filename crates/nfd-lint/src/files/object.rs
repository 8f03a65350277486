//! One NodeFeatureRule or NodeFeatureGroup.

use std::collections::BTreeMap;

use nfd_policy::syntax::check_key;
use nfd_rules::{GroupRule, Rule};
use nfd_yaml::Node;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Contents;
use crate::finding::{error, warning};
use crate::objects::{Place, may_be_ours, text};
use crate::suggest::nearest;
use crate::{Check, Finding};

const API_VERSION: &str = "nfd.k8s-sigs.io/v1alpha1";
const RULE: &str = "NodeFeatureRule";
const GROUP: &str = "NodeFeatureGroup";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ObjectKind {
    Rule,
    Group,
}

pub(crate) struct RuleObject<'a> {
    pub(crate) kind: ObjectKind,
    pub(crate) place: Place<'a>,
    /// Those that could be read.
    pub(crate) rules: Vec<(Rule, Place<'a>)>,
    /// Whether a later object has the same name.
    pub(crate) replaced: bool,
}

/// Read only for what reading notices; the rules are read one by one, so that each fails alone.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Envelope<Spec> {
    api_version: String,
    kind: String,
    metadata: Metadata,
    spec: Spec,
    status: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    generate_name: IgnoredAny,
    uid: IgnoredAny,
    resource_version: IgnoredAny,
    generation: IgnoredAny,
    self_link: IgnoredAny,
    creation_timestamp: IgnoredAny,
    deletion_timestamp: IgnoredAny,
    deletion_grace_period_seconds: IgnoredAny,
    owner_references: IgnoredAny,
    finalizers: IgnoredAny,
    managed_fields: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RuleSpec {
    rules: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GroupSpec {
    feature_group_rules: Vec<IgnoredAny>,
}

impl ObjectKind {
    /// What an object is meant to be, even if its `kind` is missing or misspelt.
    fn of(object: Node<'_>) -> Option<Self> {
        let spec_has = |key| object.get("spec").is_some_and(|spec| spec.get(key).is_some());
        let (kind, is_ours) = (text(object, "kind"), may_be_ours(object));
        let name = match kind.and_then(|kind| nearest(kind, [RULE, GROUP, "NodeFeature"])) {
            Some(name) => name,
            None if is_ours && spec_has("featureGroupRules") => GROUP,
            None if is_ours && spec_has("rules") => RULE,
            None => return None,
        };
        [Self::Rule, Self::Group].into_iter().find(|kind| kind.name() == name)
    }

    fn name(self) -> &'static str {
        if self == Self::Rule { RULE } else { GROUP }
    }

    fn list_key(self) -> &'static str {
        if self == Self::Rule { "rules" } else { "featureGroupRules" }
    }
}

impl<'a> Contents<'a> {
    /// Reads an object, unless it is of another kind.
    pub(super) fn add(&mut self, place: Place<'a>) {
        let Some(kind) = ObjectKind::of(place.node) else { return };
        let envelope = match kind {
            ObjectKind::Rule => self.read::<Envelope<RuleSpec>>(place).map(drop),
            ObjectKind::Group => self.read::<Envelope<GroupSpec>>(place).map(drop),
        };
        if envelope.is_none() {
            return;
        }
        self.check_type(place, kind);
        self.check_name(place);

        let key = kind.list_key();
        if !place.get("spec").has(key) {
            let fault = error(
                Check::Schema,
                format_args!("the object has no `spec.{key}`"),
                format_args!("list the rules under `spec.{key}`, or write `{key}: []`"),
            );
            return self.unreadable.push(place.key("spec").finding(fault));
        }
        let rules = place.get("spec").items(key).map(Place::of_rule).filter_map(|place| {
            let rule = match kind {
                ObjectKind::Rule => self.read::<Rule>(place),
                ObjectKind::Group => self.read::<GroupRule>(place).map(Rule::from),
            };
            Some((rule?, place))
        });
        let rules = rules.collect();
        self.objects.push(RuleObject { kind, place, rules, replaced: false });
    }

    fn read<T: DeserializeOwned>(&mut self, place: Place<'_>) -> Option<T> {
        let reading = place.node.read::<T>();
        let reading =
            reading.map_err(|cause| self.unreadable.push(place.unreadable(&cause))).ok()?;
        let odd = reading.warnings.iter().map(|one| place.claim(Finding::odd(one, place.yaml)));
        self.odd.extend(odd);
        Some(reading.value)
    }

    fn check_type(&mut self, place: Place<'_>, kind: ObjectKind) {
        for (key, right) in [("apiVersion", API_VERSION), ("kind", kind.name())] {
            let help = format_args!("write `{key}: {right}`");
            let fault = match text(place.node, key) {
                Some(written) if written == right => continue,
                Some(written) if written.starts_with("nfd.openshift.io/") => warning(
                    Check::Object,
                    "the master does not watch OpenShift's group nfd.openshift.io",
                    help,
                ),
                Some(written) => {
                    error(Check::Object, format_args!("unknown {key} {written:?}"), help)
                }
                None => error(Check::Object, format_args!("the object has no `{key}`"), help),
            };
            self.odd.push(place.get(key).finding(fault));
        }
    }

    fn check_name(&mut self, place: Place<'_>) {
        let (name, metadata) = (place.object_name(), place.get("metadata"));
        let message = match name {
            "" if text(metadata.node, "generateName").is_some() => return,
            "" => "the object has no `metadata.name`",
            // An object's name has the form of a key's prefix.
            _ if check_key(&format!("{name}/x")).is_ok() => return,
            _ => "the API server refuses this object name",
        };
        let help = "name it with lower-case letters, digits, '-' and '.'";
        self.odd.push(metadata.get("name").finding(error(Check::Object, message, help)));
    }
}
