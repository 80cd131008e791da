//! The proxy's own errors, in the shape that OpenAI's SDKs understand.

use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, Response, StatusCode};
use humantime::format_duration;

use crate::measure::Text;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("the path must start with a slash and hold no `.` or `..` segment")]
    BadPath,
    #[error("the request's body broke off")]
    BrokenBody,
    #[error("the request's body stopped arriving for longer than client_timeout ({})", format_duration(*.0))]
    StalledBody(Duration),
    #[error("this proxy needs one of the keys under [clients]; give it to the SDK as its API key")]
    UnknownClient,
    #[error("{0}, so a web page may have sent it; to use the proxy's keys this way, add a key under [clients]")]
    Browser(&'static str),
    #[error("upstream {0}'s key is for inference, stored responses and the model list; add this path to allow_paths")]
    PathNotAllowed(Text),
    #[error("no route takes this path and model; check `prefix` and `models` under [[routes]]")]
    NoRoute,
    #[error("no upstream of this route serves this model; check `serves` under [upstreams]")]
    NoUpstream,
    #[error("the request's body is larger than request_body ({}); raise that under [limits]", ByteSize(*.0 as u64))]
    TooLarge(usize),
    #[error("requests in progress fill buffered_bodies ({}); try again, or raise that under [limits]", ByteSize(*.0 as u64))]
    BuffersFull(usize),
    #[error("every upstream of this route is at its max_in_flight; try again")]
    AllFull,
    #[error("too many open connections; try again, or raise `client_connections` under [limits]")]
    TooManyConnections,
    #[error("upstream {upstream}: {cause}")]
    Unreachable { upstream: Text, cause: String },
    #[error("upstream {upstream} did not answer within {setting} ({})", format_duration(*.limit))]
    Timeout { upstream: Text, setting: &'static str, limit: Duration },
}

impl Refusal {
    fn status_and_code(&self) -> (StatusCode, &'static str) {
        match self {
            Self::BadPath => (StatusCode::BAD_REQUEST, "invalid_path"),
            Self::BrokenBody | Self::StalledBody(_) => (StatusCode::BAD_REQUEST, "incomplete_body"),
            Self::UnknownClient => (StatusCode::UNAUTHORIZED, "invalid_api_key"),
            Self::Browser(_) => (StatusCode::FORBIDDEN, "browser_not_allowed"),
            Self::PathNotAllowed(_) => (StatusCode::FORBIDDEN, "path_not_allowed"),
            Self::NoRoute => (StatusCode::NOT_FOUND, "route_not_found"),
            Self::NoUpstream => (StatusCode::NOT_FOUND, "model_not_found"),
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "request_too_large"),
            Self::BuffersFull(_) => (StatusCode::SERVICE_UNAVAILABLE, "buffers_full"),
            Self::AllFull => (StatusCode::SERVICE_UNAVAILABLE, "upstreams_full"),
            Self::TooManyConnections => (StatusCode::SERVICE_UNAVAILABLE, "too_many_connections"),
            Self::Unreachable { .. } => (StatusCode::BAD_GATEWAY, "upstream_unreachable"),
            Self::Timeout { .. } => (StatusCode::GATEWAY_TIMEOUT, "upstream_timeout"),
        }
    }

    pub fn body(&self) -> String {
        let (message, code) = (format!("firstlight: {self}"), self.status_and_code().1);
        let error = serde_json::json!({"message": message, "type": "firstlight_error", "param": null, "code": code});
        serde_json::json!({ "error": error }).to_string()
    }

    pub fn response(&self) -> Response<Bytes> {
        let (mut response, status) = (Response::new(self.body().into()), self.status_and_code().0);
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        } else if status == StatusCode::SERVICE_UNAVAILABLE {
            headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}
