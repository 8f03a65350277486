//! Credentials, as given or from Docker's config file and credential helpers.

use std::{collections::BTreeMap, env, fmt, io, path::PathBuf, process::Stdio};

use serde::Deserialize;
use tokio::{io::AsyncWriteExt, process::Command};

/// Docker files its own registry under this name.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

/// Who to log in as. `Debug` shows no secret.
#[derive(Clone)]
#[non_exhaustive]
pub enum Login {
    /// Whatever `config.json` in `$DOCKER_CONFIG` or `~/.docker`, or a credential helper that it
    /// names, has for the registry.
    Docker,
    /// Nobody.
    Anonymous,
    /// A user name and a password.
    Password(String, String),
    /// A bearer token that the registry takes as it is.
    Token(String),
    /// An OAuth 2 refresh token, which the registry's token service exchanges for a bearer token.
    IdentityToken(String),
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").finish_non_exhaustive()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DockerConfig {
    auths: BTreeMap<String, Entry>,
    creds_store: String,
    cred_helpers: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
    registrytoken: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperReply {
    username: String,
    secret: String,
}

/// Docker's login for a registry, or why there is none. Parsers' messages can quote a secret, so
/// none is passed on.
pub(super) async fn from_docker(registry: &str) -> Result<Login, String> {
    let folder =
        env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = folder
        .or_else(|| Some(env::home_dir()?.join(".docker")))
        .ok_or("there is no home folder")?;
    let path = folder.join("config.json");
    let file = path.display();
    let bytes = std::fs::read(&path)
        .map_err(|cause| format!("none was given, and {file} cannot be read: {cause}"))?;
    let config: DockerConfig = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .map_err(|error| format!("{file} is malformed at line {}", error.line()))?;

    let helper = for_registry(&config.cred_helpers, registry).unwrap_or(&config.creds_store);
    let stored = for_registry(&config.auths, registry).and_then(Entry::login);
    if helper.is_empty() {
        return stored.ok_or_else(|| format!("none was given, and {file} has none for it"));
    }
    let program = format!("docker-credential-{helper}");
    let server = if registry == host(DOCKER_HUB) { DOCKER_HUB } else { registry };
    match ask_helper(&program, server).await {
        Ok(Some(login)) => Ok(login),
        Ok(None) => stored.ok_or_else(|| format!("{program} gave none")),
        Err(cause) => {
            stored.ok_or_else(|| format!("cannot run {program}, which {file} names: {cause}"))
        }
    }
}

/// The host in a key of the config file, which may be a whole URL.
fn host(key: &str) -> &str {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    match key.split_once('/').map_or(key, |(host, _)| host) {
        "docker.io" | "registry-1.docker.io" => "index.docker.io",
        host => host,
    }
}

fn for_registry<'m, T>(map: &'m BTreeMap<String, T>, registry: &str) -> Option<&'m T> {
    map.get(registry)
        .or_else(|| map.iter().find(|(key, _)| host(key) == host(registry)).map(|(_, value)| value))
}

impl Entry {
    fn login(&self) -> Option<Login> {
        let joined = data_encoding::BASE64
            .decode(self.auth.as_bytes())
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok());
        let (user, password) = joined
            .as_ref()
            .and_then(|text| text.split_once(':'))
            .unwrap_or((&self.username, &self.password));
        if !self.registrytoken.is_empty() {
            Some(Login::Token(self.registrytoken.clone()))
        } else if !self.identitytoken.is_empty() {
            Some(Login::IdentityToken(self.identitytoken.clone()))
        } else {
            (!user.is_empty()).then(|| Login::Password(user.into(), password.into()))
        }
    }
}

async fn ask_helper(program: &str, server: &str) -> io::Result<Option<Login>> {
    let mut command = Command::new(program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut helper = command.kill_on_drop(true).spawn()?;
    if let Some(mut input) = helper.stdin.take() {
        // A helper that answers without reading its input has still answered.
        _ = input.write_all(server.as_bytes()).await;
    }
    let reply =
        serde_json::from_slice::<HelperReply>(&helper.wait_with_output().await?.stdout).ok();
    Ok(reply.filter(|reply| !reply.secret.is_empty()).map(|reply| match &*reply.username {
        "<token>" => Login::IdentityToken(reply.secret),
        _ => Login::Password(reply.username, reply.secret),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_only_for_its_own_host_and_port() {
        for (key, registry, found) in [
            ("example.com", "example.com", true),
            ("https://example.com/v2/", "example.com", true),
            (DOCKER_HUB, "index.docker.io", true),
            ("docker.io", "index.docker.io", true),
            ("example.com", "example.com:5000", false),
            ("example.com", "evil-example.com", false),
            ("https://example.com.evil.org", "example.com", false),
        ] {
            assert_eq!(
                for_registry(&[(key.to_owned(), ())].into(), registry).is_some(),
                found,
                "{key} {registry}"
            );
        }
    }
}
