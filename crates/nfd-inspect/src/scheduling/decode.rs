//! From Pods, and the objects that make them, to what they need of a node.

use std::collections::BTreeMap;
use std::fmt;

use nfd_api::{ApiPath, DecodeError, Decoder, Meta, PODS};
use nfd_policy::Quantity;
use serde::{Deserialize, Serialize};

use super::placement::{Placement, Requirement, Subject};
use crate::toleration::Toleration;

/// By resource, in thousandths.
pub(super) type Amounts = BTreeMap<String, i128>;

/// The kinds of object that are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WorkloadKind {
    /// A DaemonSet.
    DaemonSet,
    /// A Deployment.
    Deployment,
    /// A StatefulSet.
    StatefulSet,
    /// A CronJob.
    CronJob,
    /// A Job.
    Job,
    /// A Pod.
    #[default]
    Pod,
}

impl WorkloadKind {
    /// Owners come before what they own.
    pub(super) const ALL: [Self; 6] =
        [Self::DaemonSet, Self::Deployment, Self::StatefulSet, Self::CronJob, Self::Job, Self::Pod];

    /// The kind for one of the names that kubectl takes: singular, plural or short.
    pub fn parse(name: &str) -> Option<Self> {
        let name = name.split('.').next()?.to_lowercase();
        Self::ALL.into_iter().find(|kind| {
            let (long, short) = kind.names();
            name == short || long.eq_ignore_ascii_case(name.strip_suffix('s').unwrap_or(&name))
        })
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::DaemonSet => ("DaemonSet", "ds"),
            Self::Deployment => ("Deployment", "deploy"),
            Self::StatefulSet => ("StatefulSet", "sts"),
            Self::CronJob => ("CronJob", "cj"),
            Self::Job => ("Job", "job"),
            Self::Pod => ("Pod", "po"),
        }
    }

    pub(super) fn as_str(self) -> &'static str {
        self.names().0
    }

    pub(crate) fn path(self) -> ApiPath {
        match self {
            Self::DaemonSet => ApiPath::new("/apis/apps/v1", "daemonsets"),
            Self::Deployment => ApiPath::new("/apis/apps/v1", "deployments"),
            Self::StatefulSet => ApiPath::new("/apis/apps/v1", "statefulsets"),
            Self::CronJob => ApiPath::new("/apis/batch/v1", "cronjobs"),
            Self::Job => ApiPath::new("/apis/batch/v1", "jobs"),
            Self::Pod => PODS,
        }
    }
}

/// What a person would edit: a pod's owner of any kind, or the pod if it has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct WorkloadName {
    /// Its kind.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

/// Prints as `DaemonSet namespace/name`.
impl fmt::Display for WorkloadName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// A pod, or the template of pods.
#[derive(Clone, Debug)]
pub struct PodSource {
    pub(super) kind: WorkloadKind,
    pub(super) name: String,
    pub(super) workload: WorkloadName,
    /// The node of a pod that has one.
    pub(super) node: Option<String>,
    pub(super) has_ended: bool,
    /// Why the scheduler has not placed a pod.
    pub(super) scheduler_message: Option<String>,
    pub(super) placement: Placement,
    pub(super) preferred: Vec<Requirement>,
    pub(super) topology_keys: Vec<String>,
    pub(super) resources: Amounts,
    pub(super) tolerations: Vec<Toleration>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(alias = "jobTemplate")]
    template: Option<Box<Template>>,
    node_name: Option<String>,
    node_selector: BTreeMap<String, String>,
    affinity: Affinity,
    topology_spread_constraints: Vec<Topology>,
    tolerations: Vec<Toleration>,
    init_containers: Vec<Container>,
    containers: Vec<Container>,
    resources: Resources,
    overhead: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: Affine<NodeSelector, Preference>,
    pod_affinity: Affine<Vec<Topology>, WeightedTopology>,
    pod_anti_affinity: Affine<Vec<Topology>, WeightedTopology>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Affine<Required: Default, Preferred: Default> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Required,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: Vec<Preferred>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeSelector {
    node_selector_terms: Vec<Term>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Preference {
    preference: Term,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Topology {
    topology_key: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WeightedTopology {
    pod_affinity_term: Topology,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    resources: Resources,
    restart_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: BTreeMap<String, String>,
    limits: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    phase: String,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    message: String,
}

pub(super) fn amount(quantity: &str) -> i128 {
    Quantity::parse(quantity).map_or(0, Quantity::thousandths)
}

impl Resources {
    /// A limit without a request is the request.
    fn request(&self, resource: &str) -> Option<i128> {
        self.requests.get(resource).or(self.limits.get(resource)).map(|text| amount(text))
    }
}

impl Spec {
    fn amounts(&self) -> Amounts {
        let containers = self.init_containers.iter().chain(&self.containers);
        let lists = containers.map(|one| &one.resources).chain([&self.resources]);
        let names = lists.flat_map(|one| one.requests.keys().chain(one.limits.keys()));
        let names = names.chain(self.overhead.keys());
        let amounts = names.map(|name| (name.clone(), self.amount_of(name)));
        amounts.filter(|(_, amount)| *amount > 0).collect()
    }

    /// Init containers run one after another, and sidecars among them run on to the end.
    fn amount_of(&self, resource: &str) -> i128 {
        let of = |container: &Container| container.resources.request(resource).unwrap_or(0);
        let (mut sidecars, mut starting) = (0_i128, 0);
        for container in &self.init_containers {
            let at_once = sidecars.saturating_add(of(container));
            starting = at_once.max(starting);
            if container.restart_policy == "Always" {
                sidecars = at_once;
            }
        }
        let running = self.containers.iter().map(of).fold(sidecars, i128::saturating_add);
        let whole_pod = self.resources.requests.get(resource).map(|text| amount(text));
        let overhead = self.overhead.get(resource).map_or(0, |text| amount(text));
        whole_pod.unwrap_or(running.max(starting)).saturating_add(overhead)
    }
}

impl Term {
    fn requirements(self) -> Vec<Requirement> {
        let fields = self.match_fields.into_iter();
        let fields = fields.map(|one| Requirement { subject: Subject::NodeName, ..one });
        self.match_expressions.into_iter().chain(fields).collect()
    }
}

/// Decodes objects of one kind at a time; Pods by default.
#[derive(Debug, Default)]
pub struct PodSourceDecoder {
    pub(super) kind: WorkloadKind,
    /// The CronJob of each unfinished Job that has been decoded.
    cron_jobs: BTreeMap<WorkloadName, WorkloadName>,
}

impl PodSourceDecoder {
    fn workload(&mut self, meta: &Meta, has_ended: bool) -> WorkloadName {
        let named = |kind: &str, name: &str| WorkloadName {
            kind: kind.to_owned(),
            namespace: meta.namespace.clone(),
            name: name.to_owned(),
        };
        let own = named(self.kind.as_str(), &meta.name);
        let Some(owner) = meta.owner_references.first() else { return own };
        let owners = named(&owner.kind, &owner.name);
        // This spares reading the ReplicaSets, of which a Deployment keeps ten.
        let deployment = (meta.labels.get("pod-template-hash"))
            .and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
        match (self.kind, owner.kind.as_str(), deployment) {
            (WorkloadKind::Job, "CronJob", _) => {
                if !has_ended {
                    self.cron_jobs.insert(own, owners.clone());
                }
                owners
            }
            (WorkloadKind::Pod, "ReplicaSet", Some(name)) => named("Deployment", name),
            (WorkloadKind::Pod, ..) => self.cron_jobs.get(&owners).cloned().unwrap_or(owners),
            _ => own,
        }
    }
}

impl Decoder for PodSourceDecoder {
    type Spec<'a> = Spec;
    type Status<'a> = Status;
    type Output = Result<PodSource, String>;

    fn decode(&mut self, meta: Meta, body: Result<(Spec, Status), DecodeError>) -> Self::Output {
        let (mut spec, status) = body.map_err(|cause| {
            format!(
                "{} {}/{} is unreadable: {cause}",
                self.kind.as_str(),
                meta.namespace,
                meta.name
            )
        })?;
        while let Some(template) = spec.template.take() {
            spec = template.spec;
        }
        let condition = |kind: &str, state: &str| {
            status.conditions.iter().find(|one| one.kind == kind && one.status == state)
        };
        let has_ended = match self.kind {
            WorkloadKind::Job => {
                condition("Complete", "True").or(condition("Failed", "True")).is_some()
            }
            _ => ["Succeeded", "Failed"].contains(&status.phase.as_str()),
        };
        let resources = spec.amounts();
        let Affinity { node_affinity, pod_affinity, pod_anti_affinity } = spec.affinity;
        let topologies = [pod_affinity, pod_anti_affinity].into_iter().flat_map(|one| {
            one.preferred.into_iter().map(|it| it.pod_affinity_term).chain(one.required)
        });
        let topologies = topologies.chain(spec.topology_spread_constraints);
        let selector = spec.node_selector.into_iter();
        let selector = selector.map(|(key, value)| Requirement::equals(Subject::Label, key, value));
        let (node, pinned) = match self.kind {
            WorkloadKind::Pod => (spec.node_name, None),
            _ => (None, spec.node_name),
        };
        let pinned =
            pinned.map(|name| Requirement::equals(Subject::NodeName, "metadata.name".into(), name));
        let terms = node_affinity.required.node_selector_terms.into_iter().map(Term::requirements);
        let preferred = node_affinity.preferred.into_iter();
        Ok(PodSource {
            kind: self.kind,
            workload: self.workload(&meta, has_ended),
            name: meta.name,
            node,
            has_ended,
            scheduler_message: condition("PodScheduled", "False").map(|one| one.message.clone()),
            placement: Placement {
                selector: selector.chain(pinned).collect(),
                terms: terms.collect(),
            },
            preferred: preferred.flat_map(|one| one.preference.requirements()).collect(),
            topology_keys: topologies.map(|one| one.topology_key).collect(),
            resources,
            tolerations: spec.tolerations,
        })
    }
}

/// An amount as people write it.
pub(super) fn spell_amount(resource: &str, thousandths: i128) -> String {
    if thousandths % 1000 != 0 {
        return format!("{thousandths}m");
    }
    let whole = thousandths / 1000;
    let is_bytes = whole != 0 && resource != "cpu" && !resource.contains('/');
    let units = [(30, "Gi"), (20, "Mi"), (10, "Ki")];
    let unit = units.into_iter().find(|(power, _)| is_bytes && whole % (1 << power) == 0);
    unit.map_or(whole.to_string(), |(power, unit)| format!("{}{unit}", whole >> power))
}
