//! What holds for any machine, tried on seeded ones.

use fastrand::Rng;
use nfd_hardware::{Summary, Totals, differences, other_differences};

use crate::NOTHING;
use crate::machine::Machine;
use crate::news::told;
use crate::outliers::found;

const SEEDS: std::ops::Range<u64> = 0..200;
const ODD_VALUES: [&str; 10] =
    ["", "0", "-1", "true", "é", "0é", "[", "] [", "18446744073709551615", "none"];

/// Up to 20 cards of three models, and up to six disks of two.
fn server(rng: &mut Rng) -> Machine {
    let mut machine = Machine::default();
    for bus in 0..rng.usize(1..=20) {
        let ids = ["0302, device=2330", "0302, device=20b5", "0200, device=1021"][rng.usize(..3)];
        machine = machine.with("pci.device", &format!("address={bus}, vendor=10de, class={ids}"));
    }
    for letter in ('a'..='f').take(rng.usize(1..=6)) {
        let size = rng.u64(1..=2) << 40;
        machine = machine.with("storage.block", &format!("name=sd{letter}, size_bytes={size}"));
    }
    machine
}

/// Gives the devices each other's addresses, in another order.
fn renumbered(mut machine: Machine, rng: &mut Rng) -> Machine {
    for (feature, key) in [("pci.device", "address"), ("storage.block", "name")] {
        let devices = machine.0.entry(feature.into()).or_default();
        let places = Vec::from_iter(devices.iter().map(|device| device[key].clone()));
        rng.shuffle(devices);
        for (device, place) in devices.iter_mut().zip(places) {
            device.insert(key.into(), place);
        }
    }
    machine
}

/// The trainer with some values spoiled, and some attributes, devices and features missing.
fn mangled(rng: &mut Rng) -> Machine {
    let mut machine = Machine::trainer();
    machine.0.retain(|_, _| rng.u8(..10) > 0);
    for records in machine.0.values_mut() {
        records.retain(|_| rng.u8(..10) > 0);
        for record in records {
            record.retain(|_, _| rng.u8(..10) > 0);
            for value in record.values_mut() {
                if rng.u8(..6) == 0 {
                    *value = ODD_VALUES[rng.usize(..ODD_VALUES.len())].into();
                }
            }
        }
    }
    machine
}

#[test]
fn just_as_many_devices_are_lost_as_were_pulled_however_the_rest_are_numbered() {
    for seed in SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let before = server(rng);
        let mut after = before.clone();
        after.0.values_mut().for_each(|devices| devices.retain(|_| rng.u8(..5) > 0));
        let count = |machine: &Machine| machine.0.values().flatten().count();
        let pulled = count(&before) - count(&after);

        let news = told([before, renumbered(after, rng)]);
        assert_eq!(news.len(), pulled, "seed {seed}: {news:?}");
        assert!(news.iter().all(|one| one.starts_with("DeviceLost")), "seed {seed}: {news:?}");
    }
}

#[test]
fn a_report_that_only_says_less_is_no_news() {
    let trainer = Machine::trainer();
    let optional = "address device_name driver firmware hidden link_degraded link_width model \
                    operstate pci_address size_bytes speed state transport virtual virtual_function";
    let names = trainer.0.keys().map(String::as_str).chain(optional.split_whitespace());
    let names = Vec::from_iter(names);
    for seed in SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let mut report = || {
            let unknown = Vec::from_iter(names.iter().copied().filter(|_| rng.u8(..4) == 0));
            trainer.clone().lacking(&unknown.join(" "))
        };
        assert_eq!(told([report(), report(), report(), report()]), NOTHING, "seed {seed}");
    }
}

#[test]
fn among_twins_just_those_that_lack_a_device_are_found() {
    for seed in SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let (model, size) = (server(rng), rng.usize(3..12));
        let mut pool = Vec::from_iter((0..size).map(|_| renumbered(model.clone(), rng)));
        let short = rng.usize(..size.div_ceil(2));
        for machine in &mut pool[..short] {
            let feature = ["pci.device", "storage.block"][rng.usize(..2)];
            machine.0.entry(feature.into()).or_default().pop();
        }
        let mut odd = Vec::from_iter(found(pool).into_iter().flat_map(|outlier| outlier.nodes));
        odd.sort();
        assert_eq!(odd, Vec::from_iter((0..short).map(|at| at.to_string())), "seed {seed}");
    }
}

#[test]
fn spoiled_reports_equal_themselves_and_differ_alike_in_both_directions() {
    for seed in SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let machines = [mangled(rng), mangled(rng), mangled(rng)];
        let [a, b, _] = machines.each_ref().map(Machine::features);
        for compare in [differences, other_differences] {
            assert_eq!(compare(&a, &a), [], "seed {seed}");
            assert_eq!(compare(&a, &b).len(), compare(&b, &a).len(), "seed {seed}");
        }
        assert_eq!(Totals::of(&[Summary::of(&a), Summary::of(&b)]).nodes, 2);
        let repeated = machines.iter().flat_map(|one| [one.clone(), one.clone()]);
        assert_eq!(told(repeated), told(machines.clone()), "seed {seed}");
        assert!(found(machines).iter().all(|odd| 2 * odd.usual_count > odd.node_count));
    }
}
