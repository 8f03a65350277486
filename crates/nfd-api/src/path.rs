//! Where collections and objects are served.

use std::fmt::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const NFD: &str = "/apis/nfd.k8s-sigs.io/v1alpha1";

/// All Nodes.
pub const NODES: ApiPath = ApiPath::new("/api/v1", "nodes");
/// All Namespaces.
pub const NAMESPACES: ApiPath = ApiPath::new("/api/v1", "namespaces");
/// All Pods.
pub const PODS: ApiPath = ApiPath::new("/api/v1", "pods");
/// All Events.
pub const EVENTS: ApiPath = ApiPath::new("/api/v1", "events");
/// All Leases.
pub const LEASES: ApiPath = ApiPath::new("/apis/coordination.k8s.io/v1", "leases");
/// All NodeFeatures.
pub const NODE_FEATURES: ApiPath = ApiPath::new(NFD, "nodefeatures");
/// All NodeFeatureSets.
pub const NODE_FEATURE_SETS: ApiPath = ApiPath::new(NFD, "nodefeaturesets");
/// All NodeFeatureRules.
pub const NODE_FEATURE_RULES: ApiPath = ApiPath::new(NFD, "nodefeaturerules");
/// All NodeFeatureGroups.
pub const NODE_FEATURE_GROUPS: ApiPath = ApiPath::new(NFD, "nodefeaturegroups");
/// All NodeResourceTopologies.
pub const NODE_TOPOLOGIES: ApiPath =
    ApiPath::new("/apis/topology.node.k8s.io/v1alpha2", "noderesourcetopologies");

/// A collection, or one object of it, such as `NODE_FEATURES.within("nfd").named("node-1")`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct ApiPath {
    api: &'static str,
    plural: &'static str,
    namespace: Option<String>,
    name: Option<String>,
    status: bool,
    parameters: Vec<(&'static str, String)>,
}

impl ApiPath {
    /// A whole collection, such as `ApiPath::new("/apis/apps/v1", "deployments")`.
    pub const fn new(api: &'static str, plural: &'static str) -> Self {
        Self { api, plural, namespace: None, name: None, status: false, parameters: Vec::new() }
    }

    /// The part of the collection in one namespace.
    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self.clone() }
    }

    /// One object of the collection.
    pub fn named(&self, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..self.clone() }
    }

    /// The object's `status` subresource.
    pub fn status(self) -> Self {
        Self { status: true, ..self }
    }

    /// The same with a query parameter set, such as `labelSelector`, `fieldSelector` or `limit`.
    pub fn with(&self, parameter: &'static str, value: impl ToString) -> Self {
        let mut path = self.without(parameter);
        path.parameters.push((parameter, value.to_string()));
        path
    }

    /// The same, read from the API server's cache. That spares etcd, and may be a moment behind.
    pub fn cached(&self) -> Self {
        self.with("resourceVersion", 0)
    }

    pub(crate) fn without(&self, parameter: &str) -> Self {
        let mut path = self.clone();
        path.parameters.retain(|(name, _)| *name != parameter);
        path
    }

    pub(crate) fn parameter(&self, parameter: &str) -> Option<&str> {
        self.parameters.iter().find(|(name, _)| *name == parameter).map(|(_, value)| &**value)
    }

    pub(crate) fn url(&self) -> String {
        let escape = |text| utf8_percent_encode(text, ESCAPED);
        let mut url = self.api.to_owned();
        // Writing to a String cannot fail.
        if let Some(namespace) = &self.namespace {
            let _ = write!(url, "/namespaces/{}", escape(namespace));
        }
        let _ = write!(url, "/{}", self.plural);
        if let Some(name) = &self.name {
            let _ = write!(url, "/{}", escape(name));
        }
        if self.status {
            url.push_str("/status");
        }
        for (index, (name, value)) in self.parameters.iter().enumerate() {
            let _ = write!(url, "{}{name}={}", if index == 0 { '?' } else { '&' }, escape(value));
        }
        url
    }
}

/// Prints as RBAC and kubectl name it: `nodes/status node-1`, `nodefeatures nfd/node-1`.
impl fmt::Display for ApiPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.plural, if self.status { "/status" } else { "" })?;
        match (&self.namespace, &self.name) {
            (Some(namespace), Some(name)) => write!(f, " {namespace}/{name}"),
            (Some(namespace), None) => write!(f, " in {namespace}"),
            (None, Some(name)) => write!(f, " {name}"),
            (None, None) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_parameters_are_escaped() {
        let path = PODS.within("a").named("../b?").status().with("limit", 1).with("limit", "x=y&z");
        assert_eq!(path.url(), "/api/v1/namespaces/a/pods/..%2Fb%3F/status?limit=x%3Dy%26z");
    }
}
