//! kubectl and helm, which know every way of signing in to a cluster.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use nfd_tests::tools::{HELM, KUBECTL};
use nfd_tests::{items, output};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::objects::Pod;

/// The namespace that the suite creates and works in.
pub const NAMESPACE: &str = "nfd-e2e";

pub struct Clients {
    kubectl: PathBuf,
    helm: PathBuf,
    /// Without one, they use the current context.
    kubeconfig: Option<PathBuf>,
}

impl Clients {
    pub fn new(kubeconfig: Option<PathBuf>) -> Result<Self> {
        Ok(Self { kubectl: KUBECTL.path()?, helm: HELM.path()?, kubeconfig })
    }

    pub fn helm(&self, arguments: &[&str]) -> Result<String> {
        output(&mut self.command(&self.helm, arguments))
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        output(&mut self.kubectl_command(arguments))
    }

    pub fn kubectl_command(&self, arguments: &[&str]) -> Command {
        self.command(&self.kubectl, arguments)
    }

    /// One object, or `null` if it cannot be read, so that a wait goes on.
    pub fn get(&self, kind: &str, name: &str) -> Value {
        let json = self.kubectl(&["get", kind, name, "--output=json"]).unwrap_or_default();
        serde_json::from_str(&json).unwrap_or_default()
    }

    pub fn list(&self, kind: &str, selector: &str) -> Result<Vec<Value>> {
        let json = self.kubectl(&["get", kind, "--selector", selector, "--output=json"])?;
        Ok(items(&serde_json::from_str::<Value>(&json)?["items"]).to_vec())
    }

    pub fn read<T: DeserializeOwned>(&self, kind: &str, name: &str) -> Result<T> {
        let json = self.kubectl(&["get", kind, name, "--output=json"])?;
        serde_json::from_str(&json).with_context(|| format!("cannot decode {kind} {name}"))
    }

    pub fn pods(&self, selector: &str) -> Result<Vec<Pod>> {
        let pods = self.list("pods", selector)?.into_iter().map(serde_json::from_value);
        pods.collect::<Result<_, _>>().with_context(|| format!("cannot decode the pods {selector}"))
    }

    pub fn create(&self, object: &Value) -> Result<()> {
        let mut command = self.kubectl_command(&["create", "--filename=-"]);
        let mut kubectl = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
        write!(kubectl.stdin.take().context("kubectl has no input")?, "{object}")?;
        ensure!(kubectl.wait()?.success(), "cannot create {object}");
        Ok(())
    }

    fn command(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).args(["--namespace", NAMESPACE]);
        if let Some(kubeconfig) = &self.kubeconfig {
            command.env("KUBECONFIG", kubeconfig);
            command.env("KUBECACHEDIR", kubeconfig.with_extension("cache"));
        }
        command
    }
}
