//! A device whose files never answer.

use super::*;

const CARD: &str = "sys/class/net/eth0";
const ERRORS: &str = r#"nfd_worker_source_errors_total{source="network"}"#;

impl Machine {
    /// A worker on which `hang.c` acts.
    fn hanging_worker(&self) -> Launch<'_> {
        let source = self.root.write("hang.c", include_str!("hang.c"));
        let library = source.with_extension("so");
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-o"]).args([&library, &source]);
        assert!(compiler.status().unwrap().success());
        self.worker().env("LD_PRELOAD", library)
    }

    fn set_card(&self, speed: &str, mtu: &str) {
        self.root.write(&format!("{CARD}/device/vendor"), "");
        self.root.write(&format!("{CARD}/speed"), speed);
        self.root.write(&format!("{CARD}/mtu"), mtu);
    }

    fn card(&self) -> String {
        let object = self.object();
        let cards = &object["spec"]["features"]["instances"]["network.device"]["elements"];
        ["speed", "mtu"].map(|name| text(&cards[0]["attributes"][name]).to_owned()).join(" ")
    }
}

fn has_open(worker: &Daemon, file: &Path) -> bool {
    let file = file.canonicalize().unwrap();
    let mut descriptors = fs::read_dir(format!("/proc/{}/fd", worker.id())).unwrap().flatten();
    descriptors.any(|one| fs::read_link(one.path()).is_ok_and(|target| target == file))
}

#[test]
fn a_read_that_hangs_keeps_its_value_and_stops_nothing_else() {
    let machine = Machine::new("core: {sleepInterval: 1s, removalDelay: 0s}");
    machine.set_card("1000", "1500");
    let worker = machine.hanging_worker().start();
    assert_eq!(machine.card(), "1000 1500");

    let marker = machine.root.write(&format!("{CARD}/speed.hangs"), "");
    until("the read has been given up", || worker.metric(ERRORS) > Some(0.0));
    machine.set_card("25000", "9000");
    until_eq(|| machine.card(), "1000 9000");
    machine.settle("other-sources-go-on");
    assert_eq!(worker.log().matches("eth0/speed: the read hangs").count(), 1);
    assert!(worker.terminate().success());

    let _restarted = machine.hanging_worker().start();
    assert_eq!(machine.card(), "1000 9000");
    fs::remove_file(marker).unwrap();
    until_eq(|| machine.card(), "25000 9000");
}

#[test]
fn probes_are_answered_while_the_worker_waits_for_a_read() {
    let machine = Machine::new(EVENTS_ONLY);
    // The worker waits for a rule file without end, so no probe gets by in between.
    machine.write("custom.d/rules", "- labels: {late: '1'}");
    let marker = machine.write("custom.d/rules.hangs", "");
    let worker = machine.hanging_worker().spawn();
    until("it is alive", || worker.page("/healthz").is_some());
    until("it is reading the file", || has_open(&worker, &machine.path("custom.d/rules")));
    stays("it is not ready", || !worker.is_ready() && worker.page("/healthz").is_some());
    fs::remove_file(marker).unwrap();
    until_eq(|| machine.label("late"), "1");
}
