//! The headers that belong to one connection, and must not pass to the next.

use http::header::{
    CONNECTION, CONTENT_LENGTH, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, TE, TRANSFER_ENCODING, UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue};
use smallvec::SmallVec;

pub const ID: HeaderName = HeaderName::from_static("x-firstlight-id");
pub const UPSTREAM: HeaderName = HeaderName::from_static("x-firstlight-upstream");

pub fn remove_hop_by_hop(headers: &mut HeaderMap) {
    // One pass over the few names present is cheaper than a lookup for each name that might be.
    let mut doomed: SmallVec<[HeaderName; 4]> = SmallVec::new();
    for (name, value) in headers.iter() {
        match *name {
            CONNECTION => {
                doomed.extend(list(value).filter_map(|named| HeaderName::from_bytes(named.as_bytes()).ok()));
            }
            // Beside a transfer coding, a length is a lie that the next hop might believe (RFC 9112, 6.3).
            TRANSFER_ENCODING => doomed.push(CONTENT_LENGTH),
            TE | UPGRADE | PROXY_AUTHENTICATE | PROXY_AUTHORIZATION => {}
            _ if matches!(name.as_str(), "keep-alive" | "proxy-connection") => {}
            _ => continue,
        }
        doomed.push(name.clone());
    }
    for name in doomed {
        headers.remove(name);
    }
}

/// Only WebSocket is passed on: after an upgrade to h2c, a client could send requests that the proxy never sees.
pub fn asks_for_websocket(headers: &HeaderMap) -> bool {
    let lists = |name, token: &str| headers.get_all(name).iter().flat_map(list).any(|t| t.eq_ignore_ascii_case(token));
    lists(UPGRADE, "websocket") && lists(CONNECTION, "upgrade")
}

pub fn mark_websocket(headers: &mut HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
}

/// The items of a comma-separated value.
pub fn list(value: &HeaderValue) -> impl Iterator<Item = &str> {
    value.to_str().unwrap_or_default().split(',').map(str::trim)
}

#[cfg(test)]
pub fn map_of(pairs: &[(&'static str, &'static str)]) -> HeaderMap {
    pairs.iter().map(|&(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_end_to_end_headers_stay() {
        let mut headers = map_of(&[
            ("connection", "close, X-Hop"),
            ("connection", "x-other"),
            ("x-hop", "1"),
            ("x-other", "1"),
            ("keep-alive", "timeout=5"),
            ("proxy-authorization", "Basic x"),
            ("transfer-encoding", "chunked"),
            ("content-length", "7"),
            ("set-cookie", "a=1"),
            ("set-cookie", "b=2"),
        ]);
        remove_hop_by_hop(&mut headers);
        assert_eq!(headers, map_of(&[("set-cookie", "a=1"), ("set-cookie", "b=2")]));
    }

    #[test]
    fn no_upgrade_but_websocket_is_recognised() {
        assert!(asks_for_websocket(&map_of(&[("connection", "keep-alive, Upgrade"), ("upgrade", "WebSocket")])));
        assert!(!asks_for_websocket(&map_of(&[("connection", "Upgrade"), ("upgrade", "h2c")])));
        assert!(!asks_for_websocket(&map_of(&[("upgrade", "websocket")])));
    }
}
