use serde_json::{Value as Plain, json};

use super::*;
use crate::wire::testing::{ENCODINGS, LIMIT, compress};

const CHAT: &str = include_str!("../samples/request/chat.json");

fn scan_at(api: Api, path: &str, body: &str) -> Facts {
    Facts::scan(api, path, &HeaderMap::new(), body.as_bytes(), LIMIT)
}

fn scan(body: Plain) -> Facts {
    scan_at(Api::Chat, "/", &body.to_string())
}

fn user(content: impl Into<Plain>) -> Plain {
    json!({"role": "user", "content": content.into()})
}

#[test]
fn finds_the_settings_behind_the_prompt() {
    let facts = scan_at(Api::Chat, "/", CHAT);
    assert_eq!((facts.model.unwrap(), facts.reasoning_effort.unwrap()), ("m".into(), "low".into()));
    assert_eq!(
        (facts.stream, facts.asks_usage, facts.hosted_tools, facts.max_output_tokens),
        (true, false, false, Some(9))
    );
}

#[test]
fn reads_the_model_that_the_upstream_will() {
    for body in
        [r#"{"model":"a","model":"b"}"#, r#"{"model":"a","mod\u0065l":"\u0062"}"#, r#"{"x":{"model":"a"},"model":"b"}"#]
    {
        assert_eq!(scan_at(Api::Chat, "/", body).model.unwrap(), "b", "{body}");
    }
    let gemini = scan_at(Api::Gemini, "/models/b:streamGenerateContent", r#"{"model":"a"}"#);
    assert_eq!((gemini.model.unwrap(), gemini.stream), ("b".into(), true));
    assert_eq!(scan_at(Api::Chat, "/deployments/b/chat/completions", "{}").model.unwrap(), "b");
}

#[test]
fn reads_a_compressed_body_up_to_the_limit() {
    for encoding in ENCODINGS {
        let (headers, packed) = compress(encoding, CHAT.as_bytes());
        assert!(Facts::is_heavy(&headers, &packed));
        assert!(Facts::scan(Api::Chat, "/", &headers, &packed, CHAT.len()).stream, "{encoding}");
        assert!(!Facts::scan(Api::Chat, "/", &headers, &packed, CHAT.len() - 1).stream, "{encoding}");
    }
}

#[test]
fn notices_what_ties_a_request_to_one_upstream() {
    assert_eq!(scan(json!({"previous_response_id": "r", "conversation": null})).stored_state.unwrap(), "r");
    assert_eq!(scan(json!({"conversation": {"id": "c"}})).stored_state.unwrap(), "c");
    assert!(scan(json!({"messages": [user(json!([{"file": {"file_id": "f"}}]))]})).names_file);
    assert!(scan(json!({"tools": [{"type": "file_search", "vector_store_ids": ["v"]}]})).names_file);
    assert!(scan(json!({"cachedContent": "c"})).names_file);
    let schema = json!({"properties": {"file_id": {"type": "string"}}, "required": ["file_id"]});
    assert!(!scan(json!({"messages": [user(r#"{"file_id":"f"}"#)], "tools": [{"parameters": schema}]})).names_file);
}

#[test]
fn tells_hosted_tools_from_the_applications_own() {
    let is_hosted = |api, tool: Plain| scan_at(api, "/", &json!({"tools": [tool]}).to_string()).hosted_tools;
    assert!(is_hosted(Api::Responses, json!({"type": "web_search"})));
    assert!(is_hosted(Api::Gemini, json!({"googleSearch": {}})));
    assert!(!is_hosted(Api::Gemini, json!({"functionDeclarations": []})));
    assert!(!is_hosted(Api::Messages, json!({"name": "f", "input_schema": {"type": "object"}})));
}

#[test]
fn a_conversation_keeps_its_key_from_turn_to_turn() {
    let key = |messages: Plain| scan(json!({"messages": messages})).conversation.unwrap();
    let system = json!({"role": "system", "content": "Be brief. ".repeat(5000)});
    let marked = user(json!([{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]));
    let first = key(json!([system, marked]));
    assert_eq!(first, key(json!([system, user("Hi"), {"role": "assistant", "content": "Yes?"}, user("More")])));
    assert_ne!(first, key(json!([system, user("Ho")])));
    assert_ne!(first, key(json!([user("Hi")])));

    let keyed = |text| scan(json!({"prompt_cache_key": "k", "input": text})).conversation;
    assert_eq!(keyed("a"), keyed("b"));
    assert_eq!(scan(json!({"model": "m"})).conversation, None);
}

#[test]
fn a_prompt_is_sized_by_its_text_not_its_bytes() {
    let tokens = |content: Plain| scan(json!({"messages": [user(content)]})).prompt_tokens;
    assert!((8_000..12_000).contains(&tokens("This line of plain text takes up ten tokens. ".repeat(1000).into())));
    let image = json!([{"image_url": {"url": format!("data:image/png;base64,{}", "A".repeat(400_000))}}]);
    assert!((800..820).contains(&tokens(image)));
    assert_eq!(scan(json!({"prompt": [[1, 2, 3], [4]]})).prompt_tokens, 4);

    let sized =
        |text: &str| scan_at(Api::Responses, "/", &format!(r#"{{"input":"{}"}}"#, text.repeat(3000))).prompt_tokens;
    assert!(sized("语言").abs_diff(sized("\\u8bed\\u8a00")) < sized("语言") / 8);
}
