//! Uploads a spec as an artifact that refers to an image.

use std::collections::BTreeMap;

use oci_client::annotations::{ORG_OPENCONTAINERS_IMAGE_CREATED, ORG_OPENCONTAINERS_IMAGE_TITLE};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{
    OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest,
};
use oci_client::{Client, Reference};
use reqwest::{StatusCode, header::HeaderValue};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::content::{self, Descriptor, Digest};
use super::session::{self, Session};
use super::{ARTIFACT_TYPE, Error, LAYER_TYPE, referrers};
use crate::Spec;

const WHAT: &str = "the upload";
const EMPTY_CONFIG: &str = "{}";
/// The name that `oras pull` saves the spec under.
const FILE_NAME: &str = "compatibility.yaml";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Index {
    schema_version: u8,
    media_type: &'static str,
    manifests: Vec<Box<RawValue>>,
}

impl Session {
    pub(super) async fn attach(
        &mut self,
        subject: &Descriptor,
        spec: &Spec,
    ) -> Result<String, Error> {
        let client = self.uploader().await?;
        let manifest = artifact(subject, spec);
        for (blob, descriptor) in
            [(EMPTY_CONFIG, &manifest.config), (spec.text(), &manifest.layers[0])]
        {
            let pushed =
                client.push_blob(&self.reference, blob.to_owned(), &descriptor.digest).await;
            pushed.map_err(|error| self.upload_error(error))?;
        }
        let body = encode(&manifest)?;
        let entry = OciDescriptor {
            artifact_type: manifest.artifact_type,
            annotations: manifest.annotations,
            ..descriptor(OCI_IMAGE_MEDIA_TYPE, body.get())
        };
        self.push_manifest(&client, &entry.digest, OCI_IMAGE_MEDIA_TYPE, &body).await?;

        if self.first_page(&subject.digest).await?.is_none() {
            let mut manifests = self.fallback_entries(&subject.digest).await?;
            manifests.push(encode(&entry)?);
            let index = encode(&Index {
                schema_version: 2,
                media_type: OCI_IMAGE_INDEX_MEDIA_TYPE,
                manifests,
            })?;
            self.push_manifest(
                &client,
                &referrers::fallback_tag(&subject.digest),
                OCI_IMAGE_INDEX_MEDIA_TYPE,
                &index,
            )
            .await?;
        }
        Ok(entry.digest)
    }

    /// A client that is logged in for pushing.
    async fn uploader(&mut self) -> Result<Client, Error> {
        self.actions = "pull,push";
        let greeting = self.send(self.http.get(self.url("/v2/")?)).await?;
        if greeting.status() == StatusCode::UNAUTHORIZED {
            self.log_in(&greeting).await?;
        }
        let protocol =
            if self.base.scheme() == "http" { ClientProtocol::Http } else { ClientProtocol::Https };
        let config =
            ClientConfig { protocol, user_agent: session::USER_AGENT, ..ClientConfig::default() };
        let client = Client::try_from(config).map_err(|error| self.upload_error(error))?;
        // Anonymous is left out, or the client would go to the token service by itself.
        if self.authorization != oci_client::secrets::RegistryAuth::Anonymous {
            client.store_auth_if_needed(self.registry(), &self.authorization).await;
        }
        Ok(client)
    }

    async fn push_manifest(
        &self,
        client: &Client,
        name: &str,
        media_type: &'static str,
        body: &RawValue,
    ) -> Result<(), Error> {
        // A digest goes as a tag too: given as a digest, the client panics if the answer has no Location.
        let target = Reference::with_tag(
            self.reference.registry().into(),
            self.reference.repository().into(),
            name.into(),
        );
        let pushed = client
            .push_manifest_raw(&target, body.get().to_owned(), HeaderValue::from_static(media_type))
            .await;
        pushed.map(drop).map_err(|error| self.upload_error(error))
    }

    fn upload_error(&self, error: OciDistributionError) -> Error {
        match error {
            OciDistributionError::ServerError { code: 401 | 403, .. } => self.refusal(),
            OciDistributionError::ServerError { code, message, .. } => {
                content::complaint(WHAT, code, message.as_bytes())
            }
            OciDistributionError::RequestError(error) => {
                session::unreachable(self.registry(), error)
            }
            other => Error::bad_answer(WHAT, other),
        }
    }
}

fn artifact(subject: &Descriptor, spec: &Spec) -> OciImageManifest {
    let annotation = |name: &str, value: String| Some(BTreeMap::from([(name.to_owned(), value)]));
    let layer = OciDescriptor {
        annotations: annotation(ORG_OPENCONTAINERS_IMAGE_TITLE, FILE_NAME.into()),
        ..descriptor(LAYER_TYPE, spec.text())
    };
    OciImageManifest {
        media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
        artifact_type: Some(ARTIFACT_TYPE.into()),
        config: descriptor("application/vnd.oci.empty.v1+json", EMPTY_CONFIG),
        layers: vec![layer],
        subject: Some(pointer(&subject.media_type, &subject.digest, subject.size)),
        // With its fraction of a second, so that of two in quick succession the later is newer.
        annotations: annotation(
            ORG_OPENCONTAINERS_IMAGE_CREATED,
            jiff::Timestamp::now().to_string(),
        ),
        ..OciImageManifest::default()
    }
}

fn descriptor(media_type: &str, content: &str) -> OciDescriptor {
    pointer(media_type, &Digest::of(content.as_bytes()), content.len())
}

fn pointer(media_type: &str, digest: &Digest, size: usize) -> OciDescriptor {
    OciDescriptor {
        media_type: media_type.into(),
        digest: digest.as_str().into(),
        size: size as i64,
        ..OciDescriptor::default()
    }
}

fn encode(value: &impl Serialize) -> Result<Box<RawValue>, Error> {
    to_raw_value(value).map_err(|error| Error::bad_answer(WHAT, error))
}
