//! Who may use the proxy, and which paths they may reach with its keys.

use std::borrow::Cow;
use std::net::IpAddr;

use http::header::{HOST, ORIGIN};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderMap, Method};
use percent_encoding::percent_decode_str;
use ring::digest::{Digest, SHA256, digest};
use subtle::ConstantTimeEq;

use super::credentials;
use super::refusal::Refusal;
use crate::config::{Client, Upstream};
use crate::measure::Text;

/// Digests are compared, so that the time taken shows neither a key's bytes nor its length.
pub struct ClientKeys(Vec<(Text, Digest)>);

impl ClientKeys {
    pub fn new(clients: &[Client]) -> Self {
        Self(clients.iter().map(|client| (client.name.clone(), digest(&SHA256, client.key.0.as_bytes()))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Names the client and takes its key out of the request. A provider's key beside it stays.
    pub fn admit(&self, headers: &mut HeaderMap, query: &mut Option<String>) -> Result<Option<Text>, Refusal> {
        if self.is_empty() {
            return Ok(None);
        }
        let client = credentials::keys(headers, query.as_deref()).find_map(|key| self.owner_of(&key));
        let client = client.ok_or(Refusal::UnknownClient)?;
        credentials::remove_keys(headers, query, |key| self.owner_of(key).is_some());
        Ok(Some(client.clone()))
    }

    fn owner_of(&self, key: &[u8]) -> Option<&Text> {
        let offered = digest(&SHA256, key);
        let matching = self.0.iter().filter(|(_, known)| known.as_ref().ct_eq(offered.as_ref()).into());
        matching.fold(None, |_, (name, _)| Some(name))
    }
}

/// Any page in the user's browser can reach loopback: directly, or under its own name by rebinding that in DNS.
pub fn refuse_browsers(head: &Parts) -> Result<(), Refusal> {
    // A plain GET has no Origin, but browsers mark all but the user's own navigation with Sec-Fetch-Site.
    if head.headers.contains_key(ORIGIN) || head.headers.get("sec-fetch-site").is_some_and(|site| site != "none") {
        return Err(Refusal::Browser("the request has an Origin or Sec-Fetch-Site header"));
    }
    let names_loopback = |authority: &Authority| {
        let host = authority.host().trim_matches(['[', ']']).trim_end_matches('.');
        // The unspecified address reaches loopback too, and no DNS answer can stand behind a literal.
        host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok()
    };
    let in_header = head.headers.get(HOST).map(|host| Authority::try_from(host.as_bytes()));
    if head.uri.authority().is_none_or(names_loopback) && in_header.is_none_or(|h| h.is_ok_and(|h| names_loopback(&h)))
    {
        Ok(())
    } else {
        Err(Refusal::Browser("the request's Host is neither localhost nor an IP address"))
    }
}

/// Refuses a path that some server would resolve to a place outside the upstream's base path.
pub fn check_path(method: &Method, path: &str) -> Result<(), Refusal> {
    // Servers differ in how often they decode, whether a backslash separates, and whether `;` ends a segment.
    let decoded = decode(path);
    let decoded = decode(&decoded);
    let is_dots =
        |segment: &str| matches!(segment.split([';', '?', '#', '\0']).next().map(str::trim), Some("." | ".."));
    let climbs = decoded.contains('.') && decoded.split(['/', '\\']).any(is_dots);
    if method == Method::CONNECT || !path.starts_with('/') || climbs { Err(Refusal::BadPath) } else { Ok(()) }
}

/// `ordinary` says that the path is one for inference, stored responses or the model list, judged by its end.
pub fn check_reach(upstream: &Upstream, path: &str, ordinary: bool) -> Result<(), Refusal> {
    // A server that ends the path at one of these would see another end than the proxy did.
    let ordinary = || ordinary && !decode(&decode(path)).contains([';', '?', '#', '\0']);
    if upstream.key.is_none() || ordinary() || upstream.allow_paths.iter().any(|allowed| allowed.matches(path)) {
        Ok(())
    } else {
        Err(Refusal::PathNotAllowed(upstream.name.clone()))
    }
}

fn decode(path: &str) -> Cow<'_, str> {
    if path.contains('%') { percent_decode_str(path).decode_utf8_lossy() } else { path.into() }
}

#[cfg(test)]
mod tests {
    use super::super::headers::map_of;
    use super::*;
    use crate::config::Secret;

    #[test]
    fn a_client_key_names_its_app_and_goes_no_further() {
        let keys = ClientKeys::new(&[Client { name: "bot".into(), key: Secret("ours".into()) }]);
        let mut headers = map_of(&[("authorization", "Bearer theirs"), ("x-api-key", "ours")]);
        let mut query = Some("key=ours".into());
        assert_eq!(keys.admit(&mut headers, &mut query), Ok(Some("bot".into())));
        assert_eq!((&headers, &query), (&map_of(&[("authorization", "Bearer theirs")]), &None));
        assert_eq!(keys.admit(&mut headers, &mut query), Err(Refusal::UnknownClient));
    }

    #[test]
    fn no_spelling_of_a_dot_segment_passes() {
        for path in ["/v1/../x", "/v1/%2e%2E/x", "/v1/..%2fx", "/v1/..\\x", "/v1/%252e%252e/x", "/..;/x", "/./x", "*"] {
            assert_eq!(check_path(&Method::GET, path), Err(Refusal::BadPath), "{path}");
        }
        for path in ["/", "/v1/models/gpt-4.1", "/v1/models/a%2Fb..c", "/v1beta/models/g-2.5:generateContent"] {
            assert_eq!(check_path(&Method::GET, path), Ok(()), "{path}");
        }
    }

    #[test]
    fn what_a_web_page_can_send_is_refused() {
        let passes = |pairs: &[_]| {
            let (mut head, ()) = http::Request::new(()).into_parts();
            head.headers = map_of(pairs);
            refuse_browsers(&head).is_ok()
        };
        assert!(passes(&[("host", "localhost:7380"), ("sec-fetch-mode", "cors")]));
        assert!(passes(&[("host", "[::1]:7380")]));
        assert!(!passes(&[("host", "127.0.0.1:7380"), ("origin", "null")]));
        assert!(!passes(&[("host", "127.0.0.1:7380"), ("sec-fetch-site", "cross-site")]));
        assert!(!passes(&[("host", "localhost.example.com:7380")]));
    }
}
