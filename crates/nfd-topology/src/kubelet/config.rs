//! The topology manager's settings, from the kubelet's config.

use std::fmt;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use http::Uri;
use serde::Deserialize;

use super::{Cause, in_time};
use crate::Error;

/// Where the kubelet's config is read: `file:///path` or `https://host:port/configz`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigUri(Place);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    File(PathBuf),
    Configz(Uri),
}

impl ConfigUri {
    /// The `/configz` of the kubelet at a host name or IP address.
    pub fn of_node(address: &str) -> Result<Self, Error> {
        match address.parse::<Ipv6Addr>() {
            Ok(address) => format!("https://[{address}]:10250/configz").parse(),
            Err(_) => format!("https://{address}:10250/configz").parse(),
        }
    }

    pub(super) fn file(&self) -> Option<&Path> {
        match &self.0 {
            Place::File(path) => Some(path),
            Place::Configz(_) => None,
        }
    }
}

impl FromStr for ConfigUri {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let path = text.strip_prefix("file://").or(text.strip_prefix("file:"));
        let place = match path {
            Some(path) if path.starts_with('/') => Some(Place::File(path.into())),
            None if text.starts_with("https://") => text.parse().ok().map(Place::Configz),
            _ => None,
        };
        place.map(Self).ok_or_else(|| Error::ConfigUri(text.into()))
    }
}

impl fmt::Display for ConfigUri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::File(path) => write!(f, "file://{}", path.display()),
            Place::Configz(uri) => uri.fmt(f),
        }
    }
}

/// The words are passed on as they are, so that those of a newer kubelet reach the scheduler.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TopologyManager {
    topology_manager_policy: String,
    topology_manager_scope: String,
}

#[derive(Deserialize)]
struct Configz {
    kubeletconfig: TopologyManager,
}

impl TopologyManager {
    pub(crate) async fn read(uri: &ConfigUri, token_file: Option<&Path>) -> Result<Self, Error> {
        let read = match &uri.0 {
            Place::File(path) => Self::from_file(path).map_err(|error| error.to_string()),
            Place::Configz(uri) => in_time(Self::from_configz(uri, token_file)).await,
        };
        read.map_err(|cause| Error::KubeletConfig { uri: uri.to_string(), cause })
    }

    fn from_file(path: &Path) -> Result<Self, Cause> {
        // An empty file is one that is being written, and says nothing about the defaults.
        let config = nfd_yaml::Yaml::open(path)?.read::<Option<Self>>()?.value;
        Ok(config.ok_or("the file is empty")?)
    }

    async fn from_configz(uri: &Uri, token_file: Option<&Path>) -> Result<Self, Cause> {
        let mut origin = uri.clone().into_parts();
        let path = origin.path_and_query.replace("/".parse()?).unwrap_or("/".parse()?);
        let mut config = kube::Config::new(Uri::from_parts(origin)?);
        // A kubelet's certificate is usually self-signed.
        config.accept_invalid_certs = true;
        config.default_retry = false;
        config.auth_info.token_file = token_file.map(|path| path.to_string_lossy().into());
        let request = http::Request::get(path).body(Vec::new())?;
        Ok(kube::Client::try_from(config)?.request::<Configz>(request).await?.kubeletconfig)
    }

    pub(crate) fn policy(&self) -> &str {
        or_default(&self.topology_manager_policy, "none")
    }

    pub(crate) fn scope(&self) -> &str {
        or_default(&self.topology_manager_scope, "container")
    }

    /// Both as the one word of `topologyPolicies`.
    pub(crate) fn legacy_name(&self) -> String {
        let policy = match self.policy() {
            "single-numa-node" => "SingleNUMANode",
            "restricted" => "Restricted",
            "best-effort" => "BestEffort",
            _ => return "None".into(),
        };
        match self.scope() {
            "container" => format!("{policy}ContainerLevel"),
            "pod" => format!("{policy}PodLevel"),
            _ => "None".into(),
        }
    }
}

fn or_default<'a>(word: &'a str, default: &'a str) -> &'a str {
    if word.is_empty() { default } else { word }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_are_files_or_https() {
        for (address, host) in [("192.0.2.1", "192.0.2.1"), ("2001:db8::1", "[2001:db8::1]")] {
            let uri = ConfigUri::of_node(address).unwrap();
            assert_eq!(uri.to_string(), format!("https://{host}:10250/configz"));
        }
        assert_eq!("file:/a b".parse::<ConfigUri>().unwrap().to_string(), "file:///a b");
        for bad in ["http://node/configz", "/a/file", "file://relative", "https://", ""] {
            assert!(bad.parse::<ConfigUri>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_config_file_gives_policy_and_scope_or_their_defaults() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (text, expected) in [
            ("kind: KubeletConfiguration", Some("none container None")),
            (
                "topologyManagerPolicy: restricted",
                Some("restricted container RestrictedContainerLevel"),
            ),
            (
                r#"{"topologyManagerPolicy": "best-effort", "topologyManagerScope": "pod"}"#,
                Some("best-effort pod BestEffortPodLevel"),
            ),
            ("topologyManagerPolicy: future", Some("future container None")),
            ("topologyManagerPolicy: [", None),
            ("", None),
        ] {
            std::fs::write(&file, text).unwrap();
            let read = TopologyManager::from_file(file.path()).ok();
            let words =
                read.map(|it| format!("{} {} {}", it.policy(), it.scope(), it.legacy_name()));
            assert_eq!(words.as_deref(), expected, "{text}");
        }
    }
}
