//! Tokens that change: from a file, or from a plugin. kube sends a file's line end with its token.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use k8s_openapi::jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig};
use tokio::sync::Mutex;
use tokio::time::Instant;
use tower::BoxError;

use crate::plugin::{self, Credential};

const FILE_LIFETIME: Duration = Duration::from_secs(50);
/// A token that is about to expire would not outlast its request's way to the server.
const EXPIRY_MARGIN: Duration = Duration::from_secs(10);

pub(crate) struct Bearer {
    source: Source,
    token: Mutex<Token>,
}

enum Source {
    File(String),
    Plugin(Box<ExecConfig>),
}

struct Token {
    header: HeaderValue,
    renew_at: Option<Instant>,
}

impl Bearer {
    /// Takes the token file and the plugin out of a user's settings, and leaves what is constant,
    /// with the plugin's certificate. As for kubectl, any other login keeps the plugin from running.
    pub(crate) async fn take_from(user: &mut AuthInfo) -> Result<Option<Self>, BoxError> {
        let (file, plugin) = (user.token_file.take(), user.exec.take());
        if user.token.is_some() || user.password.is_some() || user.auth_provider.is_some() {
            return Ok(None);
        }
        let has_certificate =
            user.client_certificate.is_some() || user.client_certificate_data.is_some();
        let (token, source) = match (file.filter(|path| !path.is_empty()), plugin) {
            (Some(path), _) => (Some(Token::read(&path)?), Source::File(path)),
            (None, Some(plugin)) if !has_certificate => {
                let given = plugin::run(&plugin).await?;
                let encoded = |pem: &String| BASE64_STANDARD.encode(format!("{pem}\n"));
                user.client_certificate_data = given.client_certificate_data.as_ref().map(encoded);
                user.client_key_data = given.client_key_data.as_ref().map(encoded).map(Into::into);
                (Token::given(given)?, Source::Plugin(Box::new(plugin)))
            }
            (None, _) => return Ok(None),
        };
        Ok(token.map(|token| Self { source, token: Mutex::new(token) }))
    }

    /// The value of `Authorization`. Requests wait for one renewal together.
    pub(crate) async fn header(&self) -> Result<HeaderValue, BoxError> {
        let mut token = self.token.lock().await;
        if token.renew_at.is_some_and(|time| time <= Instant::now()) {
            match &self.source {
                // Some remove the file once the program has started, so the last token stays.
                Source::File(path) => match Token::read(path) {
                    Ok(fresh) => *token = fresh,
                    Err(_) => token.renew_at = Some(Instant::now() + FILE_LIFETIME),
                },
                Source::Plugin(plugin) => {
                    let fresh = Token::given(plugin::run(plugin).await?)?;
                    *token = fresh.ok_or("the exec plugin no longer gives a token")?;
                }
            }
        }
        Ok(token.header.clone())
    }
}

impl Token {
    fn new(text: &str, lifetime: Option<Duration>) -> Result<Self, BoxError> {
        let mut header = HeaderValue::try_from(format!("Bearer {}", text.trim()))
            .map_err(|_| "the token has a line end or a control character in it")?;
        header.set_sensitive(true);
        Ok(Self { header, renew_at: lifetime.and_then(|time| Instant::now().checked_add(time)) })
    }

    fn read(path: &str) -> Result<Self, BoxError> {
        let token = match std::fs::read_to_string(path) {
            Ok(text) if text.trim().is_empty() => Err("it is empty".into()),
            Ok(text) => Self::new(&text, Some(FILE_LIFETIME)),
            Err(cause) => Err(cause.into()),
        };
        token.map_err(|cause| format!("tokenFile {path}: {cause}").into())
    }

    fn given(credential: Credential) -> Result<Option<Self>, BoxError> {
        let lifetime = credential.expiration_timestamp.map(|expiry| {
            let left = Duration::try_from(Timestamp::now().duration_until(expiry));
            left.unwrap_or_default().saturating_sub(EXPIRY_MARGIN)
        });
        let token = credential.token.filter(|token| !token.is_empty());
        token.map(|token| Self::new(&token, lifetime)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tokio::time::advance;

    use super::*;

    async fn bearer(user: Value) -> Result<Option<Bearer>, BoxError> {
        Bearer::take_from(&mut serde_json::from_value(user).unwrap()).await
    }

    #[tokio::test(start_paused = true)]
    async fn a_file_is_trimmed_and_read_again_and_outlived_by_its_token() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "first\n").unwrap();
        let bearer = bearer(json!({"tokenFile": file.path()})).await.unwrap().unwrap();
        std::fs::write(&file, " second\r\n").unwrap();
        assert_eq!(bearer.header().await.unwrap(), "Bearer first");
        advance(Duration::from_secs(60)).await;
        assert_eq!(bearer.header().await.unwrap(), "Bearer second");
        drop(file);
        advance(Duration::from_secs(60)).await;
        assert_eq!(bearer.header().await.unwrap(), "Bearer second");
    }

    #[tokio::test(start_paused = true)]
    async fn a_plugin_runs_again_only_when_its_token_expires() {
        let runs = tempfile::NamedTempFile::new().unwrap();
        let script = r#"printf x >> "$RUNS"
            echo "{\"status\": {\"token\": \"$(cat "$RUNS")\", \"expirationTimestamp\": \"$0\"}}""#;
        let expiry = Timestamp::now() + Duration::from_secs(600);
        let plugin = json!({
            "command": "sh",
            "args": ["-c", script, expiry],
            "env": [{"name": "RUNS", "value": runs.path()}],
        });
        let bearer = bearer(json!({"exec": plugin})).await.unwrap().unwrap();
        advance(Duration::from_secs(500)).await;
        assert_eq!(bearer.header().await.unwrap(), "Bearer x");
        advance(Duration::from_secs(100)).await;
        assert_eq!(bearer.header().await.unwrap(), "Bearer xx");
        assert_eq!(bearer.header().await.unwrap(), "Bearer xx");
    }

    #[tokio::test]
    async fn a_failing_plugin_is_named_without_its_output() {
        for (plugin, message) in [
            (json!({"command": "false"}), r#"the exec plugin "false" ended with exit status: 1"#),
            (json!({"command": "echo", "args": ["secret"]}), "printed no ExecCredential"),
            (json!({"command": "/none", "installHint": "Get it."}), "(os error 2). Get it."),
        ] {
            let error = bearer(json!({"exec": plugin})).await.err().unwrap().to_string();
            assert!(error.contains(message) && !error.contains("secret"), "{error}");
        }
    }
}
