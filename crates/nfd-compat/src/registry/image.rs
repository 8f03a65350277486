//! An image, its builds, and their specs.

use std::{fmt, time::Duration};

use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;

use super::content::{self, Descriptor, Digest, MAX_MANIFEST_BYTES};
use super::{Error, LAYER_TYPE, Options, Platform, session::Session};
use crate::{MAX_SPEC_BYTES, Spec};

const CONFIG_TYPES: [&str; 2] =
    ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];

/// An image in a registry, pinned to the digest that its name had when it was opened.
pub struct Image {
    session: Session,
    timeout: Duration,
    /// What the name points at: an index, or a single manifest.
    root: Descriptor,
    /// The one build that [`Options::platform`] chose.
    chosen: Option<Descriptor>,
    /// The manifests whose platform is known.
    builds: Vec<Build>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    media_type: Option<String>,
    manifests: Option<Vec<Build>>,
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
struct Build {
    #[serde(default)]
    platform: Platform,
    #[serde(flatten)]
    manifest: Descriptor,
}

impl Image {
    /// Looks up an image by its name, `REGISTRY/REPOSITORY[:TAG][@DIGEST]`.
    pub async fn open(name: &str, options: Options) -> Result<Self, Error> {
        let mut session = Session::new(name, &options)?;
        let (root, mut builds) = in_time(&mut session, options.timeout, resolve).await?;
        builds.retain(|build| build.platform.is_real());
        let mut image = Self { session, timeout: options.timeout, root, chosen: None, builds };
        if let Some(platform) = &options.platform {
            image.chosen = image.build_for(platform)?.cloned();
            image.builds.retain(|build| platform.accepts(&build.platform));
        }
        Ok(image)
    }

    /// Fails if the image says what it is built for, and `platform` is not among that.
    pub fn supports(&self, platform: &Platform) -> Result<(), Error> {
        self.build_for(platform).map(drop)
    }

    fn build_for(&self, platform: &Platform) -> Result<Option<&Descriptor>, Error> {
        let found = self.builds.iter().find(|build| platform.accepts(&build.platform));
        if found.is_none() && !self.builds.is_empty() {
            let offered: Vec<_> =
                self.builds.iter().map(|build| build.platform.to_string()).collect();
            return Err(Error::NoPlatform {
                wanted: platform.to_string(),
                offered: offered.join(", "),
            });
        }
        Ok(found.map(|build| &build.manifest))
    }

    /// The newest spec for a node of this platform. It is looked for on the build that
    /// [`Options::platform`] chose, then on the image as a whole, then on the node's own build.
    pub async fn spec(&mut self, node: &Platform) -> Result<Spec, Error> {
        let places = [self.chosen.as_ref(), Some(&self.root), self.build_for(node).ok().flatten()];
        let mut subjects: Vec<_> =
            places.into_iter().flatten().map(|place| place.digest.clone()).collect();
        subjects.dedup();
        let search = async |session: &mut Session| {
            for subject in &subjects {
                if let Some(artifact) = session.newest_spec(subject).await? {
                    return read_spec(session, &artifact).await;
                }
            }
            Err(Error::NoSpec(session.reference.whole()))
        };
        in_time(&mut self.session, self.timeout, search).await
    }

    /// Attaches a spec to the build that [`Options::platform`] chose, or else to the image as a
    /// whole, and returns the artifact's digest. Earlier specs stay, and the newest one counts.
    /// A spec with [faults](Spec::faults) is refused.
    pub async fn attach(&mut self, spec: &Spec) -> Result<String, Error> {
        if let Some(fault) = spec.faults().into_iter().next() {
            return Err(Error::Faulty(Box::new(fault)));
        }
        let subject = self.chosen.as_ref().unwrap_or(&self.root);
        in_time(&mut self.session, self.timeout, async |session| {
            session.attach(subject, spec).await
        })
        .await
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Image")
            .field(&self.session.reference.whole())
            .field(&self.root.digest)
            .finish()
    }
}

async fn in_time<T>(
    session: &mut Session,
    timeout: Duration,
    work: impl AsyncFnOnce(&mut Session) -> Result<T, Error>,
) -> Result<T, Error> {
    let outcome = tokio::time::timeout(timeout, work(session)).await;
    outcome.map_err(|_| Error::Stalled { registry: session.registry().into(), timeout })?
}

async fn resolve(session: &mut Session) -> Result<(Descriptor, Vec<Build>), Error> {
    const WHAT: &str = "the image's manifest";
    let reference = session.reference.clone();
    let pinned = reference
        .digest()
        .map(|text| Digest::try_from(text.to_owned()))
        .transpose()
        .map_err(Error::Reference)?;
    let path = format!("manifests/{}", reference.digest().or(reference.tag()).unwrap_or("latest"));
    let response = session.find(&path).await?.ok_or_else(|| Error::NoImage(reference.whole()))?;
    let announced = content::header(&response, "docker-content-digest")
        .and_then(|text| text.to_owned().try_into().ok());
    let content_type = content::header(&response, CONTENT_TYPE).unwrap_or_default().to_owned();
    let bytes = content::read(response, WHAT, MAX_MANIFEST_BYTES).await?;
    let digest = pinned.or(announced).unwrap_or_else(|| Digest::of(&bytes));
    digest.verify(WHAT, &bytes)?;

    let manifest: Manifest = content::json(WHAT, &bytes)?;
    let root = Descriptor {
        media_type: manifest.media_type.unwrap_or(content_type),
        digest,
        size: bytes.len(),
    };
    let is_image = |config: &Descriptor| CONFIG_TYPES.contains(&&*config.media_type);
    let Some(config) = manifest.config.filter(is_image) else {
        return Ok((root, manifest.manifests.unwrap_or_default()));
    };
    const CONFIG: &str = "the image's config";
    let platform =
        content::json(CONFIG, &session.fetch("blobs", &config, CONFIG, MAX_MANIFEST_BYTES).await?)?;
    Ok((root.clone(), vec![Build { platform, manifest: root }]))
}

async fn read_spec(session: &mut Session, artifact: &Descriptor) -> Result<Spec, Error> {
    const WHAT: &str = "the spec's manifest";
    let manifest: Manifest = content::json(
        WHAT,
        &session.fetch("manifests", artifact, WHAT, MAX_MANIFEST_BYTES).await?,
    )?;
    let layers = manifest.layers.unwrap_or_default();
    // `oras attach` gives a file a generic type unless it is told ours.
    let layer = layers.iter().find(|layer| layer.media_type == LAYER_TYPE).or(layers.first());
    let layer = layer.ok_or_else(|| Error::bad_answer(WHAT, "it lists no file"))?;
    let bytes = session.fetch("blobs", layer, "the spec", MAX_SPEC_BYTES).await?;
    Ok(Spec::parse(&format!("the spec of {}", session.reference.whole()), bytes)?)
}
