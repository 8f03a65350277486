//! Publishing as a NodeFeature, with `get`, `create` and `update` alone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nfd_api::{
    API_VERSION, ApiPath, Client, ConnectError, Error, NODE_FEATURES, NodeFeatureSpec,
    WANTS_COMPACT,
};
use nfd_features::Features;
use nfd_features::compact::{Reference, is_compact};
use nfd_policy::names::{NODE_NAME, WORKER_POD_UID, WORKER_VERSION, node_label_value};
use nfd_sources::{Labels, SourceName};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::owners::{Owner, Owners};
use super::sets::Sets;
use super::{Identity, PublishError, Publisher};
use crate::config::chosen_sources;
use crate::{CoreConfig, Found};

const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));

/// Keeps the NodeFeature that is named after the node.
pub struct NodeFeaturePublisher {
    worker: Identity,
    credentials: Credentials,
    client: Option<Client>,
    owners: Owners,
    sets: Sets,
    /// The sets of an earlier run that could not be read back.
    forgotten: Vec<Reference>,
    /// The object as last read or written.
    stored: Option<Stored>,
}

/// Where the client comes from.
enum Credentials {
    /// This kubeconfig, the default one or the pod's service account.
    Read(Option<PathBuf>),
    /// The caller, whose client renews its own login.
    Given(Client),
}

struct Stored {
    metadata: Metadata,
    /// In the form in which it is stored. `None` if it cannot be decoded.
    spec: Option<Found>,
}

/// What the object is to hold.
struct Wanted {
    /// In the form in which it is stored.
    spec: Found,
    owners: Vec<Owner>,
    wants_compact: bool,
}

/// What a write must carry over from the stored object.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    resource_version: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<Owner>,
    finalizers: Vec<String>,
    managed_fields: Vec<Empty>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Empty {}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Object<Spec> {
    api_version: String,
    kind: String,
    metadata: Metadata,
    spec: Option<Spec>,
}

#[derive(Serialize)]
struct Spec<'a> {
    features: &'a Features,
    labels: &'a Labels,
}

impl NodeFeaturePublisher {
    /// Reads no credentials yet, so a worker that publishes nothing needs none.
    pub fn new(worker: Identity, kubeconfig: Option<&Path>) -> Self {
        Self::using(worker, Credentials::Read(kubeconfig.map(Path::to_owned)))
    }

    /// Publishes through a client that the caller has, such as one made from a `kube::Client`.
    pub fn with_client(worker: Identity, client: Client) -> Self {
        Self::using(worker, Credentials::Given(client))
    }

    fn using(worker: Identity, credentials: Credentials) -> Self {
        let sets = Sets::new(&worker.namespace);
        let (client, owners, forgotten, stored) = Default::default();
        Self { worker, credentials, client, owners, sets, forgotten, stored }
    }

    /// Reads the credentials now, to find out early whether they are usable. Sends nothing.
    pub async fn connect(&mut self) -> Result<Client, ConnectError> {
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        let client = match &self.credentials {
            Credentials::Read(kubeconfig) => Client::connect(kubeconfig.as_deref(), None).await?,
            Credentials::Given(client) => client.clone(),
        };
        Ok(self.client.insert(client).clone())
    }

    /// Credentials that were refused may have been rotated, so the next attempt reads them again.
    fn forget_refused_login(&mut self, failure: &Error) {
        if failure.code() == Some(401) {
            self.client = None;
        }
    }

    fn collection(&self) -> ApiPath {
        NODE_FEATURES.within(&self.worker.namespace)
    }

    fn path(&self) -> ApiPath {
        self.collection().named(&self.worker.node)
    }

    async fn fetch(&self, client: &Client) -> Result<Option<Stored>, Error> {
        let object: Object<Box<RawValue>> = match client.get(&self.path()).await {
            Err(error) if error.is_not_found() => return Ok(None),
            other => other?,
        };
        let spec =
            object.spec.and_then(|spec| serde_json::from_str::<NodeFeatureSpec>(spec.get()).ok());
        let spec = spec.map(|spec| Found { features: spec.features, labels: spec.labels });
        Ok(Some(Stored { metadata: object.metadata, spec }))
    }

    /// Ours laid over what others have put on the object.
    fn metadata(&self, stored: &Metadata, wanted: &Wanted) -> Metadata {
        let Identity { node, pod_uid, .. } = &self.worker;
        let mut metadata = stored.clone();
        metadata.name.clone_from(node);
        metadata.owner_references.clone_from(&wanted.owners);
        metadata.managed_fields.clear();
        let label = node_label_value(node);
        for (key, value) in [
            (WORKER_VERSION, Some(VERSION)),
            (WORKER_POD_UID, pod_uid.as_deref()),
            (WANTS_COMPACT, wanted.wants_compact.then_some("true")),
            (NODE_NAME, (label != *node).then_some(node)),
        ] {
            match value {
                Some(value) => metadata.annotations.insert(key.into(), value.into()),
                None => metadata.annotations.remove(key),
            };
        }
        metadata.labels.insert(NODE_NAME.into(), label.into());
        metadata
    }

    fn is_wanted(&self, stored: &Stored, wanted: &Wanted) -> bool {
        stored.spec.as_ref() == Some(&wanted.spec)
            && stored.metadata == self.metadata(&stored.metadata, wanted)
    }

    async fn converge(&mut self, client: &Client, wanted: &Wanted) -> Result<(), Error> {
        let path = self.path();
        if let Some(stored) = self.stored.as_ref().filter(|it| self.is_wanted(it, wanted)) {
            let current = client.get_meta(&path.cached()).await?;
            if current.resource_version == stored.metadata.resource_version {
                return Ok(());
            }
            self.stored = self.fetch(client).await?;
        }
        let mut metadata = match &self.stored {
            Some(stored) if self.is_wanted(stored, wanted) => return Ok(()),
            Some(stored) => self.metadata(&stored.metadata, wanted),
            None => self.create(client, wanted).await?,
        };
        metadata.resource_version =
            client.replace(&path, &object(&metadata, &wanted.spec)).await?.resource_version;
        tracing::info!("published {} labels in {path}", wanted.spec.labels.len());
        self.stored = Some(Stored { metadata, spec: Some(wanted.spec.clone()) });
        Ok(())
    }

    /// Creates the object, and gives the metadata with which to fill it.
    ///
    /// A create cannot do without `managedFields`, which would list every feature. So the object
    /// starts empty, and names no node: a master would take it for a node that has nothing.
    async fn create(&self, client: &Client, wanted: &Wanted) -> Result<Metadata, Error> {
        let (collection, full) = (self.collection(), self.metadata(&Metadata::default(), wanted));
        let unlabelled = Metadata { labels: BTreeMap::new(), ..full.clone() };
        let created =
            match client.create(&collection, &object(&unlabelled, &Found::default())).await {
                // An admission policy may insist on the label.
                Err(error)
                    if matches!(error.code(), Some(400 | 403 | 422))
                        && !error.lacks_permission() =>
                {
                    client.create(&collection, &object(&full, &wanted.spec)).await
                }
                other => other,
            };
        Ok(Metadata { resource_version: created?.resource_version, ..full })
    }

    async fn read_back(&mut self, client: &Client) -> Result<Option<Found>, Error> {
        self.stored = self.fetch(client).await?;
        self.forgotten.clear();
        let found = self.stored.as_ref().and_then(|stored| stored.spec.clone());
        // An earlier run may have ended before it filled the object.
        let Some(mut found) = found.filter(|found| *found != Found::default()) else {
            return Ok(None);
        };
        if is_compact(&found.features) {
            (found.features, self.forgotten) = self.sets.recall(client, found.features).await?;
        }
        Ok(Some(found))
    }

    /// Without its set, a feature that cannot be read now would pass for one that the node lacks.
    fn check_nothing_is_forgotten(
        &self,
        found: &Found,
        config: &CoreConfig,
    ) -> Result<(), PublishError> {
        let sources = chosen_sources(&config.feature_sources);
        let is_lost = |Reference { feature, .. }: &&Reference| {
            !found.features.get(feature).exists()
                && config.publishes_feature(feature)
                && SourceName::of_feature(feature).is_some_and(|name| sources.contains(&name))
        };
        self.forgotten
            .iter()
            .find(is_lost)
            .map_or(Ok(()), |lost| Err(PublishError::Forgotten(lost.clone())))
    }

    async fn wanted(
        &mut self,
        client: &Client,
        found: &Found,
        config: &CoreConfig,
    ) -> Result<Wanted, Error> {
        let owners = self.owners.resolve(client, &self.worker, config.owners()).await?;
        let mut spec = found.clone();
        if config.compact_features {
            spec.features = self.sets.share(client, &found.features).await?;
        } else {
            // By the time that it is turned on again, the master may be another.
            self.sets = Sets::new(&self.worker.namespace);
        }
        Ok(Wanted { spec, owners, wants_compact: config.compact_features })
    }

    async fn write(&mut self, client: &Client, wanted: &Wanted) -> Result<(), Error> {
        match self.converge(client, wanted).await {
            Err(error) if error.is_conflict() || error.is_not_found() => {
                self.stored = self.fetch(client).await?;
                self.converge(client, wanted).await
            }
            outcome => outcome,
        }
    }
}

impl Publisher for NodeFeaturePublisher {
    async fn recall(&mut self) -> Result<Option<Found>, PublishError> {
        let client = self.connect().await?;
        Ok(self.read_back(&client).await.inspect_err(|error| self.forget_refused_login(error))?)
    }

    async fn publish(&mut self, found: &Found, config: &CoreConfig) -> Result<(), PublishError> {
        self.check_nothing_is_forgotten(found, config)?;
        let client = self.connect().await?;
        let wanted = self.wanted(&client, found, config).await;
        let wanted = wanted.inspect_err(|error| self.forget_refused_login(error))?;
        if let Err(cause) = self.write(&client, &wanted).await {
            self.forget_refused_login(&cause);
            return Err(match is_too_large(&cause) {
                true => PublishError::TooLarge { cause, largest: largest(&wanted.spec.features) },
                false => cause.into(),
            });
        }
        self.forgotten.clear();
        Ok(())
    }

    fn next_check(&mut self, config: &CoreConfig) -> Option<Duration> {
        (config.compact_features && !config.no_publish).then(|| self.sets.next_check())
    }
}

fn object<'a>(metadata: &Metadata, found: &'a Found) -> Object<Spec<'a>> {
    Object {
        api_version: API_VERSION.into(),
        kind: "NodeFeature".into(),
        // One empty entry turns `managedFields` off for good. They would double the object's size.
        metadata: Metadata { managed_fields: vec![Empty {}], ..metadata.clone() },
        spec: Some(Spec { features: &found.features, labels: &found.labels }),
    }
}

/// The limits are the cluster's to set, and etcd's reach us only as the text of a 500.
fn is_too_large(error: &Error) -> bool {
    let text = error.to_string();
    error.code() == Some(413) || text.contains("too large") || text.contains("larger than max")
}

fn largest(features: &Features) -> String {
    let size = |name| {
        let feature = features.get(name);
        let json = serde_json::to_vec(&(feature.flags, feature.attributes, feature.instances));
        (json.map_or(0, |json| json.len()), name)
    };
    let mut sizes: Vec<_> = features.names().into_iter().map(size).collect();
    sizes.sort_unstable();
    let named = sizes
        .iter()
        .rev()
        .take(3)
        .map(|(bytes, name)| format!("{name} ({} KiB)", bytes.div_ceil(1024)));
    named.collect::<Vec<_>>().join(", ")
}
