//! Requests and events of Chat Completions.

use http::Request;

use super::client::{Body, post};

pub const PATH: &str = "/v1/chat/completions";
pub const ROLE: &str = "data: {\"choices\":[{\"index\":0,\"delta\":{\"role\":\"assistant\",\"content\":\"\"}}]}\n\n";
pub const FINISH: &str =
    "data: {\"choices\":[{\"index\":0,\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n";
pub const ERROR: &str = "data: {\"error\":{\"message\":\"overloaded\",\"type\":\"server_error\"}}\n\n";
pub const WHOLE: &str = r#"{"choices":[{"index":0,"message":{"content":"hello"},"finish_reason":"stop"}]}"#;

pub fn token(text: &str) -> String {
    format!("data: {{\"choices\":[{{\"index\":0,\"delta\":{{\"content\":\"{text}\"}}}}]}}\n\n")
}

/// A whole streamed answer of one token.
pub fn stream_of(text: &str) -> String {
    format!("{ROLE}{}{FINISH}", token(text))
}

pub fn body(model: &str, prompt: &str) -> String {
    format!(r#"{{"model":"{model}","stream":true,"messages":[{{"role":"user","content":"{prompt}"}}]}}"#)
}

pub fn streamed() -> Request<Body> {
    for_model("m")
}

pub fn for_model(model: &str) -> Request<Body> {
    post(PATH, body(model, "hi"))
}

pub fn unstreamed() -> Request<Body> {
    post(PATH, r#"{"model":"m","messages":[{"role":"user","content":"hi"}]}"#)
}
