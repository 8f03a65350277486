//! `grpc.health.v1.Health/Check`, as the kubelet's gRPC probes call it.
//!
//! Its answer is one of two constants, so no daemon needs a gRPC server for it.

use std::convert::Infallible;

use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::{HeaderMap, Response};

pub(crate) const PATH: &str = "/grpc.health.v1.Health/Check";
const MAX_REQUEST_BYTES: usize = 1 << 10;
/// Uncompressed, two bytes long, and field 1 holds the status.
const SERVING: &[u8] = &[0, 0, 0, 0, 2, 0x08, 1];
const NOT_SERVING: &[u8] = &[0, 0, 0, 0, 2, 0x08, 2];

/// The same for any service that the request names.
pub(crate) async fn check(
    request: Incoming,
    is_alive: bool,
) -> Response<BoxBody<Bytes, Infallible>> {
    // An answer before the request's end would reset the stream.
    let _ = Limited::new(request, MAX_REQUEST_BYTES).collect().await;
    let ok = [(HeaderName::from_static("grpc-status"), HeaderValue::from_static("0"))];
    let trailers = std::future::ready(Some(Ok(HeaderMap::from_iter(ok))));
    let message = Full::from(if is_alive { SERVING } else { NOT_SERVING });
    let mut response = Response::new(message.with_trailers(trailers).boxed());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    response
}
