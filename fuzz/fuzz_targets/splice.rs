//! A spliced body must mean what the original would with the same edits made through serde.
#![no_main]

use bytes::Bytes;
use firstlight::unstable::measure::{Api, Edits, Facts, splice};
use firstlight_fuzz::NO_LIMIT;
use serde_json::Value;

const NEW_NAME: &str = "new \"näme\"\\";

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let facts = Facts::scan(Api::Chat, "/", &http::HeaderMap::new(), body, NO_LIMIT);
    let original = Bytes::copy_from_slice(body);
    assert_eq!(splice(&original, &facts, Edits::default()).pieces.concat(), body);

    let spliced = splice(&original, &facts, Edits { model: Some(NEW_NAME), request_usage: true });
    let Ok(mut wanted) = serde_json::from_slice::<Value>(body) else { return };
    if facts.model.is_some() {
        wanted["model"] = NEW_NAME.into();
    }
    if spliced.added_usage {
        wanted["stream_options"]["include_usage"] = true.into();
    }
    assert_eq!(serde_json::from_slice::<Value>(&spliced.pieces.concat()).ok(), Some(wanted));
});
