//! A leader and a standby at work on the world, on a clock that the test moves.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use nfd_api::Event;
use nfd_controller::{Fleet, Job, Settings};
use nfd_inspect::{MasterChoice, Objects};
use nfd_policy::Config;

use crate::world::{GPU, HEALTHY, Hardware, Items, Machine, Object, Rules, WINDOW, config};

pub struct Cluster {
    pub nodes: BTreeMap<String, Machine>,
    pub objects: BTreeMap<&'static str, Object>,
    pub config_has_mistake: bool,
    pub adjust_config: fn(&mut Config),
    pub crd_is_going: bool,
    pub elapsed: Duration,
    pub writes: usize,
    start: Instant,
    /// The leader first.
    masters: Vec<Fleet>,
}

impl Cluster {
    /// The nodes `n0` to `n13`, all but the first two with a GPU, and the three rule objects.
    pub fn started(adjust_config: fn(&mut Config)) -> Self {
        let (nodes, objects, masters) = Default::default();
        let (elapsed, start) = (Duration::ZERO, Instant::now());
        let mut cluster = Self {
            nodes,
            objects,
            config_has_mistake: false,
            crd_is_going: false,
            adjust_config,
            elapsed,
            writes: 0,
            start,
            masters,
        };
        for index in 0..14 {
            let name = format!("n{index}");
            cluster.join(&name);
            cluster.report(&name, Some(Hardware { gpu: index > 1, ..HEALTHY }));
        }
        for rules in [GPU, Rules::NoGpu { evicts: false }, Rules::Health { right_nic: true }] {
            cluster.apply(rules);
        }
        cluster.elapsed += 2 * WINDOW;
        cluster.restart();
        cluster.settle();
        cluster
    }

    fn config(&self) -> Config {
        let mut config = config(self.config_has_mistake);
        (self.adjust_config)(&mut config);
        config
    }

    pub fn apply(&mut self, rules: Rules) {
        let mut object = self.objects.get(rules.name()).cloned().unwrap_or(Object::new(rules));
        object.generation += i64::from(std::mem::replace(&mut object.rules, rules) != rules);
        self.put_object(object);
    }

    pub fn join(&mut self, name: &str) {
        let node = Machine {
            created: self.time(),
            version: 0,
            items: Items::new(),
            labels: BTreeMap::new(),
            report: None,
        };
        self.put_node(name, node);
    }

    pub fn time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000) + self.elapsed
    }

    fn now(&self) -> Instant {
        self.start + self.elapsed
    }

    fn listed(&self) -> Objects {
        let mut objects = Objects::default();
        objects.nodes = Some(self.nodes.iter().map(|(name, node)| node.decoded(name)).collect());
        let reports = self.nodes.iter().filter_map(|(name, node)| Some(node.report?.decoded(name)));
        objects.features = reports.collect();
        objects.rules = self.objects.values().map(Object::decoded).collect();
        objects.now = Some(self.time());
        objects
    }

    /// The cluster as `explain` and `diff` read it.
    pub fn inspected(&self) -> nfd_inspect::ClusterView {
        let mut master = MasterChoice::default().offline().unwrap();
        master.config = self.config();
        nfd_inspect::ClusterView::new(master, self.listed())
    }

    fn started_master(&self) -> Fleet {
        let mut settings = Settings::default();
        settings.leader_election = Some("master".into());
        let config = self.config().into();
        let (mut fleet, now) = (Fleet::new(config, &settings, Default::default()), self.now());
        fleet.set_clock(now, self.time());
        let Objects { nodes, features, rules, .. } = self.listed();
        fleet.on_nodes(Event::Listed(nodes.unwrap()), now);
        fleet.on_features(Event::Listed(features), now);
        fleet.on_rules(Event::Listed(rules), now);
        fleet.on_nodes(Event::Watching, now);
        fleet.on_features(Event::Watching, now);
        fleet.on_rules(Event::Watching, now);
        fleet
    }

    pub fn restart(&mut self) {
        self.masters = vec![self.started_master(), self.started_master()];
        self.tell_leader();
    }

    pub fn fail_over(&mut self) {
        self.masters.remove(0);
        self.masters.push(self.started_master());
        self.tell_leader();
    }

    fn tell_leader(&mut self) {
        let now = self.now();
        self.masters[0].set_leading(true, now);
    }

    fn tell(&mut self, tell: impl Fn(&mut Fleet, Instant)) {
        let now = self.now();
        self.masters.iter_mut().for_each(|master| tell(master, now));
    }

    pub fn reload(&mut self, has_mistake: bool) {
        self.config_has_mistake = has_mistake;
        let config = self.config();
        self.tell(|master, now| master.set_config(config.clone().into(), now));
    }

    pub fn put_object(&mut self, object: Object) {
        self.tell(|master, now| master.on_rules(Event::Applied(object.decoded()), now));
        self.objects.insert(object.rules.name(), object);
    }

    pub fn delete_object(&mut self, name: &str) {
        if let Some(object) = self.objects.remove(name) {
            self.tell(|master, now| master.on_rules(Event::Deleted(object.decoded()), now));
        }
    }

    pub fn put_node(&mut self, name: &str, mut node: Machine) {
        node.version += 1;
        self.tell(|master, now| master.on_nodes(Event::Applied(node.decoded(name)), now));
        self.nodes.insert(name.into(), node);
    }

    pub fn delete_node(&mut self, name: &str) {
        self.report(name, None);
        let node = self.nodes.remove(name).unwrap();
        self.tell(|master, now| master.on_nodes(Event::Deleted(node.decoded(name)), now));
    }

    pub fn report(&mut self, name: &str, report: Option<Hardware>) {
        let old = std::mem::replace(&mut self.nodes.get_mut(name).unwrap().report, report);
        self.tell(|master, now| match (report, old) {
            (Some(new), _) => master.on_features(Event::Applied(new.decoded(name)), now),
            (None, Some(old)) => master.on_features(Event::Deleted(old.decoded(name)), now),
            (None, None) => {}
        });
    }

    /// Does all that is due now.
    pub fn work(&mut self) {
        let now = self.now();
        for index in [0, 1, 0] {
            loop {
                while self.masters[index].advance(now) {}
                match self.masters[index].next_job(now) {
                    None => break,
                    Some(Job::ConfirmDeletion(name)) => {
                        let exists = self.crd_is_going || self.objects.contains_key(&*name);
                        self.masters[index].on_deletion_checked(&name, Ok(exists), now);
                    }
                    Some(Job::CheckPublishing) => {
                        self.masters[index].on_publishing_checked(Ok(true), now)
                    }
                    Some(Job::Write(write)) if index == 0 && !write.plan.changes.is_empty() => {
                        let mut node = self.nodes[&*write.node].clone();
                        for change in write.plan.changes.iter().cloned() {
                            let key = (change.kind, change.name);
                            node.items.remove(&key);
                            node.items.extend(change.after.map(|value| (key, value)));
                        }
                        let version = (node.version + 1).to_string();
                        self.masters[0].on_written(&write, Ok(Some(version)), now);
                        self.put_node(&write.node, node);
                        self.writes += 1;
                    }
                    Some(job) => panic!("master {index} has the job {job:?}"),
                }
            }
        }
        self.masters[1].statuses(now);
        for (name, status) in self.masters[0].statuses(now).unwrap_or_default() {
            let object = self.objects[name.as_str()].clone();
            if object.status != status {
                self.put_object(Object { status, ..object });
            }
        }
    }

    pub fn wait(&mut self, time: Duration) {
        self.elapsed += time;
        self.work();
    }

    /// Lets enough time pass for paced writes, deletions and statuses.
    pub fn settle(&mut self) {
        self.work();
        (0..3).for_each(|_| self.wait(Duration::from_secs(3)));
    }
}
