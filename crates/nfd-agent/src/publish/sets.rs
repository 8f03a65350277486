//! The compact form: seeing to it that the node's large sets are stored, and sound.

use std::time::{Duration, Instant};

use nfd_api::{Backoff, Client, Error, NODE_FEATURE_SETS, SIGN, SetError, StoredSet};
use nfd_features::compact::{Fault, LargeSet, Partial, Reference, refer};
use nfd_features::{FeatureName, Features, Pool};

use super::POD_INTERFACES;
use crate::problems::Problems;

/// The collector may have found a set unused just before this node began to use it.
const CHECKS: Backoff = Backoff::new(Duration::from_secs(4), Duration::from_secs(300));
/// Each version of a set stays until it is collected, so one that keeps changing is not shared.
const MOST_VERSIONS: usize = 6;
const VERSIONS_PERIOD: Duration = Duration::from_secs(3600);
/// The plain form is far more work for an API server that is in trouble, so it is not tried at once.
const PATIENCE: u32 = 3;

/// The node's large sets, and what is known of their stored copies.
pub(super) struct Sets {
    namespace: String,
    is_signed: bool,
    entries: Vec<Entry>,
    /// When this worker created a set for a new version of which feature.
    versions: Vec<(Instant, FeatureName)>,
    failures_in_a_row: u32,
    checks: Backoff,
    problems: Problems,
}

struct Entry {
    set: LargeSet,
    reference: Reference,
    copy: Option<Checked>,
    /// It is done once, so that nobody can keep the node's features unknown by spoiling it again.
    has_replaced: bool,
}

/// The verdict on one version of the stored object.
struct Checked {
    version: String,
    verdict: Result<(), Fault>,
}

/// Why a set stays in the NodeFeature.
enum Obstacle {
    Request(Error),
    Faulty(Fault),
    Restless,
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::Request(error)
    }
}

/// Whether the same request may work a moment later.
fn is_passing(error: &Error) -> bool {
    matches!(error.code(), None | Some(401 | 409 | 429 | 500..))
}

impl Sets {
    pub(super) fn new(namespace: &str) -> Self {
        Self {
            namespace: namespace.into(),
            is_signed: false,
            entries: Vec::new(),
            versions: Vec::new(),
            failures_in_a_row: 0,
            checks: CHECKS,
            problems: Problems::default(),
        }
    }

    /// All that can still be known of features that were published in the compact form, and the
    /// references to the rest.
    pub(super) async fn recall(
        &mut self,
        client: &Client,
        compact: Features,
    ) -> Result<(Features, Vec<Reference>), Error> {
        // The loss of the sign must not turn a whole fleet plain as its workers restart.
        self.is_signed = true;
        let Ok(mut partial) = Partial::new(compact) else { return Ok(Default::default()) };
        let (pool, mut fetched) = (Pool::default(), Vec::new());
        for reference in partial.missing() {
            match client.get_set(&self.namespace, reference.id, &pool).await {
                Ok(set) => fetched.push(set),
                Err(SetError::Request(error)) => self.retry_if_passing(&error)?,
                Err(_) => {}
            }
        }
        if partial.fill(&pool).is_err() {
            return Ok(Default::default());
        }
        let forgotten = partial.missing().to_vec();
        Ok((partial.into_known(), forgotten))
    }

    /// The features, with a reference in place of each large set that is stored and sound.
    pub(super) async fn share(
        &mut self,
        client: &Client,
        plain: &Features,
    ) -> Result<Features, Error> {
        if let Some(why) = self.look_for_sign(client).await? {
            self.problems.replace([format!("publishing the plain form for now, since {why}")]);
            return Ok(plain.clone());
        }
        self.follow(plain);
        let now = Instant::now();
        self.versions.retain(|(time, _)| now - *time < VERSIONS_PERIOD);
        let (mut shared, mut problems, mut has_failed) = (Vec::new(), Vec::new(), false);
        for index in 0..self.entries.len() {
            let entry = &mut self.entries[index];
            let (reference, was_sound) = (entry.reference.clone(), entry.is_sound());
            let outcome = entry.store(client, &self.namespace, &mut self.versions).await;
            if entry.is_sound() {
                // A check that got no answer changes nothing.
                shared.push(reference);
                if !was_sound {
                    self.checks.reset();
                }
            } else if let Err(obstacle) = outcome {
                if let Obstacle::Request(error) = &obstacle {
                    self.retry_if_passing(error)?;
                    if is_passing(error) {
                        has_failed = true;
                    }
                }
                problems.push(obstacle.describe(&reference));
            }
        }
        if !has_failed {
            self.failures_in_a_row = 0;
        }
        self.problems.replace(problems);
        Ok(refer(plain, &shared))
    }

    /// How long the next check may wait.
    pub(super) fn next_check(&mut self) -> Duration {
        self.checks.delay()
    }

    /// Fails the attempt to publish for trouble that may pass, unless it has not.
    fn retry_if_passing(&mut self, error: &Error) -> Result<(), Error> {
        if !is_passing(error) {
            return Ok(());
        }
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        let is_overloaded = error.code() == Some(429);
        if self.failures_in_a_row <= PATIENCE || is_overloaded {
            Err(error.clone())
        } else {
            Ok(())
        }
    }

    /// Says why the compact form may not be used yet, if so.
    async fn look_for_sign(&mut self, client: &Client) -> Result<Option<String>, Error> {
        if self.is_signed {
            return Ok(None);
        }
        let sign = NODE_FEATURE_SETS.within(&self.namespace).named(SIGN);
        let Err(error) = client.get_meta(&sign.cached()).await else {
            self.is_signed = true;
            return Ok(None);
        };
        self.retry_if_passing(&error)?;
        Ok(Some(if error.is_not_found() {
            format!("core.compactFeatures needs the NodeFeatureSet CRD and a master's sign, {sign}")
        } else {
            format!("core.compactFeatures {error}")
        }))
    }

    /// Keeps what is known of the sets that have not changed.
    fn follow(&mut self, plain: &Features) {
        let mut known = std::mem::take(&mut self.entries);
        for set in LargeSet::all(plain).into_iter().filter(|set| **set.feature() != *POD_INTERFACES)
        {
            if let Some(index) = known.iter().position(|entry| entry.set == set) {
                self.entries.push(known.swap_remove(index));
            } else if let Ok(reference) = set.reference() {
                self.entries.push(Entry { set, reference, copy: None, has_replaced: false });
            }
        }
    }
}

impl Entry {
    fn is_sound(&self) -> bool {
        self.copy.as_ref().is_some_and(|copy| copy.verdict.is_ok())
    }

    /// Checks the stored copy, and creates or replaces it if need be.
    async fn store(
        &mut self,
        client: &Client,
        namespace: &str,
        versions: &mut Vec<(Instant, FeatureName)>,
    ) -> Result<(), Obstacle> {
        let (name, feature) = (self.reference.id.to_string(), self.reference.feature.clone());
        let path = NODE_FEATURE_SETS.within(namespace).named(&name);
        let is_new = self.copy.is_none();
        if let Some(copy) = &self.copy {
            match client.get_meta(&path.cached()).await {
                Ok(meta) if meta.resource_version == copy.version => {
                    return copy.verdict.clone().map_err(Obstacle::Faulty);
                }
                Err(error) if is_passing(&error) => return Err(error.into()),
                _ => self.copy = None,
            }
        }
        match client.get::<StoredSet>(&path.cached()).await {
            Ok(found) => {
                let Err(fault) = self.judge(&found) else { return Ok(()) };
                if self.has_replaced {
                    return Err(Obstacle::Faulty(fault));
                }
                let deleted = client.delete(&path, Some(&found.metadata.uid), None).await;
                self.has_replaced = true;
                match deleted {
                    Ok(()) => tracing::warn!("replacing {path}, since {fault}"),
                    // Another worker was quicker.
                    Err(error) if error.is_not_found() || error.is_conflict() => {}
                    Err(error) if is_passing(&error) => {
                        (self.copy, self.has_replaced) = (None, false);
                        return Err(error.into());
                    }
                    Err(_) => return Err(Obstacle::Faulty(fault)),
                }
            }
            Err(error) if error.is_not_found() => {}
            Err(error) => return Err(error.into()),
        }
        if is_new && versions.iter().filter(|(_, one)| *one == feature).count() >= MOST_VERSIONS {
            return Err(Obstacle::Restless);
        }
        match client.create_set(namespace, &name, self.set.pack().map_err(Obstacle::Faulty)?).await
        {
            Ok(created) => {
                tracing::info!("stored {feature} in {path}");
                if is_new {
                    versions.push((Instant::now(), feature));
                }
                self.copy = Some(Checked { version: created.resource_version, verdict: Ok(()) });
                Ok(())
            }
            Err(error) if error.is_conflict() => {
                self.judge(&client.get(&path).await?).map_err(Obstacle::Faulty)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn judge(&mut self, found: &StoredSet) -> Result<(), Fault> {
        let verdict = self.reference.id.check(&found.spec.data);
        let version = found.metadata.resource_version.clone();
        self.copy = Some(Checked { version, verdict: verdict.clone() });
        verdict
    }
}

impl Obstacle {
    /// What concerns all sets is put in the same words for each, so that it is logged once.
    fn describe(&self, Reference { feature, id, .. }: &Reference) -> String {
        let (what, why) = match self {
            Self::Request(error) if error.lacks_permission() => {
                let verb = error.verb();
                (
                    "features",
                    format!("core.compactFeatures needs the permission to {verb} nodefeaturesets"),
                )
            }
            Self::Request(error) if error.is_not_found() => {
                ("features", "core.compactFeatures needs the NodeFeatureSet CRD".into())
            }
            Self::Request(error) => (&**feature, format!("the worker {error}")),
            Self::Faulty(fault) => {
                (&**feature, format!("the NodeFeatureSet {id} cannot be replaced, and {fault}"))
            }
            Self::Restless => (&**feature, "it changes too often to be shared".into()),
        };
        format!("publishing {what} in the plain form, since {why}")
    }
}
