//! The election's timing, on a paused clock, with the default 15, 10 and 2 seconds.

use std::sync::Mutex;

use http::Method;
use nfd_api::Decoder;
use nfd_patcher::{NodeDecoder, Options, plan};
use nfd_policy::Wanted;
use nfd_rules::{Effect, Taint};
use serde_json::{Value, json};
use tokio::time::sleep_until;

use super::*;
use crate::testing::{Reply, Request, scripted};

const NEVER: Duration = Duration::from_secs(3600);

/// The Lease as an API server keeps it.
#[derive(Clone, Default)]
struct Store(Arc<Mutex<(u64, Value)>>);

impl Store {
    fn answer(&self, request: &Request) -> Reply {
        let (version, lease) = &mut *self.0.lock().unwrap();
        let precondition = &request.body["metadata"]["resourceVersion"];
        match request.method {
            Method::GET if lease.is_null() => return Reply::refusal(404, "not found"),
            Method::GET => {}
            _ if *precondition != lease["metadata"]["resourceVersion"] => {
                return Reply::refusal(409, "conflict");
            }
            _ => {
                *version += 1;
                lease.clone_from(&request.body);
                lease["metadata"]["resourceVersion"] = version.to_string().into();
            }
        }
        Reply::ok(lease.clone())
    }
}

struct Replica {
    gate: Gate,
    prospects: watch::Receiver<Prospect>,
    stop: CancellationToken,
}

impl Replica {
    /// Its requests get no answer while `is_cut_off` holds for the second in which they are sent.
    fn start(store: &Store, is_cut_off: fn(u64) -> bool) -> Self {
        let store = store.clone();
        let (client, _) = scripted(move |request| match is_cut_off(request.time.as_secs()) {
            true => Reply::written_after(NEVER),
            false => store.answer(request),
        });
        let config = watch::channel(Arc::default()).1;
        let elector = Elector::new(client, config.clone(), "host");
        let (gate, prospects) =
            (Gate { term: Some(elector.subscribe()), config }, elector.prospects());
        let stop = CancellationToken::new();
        tokio::spawn(elector.run(stop.clone()));
        Self { gate, prospects, stop }
    }

    fn state(&self) -> (bool, Prospect) {
        (self.gate.may_write(), *self.prospects.borrow())
    }
}

/// Waits until this many seconds after its making.
fn timeline() -> impl AsyncFn(f64) {
    let start = Instant::now();
    async move |seconds| sleep_until(start + Duration::from_secs_f64(seconds)).await
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_stops_writing_well_before_another_starts() {
    let (store, at) = (Store::default(), timeline());
    // Its last renewal is at 4, and the standby sees that at 4.5.
    let leader = Replica::start(&store, |second| second >= 5);
    at(0.5).await;
    let standby = Replica::start(&store, |_| false);
    for (time, of_leader, of_standby) in [
        (1.0, (true, Prospect::Good), (false, Prospect::Good)),
        (3.0, (true, Prospect::Good), (false, Prospect::Standby)),
        (13.9, (true, Prospect::CutOff), (false, Prospect::Good)),
        (14.1, (false, Prospect::CutOff), (false, Prospect::Good)),
        (19.4, (false, Prospect::CutOff), (false, Prospect::Good)),
        (19.6, (false, Prospect::CutOff), (true, Prospect::Good)),
    ] {
        at(time).await;
        assert_eq!((leader.state(), standby.state()), (of_leader, of_standby), "at {time}");
    }
}

#[tokio::test(start_paused = true)]
async fn one_renewal_that_hangs_does_not_cost_the_lead() {
    let (store, at) = (Store::default(), timeline());
    let leader = Replica::start(&store, |second| second == 2);
    for tenth in 1..300 {
        at(f64::from(tenth) / 10.0).await;
        assert!(leader.gate.may_write(), "after {tenth} tenths of a second");
    }
}

#[tokio::test(start_paused = true)]
async fn a_released_lease_is_taken_within_a_second() {
    let (store, at) = (Store::default(), timeline());
    let leader = Replica::start(&store, |_| false);
    at(0.5).await;
    let standby = Replica::start(&store, |_| false);
    at(60.6).await;
    assert_eq!((leader.gate.may_write(), standby.gate.may_write()), (true, false));
    leader.stop.cancel();
    at(61.6).await;
    assert_eq!((leader.gate.may_write(), standby.gate.may_write()), (false, true));
}

#[tokio::test(start_paused = true)]
async fn both_patches_of_a_plan_end_with_the_lease() {
    let (store, start, config) = (Store::default(), Instant::now(), Config::default());
    let leader = Replica::start(&store, |second| second > 0);
    sleep(Duration::from_secs(1)).await;

    let node = br#"{"metadata": {"name": "n", "resourceVersion": "1"}}"#;
    let node = NodeDecoder::new(&config, Default::default()).decode_json(node).unwrap();
    let mut wanted = Wanted::default();
    wanted.taints = vec![Taint::new("a.io/t", "", Effect::NoSchedule)];
    wanted.extended_resources = [("a.io/r", "1")].into_iter().collect();
    let (client, requests) = scripted(|request| {
        let is_first = request.body["status"] == json!(null);
        Reply::written_after(if is_first { Duration::from_secs(8) } else { NEVER })
    });
    let (plan, client) =
        (plan(&config, &node, &wanted, &Options::default()), leader.gate.limit(&client));

    assert!(plan.apply(&client, || leader.gate.may_write()).await.is_err());
    assert_eq!((requests.lock().unwrap().len(), start.elapsed().as_secs()), (2, 15));
    assert!(plan.apply(&client, || true).await.is_err());
    assert_eq!(requests.lock().unwrap().len(), 2);
}
