//! Finding objects whose node seems gone, and later making sure of it and deleting them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use nfd_api::{
    ApiPath, Client, Error, Meta, MetaDecoder, NODE_FEATURES, NODE_TOPOLOGIES, NODES, Outage,
    WANTS_COMPACT,
};
use nfd_policy::names::{NODE_NAME, WORKER_VERSION, node_label_value};
use tokio::sync::watch;
use tokio::time::Instant;

use super::counters::Counters;
use super::sets::Demand;
use super::waiting::Waiting;

/// Keeps a label selector, and so the URL, under 4 KiB.
const NODES_PER_SELECTOR: usize = 50;

/// Whose objects a pass looks at.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Scope {
    All,
    Nodes(BTreeSet<String>),
}

impl Scope {
    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nodes(mut nodes), Self::Nodes(more)) => {
                nodes.extend(more);
                Self::Nodes(nodes)
            }
            _ => Self::All,
        }
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Features,
    Topology,
}

impl Kind {
    const ALL: [Self; 2] = [Self::Features, Self::Topology];

    fn name(self) -> &'static str {
        match self {
            Self::Features => "NodeFeature",
            Self::Topology => "NodeResourceTopology",
        }
    }

    /// The lists that hold all objects of this kind in the scope, and perhaps others.
    fn lists(self, scope: &Scope) -> Vec<ApiPath> {
        match (self, scope) {
            (Self::Topology, _) => vec![NODE_TOPOLOGIES],
            (Self::Features, Scope::All) => vec![NODE_FEATURES],
            (Self::Features, Scope::Nodes(nodes)) => {
                let values: Vec<_> = nodes.iter().map(|node| node_label_value(node)).collect();
                let selector = |values: &[_]| format!("{NODE_NAME} in ({})", values.join(","));
                let chunks = values.chunks(NODES_PER_SELECTOR);
                chunks.map(|values| NODE_FEATURES.with("labelSelector", selector(values))).collect()
            }
        }
    }

    /// The object's node, and its path. A NodeFeature that names no node is not ours to judge,
    /// unless a worker has created it and never filled it.
    fn locate(self, object: &Meta) -> Option<(&str, ApiPath)> {
        Some(match self {
            Self::Features => {
                let by_worker = object.annotations.get(WORKER_VERSION).is_some();
                let node = object.node_name().or(by_worker.then_some(&object.name))?;
                (node, NODE_FEATURES.within(&object.namespace).named(&object.name))
            }
            Self::Topology => (&object.name, NODE_TOPOLOGIES.named(&object.name)),
        })
    }
}

/// The kinds whose objects go with their node.
pub(super) fn kind_names() -> impl Iterator<Item = &'static str> {
    Kind::ALL.into_iter().map(Kind::name)
}

/// An object as it was when its node seemed gone.
struct Suspect {
    kind: Kind,
    path: ApiPath,
    uid: String,
    version: String,
}

/// The objects of one node.
struct Case {
    objects: Vec<Suspect>,
    /// Only such a pass finds an object whose label and annotation disagree.
    from_full_pass: bool,
}

pub(super) struct Sweeper {
    client: Client,
    list_size: u32,
    waiting: Waiting<Case>,
    counters: Counters,
    full_passes: watch::Sender<Demand>,
    outage: Outage,
    /// Whether nothing has failed since the last full pass began.
    is_working: bool,
}

impl Sweeper {
    pub(super) fn new(client: Client, list_size: u32, grace: Duration, counters: Counters) -> Self {
        Self {
            client,
            list_size,
            waiting: Waiting::new(grace),
            counters,
            full_passes: watch::Sender::default(),
            outage: Outage::default(),
            is_working: false,
        }
    }

    /// Changes after each look at all objects.
    pub(super) fn full_passes(&self) -> watch::Receiver<Demand> {
        self.full_passes.subscribe()
    }

    /// A Node that is deleted now was there until now, so an earlier wait for it does not count.
    pub(super) fn note_request(&mut self, scope: &Scope) {
        if let Scope::Nodes(nodes) = scope {
            nodes.iter().for_each(|node| self.waiting.forget(node));
        }
    }

    /// How long it is until [`collect`](Self::collect) has work, if any node is waiting.
    pub(super) fn time_left(&self) -> Option<Duration> {
        self.waiting.time_left(Instant::now())
    }

    /// Starts the grace period of the nodes that seem gone. Gives what should soon be tried again.
    pub(super) async fn examine(&mut self, scope: Scope) -> Option<Scope> {
        let mut errors = Vec::new();
        let from_full_pass = scope == Scope::All;
        for (node, objects) in self.suspects(&scope, &mut errors).await {
            self.waiting.add(node, Case { objects, from_full_pass }, Instant::now());
        }
        if from_full_pass {
            self.is_working = true;
        }
        let unfinished = self.report(&errors).then_some(scope);
        self.note_recovery();
        unfinished
    }

    /// Deletes the objects of the nodes whose time is up. Gives what should be examined again.
    pub(super) async fn collect(&mut self) -> Option<Scope> {
        let mut unfinished = Vec::new();
        for (node, Case { objects, from_full_pass }) in self.waiting.take_due(Instant::now()) {
            let mut errors = Vec::new();
            match self.exists(&node).await {
                Ok(true) => {
                    tracing::debug!(node, "keeping the objects of a node that has appeared")
                }
                Ok(false) => {
                    for object in objects {
                        errors.extend(self.delete(&node, object).await.err());
                    }
                }
                Err(error) => errors.push(error),
            }
            if self.report(&errors) {
                unfinished.push(if from_full_pass {
                    Scope::All
                } else {
                    Scope::Nodes([node].into())
                });
            }
        }
        self.note_recovery();
        unfinished.into_iter().reduce(Scope::and)
    }

    /// An outage is over once a full pass has worked, with the deletions that follow from it.
    fn note_recovery(&mut self) {
        if self.is_working && self.time_left().is_none() {
            self.outage.ended("collecting works again");
        }
    }

    /// Logs the errors, and tells whether they call for another try.
    fn report(&mut self, errors: &[Error]) -> bool {
        for error in errors.iter().filter(|error| !error.is_conflict()) {
            self.outage.failed(error);
        }
        if !errors.is_empty() {
            self.is_working = false;
        }
        // A missing permission waits for the next round, since full lists are costly.
        !errors.iter().all(Error::is_forbidden)
    }

    async fn suspects(
        &self,
        scope: &Scope,
        errors: &mut Vec<Error>,
    ) -> BTreeMap<String, Vec<Suspect>> {
        let mut suspects = BTreeMap::<_, Vec<_>>::new();
        let mut present = BTreeSet::new();
        if *scope == Scope::All
            && let Err(error) = self.list(&NODES, |node| present.extend([node.name])).await
        {
            errors.push(error);
            return suspects;
        }
        let seems_gone = |node: &str| match scope {
            Scope::All => !present.contains(node),
            Scope::Nodes(gone) => gone.contains(node),
        };
        let mut demand = Demand::None;
        for kind in Kind::ALL {
            for list in kind.lists(scope) {
                let examine = |object: Meta| {
                    if object.annotations.get(WANTS_COMPACT).is_some() {
                        demand = Demand::Wanted;
                    }
                    if let Some((node, path)) =
                        kind.locate(&object).filter(|(node, _)| seems_gone(node))
                    {
                        let objects = suspects.entry(node.to_owned()).or_default();
                        objects.push(Suspect {
                            kind,
                            path,
                            uid: object.uid,
                            version: object.resource_version,
                        });
                    }
                };
                // A kind whose CRD is not installed has no objects.
                errors.extend(
                    self.list(&list, examine).await.err().filter(|error| !error.is_not_found()),
                );
            }
        }
        if *scope == Scope::All {
            self.full_passes.send_replace(demand);
        }
        suspects
    }

    async fn list(&self, collection: &ApiPath, each: impl FnMut(Meta)) -> Result<(), Error> {
        let pages = collection.with("limit", self.list_size);
        self.client.list_each(&pages, &mut MetaDecoder(|meta| meta), each).await.map(drop)
    }

    /// Asks with a list, since the collector may not `get` a Node.
    async fn exists(&self, node: &str) -> Result<bool, Error> {
        // No Node's name has these, and a selector would not take them as a name.
        if node.contains(['/', '%', ',', '=', '\\']) {
            return Ok(false);
        }
        let mut found = false;
        self.list(&NODES.with("fieldSelector", format!("metadata.name={node}")), |_| found = true)
            .await?;
        Ok(found)
    }

    /// Leaves an object that has changed since it was listed: it may be about another node now.
    async fn delete(
        &self,
        node: &str,
        Suspect { kind, path, uid, version }: Suspect,
    ) -> Result<(), Error> {
        match self.client.delete(&path, Some(&uid), Some(&version)).await {
            Ok(()) => {
                tracing::info!(node, "deleted {path}, since its node is gone");
                self.counters.count_deletion(kind.name());
                Ok(())
            }
            Err(error) if error.is_not_found() => Ok(()),
            Err(error) => {
                if !error.is_conflict() {
                    self.counters.count_failure(kind.name());
                }
                Err(error)
            }
        }
    }
}
