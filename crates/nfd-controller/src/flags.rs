//! The flags that override the master's config file.

use std::num::NonZeroUsize;

use nfd_policy::names::NFD_NS;
use nfd_policy::syntax::check_key;
use nfd_policy::{Config, LeaderElection, Pattern};
use nfd_yaml::Duration;

/// The master's flags that make up its config. Tools parse a running master's arguments with it.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct ConfigFlags {
    /// The config file, which is read again when it changes.
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/kubernetes/node-feature-discovery/nfd-master.conf"
    )]
    pub config: String,
    /// Settings as YAML or JSON, over those of the config file.
    #[arg(long, value_name = "YAML", default_value = "", hide_default_value = true)]
    pub options: String,
    /// A name that keeps this installation's tracking annotations apart from another's.
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
    instance: String,
    /// Set the taints that rules give.
    #[arg(long)]
    enable_taints: Option<bool>,
    /// Decide, but write nothing.
    #[arg(long)]
    no_publish: Option<bool>,
    /// Set only labels whose name after the slash matches.
    #[arg(long, value_name = "REGEXP")]
    label_whitelist: Option<Pattern>,
    /// Label namespaces to allow although they would be banned.
    #[arg(long, value_name = "LIST")]
    extra_label_ns: Option<String>,
    /// Label namespaces to ban: names, `*.suffix` or `*`.
    #[arg(long, value_name = "LIST")]
    deny_label_ns: Option<String>,
    /// Labels with whole-number values that become extended resources instead.
    #[arg(long, value_name = "LIST")]
    resource_labels: Option<String>,
    /// Objects per page of a list [default: 200].
    #[arg(long, value_name = "COUNT")]
    informer_page_size: Option<u32>,
    /// How many nodes are written at a time [default: 10].
    #[arg(long, value_name = "COUNT")]
    nfd_api_parallelism: Option<NonZeroUsize>,
    /// How often every node is checked without a cause [default: 1h].
    #[arg(long, value_name = "DURATION")]
    resync_period: Option<Duration>,
}

/// A config that cannot work.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The instance name cannot be part of an annotation key.
    #[error(
        "-instance {0:?}: expected letters, digits, '-' and '.', starting and ending with a letter or digit"
    )]
    Instance(String),
    /// The Lease's durations are in the wrong order.
    #[error(
        "leaderElection: expected leaseDuration ({0}) > renewDeadline ({1}) > retryPeriod ({2}) > 0"
    )]
    LeaseTiming(Duration, Duration, Duration),
}

impl ConfigFlags {
    /// Puts the flags on top of a config that was read from `config` and `options`, and checks it.
    ///
    /// `namespace` and `disable_auto_prefix` are left for the caller to set.
    pub fn apply(&self, mut config: Config) -> Result<Config, ConfigError> {
        let list = |flag: &Option<String>, written: Vec<String>| match flag {
            Some(text) => text
                .split(',')
                .map(str::trim)
                .filter(|one| !one.is_empty())
                .map(Into::into)
                .collect(),
            None => written,
        };
        config.instance.clone_from(&self.instance);
        config.enable_taints = self.enable_taints.unwrap_or(config.enable_taints);
        config.no_publish = self.no_publish.unwrap_or(config.no_publish);
        config.label_white_list = self.label_whitelist.clone().or(config.label_white_list);
        config.extra_label_ns = list(&self.extra_label_ns, config.extra_label_ns);
        config.deny_label_ns = list(&self.deny_label_ns, config.deny_label_ns);
        config.resource_labels = list(&self.resource_labels, config.resource_labels);
        config.informer_page_size = self.informer_page_size.unwrap_or(config.informer_page_size);
        config.nfd_api_parallelism = self.nfd_api_parallelism.unwrap_or(config.nfd_api_parallelism);
        config.resync_period = self.resync_period.unwrap_or(config.resync_period);

        // The API server ignores letter case when it checks an annotation's key.
        let key = format!("{}.{NFD_NS}/taints", self.instance.to_lowercase());
        if !self.instance.is_empty() && check_key(&key).is_err() {
            return Err(ConfigError::Instance(self.instance.clone()));
        }
        Ok(config)
    }

    /// Checks the Lease's durations, which matter only with leader election.
    pub fn check_election(config: &Config) -> Result<(), ConfigError> {
        let LeaderElection { lease_duration, renew_deadline, retry_period, .. } =
            config.leader_election;
        let timing = [lease_duration, renew_deadline, retry_period].map(Duration::as_nanos);
        if timing[2] <= 0 || !timing.is_sorted_by(|longer, shorter| longer > shorter) {
            return Err(ConfigError::LeaseTiming(lease_duration, renew_deadline, retry_period));
        }
        Ok(())
    }
}
