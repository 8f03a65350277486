//! The artifacts that refer to a manifest.

use jiff::Timestamp;
use reqwest::{Response, Url, header};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::content::{self, Descriptor, Digest, MAX_MANIFEST_BYTES};
use super::session::{Action, Session};
use super::{ARTIFACT_TYPE, Error};

pub(super) const WHAT: &str = "the list of referrers";
const MAX_PAGES: usize = 100;

/// Entries stay as they are, so that other tools' need not make sense to us and survive a rewrite.
#[derive(Deserialize)]
struct Listing {
    manifests: Option<Vec<Box<RawValue>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    artifact_type: String,
    annotations: Option<Annotations>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "org.opencontainers.image.created")]
    created: Option<String>,
}

/// The tag under which clients keep the list on a registry without the referrers API.
pub(super) fn fallback_tag(subject: &Digest) -> String {
    let (algorithm, hex) = subject.as_str().split_once(':').unwrap_or_default();
    format!("{algorithm}-{hex:.64}")
}

impl Session {
    /// The spec artifact that was created last. One with no date counts as the oldest.
    pub(super) async fn newest_spec(
        &mut self,
        subject: &Digest,
    ) -> Result<Option<Descriptor>, Error> {
        let Some(mut page) = self.first_page(subject).await? else {
            return describe(newest(self.fallback_entries(subject).await?));
        };
        let mut best = None;
        for _ in 0..MAX_PAGES {
            best = newest(best.into_iter().chain(entries(&page.body)?));
            match page.next {
                Some(url) => page = Page::read(self.get(&url).await?).await?,
                None => return describe(best),
            }
        }
        Err(Error::bad_answer(WHAT, format!("it has more than {MAX_PAGES} pages")))
    }

    /// `None` if the registry has no referrers API.
    async fn first_page(&mut self, subject: &Digest) -> Result<Option<Page>, Error> {
        let mut url = self.url(&format!("referrers/{}", subject.as_str()))?;
        url.query_pairs_mut().append_pair("artifactType", ARTIFACT_TYPE);
        let response = self.request(Action::GetReferrers, &url).await?;
        // The standard says 404, but older registries stumble over the path in other ways, or hand
        // it to their web interface. A gateway's page about an outage says nothing of the API.
        match response.status().as_u16() {
            300..=400 | 404..=406 | 501 => return Ok(None),
            200..=299 | 403 if content::is_html(&response) => return Ok(None),
            _ => {}
        }
        let page = Page::read(response).await?;
        let is_markup = page.body.trim_ascii_start().starts_with(b"<");
        Ok(if is_markup { None } else { Some(page) })
    }

    pub(super) async fn fallback_entries(
        &mut self,
        subject: &Digest,
    ) -> Result<Vec<Box<RawValue>>, Error> {
        match self.find(&format!("manifests/{}", fallback_tag(subject))).await? {
            Some(response) => entries(&Page::read(response).await?.body),
            None => Ok(Vec::new()),
        }
    }
}

struct Page {
    body: Vec<u8>,
    next: Option<Url>,
}

impl Page {
    async fn read(response: Response) -> Result<Self, Error> {
        let next = next_link(&response).map(|link| response.url().join(link)).transpose();
        let next = next.map_err(|error| Error::bad_answer(WHAT, error))?;
        Ok(Self { body: content::read(response, WHAT, MAX_MANIFEST_BYTES).await?, next })
    }
}

fn entries(body: &[u8]) -> Result<Vec<Box<RawValue>>, Error> {
    Ok(content::json::<Listing>(WHAT, body)?.manifests.unwrap_or_default())
}

/// Registries need not filter by type. Of equally new specs, the last listed wins.
fn newest(entries: impl IntoIterator<Item = Box<RawValue>>) -> Option<Box<RawValue>> {
    let dated = entries.into_iter().filter_map(|raw| {
        let entry = serde_json::from_str::<Entry>(raw.get())
            .ok()
            .filter(|entry| entry.artifact_type == ARTIFACT_TYPE)?;
        Some((entry.annotations.and_then(|all| all.created?.parse::<Timestamp>().ok()), raw))
    });
    dated.max_by_key(|(created, _)| *created).map(|(_, raw)| raw)
}

fn describe(entry: Option<Box<RawValue>>) -> Result<Option<Descriptor>, Error> {
    entry.map(|raw| content::json(WHAT, raw.get().as_bytes())).transpose()
}

fn next_link(response: &Response) -> Option<&str> {
    let headers =
        response.headers().get_all(header::LINK).iter().filter_map(|value| value.to_str().ok());
    let mut links =
        headers.flat_map(|value| value.split('<')).filter_map(|link| link.split_once('>'));
    links
        .find(|(_, parameters)| parameters.replace('"', "").contains("rel=next"))
        .map(|(url, _)| url)
}
