//! The request scanner must agree with serde on every body that serde accepts.
#![no_main]

use firstlight::unstable::measure::{Api, Facts};
use firstlight_fuzz::NO_LIMIT;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let api = [Api::Chat, Api::Responses, Api::Messages][body.len() % 3];
    let facts = Facts::scan(api, "/", &http::HeaderMap::new(), body, NO_LIMIT);
    let Ok(request) = serde_json::from_slice::<Value>(body) else { return };
    let model = request["model"].as_str().map(|model| &model[..model.floor_char_boundary(256)]);
    assert_eq!(facts.model.as_deref(), model.filter(|model| !model.is_empty()));
    assert_eq!(facts.stream, request["stream"] == true);
    assert_eq!(facts.asks_usage, request["stream_options"]["include_usage"] == true);
});
