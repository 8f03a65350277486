//! The bodies of answers: bounded, and verified against their digests.

use data_encoding::HEXLOWER;
use reqwest::Response;
use reqwest::header::{AsHeaderName, CONTENT_TYPE};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest as _, Sha256, Sha512};

use super::Error;
use super::error::root_cause;

/// The size that the distribution spec asks every registry to take.
pub(super) const MAX_MANIFEST_BYTES: usize = 4 << 20;

/// A well-formed digest, which is therefore safe in an address and in a message.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub(super) struct Digest(String);

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let length = |hex: &str| HEXLOWER.decode(hex.as_bytes()).map_or(0, |bytes| bytes.len());
        match text.split_once(':').map(|(algorithm, hex)| (algorithm, length(hex))) {
            Some(("sha256", 32) | ("sha512", 64)) => Ok(Self(text)),
            _ => Err(format!("{text:?} is not a SHA-256 or SHA-512 digest")),
        }
    }
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(format!("sha256:{}", HEXLOWER.encode(&Sha256::digest(bytes))))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn verify(&self, what: &'static str, bytes: &[u8]) -> Result<(), Error> {
        let actual = match self.0.starts_with("sha512") {
            true => format!("sha512:{}", HEXLOWER.encode(&Sha512::digest(bytes))),
            false => Self::of(bytes).0,
        };
        if actual == self.0 {
            Ok(())
        } else {
            Err(Error::WrongDigest { what, expected: self.0.clone(), actual })
        }
    }
}

/// A pointer to a manifest or blob.
#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    pub digest: Digest,
    pub size: usize,
}

/// The body of a failure. Its codes are not read, since registries add their own.
#[derive(Default, Deserialize)]
struct Complaints {
    errors: Vec<Complaint>,
}

#[derive(Deserialize)]
struct Complaint {
    #[serde(default)]
    message: String,
}

pub(super) fn header(response: &Response, name: impl AsHeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

pub(super) fn is_html(response: &Response) -> bool {
    header(response, CONTENT_TYPE).is_some_and(|kind| kind.to_lowercase().starts_with("text/html"))
}

/// The body of a successful answer.
pub(super) async fn read(
    mut response: Response,
    what: &'static str,
    limit: usize,
) -> Result<Vec<u8>, Error> {
    let mut body = Vec::new();
    while let Some(chunk) =
        response.chunk().await.map_err(|error| Error::bad_answer(what, root_cause(error)))?
    {
        if body.len() + chunk.len() > limit {
            return Err(Error::TooLarge { what, limit });
        }
        body.extend(chunk);
    }
    if response.status().is_success() {
        Ok(body)
    } else {
        Err(complaint(what, response.status().as_u16(), &body))
    }
}

/// An error status, with the registry's explanation if it is in the standard form.
fn complaint(what: &'static str, status: u16, body: &[u8]) -> Error {
    let Complaints { errors } = serde_json::from_slice(body).unwrap_or_default();
    let said: String = errors.iter().map(|error| format!(": {}", error.message)).collect();
    Error::bad_answer(what, format!("HTTP status {status}{said}"))
}

pub(super) fn json<T: DeserializeOwned>(what: &'static str, bytes: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(bytes).map_err(|error| Error::bad_answer(what, error))
}
