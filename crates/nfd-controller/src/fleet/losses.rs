//! Which of the things that a node would no longer have are losses.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use nfd_features::{AttributeSet, Feature, Features};
use nfd_patcher::NodeState;
use nfd_policy::names::{with_prefix, without_prefix};
use nfd_policy::{Decision, Kind, NodeFacts, Origin, Wanted, mention, merge_features};
use nfd_rules::{Op, RULE_MATCHED, Rule, Term};

use super::node_input::NodeInput;
use super::setup::Setup;
use crate::guards::{Key, Loss};
use crate::name::Name;

/// One evaluation of a node, with its input.
#[derive(Clone, Copy)]
pub(super) struct Evaluated<'a> {
    pub(super) setup: &'a Setup,
    pub(super) node_input: &'a NodeInput,
    pub(super) decision: &'a Decision,
}

impl<'a> Evaluated<'a> {
    fn features(self) -> Cow<'a, Features> {
        merge_features(&self.setup.policy.config, self.node_input.reports(&self.setup.policy))
    }
}

/// The keys among `going` that `before` gives, less those that make way for a recovery.
pub(super) fn between(before: Evaluated<'_>, after: Evaluated<'_>, going: &[Key]) -> Vec<Loss> {
    let matches = before.decision.matches.iter().zip(&before.decision.matched_rules);
    let matches = Vec::from_iter(matches.filter_map(|(one, origin)| {
        let rule = before.setup.objects.get(&one.object)?.rule(one.position, one.stand_in)?;
        Some((rule, &one.outputs, origin))
    }));
    let mut givers: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, (_, outputs, _)) in matches.iter().enumerate() {
        for (name, _) in outputs.labels.iter().chain(outputs.vars.iter()) {
            givers.entry(name).or_default().push(index);
        }
    }
    let is_given = |name: &str, retired: &[bool]| {
        givers.get(name).into_iter().flatten().any(|at| retired.get(*at) == Some(&false))
    };
    let retired = retired(matches.iter().map(|one| one.0), is_given, after, Some(before));
    let mut all_are_retired: HashMap<&Origin, bool> = HashMap::new();
    for ((.., origin), is_retired) in matches.iter().zip(retired) {
        let all = all_are_retired.entry(origin).or_insert(true);
        *all = *all && is_retired;
    }
    let is_retired = |origin: &Origin| all_are_retired.get(origin) == Some(&true);
    let going: BTreeMap<_, _> = going.iter().map(|key| ((key.kind, &*key.name), key)).collect();
    let losses = before.decision.outputs().filter_map(|output| {
        let key = (*going.get(&(output.kind, output.name.as_str()))?).clone();
        let object = match &output.origin {
            Origin::Rule { object, .. } => Some(object.clone()),
            _ => None,
        };
        (!is_retired(&output.origin)).then_some(Loss { key, object })
    });
    losses.collect()
}

/// For a node whose earlier input is not known: what it has that `answer` lacks and that something
/// still asks for, annotations included. The rest has been removed by name.
pub(super) fn as_found(
    node: &NodeState,
    answer: Evaluated<'_>,
    was_held: impl Fn(&Key) -> bool,
) -> Vec<Loss> {
    let Evaluated { setup, node_input, decision } = answer;
    let mut going = Vec::from_iter(unwanted(node, &decision.wanted));
    going.retain(|key| key.kind != Kind::Taint || setup.policy.config.enable_taints);
    if going.is_empty() {
        return Vec::new();
    }
    let rules = setup
        .objects
        .iter()
        .flat_map(|(object, revision)| revision.all_rules().map(move |rule| (object, rule.spec())));
    let rules: Vec<(&Name, &Rule)> = rules.collect();
    let givers = Givers::among(rules.iter().map(|one| one.1));
    let is_given = |name: &str, retired: &[bool]| givers.first(name, retired).is_some();
    let retired = retired(rules.iter().map(|one| one.1), is_given, answer, None);

    let reports = node_input.objects.iter().filter_map(|object| object.report.as_ref().ok());
    let labels =
        reports.chain(node_input.over_grpc.as_deref()).flat_map(|report| report.labels.iter());
    let labels = Vec::from_iter(labels.map(|(name, _)| with_prefix(name)));
    let has_worker = node_input.workers_report(&setup.policy).is_some();
    let losses = going.into_iter().filter_map(|key| {
        let object = givers.first(&key.name, &retired).map(|at| rules[at].0.clone());
        let is_reported = matches!(key.kind, Kind::Label | Kind::ExtendedResource)
            && (!has_worker || labels.contains(&with_prefix(&key.name)));
        (object.is_some() || is_reported || was_held(&key)).then_some(Loss { key, object })
    });
    losses.collect()
}

/// Finds the rules that speak of a name, without a look at every rule.
struct Givers<'a> {
    by_key: HashMap<&'a str, Vec<usize>>,
    /// Those with a template or a taint.
    others: Vec<(usize, &'a Rule)>,
}

impl<'a> Givers<'a> {
    fn among(rules: impl Iterator<Item = &'a Rule>) -> Self {
        let mut this = Self { by_key: HashMap::new(), others: Vec::new() };
        for (at, rule) in rules.enumerate() {
            let maps = [&rule.labels, &rule.vars, &rule.annotations, &rule.extended_resources];
            for key in maps.into_iter().flat_map(BTreeMap::keys) {
                this.by_key.entry(without_prefix(key)).or_default().push(at);
            }
            if rule.templates().next().is_some() || !rule.taints.is_empty() {
                this.others.push((at, rule));
            }
        }
        this
    }

    /// The position of the first one that is known not to be retired.
    fn first(&self, name: &str, retired: &[bool]) -> Option<usize> {
        let counts = |at: &usize| retired.get(*at) == Some(&false);
        let listing = self.by_key.get(without_prefix(name)).into_iter().flatten();
        let listing = listing.copied().find(counts);
        let mut others =
            self.others.iter().take_while(|(at, _)| *at < listing.unwrap_or(retired.len()));
        let other = others.find(|(at, rule)| counts(at) && mention(rule, name).is_some());
        other.map(|(at, _)| *at).or(listing)
    }
}

pub(super) fn unwanted(node: &NodeState, wanted: &Wanted) -> impl Iterator<Item = Key> {
    // The usual case, and most of a node's items.
    let labels_agree = *node.tracked(Kind::Label) == wanted.labels;
    let kinds = Kind::ALL.into_iter().filter(move |kind| *kind != Kind::Label || !labels_agree);
    let keys =
        kinds.flat_map(|kind| node.tracked(kind).iter().map(move |one| Key::new(kind, one.0)));
    keys.filter(|key| !key.is_in(wanted))
}

/// Whether the node would lose something if it were written.
pub(super) fn would_lose_something(node: &NodeState, wanted: &Wanted) -> bool {
    unwanted(node, wanted).any(|key| key.is_guarded())
}

/// What the node has, less what is neither wanted nor kept.
pub(super) fn frozen(node: &NodeState, wanted: &Wanted, kept: &[Loss]) -> Wanted {
    let stays = |key: Key| key.is_in(wanted) || kept.iter().any(|loss| loss.key == key);
    let items =
        |kind| node.tracked(kind).iter().filter(move |(name, _)| stays(Key::new(kind, name)));
    let mut frozen = Wanted::default();
    frozen.labels = items(Kind::Label).collect();
    frozen.annotations = items(Kind::Annotation).collect();
    frozen.extended_resources = items(Kind::ExtendedResource).collect();
    let taints = node.taints().iter();
    frozen.taints.extend(
        taints.filter(|one| items(Kind::Taint).any(|(name, _)| name == one.name())).cloned(),
    );
    frozen
}

/// For each rule, whether it has good reason not to match any more: it looks for the absence or a
/// shortage of something that has appeared, or builds on rules that are gone or retired themselves.
/// `is_given` says whether one of the rules so far, which are retired or not, gives a name.
/// Only what would appear with the Node's `earlier` facts too counts: a relabel is no recovery.
/// Nor is a count that has fallen.
fn retired<'a>(
    rules: impl Iterator<Item = &'a Rule>,
    is_given: impl Fn(&str, &[bool]) -> bool,
    now: Evaluated<'_>,
    earlier: Option<Evaluated<'_>>,
) -> Vec<bool> {
    let features = now.features();
    let matched = &now.decision.matched;
    let appeared =
        matched_with(now, &earlier.map(|one| one.node_input.facts.clone()).unwrap_or_default());
    let mut retired: Vec<bool> = Vec::new();
    for rule in rules {
        let is_orphaned = |name: &str| matched.get(name).is_none() && !is_given(name, &retired);
        let fails = |term: &Term| {
            let feature = term.feature.to_ascii_lowercase();
            if let Some(test) = term.count_test() {
                let passes = |count: usize| test.test(Some(&count.to_string())).ok();
                let count_in = |features: &Features, matched: &AttributeSet| match &*feature {
                    RULE_MATCHED => {
                        term.count(Feature { attributes: Some(matched), ..Feature::default() })
                    }
                    name => term.count(features.get(name)),
                };
                let count = count_in(&features, &appeared);
                let has_risen = || match earlier {
                    Some(one) => count_in(&one.features(), &one.decision.matched) < count,
                    // A test that holds for more too may have stopped holding by a fall.
                    None => {
                        let listed = test.value.iter().filter_map(|text| text.parse().ok());
                        let mut more = listed.chain([u32::MAX as usize]);
                        test.op != Op::InRegexp
                            && !more.any(|one| Some(one) > count && passes(one) == Some(true))
                    }
                };
                return passes(0) == Some(true)
                    && count.and_then(passes) == Some(false)
                    && has_risen();
            }
            term.element_tests().any(|(name, test)| {
                let is_negative = matches!(test.op, Op::DoesNotExist | Op::IsFalse | Op::NotIn);
                let value = element(&features, &appeared, &feature, name);
                is_negative && value.is_some() && matches!(test.test(value), Ok(false))
                    || feature == RULE_MATCHED && test.op != Op::DoesNotExist && is_orphaned(name)
            })
        };
        let mut branches = rule.match_any.iter().map(|branch| &branch.match_features);
        let is_retired = rule.match_features.iter().any(fails)
            || !rule.match_any.is_empty() && branches.all(|terms| terms.iter().any(fails));
        retired.push(is_retired);
    }
    retired
}

/// The part of an answer's `rule.matched` that it would also have with other facts of the Node.
fn matched_with(answer: Evaluated<'_>, facts: &NodeFacts) -> AttributeSet {
    let Evaluated { setup, node_input, decision } = answer;
    if !facts.differs_for(&node_input.facts, setup.all_rules()) {
        return decision.matched.clone();
    }
    // The node's name has no bearing on which rules match.
    let other = setup.decide("", &NodeInput { facts: facts.clone(), ..node_input.clone() }).matched;
    decision.matched.iter().filter(|(name, value)| other.get(name) == Some(value)).collect()
}

fn element<'a>(
    features: &'a Features,
    matched: &'a AttributeSet,
    feature: &str,
    name: &str,
) -> Option<&'a str> {
    if feature == RULE_MATCHED {
        return matched.get(name);
    }
    let feature = features.get(feature);
    let flag = feature.flags.filter(|flags| flags.contains(name)).map(|_| "true");
    feature.attributes.and_then(|attributes| attributes.get(name)).or(flag)
}
