//! A provider whose events are shaped like OpenAI's.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, Full, StreamBody, combinators::BoxBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::{http1, http2};
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

use crate::{Failure, Plan, now_us};

const WORDS: [&str; 7] = [" the", " function", " calls", " itself", ",", " until", "\\n"];

pub fn start(plan: &'static Plan) -> Result<(), Failure> {
    let tls = plan.tls_dir.as_deref().map(acceptor).transpose()?;
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(([127, 0, 0, 1], plan.upstream_port).into())?;
    let listener = socket.listen(4096)?;
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(serve(socket, tls.clone(), plan));
        }
    });
    Ok(())
}

fn acceptor(dir: &Path) -> Result<TlsAcceptor, Failure> {
    let (cert, key) =
        (CertificateDer::from_pem_file(dir.join("cert.pem"))?, PrivateKeyDer::from_pem_file(dir.join("key.pem"))?);
    #[expect(deprecated, reason = "the same provider as the proxy's")]
    let mut config = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![cert], key)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(Arc::new(config).into())
}

async fn serve(socket: TcpStream, tls: Option<TlsAcceptor>, plan: &'static Plan) -> Result<(), Failure> {
    socket.set_nodelay(true)?;
    let service = hyper::service::service_fn(move |request| answer(request, plan));
    match tls {
        Some(tls) => {
            let socket = TokioIo::new(tls.accept(socket).await?);
            http2::Builder::new(TokioExecutor::new()).serve_connection(socket, service).await?;
        }
        None => http1::Builder::new().serve_connection(TokioIo::new(socket), service).await?,
    }
    Ok(())
}

async fn answer(
    request: Request<Incoming>,
    plan: &'static Plan,
) -> Result<Response<BoxBody<Bytes, Infallible>>, Failure> {
    let mut body = request.into_body();
    while body.frame().await.transpose()?.is_some() {}
    let asked_at = now_us();
    let (kind, body) = if plan.chunks == 0 {
        let text = WORDS.concat().repeat(20);
        let json = format!(
            r#"{{"id":"chatcmpl-1","object":"chat.completion","created":1798000000,"model":"m","choices":[{{"index":0,"message":{{"role":"assistant","content":"{text}"}},"finish_reason":"stop"}}],"usage":{{"prompt_tokens":500,"completion_tokens":140,"total_tokens":640}}}}"#
        );
        ("application/json", Full::from(json).boxed())
    } else {
        let mut first_token_us = 0;
        let paced = stream::iter(0..=plan.chunks).then(move |index| async move {
            let wait_ms = if index == 0 { plan.first_token_ms } else { plan.gap_ms };
            if wait_ms > 0 {
                sleep(Duration::from_millis(wait_ms)).await;
            }
            index
        });
        let events = paced.map(move |index| {
            if index == 0 {
                first_token_us = now_us() - asked_at;
            }
            Ok(Frame::data(Bytes::from(event(index, plan.chunks, first_token_us))))
        });
        ("text/event-stream", BodyExt::boxed(StreamBody::new(events)))
    };
    Ok(Response::builder().header("content-type", kind).body(body)?)
}

/// Every eighth token is the time at which it was sent, between two `@`. The fingerprint is this side's own time to
/// first token, which so ends up in the proxy's record beside the time that the proxy measured.
fn event(index: usize, chunks: usize, first_token_us: u64) -> String {
    let head = format!(
        r#"data: {{"id":"chatcmpl-C9x8yZq1w2e3r4t5y6u7i8o9p0aSd","object":"chat.completion.chunk","created":1798000000,"model":"m","service_tier":"default","system_fingerprint":"fp_{first_token_us:010}","choices":[{{"index":0,"delta":"#
    );
    if index == chunks {
        return format!("{head}{{}},\"logprobs\":null,\"finish_reason\":\"stop\"}}]}}\n\ndata: [DONE]\n\n");
    }
    let text = if index.is_multiple_of(8) { format!("@{}@", now_us()) } else { WORDS[index % 7].into() };
    let padding = &"k3Jd9QpZx7LmW2vB"[index % 5..6 + index % 11];
    format!(
        "{head}{{\"content\":\"{text}\"}},\"logprobs\":null,\"finish_reason\":null}}],\"obfuscation\":\"{padding}\"}}\n\n"
    )
}
