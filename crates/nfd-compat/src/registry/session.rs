//! Requests to one repository.
//!
//! The `oci-client` crate would not do. It reads one page of referrers, reads answers of any size,
//! and after a redirect to another host sends the credentials there if that host redirects to itself.

use std::time::Duration;

use oci_spec::distribution::Reference;
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url, header, redirect};

use super::content::{self, Descriptor};
use super::error::root_cause;
use super::{Error, Login, Options};

const MAX_REDIRECTS: usize = 10;
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
const USER_AGENT: &str = concat!("nfd/", env!("CARGO_PKG_VERSION"));
pub(super) const OCI_INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub(super) const OCI_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const MANIFEST_TYPES: [&str; 4] = [
    OCI_INDEX,
    OCI_MANIFEST,
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
];

/// What a request says about who sends it.
pub(super) enum Authorization {
    Anonymous,
    Basic(String, String),
    Bearer(String),
}

/// What to do at an address.
#[derive(Clone, Copy)]
pub(super) enum Action<'a> {
    Get,
    /// A `Get` that follows redirects to the API or to stored content, but not to a home page.
    GetReferrers,
    Post,
    Put {
        media_type: &'a str,
        body: &'a str,
    },
}

pub(super) struct Session {
    pub http: Client,
    pub reference: Reference,
    /// The repository's address, ending in a slash.
    pub base: Url,
    pub login: Login,
    /// Why Docker had no login to give.
    pub why_no_login: Option<String>,
    /// What the last login gave.
    pub authorization: Authorization,
    /// What to ask a token service for.
    pub actions: &'static str,
}

impl Session {
    pub fn new(image: &str, options: &Options) -> Result<Self, Error> {
        let reference: Reference =
            image.parse().map_err(|error| Error::Reference(format!("{error}")))?;
        let (scheme, registry) =
            (if options.plain_http { "http" } else { "https" }, reference.resolve_registry());
        let base = Url::parse(&format!("{scheme}://{registry}/v2/{}/", reference.repository()));
        // reqwest needs a process-wide provider. If the program has chosen one, that stays.
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but needs only a C compiler"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http =
            Client::builder().user_agent(USER_AGENT).redirect(redirect::Policy::none()).build();
        Ok(Self {
            http: http.map_err(|error| unreachable(registry, error))?,
            base: base.map_err(|error| Error::Reference(error.to_string()))?,
            reference,
            login: options.login.clone(),
            why_no_login: None,
            authorization: Authorization::Anonymous,
            actions: "pull",
        })
    }

    pub fn registry(&self) -> &str {
        self.reference.resolve_registry()
    }

    pub fn url(&self, path: &str) -> Result<Url, Error> {
        self.base.join(path).map_err(|error| Error::bad_answer("an address", error))
    }

    pub async fn get(&mut self, url: &Url) -> Result<Response, Error> {
        self.request(Action::Get, url).await
    }

    /// Gets what a descriptor points at, from `manifests` or `blobs`.
    pub(super) async fn fetch(
        &mut self,
        from: &str,
        wanted: &Descriptor,
        what: &'static str,
        limit: usize,
    ) -> Result<Vec<u8>, Error> {
        if wanted.size > limit {
            return Err(Error::TooLarge { what, limit });
        }
        let response = self.get(&self.url(&format!("{from}/{}", wanted.digest.as_str()))?).await?;
        let bytes = content::read(response, what, limit).await?;
        wanted.digest.verify(what, &bytes).map(|()| bytes)
    }

    /// Sends a request, logging in if the registry asks. Any status but a refusal is returned.
    pub async fn request(&mut self, action: Action<'_>, url: &Url) -> Result<Response, Error> {
        let mut delays = RETRY_DELAYS.into_iter();
        let mut has_logged_in = false;
        loop {
            let response =
                self.follow(action, url.clone(), &self.base, &self.authorization).await?;
            let from_registry = response.url().origin() == self.base.origin();
            match response.status().as_u16() {
                401 if from_registry && !has_logged_in => {
                    self.log_in(&response).await?;
                    has_logged_in = true;
                }
                403 if matches!(action, Action::GetReferrers) && content::is_html(&response) => {
                    return Ok(response);
                }
                401 | 403 if from_registry => return Err(self.refusal()),
                429 | 502..=504 => match delays.next() {
                    Some(delay) => tokio::time::sleep(delay).await,
                    None => return Ok(response),
                },
                _ => return Ok(response),
            }
        }
    }

    /// Follows redirects. Only requests to the scheme, host and port of `owner` are authorized.
    pub async fn follow(
        &self,
        action: Action<'_>,
        mut url: Url,
        owner: &Url,
        authorization: &Authorization,
    ) -> Result<Response, Error> {
        for _ in 0..=MAX_REDIRECTS {
            self.refuse_downgrade(&url)?;
            let request = match action {
                Action::Get | Action::GetReferrers => self
                    .http
                    .get(url.clone())
                    .header(header::ACCEPT, MANIFEST_TYPES.join(", ") + ", */*"),
                Action::Post => self.http.post(url.clone()).header(header::CONTENT_LENGTH, 0),
                Action::Put { media_type, body } => self
                    .http
                    .put(url.clone())
                    .header(header::CONTENT_TYPE, media_type)
                    .body(body.to_owned()),
            };
            let request = match authorization {
                _ if url.origin() != owner.origin() => request,
                Authorization::Anonymous => request,
                Authorization::Basic(user, password) => request.basic_auth(user, Some(password)),
                Authorization::Bearer(token) => request.bearer_auth(token),
            };
            let response = self.send(request).await?;
            match content::header(&response, header::LOCATION) {
                Some(location) if response.status().is_redirection() => {
                    url = url
                        .join(location)
                        .map_err(|error| Error::bad_answer("a redirect", error))?;
                    let names_content =
                        ["/referrers/", "sha256"].iter().any(|part| url.path().contains(part));
                    if matches!(action, Action::GetReferrers) && !names_content {
                        return Ok(response);
                    }
                }
                _ => return Ok(response),
            }
        }
        Err(Error::bad_answer("a redirect", format!("more than {MAX_REDIRECTS} in a row")))
    }

    pub fn refuse_downgrade(&self, url: &Url) -> Result<(), Error> {
        if url.scheme() == "https" || url.scheme() == self.base.scheme() {
            return Ok(());
        }
        Err(Error::bad_answer(
            "an address",
            format!("it leads to {}, which is not HTTPS", url.origin().ascii_serialization()),
        ))
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        request.send().await.map_err(|error| unreachable(self.registry(), error))
    }

    /// Gets something that may not exist.
    pub async fn find(&mut self, path: &str) -> Result<Option<Response>, Error> {
        let response = self.get(&self.url(path)?).await?;
        Ok(Some(response).filter(|response| response.status() != StatusCode::NOT_FOUND))
    }

    pub fn refusal(&self) -> Error {
        let repository = format!("{}/{}", self.reference.registry(), self.reference.repository());
        match self.login {
            Login::Anonymous | Login::Docker => Error::LoginNeeded {
                repository,
                why_none: self.why_no_login.clone().unwrap_or("none was given".into()),
            },
            _ => Error::LoginRefused(repository),
        }
    }
}

fn unreachable(registry: &str, error: reqwest::Error) -> Error {
    let mut cause = root_cause(error);
    if cause.contains("corrupt message") {
        cause += "; it may speak only plain HTTP";
    }
    Error::Unreachable { registry: registry.into(), cause }
}
