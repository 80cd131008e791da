//! Plays scripts over HTTP/1.1, on a thread of its own.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Method, Request, Response, StatusCode};
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Provider;
use super::answer::Piece;
use super::script::{Author, Ending, Refusal, Script};
use crate::queue::lock;

const LARGEST_REQUEST: usize = 8 << 20;

type Body = UnsyncBoxBody<Bytes, io::Error>;

/// A provider that is listening. Dropping it stops it.
pub struct Running {
    address: SocketAddr,
    _stop: DropGuard,
}

impl Running {
    /// The base URL that an SDK would be given.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }
}

impl Provider {
    /// Listens on a free loopback port.
    pub fn start(self) -> io::Result<Running> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            TcpListener::from_std(listener)?
        };
        let stop = CancellationToken::new();
        let serving = stop.clone().run_until_cancelled_owned(accept(listener, self));
        std::thread::Builder::new().name("sim".into()).spawn(move || runtime.block_on(serving))?;
        Ok(Running { address, _stop: stop.drop_guard() })
    }
}

struct Region {
    author: Mutex<Author>,
    distance: Duration,
    model_list: Value,
    started: Instant,
}

async fn accept(listener: TcpListener, provider: Provider) {
    let models = provider.models.iter().map(|model| json!({"id": model.name, "object": "model", "owned_by": "sim"}));
    let region = Arc::new(Region {
        model_list: json!({"object": "list", "data": models.collect::<Vec<_>>()}),
        distance: provider.distance,
        author: Mutex::new(Author::new(provider)),
        started: Instant::now(),
    });
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        socket.set_nodelay(true).ok();
        let region = region.clone();
        let service = service_fn(move |request| {
            let region = region.clone();
            async move { Ok::<_, Infallible>(region.respond(request).await) }
        });
        tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

impl Region {
    async fn respond(&self, request: Request<Incoming>) -> Response<Body> {
        let path = request.uri().path();
        let refusal = if request.method() == Method::GET && path.ends_with("/models") {
            return json_response(StatusCode::OK, &self.model_list);
        } else if request.method() == Method::POST && path.ends_with("/chat/completions") {
            match self.read(request).await {
                Ok((script, arrived)) => return self.play(script, arrived).await,
                Err(refusal) => refusal,
            }
        } else {
            Refusal::new(StatusCode::NOT_FOUND, "The simulated provider has only /v1/chat/completions and /v1/models.")
        };
        sleep(self.distance).await;
        let mut response = json_response(refusal.status, &json!({"error": {"message": refusal.message}}));
        if refusal.status == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert("retry-after-ms", HeaderValue::from_static("250"));
        }
        response
    }

    async fn read(&self, request: Request<Incoming>) -> Result<(Script, Instant), Refusal> {
        let body = Limited::new(request.into_body(), LARGEST_REQUEST).collect().await;
        let arrived = Instant::now();
        let body = body.map_err(|_| Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "The request is too large."))?;
        let request = serde_json::from_slice(&body.to_bytes())
            .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, format!("The body is not JSON: {error}.")))?;
        Ok((lock(&self.author).write(&request, arrived - self.started)?, arrived))
    }

    async fn play(&self, script: Script, arrived: Instant) -> Response<Body> {
        let (content_type, pieces) = if script.stream {
            ("text/event-stream", script.events(self.distance))
        } else {
            ("application/json", vec![script.whole()])
        };
        wait_until(arrived + pieces.first().map_or(Duration::ZERO, |piece| piece.due)).await;
        let frames = stream::iter(pieces).then(move |Piece { due, text }| async move {
            wait_until(arrived + due).await;
            Ok(Frame::data(Bytes::from(text)))
        });
        let breakage = stream::iter((script.ending == Ending::BreaksOff).then_some(())).then(|()| async {
            // hyper discards what it has not flushed when a body fails.
            sleep(Duration::from_millis(5)).await;
            Err(io::ErrorKind::ConnectionAborted.into())
        });
        response(StatusCode::OK, content_type, StreamBody::new(frames.chain(breakage)).boxed_unsync())
    }
}

/// Deadlines are absolute, so lateness never adds up. One that has passed must not wait for the timer's next tick.
async fn wait_until(deadline: Instant) {
    if deadline > Instant::now() {
        sleep_until(deadline).await;
    }
}

fn json_response(status: StatusCode, body: &Value) -> Response<Body> {
    response(status, "application/json", Full::from(body.to_string()).map_err(|never| match never {}).boxed_unsync())
}

fn response(status: StatusCode, content_type: &'static str, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
