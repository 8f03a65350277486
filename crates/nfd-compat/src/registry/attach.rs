//! Uploads a spec as an artifact that refers to an image.

use std::collections::BTreeMap;

use oci_spec::image::{ANNOTATION_CREATED, ANNOTATION_TITLE};
use reqwest::Url;
use reqwest::header::{HeaderMap, LOCATION};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::content::{self, Descriptor, Digest, MAX_MANIFEST_BYTES};
use super::session::{Action, Authorization, OCI_INDEX, OCI_MANIFEST, Session};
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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Artifact {
    schema_version: u8,
    media_type: &'static str,
    artifact_type: &'static str,
    config: Entry,
    layers: [Entry; 1],
    subject: Descriptor,
    annotations: Annotations,
}

/// A descriptor with what it says about its content.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    #[serde(flatten)]
    descriptor: Descriptor,
    #[serde(skip_serializing_if = "Option::is_none")]
    artifact_type: Option<&'static str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    annotations: Annotations,
}

type Annotations = BTreeMap<&'static str, String>;

impl Session {
    pub(super) async fn attach(
        &mut self,
        subject: &Descriptor,
        spec: &Spec,
    ) -> Result<String, Error> {
        // A token for pulling would be refused, and not always with a challenge to get another.
        (self.actions, self.authorization) = ("pull,push", Authorization::Anonymous);
        self.push_blob(EMPTY_CONFIG).await?;
        self.push_blob(spec.text()).await?;
        let manifest = artifact(subject, spec);
        let body = encode(&manifest)?;
        let entry = Entry {
            artifact_type: Some(ARTIFACT_TYPE),
            annotations: manifest.annotations,
            ..entry(OCI_MANIFEST, body.get())
        };
        let digest = entry.descriptor.digest.as_str();
        let answer = self.push_manifest(digest, OCI_MANIFEST, &body).await?;

        // A registry that lists the artifact among the referrers by itself says so.
        if answer.get("OCI-Subject").is_none_or(|listed| listed != subject.digest.as_str()) {
            let mut manifests = self.fallback_entries(&subject.digest).await?;
            manifests.push(encode(&entry)?);
            let media_type = OCI_INDEX;
            let index = encode(&Index { schema_version: 2, media_type, manifests })?;
            self.push_manifest(&referrers::fallback_tag(&subject.digest), media_type, &index)
                .await?;
        }
        Ok(digest.to_owned())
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

fn artifact(subject: &Descriptor, spec: &Spec) -> Artifact {
    let title = [(ANNOTATION_TITLE, FILE_NAME.to_owned())];
    Artifact {
        schema_version: 2,
        media_type: OCI_MANIFEST,
        artifact_type: ARTIFACT_TYPE,
        config: entry("application/vnd.oci.empty.v1+json", EMPTY_CONFIG),
        layers: [Entry { annotations: title.into(), ..entry(LAYER_TYPE, spec.text()) }],
        subject: subject.clone(),
        // With its fraction of a second, so that of two in quick succession the later is newer.
        annotations: [(ANNOTATION_CREATED, jiff::Timestamp::now().to_string())].into(),
    }
}

fn entry(media_type: &str, content: &str) -> Entry {
    let digest = Digest::of(content.as_bytes());
    let descriptor = Descriptor { media_type: media_type.into(), digest, size: content.len() };
    Entry { descriptor, artifact_type: None, annotations: Annotations::new() }
}

fn encode(value: &impl Serialize) -> Result<Box<RawValue>, Error> {
    to_raw_value(value).map_err(|error| Error::bad_answer(WHAT, error))
}
