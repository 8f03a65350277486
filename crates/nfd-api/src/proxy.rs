//! Which proxy leads to the API server, chosen as kubectl chooses it.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

/// The URL is not repeated, since it may hold a password.
#[derive(Debug, thiserror::Error)]
#[error("{0} is not the URL of an http, https or socks5 proxy")]
pub(crate) struct BadProxy(&'static str);

/// A kubeconfig's `proxy-url` always holds. The environment's proxy is not for servers on loopback
/// or in `NO_PROXY`.
pub(crate) fn choose(
    server: &Uri,
    proxy_url: Option<&str>,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, BadProxy> {
    if let Some(url) = proxy_url.filter(|url| !url.is_empty()) {
        return parse(url).map(Some).ok_or(BadProxy("proxy-url"));
    }
    let variable = |name: &str| {
        let set = |name: &str| environment(name).filter(|value| !value.is_empty());
        set(name).or_else(|| set(&name.to_ascii_lowercase()))
    };
    let (name, default_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let Some(url) = variable(name) else { return Ok(None) };
    let target = Target {
        host: without_brackets(server.host().unwrap_or_default()).to_ascii_lowercase(),
        port: server.port_u16().unwrap_or(default_port),
    };
    let exceptions = variable("NO_PROXY").unwrap_or_default().to_ascii_lowercase();
    if target.is_loopback() || exceptions.split(',').any(|entry| target.matches(entry.trim())) {
        return Ok(None);
    }
    parse(&url).map(Some).ok_or(BadProxy(name))
}

fn parse(url: &str) -> Option<Uri> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let proxy: Uri = format!("{scheme}://{rest}").parse().ok()?;
    match proxy.scheme_str()? {
        "socks5" | "socks5h" if proxy.port().is_none() => {
            format!("{scheme}://{}:1080", proxy.authority()?).parse().ok()
        }
        "http" | "https" | "socks5" | "socks5h" => Some(proxy),
        _ => None,
    }
}

struct Target {
    host: String,
    port: u16,
}

impl Target {
    fn address(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.address().is_some_and(|address| address.is_loopback())
    }

    /// Whether one entry of `NO_PROXY` names it. An entry that makes no sense names nothing.
    fn matches(&self, entry: &str) -> bool {
        if entry == "*" {
            return true;
        }
        if let Ok(network) = entry.parse::<IpNet>() {
            return self.address().is_some_and(|address| network.contains(&address));
        }
        let host = match entry.rsplit_once(':') {
            Some(_) if without_brackets(entry).parse::<IpAddr>().is_ok() => entry,
            Some((host, port)) if port.parse() == Ok(self.port) => host,
            Some(_) => return false,
            None => entry,
        };
        if let Some(address) = self.address() {
            return without_brackets(host).parse() == Ok(address);
        }
        match host.strip_prefix("*.").or_else(|| host.strip_prefix('.')) {
            Some(domain) => self.is_below(domain),
            None => self.host == host || self.is_below(host),
        }
    }

    fn is_below(&self, domain: &str) -> bool {
        !domain.is_empty() && self.host.strip_suffix(domain).is_some_and(|sub| sub.ends_with('.'))
    }
}

fn without_brackets(host: &str) -> &str {
    host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, proxy_url: Option<&str>, variables: &[(&str, &str)]) -> String {
        let environment = |name: &str| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
        };
        match choose(&server.parse().unwrap(), proxy_url, environment) {
            Ok(proxy) => proxy.map_or("direct".into(), |proxy| proxy.to_string()),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_variable_follows_the_scheme_and_needs_none_itself() {
        for (server, variable, expected) in [
            ("https://api", ("HTTPS_PROXY", "proxy:3128"), "http://proxy:3128/"),
            ("https://api", ("https_proxy", "me:pw@proxy:3128/"), "http://me:pw@proxy:3128/"),
            ("https://api", ("HTTPS_PROXY", "socks5://proxy"), "socks5://proxy:1080/"),
            ("https://api", ("HTTPS_PROXY", ""), "direct"),
            ("https://api", ("HTTP_PROXY", "proxy"), "direct"),
            ("http://api", ("HTTP_PROXY", "proxy"), "http://proxy/"),
            ("http://api", ("HTTPS_PROXY", "proxy"), "direct"),
            (
                "https://api",
                ("HTTPS_PROXY", "ftp://me:pw@proxy"),
                "HTTPS_PROXY is not the URL of an http, https or socks5 proxy",
            ),
        ] {
            assert_eq!(chosen(server, None, &[variable]), expected, "{server} {variable:?}");
        }
    }

    #[test]
    fn loopback_and_no_proxy_go_direct() {
        for (host, no_proxy, is_direct) in [
            ("localhost:6443", "", true),
            ("127.0.0.2", "", true),
            ("[::1]:6443", "", true),
            ("api.corp", "", false),
            ("api.corp.", "other,", false),
            ("api.corp", "other, API.corp ,", true),
            ("api.corp", "not a host,corp", true),
            ("api.corp", ".corp", true),
            ("api.corp", "*.corp", true),
            ("api.corp", ".api.corp", false),
            ("api.corp", "orp", false),
            ("api.corp", "api.corp:443", true),
            ("api.corp:6443", "api.corp:443", false),
            ("10.1.2.3", "other,*", true),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("10.1.2.3", "10.0.0.0/16,2.3", false),
            ("10.1.2.3:6443", "10.1.2.3:6443", true),
            ("[fd00::1]", "fd00::/8", true),
            ("[fd00::1]", "fd00:0::1", true),
            ("[fd00::1]:6443", "[fd00::1]:6443", true),
            ("[fd00::1]:6443", "[fd00::1]:443", false),
        ] {
            let variables = [("HTTPS_PROXY", "proxy"), ("no_proxy", no_proxy)];
            let route = chosen(&format!("https://{host}"), None, &variables);
            assert_eq!(route == "direct", is_direct, "{host} with {no_proxy:?}: {route}");
        }
    }

    #[test]
    fn proxy_url_beats_the_environment() {
        let variables = [("HTTPS_PROXY", "other"), ("NO_PROXY", "*")];
        assert_eq!(chosen("https://127.0.0.1", Some("http://own"), &variables), "http://own/");
    }
}
