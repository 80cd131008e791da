use serde_json::{Value, json};

use crate::wire::Api;
use crate::wire::testing::*;

fn delta(delta: Value) -> Vec<String> {
    hear_all(Api::Chat, &data(json!({"choices": [{"delta": delta}]}))).events
}

/// Input, cached, output and reasoning.
fn counts(api: Api, answer: Value) -> [Option<u64>; 4] {
    let usage = hear_all(api, &answer.to_string()).usage;
    [usage.total_input(), usage.cached.map(u64::from), usage.output.map(u64::from), usage.reasoning.map(u64::from)]
}

#[test]
fn reads_each_apis_stream() {
    let wanted: [&[&str]; 4] = [
        &[
            "Reasoning Hm",
            "Text Hé",
            "Text  \"you\"",
            "Call 0",
            "ToolName f",
            "Arguments(0) {\"a\":",
            "Arguments(0) 1}",
            "Finish tool_calls",
            "End",
        ],
        &[
            "Reasoned",
            "Summary Hm",
            "Text Hé",
            "Text  you",
            "Call 2",
            "ToolName f",
            "Arguments(2) {\"a\":1}",
            "Finish completed",
            "End",
        ],
        &[
            "Reasoning Hm",
            "Text Hé",
            "Text  you",
            "Call 2",
            "ToolName f",
            "Arguments(2) {\"a\":1}",
            "Finish tool_use",
            "End",
        ],
        &["Text }]\"{", "Call 0", "ToolName f", "ToolInput {\"a\": 1}", "Finish STOP"],
    ];
    for ((api, body), wanted) in SAMPLES.into_iter().zip(wanted) {
        assert_eq!(hear_all(api, body).events, wanted);
    }
}

#[test]
fn a_chat_delta_is_output_only_if_it_says_something() {
    let nothing = json!({
        "role": "assistant", "content": "", "reasoning": null, "refusal": 7, "tool_calls": [{"function": {"name": ""}}],
        "reasoning_details": [{"text": "", "signature": "s"}], "audio": {"id": "a"}, "function_call": null,
    });
    assert_eq!(delta(nothing), [""; 0]);
    assert_eq!(delta(json!({"tool_calls": "odd", "audio": [], "content": " "})), ["Text  "]);
    assert_eq!(delta(json!({"refusal": "No"})), ["Text No"]);
    assert_eq!(delta(json!({"audio": {"transcript": "Hi", "data": "AAAA"}})), ["Text Hi", "Media AAAA"]);
    assert_eq!(delta(json!({"function_call": {"name": "f"}})), ["Call 0", "ToolName f"]);
}

#[test]
fn reasoning_counts_once_in_whichever_field_it_comes() {
    for carrier in [
        json!({"reasoning_content": "Hm", "reasoning": "Hm"}),
        json!({"reasoning": "Hm", "reasoning_details": [{"text": "Hm"}]}),
        json!({"reasoning_details": [{"text": "Hm"}]}),
        json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}]}),
    ] {
        assert_eq!(delta(carrier), ["Reasoning Hm"]);
    }
    assert_eq!(delta(json!({"reasoning": "Hm", "reasoning_details": [{"summary": "Hm"}]})), ["Summary Hm"]);
    assert_eq!(delta(json!({"reasoning_details": [{"data": "sealed"}]})), ["Reasoned"]);
}

#[test]
fn mirrors_of_the_delta_are_ignored() {
    let choice = json!({"text": "b", "message": {"content": "ab"}, "delta": {"content": "b"}, "finish_reason": ""});
    assert_eq!(hear_all(Api::Chat, &data(json!({"choices": [choice]}))).events, ["Text b"]);
}

#[test]
fn a_response_item_that_came_without_deltas_is_read_when_done() {
    let item = json!({"type": "function_call", "name": "f", "arguments": "{}"});
    let body =
        ["added", "done"].map(|step| data(json!({"type": format!("response.output_item.{step}"), "item": item})));
    assert_eq!(hear_all(Api::Responses, &body.concat()).events, ["Call 0", "ToolName f", "Arguments(0) {}"]);
}

#[test]
fn finds_an_error_wherever_it_hides() {
    let anywhere = [
        "event: error\ndata: overloaded\n\n",
        "error: {\"code\":500}\n\n",
        "data: {\"error\":\"overloaded\"}\n\n",
        ": wait\n\n{\n  \"error\": {\n    \"code\": 503\n  }\n}\n",
        "  {\"error\":{\"message\":\"x\"}}",
        "[{\"error\":{\"code\":503}}]",
    ];
    let everywhere =
        [Api::Chat, Api::Responses, Api::Messages, Api::Gemini].map(|api| anywhere.map(|body| (api, body.into())));
    let particular = [
        (Api::Chat, data(json!({"choices": [{"finish_reason": "error"}]}))),
        (Api::Chat, data(json!({"choices": [{"error": {"code": 502}}]}))),
        (Api::Chat, data(json!({"object": "error", "message": "x"}))),
        (Api::Chat, json!({"detail": "x"}).to_string()),
        (Api::Responses, data(json!({"type": "response.failed"}))),
        (Api::Responses, data(json!({"type": "error", "code": "x"}))),
        (Api::Responses, json!({"status": "failed"}).to_string()),
        (Api::Messages, data(json!({"type": "error"}))),
    ];
    for (api, body) in everywhere.into_iter().flatten().chain(particular) {
        assert!(hear_all(api, &body).events.contains(&"Error".into()), "{api:?} {body}");
    }
    for none in [json!(null), json!(""), json!({}), json!({"code": 0, "message": ""})] {
        assert_eq!(hear_all(Api::Chat, &data(json!({"choices": [], "error": none}))).events, [""; 0]);
    }
}

#[test]
fn output_includes_reasoning_whatever_the_convention() {
    let output = |completion: u32, reasoning: Option<u32>, total: u32| {
        let details = reasoning.map(|count| json!({"reasoning_tokens": count}));
        let usage = json!({"prompt_tokens": 10, "completion_tokens": completion, "total_tokens": total, "completion_tokens_details": details});
        let [_, _, output, reasoning] = counts(Api::Chat, json!({"usage": usage}));
        (output.unwrap(), reasoning)
    };
    assert_eq!(output(50, Some(30), 60), (50, Some(30)), "included");
    assert_eq!(output(50, Some(30), 90), (80, Some(30)), "billed beside the completion");
    assert_eq!(output(50, None, 90), (80, Some(30)), "only in the total");
    assert_eq!(output(5, Some(300), 15), (305, Some(300)), "larger than the completion");
    assert_eq!(output(16, Some(18), 26), (16, Some(18)), "a slight overshoot");
}

#[test]
fn input_includes_the_cache_whatever_the_convention() {
    for answer in [
        json!({"usage": {"prompt_tokens": 30, "prompt_cache_hit_tokens": 20, "prompt_tokens_details": {"cached_tokens": 0}}}),
        json!({"usage": {"prompt_tokens": 30, "cached_tokens": 20, "prompt_tokens_details": null}}),
        json!({"usage": {"prompt_tokens": 10, "prompt_tokens_details": {"cached_tokens": 20}}}),
        json!({"usage": null, "x_groq": {"usage": {"prompt_tokens": 30, "cached_tokens": 20}}}),
        json!({"timings": {"prompt_n": 10, "cache_n": 20}}),
        json!({"timings": {"prompt_n": 10, "cache_n": 20}, "usage": {"prompt_tokens": 30}}),
    ] {
        assert_eq!(counts(Api::Chat, answer.clone())[..2], [Some(30), Some(20)], "{answer}");
    }
}

#[test]
fn a_placeholder_is_no_usage_and_embeddings_have_no_output() {
    assert_eq!(counts(Api::Chat, json!({"usage": {"prompt_tokens": 0, "completion_tokens": 0}})), [None; 4]);
    let usage = hear_all(Api::Embeddings, include_str!("../samples/embeddings/whole.json")).usage;
    assert_eq!((usage.input, usage.output), (Some(30), None));
}

#[test]
fn tells_a_refusal_of_the_request_or_its_key_from_a_fault() {
    let failed = |code: &str| json!({"type": "response.failed", "response": {"error": {"code": code}}});
    for (api, event, heard) in [
        (Api::Chat, json!({"error": {"code": 429, "message": "x"}}), "Refusal 429"),
        (Api::Chat, json!({"error": {"code": "insufficient_quota", "type": "invalid_request_error"}}), "Refusal 429"),
        (Api::Chat, json!({"error": {"code": "invalid_api_key", "type": "invalid_request_error"}}), "Refusal 401"),
        (Api::Chat, json!({"object": "error", "type": "BadRequestError", "code": 400}), "Refusal 400"),
        (Api::Chat, json!({"error": {"code": 503, "type": "invalid_request_error"}}), "Error"),
        (Api::Chat, json!({"error": {"type": "server_error", "message": "the quota service is down"}}), "Error"),
        (Api::Responses, json!({"type": "error", "code": "context_length_exceeded"}), "Refusal 400"),
        (Api::Responses, failed("rate_limit_exceeded"), "Refusal 429"),
        (Api::Responses, failed("server_error"), "Error"),
        (Api::Messages, json!({"type": "error", "error": {"type": "rate_limit_error"}}), "Refusal 429"),
        (Api::Messages, json!({"type": "error", "error": {"type": "overloaded_error"}}), "Error"),
        (Api::Gemini, json!({"error": {"status": "RESOURCE_EXHAUSTED"}}), "Refusal 429"),
    ] {
        assert_eq!(hear_all(api, &data(event.clone())).events[0], heard, "{event}");
    }
}
