//! Tests for values that no node reports.

use nfd_rules::Op;
use nfd_sources::{FeatureInfo, Values};

use super::written::Keyed;
use crate::Check;
use crate::finding::warning;
use crate::findings::Findings;
use crate::suggest::nearest;

/// Other tools' words for a value, in lower case.
#[rustfmt::skip]
const SYNONYMS: &[(&str, &str)] = &[
    ("genuineintel", "Intel"), ("authenticamd", "AMD"), ("hygongenuine", "Hygon"),
    ("1", "true"), ("yes", "true"), ("on", "true"), ("0", "false"), ("no", "false"), ("off", "false"),
    ("true", "1"), ("false", "0"),
];

/// Checks a sound expression that tests an attribute's value.
pub(super) fn check(feature: &FeatureInfo, one: &Keyed<'_>, found: &mut Findings) {
    let (key, op) = (one.key, &one.expression.op);
    let values = feature.values(key);
    if matches!(op, Op::In | Op::NotIn) {
        for place in one.place.items("value") {
            let written = place.text();
            let spelled = place.yaml.text().get(place.node.span()).unwrap_or_default();
            let help = match &values {
                // An unquoted `y` reads as `true`, and has a finding of its own.
                _ if !spelled.contains(written) => None,
                Some(values) => instead_of(written, values),
                None if feature.name == "kernel.config" => instead_of_choice(written),
                None => None,
            };
            if let Some(help) = help {
                let message =
                    format_args!("no node reports {written:?} as {key} of {}", feature.name);
                found.add(place, warning(Check::NeverMatches, message, help));
            }
        }
        return;
    }
    let help = match values {
        Some(Values::OneOf(all)) => {
            let passes = |value: &&str| matches!(one.expression.test(Some(value)), Ok(true));
            (!all.iter().any(passes)).then(|| choices(&all))
        }
        Some(Values::Integer) if matches!(op, Op::IsTrue | Op::IsFalse) => {
            Some("it is a number; compare it, as in `{op: Gt, value: [\"0\"]}`".into())
        }
        _ => None,
    };
    if let Some(help) = help {
        let message = format_args!("no value of {key} in {} passes this test", feature.name);
        found.add(one.place.get("op"), warning(Check::NeverMatches, message, help));
    }
}

/// What to write, unless nodes do report this.
fn instead_of(written: &str, values: &Values) -> Option<String> {
    match values {
        Values::OneOf(all) if !all.contains(&written) => {
            let synonyms = SYNONYMS.iter().filter(|(other, _)| other.eq_ignore_ascii_case(written));
            let meant = (synonyms.map(|(_, meant)| *meant).find(|meant| all.contains(meant)))
                .or_else(|| nearest(written, all.iter().copied()).filter(|one| one.len() > 1));
            Some(meant.map_or_else(|| choices(all), |meant| format!("write \"{meant}\"")))
        }
        Values::Integer if !written.is_empty() => {
            let hex = || i128::from_str_radix(written.strip_prefix("0x")?, 16).ok();
            match written.parse::<i128>().ok().or_else(hex) {
                Some(number) if number.to_string() == written => None,
                Some(number) => Some(format!("write \"{number}\"")),
                None => Some("write decimal digits without a unit".into()),
            }
        }
        _ => None,
    }
}

/// Some kernel options are numbers or text, so only the usual slips can be told.
fn instead_of_choice(written: &str) -> Option<String> {
    Some(match written {
        "Y" | "true" | "yes" => "write \"y\", and \"m\" for a module".into(),
        "M" | "module" => "write \"m\"".into(),
        "n" | "N" | "false" | "no" => {
            "an option that is off is absent: use `op: DoesNotExist`".into()
        }
        _ => return None,
    })
}

fn choices(all: &[&str]) -> String {
    match all {
        ["true"] => "it is \"true\" or absent; for the latter, use `op: DoesNotExist`".into(),
        _ => format!("it is one of {}", all.join(", ")),
    }
}
