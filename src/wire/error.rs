//! What kind of error a provider means, where its status does not say.

use http::HeaderMap;
use memchr::memmem;

use super::decode::Encoding;
use super::json::Value;

/// Bounds the error body that is decoded and searched.
pub const MAX_ERROR_BODY: usize = 64 << 10;

/// Parts of the codes and types that OpenAI, Anthropic, Google and their imitators give each status. The more
/// particular come first, since a bad key's `type` is also `invalid_request_error`.
const NAMES: [(u16, &[&str]); 4] = [
    (429, &["rate_limit", "ratelimit", "too_many_requests", "quota", "resource_exhausted"]),
    (401, &["authentication", "unauthenticated", "invalid_api_key"]),
    (403, &["permission"]),
    (400, &["invalid_request", "invalid_argument", "invalid_prompt", "badrequest", "context_length", "context_size"]),
];

/// The 4xx status that an error object inside a 2xx answer stands for, if it is a refusal rather than a fault.
pub fn refusal(error: Value<'_>) -> Option<u16> {
    let fields = error.pick(["code", "type", "status"]);
    if let Some(status) = fields.iter().filter_map(|field| field.count()).find(|code| (400..600).contains(code)) {
        return u16::try_from(status).ok().filter(|&status| status < 500);
    }
    let names = fields.map(|field| field.str().escaped()).join(&b' ');
    NAMES.iter().find(|(_, parts)| mentions(&names, parts)).map(|&(status, _)| status)
}

/// Whether a 400 says that what the request names is unknown, rather than that something else is wrong with it.
pub fn says_not_found(headers: &HeaderMap, body: &[u8]) -> bool {
    let decoded = Encoding::of(headers).decode(body, MAX_ERROR_BODY);
    mentions(decoded.as_deref().unwrap_or(body), &["not found", "not_found", "notfound", "not exist", "no such"])
}

fn mentions(text: &[u8], parts: &[&str]) -> bool {
    let text = text[..text.len().min(MAX_ERROR_BODY)].to_ascii_lowercase();
    parts.iter().any(|part| memmem::find(&text, part.as_bytes()).is_some())
}
