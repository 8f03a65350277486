//! Finding the running master and its config. Whatever may not be read is a warning.

use std::collections::BTreeMap;

use nfd_api::{ApiPath, Client, PODS};
use nfd_yaml::Yaml;
use serde::Deserialize;

use crate::master::Installation;
use crate::workload::{FileSource, WorkloadDecoder};
use crate::{ConfigSource, Error, Master, MasterChoice};

const DEPLOYMENTS: ApiPath = ApiPath::new("/apis/apps/v1", "deployments");
const CONFIG_MAPS: ApiPath = ApiPath::new("/api/v1", "configmaps");
/// Spares reading one pod per node, in the labels of the chart and of the plain manifests.
const NO_WORKERS: &str = "role notin (worker,topology-updater),app notin (nfd-worker)";

#[derive(Deserialize)]
struct ConfigMap {
    #[serde(default)]
    data: BTreeMap<String, String>,
}

/// `likely` has the namespaces that workers publish in, the likeliest first.
pub(crate) async fn find_master(
    client: &Client,
    choice: &MasterChoice,
    likely: &[&str],
    warnings: &mut Vec<String>,
) -> Result<Master, Error> {
    let Some(found) = find_installation(client, choice, likely, warnings).await else {
        let mut master = choice.offline()?;
        if let (None, Some(namespace)) = (&choice.master_namespace, likely.first()) {
            master.config.namespace = namespace.to_string();
        }
        return Ok(master);
    };
    if choice.master_config.is_none() {
        match mounted_config(client, &found).await {
            Ok(master) => return Ok(master),
            Err(cause) => warnings.push(format!("{cause}; --master-config gives the config")),
        }
    }
    let (source, file) = choice.local_file()?;
    found.master(source, &file)
}

/// The cheap lists come first, and pods before the Deployments that they may lag behind.
fn places(choice: &MasterChoice, likely: &[&str]) -> Vec<Vec<ApiPath>> {
    let given = choice.master_namespace.as_deref();
    let namespaces = if given.is_some() { given.as_slice() } else { likely };
    let within = |path: ApiPath| namespaces.iter().map(|one| path.within(one)).collect();
    let mut places = vec![within(PODS.with("labelSelector", NO_WORKERS)), within(DEPLOYMENTS)];
    if given.is_none() {
        let labelled = ["role=master", "app=nfd-master"].map(|one| PODS.with("labelSelector", one));
        places.extend([labelled.into(), vec![DEPLOYMENTS]]);
    }
    places
}

async fn find_installation(
    client: &Client,
    choice: &MasterChoice,
    likely: &[&str],
    warnings: &mut Vec<String>,
) -> Option<Installation> {
    let mut obstacle = None;
    for paths in places(choice, likely) {
        let mut found = Vec::new();
        for path in paths {
            let listed = client.list(&path, &mut WorkloadDecoder("nfd-master")).await;
            let listed = listed.map_err(|error| obstacle.get_or_insert(error.to_string()));
            for workload in listed.unwrap_or_default().into_iter().flatten() {
                match Installation::new(workload) {
                    Ok(one) => found.extend(one),
                    Err(cause) => obstacle = Some(cause),
                }
            }
        }
        found.retain(|one| choice.instance.as_ref().is_none_or(|name| *name == one.instance));
        found
            .sort_by_key(|one| (!one.instance.is_empty(), one.workload.status.trouble().is_some()));
        let mut found = found.into_iter();
        if let Some(chosen) = found.next() {
            let identity = (&chosen.workload.namespace, &chosen.instance);
            let other = found.find(|one| (&one.workload.namespace, &one.instance) != identity);
            warnings.extend(other.map(|Installation { workload, .. }| {
                format!("{workload} is another master; --instance or --master-namespace picks it")
            }));
            return Some(chosen);
        }
    }
    if choice.master_config.is_none() {
        let cause = obstacle.map(|cause| format!(" ({cause})")).unwrap_or_default();
        warnings.push(format!("found no master{cause}; --master-config gives its config"));
    }
    None
}

async fn mounted_config(
    client: &Client,
    found: &Installation,
) -> Result<Master, Box<dyn std::error::Error>> {
    let workload = &found.workload;
    let (source, text) = match workload.source_of(found.config_path()) {
        FileSource::Nowhere => (ConfigSource::Defaults, String::new()),
        FileSource::ConfigMap { name, key } => {
            let path = CONFIG_MAPS.within(&workload.namespace).named(name);
            let mut map: ConfigMap = client.get(&path).await?;
            let name = format!("{}/{name}", workload.namespace);
            (ConfigSource::ConfigMap(name), map.data.remove(&key).unwrap_or_default())
        }
        FileSource::Other(volume) => {
            return Err(format!("the config volume {volume} of {workload} is no ConfigMap").into());
        }
    };
    Ok(found.master(source, &Yaml::parse("the master's ConfigMap", text)?)?)
}
