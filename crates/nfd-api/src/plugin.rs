//! A kubeconfig's `exec` plugin. kube would run it once for TLS and once more for the token, and
//! each run may ask for a password or open a browser.

use std::io::{self, IsTerminal};
use std::process::{ExitStatus, Stdio};

use k8s_openapi::jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

/// What a plugin gives: a token, a certificate with its key, or both.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Credential {
    pub(crate) token: Option<String>,
    pub(crate) client_certificate_data: Option<String>,
    pub(crate) client_key_data: Option<String>,
    pub(crate) expiration_timestamp: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Answer {
    status: Credential,
}

/// Neither the arguments nor the output are repeated, since they may hold secrets.
#[derive(Debug, thiserror::Error)]
#[error("the exec plugin {command:?} {fault}")]
pub(crate) struct PluginError {
    command: String,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("cannot be run: {cause}{hint}")]
    Start { cause: io::Error, hint: String },
    #[error("ended with {0}")]
    Failed(ExitStatus),
    #[error("printed no ExecCredential with a token or a certificate in its status")]
    NoCredential,
}

pub(crate) async fn run(plugin: &ExecConfig) -> Result<Credential, PluginError> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let error = |fault| PluginError { command: program.to_owned(), fault };
    let finished = async { command(program, plugin).spawn()?.wait_with_output().await };
    let output = finished.await.map_err(|cause| {
        let hint = plugin.install_hint.as_ref().map(|hint| format!(". {}", hint.trim()));
        error(Fault::Start { cause, hint: hint.unwrap_or_default() })
    })?;
    if !output.status.success() {
        return Err(error(Fault::Failed(output.status)));
    }
    let answer = serde_saphyr::from_slice::<Answer>(&output.stdout).ok();
    (answer.map(|answer| answer.status))
        .filter(|given| given.token.is_some() || given.client_certificate_data.is_some())
        .ok_or_else(|| error(Fault::NoCredential))
}

fn command(program: &str, plugin: &ExecConfig) -> Command {
    let interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let mut request = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": interactive},
    });
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = plugin.env.iter().flatten();
    // Like kubectl, find `aws.cmd` for `aws`. The standard library tries only `.exe`.
    #[cfg(windows)]
    let program = which::which(program).unwrap_or_else(|_| program.into());
    let mut command = Command::new(program);
    command
        .args(plugin.args.iter().flatten())
        .envs(variables.filter_map(|variable| variable.get("name").zip(variable.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    command
}
