//! From a cluster to a [`ClusterView`], with `get` and `list` alone.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use nfd_api::{
    ApiPath, Client, DecodeError, Decoder, EVENTS, Meta, MetaDecoder, NAMESPACES,
    NODE_FEATURE_RULES, NODE_FEATURES, NODES, NarrowDecoder, NodeFeatureDecoder, NodeFeatureObject,
    PODS, RuleStatus, RulesObject, WithinRoom,
};
use nfd_features::Pool;
use nfd_patcher::NodeDecoder;
use nfd_policy::names::{NODE_NAME, node_label_value};
use nfd_policy::syntax::check_label_value;
use nfd_policy::{Config, RuleSet};
use nfd_rules::RULE_MATCHED;
use serde::Deserialize;

use crate::cluster_view::hides_node;
use crate::find_master::find_master;
use crate::forecast::{Forecast, Outcome};
use crate::workers::Workers;
use crate::workload::{Workload, WorkloadDecoder};
use crate::{ClusterView, Error, MasterChoice, Objects, WorkloadKind};

/// Reads a cluster, item by item.
pub struct Reader<'a> {
    pub(crate) client: &'a Client,
    pub(crate) choice: &'a MasterChoice,
    pub(crate) progress: &'a dyn Fn(&ApiPath, usize),
}

/// Which of a cluster's objects an answer cannot do without.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Required {
    Features,
    FeaturesNodesAndRules,
}

impl<'a> Reader<'a> {
    /// `progress` is told which list is being read, and how many of its items have arrived.
    pub fn new(
        client: &'a Client,
        choice: &'a MasterChoice,
        progress: &'a dyn Fn(&ApiPath, usize),
    ) -> Self {
        Self { client, choice, progress }
    }

    /// Reads the whole cluster, for [`ClusterView::diff`].
    pub async fn fleet(&self) -> Result<ClusterView, Error> {
        let mut fleet = self.read(None, Required::FeaturesNodesAndRules).await?;
        self.add_workers(&mut fleet, PODS).await;
        if !fleet.workers.are_known() {
            fleet.warnings.push("found no worker, so every taint counts as not tolerated".into());
        }
        Ok(fleet)
    }

    /// Reads what [`ClusterView::explain`] needs for one node, and [applies](ClusterView::apply) rule objects.
    ///
    /// The other nodes are read only if a guard, which counts them, may have a say in this one.
    pub async fn node(&self, name: &str, apply: Vec<RuleSet>) -> Result<ClusterView, Error> {
        let mut fleet = self.read(Some(name), Required::FeaturesNodesAndRules).await?;
        fleet.apply(apply);
        let Outcome { steps, decision, .. } = Forecast::new(&fleet).on(name, fleet.node(name)?);
        let holds = fleet.rules.values().filter_map(|object| object.status.guards.as_ref());
        let may_hold_any =
            !fleet.applied.is_empty() || holds.flat_map(|one| &one.holds).next().is_some();
        if decision.depends_on_fleet_size
            || steps.iter().any(|step| may_hold_any || step.after.is_none() || step.evicts())
        {
            let applied = std::mem::take(&mut fleet.applied);
            fleet = self.read(None, Required::FeaturesNodesAndRules).await?;
            fleet.take_as_applied(applied);
        }
        self.add_workers(&mut fleet, PODS.with("fieldSelector", format!("spec.nodeName={name}")))
            .await;
        let take_overs = self.take_overs(name).await;
        fleet.take_overs = optional(take_overs, &mut fleet.warnings).unwrap_or_default();
        Ok(fleet)
    }

    /// Reads the features of one node or of all. It needs no permission but to list NodeFeatures,
    /// and to get the NodeFeatureSets of those that are compact.
    pub async fn features(&self, node: Option<&str>) -> Result<ClusterView, Error> {
        let mut fleet = self.read(node, Required::Features).await?;
        if let Some(name) = node {
            fleet.warnings.extend(fleet.node(name)?.ignored.clone());
        }
        Ok(fleet)
    }

    /// Reads what [`ClusterView::count_values`] needs for one path, and keeps no other feature.
    pub async fn feature(&self, path: &str) -> Result<ClusterView, Error> {
        let (pool, path) = (Pool::default(), path.to_lowercase());
        // Rules may read anything.
        let keep = |name: &str| path.starts_with(name) || path.starts_with(RULE_MATCHED);
        self.read_with(None, Required::Features, NarrowDecoder(pool.clone(), keep), pool.clone())
            .await
    }

    async fn read(&self, only: Option<&str>, need: Required) -> Result<ClusterView, Error> {
        let pool = Pool::default();
        self.read_with(only, need, NodeFeatureDecoder(pool.clone()), pool).await
    }

    async fn read_with(
        &self,
        only: Option<&str>,
        need: Required,
        decoder: impl Decoder<Output = NodeFeatureObject>,
        pool: Pool,
    ) -> Result<ClusterView, Error> {
        let mut warnings = Vec::new();
        let path = match only.map(|name| (name, node_label_value(name))) {
            None => NODE_FEATURES,
            Some((name, value)) if name.is_empty() || check_label_value(&value).is_err() => {
                return Err(Error::NoNode(name.to_owned()));
            }
            Some((_, value)) => NODE_FEATURES.with("labelSelector", format!("{NODE_NAME}={value}")),
        };
        let mut features = self.list(&path, decoder).await?;
        self.client.resolve(&mut features, &pool).await?;
        let likely = workers_namespaces(&features);
        let master = find_master(self.client, self.choice, &likely, &mut warnings).await?;
        let namespaces = self.selected_namespaces(&master.config).await.transpose();
        let namespaces = optional(namespaces, &mut warnings).flatten();

        let mut decoder = NodeDecoder::new(&master.config, pool);
        let nodes = match only {
            None => self.list(&NODES, decoder).await,
            Some(name) => match self.client.get_with(&NODES.named(name), &mut decoder).await {
                Err(error) if error.is_not_found() && need != Required::Features => Ok(Vec::new()),
                other => other.map(|node| vec![node]),
            },
        };
        let rules = self.list_rules::<RuleStatus>(&NODE_FEATURE_RULES).await;
        let (nodes, rules) = match need {
            Required::FeaturesNodesAndRules => (Some(nodes?), rules?),
            Required::Features => {
                // For these answers the master's config decides little, and its absence is no news.
                warnings.clear();
                (nodes.ok(), rules.unwrap_or_default())
            }
        };
        if master.config.no_publish && need != Required::Features {
            warnings.push("the master has noPublish set, and writes nothing".into());
        }
        let mut unknown = features.iter().filter(|one| hides_node(one, &master.config));
        if let Some(NodeFeatureObject { name, report: Err(cause), .. }) = unknown.next() {
            let error = Error::UnknownFeatures { node: name.to_string(), cause: cause.clone() };
            if only.is_some() && need == Required::Features {
                return Err(error);
            }
            warnings.push(match unknown.count() {
                0 => error.to_string(),
                more => format!("{error}; so are those of {more} more"),
            });
        }
        let mut fleet =
            ClusterView::new(master, Objects { nodes, features, rules, namespaces, now: None });
        fleet.warnings.extend(warnings);
        only.map(|name| fleet.node(name)).transpose()?;
        Ok(fleet)
    }

    async fn selected_namespaces(
        &self,
        config: &Config,
    ) -> Option<Result<BTreeSet<String>, nfd_api::Error>> {
        let selector = config.restrictions.node_feature_namespace_selector.as_ref()?;
        let decoder = MetaDecoder(|meta: Meta| selector.selects(&meta.labels).then_some(meta.name));
        Some(self.list(&NAMESPACES, decoder).await.map(|all| all.into_iter().flatten().collect()))
    }

    async fn add_workers(&self, fleet: &mut ClusterView, pods: ApiPath) {
        let namespace = &fleet.master.config.namespace;
        if !namespace.is_empty() {
            let pods = optional(self.workers(pods.within(namespace)).await, &mut fleet.warnings);
            let daemon_sets = self.workers(WorkloadKind::DaemonSet.path().within(namespace)).await;
            fleet.workers = Workers::new(pods, daemon_sets.unwrap_or_default());
        }
    }

    async fn workers(&self, path: ApiPath) -> Result<Vec<Workload>, nfd_api::Error> {
        Ok(self.list(&path, WorkloadDecoder("nfd-worker")).await?.into_iter().flatten().collect())
    }

    async fn take_overs(&self, node: &str) -> Result<Vec<String>, nfd_api::Error> {
        #[derive(Deserialize)]
        struct Events {
            items: Vec<Event>,
        }
        #[derive(Deserialize)]
        struct Event {
            #[serde(default)]
            message: String,
        }
        let selector =
            format!("involvedObject.kind=Node,involvedObject.name={node},reason=TookOver");
        let events: Events = self.client.get(&EVENTS.with("fieldSelector", selector)).await?;
        Ok(events.items.into_iter().map(|event| event.message).collect())
    }

    pub(crate) async fn list<D: Decoder>(
        &self,
        path: &ApiPath,
        mut decoder: D,
    ) -> Result<Vec<D::Output>, nfd_api::Error> {
        self.list_with(path, &mut decoder).await
    }

    /// Reads rule objects or groups as a master that starts does.
    pub(crate) async fn list_rules<Status>(
        &self,
        path: &ApiPath,
    ) -> Result<Vec<RulesObject<Status>>, nfd_api::Error>
    where
        WithinRoom<Status>: Default + Decoder<Output = RulesObject<Status>>,
    {
        let mut decoder = WithinRoom::default();
        let objects = self.list_with(path, &mut decoder).await?;
        if decoder.follow_list(&objects) {
            self.list_with(path, &mut decoder).await
        } else {
            Ok(objects)
        }
    }

    async fn list_with<D: Decoder>(
        &self,
        path: &ApiPath,
        decoder: &mut D,
    ) -> Result<Vec<D::Output>, nfd_api::Error> {
        let mut count = 0;
        (self.progress)(path, count);
        let tick = || {
            count += 1;
            (self.progress)(path, count);
        };
        self.client.list(path, &mut ProgressDecoder(decoder, tick)).await
    }
}

fn optional<T>(result: Result<T, nfd_api::Error>, warnings: &mut Vec<String>) -> Option<T> {
    result.map_err(|error| warnings.push(error.to_string())).ok()
}

/// The namespaces with objects that are named after their node, the fullest first.
pub(crate) fn workers_namespaces(features: &[NodeFeatureObject]) -> Vec<&str> {
    let mut counts: BTreeMap<&str, (usize, usize)> = BTreeMap::new();
    for object in features.iter().filter(|one| one.node.as_ref() == Some(&one.name)) {
        let (by_worker, all) = counts.entry(&object.namespace).or_default();
        *by_worker += usize::from(object.by_worker);
        *all += 1;
    }
    let mut namespaces: Vec<&str> = counts.keys().copied().collect();
    namespaces.sort_by_key(|namespace| Reverse(counts[namespace]));
    namespaces
}

/// Calls a function for each object that it decodes.
struct ProgressDecoder<'d, D, F>(&'d mut D, F);

impl<D: Decoder, F: FnMut()> Decoder for ProgressDecoder<'_, D, F> {
    type Spec<'a> = D::Spec<'a>;
    type Status<'a> = D::Status<'a>;
    type Output = D::Output;

    const METADATA_ONLY: bool = D::METADATA_ONLY;

    fn decode(
        &mut self,
        meta: Meta,
        body: Result<(D::Spec<'_>, D::Status<'_>), DecodeError>,
    ) -> D::Output {
        self.1();
        self.0.decode(meta, body)
    }

    fn decode_without_spec(
        &mut self,
        meta: Meta,
        error: DecodeError,
        status: D::Status<'_>,
    ) -> D::Output {
        self.1();
        self.0.decode_without_spec(meta, error, status)
    }
}
