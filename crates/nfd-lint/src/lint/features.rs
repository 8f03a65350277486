//! Terms, against what the built-in sources give.

use nfd_rules::{COUNT, NODE_INFO, NODE_LABEL, Op, RULE_MATCHED, Term};
use nfd_sources::{CATALOG, FeatureInfo, FeatureKind};

use super::written::{Keyed, keyed};
use super::{counts, expressions, node, values};
use crate::Check;
use crate::finding::{Fault, error, warning};
use crate::findings::Findings;
use crate::objects::Place;
use crate::suggest::nearest;

/// The attribute features that no source gives.
pub(super) const OF_MASTER: [&str; 3] = [RULE_MATCHED, NODE_LABEL, NODE_INFO];

pub(super) fn check_term(term: &Term, place: Place<'_>, found: &mut Findings) {
    let name = term.feature.to_lowercase();
    let feature = FeatureInfo::find(&name);
    if name.is_empty() {
        let help = "add one, such as `feature: pci.device`";
        found.add(place, error(Check::Schema, "the term has no `feature`", help));
    } else if let Some(fault) = malformed_name(&name) {
        found.add(place.get("feature"), fault);
    } else if feature.is_none() && !OF_MASTER.contains(&&*name) {
        found.add(place.get("feature"), unknown_feature(&name));
    }

    for one in keyed(term, place) {
        let checked = one.expression.check_on(&name, one.key);
        let is_sound = expressions::check(one.expression, checked, one.place, found);
        if one.key == COUNT {
            if is_sound {
                counts::check(term, feature, &one, found);
            }
            continue;
        }
        found.extend(node::check_element(&name, one.key).map(|fault| one.key_place.finding(fault)));
        let Some(feature) = feature else { continue };
        if let Some(fault) = check_element(feature, one.key) {
            found.add(one.key_place, fault);
        } else if is_sound {
            check_values(feature, &one, found);
        }
    }
    if let Some(expression) = &term.match_name {
        let place = place.get("matchName");
        if expressions::check(expression, expression.check(), place, found)
            && expression.op == Op::DoesNotExist
        {
            let message = "matchName tests the names that exist, so DoesNotExist never holds";
            let help = "under matchExpressions, write `NAME: {op: DoesNotExist}`";
            found.add(place.get("op"), warning(Check::NeverMatches, message, help));
        }
    }
}

/// A name that is not `domain.feature`. Others' features may have more dots.
fn malformed_name(name: &str) -> Option<Fault> {
    let dotted: Vec<_> = name.split(['.', '/', ' ']).filter(|part| !part.is_empty()).collect();
    let start = dotted.get(..2).map(|parts| parts.join("."));
    let known =
        start.filter(|start| FeatureInfo::find(start).is_some() || OF_MASTER.contains(&&**start));
    let is_sound = name.contains('.')
        && !name.contains(char::is_whitespace)
        && !name.split('.').any(str::is_empty);
    let help = match known {
        Some(known) if known == name => return None,
        Some(known) if dotted.len() > 2 => {
            format!("write `{known}`, and test `{}` under matchExpressions", dotted[2..].join("."))
        }
        Some(known) => format!("write `{known}`"),
        None if is_sound => return None,
        None => advice_on_feature(name),
    };
    let message = format_args!("`{name}` is no feature's name, which is `domain.feature`");
    Some(error(Check::UnknownFeature, message, help))
}

pub(super) fn unknown_feature(name: &str) -> Fault {
    let message = format_args!("no built-in source has the feature `{name}`");
    warning(Check::UnknownFeature, message, advice_on_feature(name))
}

fn advice_on_feature(name: &str) -> String {
    let names = || CATALOG.iter().map(|feature| feature.name).chain(OF_MASTER);
    let domain = name.split('.').next();
    let siblings: Vec<_> = names().filter(|other| other.split('.').next() == domain).collect();
    // Older releases had `cpu.sgx`, which is now `sgx.*` in `cpu.security`.
    let took_over = |other: &&str| {
        let elements = FeatureInfo::find(other).and_then(|one| one.elements).unwrap_or_default();
        elements.iter().any(|element| element.split('.').next() == name.split('.').nth(1))
    };
    let meant = (siblings.iter().copied().find(took_over))
        .or_else(|| nearest(name, names()))
        .or_else(|| names().find(|other| name.starts_with(other)));
    match meant {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if siblings.is_empty() => "check that a NodeFeature of your own provides it".into(),
        None => format!("use one of {}", siblings.join(", ")),
    }
}

/// Finds a name that the feature never has.
pub(super) fn check_element(feature: &FeatureInfo, key: &str) -> Option<Fault> {
    let meant = |name: &str| format!("did you mean `{name}`?");
    let help = match (feature.name, feature.elements) {
        (_, Some(known)) if !known.contains(&key) => nearest(key, known.iter().copied())
            .map_or_else(|| format!("use one of {}", known.join(", ")), meant),
        ("cpu.cpuid", _) if key != key.to_ascii_uppercase() => meant(&key.to_ascii_uppercase()),
        ("kernel.config", _) => meant(key.strip_prefix("CONFIG_")?),
        ("kernel.loadedmodule", _) if key.contains('-') => meant(&key.replace('-', "_")),
        _ => return None,
    };
    let message = format_args!("the built-in {} never has `{key}`", feature.name);
    Some(warning(Check::UnknownFeature, message, help))
}

/// Whether an element is only present or absent. `cpu.cpuid` has one attribute among its flags.
pub(super) fn is_flag(feature: &FeatureInfo, key: &str) -> bool {
    feature.kinds.contains(&FeatureKind::Flags)
        && (feature.name, key) != ("cpu.cpuid", "AVX10_VERSION")
}

fn check_values(feature: &FeatureInfo, one: &Keyed<'_>, found: &mut Findings) {
    let (key, op) = (one.key, &one.expression.op);
    let mut never = |message: String, help: &str| {
        found.add(one.place.get("op"), warning(Check::NeverMatches, message, help));
    };
    if matches!(op, Op::Exists | Op::DoesNotExist) {
        return;
    }
    if is_flag(feature, key) {
        let meant =
            if matches!(op, Op::NotIn | Op::IsFalse) { Op::DoesNotExist } else { Op::Exists };
        let message =
            format!("{key} of {} is a flag without a value, so {op} never holds", feature.name);
        return never(message, &format!("write `{{op: {meant}}}`"));
    }
    match (feature.name, key, op) {
        ("kernel.config", _, Op::IsTrue | Op::IsFalse) => never(
            format!("a kernel option is \"y\", \"m\" or absent, so {op} never holds"),
            "write `{op: In, value: [\"y\", \"m\"]}` or `{op: DoesNotExist}`",
        ),
        ("usb.device", "class", Op::In | Op::NotIn) => check_ids(feature, one, 2, found),
        (
            "pci.device" | "usb.device",
            "class" | "vendor" | "device" | "subsystem_vendor" | "subsystem_device",
            _,
        ) => match op {
            Op::In | Op::NotIn => check_ids(feature, one, 4, found),
            Op::InRegexp => check_id_patterns(one, found),
            _ => {}
        },
        _ => values::check(feature, one, found),
    }
}

fn check_ids(feature: &FeatureInfo, one: &Keyed<'_>, digits: usize, found: &mut Findings) {
    let is_hex = |id: &str| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    for place in one.place.items("value") {
        let written = place.text();
        let lower = written.trim().to_ascii_lowercase();
        let id = lower.strip_prefix("0x").unwrap_or(&lower);
        let is_pci_class = (feature.name, one.key) == ("pci.device", "class");
        let help = match id.len() {
            length if length == digits && is_hex(written) && written == id => continue,
            _ if !is_hex(id) => {
                "give each id by itself, in hex, as `lspci -n` or `lsusb` prints it".into()
            }
            2 if is_pci_class => {
                format!("for a whole class, write `{{op: InRegexp, value: [\"^{id}\"]}}`")
            }
            6 if is_pci_class => format!("write \"{}\"", &id[..digits]),
            _ if id.trim_start_matches('0').len() <= digits => {
                format!("write \"{:0>digits$}\"", id.trim_start_matches('0'))
            }
            _ => format!("write {digits} hex digits"),
        };
        let message = format_args!(
            "{written:?} never matches: a {} of {} is {digits} lower-case hex digits",
            one.key, feature.name
        );
        found.add(place, warning(Check::DeviceId, message, help));
    }
}

/// Only patterns without escapes, classes and flags are judged; in those, a letter is itself.
fn check_id_patterns(one: &Keyed<'_>, found: &mut Findings) {
    for place in one.place.items("value").filter(|place| !place.text().contains(['\\', '[', '?'])) {
        let meant = place.text().to_ascii_lowercase().replace("0x", "");
        if meant != place.text() {
            let message = "ids are lower-case hex digits without 0x, which this pattern misses";
            found.add(place, warning(Check::DeviceId, message, format_args!("write {meant:?}")));
        }
    }
}
