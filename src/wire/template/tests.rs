use proptest::prelude::*;
use serde_json::{Value as Plain, json};

use super::*;
use crate::wire::testing::*;
use crate::wire::{Answer, Api};

/// Mostly alike, as in a real stream, with the odd event that only looks alike.
fn chunks() -> impl Strategy<Value = Plain> {
    let key = prop_oneof![8 => Just("content"), 1 => Just("reasoning"), 1 => Just("role")];
    let text = prop_oneof![9 => "[a \"\\\\\n},é😀]{0,9}".prop_map(Plain::from), 1 => Just(Plain::Null)];
    let rare = |value: &'static str| prop::option::weighted(0.1, Just(value));
    (key, text, rare("stop"), rare("broke"), 0..200u32, "[a\"]{0,4}").prop_map(
        |(key, text, finish, error, created, pad)| {
            let choice = json!({"delta": {key: text}, "finish_reason": finish});
            json!({"created": created, "choices": [choice], "error": error, "obfuscation": pad})
        },
    )
}

fn read_with_serde(chunk: &Plain) -> Vec<String> {
    let choice = &chunk["choices"][0];
    let said =
        |name: &str, value: &Plain| value.as_str().filter(|text| !text.is_empty()).map(|text| format!("{name} {text}"));
    let events = [
        said("Reasoning", &choice["delta"]["reasoning"]),
        said("Text", &choice["delta"]["content"]),
        said("Finish", &choice["finish_reason"]),
        chunk["error"].is_string().then(|| "Error".into()),
    ];
    events.into_iter().flatten().collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn agrees_with_a_plain_serde_reader(chunks in prop::collection::vec(chunks(), 0..30)) {
        let body: String = chunks.iter().cloned().map(data).collect();
        prop_assert_eq!(hear_all(Api::Chat, &body).events, chunks.iter().flat_map(read_with_serde).collect::<Vec<_>>());
    }
}

/// Counts the outputs that came by the short way.
struct Shortcuts(usize);

impl Sink for Shortcuts {
    fn event(&mut self, _: Event<'_>) {}

    fn output(&mut self, _: Output<'_>) {
        self.0 += 1;
    }
}

#[test]
fn fits_the_second_text_event_of_each_padded_stream() {
    for (api, body) in &SAMPLES[..3] {
        let mut shortcuts = Shortcuts(0);
        Answer::new(*api, true, &headers(&[]), LIMIT).feed(body.as_bytes(), &mut shortcuts);
        assert!(shortcuts.0 >= 1, "{api:?}");
    }
}

#[test]
fn a_hole_cannot_swallow_the_next_event() {
    let event = |text| format!("data: {{\"choices\":[{{\"text\":\"{text}\"}}]}}\n\n");
    let body = event("a") + &event("b\n\ndata: [DONE]\n\n");
    assert_eq!(hear_all(Api::Completions, &body).events, ["Text a", "End"]);
}
