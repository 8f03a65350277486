//! Streaming a cluster's workloads. A list that cannot be read is noted, and the rest goes on.

use std::collections::BTreeSet;

use nfd_api::{ApiPath, GroupDecoder, NODE_FEATURE_GROUPS, NODE_FEATURE_RULES, NODES, RuleDecoder};

use super::pod::{CandidateDecoder, PodFit};
use super::uses::Dependents;
use super::{Hit, Impact, PodExplanation, PodSource, PodSourceDecoder, Survey, Uses, WorkloadKind};
use crate::hints::built_in;
use crate::name_query::NameQuery;
use crate::{ClusterView, Diff, Error, Reader};

const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";
const PAGE_SIZE: usize = 500;
/// etcd was compacted between two pages.
const EXPIRED: u16 = 410;

#[derive(Default)]
struct Gaps {
    lists: Vec<(ApiPath, nfd_api::Error)>,
    unreadable: Option<(String, usize)>,
}

impl Gaps {
    fn sentences(self) -> Vec<String> {
        let (refused, failed): (Vec<_>, Vec<_>) =
            self.lists.into_iter().partition(|(_, error)| error.lacks_permission());
        let refused = Vec::from_iter(refused.iter().map(|(path, _)| path.to_string()));
        let refused = (!refused.is_empty())
            .then(|| format!("no permission to list {} in all namespaces", refused.join(", ")));
        let unreadable = self.unreadable.map(|(first, more)| match more {
            0 => first,
            more => format!("{first}; so are {more} more"),
        });
        let failed = failed.into_iter().map(|(_, error)| error.to_string());
        refused.into_iter().chain(failed).chain(unreadable).collect()
    }
}

impl Reader<'_> {
    /// The workloads that a diff's changes hit. Nothing is read if no change could hit one.
    pub async fn impact(&self, fleet: &ClusterView, diff: &Diff) -> Survey<Hit> {
        let mut impact = Impact::new(fleet, diff);
        let kinds = if impact.can_hit_any() { &WorkloadKind::ALL[..] } else { &[] };
        let gaps = self.stream(kinds, &mut impact, Impact::add).await;
        Survey { unchecked: gaps.sentences(), ..impact.finish() }
    }

    /// Who depends on a label, resource or taint, given as `key` or `key=value`. It fails only if
    /// nothing at all can be listed.
    pub async fn uses(&self, key: &str) -> Result<Uses, Error> {
        let asked = NameQuery::parse(key);
        nfd_policy::syntax::check_key(asked.key())
            .map_err(|cause| Error::Key(key.into(), cause.to_string()))?;
        let (mut dependents, mut rules) = (Dependents::new(&asked), Vec::new());
        let mut gaps = self.stream(&WorkloadKind::ALL, &mut dependents, Dependents::add).await;
        let mut sets = Vec::new();
        match self.list(&NODE_FEATURE_RULES, RuleDecoder).await {
            Ok(all) => {
                sets.extend(all.into_iter().map(|it| ("NodeFeatureRule", it.meta.name, it.rules)))
            }
            Err(error) if gaps.lists.len() == WorkloadKind::ALL.len() => return Err(error.into()),
            Err(error) => gaps.lists.push((NODE_FEATURE_RULES, error)),
        }
        match self.list(&NODE_FEATURE_GROUPS, GroupDecoder).await {
            Ok(all) => sets.extend(all.into_iter().map(|it| {
                ("NodeFeatureGroup", format!("{}/{}", it.meta.namespace, it.meta.name), it.rules)
            })),
            Err(error) if error.is_not_found() => {}
            Err(error) => gaps.lists.push((NODE_FEATURE_GROUPS, error)),
        }
        let mut unchecked = gaps.sentences();
        for (kind, name, set) in sets {
            match set {
                Ok(set) => rules.extend(dependents.rules(kind, &name, &set)),
                Err(cause) => unchecked.push(format!("{kind} {name} is unreadable: {cause}")),
            }
        }
        Ok(Uses { workloads: Survey { unchecked, ..dependents.finish() }, rules })
    }

    /// Which nodes meet what a pod, or a workload's template, needs. The default namespace is that
    /// of the kubeconfig's context.
    pub async fn pod(
        &self,
        kind: WorkloadKind,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<PodExplanation, Error> {
        let mut decoder = PodSourceDecoder::default();
        decoder.kind = kind;
        let path = kind.path().within(namespace.unwrap_or(self.client.default_namespace()));
        let pod = self.client.get_with(&path.named(name), &mut decoder).await?;
        let pod = pod.map_err(Error::Unreadable)?;

        let mut fitting = PodFit::new(&pod, self.list(&NODES, CandidateDecoder::default()).await?);
        let kinds = if pod.resources.is_empty() { &[][..] } else { &[WorkloadKind::Pod] };
        let gaps = self.stream(kinds, &mut fitting, PodFit::add).await.sentences();
        let mut explanation = fitting.finish();
        let gaps = gaps.iter().map(|gap| format!("{gap}; their resources count as free"));
        explanation.unchecked.extend(gaps);
        self.add_hints(&mut explanation).await;
        Ok(explanation)
    }

    async fn add_hints(&self, PodExplanation { demands, unchecked, .. }: &mut PodExplanation) {
        let unmet = demands.iter_mut().filter(|one| one.nodes.is_empty()).filter_map(|one| {
            let key = one.key.as_deref().filter(|key| built_in(key).is_some())?;
            Some((key, &mut one.hints))
        });
        let unmet = Vec::from_iter(unmet);
        if unmet.is_empty() {
            return;
        }
        let fleet = match self.features(None).await {
            Ok(fleet) => fleet,
            Err(error) => return unchecked.push(error.to_string()),
        };
        for (key, hints) in unmet {
            let all = fleet.nodes.values().filter_map(|node| fleet.hint(node, key));
            let mut seen = BTreeSet::new();
            hints.extend(all.filter(|hint| hint.setting.clone().is_some_and(|it| seen.insert(it))));
        }
    }

    async fn stream<State: Clone>(
        &self,
        kinds: &[WorkloadKind],
        state: &mut State,
        add: impl Fn(&mut State, &PodSource),
    ) -> Gaps {
        let (mut decoder, mut gaps) = (PodSourceDecoder::default(), Gaps::default());
        for &kind in kinds {
            decoder.kind = kind;
            let (path, before) = (kind.path(), state.clone());
            let selector = if kind == WorkloadKind::Pod { UNFINISHED } else { "" };
            // One page cannot expire.
            for limit in [PAGE_SIZE, 0] {
                let mut count = 0;
                let each = |source: Result<PodSource, String>| {
                    count += 1;
                    (self.progress)(&path, count);
                    match (source, &mut gaps.unreadable) {
                        (Ok(source), _) => add(state, &source),
                        (Err(_), Some((_, more))) => *more += 1,
                        (Err(cause), first) => *first = Some((cause, 0)),
                    }
                };
                let pages = path.with("fieldSelector", selector).with("limit", limit);
                match self.client.list_each(&pages, &mut decoder, each).await {
                    Err(error) if error.code() == Some(EXPIRED) && limit > 0 => {
                        state.clone_from(&before)
                    }
                    result => {
                        gaps.lists.extend(result.err().map(|error| (path.clone(), error)));
                        break;
                    }
                }
            }
        }
        gaps
    }
}
