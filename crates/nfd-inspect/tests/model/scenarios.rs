//! Single stories on the same moved clock, for what chance would seldom hit or the oracle allows.

use std::time::Duration;

use nfd_inspect::{HeldChange, State, Withheld};
use nfd_policy::LossDelay;

use crate::cluster::Cluster;
use crate::world::{Fault, GPU, GRACE, HEALTHY, Hardware, Object, Rules, WINDOW};

const WRONG_VENDOR: Rules = Rules::Gpu { value: 0, extra: true, right_vendor: false, fault: None };
const SICK: Hardware = Hardware { sick: true, ..HEALTHY };
const MINUTE: Duration = Duration::from_secs(60);

impl Cluster {
    pub fn having(&self, name: &str) -> usize {
        let name = format!("a.io/{name}");
        self.nodes.values().filter(|node| node.items.keys().any(|key| key.1 == name)).count()
    }

    fn gpu_and_cpu_only(&self) -> (usize, usize) {
        (self.having("gpu"), self.having("cpu-only"))
    }

    fn evicted(&self) -> usize {
        self.having("sick:NoExecute") + self.having("no-gpu:NoExecute")
    }

    /// The reason and the message of an object's Ready condition.
    pub fn ready(&self, object: &str) -> String {
        let ready = &self.objects[object].status.conditions[0];
        format!("{}: {}", ready.reason, ready.message)
    }

    pub fn edit(&mut self, rules: Rules) {
        self.apply(rules);
        self.settle();
    }

    /// Changes the reports of the nodes whose names start so, one every ten seconds.
    pub fn roll_out(&mut self, start: &str, change: impl Fn(Hardware) -> Option<Hardware>) {
        for (name, node) in self.nodes.clone().into_iter().filter(|one| one.0.starts_with(start)) {
            self.report(&name, change(node.report.unwrap_or(HEALTHY)));
            self.wait(MINUTE / 6);
        }
        self.settle();
    }

    fn scale_up(&mut self, count: usize, hardware: Hardware) {
        (0..count).for_each(|index| self.join(&format!("m{index}")));
        self.settle();
        self.roll_out("m", |_| Some(hardware));
    }
}

#[test]
fn a_broken_rule_falls_back_on_new_nodes_and_under_every_master() {
    for fault in [Fault::Template, Fault::UnknownField, Fault::Unreadable] {
        let mut cluster = Cluster::started(|_| ());
        let writes = cluster.writes;
        let broken = Rules::Gpu { value: 1, extra: false, right_vendor: true, fault: Some(fault) };
        cluster.edit(broken);
        for interrupt in [Cluster::restart, Cluster::fail_over, |all: &mut Cluster| {
            let rules = all.objects["a"].rules;
            all.delete_object("a");
            all.wait(Duration::from_secs(4));
            all.apply(rules);
        }] {
            interrupt(&mut cluster);
            cluster.settle();
            cluster.wait(2 * WINDOW);
        }
        assert_eq!(cluster.writes, writes, "{fault:?}");
        assert!(cluster.ready("a").contains("generation 1"), "{}", cluster.ready("a"));

        cluster.scale_up(1, HEALTHY);
        assert_eq!(cluster.nodes["m0"].items, cluster.nodes["n2"].items, "{fault:?}");
        let items = cluster.inspected().explain("m0", Some("a.io/gpu")).unwrap().items;
        assert_eq!(items[0].state, State::Set, "{fault:?}");
    }
}

#[test]
fn a_rule_that_never_worked_gives_nothing() {
    let mut cluster = Cluster::started(|_| ());
    cluster.delete_object("a");
    cluster.settle();
    cluster.edit(Rules::Gpu {
        value: 0,
        extra: true,
        right_vendor: true,
        fault: Some(Fault::Template),
    });
    assert_eq!(cluster.gpu_and_cpu_only(), (0, 14));
}

#[test]
fn a_mass_loss_waits_out_its_delay_across_restarts_and_the_recovery_does_not() {
    let mut cluster = Cluster::started(|_| ());
    let writes = cluster.writes;
    cluster.edit(WRONG_VENDOR);
    for interrupt in [Cluster::restart, Cluster::fail_over, Cluster::restart] {
        cluster.wait(3 * MINUTE);
        interrupt(&mut cluster);
        cluster.settle();
    }
    assert_eq!((cluster.writes, cluster.gpu_and_cpu_only()), (writes, (12, 2)));
    let explanation = cluster.inspected().explain("n2", Some("a.io/gpus")).unwrap();
    assert!(matches!(
        explanation.items[0].state,
        State::Withheld { reason: Withheld::LossHeld, .. }
    ));
    assert_eq!(explanation.held_losses[0].change, HeldChange::Edit { in_force: 1 });
    assert!(cluster.ready("a").ends_with(explanation.held_losses[0].remedy()));

    cluster.wait(MINUTE);
    assert_eq!((cluster.writes, cluster.gpu_and_cpu_only()), (writes + 12, (0, 14)));
    cluster.edit(GPU);
    assert_eq!(cluster.gpu_and_cpu_only(), (12, 2));
}

#[test]
fn undoing_the_cause_costs_no_write_and_a_second_mistake_waits_anew() {
    let mut cluster = Cluster::started(|_| ());
    let writes = cluster.writes;
    for _ in 0..2 {
        cluster.apply(WRONG_VENDOR);
        cluster.reload(true);
        cluster.settle();
        cluster.wait(9 * MINUTE);
        assert!(["a", "c"].iter().all(|name| cluster.ready(name).starts_with("LossHeld")));
        cluster.reload(false);
        cluster.edit(GPU);
    }
    assert_eq!((cluster.writes, cluster.ready("a")), (writes, "Evaluated: ".into()));
}

#[test]
fn a_held_edit_stops_neither_another_edit_nor_what_it_takes_out_by_name() {
    let mut cluster = Cluster::started(|_| ());
    cluster.apply(Rules::Gpu { value: 0, extra: false, right_vendor: false, fault: None });
    cluster.edit(Rules::NoGpu { evicts: true });
    assert_eq!((cluster.having("gpu"), cluster.having("extra"), cluster.evicted()), (12, 0, 2));
    cluster.delete_object("a");
    cluster.settle();
    assert_eq!(cluster.gpu_and_cpu_only(), (0, 14));
}

#[test]
fn never_waits_for_a_release_and_zero_waits_for_nothing() {
    let mut cluster = Cluster::started(|config| config.guards.loss_delay = LossDelay::Never);
    cluster.edit(WRONG_VENDOR);
    cluster.wait(100 * WINDOW);
    assert_eq!(cluster.having("gpu"), 12);
    cluster.put_object(Object { releases: true, ..cluster.objects["c"].clone() });
    cluster.work();
    assert_eq!(cluster.having("gpu"), 0);

    let mut cluster =
        Cluster::started(|one| one.guards.loss_delay = LossDelay::For(nfd_yaml::Duration::ZERO));
    cluster.edit(WRONG_VENDOR);
    assert_eq!(cluster.having("gpu"), 0);
}

#[test]
fn a_slow_rollout_is_stopped_half_way_even_by_the_next_master() {
    let mut cluster = Cluster::started(|_| ());
    cluster.roll_out("n1", |old| Some(Hardware { own: false, ..old }));
    cluster.restart();
    cluster.settle();
    cluster.roll_out("n", |old| Some(Hardware { own: false, ..old }));
    cluster.restart();
    cluster.settle();
    assert_eq!(cluster.having("own"), 7);
    cluster.wait(WINDOW);
    assert_eq!(cluster.having("own"), 0);
}

#[test]
fn a_new_kernel_and_a_gift_taken_back_are_no_loss() {
    let mut cluster = Cluster::started(|_| ());
    cluster.roll_out("n", |old| Some(Hardware { nic: false, kernel: 1, ..old }));
    assert_eq!(cluster.having("nic"), 0);
    for (pause, left) in [(MINUTE, 0), (WINDOW, 7)] {
        cluster.roll_out("n", |old| Some(Hardware { nic: true, ..old }));
        cluster.wait(pause);
        cluster.roll_out("n", |old| Some(Hardware { nic: false, ..old }));
        assert_eq!(cluster.having("nic"), left);
    }
}

#[test]
fn turning_taints_off_waits_for_no_held_config() {
    let mut cluster = Cluster::started(|_| ());
    cluster.roll_out("n1", |_| Some(SICK));
    assert_eq!(cluster.evicted(), 5);
    cluster.adjust_config = |config| config.enable_taints = false;
    cluster.reload(true);
    cluster.work();
    assert_eq!((cluster.evicted(), cluster.having("nic")), (0, 14));
}

#[test]
fn vanished_workers_evict_at_most_half_however_long_it_lasts() {
    let mut cluster = Cluster::started(|_| ());
    cluster.roll_out("n", |_| Some(HEALTHY));
    cluster.edit(Rules::NoGpu { evicts: true });
    cluster.wait(2 * WINDOW);
    cluster.roll_out("n", |_| None);
    for round in 0..60 {
        cluster.wait(MINUTE);
        if round % 20 == 9 {
            cluster.restart();
            cluster.settle();
        }
        assert!(cluster.evicted() <= 7, "{} after {round} minutes", cluster.evicted());
    }
    assert!(cluster.evicted() > 0 && cluster.ready("b").starts_with("EvictionHeld"));
    cluster.roll_out("n", |_| Some(HEALTHY));
    assert_eq!((cluster.evicted(), cluster.gpu_and_cpu_only()), (0, (14, 0)));
}

#[test]
fn evictions_count_within_the_window_and_across_a_restart() {
    for (pause, evicted) in [(MINUTE, 7), (WINDOW + 2 * MINUTE, 12)] {
        let mut cluster = Cluster::started(|_| ());
        cluster.roll_out("n1", |_| Some(SICK));
        cluster.wait(pause);
        cluster.restart();
        cluster.settle();
        cluster.roll_out("n", |old| Some(Hardware { sick: true, ..old }));
        assert_eq!(cluster.evicted(), evicted);
    }
}

#[test]
fn a_scale_up_is_never_held_and_is_not_judged_before_it_reports() {
    let mut cluster = Cluster::started(|_| ());
    cluster.edit(Rules::NoGpu { evicts: true });
    cluster.scale_up(30, Hardware { gpu: false, ..HEALTHY });
    assert_eq!(cluster.evicted(), 32);

    cluster.join("silent");
    cluster.wait(GRACE - MINUTE);
    let items = cluster.inspected().explain("silent", Some("a.io/cpu-only")).unwrap().items;
    assert!(matches!(items[0].state, State::Withheld { reason: Withheld::Unheard, .. }));
    assert!(cluster.nodes["silent"].items.is_empty());
    cluster.wait(MINUTE);
    assert_eq!(cluster.having("cpu-only"), 33);
}

#[test]
fn a_pool_is_judged_by_itself() {
    let mut cluster = Cluster::started(|config| config.guards.pool_labels = vec!["initial".into()]);
    cluster.scale_up(8, HEALTHY);
    cluster.wait(2 * WINDOW);
    cluster.roll_out("m", |_| Some(Hardware { nic: false, ..HEALTHY }));
    assert_eq!(cluster.having("nic"), 14 + 3);
    assert!(
        cluster.ready("c").contains("8 of 8 nodes in the pool initial=m"),
        "{}",
        cluster.ready("c")
    );

    cluster.roll_out("m", |_| Some(SICK));
    cluster.roll_out("n9", |_| Some(SICK));
    assert_eq!(cluster.evicted(), 4 + 1);
}

#[test]
fn a_rollback_costs_the_held_nodes_no_write() {
    let mut cluster = Cluster::started(|_| ());
    let writes = cluster.writes;
    cluster.roll_out("n", |old| Some(Hardware { nic: false, ..old }));
    cluster.roll_out("n", |old| Some(Hardware { nic: true, ..old }));
    assert_eq!((cluster.writes, cluster.having("nic")), (writes + 2 * 7, 14));
}

#[test]
fn a_held_edit_outlives_a_start_without_features() {
    let mut cluster = Cluster::started(|_| ());
    let (writes, reports) = (cluster.writes, cluster.nodes.clone());
    cluster.edit(WRONG_VENDOR);
    cluster.nodes.values_mut().for_each(|node| node.report = None);
    cluster.restart();
    cluster.settle();
    for (name, node) in reports {
        cluster.report(&name, node.report);
        cluster.settle();
    }
    assert_eq!(cluster.writes, writes);
    assert!(cluster.ready("a").starts_with("LossHeld"));
}

#[test]
fn nodes_that_are_kept_as_found_stop_no_other_taint_and_no_removal_by_name() {
    let mut cluster = Cluster::started(|_| ());
    cluster.roll_out("n", |old| Some(Hardware { gpu: false, ..old }));
    cluster.edit(Rules::NoGpu { evicts: true });
    cluster.restart();
    cluster.settle();
    cluster.roll_out("n0", |old| Some(Hardware { sick: true, ..old }));
    assert_eq!((cluster.evicted(), cluster.having("gpu")), (1, 6));
    cluster.delete_object("a");
    cluster.settle();
    assert_eq!(cluster.having("gpu"), 0);
}

#[test]
fn a_rule_object_that_went_with_its_crd_is_not_removed_by_name() {
    let mut cluster = Cluster::started(|_| ());
    cluster.crd_is_going = true;
    cluster.delete_object("a");
    cluster.settle();
    cluster.crd_is_going = false;
    cluster.settle();
    assert_eq!(cluster.gpu_and_cpu_only(), (12, 2));
    cluster.wait(WINDOW);
    assert_eq!(cluster.gpu_and_cpu_only(), (0, 14));
}
