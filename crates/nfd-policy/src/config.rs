//! The master's configuration.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::Arc;

use nfd_template::{Regexp, RegexpError};
use nfd_yaml::Duration;
use serde::Deserialize;

use crate::syntax::check_key;
use crate::{Guards, LabelSelector};

/// The master's config file, and the few settings that only flags and the environment give.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Config {
    /// Decide, but write nothing.
    pub no_publish: bool,
    /// Set the rules' taints. When it is off, tracked taints are removed.
    pub enable_taints: bool,
    /// A taint that kubelets register with. It is removed once the node has its outputs.
    pub startup_taint: TaintKey,
    /// Label namespaces that are allowed although they would be banned.
    pub extra_label_ns: Vec<String>,
    /// Label namespaces that are banned: exact names, `*.suffix` or `*`.
    pub deny_label_ns: Vec<String>,
    /// Only labels whose name after the slash matches are set.
    pub label_white_list: Option<Pattern>,
    /// Labels that become extended resources instead.
    pub resource_labels: Vec<String>,
    /// Objects per page of a list; 0 asks for all at once.
    pub informer_page_size: u32,
    /// How many nodes are written at a time.
    pub nfd_api_parallelism: NonZeroUsize,
    /// How often every node is checked although nothing announced a change; 0 for never.
    pub resync_period: Duration,
    /// How long a node keeps its last features after its worker's NodeFeature has gone.
    pub node_feature_grace_period: Duration,
    /// How long a deleted rule object still counts.
    pub rule_removal_delay: Duration,
    /// The Lease and its timing.
    pub leader_election: LeaderElection,
    /// What NodeFeatures and rules may not do.
    pub restrictions: Restrictions,
    /// The most that one node may get.
    pub limits: Limits,
    /// What is held back when it would hit too many nodes.
    pub guards: Guards,
    /// Logging options, under klog's names.
    pub klog: BTreeMap<String, String>,
    /// The namespace that the master runs in.
    #[serde(skip)]
    pub namespace: String,
    /// Keeps this master's tracking annotations apart from another installation's.
    #[serde(skip)]
    pub instance: String,
    /// Leave names without a prefix as they are.
    #[serde(skip)]
    pub disable_auto_prefix: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            no_publish: false,
            enable_taints: false,
            startup_taint: TaintKey::default(),
            extra_label_ns: Vec::new(),
            deny_label_ns: Vec::new(),
            label_white_list: None,
            resource_labels: Vec::new(),
            informer_page_size: 200,
            nfd_api_parallelism: const { NonZeroUsize::new(10).expect("ten is not zero") },
            resync_period: Duration::from_secs(3600),
            node_feature_grace_period: Duration::from_secs(300),
            rule_removal_delay: Duration::from_secs(5),
            leader_election: LeaderElection::default(),
            restrictions: Restrictions::default(),
            limits: Limits::default(),
            guards: Guards::default(),
            klog: BTreeMap::new(),
            namespace: String::new(),
            instance: String::new(),
            disable_auto_prefix: false,
        }
    }
}

/// The Lease that replicas compete for.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct LeaderElection {
    /// The Lease's name, in the master's namespace.
    pub lease_name: String,
    /// How long a standby waits for a silent leader.
    pub lease_duration: Duration,
    /// How long a leader goes on writing without a successful renewal.
    pub renew_deadline: Duration,
    /// The time between renewals.
    pub retry_period: Duration,
}

impl Default for LeaderElection {
    fn default() -> Self {
        Self {
            lease_name: "nfd-master.nfd.kubernetes.io".into(),
            lease_duration: Duration::from_secs(15),
            renew_deadline: Duration::from_secs(10),
            retry_period: Duration::from_secs(2),
        }
    }
}

/// What NodeFeatures and rules may not do.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Restrictions {
    /// Only NodeFeatures in the selected namespaces count.
    pub node_feature_namespace_selector: Option<LabelSelector>,
    /// Set no labels.
    pub disable_labels: bool,
    /// Set no annotations.
    pub disable_annotations: bool,
    /// Set no extended resources.
    pub disable_extended_resources: bool,
    /// Ignore the labels of every NodeFeature but the worker's own.
    pub deny_node_feature_labels: bool,
    /// Take over what someone else has set on a node.
    pub allow_overwrite: bool,
}

impl Default for Restrictions {
    fn default() -> Self {
        Self {
            node_feature_namespace_selector: None,
            disable_labels: false,
            disable_annotations: false,
            disable_extended_resources: false,
            deny_node_feature_labels: false,
            allow_overwrite: true,
        }
    }
}

/// The most that one node may get: labels, annotations, resources and taints together.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Limits {
    /// How many.
    pub outputs_per_node: usize,
    /// The length of their names and values.
    pub bytes_per_node: usize,
    /// What rules may give all nodes together. Each node has an equal share.
    pub bytes_per_fleet: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { outputs_per_node: 2000, bytes_per_node: 192 * 1024, bytes_per_fleet: 24 << 20 }
    }
}

/// The key of a taint, under any prefix or none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct TaintKey(String);

impl TaintKey {
    /// The key, unless it was left empty.
    pub fn get(&self) -> Option<&str> {
        Some(self.0.as_str()).filter(|key| !key.is_empty())
    }
}

impl TryFrom<String> for TaintKey {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        match check_key(&key) {
            Err(cause) if !key.is_empty() => {
                Err(format!("expected a taint's key, without value or effect: {cause}"))
            }
            _ => Ok(Self(key)),
        }
    }
}

/// A regular expression in Go's syntax.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(try_from = "String")]
pub struct Pattern(Arc<(String, Regexp)>);

impl Pattern {
    /// The expression as it was written.
    pub fn as_str(&self) -> &str {
        &self.0.0
    }

    /// Whether the text contains a match.
    pub fn is_match(&self, text: &str) -> bool {
        self.0.1.is_match(text)
    }
}

impl FromStr for Pattern {
    type Err = RegexpError;

    fn from_str(source: &str) -> Result<Self, RegexpError> {
        Ok(Self(Arc::new((source.to_owned(), Regexp::new(source)?))))
    }
}

impl TryFrom<String> for Pattern {
    type Error = RegexpError;

    fn try_from(source: String) -> Result<Self, RegexpError> {
        source.parse()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}
