//! Whether one output may go on a node.

use nfd_rules::{Effect, Taint};

use crate::names::{FEATURE_NS, PROFILE_NS, is_kubelets_resource};
use crate::syntax::{SyntaxError, check_key, check_label_value};
use crate::{Config, Kind, Quantity};

const MAX_ANNOTATION_BYTES: usize = 1024;

/// Why an output is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    /// The name is malformed.
    #[error("invalid name: {0}")]
    Name(SyntaxError),
    /// The value is malformed.
    #[error("invalid value: {0}")]
    Value(SyntaxError),
    /// The name needs a prefix.
    #[error("the key needs a prefix, such as example.com/")]
    NoPrefix,
    /// The name belongs to Kubernetes.
    #[error("the name is reserved for Kubernetes; use {FEATURE_NS}/ or a domain of your own")]
    Reserved,
    /// The config bans the label's namespace.
    #[error("its namespace is banned by denyLabelNs")]
    Denied,
    /// The label is not on the whitelist.
    #[error("it does not match labelWhiteList")]
    NotWhitelisted,
    /// The config turns this kind of output off, with the named setting.
    #[error("turned off by {0}")]
    Disabled(&'static str),
    /// An annotation's value is too long.
    #[error("the value is longer than {MAX_ANNOTATION_BYTES} bytes")]
    TooLong,
    /// A resource's value is no quantity that a Node can hold.
    #[error("the value must be {0}")]
    Quantity(&'static str),
    /// A taint's effect does not exist.
    #[error("the effect must be NoSchedule, PreferNoSchedule or NoExecute")]
    Effect,
    /// An `@` value is malformed.
    #[error("a value that starts with @ must be @domain.feature.element")]
    BadReference,
    /// An `@` value names an attribute that the node lacks.
    #[error("the node has no attribute {0}")]
    MissingAttribute(String),
    /// The node has all that it may get, by the named setting.
    #[error("the node is over limits.{setting} ({limit})")]
    OverLimit {
        /// The config key.
        setting: &'static str,
        /// Its value.
        limit: usize,
    },
    /// Once NFD tracked the label, the rule that reads it would no longer see it.
    #[error("someone else set it, and a rule reads it from node.label")]
    ReadByRule,
}

impl Reason {
    /// Whether the cluster's config asked for this, so that nothing is wrong with the output itself.
    pub fn is_configured(&self) -> bool {
        matches!(self, Self::Denied | Self::NotWhitelisted | Self::Disabled(_))
    }
}

/// Checks a label, annotation or extended resource under its final name and value. For a taint,
/// this checks key and value; [`admit_taint`] also checks the effect.
pub fn admit(config: &Config, kind: Kind, name: &str, value: &str) -> Result<(), Reason> {
    check_key(name).map_err(Reason::Name)?;
    let (namespace, base) = name.split_once('/').unwrap_or(("", name));
    if namespace.is_empty() && (kind == Kind::Taint || !config.disable_auto_prefix) {
        return Err(Reason::NoPrefix);
    }
    let is_label = kind == Kind::Label;
    if !(is_label && config.extra_label_ns.iter().any(|extra| extra == namespace)) {
        let ours = is_within(namespace, FEATURE_NS) || is_label && is_within(namespace, PROFILE_NS);
        if !ours && is_within(namespace, "kubernetes.io") {
            return Err(Reason::Reserved);
        }
        if is_label && config.denies_label_ns(namespace) {
            return Err(Reason::Denied);
        }
    }
    match kind {
        Kind::Label | Kind::Taint => check_label_value(value).map_err(Reason::Value)?,
        Kind::Annotation if value.len() > MAX_ANNOTATION_BYTES => return Err(Reason::TooLong),
        Kind::Annotation => {}
        Kind::ExtendedResource => check_resource(namespace, name, value)?,
    }
    if is_label && config.label_white_list.as_ref().is_some_and(|list| !list.is_match(base)) {
        return Err(Reason::NotWhitelisted);
    }
    let restrictions = &config.restrictions;
    let (disabled, setting) = match kind {
        Kind::Label => (restrictions.disable_labels, "restrictions.disableLabels"),
        Kind::Annotation => (restrictions.disable_annotations, "restrictions.disableAnnotations"),
        Kind::ExtendedResource => {
            (restrictions.disable_extended_resources, "restrictions.disableExtendedResources")
        }
        Kind::Taint => (!config.enable_taints, "enableTaints: false"),
    };
    if disabled { Err(Reason::Disabled(setting)) } else { Ok(()) }
}

/// Checks a taint.
pub fn admit_taint(config: &Config, taint: &Taint) -> Result<(), Reason> {
    if matches!(taint.effect, Effect::Unknown(_)) {
        return Err(Reason::Effect);
    }
    admit(config, Kind::Taint, &taint.key, &taint.value)
}

impl Config {
    /// Whether `denyLabelNs` bans a namespace, and `extraLabelNs` does not lift the ban.
    pub fn denies_label_ns(&self, namespace: &str) -> bool {
        self.deny_label_ns.iter().any(|denied| match denied.trim_start_matches('*') {
            suffix if suffix.len() < denied.len() => namespace.ends_with(suffix),
            exact => !exact.is_empty() && namespace == exact,
        }) && !self.extra_label_ns.iter().any(|extra| extra == namespace)
    }
}

fn is_within(namespace: &str, domain: &str) -> bool {
    namespace.strip_suffix(domain).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'))
}

fn check_resource(namespace: &str, name: &str, value: &str) -> Result<(), Reason> {
    if is_kubelets_resource(name) {
        return Err(Reason::Reserved);
    }
    let must_be_whole = !namespace.is_empty() && !is_within(namespace, "kubernetes.io");
    Err(Reason::Quantity(match Quantity::parse(value) {
        None => "a quantity, such as 8 or 2Gi",
        Some(quantity) if quantity.is_negative() => "zero or more",
        Some(quantity) if must_be_whole && !quantity.is_whole() => "a whole number",
        Some(quantity) if !quantity.is_storable(must_be_whole) => "small enough for 64 bits",
        Some(_) => return Ok(()),
    }))
}
