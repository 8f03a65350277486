//! What rules read of the Node, against what the master finds there.

use std::collections::BTreeMap;

use nfd_policy::NodeFacts;
use nfd_policy::names::{FEATURE_PREFIX, with_prefix};
use nfd_policy::syntax::check_key;
use nfd_rules::{NODE_INFO, NODE_LABEL};

use super::written::{Written, keyed, mention, terms};
use crate::Check;
use crate::finding::{Fault, warning};
use crate::findings::Findings;
use crate::suggest::nearest;

const READ_MATCHED: &str =
    "test an earlier rule's label in `rule.matched`, or the feature behind it";

/// Finds a name that one of the Node's features does not have.
pub(super) fn check_element(feature: &str, key: &str) -> Option<Fault> {
    match feature {
        NODE_INFO if !NodeFacts::INFO_FIELDS.contains(&key) => {
            let help = nearest(key, NodeFacts::INFO_FIELDS.iter().copied()).map_or_else(
                || format!("use one of {}", NodeFacts::INFO_FIELDS.join(", ")),
                |name| format!("did you mean `{name}`?"),
            );
            Some(warning(
                Check::UnknownFeature,
                format_args!("{NODE_INFO} never has `{key}`"),
                help,
            ))
        }
        NODE_LABEL if key.starts_with(FEATURE_PREFIX) => {
            let message = format_args!("{NODE_LABEL} leaves out `{key}` wherever NFD has set it");
            Some(warning(Check::NeverMatches, message, READ_MATCHED))
        }
        NODE_LABEL => check_key(key).err().map(|cause| {
            let message = format_args!("no Node has the label `{key}`: {cause}");
            warning(
                Check::NeverMatches,
                message,
                "give the key alone, and test its value with `In`",
            )
        }),
        _ => None,
    }
}

/// Finds labels that one rule reads from the Node and another gives.
pub(super) fn check_feedback(rules: &[&Written<'_>], found: &mut Findings) {
    let mut givers = BTreeMap::new();
    for written in rules {
        givers.extend(written.0.labels.keys().map(|name| (with_prefix(name), *written)));
    }
    for written in rules {
        let reads =
            terms(written).filter(|(term, _)| term.feature.eq_ignore_ascii_case(NODE_LABEL));
        for one in reads.flat_map(|(term, place)| keyed(term, place)) {
            // A rule may give a default for a label that nobody has set.
            let is_warned =
                one.key.starts_with(FEATURE_PREFIX) || written.0.labels.contains_key(one.key);
            if !is_warned && let Some((giver, place)) = givers.get(one.key) {
                let giver = mention(giver, *place);
                let message = format_args!(
                    "{NODE_LABEL} leaves out `{}` wherever {giver} has set it",
                    one.key
                );
                found.add(one.key_place, warning(Check::NeverMatches, message, READ_MATCHED));
            }
        }
    }
}
