//! NodeFeatureSets: completing the NodeFeatures that refer to them, and the master's sign.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use nfd_features::Pool;
use nfd_features::compact::{Fault, Partial, Reference, SetId, Unpacked};
use nfd_policy::FeatureReport;
use serde::de::Error as _;
use serde::{Deserialize, Serialize};

use crate::form::{Form, Unresolved};
use crate::{
    API_VERSION, Client, DecodeError, Error, Meta, NODE_FEATURE_SETS, NodeFeatureObject, SetSpec,
};

/// The name of the empty NodeFeatureSet by which a master says that it reads the compact form.
pub const SIGN: &str = "master-reads-v1";
const PARALLEL_READS: usize = 8;
/// After this many failed requests no more are sent: each could take its whole deadline.
const MOST_FAILED_REQUESTS: usize = PARALLEL_READS;

/// Why a set cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetError {
    /// It could not be fetched.
    #[error(transparent)]
    Request(#[from] Error),
    /// It is not what its name says.
    #[error(transparent)]
    Faulty(#[from] Fault),
}

/// A NodeFeatureSet as it is read.
#[derive(Debug, Deserialize)]
#[non_exhaustive]
pub struct StoredSet {
    /// Its metadata.
    pub metadata: Meta,
    /// Its data, unchecked.
    #[serde(default)]
    pub spec: SetSpec,
}

fn error(message: impl std::fmt::Display) -> DecodeError {
    serde_json::Error::custom(message).into()
}

fn unknown(Reference { feature, id, .. }: &Reference, why: impl std::fmt::Display) -> DecodeError {
    error(format_args!("{feature:?} is in the NodeFeatureSet {id}, which {why}"))
}

impl NodeFeatureObject {
    /// Whether it is compact and could not be completed. Its node's features are then unknown.
    pub fn lacks_sets(&self) -> bool {
        self.form == Form::Compact && self.report.is_err()
    }

    /// The next set that [`Client::resolve`] would fetch for it.
    pub fn missing_set(&self) -> Option<&Reference> {
        self.unresolved.as_ref()?.features.missing().first()
    }

    fn wanted(&self) -> Option<(Arc<str>, SetId)> {
        self.missing_set().map(|reference| (self.namespace.clone(), reference.id))
    }

    /// Takes a compact report out of sight, and gives it back if the pool has all its sets.
    pub(crate) fn start_resolving(&mut self, pool: &Pool) {
        let Ok(FeatureReport { features, labels, .. }) = &mut self.report else { return };
        let labels = labels.clone();
        match Partial::new(std::mem::take(features)) {
            Ok(features) => self.unresolved = Some(Box::new(Unresolved { features, labels })),
            Err(fault) => self.report = Err(error(fault)),
        }
        self.fill(pool);
    }

    /// Does without the features whose name fails the test.
    pub(crate) fn resolve_only(&mut self, keep: impl Fn(&str) -> bool, pool: &Pool) {
        if let Some(unresolved) = &mut self.unresolved {
            unresolved.features.retain(&keep);
            self.fill(pool);
        } else if let Ok(report) = &mut self.report {
            report.features.retain(keep);
        }
    }

    fn fill(&mut self, pool: &Pool) {
        let Some(mut unresolved) = self.unresolved.take() else { return };
        self.report = if let Err(fault) = unresolved.features.fill(pool) {
            Err(error(fault))
        } else if let Some(reference) = unresolved.features.missing().first() {
            let cause = unknown(reference, "has not been fetched");
            if self.node.is_some() {
                self.unresolved = Some(unresolved);
            }
            Err(cause)
        } else {
            let mut report = FeatureReport::new(self.namespace.clone(), self.name.clone());
            (report.features, report.labels) =
                (unresolved.features.into_known(), unresolved.labels);
            Ok(report)
        };
    }
}

impl Client {
    /// Completes the compact ones among these objects, which were decoded with this pool.
    ///
    /// Each set that the pool lacks is fetched once. An object stays unreadable if one of its sets
    /// cannot be used, and may be resolved again later. Plain objects cost no request.
    ///
    /// It fails, after completing what it can, if the server gave neither a set nor a 404.
    pub async fn resolve(
        &self,
        objects: &mut [NodeFeatureObject],
        pool: &Pool,
    ) -> Result<(), Error> {
        let (mut failed, mut fetched) = (BTreeMap::new(), Vec::new());
        let mut failed_requests = Vec::new();
        // One set of each object at a time, so that none is fetched past a fault or the budget.
        loop {
            objects.iter_mut().for_each(|object| object.fill(pool));
            fetched.clear();
            let wanted = objects.iter().filter_map(NodeFeatureObject::wanted);
            let wanted: BTreeSet<_> = wanted.filter(|set| !failed.contains_key(set)).collect();
            if wanted.is_empty() || failed_requests.len() >= MOST_FAILED_REQUESTS {
                break;
            }
            let reads = wanted.into_iter().map(|(namespace, id)| async move {
                let outcome = self.get_set(&namespace, id, pool).await;
                ((namespace, id), outcome)
            });
            let mut reads = stream::iter(Vec::from_iter(reads)).buffer_unordered(PARALLEL_READS);
            while failed_requests.len() < MOST_FAILED_REQUESTS
                && let Some((set, outcome)) = reads.next().await
            {
                if let Err(SetError::Request(error)) = &outcome
                    && !error.is_not_found()
                {
                    failed_requests.push(error.clone());
                }
                match outcome {
                    Ok(unpacked) => fetched.push(unpacked),
                    Err(error) => drop(failed.insert(set, error)),
                }
            }
        }
        for object in objects {
            let cause = object.wanted().and_then(|set| failed.get(&set));
            let Some((reference, cause)) = object.missing_set().zip(cause) else { continue };
            object.report = Err(match cause {
                SetError::Request(error) if error.is_not_found() => {
                    unknown(reference, "is missing")
                }
                cause => unknown(reference, format_args!("cannot be used: {cause}")),
            });
        }
        failed_requests.into_iter().next().map_or(Ok(()), Err)
    }

    /// Fetches one set, checks it and puts it into the pool.
    pub async fn get_set(
        &self,
        namespace: &str,
        id: SetId,
        pool: &Pool,
    ) -> Result<Unpacked, SetError> {
        let path = NODE_FEATURE_SETS.within(namespace).named(&id.to_string());
        Ok(pool.unpack(id, &self.get::<StoredSet>(&path).await?.spec.data)?)
    }

    /// Creates a NodeFeatureSet.
    pub async fn create_set(
        &self,
        namespace: &str,
        name: &str,
        data: String,
    ) -> Result<Meta, Error> {
        // Not the full type, whose metadata would bring much code into the worker.
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct New<'a> {
            api_version: &'a str,
            kind: &'a str,
            metadata: Named<'a>,
            spec: SetSpec,
        }
        #[derive(Serialize)]
        struct Named<'a> {
            name: &'a str,
        }
        let (metadata, spec) = (Named { name }, SetSpec { data });
        let set = New { api_version: API_VERSION, kind: "NodeFeatureSet", metadata, spec };
        self.create(&NODE_FEATURE_SETS.within(namespace), &set).await
    }
}
