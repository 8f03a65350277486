//! Deleting the NodeFeatureSets that no NodeFeature refers to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use nfd_api::{
    Client, DecodeError, Decoder, Error, Meta, MetaDecoder, NODE_FEATURE_SETS, NODE_FEATURES,
    Outage, SIGN,
};
use nfd_features::AttributeSet;
use nfd_features::compact::MOST_SETS;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::watch;
use tokio::time::sleep;

use super::counters::Counters;

pub(super) const KIND: &str = "NodeFeatureSet";

/// What a full pass over the NodeFeatures has seen of the compact form.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Demand {
    #[default]
    None,
    /// Some worker has it turned on.
    Wanted,
}

/// By namespace, the names of sets with their UIDs.
type Sets = BTreeMap<String, BTreeMap<String, String>>;

pub(super) struct SetCollector {
    pub(super) client: Client,
    pub(super) list_size: u32,
    pub(super) grace: Duration,
    pub(super) counters: Counters,
}

impl SetCollector {
    /// Collects after each full pass. Without the CRD or the permission it asks once, and then
    /// only while some worker wants the compact form.
    pub(super) async fn run(self, mut passes: watch::Receiver<Demand>) {
        let (mut is_available, mut outage) = (true, Outage::default());
        while passes.changed().await.is_ok() {
            let is_wanted = *passes.borrow_and_update() == Demand::Wanted;
            if !is_available && !is_wanted {
                continue;
            }
            let outcome = self.collect().await;
            let is_refusal = |error: &Error| error.is_forbidden() || error.is_not_found();
            is_available = !outcome.as_ref().is_err_and(|it| it.verb() == "list" && is_refusal(it));
            match outcome {
                Ok(()) => outage.ended("collecting NodeFeatureSets works again"),
                Err(error) if is_available || is_wanted => outage.failed(&error),
                Err(error) => tracing::debug!("not collecting NodeFeatureSets: {error}"),
            }
        }
    }

    /// A worker stores a set before it refers to it, so one must be found unused twice.
    async fn collect(&self) -> Result<(), Error> {
        let (mut sets, pages) = (Sets::new(), NODE_FEATURE_SETS.with("limit", self.list_size));
        let add = |set: Meta| {
            if set.name != SIGN {
                sets.entry(set.namespace).or_default().insert(set.name, set.uid);
            }
        };
        self.client.list_each(&pages, &mut MetaDecoder(|meta| meta), add).await?;
        self.drop_used(&mut sets).await?;
        if sets.is_empty() {
            return Ok(());
        }
        sleep(self.grace).await;
        self.drop_used(&mut sets).await?;

        let mut outcome = Ok(());
        for (namespace, unused) in &sets {
            for (name, uid) in unused {
                let path = NODE_FEATURE_SETS.within(namespace).named(name);
                match self.client.delete(&path, Some(uid), None).await {
                    Ok(()) => {
                        tracing::info!("deleted {path}, since no NodeFeature refers to it");
                        self.counters.count_deletion(KIND);
                    }
                    Err(error) if error.is_not_found() || error.is_conflict() => {}
                    Err(error) => {
                        self.counters.count_failure(KIND);
                        outcome = Err(error);
                    }
                }
            }
        }
        outcome
    }

    async fn drop_used(&self, sets: &mut Sets) -> Result<(), Error> {
        for (namespace, unused) in sets.iter_mut() {
            let pages = NODE_FEATURES.within(namespace).with("limit", self.list_size);
            let drop_each = |names: BTreeSet<String>| {
                for name in names {
                    unused.remove(&name);
                }
            };
            self.client.list_each(&pages, &mut ReferredSets, drop_each).await?;
        }
        sets.retain(|_, unused| !unused.is_empty());
        Ok(())
    }
}

/// Reads no more of a NodeFeature than the names of the sets that it refers to.
struct ReferredSets;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    features: Features,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Features {
    attributes: Attributes,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attributes {
    #[serde(rename = "nfd.shared")]
    references: AttributeSet,
}

impl Decoder for ReferredSets {
    type Spec<'a> = Spec;
    type Status<'a> = IgnoredAny;
    type Output = BTreeSet<String>;

    fn decode(&mut self, _: Meta, body: Result<(Spec, IgnoredAny), DecodeError>) -> Self::Output {
        let references = body.unwrap_or_default().0.features.attributes.references;
        references.iter().take(MOST_SETS).map(|(_, name)| name.to_owned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use nfd_features::compact::REFERENCES;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{Reply, Request, Requests, scripted};

    const GRACE: Duration = Duration::from_secs(90);

    fn start(
        script: impl FnMut(&Request) -> Reply + Send + 'static,
    ) -> (watch::Sender<Demand>, Requests) {
        let (client, requests) = scripted(script);
        let counters = Counters::register(&mut Default::default(), &[KIND]);
        let passes = watch::Sender::default();
        let collector = SetCollector { client, list_size: 0, grace: GRACE, counters };
        tokio::spawn(collector.run(passes.subscribe()));
        (passes, requests)
    }

    fn list(items: Value) -> Reply {
        Reply::ok(json!({"metadata": {"resourceVersion": "1"}, "items": items}))
    }

    #[tokio::test(start_paused = true)]
    async fn a_set_that_comes_into_use_within_the_grace_period_stays() {
        let (passes, requests) = start(|request| {
            let set = |name| json!({"metadata": {"namespace": "nfd", "name": name, "uid": "u"}});
            if request.path.ends_with("/nodefeaturesets") {
                return list(json!(["used", "taken-up", "unused", SIGN].map(set)));
            }
            let late = if request.time < GRACE { "used" } else { "taken-up" };
            let features = json!({"attributes": {REFERENCES: {"elements": {"flags/a.b": late}}}});
            list(json!([{"metadata": {}, "spec": {"features": features}}]))
        });
        passes.send_replace(Demand::None);
        sleep(2 * GRACE).await;
        let requests = requests.lock().unwrap();
        let deletions = Vec::from_iter(requests.iter().filter(|one| one.method == "DELETE"));
        assert!(deletions.len() == 1 && deletions[0].path.ends_with("/unused"), "{deletions:?}");
        assert_eq!(deletions[0].body["preconditions"]["uid"], "u");
    }

    #[tokio::test(start_paused = true)]
    async fn a_cluster_without_sets_is_asked_once_until_a_worker_wants_them() {
        for code in [403, 404] {
            let (passes, requests) = start(move |_| Reply::refusal(code, "no"));
            for (demand, expected) in [(Demand::None, 1), (Demand::None, 1), (Demand::Wanted, 2)] {
                passes.send_replace(demand);
                sleep(GRACE).await;
                assert_eq!(requests.lock().unwrap().len(), expected);
            }
        }
    }
}
