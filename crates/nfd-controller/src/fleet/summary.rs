//! What is remembered of an evaluation besides what is wanted. Most nodes share theirs.

use nfd_api::NodeFeatureObject;
use nfd_features::FeatureName;
use nfd_policy::{Decision, Membership, Origin, Output, RuleSet, Wanted};
use nfd_rules::NODE_LABEL;

use super::setup::Setup;
use crate::events::{Cause, shortened};
use crate::name::Name;

/// A runaway rule has thousands of rejected outputs; this many of one cause and object are named.
const MOST_PROBLEMS: usize = 5;
/// Problems can be worded differently on every node. Past this much text, an object gets one short one.
const MOST_PROBLEM_BYTES: usize = 16 << 10;
/// A template can name other features on every node; no more than this many are remembered.
const MOST_REFERENCED: usize = 32;

#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct Summary {
    /// The rule objects with a rule that matched.
    pub(super) matched: Vec<Name>,
    pub(super) groups: Vec<Name>,
    /// The groups with a rule that waits for the worker, and none that matches.
    pub(super) undecided_groups: Vec<Name>,
    /// The keys of the `NoExecute` taints, with the object that gives each.
    pub(super) evictions: Vec<(String, Name)>,
    /// How the rules that have stand-ins fared, by object and position, unless they just missed.
    pub(super) edited_rules: Vec<(Name, usize, RuleResult)>,
    pub(super) problems: Vec<Problem>,
    problem_bytes: usize,
    /// The features that `@` values look at. `None` stands for any.
    pub(super) referenced: Option<Vec<FeatureName>>,
    pub(super) has_worker: bool,
    /// There are features from the worker, be they kept ones.
    pub(super) has_reported: bool,
    /// Rules that read `rule.matched` were left out.
    pub(super) awaits_worker: bool,
    /// Some of the node's features or rules are not known, so nothing may be removed from it.
    pub(super) is_incomplete: bool,
}

/// How an edited rule fared on a node. The worse is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum RuleResult {
    Matched,
    Failed,
    StoodInFor,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Problem {
    pub(super) concerns: Concerns,
    pub(super) cause: Cause,
    /// What is wrong, in words that are the same on every node.
    pub(super) subject: String,
    /// Why, which may differ from node to node.
    pub(super) detail: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Concerns {
    Node,
    Rules(Name),
    Group(Name),
}

impl Summary {
    pub(super) fn new(decision: &Decision, setup: &Setup) -> Self {
        let referenced = Some(&decision.referenced).filter(|all| all.len() <= MOST_REFERENCED);
        let mut summary = Self { referenced: referenced.cloned(), ..Self::default() };
        summary.matched.extend(decision.matched_rules.iter().filter_map(object_of).cloned());
        summary.matched.dedup();
        let evictions = decision.guarded_taints(|_| None);
        summary.evictions.extend(evictions.map(|(taint, by)| (taint.key.clone(), by.clone())));

        let matched =
            decision.matches.iter().map(|one| (&one.object, one.position, RuleResult::Matched));
        let failed = decision.failed_rules.iter().map(|one| {
            (
                &one.object,
                one.position,
                one.stand_in.map_or(RuleResult::Failed, |_| RuleResult::StoodInFor),
            )
        });
        let edited = matched.chain(failed).filter(|(object, position, _)| {
            let revision = setup.objects.get(*object);
            revision.is_some_and(|one| !one.stand_ins_at(*position).is_empty())
        });
        summary
            .edited_rules
            .extend(edited.map(|(object, at, result)| (object.clone(), at, result)));

        for failed in &decision.failed_rules {
            summary.note(Concerns::Rules(failed.object.clone()), Cause::RuleFailed, || {
                let subject = match failed.stand_in {
                    None => format!("rule {:?} failed", failed.rule),
                    Some(generation) => format!(
                        "rule {:?} failed, so generation {generation} of it stays in force until \
                         `kubectl edit nfr {}` mends it",
                        failed.rule, failed.object
                    ),
                };
                (subject, failed.error.to_string())
            });
        }
        for rejected in &decision.rejected {
            let cause = if rejected.reason.is_configured() {
                Cause::Filtered
            } else {
                Cause::OutputRejected
            };
            let concerns =
                object_of(&rejected.output.origin).cloned().map_or(Concerns::Node, Concerns::Rules);
            // Filtering a worker's labels is what a whitelist is for.
            if (&concerns, cause) != (&Concerns::Node, Cause::Filtered) {
                summary.note(concerns, cause, || {
                    (
                        format!("{} is not set", describe(&rejected.output)),
                        rejected.reason.to_string(),
                    )
                });
            }
        }
        for overridden in &decision.overridden {
            let Some(objects) = object_of(&overridden.output.origin).zip(object_of(&overridden.by))
            else {
                continue;
            };
            for object in [objects.0, objects.1] {
                summary.note(Concerns::Rules(object.clone()), Cause::Conflict, || {
                    let winner = format!("{} gives it another value, and wins", overridden.by);
                    (format!("{} is contested", describe(&overridden.output)), winner)
                });
            }
        }
        for (reader, label) in &decision.tracked_reads {
            if let Origin::Rule { object, rule } = reader {
                summary.note_tracked_read(Concerns::Rules(object.clone()), rule, label);
            }
        }
        summary
    }

    pub(super) fn note_tracked_reads_of_group(
        &mut self,
        group: &Name,
        set: &RuleSet,
        wanted: &Wanted,
    ) {
        for rule in set.rules().iter().filter(|rule| rule.reads_node()) {
            let labels = rule.spec().named_elements(NODE_LABEL);
            for label in labels.filter(|label| wanted.labels.get(label).is_some()) {
                self.note_tracked_read(Concerns::Group(group.clone()), &rule.spec().name, label);
            }
        }
    }

    fn note_tracked_read(&mut self, concerns: Concerns, rule: &str, label: &str) {
        self.note(concerns, Cause::TrackedLabel, || {
            let subject = format!("rule {rule:?} does not find {label:?} in {NODE_LABEL}");
            (subject, "NFD sets that label; test rule.matched, or the feature behind it".into())
        });
    }

    /// Whether a node with the same wanted state needs neither a new plan nor a new notice.
    pub(super) fn plans_like(&self, other: &Summary) -> bool {
        (self.is_incomplete, self.has_reported) == (other.is_incomplete, other.has_reported)
            && self.evictions == other.evictions
            && self.node_problems().eq(other.node_problems())
    }

    pub(super) fn node_problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().filter(|problem| problem.concerns == Concerns::Node)
    }

    pub(super) fn note_leftover(&mut self, object: &NodeFeatureObject) {
        self.note(Concerns::Node, Cause::LeftoverFeatures, || {
            let subject = format!("NodeFeature {}/{} was written by another worker", object.namespace, object.name);
            (subject, "it is merged with the live one and can override it; delete it if that worker is gone".into())
        });
    }

    pub(super) fn note_group(&mut self, group: &Name, membership: Membership) {
        if membership.is_member {
            self.groups.push(group.clone());
        }
        if membership.is_undecided {
            self.undecided_groups.push(group.clone());
        }
        if let Some(failed) = membership.failure {
            self.note(Concerns::Group(group.clone()), Cause::RuleFailed, || {
                (
                    "a rule is skipped".into(),
                    format!("rule {:?} failed: {}", failed.rule, failed.error),
                )
            });
        }
    }

    fn note(&mut self, concerns: Concerns, cause: Cause, words: impl FnOnce() -> (String, String)) {
        // Sorted by whom they concern and why, and then in the order in which they came.
        let place = |one: &Problem| (&one.concerns, one.cause).cmp(&(&concerns, cause));
        let start = self.problems.partition_point(|one| place(one).is_lt());
        let end = self.problems.partition_point(|one| place(one).is_le());
        let has_room = self.problem_bytes < MOST_PROBLEM_BYTES;
        let most = if has_room { MOST_PROBLEMS } else { 1 };
        if end - start < most {
            let brief = || ("one of many problems".into(), "see `kubectl nfd explain`".into());
            let (subject, detail) = if has_room { words() } else { brief() };
            let problem =
                Problem { concerns, cause, subject: shortened(subject), detail: shortened(detail) };
            if !self.problems[start..end].contains(&problem) {
                self.problem_bytes += problem.subject.len() + problem.detail.len();
                self.problems.insert(end, problem);
            }
        }
    }
}

fn object_of(origin: &Origin) -> Option<&Name> {
    match origin {
        Origin::Rule { object, .. } => Some(object),
        _ => None,
    }
}

fn describe(output: &Output) -> String {
    format!("{} {:?} from {}", output.kind, output.name, output.origin)
}
