//! When statuses are written, on a paused clock.

use tokio::time::sleep;

use super::*;
use crate::testing::{Reply, Request, Requests, scripted};

const NO_PERMISSION: &str = r#"User "nfd" cannot patch resource "nodefeaturerules/status""#;

struct Rig {
    overviews: watch::Sender<Arc<Overview>>,
    requests: Requests,
}

impl Rig {
    fn start(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let (client, requests) = scripted(script);
        let gate = Gate { term: None, config: watch::channel(Arc::default()).1 };
        let overviews = watch::Sender::default();
        tokio::spawn(write_statuses(client, gate, overviews.subscribe()));
        Self { overviews, requests }
    }

    /// Shows the rule objects `a` and `b` at a generation and without a status, for so many seconds.
    async fn show(&self, generation: i64, seconds: u64) {
        let view = |name: &str| ObjectView {
            target: Target {
                kind: "NodeFeatureRule",
                namespace: String::new(),
                name: name.into(),
                uid: name.into(),
            },
            generation,
            stored: RuleStatus::default(),
            next: RuleStatus::default(),
            nodes: Vec::new(),
            problems: Vec::new(),
        };
        let rules = vec![view("a"), view("b")];
        self.overviews.send_replace(Arc::new(Overview { rules, ..Overview::default() }));
        sleep(Duration::from_secs(seconds)).await;
    }

    /// The seconds in which an object's status was sent.
    fn times(&self, name: &str) -> Vec<u64> {
        let requests = self.requests.lock().unwrap();
        let own = requests.iter().filter(|one| one.path.ends_with(&format!("/{name}/status")));
        own.map(|request| request.time.as_secs()).collect()
    }
}

fn written() -> Reply {
    Reply::written_after(Duration::ZERO)
}

#[tokio::test(start_paused = true)]
async fn one_refused_status_holds_up_no_other() {
    for (code, message) in [(403, "denied by a policy"), (403, NO_PERMISSION), (422, ""), (500, "")]
    {
        let rig = Rig::start(move |request| match request.path.contains("/a/") {
            true => Reply::refusal(code, message),
            false => written(),
        });
        for generation in 1..=30 {
            rig.show(generation, 1).await;
        }
        assert_eq!(rig.times("b"), Vec::from_iter(0..30), "{code} {message}");
        assert!(rig.times("a").len() <= 5, "{code} {message}: {:?}", rig.times("a"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_status_is_written_within_a_minute_of_being_allowed() {
    let rig = Rig::start(|request| match request.time.as_secs() {
        ..1000 => Reply::refusal(403, "denied by a policy"),
        _ => written(),
    });
    rig.show(1, 1061).await;
    let times = rig.times("a");
    assert!(times.len() < 45 && times.last() >= Some(&1000), "{times:?}");
}

#[tokio::test(start_paused = true)]
async fn a_permission_that_was_never_there_is_tried_every_ten_minutes() {
    let rig = Rig::start(|_| Reply::refusal(403, NO_PERMISSION));
    for generation in 1..=13 {
        rig.show(generation, 100).await;
    }
    assert_eq!(rig.times("a"), [0, 600, 1200]);
}

#[tokio::test(start_paused = true)]
async fn a_permission_that_is_missing_for_a_moment_costs_seconds() {
    let rig = Rig::start(|request| match request.time.as_secs() {
        10 => Reply::refusal(403, NO_PERMISSION),
        _ => written(),
    });
    rig.show(1, 10).await;
    rig.show(2, 10).await;
    assert!(matches!(rig.times("a")[..], [0, 10, 11 | 12]), "{:?}", rig.times("a"));
}

#[tokio::test(start_paused = true)]
async fn someone_elses_edit_is_put_right_once_a_minute() {
    let rig = Rig::start(|_| written());
    for _ in 0..20 {
        rig.show(1, 7).await;
    }
    assert_eq!(rig.times("a"), [0, 60, 120]);
}

#[tokio::test(start_paused = true)]
async fn a_group_whose_crd_drops_the_condition_is_written_only_for_its_members() {
    let rig = Rig::start(|_| written());
    let show = async |stored_member: &str, seconds| {
        let mut stored = GroupStatus::default();
        stored.nodes = vec![stored_member.into()];
        let (namespace, name, uid) = ("team".into(), "g".into(), "g".into());
        let groups = vec![ObjectView {
            target: Target { kind: "NodeFeatureGroup", namespace, name, uid },
            generation: 1,
            stored,
            next: GroupStatus::default(),
            nodes: vec!["n1".into()],
            problems: Vec::new(),
        }];
        rig.overviews.send_replace(Arc::new(Overview { groups, ..Overview::default() }));
        sleep(Duration::from_secs(seconds)).await;
    };
    for _ in 0..10 {
        show("n1", 1000).await;
    }
    show("someone-elses", 1).await;
    assert_eq!(rig.times("g"), [0, 10_000]);
}
