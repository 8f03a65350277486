//! Single requests.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{Method, Request};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::bearer::Bearer;
use crate::connections::Connections;
use crate::error::{Cause, Status};
use crate::skim::read_whole;
use crate::{ApiPath, Decoder, Error, Meta};

pub(crate) const JSON: &str = "application/json";
pub(crate) const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
pub(crate) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const MERGE_PATCH: &str = "application/merge-patch+json";
const DEFAULT_DEADLINE: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
const SHOWN_CHARS: usize = 300;

/// A connection to the API server. Clones share it.
#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    pub(crate) bearer: Option<Arc<Bearer>>,
    pub(crate) connections: Option<Arc<Connections>>,
    user_agent: Arc<str>,
    deadline: Duration,
    /// No single request goes on past this.
    end: Option<Instant>,
}

/// One kind of request.
pub(crate) struct Call {
    pub(crate) verb: &'static str,
    method: Method,
    accept: &'static str,
}

impl Call {
    pub(crate) fn read(verb: &'static str, accept: &'static str) -> Self {
        Self { verb, method: Method::GET, accept }
    }
}

#[derive(Deserialize)]
struct WithMeta<M> {
    metadata: M,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl Client {
    /// Sends through a client that the caller already has, with its login, proxy and middleware.
    ///
    /// Deadlines still hold. If that client retries by itself, a request can be sent again until
    /// its deadline.
    pub fn over(inner: kube::Client) -> Self {
        // The API server names the writer in `managedFields` after what stands before the slash.
        let program = std::env::current_exe().ok();
        let program = program.as_ref().and_then(|path| path.file_name()?.to_str());
        let program = program.filter(|name| name.bytes().all(|byte| byte.is_ascii_graphic()));
        let user_agent = format!("{}/v{}", program.unwrap_or("nfd"), env!("CARGO_PKG_VERSION"));
        Self {
            inner,
            bearer: None,
            connections: None,
            user_agent: user_agent.into(),
            deadline: DEFAULT_DEADLINE,
            end: None,
        }
    }

    /// A client on the same connection whose single requests may take this long, instead of 30 s.
    #[must_use]
    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// A client on the same connection whose single requests all end by this time, however late
    /// they start. After it, none is sent.
    #[must_use]
    pub fn until(&self, end: Instant) -> Self {
        Self { end: Some(self.end.map_or(end, |earlier| earlier.min(end))), ..self.clone() }
    }

    /// The namespace of the kubeconfig's context, or of the pod.
    pub fn default_namespace(&self) -> &str {
        self.inner.default_namespace()
    }

    /// Reads an object into any type that fits a part of it.
    pub async fn get<T: DeserializeOwned>(&self, object: &ApiPath) -> Result<T, Error> {
        self.exchange(Call::read("get", JSON), object, Vec::new()).await
    }

    /// Reads one object through a decoder.
    pub async fn get_with<D: Decoder>(
        &self,
        object: &ApiPath,
        decoder: &mut D,
    ) -> Result<D::Output, Error> {
        let reply = self.fetch(&Call::read("get", JSON), object, Vec::new()).await?;
        decoder.decode_json(&reply).map_err(|error| Cause::json(error).during("get", object))
    }

    /// Reads an object's metadata; the rest is not sent.
    pub async fn get_meta(&self, object: &ApiPath) -> Result<Meta, Error> {
        self.exchange_for_meta(Call::read("get", METADATA), object, Vec::new()).await
    }

    /// Creates an object in a collection. Like every write, it gets only metadata back.
    pub async fn create(&self, collection: &ApiPath, body: &impl Serialize) -> Result<Meta, Error> {
        self.write("create", Method::POST, collection, serde_json::to_vec(body)).await
    }

    /// Replaces an object. The body must name the `resourceVersion` that it replaces.
    pub async fn replace(&self, object: &ApiPath, body: &impl Serialize) -> Result<Meta, Error> {
        self.write("update", Method::PUT, object, serde_json::to_vec(body)).await
    }

    /// Sends a JSON merge patch. A `metadata.resourceVersion` in it is a precondition.
    pub async fn patch(&self, object: &ApiPath, body: &impl Serialize) -> Result<Meta, Error> {
        self.write("patch", Method::PATCH, object, serde_json::to_vec(body)).await
    }

    /// Like [`patch`](Self::patch), but reads only the new resource version from the reply.
    pub async fn patch_for_version(
        &self,
        object: &ApiPath,
        body: &impl Serialize,
    ) -> Result<String, Error> {
        let reply = self.write("patch", Method::PATCH, object, serde_json::to_vec(body)).await;
        reply.map(|version: Version| version.resource_version)
    }

    /// Deletes an object, but only if its UID and resource version are the given ones.
    pub async fn delete(
        &self,
        object: &ApiPath,
        uid: Option<&str>,
        version: Option<&str>,
    ) -> Result<(), Error> {
        let options =
            serde_json::json!({"preconditions": {"uid": uid, "resourceVersion": version}});
        let call = Call { verb: "delete", method: Method::DELETE, accept: JSON };
        self.exchange(call, object, options.to_string().into()).await.map(|IgnoredAny| ())
    }

    async fn write<M: DeserializeOwned>(
        &self,
        verb: &'static str,
        method: Method,
        path: &ApiPath,
        body: serde_json::Result<Vec<u8>>,
    ) -> Result<M, Error> {
        let body = body.map_err(|error| Cause::json(error).during(verb, path))?;
        self.exchange_for_meta(Call { verb, method, accept: METADATA }, path, body).await
    }

    /// The version that a list would have now, at the cost of one object's metadata.
    pub(crate) async fn version_of(&self, collection: &ApiPath) -> Result<String, Error> {
        let (call, first) = (Call::read("list", METADATA_LIST), collection.with("limit", 1));
        let reply = self.exchange_for_meta(call, &first, Vec::new()).await;
        reply.map(|version: Version| version.resource_version)
    }

    async fn exchange_for_meta<M: DeserializeOwned>(
        &self,
        call: Call,
        path: &ApiPath,
        body: Vec<u8>,
    ) -> Result<M, Error> {
        let reply = self.fetch(&call, path, body).await?;
        let reply = read_whole::<WithMeta<M>>(&reply).map(|reply| reply.metadata);
        reply.map_err(|error| Cause::json(error).during(call.verb, path))
    }

    async fn exchange<T: DeserializeOwned>(
        &self,
        call: Call,
        path: &ApiPath,
        body: Vec<u8>,
    ) -> Result<T, Error> {
        let reply = self.fetch(&call, path, body).await?;
        serde_json::from_slice(&reply).map_err(|error| Cause::json(error).during(call.verb, path))
    }

    pub(crate) async fn fetch(
        &self,
        call: &Call,
        path: &ApiPath,
        body: Vec<u8>,
    ) -> Result<Bytes, Error> {
        let left = self.end.map(|end| end.saturating_duration_since(Instant::now()));
        let limit = left.map_or(self.deadline, |left| left.min(self.deadline));
        if limit.is_zero() {
            return Err(Cause::Deadline(limit).during(call.verb, path));
        }
        let whole = async { collect(self.open(call, path, body).await?).await };
        self.within(limit, whole).await.map_err(|cause| cause.during(call.verb, path))
    }

    /// Sends a request, and gives the body of a successful reply before it has arrived.
    pub(crate) async fn open(
        &self,
        call: &Call,
        path: &ApiPath,
        body: Vec<u8>,
    ) -> Result<Body, Cause> {
        let mut request = Request::builder()
            .method(&call.method)
            .uri(path.url())
            .header(ACCEPT, call.accept)
            .header(CONTENT_TYPE, if call.method == Method::PATCH { MERGE_PATCH } else { JSON })
            .header(USER_AGENT, &*self.user_agent)
            .body(if body.is_empty() { Body::empty() } else { body.into() })
            .map_err(Cause::transport)?;
        if let Some(bearer) = &self.bearer {
            let login = bearer.header().await.map_err(|cause| Cause::Transport(cause.to_string()));
            request.headers_mut().insert(AUTHORIZATION, login?);
        }
        let (head, body) = self.inner.send(request).await.map_err(Cause::transport)?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let text = collect(body).await?;
        let seconds =
            head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Cause::Refused(Status {
            code: head.status.as_u16(),
            // A proxy on the way may answer with anything.
            message: serde_json::from_slice(&text).map_or_else(
                |_| String::from_utf8_lossy(&text).trim().chars().take(SHOWN_CHARS).collect(),
                |status: Status| status.message,
            ),
            retry_after: seconds
                .map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER)),
        }))
    }

    pub(crate) async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, Cause>>,
    ) -> Result<T, Cause> {
        tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
            if let Some(connections) = &self.connections {
                connections.drop_idle();
            }
            Err(Cause::Deadline(limit))
        })
    }

    /// The next piece of a streamed reply, or `None` at its end.
    pub(crate) async fn next_chunk(
        &self,
        body: &mut Body,
        patience: Duration,
    ) -> Result<Option<Bytes>, Cause> {
        let frame = async { body.frame().await.transpose().map_err(Cause::transport) };
        Ok(self.within(patience, frame).await?.map(|frame| frame.into_data().unwrap_or_default()))
    }
}

async fn collect(body: Body) -> Result<Bytes, Cause> {
    Ok(body.collect().await.map_err(Cause::transport)?.to_bytes())
}
