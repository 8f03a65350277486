//! Which master the answers are about, and its config.

use std::fmt;
use std::path::{Path, PathBuf};

use nfd_controller::ConfigFlags;
use nfd_policy::Config;
use nfd_yaml::{Reading, Yaml};
use serde::Serialize;

use crate::Error;
use crate::workload::Workload;

/// Narrows down which master is meant, and replaces its config file.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct MasterChoice {
    /// The master's config file, in place of the one in the cluster
    #[arg(long, value_name = "FILE")]
    pub master_config: Option<PathBuf>,
    /// The master's namespace [default: found in the cluster]
    #[arg(long, value_name = "NAMESPACE")]
    pub master_namespace: Option<String>,
    /// The master's -instance, if there are several
    #[arg(long, value_name = "NAME")]
    pub instance: Option<String>,
}

/// A master's config, and where it was found.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Master {
    /// The config, with the flags applied.
    #[serde(skip)]
    pub config: Config,
    /// Where the config file came from.
    pub config_from: ConfigSource,
    /// The Pod or Deployment whose flags are applied, as `Pod namespace/name`.
    pub flags_from: Option<String>,
    /// Whether it lists the members of NodeFeatureGroups, if its flags are known.
    #[serde(skip)]
    pub lists_groups: Option<bool>,
    /// What is odd in a local config file. The master reports on its own.
    #[serde(skip)]
    pub(crate) warnings: Vec<String>,
}

/// Where a master's config file came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", content = "name", rename_all = "camelCase")]
#[non_exhaustive]
pub enum ConfigSource {
    /// A local file.
    File(String),
    /// A ConfigMap, as `namespace/name`.
    ConfigMap(String),
    /// The master has no config file.
    Defaults,
    /// It is not known. The defaults are assumed, but with taints on, so that none goes unseen.
    Assumed,
}

impl Master {
    fn read(config_from: ConfigSource, layers: &[&Yaml]) -> Result<Self, Error> {
        let Reading { value: config, mut warnings, .. } = nfd_yaml::read_layers(layers)?;
        let is_local = matches!(config_from, ConfigSource::File(_));
        warnings.retain(|one| is_local && !one.kind.is_only_spelling());
        let warnings = warnings.iter().map(ToString::to_string).collect();
        Ok(Self { config, config_from, flags_from: None, lists_groups: None, warnings })
    }
}

/// Prints as `ConfigMap nfd/conf, flags of Pod nfd/master`.
impl fmt::Display for Master {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.config_from {
            ConfigSource::File(path) => write!(f, "file {path}"),
            ConfigSource::ConfigMap(name) => write!(f, "ConfigMap {name}"),
            ConfigSource::Defaults => f.write_str("defaults"),
            ConfigSource::Assumed => f.write_str("unknown; assuming defaults and enableTaints"),
        }?;
        self.flags_from.iter().try_for_each(|name| write!(f, ", flags of {name}"))
    }
}

/// A master that was found in the cluster.
pub(crate) struct Installation {
    pub(crate) workload: Workload,
    flags: Flags,
    pub(crate) instance: String,
}

#[derive(clap::Parser)]
struct Flags {
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    common: nfd_daemon::CommonFlags,
    #[arg(long)]
    prune: bool,
}

impl Installation {
    /// None for a job that prunes, or a pod that has ended.
    pub(crate) fn new(workload: Workload) -> Result<Option<Self>, String> {
        let unusable = |cause: String| format!("the flags of {workload} are unusable: {cause}");
        let flags: Flags = nfd_daemon::parse_known_flags(&workload.arguments).map_err(unusable)?;
        let config = flags.config.apply(Config::default());
        let instance = config.map_err(|cause| unusable(cause.to_string()))?.instance;
        let is_serving = !flags.prune && !workload.status.has_ended();
        Ok(is_serving.then_some(Self { workload, flags, instance }))
    }

    pub(crate) fn config_path(&self) -> &Path {
        Path::new(&self.flags.config.config)
    }

    /// Layers the file, `-options` and the flags as the master does.
    pub(crate) fn master(&self, source: ConfigSource, file: &Yaml) -> Result<Master, Error> {
        let options = Yaml::parse("-options", &self.flags.config.options)?;
        let mut master = Master::read(source, &[file, &options])?;
        master.config = self.flags.config.apply(master.config)?;
        master.config.disable_auto_prefix = self.flags.common.gates().disable_auto_prefix;
        master.lists_groups = Some(self.flags.common.gates().node_feature_group_api);
        master.config.namespace.clone_from(&self.workload.namespace);
        master.flags_from = Some(self.workload.to_string());
        Ok(master)
    }
}

impl MasterChoice {
    /// The master as far as it is known without a cluster.
    pub fn offline(&self) -> Result<Master, Error> {
        let (source, file) = self.local_file()?;
        let mut master = Master::read(source, &[&file])?;
        master.config.namespace = self.master_namespace.clone().unwrap_or_default();
        master.config.instance = self.instance.clone().unwrap_or_default();
        Ok(master)
    }

    /// The given config file, or else the one that is assumed.
    pub(crate) fn local_file(&self) -> Result<(ConfigSource, Yaml), Error> {
        Ok(match &self.master_config {
            Some(path) => (ConfigSource::File(path.display().to_string()), Yaml::open(path)?),
            None => (ConfigSource::Assumed, Yaml::parse("assumed", "enableTaints: true")?),
        })
    }
}
