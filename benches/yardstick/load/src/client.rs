//! Clients that each send requests back to back on one connection.

use std::cell::RefCell;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::{Failure, Plan, now_us};

#[derive(Default)]
pub struct Tally {
    pub requests: u64,
    pub errors: u64,
    pub lines: u64,
    pub first_token_us: Vec<u64>,
    pub chunk_delay_us: Vec<u64>,
}

thread_local! {
    static TALLY: RefCell<Tally> = RefCell::default();
}

pub fn take_tally() -> Tally {
    TALLY.take()
}

pub fn start_all(plan: &'static Plan) {
    let line = "Explain \\\"recursion\\\" in 200 words, and say when a loop is the better choice.\\n";
    let (text, stream) = (line.repeat(plan.prompt_bytes / line.len() + 1), plan.chunks > 0);
    let prompt = |model| {
        format!(r#"{{"messages":[{{"role":"user","content":"{text}"}}],"model":"m{model}","stream":{stream}}}"#)
    };
    let prompts: Vec<Bytes> = (0..plan.models).map(|model| prompt(model).into()).collect();
    for (index, prompt) in prompts.into_iter().cycle().take(plan.clients).enumerate() {
        tokio::spawn(async move {
            sleep(Duration::from_millis(plan.ramp_ms).mul_f64(index as f64 / plan.clients as f64)).await;
            loop {
                if run(plan, &prompt).await.is_err() {
                    TALLY.with_borrow_mut(|tally| tally.errors += 1);
                    sleep(Duration::from_millis(100)).await;
                }
            }
        });
    }
}

async fn run(plan: &Plan, prompt: &Bytes) -> Result<(), Failure> {
    let socket = TcpStream::connect(("127.0.0.1", plan.port)).await?;
    socket.set_nodelay(true)?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
    tokio::spawn(connection);
    while sender.ready().await.is_ok() {
        let request = Request::post("/v1/chat/completions")
            .header("host", format!("127.0.0.1:{}", plan.port))
            .header("authorization", "Bearer sk-test")
            .header("content-type", "application/json");
        let sent = now_us();
        let response = sender.send_request(request.body(Full::new(prompt.clone()))?).await?;
        if response.status() != 200 {
            return Err("status".into());
        }
        let (mut body, mut first, mut lines) = (response.into_body(), true, 0);
        while let Some(frame) = body.frame().await.transpose()? {
            let Ok(data) = frame.into_data() else { continue };
            let (arrived, text) = (now_us(), String::from_utf8_lossy(&data));
            let seen = data.iter().filter(|&&byte| byte == b'\n').count();
            lines += seen;
            TALLY.with_borrow_mut(|tally| {
                tally.lines += seen as u64;
                for stamp in text.split('@').skip(1).step_by(2).filter_map(|stamp| stamp.parse::<u64>().ok()) {
                    tally.chunk_delay_us.push(arrived.saturating_sub(stamp));
                    if std::mem::take(&mut first) {
                        tally.first_token_us.push(arrived - sent);
                    }
                }
            });
        }
        if lines / 2 < plan.chunks {
            return Err("short stream".into());
        }
        TALLY.with_borrow_mut(|tally| tally.requests += 1);
    }
    Ok(())
}
