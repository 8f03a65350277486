//! The machine that a command looks at, and the config that it does so with.

use std::path::PathBuf;

use nfd_agent::{Config, Discovery, Found};
use nfd_sources::{CONFIG_FILE, Host, SourceName};
use nfd_yaml::Yaml;

use crate::error::Error;

#[derive(clap::Args)]
pub(crate) struct Machine {
    /// Read this folder or snapshot instead of the machine
    #[arg(long, value_name = "PATH")]
    host_root: Option<PathBuf>,
    /// The worker's config [default: /etc/kubernetes/node-feature-discovery/nfd-worker.conf, under the root]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Settings that override the config, as YAML or JSON
    #[arg(long, value_name = "TEXT")]
    options: Option<String>,
}

impl Machine {
    pub(crate) fn host(&self) -> Result<Host, Error> {
        Ok(self.host_root.as_ref().map_or_else(Host::detect, Host::open)?)
    }

    pub(crate) fn config(&self, host: &Host) -> Result<Config, Error> {
        let file = match &self.config {
            Some(path) => match Yaml::open(path) {
                Err(missing) if missing.is_not_found() => {
                    tracing::warn!("{} does not exist; using the defaults", path.display());
                    Yaml::parse("defaults", "")?
                }
                opened => opened?,
            },
            None => Yaml::parse(
                CONFIG_FILE,
                host.read(CONFIG_FILE, nfd_yaml::MAX_BYTES)?.unwrap_or_default(),
            )?,
        };
        let options = Yaml::parse("--options", self.options.as_deref().unwrap_or_default())?;
        let read = nfd_yaml::read_layers(&[&file, &options])?;
        for warning in read.warnings.iter().filter(|warning| !warning.kind.is_only_spelling()) {
            tracing::warn!("{warning}");
        }
        Ok(read.value)
    }

    /// What a worker would publish.
    pub(crate) fn discover(&self) -> Result<Found, Error> {
        let host = self.host()?;
        let config = self.config(&host)?;
        Ok(discover(host, &config))
    }
}

pub(crate) fn discover(host: Host, config: &Config) -> Found {
    let node_name = std::env::var("NODE_NAME").unwrap_or_default();
    let mut discovery = Discovery::new(host, &node_name, config);
    discovery.refresh(SourceName::all());
    discovery.assemble(&discovery.found().clone())
}
