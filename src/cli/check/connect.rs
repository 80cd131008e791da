//! Dials one upstream, and finds out whether it accepts its key without making it generate anything.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Limited};

use crate::config::{HeldKey, Upstream};
use crate::upstream::{BoxError, DialTimes, Pool, Target};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ERROR_BYTES: usize = 64 << 10;
/// The model list first. Where that is public, missing or out of the key's scope, a chat call with nothing in it.
const QUESTIONS: [(Method, &str, &str); 2] =
    [(Method::GET, "/v1/models", ""), (Method::POST, "/v1/chat/completions", "{}")];

pub struct Trial {
    pub times: DialTimes,
    pub finding: Finding,
}

/// Never holds an upstream's own message, which can echo a key.
#[derive(Debug, PartialEq)]
pub enum Finding {
    KeyAccepted,
    KeyRefused(StatusCode),
    AnswersAnyone,
    WantsClientsKey,
    /// No failure: a right URL can lack both of the paths that are tried.
    Unverified(StatusCode),
    Failed(String),
}

impl Finding {
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::KeyRefused(_) | Self::Failed(_))
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::KeyAccepted => write!(f, "ok: key accepted"),
            Self::KeyRefused(status) => write!(f, "FAILED: key rejected ({status}); check it and `api_key_header`"),
            Self::AnswersAnyone => write!(f, "ok: it answers without a key"),
            Self::WantsClientsKey => write!(f, "ok: it wants a key, which clients must bring"),
            Self::Unverified(status) => write!(f, "UNVERIFIED: it answered {status}; check the URL's path"),
            Self::Failed(cause) => write!(f, "FAILED: {cause}"),
        }
    }
}

pub async fn trial(upstream: &Upstream, target: &Target) -> Trial {
    let (pool, mut times) = (Pool::default(), DialTimes::default());
    let finding = match pool.dial(target, false, &mut times).await.map(drop) {
        Ok(()) => tokio::time::timeout(ANSWER_TIMEOUT, question(upstream, target, &pool))
            .await
            .unwrap_or_else(|_| Err(format!("no answer within {} s", ANSWER_TIMEOUT.as_secs()).into())),
        Err(error) => Err(error.into()),
    };
    Trial { times, finding: finding.unwrap_or_else(|error| Finding::Failed(error.to_string())) }
}

/// A key counts as accepted only where the same request is turned away without it.
async fn question(upstream: &Upstream, target: &Target, pool: &Pool) -> Result<Finding, BoxError> {
    let key = upstream.key.as_ref();
    let mut finding = Finding::Unverified(StatusCode::NOT_FOUND);
    for question in &QUESTIONS {
        let Answer { status, wants_other_key } = match ask(question, key, target, pool).await {
            Err(_) if finding == Finding::AnswersAnyone => break,
            answer => answer?,
        };
        let is_understood = status.is_success() || matches!(status.as_u16(), 400 | 422 | 429);
        finding = match key {
            None if wants_other_key && upstream.pass_client_key => return Ok(Finding::WantsClientsKey),
            None if wants_other_key => {
                return Err(format!("it wants a key ({status}), and none is held or passed").into());
            }
            None if is_understood => return Ok(Finding::AnswersAnyone),
            Some(_) if status == StatusCode::UNAUTHORIZED => return Ok(Finding::KeyRefused(status)),
            Some(_) if wants_other_key => Finding::KeyRefused(status),
            Some(_) if is_understood && ask(question, None, target, pool).await?.wants_other_key => {
                return Ok(Finding::KeyAccepted);
            }
            // A refusal stands until the key is shown to work elsewhere.
            _ if finding.is_failure() => finding,
            Some(_) if is_understood => Finding::AnswersAnyone,
            _ if finding == Finding::AnswersAnyone => finding,
            _ if status.is_server_error() => Finding::Failed(format!("it answered {status}")),
            _ => Finding::Unverified(status),
        };
    }
    Ok(finding)
}

struct Answer {
    status: StatusCode,
    wants_other_key: bool,
}

async fn ask(
    (method, path, body): &(Method, &str, &'static str),
    key: Option<&HeldKey>,
    target: &Target,
    pool: &Pool,
) -> Result<Answer, BoxError> {
    let mut request = Request::builder().method(method).uri(target.uri(path, None)?);
    request = request.header(CONTENT_TYPE, "application/json");
    if let Some(key) = key {
        request = request.header(&key.header, &key.value);
    }
    let (response, _) = pool.send(target, request.body(Bytes::from_static(body.as_bytes()))?).await?;
    let status = response.status();
    let wants_other_key = match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => true,
        // xAI and Gemini report a bad key this way.
        StatusCode::BAD_REQUEST => {
            let body = Limited::new(response.into_body(), MAX_ERROR_BYTES).collect().await;
            let message = body.map(|body| String::from_utf8_lossy(&body.to_bytes()).to_lowercase()).unwrap_or_default();
            ["api key", "api_key", "api-key", "authorization"].iter().any(|words| message.contains(words))
        }
        _ => false,
    };
    Ok(Answer { status, wants_other_key })
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use http::Response;
    use hyper::body::Incoming;
    use hyper_util::rt::TokioIo;

    use super::*;

    /// The statuses of the model list with and without the key, then of the empty chat call likewise.
    /// 499 stands for a 400 that blames the key.
    async fn finding(statuses: [u16; 4], holds_key: bool) -> Finding {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap()).parse().unwrap();
        let answer = move |request: Request<Incoming>| async move {
            let is_chat = request.uri().path() == "/v1/chat/completions";
            let (status, body) =
                match statuses[2 * usize::from(is_chat) + usize::from(!request.headers().contains_key("k"))] {
                    499 => (400, "Incorrect API key provided"),
                    status => (status, "{}"),
                };
            Ok::<_, Infallible>(Response::builder().status(status).body(body.to_owned()).unwrap())
        };
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let service = hyper::service::service_fn(answer);
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(socket), service),
                );
            }
        });
        let key = holds_key.then(|| HeldKey { header: "k".parse().unwrap(), value: "secret".parse().unwrap() });
        let upstream = Upstream { url, key, pass_client_key: !holds_key, ..Upstream::default() };
        let trial = trial(&upstream, &Target::new(&upstream, ANSWER_TIMEOUT).unwrap()).await;
        assert!(trial.times.tcp.is_some() && trial.times.tls.is_none());
        trial.finding
    }

    #[tokio::test]
    async fn a_key_is_called_accepted_only_on_evidence() {
        for (statuses, wanted) in [
            ([200, 401, 400, 401], Finding::KeyAccepted),
            ([401, 401, 401, 401], Finding::KeyRefused(StatusCode::UNAUTHORIZED)),
            ([499, 401, 499, 401], Finding::KeyRefused(StatusCode::BAD_REQUEST)),
            ([200, 200, 401, 401], Finding::KeyRefused(StatusCode::UNAUTHORIZED)),
            ([403, 403, 404, 404], Finding::KeyRefused(StatusCode::FORBIDDEN)),
            ([200, 200, 400, 401], Finding::KeyAccepted),
            ([403, 401, 400, 401], Finding::KeyAccepted),
            ([404, 404, 422, 401], Finding::KeyAccepted),
            ([200, 200, 400, 400], Finding::AnswersAnyone),
            ([200, 200, 500, 500], Finding::AnswersAnyone),
            ([404, 404, 404, 404], Finding::Unverified(StatusCode::NOT_FOUND)),
            ([503, 503, 503, 503], Finding::Failed("it answered 503 Service Unavailable".into())),
        ] {
            assert_eq!(finding(statuses, true).await, wanted, "{statuses:?}");
        }
    }

    #[tokio::test]
    async fn wanting_the_clients_key_is_no_failure() {
        assert_eq!(finding([401; 4], false).await, Finding::WantsClientsKey);
        assert_eq!(finding([200; 4], false).await, Finding::AnswersAnyone);
    }
}
