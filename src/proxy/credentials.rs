//! Every place where an SDK puts its key.

use std::borrow::Cow;

use http::header::{AUTHORIZATION, COOKIE, SEC_WEBSOCKET_PROTOCOL};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;

use super::headers::list;

static KEY_HEADERS: [HeaderName; 4] = [
    AUTHORIZATION,
    HeaderName::from_static("x-api-key"),
    HeaderName::from_static("api-key"),
    HeaderName::from_static("x-goog-api-key"),
];
/// They choose whose account a key is used with.
static ACCOUNT_HEADERS: [HeaderName; 4] = [
    COOKIE,
    HeaderName::from_static("openai-organization"),
    HeaderName::from_static("openai-project"),
    HeaderName::from_static("x-goog-user-project"),
];
const KEY_PARAMETERS: [&str; 3] = ["key", "api-key", "access_token"];
/// Browsers cannot set a WebSocket's headers, so OpenAI's Realtime API takes them as subprotocols.
const KEY_PROTOCOL: &str = "openai-insecure-api-key.";
const ACCOUNT_PROTOCOLS: [&str; 2] = ["openai-organization.", "openai-project."];

/// The keys that a request carries.
pub fn keys<'a>(headers: &'a HeaderMap, query: Option<&'a str>) -> impl Iterator<Item = Cow<'a, [u8]>> {
    let in_headers = KEY_HEADERS.iter().flat_map(|name| headers.get_all(name)).map(key_in_header);
    let in_protocols = headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter().flat_map(list).filter_map(key_in_protocol);
    let in_query = query.into_iter().flat_map(|query| query.split('&')).filter_map(key_in_parameter);
    in_headers.chain(in_protocols).map(Cow::Borrowed).chain(in_query)
}

/// Removes the keys that `doomed` picks, and leaves the rest of the request as it was written.
pub fn remove_keys(headers: &mut HeaderMap, query: &mut Option<String>, doomed: impl Fn(&[u8]) -> bool) {
    for name in &KEY_HEADERS {
        if headers.get_all(name).iter().any(|value| doomed(key_in_header(value))) {
            headers.remove(name);
        }
    }
    remove_protocols(headers, |protocol| key_in_protocol(protocol).is_some_and(&doomed));
    if let Some(pairs) = query.take() {
        let kept: Vec<_> =
            pairs.split('&').filter(|pair| !key_in_parameter(pair).is_some_and(|k| doomed(&k))).collect();
        *query = (!kept.is_empty()).then(|| kept.join("&"));
    }
}

/// Removes everything that says who the client is to a provider.
pub fn remove_all(headers: &mut HeaderMap, query: &mut Option<String>) {
    remove_keys(headers, query, |_| true);
    remove_protocols(headers, |protocol| ACCOUNT_PROTOCOLS.iter().any(|prefix| protocol.starts_with(prefix)));
    for name in &ACCOUNT_HEADERS {
        headers.remove(name);
    }
}

fn remove_protocols(headers: &mut HeaderMap, doomed: impl Fn(&str) -> bool) {
    let protocols = || headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter().flat_map(list);
    if protocols().any(&doomed) {
        let kept = protocols().filter(|protocol| !doomed(protocol)).collect::<Vec<_>>().join(", ");
        match HeaderValue::try_from(kept) {
            Ok(kept) if !kept.is_empty() => headers.insert(SEC_WEBSOCKET_PROTOCOL, kept),
            _ => headers.remove(SEC_WEBSOCKET_PROTOCOL),
        };
    }
}

fn key_in_header(value: &HeaderValue) -> &[u8] {
    match value.as_bytes().split_at_checked("bearer ".len()) {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case(b"bearer ") => key.trim_ascii(),
        _ => value.as_bytes(),
    }
}

fn key_in_protocol(protocol: &str) -> Option<&[u8]> {
    protocol.strip_prefix(KEY_PROTOCOL).map(str::as_bytes)
}

fn key_in_parameter(pair: &str) -> Option<Cow<'_, [u8]>> {
    let (name, value) = pair.split_once('=')?;
    KEY_PARAMETERS.contains(&&*percent_decode_str(name).decode_utf8_lossy()).then(|| percent_decode_str(value).into())
}

#[cfg(test)]
mod tests {
    use super::super::headers::map_of;
    use super::*;

    fn request() -> (HeaderMap, Option<String>) {
        let headers = map_of(&[
            ("authorization", "bearer  one"),
            ("x-api-key", "two"),
            ("sec-websocket-protocol", "realtime, openai-insecure-api-key.three, openai-project.p"),
            ("cookie", "a=1"),
            ("accept", "*/*"),
        ]);
        (headers, Some("alt=sse&%6Bey=f%6Fur&monkey=a%2Fb".into()))
    }

    #[test]
    fn keys_are_found_wherever_sdks_put_them() {
        let (headers, query) = request();
        let found: Vec<_> = keys(&headers, query.as_deref()).collect();
        assert_eq!(found, ["one", "two", "three", "four"].map(str::as_bytes));
    }

    #[test]
    fn one_key_is_removed_and_the_others_stay() {
        let (mut headers, mut query) = request();
        remove_keys(&mut headers, &mut query, |key| key == b"two");
        let left: Vec<_> = keys(&headers, query.as_deref()).collect();
        assert_eq!(left, ["one", "three", "four"].map(str::as_bytes));
        assert_eq!(query, request().1);
    }

    #[test]
    fn removing_all_leaves_nothing_of_the_clients_account() {
        let (mut headers, mut query) = request();
        remove_all(&mut headers, &mut query);
        assert_eq!(headers, map_of(&[("sec-websocket-protocol", "realtime"), ("accept", "*/*")]));
        assert_eq!(query.as_deref(), Some("alt=sse&monkey=a%2Fb"));
    }
}
