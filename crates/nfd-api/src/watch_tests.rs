//! The watcher's timing, on a paused clock.

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, StreamBody};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{Client, Event, Meta, MetaDecoder, NODES, Watcher};

#[derive(Clone, Copy, PartialEq)]
enum Mood {
    /// Watches end when they were asked to.
    Sound,
    /// Watches open, and then neither speak nor end.
    Silent,
    Away,
    Throttling,
}

/// An API server without Nodes, and how often it was asked for all of them.
struct Server {
    mood: Mood,
    version: u64,
    lists: usize,
}

struct Rig {
    server: Arc<Mutex<Server>>,
    watcher: Watcher<MetaDecoder<fn(Meta)>>,
}

impl Server {
    fn answer(
        &mut self,
        query: &str,
    ) -> io::Result<Response<impl BodyExt<Data = Bytes, Error = Infallible> + use<>>> {
        let parameter = |name| query.split('&').find_map(|one| one.strip_prefix(name));
        let mut response = Response::builder();
        let body = match (self.mood, parameter("timeoutSeconds=")) {
            (Mood::Away, _) => return Err(io::ErrorKind::ConnectionRefused.into()),
            (Mood::Throttling, _) => {
                response = response.status(429).header("Retry-After", "7");
                Full::from("{}").boxed_unsync()
            }
            (mood, Some(seconds)) => {
                let asked = Duration::from_secs(seconds.parse().unwrap());
                let end = sleep(if mood == Mood::Silent { Duration::MAX } else { asked });
                StreamBody::new(stream::unfold(end, async |end| {
                    end.await;
                    None
                }))
                .boxed_unsync()
            }
            (_, None) => {
                self.lists += usize::from(parameter("limit=") != Some("1"));
                let metadata = json!({"resourceVersion": self.version.to_string()});
                Full::from(json!({"metadata": metadata, "items": []}).to_string()).boxed_unsync()
            }
        };
        Ok(response.body(body).unwrap())
    }
}

impl Rig {
    async fn watching(mood: Mood) -> Self {
        let server = Arc::new(Mutex::new(Server { mood, version: 500, lists: 0 }));
        let shared = server.clone();
        let service = tower::service_fn(move |request: Request<_>| {
            std::future::ready(shared.lock().unwrap().answer(request.uri().query().unwrap()))
        });
        let client = Client::over(kube::Client::new(service, "default"));
        let mut rig = Self { server, watcher: Watcher::new(client, NODES, MetaDecoder(drop)) };
        assert_eq!([rig.next().await.0, rig.next().await.0], ["listed", "watching"]);
        rig
    }

    fn set(&self, mood: Mood, version: u64) {
        let mut server = self.server.lock().unwrap();
        (server.mood, server.version) = (mood, version);
    }

    /// The next event, and how many whole seconds it took.
    async fn next(&mut self) -> (String, u64) {
        let start = Instant::now();
        let event = match self.watcher.next().await {
            Event::Listed(_) => "listed".into(),
            Event::Watching => "watching".into(),
            Event::Interrupted(error) => error.to_string(),
            other => panic!("{other:?}"),
        };
        (event, start.elapsed().as_secs())
    }

    async fn expect(&mut self, event: &str, seconds: u64) {
        assert_eq!(self.next().await, (event.into(), seconds));
    }
}

#[tokio::test(start_paused = true)]
async fn a_quiet_watch_is_renewed_without_a_list_or_an_interruption() {
    let mut rig = Rig::watching(Mood::Sound).await;
    for version in [500, 500, 900] {
        rig.set(Mood::Sound, version);
        rig.expect("watching", 40).await;
    }
    assert_eq!(rig.server.lock().unwrap().lists, 1);
}

#[tokio::test(start_paused = true)]
async fn a_silent_watch_is_an_interruption_and_resumes_within_a_minute() {
    let mut rig = Rig::watching(Mood::Silent).await;
    rig.expect("cannot watch nodes: no answer within 45s", 45).await;
    rig.expect("watching", 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_version_that_the_server_has_not_reached_is_not_resumed_from() {
    let mut rig = Rig::watching(Mood::Sound).await;
    rig.set(Mood::Sound, 499);
    let cause = "the API server is back at version 499 from 500, as after a restore of etcd";
    rig.expect(&format!("cannot watch nodes: {cause}"), 40).await;
    rig.expect("listed", 0).await;
    rig.expect("watching", 0).await;
    rig.expect("watching", 40).await;
}

#[tokio::test(start_paused = true)]
async fn a_server_that_was_away_is_listed_again_whatever_its_version() {
    let mut rig = Rig::watching(Mood::Sound).await;
    rig.set(Mood::Away, 500);
    rig.expect("cannot list nodes: connection refused", 40).await;
    let mut waits = Vec::new();
    for _ in 0..20 {
        waits.push(rig.next().await.1);
    }
    assert!(waits[0] == 0 && waits[10..].iter().all(|wait| (5..=10).contains(wait)), "{waits:?}");

    // Restored, and since then written to more often than it had lost.
    rig.set(Mood::Sound, 900);
    assert_eq!(rig.next().await.0, "listed");
}

#[tokio::test(start_paused = true)]
async fn a_throttled_watcher_waits_as_told_and_does_not_list() {
    let mut rig = Rig::watching(Mood::Sound).await;
    rig.set(Mood::Throttling, 500);
    assert!(rig.next().await.0.contains("HTTP 429"));
    rig.set(Mood::Sound, 500);
    rig.expect("watching", 7).await;
}
