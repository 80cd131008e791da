//! Where an upstream is, and how a request's path maps onto it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use http::uri::{Authority, InvalidUri, PathAndQuery, Scheme};
use http::{HeaderValue, Uri};

use super::tls::Tls;
use super::tunnel::OutboundProxy;
use crate::config;

pub struct Target {
    /// Equal for targets that can share a connection, so that a reload keeps the warm ones.
    pub(super) identity: u64,
    pub(super) scheme: Scheme,
    pub(super) authority: Authority,
    pub(super) host_header: HeaderValue,
    pub(super) address: Address,
    pub(super) tls: Option<Tls>,
    pub(super) h2c: bool,
    pub(super) proxy: Option<OutboundProxy>,
    pub(super) connect_timeout: Duration,
    base: BaseUrl,
}

impl Target {
    pub fn new(upstream: &config::Upstream, connect_timeout: Duration) -> Result<Self, String> {
        let url = &upstream.url;
        let named = |cause: String| format!("upstream {}: {cause}", upstream.name);
        let (Some(scheme), Some(authority), Some(address)) = (url.scheme(), url.authority(), Address::of(url)) else {
            return Err(named("its URL needs a scheme and a host".into()));
        };
        let secure = *scheme == Scheme::HTTPS;
        let identity = (scheme, authority, upstream.h2c, &upstream.roots);
        Ok(Self {
            identity: BuildHasherDefault::<DefaultHasher>::default().hash_one(identity),
            scheme: scheme.clone(),
            authority: authority.clone(),
            host_header: HeaderValue::from_str(authority.as_str()).map_err(|error| named(error.to_string()))?,
            tls: secure.then(|| Tls::new(&address.host, &upstream.roots)).transpose().map_err(named)?,
            address,
            h2c: upstream.h2c && !secure,
            proxy: if secure { OutboundProxy::from_env(url)? } else { None },
            connect_timeout,
            base: BaseUrl::of(url),
        })
    }

    /// The upstream's path and query for a client's.
    pub fn uri(&self, path: &str, query: Option<&str>) -> Result<Uri, InvalidUri> {
        PathAndQuery::try_from(self.base.join(path, query)).map(Uri::from)
    }
}

pub(super) struct Address {
    /// Without the brackets of an IPv6 literal.
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn of(url: &Uri) -> Option<Self> {
        let default_port = if url.scheme() == Some(&Scheme::HTTPS) { 443 } else { 80 };
        Some(Self { host: url.host()?.trim_matches(['[', ']']).into(), port: url.port_u16().unwrap_or(default_port) })
    }
}

struct BaseUrl {
    path: String,
    query: Option<String>,
    has_version: bool,
}

impl BaseUrl {
    fn of(url: &Uri) -> Self {
        let is_version = |segment: &str| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]);
        let path = url.path().trim_end_matches('/');
        let query = url.query().filter(|query| !query.is_empty()).map(Into::into);
        Self { path: path.into(), query, has_version: path.split('/').any(is_version) }
    }

    fn join(&self, path: &str, query: Option<&str>) -> String {
        let unversioned = path.strip_prefix("/v1").filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let path = unversioned.filter(|_| self.has_version).unwrap_or(path);
        let mut joined = [self.path.as_str(), path].concat();
        if joined.is_empty() {
            joined.push('/');
        }
        // A server given `api-version` twice may refuse both, so the base URL's value replaces the client's.
        let own = self.query.iter().flat_map(|query| query.split('&'));
        let is_new = |pair: &&str| !own.clone().any(|own| own.split('=').next() == pair.split('=').next());
        let asked = query.into_iter().flat_map(|query| query.split('&')).filter(is_new);
        for (position, pair) in own.clone().chain(asked).enumerate() {
            joined.push(if position == 0 { '?' } else { '&' });
            joined.push_str(pair);
        }
        joined
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_queries_are_appended_to_the_base_url() {
        for (base, path, query, wanted) in [
            ("http://h", "/v1/models", None, "/v1/models"),
            ("http://h", "", None, "/"),
            ("http://h/v1/", "/v1/models", None, "/v1/models"),
            ("http://h/v1", "/models", None, "/v1/models"),
            ("http://h/v1", "/v1beta/models", None, "/v1/v1beta/models"),
            ("http://h/v1beta/openai", "/v1/models", None, "/v1beta/openai/models"),
            ("http://h/paas/v4", "/v1", None, "/paas/v4"),
            ("http://h/vertex", "/v1/messages", None, "/vertex/v1/messages"),
            ("http://h", "//other.example/x", Some("a=%2F&&b"), "//other.example/x?a=%2F&&b"),
            ("http://h/d?api-version=2", "/x", None, "/d/x?api-version=2"),
            ("http://h/d?api-version=2", "/x", Some("api-version=1&q=1"), "/d/x?api-version=2&q=1"),
        ] {
            assert_eq!(BaseUrl::of(&Uri::from_static(base)).join(path, query), wanted, "{base} and {path}");
        }
    }
}
