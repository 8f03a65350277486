//! Labels, annotations, extended resources and taints, against the master's policy.

use nfd_policy::names::with_prefix;
use nfd_policy::syntax::{MAX_NAME_LEN, SyntaxError};
use nfd_policy::{Config, Kind, Reason, admit, admit_taint};
use nfd_rules::Rule;
use nfd_sources::{FeatureInfo, FeatureKind};

use super::written::Written;
use super::{features, node};
use crate::Check;
use crate::finding::{Fault, error, warning};
use crate::findings::Findings;
use crate::objects::Place;
use crate::suggest::nearest;

/// The fields of a rule that map names to values.
pub(super) const MAPS: [(Kind, &str); 3] = [
    (Kind::Label, "labels"),
    (Kind::Annotation, "annotations"),
    (Kind::ExtendedResource, "extendedResources"),
];

pub(super) fn check((rule, place): &Written<'_>, config: &Config, found: &mut Findings) {
    for (kind, field) in MAPS {
        for (key, value) in place.entries(field) {
            check_pair(kind, key, value, config, found);
        }
    }
    for (field, what) in [("annotations", "an annotation"), ("vars", "a var")] {
        for (_, value) in place.entries(field).filter(|(_, value)| is_reference(value.text())) {
            let message = format_args!("{what} keeps an @ value as it is written");
            let help = "only labels and extended resources take an attribute's value this way";
            found.add(value, warning(Check::Output, message, help));
        }
    }
    for (taint, place) in rule.taints.iter().zip(place.items("taints")) {
        let Err(reason) = admit_taint(config, taint) else { continue };
        let field = match reason {
            Reason::Effect => "effect",
            Reason::Value(_) => "value",
            _ => "key",
        };
        let place = place.get(field);
        found.add(place, rejected(Kind::Taint, &taint.key, &reason, place.text()));
    }
    if !rule.taints.is_empty() && always_matches(rule) {
        let message = "the rule has no matcher, so it taints every node";
        let help = "add `matchFeatures` or `matchAny`";
        found.add(place.key("taints"), warning(Check::TaintsAll, message, help));
    }
}

/// Whether the text has the form `@domain.feature.element`.
fn is_reference(text: &str) -> bool {
    text.starts_with('@') && text.matches('.').count() >= 2 && !text.contains(char::is_whitespace)
}

fn always_matches(rule: &Rule) -> bool {
    let mut branches = rule.match_any.iter();
    rule.match_features.is_empty()
        && (rule.match_any.is_empty() || branches.any(|one| one.match_features.is_empty()))
}

fn check_pair(kind: Kind, key: Place<'_>, value: Place<'_>, config: &Config, found: &mut Findings) {
    if value.is_null() {
        let message = format_args!("the API server drops a {kind} that has no value");
        found.add(
            key,
            warning(Check::Output, message, "write \"true\", or \"\" for an empty value"),
        );
    }
    let name = key.text();
    let mut text = value.text();
    if kind != Kind::Annotation
        && let Some(path) = text.strip_prefix('@')
    {
        if let Some(fault) = check_reference(kind, name, path) {
            found.add(value, fault);
        }
        // The value is the node's; this one suits every kind, so that only the name is judged.
        text = "1";
    }
    if let Err(reason) = admit(config, kind, &with_prefix(name), text) {
        let is_value = matches!(reason, Reason::Value(_) | Reason::Quantity(_) | Reason::TooLong);
        let place = if is_value { value } else { key };
        found.add(place, rejected(kind, name, &reason, place.text()));
    }
}

fn check_reference(kind: Kind, name: &str, path: &str) -> Option<Fault> {
    let Some((dot, _)) = path.match_indices('.').nth(1) else {
        return Some(rejected(kind, name, &Reason::BadReference, path));
    };
    let (feature, element) = (&path[..dot], &path[dot + 1..]);
    let Some(info) = FeatureInfo::find(feature) else {
        if features::OF_MASTER.contains(&feature) {
            return node::check_element(feature, element);
        }
        return Some(features::unknown_feature(feature));
    };
    if !info.kinds.contains(&FeatureKind::Attributes) || features::is_flag(info, element) {
        let message = format_args!("{path} is no attribute, so @ finds no value");
        let help = "print the value from a template; a var can carry it on as `@rule.matched.NAME`";
        return Some(warning(Check::Output, message, help));
    }
    features::check_element(info, element)
}

/// `culprit` is the name, value or effect that the reason is about.
fn rejected(kind: Kind, name: &str, reason: &Reason, culprit: &str) -> Fault {
    let base = culprit.rsplit('/').next().unwrap_or_default();
    let help = match reason {
        Reason::Name(SyntaxError::TooLong) | Reason::Value(SyntaxError::TooLong) => {
            format!("shorten it to {MAX_NAME_LEN} characters")
        }
        Reason::Name(SyntaxError::Prefix) => "write a prefix such as example.com/".into(),
        Reason::Name(SyntaxError::Empty) => "give it a name".into(),
        Reason::Name(_) => match culprit.split_once('/') {
            Some((prefix, rest)) => format!("write `{prefix}/{}`", tidy(rest)),
            None => format!("write `{}`", tidy(culprit)),
        },
        Reason::Value(_) if culprit.contains("{{") => "templates go in `labelsTemplate`".into(),
        Reason::Quantity(_) if culprit.contains("{{") => {
            "templates go in `extendedResourcesTemplate`".into()
        }
        Reason::Value(_) => format!("write \"{}\"", tidy(culprit)),
        Reason::Reserved if kind == Kind::Label => {
            format!(
                "write `{base}`, or allow the prefix in extraLabelNs, and check with that config"
            )
        }
        Reason::NoPrefix | Reason::Reserved => format!("write `feature.node.kubernetes.io/{base}`"),
        Reason::Quantity(_) => "write a count, such as \"8\", or a size, such as \"2Gi\"".into(),
        Reason::Effect => {
            let effect = nearest(culprit, ["NoSchedule", "PreferNoSchedule", "NoExecute"]);
            format!("write `effect: {}`", effect.unwrap_or("NoSchedule"))
        }
        Reason::BadReference => "name an attribute, as in \"@kernel.version.major\"".into(),
        Reason::TooLong => "shorten it".into(),
        _ => "change the rule, or the master's config".into(),
    };
    error(Check::Output, format_args!("the master rejects the {kind} `{name}`: {reason}"), help)
}

/// The nearest text that a label can hold.
fn tidy(text: &str) -> String {
    let replaced = text.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_");
    replaced.trim_matches(['-', '_', '.']).to_owned()
}
