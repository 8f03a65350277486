//! The master's `Fleet` under random edits, reports and restarts, against what the guards promise.

#![expect(clippy::unwrap_used, reason = "this is a test")]

mod cluster;
mod newer_rules;
mod oracle;
mod scenarios;
mod world;

use std::time::Duration;

use fastrand::Rng;

use crate::cluster::Cluster;
use crate::oracle::{Oracle, Seen};
use crate::world::{Fault, GRACE, HEALTHY, Hardware, Object, Rules, WINDOW};

const SEEDS: u64 = 32;
const STEPS: usize = 75;

#[derive(Clone, Debug)]
enum Step {
    Apply(Rules),
    Delete(&'static str),
    /// Sets or takes off the annotations that release everything.
    Release(&'static str, bool),
    Reload {
        has_mistake: bool,
    },
    /// One node after another.
    Report(Vec<(String, Option<Hardware>)>),
    Join(Vec<String>),
    Leave(String),
    Restart,
    FailOver,
    Wait(Duration),
}

fn random_step(rng: &mut Rng, cluster: &Cluster, number: usize) -> Step {
    let mut names = Vec::from_iter(cluster.nodes.keys().cloned());
    rng.shuffle(&mut names);
    let mostly = |rng: &mut Rng| rng.u8(..4) > 0;
    match rng.u8(..30) {
        0..6 => {
            let faults = [Fault::Template, Fault::UnknownField, Fault::Unreadable];
            let fault = rng.choice(faults).filter(|_| !mostly(rng));
            let right_vendor = fault.is_some() || mostly(rng);
            Step::Apply(Rules::Gpu { value: rng.u8(..2), extra: mostly(rng), right_vendor, fault })
        }
        6..8 => Step::Apply(Rules::NoGpu { evicts: rng.bool() }),
        8..10 => Step::Apply(Rules::Health { right_nic: mostly(rng) }),
        10 => Step::Delete(if rng.bool() { "a" } else { "b" }),
        11 => Step::Release(if rng.bool() { "b" } else { "c" }, !mostly(rng)),
        12 => Step::Reload { has_mistake: !mostly(rng) },
        13..21 => {
            let (what, count) =
                (rng.u8(..12), if rng.bool() { names.len() } else { rng.usize(1..7) });
            let reports = names.into_iter().take(count).map(|name| {
                let old = cluster.nodes[&name].report.unwrap_or(HEALTHY);
                let new = match what {
                    0 | 1 => Some(Hardware { gpu: false, ..old }),
                    2 => Some(Hardware { nic: false, own: false, ..old }),
                    3 => Some(Hardware { sick: true, ..old }),
                    4 => Some(Hardware { nic: false, kernel: old.kernel + 1, ..old }),
                    5 => None,
                    _ => Some(Hardware { kernel: old.kernel, ..HEALTHY }),
                };
                (name, new)
            });
            Step::Report(reports.collect())
        }
        21 if names.len() < 20 => {
            Step::Join((0..rng.u8(1..6)).map(|index| format!("m{number}-{index}")).collect())
        }
        21 | 22 if names.len() > 12 => Step::Leave(names.remove(0)),
        23 | 24 => Step::Restart,
        25 => Step::FailOver,
        26 | 27 => Step::Wait(Duration::from_secs(rng.u64(10..400))),
        _ => Step::Wait(GRACE + WINDOW + Duration::from_secs(100)),
    }
}

fn take(step: &Step, cluster: &mut Cluster, oracle: &mut Oracle) {
    match step {
        Step::Apply(rules) => cluster.apply(*rules),
        Step::Delete(name) => cluster.delete_object(name),
        Step::Release(name, releases) => {
            if let Some(object) = cluster.objects.get(name).cloned() {
                cluster.put_object(Object { releases: *releases, ..object });
            }
        }
        Step::Reload { has_mistake } => cluster.reload(*has_mistake),
        Step::Report(reports) => {
            for (name, report) in reports {
                cluster.report(name, *report);
                cluster.wait(Duration::from_millis(200));
                oracle.follow(cluster, step);
            }
        }
        Step::Join(names) => names.iter().for_each(|name| cluster.join(name)),
        Step::Leave(name) => cluster.delete_node(name),
        Step::Restart => cluster.restart(),
        Step::FailOver => cluster.fail_over(),
        Step::Wait(time) => {
            for _ in 0..10 {
                cluster.wait(*time / 10);
                oracle.follow(cluster, step);
            }
        }
    }
    cluster.settle();
}

/// Says how a run came to fail.
struct Trail(u64, Vec<Step>);

impl Drop for Trail {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let last = self.1.iter().enumerate().skip(self.1.len().saturating_sub(12));
            last.for_each(|(number, step)| println!("seed {}, step {number}: {step:?}", self.0));
        }
    }
}

fn run(seed: u64, seen: &mut Seen) {
    let (mut rng, mut cluster) = (Rng::with_seed(seed), Cluster::started(|_| ()));
    let (mut oracle, mut trail) = (Oracle::new(&cluster), Trail(seed, Vec::new()));
    for number in 0..STEPS {
        let step = random_step(&mut rng, &cluster, number);
        trail.1.push(step.clone());
        oracle.expect(&cluster, &step);
        take(&step, &mut cluster, &mut oracle);
        oracle.check(&cluster, &step, &mut rng, seen);
    }
}

#[test]
fn no_sequence_of_mistakes_gets_past_the_guards_or_surprises_the_tools() {
    let mut seen = Seen::default();
    (0..SEEDS).for_each(|seed| run(seed, &mut seen));
    let Seen { held_losses, held_evictions, fallbacks, recoveries, predictions } = seen;
    let counts = [held_losses, held_evictions, fallbacks, recoveries, predictions];
    assert!(counts.iter().all(|count| *count >= 50), "the runs are too tame: {seen:?}");
}
