//! A stand-in for the kubelets of all Nodes: it starts and stops pods, and does the bookkeeping.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use nfd_tests::{ControlPlane, NODES, Signal, http_get, items, text};
use serde_json::{Value, json};

use super::container::Container;

pub struct Kubelet<'a> {
    plane: &'a ControlPlane,
    image: &'a Path,
    /// By the UID of their pod. Those that have ended stay, for their logs.
    containers: HashMap<String, Container>,
}

impl<'a> Kubelet<'a> {
    pub fn new(plane: &'a ControlPlane, image: &'a Path) -> Self {
        Self { plane, image, containers: HashMap::new() }
    }

    /// Brings every Node and pod one step closer to what it should be.
    pub fn tick(&mut self) -> Result<()> {
        for mut node in self.plane.list(NODES) {
            if node["status"]["allocatable"] != node["status"]["capacity"] {
                node["status"]["allocatable"] = node["status"]["capacity"].clone();
                self.put_status(&format!("{NODES}/{}", text(&node["metadata"]["name"])), &node)?;
            }
        }
        let pods = self.plane.list("/api/v1/pods");
        let scheduled = pods.into_iter().filter(|pod| pod["spec"]["nodeName"].is_string());
        // One pod that cannot start must not hold up the others.
        scheduled.map(|pod| self.sync(pod)).collect::<Vec<_>>().into_iter().collect()
    }

    fn sync(&mut self, mut pod: Value) -> Result<()> {
        let [namespace, name, uid] =
            ["namespace", "name", "uid"].map(|key| text(&pod["metadata"][key]));
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
        let is_deleted = pod["metadata"]["deletionTimestamp"].is_string();
        if !is_deleted && !self.containers.contains_key(uid) {
            let container =
                Container::start(self.plane, self.image, &pod).context(name.to_owned())?;
            self.containers.insert(uid.to_owned(), container);
        }
        let container = self.containers.get(uid);

        if is_deleted {
            match container.filter(|container| container.process.is_running()) {
                Some(container) => container.process.signal(Signal::SIGTERM),
                None => drop(self.plane.send(
                    "DELETE",
                    &format!("{path}?gracePeriodSeconds=0"),
                    "",
                    "",
                )?),
            }
            return Ok(());
        }
        let Some(container) = container else { return Ok(()) };
        let (phase, ready) = match container.process.status() {
            None if is_ready(container, &pod) => ("Running", "True"),
            None => ("Running", "False"),
            // Nothing is restarted: a daemon that ends by itself should fail the suite.
            Some(_) if pod["spec"]["restartPolicy"] == "Always" => ("Running", "False"),
            Some(status) if status.success() => ("Succeeded", "False"),
            Some(_) => ("Failed", "False"),
        };
        let conditions = items(&pod["status"]["conditions"]);
        let was_ready = conditions.iter().find(|condition| condition["type"] == "Ready");
        if pod["status"]["phase"] != phase || was_ready.is_none_or(|was| was["status"] != ready) {
            pod["status"]["phase"] = json!(phase);
            pod["status"]["conditions"] = json!([{"type": "Ready", "status": ready}]);
            self.put_status(&path, &pod)?;
        }
        Ok(())
    }

    /// A conflict is no error: the next tick tries again.
    fn put_status(&self, path: &str, object: &Value) -> Result<()> {
        let reply = self.plane.send(
            "PUT",
            &format!("{path}/status"),
            "application/json",
            &object.to_string(),
        )?;
        if matches!(reply.status, 404 | 409) { Ok(()) } else { reply.json().map(drop) }
    }

    /// What each container has printed.
    pub fn logs(&self) -> String {
        let log = |container: &Container| {
            format!("---- {} ----\n{}", container.pod, container.process.log())
        };
        self.containers.values().map(log).collect()
    }
}

fn is_ready(container: &Container, pod: &Value) -> bool {
    let probe = pod["spec"]["containers"][0]["readinessProbe"]["httpGet"]["path"].as_str();
    let answer = |path| http_get(&format!("http://127.0.0.1:{}{path}", container.port));
    probe.is_none_or(|path| answer(path).is_ok_and(|reply| reply.status == 200))
}
