//! What a program in a guest needs to sign in to the API server.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use nfd_tests::ControlPlane;
use serde_json::Value;

/// The certificate that the API server presents.
pub fn authority(plane: &ControlPlane) -> Result<String> {
    Ok(fs::read_to_string(plane.files().path().join("serving.crt"))?)
}

/// The token in a kubeconfig that the control plane has written.
pub fn token(kubeconfig: &Path) -> Result<String> {
    let config: Value = serde_json::from_slice(&fs::read(kubeconfig)?)?;
    let token = config["users"][0]["user"]["token"].as_str();
    Ok(token.with_context(|| format!("{} has no token", kubeconfig.display()))?.to_owned())
}
