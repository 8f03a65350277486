//! The one function from NodeFeatures, rules and config to what a node should have.

use std::collections::{BTreeMap, BTreeSet};

use nfd_features::{AttributeSet, FeatureName, Features};
use nfd_rules::{CompiledRule, Evaluation, Outputs, RULE_MATCHED, Taint};

use crate::feedback::NodeReaders;
use crate::input::in_merge_order;
use crate::names::with_prefix;
use crate::request::{Asker, Request};
use crate::syntax::SyntaxError;
use crate::{
    Config, Decision, FailedRule, FeatureReport, Input, Kind, MatchedRule, Origin, Overridden,
    Reason, RuleSet, Wanted, admit, admit_taint, limits,
};

/// No label or quantity is this long. Many `@` values could each copy one huge attribute.
const LONGEST_REFERENCED_VALUE: usize = 256;
const WORKER_DOMAINS: &[&str] =
    &["cpu", "kernel", "local", "memory", "network", "pci", "storage", "system", "usb"];

struct Match<'a> {
    origin: Origin,
    asker: Asker,
    outputs: Outputs,
    taints: &'a [Taint],
}

/// Decides what the node should have. Its NodeFeatures and the rule objects may come in any order.
pub fn decide<'a>(
    config: &Config,
    node: &str,
    reports: impl IntoIterator<Item = &'a FeatureReport>,
    rule_sets: impl IntoIterator<Item = &'a RuleSet>,
) -> Decision {
    decide_observed(config, node, reports, rule_sets, |_| ())
}

/// Like [`decide`], and calls `after_each` when a rule object has run, so that it can be timed.
pub fn decide_observed<'a>(
    config: &Config,
    node: &str,
    reports: impl IntoIterator<Item = &'a FeatureReport>,
    rule_sets: impl IntoIterator<Item = &'a RuleSet>,
    after_each: impl FnMut(&RuleSet),
) -> Decision {
    let mut input = Input::new(config, node);
    input.reports.extend(reports.into_iter().map(|report| -> &FeatureReport { report }));
    input.rule_sets.extend(rule_sets.into_iter().map(|set| -> &RuleSet { set }));
    decide_on(&input, after_each)
}

/// Like [`decide_observed`], with all that the master knows.
pub fn decide_on(input: &Input<'_>, after_each: impl FnMut(&RuleSet)) -> Decision {
    let Input { config, node, .. } = *input;
    let mut decision = Decision::default();
    let reports = in_merge_order(config, input.reports.iter().copied());
    let features = input.features();
    let matches = run_rules(input, &features, after_each, &mut decision);

    let origins: Vec<Origin> = reports.iter().map(|report| report.origin()).collect();
    let mut requests = Vec::new();
    for (object, (report, origin)) in reports.iter().zip(&origins).enumerate() {
        let labels =
            requests_in(config, Kind::Label, &report.labels, origin, Asker { object, rule: 0 });
        if config.restrictions.deny_node_feature_labels && !report.is_workers(config, node) {
            let reason = Reason::Disabled("restrictions.denyNodeFeatureLabels");
            decision.rejected.extend(labels.map(|label| label.rejected(reason.clone())));
        } else {
            requests.extend(labels);
        }
    }
    for &Match { ref origin, asker, ref outputs, taints } in &matches {
        for (kind, map) in [
            (Kind::Label, &outputs.labels),
            (Kind::Annotation, &outputs.annotations),
            (Kind::ExtendedResource, &outputs.extended_resources),
        ] {
            requests.extend(requests_in(config, kind, map, origin, asker));
        }
        for taint in taints {
            let (name, value) = (taint.name().into(), &taint.value);
            let request = Request {
                kind: Kind::Taint,
                name,
                value,
                origin,
                asker,
                has_overridden: false,
                taint: Some(taint),
            };
            // Checked here, so that an invalid taint cannot displace a valid one.
            match admit_taint(config, taint) {
                Ok(()) => requests.push(request),
                Err(reason) => decision.rejected.push(request.rejected(reason)),
            }
        }
    }
    turn_labels_into_resources(config, &mut requests);

    let matched = decision.matched.clone();
    let mut requests = keep_latest(requests, &mut decision.overridden);
    let readers = NodeReaders::of(input);
    readers.spare_labels(&mut requests, &mut decision.rejected);
    let mut referenced = BTreeSet::new();
    requests.retain_mut(|request| {
        let verdict = resolve(request, &features, &matched, &mut referenced).and_then(|()| {
            match request.kind {
                Kind::Taint => Ok(()),
                kind => admit(config, kind, &request.name, request.value),
            }
        });
        verdict.map_err(|reason| decision.rejected.push(request.rejected(reason))).is_ok()
    });
    referenced.retain(|(feature, element)| !readers.read(feature, element));
    let referenced = BTreeSet::from_iter(referenced.into_iter().map(|(feature, _)| feature));
    decision.referenced.extend(referenced.into_iter().map(FeatureName::from));
    limits::enforce(input, &mut requests, &mut decision);

    decision.tracked_reads = readers.of_tracked(&requests);
    decision.wanted = collect(&requests, decision.wanted.lacks_features);
    decision.wanted.taint_order = taint_order(&matches, &decision.wanted.taints);
    decision.origins = requests.iter().map(|request| request.origin.clone()).collect();
    decision.matched_rules = matches.iter().map(|one| one.origin.clone()).collect();
    decision
}

fn run_rules<'a>(
    input: &Input<'a>,
    features: &Features,
    mut after_each: impl FnMut(&RuleSet),
    decision: &mut Decision,
) -> Vec<Match<'a>> {
    let mut rule_sets = input.rule_sets.clone();
    rule_sets.sort_by_key(|set| set.name());
    let mut stand_ins: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &one in &input.stand_ins {
        stand_ins.entry((one.set.name(), one.position)).or_default().push(one);
    }
    let mut evaluation = Evaluation::of_objects(features, rule_sets.len());
    let mut lacks_features = false;
    let mut run = |evaluation: &mut Evaluation<'_>, rule: &CompiledRule, is_stand_in: bool| {
        let is_lacking = |name| name != RULE_MATCHED && !features.get(name).exists();
        lacks_features = lacks_features || rule.reads().any(is_lacking);
        if input.is_unheard && needs_worker(rule) {
            return Ok(None);
        }
        if is_stand_in { evaluation.run_instead(rule) } else { evaluation.run(rule) }
    };
    let mut matches = Vec::new();
    for (rank, set) in (input.reports.len()..).zip(rule_sets) {
        let object = set.name();
        evaluation.begin_object(set.rules().len());
        for (position, own) in set.rules().iter().enumerate() {
            let (stand_in, outputs) = match run(&mut evaluation, own, false) {
                Ok(outputs) => (None, outputs),
                Err(error) => {
                    let mut stand_ins =
                        stand_ins.get(&(object, position)).into_iter().flatten().copied();
                    let (stand_in, outputs) = stand_ins
                        .find_map(|one| Some((one, run(&mut evaluation, one.rule(), true).ok()?)))
                        .unzip();
                    decision.failed_rules.push(FailedRule {
                        object: object.clone(),
                        rule: set.rule_names[position].clone(),
                        error,
                        position,
                        stand_in: stand_in.map(|one| one.generation),
                    });
                    (stand_in, outputs.flatten())
                }
            };
            let Some(outputs) = outputs else { continue };
            let (ran, index) = stand_in.map_or((set, position), |one| (&*one.set, one.index));
            let rule = set.rule_names[position].clone();
            matches.push(Match {
                origin: Origin::Rule { object: object.clone(), rule },
                asker: Asker { object: rank, rule: position },
                outputs: outputs.clone(),
                taints: &ran.rules()[index].spec().taints,
            });
            let stand_in = stand_in.map(|one| one.generation);
            decision.matches.push(MatchedRule {
                object: object.clone(),
                position,
                stand_in,
                outputs,
            });
        }
        after_each(set);
    }
    decision.wanted.lacks_features = lacks_features;
    decision.matched = evaluation.matched();
    matches
}

/// Whether the rule could take the worker's silence for an answer. A count could, where a third
/// party has added to one of the worker's features.
pub(crate) fn needs_worker(rule: &CompiledRule) -> bool {
    let is_workers = |feature: &str| {
        let domain = feature.split('.').next().unwrap_or_default();
        WORKER_DOMAINS.iter().any(|one| one.eq_ignore_ascii_case(domain))
    };
    rule.reads().any(|name| name == RULE_MATCHED)
        || rule.spec().terms().any(|term| term.count_test().is_some() && is_workers(&term.feature))
}

/// Gives names their prefix. Within one map, a name written with the prefix beats the bare one.
fn requests_in<'a>(
    config: &Config,
    kind: Kind,
    map: &'a AttributeSet,
    origin: &'a Origin,
    asker: Asker,
) -> impl Iterator<Item = Request<'a>> + use<'a> {
    let auto_prefix = !config.disable_auto_prefix;
    map.iter().filter_map(move |(written, value)| {
        let name = if auto_prefix { with_prefix(written) } else { written.into() };
        let shadowed = name.len() > written.len() && map.get(&name).is_some();
        (!shadowed).then_some(Request {
            kind,
            name,
            value,
            origin,
            asker,
            has_overridden: false,
            taint: None,
        })
    })
}

fn turn_labels_into_resources(config: &Config, requests: &mut [Request<'_>]) {
    for listed in &config.resource_labels {
        let prefixed = with_prefix(listed);
        for request in requests.iter_mut().filter(|request| request.kind == Kind::Label) {
            let is_whole = request.value.parse::<u64>().is_ok() || request.value.starts_with('@');
            if is_whole && (request.name == prefixed || request.name == listed.as_str()) {
                request.kind = Kind::ExtendedResource;
            }
        }
    }
}

/// Sorts by kind and name, and keeps the last request for each.
fn keep_latest<'a>(
    mut requests: Vec<Request<'a>>,
    overridden: &mut Vec<Overridden>,
) -> Vec<Request<'a>> {
    requests.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
    requests.reverse();
    requests.dedup_by(|earlier, latest| {
        let same_name = (earlier.kind, &earlier.name) == (latest.kind, &latest.name);
        if same_name && earlier.value != latest.value {
            overridden.push(Overridden { output: earlier.to_output(), by: latest.origin.clone() });
        }
        if same_name && earlier.asker.object != latest.asker.object {
            latest.has_overridden = true;
        }
        same_name
    });
    requests.reverse();
    overridden.reverse();
    requests
}

/// Replaces a value `@domain.feature.element` with that attribute's.
fn resolve<'a>(
    request: &mut Request<'a>,
    features: &'a Features,
    matched: &'a AttributeSet,
    referenced: &mut BTreeSet<(&'a str, &'a str)>,
) -> Result<(), Reason> {
    let (Kind::Label | Kind::ExtendedResource, Some(path)) =
        (request.kind, request.value.strip_prefix('@'))
    else {
        return Ok(());
    };
    let (second_dot, _) = path.match_indices('.').nth(1).ok_or(Reason::BadReference)?;
    let (feature, element) = (&path[..second_dot], &path[second_dot + 1..]);
    referenced.insert((feature, element));
    let attributes =
        if feature == RULE_MATCHED { Some(matched) } else { features.attributes.get(feature) };
    let value = (attributes.and_then(|set| set.get(element)))
        .ok_or_else(|| Reason::MissingAttribute(path.to_owned()))?;
    if value.len() > LONGEST_REFERENCED_VALUE {
        return Err(Reason::Value(SyntaxError::TooLong));
    }
    request.value = value;
    Ok(())
}

fn collect(requests: &[Request<'_>], lacks_features: bool) -> Wanted {
    let map = |kind| {
        let of_kind = requests.iter().filter(|request| request.kind == kind);
        of_kind.map(|request| (&*request.name, request.value)).collect()
    };
    Wanted {
        labels: map(Kind::Label),
        annotations: map(Kind::Annotation),
        extended_resources: map(Kind::ExtendedResource),
        taints: requests.iter().filter_map(|request| request.taint).cloned().collect(),
        taint_order: Box::default(),
        lacks_features,
    }
}

fn taint_order(matches: &[Match<'_>], wanted: &[Taint]) -> Box<[String]> {
    let mut order: Vec<&Taint> = wanted.iter().collect();
    let given = || matches.iter().flat_map(|one| one.taints);
    order.sort_by_cached_key(|taint| given().position(|one| one == *taint));
    if order.iter().copied().eq(wanted) {
        return Box::default();
    }
    order.into_iter().map(Taint::name).collect()
}
