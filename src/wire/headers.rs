//! What providers say in a response's headers: their ids, their own timings, and when to come back.

use std::time::Duration;

use compact_str::CompactString;
use http::{HeaderMap, HeaderValue};
use jiff::{SignedDuration, Timestamp};

use super::decode::Encoding;
use super::error::MAX_ERROR_BODY;
use super::json::{Value, name};

/// Where providers put the id that their support asks for, best first.
const REQUEST_IDS: [&str; 7] = [
    "x-request-id",
    "request-id",
    "apim-request-id",
    "x-amzn-requestid",
    "mistral-correlation-id",
    "x-ds-trace-id",
    "inference-id",
];
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProviderHeaders {
    pub request_id: Option<CompactString>,
    pub queue_ms: Option<f64>,
    pub prefill_ms: Option<f64>,
    /// The provider's own time until it sent the head. Unless the answer is streamed, that includes generating it.
    pub until_head_ms: Option<f64>,
}

impl ProviderHeaders {
    pub fn of(headers: &HeaderMap) -> Self {
        let (mut found, mut id_rank) = (Self::default(), usize::MAX);
        for (header, value) in headers {
            let ms = || number(value);
            let seconds = || number(value).map(|seconds| seconds * 1e3);
            match header.as_str() {
                // Text Generation Inference sends whole milliseconds; a fraction is taken for seconds.
                "x-queue-time" => found.queue_ms = if value.as_bytes().contains(&b'.') { seconds() } else { ms() },
                "fireworks-prefill-queue-duration" => found.queue_ms = seconds(),
                "fireworks-prefill-duration" => found.prefill_ms = seconds(),
                "fireworks-server-time-to-first-token" => found.prefill_ms = found.prefill_ms.or_else(seconds),
                "openai-processing-ms" => found.until_head_ms = ms(),
                other => {
                    if let Some(rank) = REQUEST_IDS.iter().position(|&id| id == other).filter(|&rank| rank < id_rank)
                        && let Some(id) = value.to_str().ok().and_then(|id| name(id.chars()))
                    {
                        (found.request_id, id_rank) = (Some(id), rank);
                    }
                }
            }
        }
        found
    }
}

/// How long a provider that refused a request asks to be left alone, up to a day. `body` may be empty or compressed.
pub fn retry_after(status: u16, headers: &HeaderMap, body: &[u8], now: Timestamp) -> Option<Duration> {
    // These headers also come with successes, where they mean nothing.
    if status < 400 {
        return None;
    }
    let in_ms = || Duration::try_from_secs_f64(number(headers.get("retry-after-ms")?)? / 1e3).ok();
    let wait = in_ms()
        .or_else(|| wait(headers.get("retry-after")?.to_str().ok()?, now))
        .or_else(|| retry_delay(headers, body, now))
        .or_else(|| until_limits_reset(headers, now).filter(|_| status == 429))?;
    Some(wait.min(LONGEST_WAIT))
}

/// Gemini's `error.details[].retryDelay`.
fn retry_delay(headers: &HeaderMap, body: &[u8], now: Timestamp) -> Option<Duration> {
    let decoded = Encoding::of(headers).decode(body, MAX_ERROR_BODY);
    let root = Value::of(decoded.as_deref().unwrap_or(body));
    let details = root.items().next().unwrap_or(root).get("error").get("details");
    details.items().find_map(|detail| wait(&detail.get("retryDelay").str().to_name()?, now))
}

/// The longest wait among the limits that are used up. Each reset has a twin with `remaining` in its name.
fn until_limits_reset(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let resets =
        headers.iter().filter(|(name, _)| name.as_str().contains("ratelimit") && name.as_str().contains("reset"));
    resets
        .filter(|(name, _)| {
            headers.get(name.as_str().replace("reset", "remaining")).and_then(number).unwrap_or(0.0) == 0.0
        })
        .filter_map(|(_, value)| wait(value.to_str().ok()?, now))
        .max()
}

/// Seconds, a duration such as `6m0s`, or a moment: a Unix time in seconds or milliseconds, RFC 3339, or an HTTP date.
fn wait(text: &str, now: Timestamp) -> Option<Duration> {
    let text = text.trim();
    let moment = match text.parse::<f64>() {
        Ok(ms @ 1e12..) => Timestamp::from_millisecond(ms as i64).ok()?,
        Ok(seconds @ 1e9..) => Timestamp::from_millisecond((seconds * 1e3) as i64).ok()?,
        Ok(seconds) => return Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => match text.parse::<SignedDuration>() {
            Ok(duration) => return duration.try_into().ok(),
            Err(_) => text.parse().ok().or_else(|| httpdate::parse_http_date(text).ok()?.try_into().ok())?,
        },
    };
    Some(moment.duration_since(now).try_into().unwrap_or_default())
}

fn number(value: &HeaderValue) -> Option<f64> {
    Value::of(value.as_bytes()).number()
}

#[cfg(test)]
mod tests;
