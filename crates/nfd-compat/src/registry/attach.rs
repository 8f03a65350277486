//! Uploads a spec as an artifact that refers to an image.

use std::collections::BTreeMap;

use oci_client::annotations::{ORG_OPENCONTAINERS_IMAGE_CREATED, ORG_OPENCONTAINERS_IMAGE_TITLE};
use oci_client::manifest::{
    OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest,
};
use oci_client::secrets::RegistryAuth;
use reqwest::Url;
use reqwest::header::{HeaderMap, LOCATION};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::content::{self, Descriptor, Digest, MAX_MANIFEST_BYTES};
use super::session::{Action, Session};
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
        // A token for pulling would be refused, and not always with a challenge to get another.
        (self.actions, self.authorization) = ("pull,push", RegistryAuth::Anonymous);
        self.push_blob(EMPTY_CONFIG).await?;
        self.push_blob(spec.text()).await?;
        let manifest = artifact(subject, spec);
        let body = encode(&manifest)?;
        let entry = OciDescriptor {
            artifact_type: manifest.artifact_type,
            annotations: manifest.annotations,
            ..descriptor(OCI_IMAGE_MEDIA_TYPE, body.get())
        };
        let answer = self.push_manifest(&entry.digest, OCI_IMAGE_MEDIA_TYPE, &body).await?;

        // A registry that lists the artifact among the referrers by itself says so.
        if answer.get("OCI-Subject").is_none_or(|listed| listed != subject.digest.as_str()) {
            let mut manifests = self.fallback_entries(&subject.digest).await?;
            manifests.push(encode(&entry)?);
            let media_type = OCI_IMAGE_INDEX_MEDIA_TYPE;
            let index = encode(&Index { schema_version: 2, media_type, manifests })?;
            self.push_manifest(&referrers::fallback_tag(&subject.digest), media_type, &index)
                .await?;
        }
        Ok(entry.digest)
    }

    async fn push_blob(&mut self, body: &str) -> Result<(), Error> {
        let opened = self.request(Action::Post, &self.url("blobs/uploads/")?).await?;
        let place =
            content::header(&opened, LOCATION).and_then(|place| opened.url().join(place).ok());
        content::read(opened, WHAT, MAX_MANIFEST_BYTES).await?;
        let mut url =
            place.ok_or_else(|| Error::bad_answer(WHAT, "it names no place to upload to"))?;
        url.query_pairs_mut().append_pair("digest", Digest::of(body.as_bytes()).as_str());
        self.put(&url, "application/octet-stream", body).await.map(drop)
    }

    async fn push_manifest(
        &mut self,
        name: &str,
        media_type: &str,
        body: &RawValue,
    ) -> Result<HeaderMap, Error> {
        self.put(&self.url(&format!("manifests/{name}"))?, media_type, body.get()).await
    }

    async fn put(&mut self, url: &Url, media_type: &str, body: &str) -> Result<HeaderMap, Error> {
        let response = self.request(Action::Put { media_type, body }, url).await?;
        let headers = response.headers().clone();
        content::read(response, WHAT, MAX_MANIFEST_BYTES).await.map(|_| headers)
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
