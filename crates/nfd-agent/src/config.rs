//! The worker's config file.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use nfd_policy::Pattern;
use nfd_sources::{CpuConfig, FakeConfig, KernelConfig, PciConfig, SourceName, UsbConfig};
use nfd_yaml::Duration;
use serde::{Deserialize, Deserializer};

use crate::CustomRule;

const MIN_INTERVAL: std::time::Duration = std::time::Duration::from_secs(1);

/// `nfd-worker.conf`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Config {
    /// What is discovered, how often, and what is published.
    #[serde(deserialize_with = "with_old_names")]
    pub core: CoreConfig,
    /// The settings of single sources.
    pub sources: SourcesConfig,
}

/// `core` in the worker's config.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CoreConfig {
    /// The time between two runs of all sources. It is at least a second; zero or less means never.
    pub sleep_interval: Duration,
    /// How long a thing must stay away before its removal is published.
    pub removal_delay: Duration,
    /// The sources that run: `all`, names, and `-name`.
    pub feature_sources: Vec<String>,
    /// The sources that give labels, in the same form.
    pub label_sources: Vec<String>,
    /// The old name of `labelSources`.
    sources: Option<Vec<String>>,
    /// Features that are discovered but not published: names, or prefixes that end in `*`.
    pub no_publish_features: Vec<String>,
    /// Store large feature sets once for the whole fleet, and only refer to them.
    pub compact_features: bool,
    /// Only labels whose name after the slash matches are published.
    pub label_white_list: Option<Pattern>,
    /// Discover, but publish nothing.
    pub no_publish: bool,
    /// What owns the NodeFeature. `no_owner_refs` overrides it.
    #[serde(deserialize_with = "owners_or_default")]
    pub owner_refs: Vec<OwnerRef>,
    /// The old way to say that nothing does.
    pub no_owner_refs: bool,
    /// Log settings, by the names of klog's flags.
    pub klog: BTreeMap<String, String>,
}

impl Default for CoreConfig {
    fn default() -> Self {
        Self {
            sleep_interval: Duration::from_secs(60),
            removal_delay: Duration::from_secs(30),
            feature_sources: vec!["all".to_owned()],
            label_sources: vec!["all".to_owned()],
            sources: None,
            no_publish_features: Vec::new(),
            compact_features: false,
            label_white_list: None,
            no_publish: false,
            owner_refs: vec![OwnerRef::Pod, OwnerRef::Ds],
            no_owner_refs: false,
            klog: BTreeMap::new(),
        }
    }
}

fn with_old_names<'de, D: Deserializer<'de>>(input: D) -> Result<CoreConfig, D::Error> {
    let mut core = CoreConfig::deserialize(input)?;
    if let Some(sources) = &core.sources {
        core.label_sources.clone_from(sources);
    }
    Ok(core)
}

/// Only `[]` means no owner. `null`, which empties other lists, leaves the default.
fn owners_or_default<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<OwnerRef>, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_else(|| CoreConfig::default().owner_refs))
}

impl CoreConfig {
    /// `sleepInterval`, but at least a second, or `None` for never.
    pub(crate) fn interval(&self) -> Option<std::time::Duration> {
        self.sleep_interval.positive().map(|interval| interval.max(MIN_INTERVAL))
    }

    /// `ownerRefs`, unless `noOwnerRefs` is set.
    pub(crate) fn owners(&self) -> BTreeSet<OwnerRef> {
        if self.no_owner_refs {
            return BTreeSet::new();
        }
        self.owner_refs.iter().copied().collect()
    }

    pub(crate) fn publishes_feature(&self, name: &str) -> bool {
        !self.no_publish_features.iter().any(|pattern| names_feature(pattern, name))
    }
}

fn names_feature(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
}

/// An object that may own the worker's NodeFeature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(extend("enum" = ["node", "pod", "ds"])))]
#[serde(try_from = "String")]
#[non_exhaustive]
pub enum OwnerRef {
    /// The Node.
    Node,
    /// The worker's Pod.
    Pod,
    /// What owns that Pod: its DaemonSet.
    Ds,
}

/// A word that names no [`OwnerRef`].
#[derive(Debug, thiserror::Error)]
#[error("expected one of node, pod, ds, found {0:?}")]
pub struct UnknownOwnerRef(String);

impl FromStr for OwnerRef {
    type Err = UnknownOwnerRef;

    fn from_str(word: &str) -> Result<Self, UnknownOwnerRef> {
        match word {
            "node" => Ok(Self::Node),
            "pod" => Ok(Self::Pod),
            "ds" => Ok(Self::Ds),
            _ => Err(UnknownOwnerRef(word.to_owned())),
        }
    }
}

impl TryFrom<String> for OwnerRef {
    type Error = UnknownOwnerRef;

    fn try_from(word: String) -> Result<Self, UnknownOwnerRef> {
        word.parse()
    }
}

/// `sources` in the worker's config.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct SourcesConfig {
    /// Which CPUID flags become labels.
    pub cpu: CpuConfig,
    /// Rules that make labels on the node itself.
    pub custom: Vec<CustomRule>,
    /// What the fake source reports.
    pub fake: FakeConfig,
    /// Where the kernel's config is, and which options and boot parameters are shown.
    pub kernel: KernelConfig,
    /// Which PCI devices get labels.
    pub pci: PciConfig,
    /// Which USB devices get labels.
    pub usb: UsbConfig,
}

impl SourcesConfig {
    /// The part that the host sources read.
    pub(crate) fn for_host(&self) -> nfd_sources::Config {
        let mut host = nfd_sources::Config::default();
        Self {
            cpu: host.cpu,
            fake: host.fake,
            kernel: host.kernel,
            pci: host.pci,
            usb: host.usb,
            custom: _,
        } = self.clone();
        host
    }
}

impl Config {
    /// One sentence for each setting that does not do what it seems to.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let core = &self.core;
        let mut warnings = self.sources.for_host().warnings();
        for (key, list) in
            [("featureSources", &core.feature_sources), ("labelSources", &core.label_sources)]
        {
            let known = SourceName::all().map(SourceName::as_str).collect::<Vec<_>>().join(", ");
            for word in list.iter().filter(|word| !word.is_empty() && parse_choice(word).is_none())
            {
                warnings.push(format!(
                    "core.{key}: {word:?} is ignored; expected all, or one of {known}"
                ));
            }
        }
        for pattern in &core.no_publish_features {
            if !nfd_sources::CATALOG.iter().any(|feature| names_feature(pattern, feature.name)) {
                warnings.push(format!("core.noPublishFeatures: {pattern:?} names no feature"));
            }
        }
        if core.sources.is_some() {
            warnings
                .push("core.sources is the old name of core.labelSources, and overrides it".into());
        }
        if core.interval() != core.sleep_interval.positive() {
            warnings.push("core.sleepInterval is raised to its minimum, 1s".into());
        }
        warnings.extend(self.sources.custom.iter().filter_map(CustomRule::warning));
        warnings
    }
}

/// The sources that a list such as `[all, -usb]` chooses. Later words beat earlier ones.
pub(crate) fn chosen_sources(list: &[String]) -> BTreeSet<SourceName> {
    let mut chosen = BTreeSet::new();
    for choice in list.iter().filter_map(|word| parse_choice(word)) {
        match choice {
            Choice::All => {
                chosen.extend(SourceName::all().filter(|name| *name != SourceName::Fake))
            }
            Choice::With(name) => _ = chosen.insert(name),
            Choice::Without(name) => _ = chosen.remove(&name),
        }
    }
    chosen
}

enum Choice {
    All,
    With(SourceName),
    Without(SourceName),
}

fn parse_choice(word: &str) -> Option<Choice> {
    match word.strip_prefix('-') {
        Some(name) => SourceName::parse(name).map(Choice::Without),
        None if word == "all" => Some(Choice::All),
        None => SourceName::parse(word).map(Choice::With),
    }
}
