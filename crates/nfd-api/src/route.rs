//! The way to the API server's port: direct, or through a proxy.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use hyper_rustls::MaybeHttpsStream;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use kube::client::ConfigExt;
use percent_encoding::{PercentDecode, percent_decode_str};
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// With three probes, a peer that vanished without a word is noticed within a minute.
const KEEPALIVE: Duration = Duration::from_secs(15);

/// Opens a stream, which is encrypted only as far as an HTTPS proxy.
pub(crate) type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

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
        _ => return Ok(socks(proxy, tcp)),
    };
    let mut tunnel = Tunnel::new(proxy.clone(), to_proxy);
    if let Some(login) = basic_login(proxy) {
        tunnel = tunnel.with_auth(login);
    }
    Ok(Route::new(tunnel.map_err(BoxError::from)))
}

fn socks(proxy: &Uri, tcp: HttpConnector) -> Route {
    let mut socks = SocksV5::new(proxy.clone(), tcp);
    if let Some([user, password]) = login(proxy) {
        socks =
            socks.with_auth(user.decode_utf8_lossy().into(), password.decode_utf8_lossy().into());
    }
    Route::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from))
}

/// The user and the password in a URL.
fn login(proxy: &Uri) -> Option<[PercentDecode<'_>; 2]> {
    let (login, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    Some([user, password].map(percent_decode_str))
}

/// The value of `Proxy-Authorization`.
fn basic_login(proxy: &Uri) -> Option<HeaderValue> {
    let [user, password] = login(proxy)?;
    let plain: Vec<u8> = user.chain(*b":").chain(password).collect();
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
            assert_eq!(
                basic_login(&Uri::from_static(proxy)),
                expected.map(HeaderValue::from_static)
            );
        }
    }
}
