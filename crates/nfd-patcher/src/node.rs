//! What is kept of a Node.

use std::collections::BTreeSet;
use std::sync::Arc;

use nfd_api::{DecodeError, Decoder, Meta};
use nfd_basics::BoundedCache;
use nfd_features::{AttributeSet, FlagSet, Pool};
use nfd_policy::names::PAUSED;
use nfd_policy::{Config, Kind, NodeFacts, Wanted};
use nfd_rules::{Effect, Taint};
use serde::Deserialize;

use crate::cursor::Cursor;
use crate::tracking::{self, SHARED_TAINTS};

const MOST_KNOWN_LISTS: usize = 32;
const LONGEST_KNOWN_LIST: usize = 8 * 1024;

/// The part of a Node that a plan needs. Whatever it has in common with other nodes is shared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeState {
    pub(crate) name: Arc<str>,
    uid: Box<str>,
    created: Option<Box<str>>,
    pub(crate) version: Box<str>,
    pub(crate) content: Content,
    facts: NodeFacts,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Content {
    /// In the order of `Kind::ALL`.
    sections: [Section; 4],
    /// NFD's own annotations.
    pub(crate) bookkeeping: AttributeSet,
    pub(crate) annotation_bytes: usize,
    pub(crate) allocatable: AttributeSet,
    /// In the Node's order, since a patch replaces the whole list.
    pub(crate) taints: Vec<Taint>,
    pub(crate) unreadable: Option<DecodeError>,
}

/// The items of one kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Section {
    /// The names in the tracking annotation, whether the node has them or not.
    pub(crate) tracked: FlagSet,
    pub(crate) ours: AttributeSet,
    /// Other people's annotations can be large, so their values are left empty.
    pub(crate) theirs: AttributeSet,
}

impl NodeState {
    /// The Node's name.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// The Node's UID.
    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// When the Node registered, in RFC 3339's form.
    pub fn creation_timestamp(&self) -> Option<&str> {
        self.created.as_deref()
    }

    /// The resource version at which it was read.
    pub fn resource_version(&self) -> &str {
        &self.version
    }

    /// Whether the two would get the same plan, as a Node before and after a heartbeat does.
    pub fn plans_like(&self, other: &NodeState) -> bool {
        self.uid == other.uid && self.content == other.content
    }

    /// Whether an annotation stops all writes to the node.
    pub fn is_paused(&self) -> bool {
        self.content.bookkeeping.get(PAUSED).is_some_and(|value| value != "false")
    }

    /// The node as it would be without that annotation, to see what the pause keeps from it.
    #[must_use]
    pub fn resumed(&self) -> Self {
        let mut node = self.clone();
        node.content.bookkeeping =
            self.content.bookkeeping.iter().filter(|(key, _)| *key != PAUSED).collect();
        node
    }

    /// Whether a tracking annotation lists anything.
    pub fn tracks_anything(&self) -> bool {
        self.content.sections.iter().any(|section| !section.tracked.is_empty())
    }

    /// The items of a kind that are on the node and tracked. A taint's name is `key:Effect`.
    pub fn tracked(&self, kind: Kind) -> &AttributeSet {
        &self.section(kind).ours
    }

    /// The items of a kind that someone else set. Annotations come without their values.
    pub fn untracked(&self, kind: Kind) -> &AttributeSet {
        &self.section(kind).theirs
    }

    /// What rules see of it.
    pub fn facts(&self) -> &NodeFacts {
        &self.facts
    }

    /// All of the node's taints.
    pub fn taints(&self) -> &[Taint] {
        &self.content.taints
    }

    /// The wanted `NoExecute` taints that the node does not have yet, or has with another value.
    pub fn new_evictions<'a>(&self, wanted: &'a Wanted) -> impl Iterator<Item = &'a Taint> {
        let evicting = wanted.taints.iter().filter(|taint| taint.effect == Effect::NoExecute);
        evicting.filter(|taint| !self.taints().iter().any(|present| present.same(taint)))
    }

    pub(crate) fn section(&self, kind: Kind) -> &Section {
        &self.content.sections[kind as usize]
    }
}

/// Decodes Nodes for one installation, whose tracking annotations it reads.
#[derive(Clone)]
pub struct NodeDecoder {
    domain: String,
    allow_bare: bool,
    pool: Pool,
    /// By kind, what recent tracking annotations list. Machines of one type have the same ones.
    known_lists: [BoundedCache<Arc<str>, FlagSet>; 4],
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    taints: Option<Vec<Taint>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeStatus {
    #[serde(deserialize_with = "AttributeSet::deserialize_map")]
    capacity: AttributeSet,
    #[serde(deserialize_with = "AttributeSet::deserialize_map")]
    allocatable: AttributeSet,
    #[serde(rename = "nodeInfo")]
    info: Option<NodeInfo>,
}

/// Not a map of strings, since Kubernetes adds fields of other types.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeInfo {
    architecture: String,
    container_runtime_version: String,
    kernel_version: String,
    kube_proxy_version: String,
    kubelet_version: String,
    operating_system: String,
    os_image: String,
}

impl NodeInfo {
    /// In the order of [`NodeFacts::INFO_FIELDS`].
    fn values(&self) -> [&str; 7] {
        [
            &self.architecture,
            &self.container_runtime_version,
            &self.kernel_version,
            &self.kube_proxy_version,
            &self.kubelet_version,
            &self.operating_system,
            &self.os_image,
        ]
    }
}

impl NodeDecoder {
    /// Takes `instance` and `disable_auto_prefix` from the config.
    pub fn new(config: &Config, pool: Pool) -> Self {
        Self {
            domain: tracking::domain(config).into_owned(),
            allow_bare: config.disable_auto_prefix,
            pool,
            known_lists: Kind::ALL.map(|_| BoundedCache::new(MOST_KNOWN_LISTS)),
        }
    }

    fn share<'a>(&self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> AttributeSet {
        let mut pairs = pairs.into_iter().peekable();
        if pairs.peek().is_none() {
            AttributeSet::default()
        } else {
            self.pool.share_attributes(&pairs.collect())
        }
    }

    fn is_bookkeeping(&self, key: &str) -> bool {
        key.strip_prefix(&self.domain).is_some_and(|name| name.starts_with('/'))
            || [SHARED_TAINTS, PAUSED].contains(&key)
    }

    fn tracked(&mut self, kind: Kind, list: &str, items: &AttributeSet) -> FlagSet {
        let known = &mut self.known_lists[kind as usize];
        if let Some(names) = known.get(list) {
            return names.clone();
        }
        let names = tracking::names(kind, list, self.allow_bare, |name| items.get(name).is_some());
        let names = self.pool.share_flags(&names.into_iter().collect());
        // With bare names allowed, what a list means depends on the node.
        if !self.allow_bare && list.len() <= LONGEST_KNOWN_LIST {
            known.insert(list.into(), names.clone());
        }
        names
    }

    /// Other instances' labels are left out too, or two masters could feed each other.
    fn facts(&self, meta: &Meta, untracked: &AttributeSet, info: &NodeInfo) -> NodeFacts {
        let own = tracking::key(&self.domain, Kind::Label);
        let lists =
            meta.annotations.iter().filter(|(key, _)| *key != own && tracking::lists_labels(key));
        let is_on_node = |name: &str| meta.labels.get(name).is_some();
        let of_others = BTreeSet::from_iter(
            lists.flat_map(|(_, list)| tracking::names(Kind::Label, list, true, is_on_node)),
        );
        let labels = match of_others.is_empty() {
            true => untracked.clone(),
            false => self.share(untracked.iter().filter(|(name, _)| !of_others.contains(*name))),
        };
        let info = NodeFacts::INFO_FIELDS.iter().copied().zip(info.values());
        NodeFacts::new(labels, self.share(info.filter(|(_, value)| !value.is_empty())))
    }

    fn section(&mut self, kind: Kind, meta: &Meta, items: &AttributeSet) -> Section {
        let tracked = match meta.annotations.get(&tracking::key(&self.domain, kind)) {
            Some(list) => self.tracked(kind, list, items),
            None => FlagSet::default(),
        };
        let is_relevant = |name| match kind {
            Kind::Annotation => !self.is_bookkeeping(name),
            Kind::ExtendedResource => !nfd_policy::names::is_kubelets_resource(name),
            Kind::Label | Kind::Taint => true,
        };
        let relevant = items.iter().filter(|(name, _)| is_relevant(name));
        let (ours, theirs): (Vec<_>, Vec<_>) = {
            let mut in_tracked = Cursor::new(tracked.iter().map(|name| (name, ())));
            relevant.partition(|(name, _)| in_tracked.seek(name).is_some())
        };
        let slim = |(name, value)| (name, if kind == Kind::Annotation { "" } else { value });
        Section {
            ours: self.share(ours),
            theirs: self.share(theirs.into_iter().map(slim)),
            tracked,
        }
    }
}

impl Decoder for NodeDecoder {
    type Spec<'a> = NodeSpec;
    type Status<'a> = NodeStatus;
    type Output = NodeState;

    fn decode(
        &mut self,
        meta: Meta,
        body: Result<(NodeSpec, NodeStatus), DecodeError>,
    ) -> NodeState {
        let unreadable = body.as_ref().err().cloned();
        let (spec, status) = body.unwrap_or_default();
        let taints = spec.taints.unwrap_or_default();
        let named_taints = taints.iter().map(|taint| (taint.name(), &taint.value)).collect();
        let resources = self.section(Kind::ExtendedResource, &meta, &status.capacity);
        let content = Content {
            allocatable: self.share(
                status.allocatable.iter().filter(|(name, _)| resources.tracked.contains(name)),
            ),
            sections: [
                self.section(Kind::Label, &meta, &meta.labels),
                self.section(Kind::Annotation, &meta, &meta.annotations),
                resources,
                self.section(Kind::Taint, &meta, &named_taints),
            ],
            bookkeeping: self
                .share(meta.annotations.iter().filter(|(key, _)| self.is_bookkeeping(key))),
            annotation_bytes: meta.annotations.text_len(),
            taints,
            unreadable,
        };
        let untracked = &content.sections[Kind::Label as usize].theirs;
        NodeState {
            facts: self.facts(&meta, untracked, &status.info.unwrap_or_default()),
            name: meta.name.into(),
            uid: meta.uid.into(),
            created: meta.creation_timestamp.map(Into::into),
            version: meta.resource_version.into(),
            content,
        }
    }
}
