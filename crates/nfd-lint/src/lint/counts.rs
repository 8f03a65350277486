//! `_count`: what it counts, and whether any count passes.

use nfd_rules::{Op, RULE_MATCHED, Term};
use nfd_sources::{FeatureInfo, FeatureKind};

use super::written::Keyed;
use crate::Check;
use crate::finding::warning;
use crate::findings::Findings;

/// Checks a sound `_count`.
pub(super) fn check(
    term: &Term,
    feature: Option<&FeatureInfo>,
    one: &Keyed<'_>,
    found: &mut Findings,
) {
    let has_no_instances = term.feature.eq_ignore_ascii_case(RULE_MATCHED)
        || term.reads_node()
        || feature.is_some_and(|feature| !feature.kinds.contains(&FeatureKind::Instances));
    if has_no_instances && term.match_name.is_none() {
        let message = format_args!("{} has no instances, so the count is 0 or 1", term.feature);
        let help = "to count its elements, select their names with `matchName`";
        found.add(one.key_place, warning(Check::Expression, message, help));
    }
    let test = one.expression;
    if matches!(test.op, Op::In | Op::NotIn) {
        let is_count = |text: &str| text.parse::<usize>().is_ok_and(|n| n.to_string() == text);
        for place in one.place.items("value").filter(|place| !is_count(place.text())) {
            let message = format_args!("no count is written {:?}", place.text());
            found.add(place, warning(Check::NeverMatches, message, "write decimal digits"));
        }
    } else if matches!(test.op, Op::Lt | Op::Le) && matches!(test.test(Some("0")), Ok(false)) {
        let help = "for none, write `{op: In, value: [\"0\"]}`";
        found.add(one.place.get("value"), warning(Check::NeverMatches, "no count is so low", help));
    }
}
