//! The run on a real API server.

use std::path::{Path, PathBuf};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nfd_agent::CoreConfig;
use nfd_bench::{Machines, WORKER_LABEL, fleet_wide_rule, node, node_name, rule_objects};
use nfd_tests::{ControlPlane, FEATURES, NAMESPACE, NODES, PREFIX, RULES, binary};
use serde_json::json;

use crate::RULE_OBJECTS;
use crate::arrivals::Arrivals;
use crate::contender::{self, Contender, Cost};
use crate::control_plane::{self, Meter};
use crate::figures::{Figures, mebibytes};
use crate::parallel::for_each;
use crate::publish::publish;

const CHURN_CHANGES: u32 = 300;
const CHURN_PERIOD: Duration = Duration::from_secs(10);
const IDLE_PERIOD: Duration = Duration::from_secs(10);

/// Measures our master and then each peer, and gives a column for each.
///
/// The NodeFeatures are published once, by our code, so only the first column has figures for that.
pub fn run(
    machines: &Machines,
    nodes: usize,
    workers: &CoreConfig,
    peers: &[PathBuf],
) -> Result<Vec<(String, Figures)>> {
    let mut programs = vec![("ours".to_owned(), binary("nfd-master"))];
    for folder in peers {
        let program = folder.join("nfd-master");
        ensure!(program.is_file(), "there is no {}", program.display());
        programs.push((folder.display().to_string(), std::path::absolute(program)?));
    }
    eprintln!("setting up {nodes} nodes");
    let plane = ControlPlane::start()?;
    plane.add_namespace(NAMESPACE);
    plane.install_crds()?;
    rule_objects(RULE_OBJECTS).for_each(|object| drop(plane.create(RULES, object)));
    let (heap, mut meter) = (control_plane::live_heap(&plane)?, Meter::start(&plane));
    publish(&plane, machines, nodes, workers)?;
    let mut published = [
        ("control plane: publishing", meter.lap()),
        (
            "API server: live heap of the features",
            mebibytes(control_plane::live_heap(&plane)?.saturating_sub(heap)),
        ),
        (
            "stored, a node",
            format!("{:.1} KiB", control_plane::stored(&plane)? as f64 / 1024.0 / nodes as f64),
        ),
    ];

    let turn = |(title, program): (String, PathBuf)| {
        eprintln!("measuring {title}");
        let meter = Meter::start(&plane);
        let mut turn =
            Turn { plane: &plane, nodes, meter, figures: Vec::new(), litter: Vec::new() };
        for (measure, figure) in &mut published {
            turn.record(measure, std::mem::replace(figure, "-".into()));
        }
        turn.measure(&program).with_context(|| format!("measuring {title}"))?;
        turn.litter.iter().for_each(|path| plane.delete(path));
        for_each(nodes, |index| send(&plane, "DELETE", &node_path(index), ""))?;
        Ok((title, turn.figures))
    };
    programs.into_iter().map(turn).collect()
}

/// One master's time on the cluster.
struct Turn<'a> {
    plane: &'a ControlPlane,
    nodes: usize,
    meter: Meter<'a>,
    figures: Figures,
    /// The objects that the next master must not find.
    litter: Vec<String>,
}

impl<'a> Turn<'a> {
    fn measure(&mut self, program: &Path) -> Result<()> {
        let plane = self.plane;
        let bare = |index| node(index, &Default::default()).to_string();
        for_each(self.nodes, |index| send(plane, "POST", NODES, &bare(index)))?;

        let mut labelled = Arrivals::of(plane, WORKER_LABEL)?;
        self.meter.lap();
        let (mut master, start) = Contender::spawn(plane, program)?;
        master.until_ready()?;
        labelled.until(self.nodes)?;
        drop(labelled);
        self.record_phase("cold start", Some(start.elapsed()), master.settle()?);
        self.record_control_plane("cold start");

        let start = Instant::now();
        self.add_fleet_wide_rule("first")?.until(self.nodes)?;
        let new_rule = start.elapsed();
        self.record_phase("new rule", Some(new_rule), master.settle()?);
        self.record_control_plane("new rule");

        self.single_changes()?;
        master.settle()?;
        self.churn(&mut master)?;
        self.noise(&mut master)?;
        sleep(IDLE_PERIOD);
        self.record_phase("idle", None, master.settle()?);
        self.record("peak memory", mebibytes(master.process.peak_memory()));
        let page = master.page("/metrics")?.body;
        self.record("/metrics", format!("{} lines, {} bytes", page.lines().count(), page.len()));
        drop(master);

        self.meter.lap();
        let (mut master, start) = Contender::spawn(plane, program)?;
        master.until_ready()?;
        self.record_phase("restart, until ready", Some(start.elapsed()), master.settle()?);
        self.record_control_plane("restart");
        self.record("peak memory after the restart", mebibytes(master.process.peak_memory()));
        drop(master);

        let floor = self.floor()?;
        self.record("floor: one bare patch per node", format!("{:.2} s", floor.as_secs_f64()));
        self.record("new rule / floor", format!("{:.2}", new_rule.div_duration_f64(floor)));
        self.record("control plane: peak memory so far", control_plane::peak_memory(plane));
        Ok(())
    }

    fn single_changes(&mut self) -> Result<()> {
        let mut times = Vec::new();
        for index in 0..9 {
            // Uneven, so as not to fall in step with a master that works in batches.
            sleep(Duration::from_millis(250 + 130 * index as u64));
            times.push(self.change_one(&node_name(index), &format!("single-{index}"))?);
        }
        times.sort();
        let median = times[times.len() / 2].as_millis();
        self.record("one node's change, median", format!("{median} ms"));

        let mut pass = self.add_fleet_wide_rule("second")?;
        pass.until(1)?;
        let waiting = (0..self.nodes).rev().map(node_name).filter(|n| !pass.nodes.contains(n));
        let mut slowest = Duration::ZERO;
        for (number, node) in waiting.take(3).enumerate() {
            slowest = slowest.max(self.change_one(&node, &format!("urgent-{number}"))?);
        }
        self.record("the same during a pass, worst of 3", format!("{} ms", slowest.as_millis()));
        pass.until(self.nodes)
    }

    /// The time from sending a small NodeFeature to seeing its label.
    fn change_one(&mut self, node: &str, name: &str) -> Result<Duration> {
        let mut arrivals = Arrivals::of(self.plane, name)?;
        self.litter.push(format!("{FEATURES}/{name}"));
        let start = Instant::now();
        self.plane.add_features_in(NAMESPACE, name, node, json!({"labels": {name: "0"}}));
        arrivals.until(1)?;
        Ok(start.elapsed())
    }

    fn churn(&mut self, master: &mut Contender) -> Result<()> {
        let mut last = Arrivals::of(self.plane, &format!("single-0={CHURN_CHANGES}"))?;
        let start = Instant::now();
        for change in 1..=CHURN_CHANGES {
            let patch = json!({"spec": {"labels": {"single-0": change.to_string()}}});
            self.plane.patch(&format!("{FEATURES}/single-0"), patch);
            sleep((CHURN_PERIOD * change / CHURN_CHANGES).saturating_sub(start.elapsed()));
        }
        last.until(1)?;
        let title = format!("{CHURN_CHANGES} changes to one NodeFeature");
        self.record_phase(&title, Some(start.elapsed()), master.settle()?);
        let value = self.plane.label(&node_name(0), "single-0");
        ensure!(value == Some(CHURN_CHANGES.to_string()), "the last value lost to {value:?}");
        Ok(())
    }

    /// Changes that are of no concern to a master.
    fn noise(&mut self, master: &mut Contender) -> Result<()> {
        let beat = json!({"status": {"nodeInfo": {"bootID": "new"}}}).to_string();
        let status = |index| format!("{}/status", node_path(index));
        for_each(self.nodes, |index| send(self.plane, "PATCH", &status(index), &beat))?;
        self.record_phase("a heartbeat of each node", None, master.settle()?);

        let unread = json!({"elements": {"since": master.process.id().to_string()}});
        let patch = json!({"spec": {"features": {"attributes": {"system.uptime": unread}}}});
        let path = |index| format!("{FEATURES}/{}", node_name(index));
        for_each(20, |index| send(self.plane, "PATCH", &path(index), &patch.to_string()))?;
        self.record_phase("20 changes that no rule reads", None, master.settle()?);
        Ok(())
    }

    /// What the API server itself needs to change every node, for a user like the master's.
    fn floor(&self) -> Result<Duration> {
        let user = contender::user(self.plane);
        let patch = json!({"metadata": {"labels": {format!("{PREFIX}floor"): "true"}}}).to_string();
        let mut arrivals = Arrivals::of(self.plane, "floor")?;
        let start = Instant::now();
        scope(|threads| {
            let patch = |index| send(user.api(), "PATCH", &node_path(index), &patch);
            let patching = threads.spawn(move || for_each(self.nodes, patch));
            let arrived = arrivals.until(self.nodes);
            patching.join().ok().context("a thread panicked")?.and(arrived)
        })?;
        Ok(start.elapsed())
    }

    fn add_fleet_wide_rule(&mut self, name: &str) -> Result<Arrivals<'a>> {
        let arrivals = Arrivals::of(self.plane, name)?;
        self.plane.create(RULES, fleet_wide_rule(name));
        self.litter.push(format!("{RULES}/{name}"));
        Ok(arrivals)
    }

    fn record_phase(&mut self, title: &str, wall: Option<Duration>, cost: Cost) {
        let wall = wall.map(|wall| format!("{:.2} s, ", wall.as_secs_f64())).unwrap_or_default();
        let Cost { cpu, requests, node_writes } = cost;
        let cpu = cpu.as_secs_f64();
        let cost = format!("{wall}{cpu:.3} s CPU, {requests} requests, {node_writes} Node writes");
        self.record(title, cost);
    }

    fn record_control_plane(&mut self, phase: &str) {
        let cost = self.meter.lap();
        self.record(&format!("control plane: {phase}"), cost);
    }

    fn record(&mut self, measure: &str, figure: String) {
        eprintln!("  {measure}: {figure}");
        self.figures.push((measure.to_owned(), figure));
    }
}

fn node_path(index: usize) -> String {
    format!("{NODES}/{}", node_name(index))
}

/// Sends a request without parsing the answer, which would take time from the API server.
fn send(api: &nfd_tests::Api, method: &str, path: &str, body: &str) -> Result<()> {
    let kind = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
    let reply = api.send(method, path, kind, body)?;
    ensure!(reply.status < 300, "{method} {path}: {}", reply.body);
    Ok(())
}
