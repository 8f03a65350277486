//! The master's part in the compact form: completing NodeFeatures, and leaving its sign.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use nfd_api::{
    Backoff, Client, Error, Event, Form, NODE_FEATURE_SETS, NodeFeatureObject, Outage, SIGN,
};
use nfd_features::Pool;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};

use crate::feeds::Input;
use crate::name::Name;
use crate::transient::is_transient;

/// Later changes of NodeFeatures wait while a set is fetched, so that they stay in order.
const FETCH_DEADLINE: Duration = Duration::from_secs(10);
const RETRIES: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(10));
/// How many missing sets are asked for in one retry, however many there are.
const MOST_RETRIED: usize = 64;
const SIGN_RETRIES: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));
/// A fleet's workers may all ask for the sign at once.
const SIGN_PAUSE: Duration = Duration::from_secs(5);

/// Stands between the NodeFeature watch and the loop, which so meets both forms as the same reports.
///
/// Sets are fetched by name and not watched: they never change, and an unused one costs nothing.
pub(crate) struct Resolver {
    client: Client,
    pool: Pool,
    /// The objects that were passed on as unreadable, for want of a set.
    waiting: BTreeMap<(Name, Name), NodeFeatureObject>,
    waiting_count: Gauge,
    /// The last fetch failed. Until a retry works, no single change waits for another.
    is_troubled: bool,
    sign_wanted: Arc<Notify>,
}

fn key(object: &NodeFeatureObject) -> (Name, Name) {
    (object.namespace.clone(), object.name.clone())
}

impl Resolver {
    pub(crate) fn new(
        client: &Client,
        pool: Pool,
        waiting_count: Gauge,
        sign_wanted: Arc<Notify>,
    ) -> Self {
        let client = client.with_deadline(FETCH_DEADLINE);
        Self {
            client,
            pool,
            waiting: BTreeMap::new(),
            waiting_count,
            is_troubled: false,
            sign_wanted,
        }
    }

    pub(crate) async fn run(
        mut self,
        mut watched: mpsc::Receiver<Event<NodeFeatureObject>>,
        inputs: mpsc::Sender<Input>,
    ) {
        let (mut retries, mut retry_at) = (RETRIES, None);
        loop {
            let events = tokio::select! {
                event = watched.recv() => match event {
                    Some(event) => vec![self.complete(event).await],
                    None => return,
                },
                () = async { sleep_until(retry_at.unwrap_or_else(Instant::now)).await },
                    if retry_at.is_some() =>
                {
                    let settled = self.retry().await;
                    retry_at = None;
                    if !settled.is_empty() {
                        retries.reset();
                    }
                    settled.into_iter().map(Event::Applied).collect()
                }
            };
            self.waiting_count.set(self.waiting.len() as i64);
            if self.waiting.is_empty() {
                (retries, retry_at, self.is_troubled) = (RETRIES, None, false);
            } else {
                retry_at.get_or_insert_with(|| Instant::now() + retries.delay());
            }
            for event in events {
                if inputs.send(Input::Features(event)).await.is_err() {
                    return;
                }
            }
        }
    }

    async fn complete(&mut self, mut event: Event<NodeFeatureObject>) -> Event<NodeFeatureObject> {
        let may_fetch = !self.is_troubled || matches!(event, Event::Listed(_));
        let objects = match &mut event {
            Event::Listed(objects) => {
                self.waiting.clear();
                &mut objects[..]
            }
            Event::Applied(object) => std::slice::from_mut(object),
            Event::Deleted(object) => {
                self.waiting.remove(&key(object));
                &mut []
            }
            _ => &mut [],
        };
        if may_fetch {
            self.resolve(objects).await;
        }
        for object in objects {
            match object.missing_set() {
                Some(_) => self.waiting.insert(key(object), object.clone()),
                None => self.waiting.remove(&key(object)),
            };
            if object.form == Form::PlainForNow {
                self.sign_wanted.notify_one();
            }
        }
        event
    }

    async fn resolve(&mut self, objects: &mut [NodeFeatureObject]) {
        self.is_troubled = self.client.resolve(objects, &self.pool).await.is_err();
    }

    /// Gives the objects that no longer wait.
    async fn retry(&mut self) -> Vec<NodeFeatureObject> {
        let set_of = |object: &NodeFeatureObject| object.missing_set().map(|set| set.id);
        let missing = BTreeSet::from_iter(self.waiting.values().map(set_of));
        let chosen = fastrand::choose_multiple(missing, MOST_RETRIED);
        let taken = self.waiting.extract_if(.., |_, object| chosen.contains(&set_of(object)));
        let mut objects = Vec::from_iter(taken.map(|(_, object)| object));
        self.resolve(&mut objects).await;
        let still_waiting = objects.extract_if(.., |object| object.missing_set().is_some());
        self.waiting.extend(still_waiting.map(|object| (key(&object), object)));
        objects
    }
}

/// Leaves the sign when this master first writes, and again whenever a worker misses it.
///
/// While no worker wants it, a cluster without the CRD or the permission is asked only once.
pub(crate) async fn keep_sign(
    client: Client,
    namespace: String,
    mut is_writing: watch::Receiver<bool>,
    wanted: Arc<Notify>,
) {
    let (mut is_wanted, mut retries, mut outage) = (false, SIGN_RETRIES, Outage::default());
    // A standby says nothing, since the leader may be of an older release.
    while is_writing.wait_for(|is_writing| *is_writing).await.is_ok() {
        match leave_sign(&client, &namespace).await {
            Ok(()) => {
                outage.ended("workers may now publish the compact form");
                retries.reset();
                sleep(SIGN_PAUSE).await;
            }
            Err(error) if is_wanted || is_transient(&error) => {
                if is_wanted {
                    let message =
                        format!("workers have core.compactFeatures on, but the master {error}");
                    outage.failed_with(error.code(), message);
                }
                sleep(retries.delay_after(&error)).await;
                continue;
            }
            Err(error) => tracing::debug!("not offering the compact form: {error}"),
        }
        wanted.notified().await;
        is_wanted = true;
    }
}

/// The `get` also shows that this master may fetch sets.
async fn leave_sign(client: &Client, namespace: &str) -> Result<(), Error> {
    match client.get_meta(&NODE_FEATURE_SETS.within(namespace).named(SIGN)).await {
        Err(error) if error.is_not_found() => {}
        found => return found.map(drop),
    }
    match client.create_set(namespace, SIGN, String::new()).await {
        Err(error) if error.is_conflict() => Ok(()),
        created => created.map(drop),
    }
}

#[cfg(test)]
mod tests {
    use nfd_api::{Decoder, NodeFeatureDecoder};
    use nfd_policy::names::NODE_NAME;
    use serde_json::json;

    use super::*;
    use crate::testing::{Reply, scripted};

    const DAY: Duration = Duration::from_secs(24 * 3600);

    #[tokio::test(start_paused = true)]
    async fn a_refused_sign_is_tried_again_only_for_a_worker_that_wants_it() {
        for code in [403, 404] {
            let (client, requests) = scripted(move |_| Reply::refusal(code, "no"));
            let count = || requests.lock().unwrap().len();
            let (is_writing, wanted) = (watch::Sender::new(false), Arc::new(Notify::new()));
            tokio::spawn(keep_sign(client, "nfd".into(), is_writing.subscribe(), wanted.clone()));
            sleep(DAY).await;
            assert_eq!(count(), 0, "a standby leaves no sign");

            is_writing.send_replace(true);
            sleep(DAY).await;
            let once = count();
            assert_eq!(once, if code == 403 { 1 } else { 2 });
            wanted.notify_one();
            sleep(Duration::from_secs(10)).await;
            assert!(count() > 2 * once);
        }
    }

    fn object(number: usize) -> NodeFeatureObject {
        let sets = json!({"flags/a.b": format!("{number:032x}"), "flags/a.c": "f".repeat(32)});
        let metadata =
            json!({"namespace": "nfd", "name": number.to_string(), "labels": {NODE_NAME: "n"}});
        let spec = json!({"features": {"attributes": {"nfd.shared": {"elements": sets}}}});
        let json = json!({"metadata": metadata, "spec": spec}).to_string();
        NodeFeatureDecoder::default().decode_json(json.as_bytes()).unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn while_sets_are_out_of_reach_neither_a_list_nor_a_change_waits_for_each() {
        let (client, requests) = scripted(|_| Reply::refusal(503, "no"));
        let count = || requests.lock().unwrap().len();
        let mut resolver =
            Resolver::new(&client, Pool::default(), Gauge::default(), Arc::default());
        resolver.complete(Event::Listed((0..500).map(object).collect())).await;
        let for_the_list = count();
        assert!((8..=16).contains(&for_the_list), "{for_the_list}");
        resolver.complete(Event::Applied(object(500))).await;
        assert_eq!((count(), resolver.waiting.len()), (for_the_list, 501));
    }

    #[tokio::test(start_paused = true)]
    async fn missing_sets_are_asked_for_at_a_bounded_rate_and_only_while_they_are_needed() {
        let (client, requests) = scripted(|_| Reply::refusal(404, "no"));
        let count = || requests.lock().unwrap().len();
        let ((events, watched), (sender, mut inputs)) = (mpsc::channel(1), mpsc::channel(1));
        let waiting = Gauge::default();
        let resolver = Resolver::new(&client, Pool::default(), waiting.clone(), Arc::default());
        tokio::spawn(resolver.run(watched, sender));

        events.send(Event::Listed((0..500).map(object).collect())).await.unwrap();
        let Some(Input::Features(Event::Listed(objects))) = inputs.recv().await else { panic!() };
        assert!(objects.iter().all(NodeFeatureObject::lacks_sets));
        assert_eq!((count(), waiting.get()), (500, 500));
        sleep(Duration::from_secs(60)).await;
        assert!((5..=17).contains(&((count() - 500) / MOST_RETRIED)), "{}", count());
        assert!(inputs.is_empty(), "a retry that fails is no news");

        events.send(Event::Listed(vec![object(1)])).await.unwrap();
        inputs.recv().await;
        events.send(Event::Deleted(object(1))).await.unwrap();
        inputs.recv().await;
        let before = count();
        sleep(DAY).await;
        assert_eq!((count(), waiting.get()), (before, 0));
    }
}
