//! What is read of Pods, Deployments and DaemonSets.

use std::fmt;
use std::path::Path;

use nfd_api::{DecodeError, Decoder, Meta};
use serde::Deserialize;

use crate::toleration::Toleration;

/// A pod that runs one of NFD's programs, or the template of such pods.
#[derive(Debug)]
pub(crate) struct Workload {
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// The program's arguments.
    pub(crate) arguments: Vec<String>,
    mounts: Vec<Mount>,
    volumes: Vec<Volume>,
    pub(crate) node: String,
    pub(crate) tolerations: Vec<Toleration>,
    is_template: bool,
    pub(crate) status: Status,
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_template { "Deployment" } else { "Pod" };
        write!(f, "{kind} {}/{}", self.namespace, self.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    containers: Vec<Container>,
    volumes: Vec<Volume>,
    tolerations: Vec<Toleration>,
    node_name: String,
    template: Option<Box<Template>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    command: Vec<String>,
    args: Vec<String>,
    volume_mounts: Vec<Mount>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Mount {
    name: String,
    mount_path: String,
    sub_path: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    name: String,
    config_map: Option<ConfigMapVolume>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ConfigMapVolume {
    name: String,
    items: Vec<KeyToPath>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct KeyToPath {
    key: String,
    path: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    phase: String,
    conditions: Vec<Condition>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
}

impl Status {
    /// What keeps a pod from doing its work, in a word or two.
    pub(crate) fn trouble(&self) -> Option<&str> {
        let is_unready = self.conditions.iter().any(|c| c.kind == "Ready" && c.status == "False");
        match self.phase.as_str() {
            "Running" => is_unready.then_some("not ready"),
            phase => Some(phase),
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        ["Succeeded", "Failed"].contains(&self.phase.as_str())
    }
}

/// Where a file in a container comes from.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum FileSource<'a> {
    /// Nothing is mounted there.
    Nowhere,
    ConfigMap {
        name: &'a str,
        key: String,
    },
    /// A volume of another kind, with this name.
    Other(&'a str),
}

impl Workload {
    pub(crate) fn source_of(&self, file: &Path) -> FileSource<'_> {
        let covering = self.mounts.iter().filter_map(|mount| {
            Some((
                mount,
                Path::new(&mount.sub_path).join(file.strip_prefix(&mount.mount_path).ok()?),
            ))
        });
        let Some((mount, inside)) = covering.max_by_key(|(mount, _)| mount.mount_path.len()) else {
            return FileSource::Nowhere;
        };
        let volume = self.volumes.iter().find(|volume| volume.name == mount.name);
        let Some(map) = volume.and_then(|volume| volume.config_map.as_ref()) else {
            return FileSource::Other(&mount.name);
        };
        let key = if map.items.is_empty() {
            Some(inside.components().as_path().to_string_lossy().into_owned())
        } else {
            map.items
                .iter()
                .find(|item| Path::new(&item.path) == inside)
                .map(|item| item.key.clone())
        };
        key.map_or(FileSource::Nowhere, |key| FileSource::ConfigMap { name: &map.name, key })
    }
}

/// Keeps the workloads that run the named program.
pub(crate) struct WorkloadDecoder(pub(crate) &'static str);

impl Decoder for WorkloadDecoder {
    type Spec<'a> = Spec;
    type Status<'a> = Status;
    type Output = Option<Workload>;

    fn decode(&mut self, meta: Meta, body: Result<(Spec, Status), DecodeError>) -> Self::Output {
        let (mut spec, status) = body.ok()?;
        let template = spec.template.take();
        let is_template = template.is_some();
        let spec = template.map_or(spec, |template| template.spec);
        let (arguments, mounts) = spec.containers.into_iter().find_map(|container| {
            let mut words = container.command.into_iter().chain(container.args);
            let is_program = words.next()?.rsplit('/').next() == Some(self.0);
            is_program.then(|| (words.collect(), container.volume_mounts))
        })?;
        Some(Workload {
            namespace: meta.namespace,
            name: meta.name,
            arguments,
            mounts,
            volumes: spec.volumes,
            node: spec.node_name,
            tolerations: spec.tolerations,
            is_template,
            status,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_file_is_traced_to_its_config_map_key() {
        let key = |key: &str| FileSource::ConfigMap { name: "conf", key: key.into() };
        let whole = json!({"name": "conf"});
        let renamed = json!({"name": "conf", "items": [{"key": "k", "path": "m.conf"}]});
        for (mount_path, sub_path, map, expected) in [
            ("/etc/nfd", "", &whole, key("m.conf")),
            ("/etc/nfd/", "", &renamed, key("k")),
            ("/etc/nfd/m.conf", "other", &whole, key("other")),
            ("/etc", "", &renamed, FileSource::Nowhere),
            ("/etc/nf", "", &whole, FileSource::Nowhere),
            ("/etc/nfd", "", &json!(null), FileSource::Other("v")),
        ] {
            let mount = json!({"name": "v", "mountPath": mount_path, "subPath": sub_path});
            let pod = json!({"metadata": {}, "spec": {
                "containers": [{"command": ["/usr/bin/nfd-master"], "volumeMounts": [mount]}],
                "volumes": [{"name": "v", "configMap": map}],
            }});
            let pod = WorkloadDecoder("nfd-master").decode_json(pod.to_string().as_bytes());
            let pod = pod.unwrap().unwrap();
            assert_eq!(pod.source_of(Path::new("/etc/nfd/m.conf")), expected, "{mount} {map}");
        }
    }
}
