//! The way to the API server's port: direct, or through a proxy's tunnel.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use hyper_rustls::MaybeHttpsStream;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::rt::TokioIo;
use kube::client::ConfigExt;
use percent_encoding::percent_decode_str;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// With three probes, a peer that vanished without a word is noticed within a minute.
const KEEPALIVE: Duration = Duration::from_secs(15);

/// Opens a stream, which is encrypted only as far as an HTTPS proxy.
pub(crate) type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

#[derive(Debug, thiserror::Error)]
#[error("the proxy's URL must start with http:// or https://")]
struct UnknownProxyKind;

pub(crate) fn route(config: &kube::Config) -> Result<Route, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_keepalive_interval(Some(KEEPALIVE));
    tcp.set_keepalive_retries(Some(3));
    let plain =
        Route::new(tcp.clone().map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
    let Some(proxy) = &config.proxy_url else { return Ok(plain) };
    let to_proxy = match proxy.scheme_str() {
        Some("http") => plain,
        Some("https") => Route::new(config.rustls_https_connector_with_connector(tcp)?),
        _ => return Err(UnknownProxyKind.into()),
    };
    let mut tunnel = Tunnel::new(proxy.clone(), to_proxy);
    if let Some(login) = login(proxy) {
        tunnel = tunnel.with_auth(login);
    }
    Ok(Route::new(tunnel.map_err(BoxError::from)))
}

/// The `Proxy-Authorization` for the user and password in a URL.
fn login(proxy: &Uri) -> Option<HeaderValue> {
    let (login, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let mut plain: Vec<u8> = percent_decode_str(login).collect();
    if !login.contains(':') {
        plain.push(b':');
    }
    format!("Basic {}", BASE64_STANDARD.encode(plain)).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logins() {
        for (proxy, expected) in [
            ("http://proxy:3128", None),
            ("http://me:p%40ss@proxy:3128", Some("Basic bWU6cEBzcw==")),
            ("https://me@proxy", Some("Basic bWU6")),
        ] {
            assert_eq!(login(&Uri::from_static(proxy)), expected.map(HeaderValue::from_static));
        }
    }
}
