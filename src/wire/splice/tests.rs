use http::HeaderMap;

use super::*;
use crate::wire::testing::{ENCODINGS, LIMIT, compress};

const BOTH: Edits<'_> = Edits { model: Some("n\"ew"), request_usage: true };

fn edit(api: Api, headers: &HeaderMap, body: &[u8]) -> (String, Spliced) {
    let spliced = splice(&Bytes::copy_from_slice(body), &Facts::scan(api, "/", headers, body, LIMIT), BOTH);
    (String::from_utf8(spliced.pieces.concat()).unwrap(), spliced)
}

#[test]
fn changes_only_the_bytes_it_must() {
    let body = br#" { "stream" : true, "x": {"model": "m", "n": 1.10}, "model" : "m" } "#;
    let wanted = r#" { "stream" : true, "x": {"model": "m", "n": 1.10}, "model" : "n\"ew" ,"stream_options":{"include_usage":true}} "#;
    assert_eq!(edit(Api::Chat, &HeaderMap::new(), body).0, wanted);
    for encoding in ENCODINGS {
        let (headers, packed) = compress(encoding, body);
        let (edited, spliced) = edit(Api::Chat, &headers, &packed);
        assert_eq!((&edited[..], spliced.decoded), (wanted, true), "{encoding}");
    }
}

#[test]
fn keeps_the_clients_other_stream_options() {
    for (options, wanted, added) in [
        ("null", r#"{"include_usage":true}"#, true),
        ("{ }", r#"{"include_usage":true}"#, true),
        (r#"{"a":1}"#, r#"{"a":1,"include_usage":true}"#, true),
        (r#"{"include_usage": false, "a":1}"#, r#"{"include_usage": true, "a":1}"#, true),
        (r#"{"include_usage": true}"#, r#"{"include_usage": true}"#, false),
        ("7", "7", false),
    ] {
        let body = |options, model| format!(r#"{{"stream_options":{options},"stream":true,"model":{model}}}"#);
        let (edited, spliced) = edit(Api::Chat, &HeaderMap::new(), body(options, r#""m""#).as_bytes());
        assert_eq!((edited, spliced.added_usage), (body(wanted, r#""n\"ew""#), added));
    }
}

#[test]
fn leaves_alone_what_needs_no_edit_or_cannot_be_read() {
    for (api, body) in [
        (Api::Chat, r#"{"stream":false}"#),
        (Api::Responses, r#"{"stream":true}"#),
        (Api::Chat, r#"{"model":"m","stream":true"#),
        (Api::Chat, ""),
    ] {
        let (edited, spliced) = edit(api, &HeaderMap::new(), body.as_bytes());
        assert_eq!((&edited[..], spliced.added_usage, spliced.decoded), (body, false, false));
    }
}
