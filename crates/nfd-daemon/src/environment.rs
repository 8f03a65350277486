//! What a pod is told about itself.

const NAMESPACE_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

/// An environment variable that is needed is unset or empty.
#[derive(Debug, thiserror::Error)]
#[error("set the environment variable {name} to {meaning}")]
pub struct MissingVariable {
    name: &'static str,
    meaning: &'static str,
}

/// The name of the node, from `NODE_NAME`.
pub fn node_name() -> Result<String, MissingVariable> {
    variable("NODE_NAME", "the name of this node")
}

/// The namespace of the service account, or else `KUBERNETES_NAMESPACE`.
pub fn namespace() -> Result<String, MissingVariable> {
    let from_file = std::fs::read_to_string(NAMESPACE_FILE).ok().and_then(filled);
    from_file.map_or_else(|| variable("KUBERNETES_NAMESPACE", "the namespace that NFD runs in"), Ok)
}

fn variable(name: &'static str, meaning: &'static str) -> Result<String, MissingVariable> {
    std::env::var(name).ok().and_then(filled).ok_or(MissingVariable { name, meaning })
}

fn filled(text: String) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
