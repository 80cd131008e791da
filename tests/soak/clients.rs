//! Clients that play their part of the script.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use h2::Reason;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::audit::Audit;
use super::run::TIMEOUT;
use super::script::{Ask, Kind, Manner, traceparent};
use crate::support::client::{Answer, Client, With, post, upload};
use crate::support::net::Protocol;

/// Requests under way at once.
pub const CONCURRENCY: usize = 64;
const SHARED_CONNECTIONS: usize = 4;

/// How a request ended for its client.
pub enum Got {
    Whole(Answer),
    Broken(Answer),
    /// The client left, with this much.
    Enough(Option<Answer>),
    NoHead(hyper::Error),
}

struct Crowd {
    address: SocketAddr,
    tls: bool,
    next: AtomicU64,
    end: u64,
    /// HTTP/2 connections, each used by many clients at once.
    shared: [Mutex<Option<Client>>; SHARED_CONNECTIONS],
    audit: Arc<Audit>,
}

pub async fn send(numbers: std::ops::Range<u64>, address: SocketAddr, tls: bool, audit: Arc<Audit>) {
    let (next, end) = (numbers.start.into(), numbers.end);
    let crowd = Arc::new(Crowd { address, tls, next, end, shared: Default::default(), audit });
    let clients: tokio::task::JoinSet<()> = (0..CONCURRENCY).map(|seat| crowd.clone().work(seat)).collect();
    clients.join_all().await;
}

impl Crowd {
    async fn work(self: Arc<Self>, seat: usize) {
        let mut own = None;
        loop {
            let number = self.next.fetch_add(1, Ordering::Relaxed);
            if number >= self.end {
                return;
            }
            let ask = self.audit.script.ask(number);
            if ask.manner == Manner::AfterGarbage {
                let mut stream = TcpStream::connect(self.address).await.unwrap();
                stream.write_all(&number.wrapping_mul(0x9E37_79B9_7F4A_7C15).to_be_bytes().repeat(9)).await.unwrap();
            }
            let mut client = if ask.http2 {
                let mut shared = self.shared[seat % SHARED_CONNECTIONS].lock().await;
                let client = self.usable(shared.take(), true).await;
                shared.insert(client).share().unwrap()
            } else {
                self.usable(own.take(), false).await
            };
            let got = self.exchange(&mut client, number, &ask).await;
            // The proxy may close a connection whose request it has not read to the end.
            let sent_all = !matches!(ask.manner, Manner::StopsSending | Manner::LeavesWhileSending);
            if !ask.http2 && sent_all && matches!(&got, Got::Whole(answer) if answer.upstream().is_some()) {
                own = Some(client);
            }
            let tls = if self.tls { " over TLS" } else { "" };
            self.audit.count(format!("client: HTTP/{}{tls}", if ask.http2 { "2" } else { "1.1" }));
            self.audit.count(format!("client: {:?}", ask.manner));
            self.audit.judge(number, &got);
        }
    }

    async fn usable(&self, kept: Option<Client>, http2: bool) -> Client {
        if let Some(mut client) = kept
            && client.ready().await
        {
            return client;
        }
        Client::connect(self.address, Protocol { http2, tls: self.tls }).await.unwrap()
    }

    async fn exchange(&self, client: &mut Client, number: u64, ask: &Ask) -> Got {
        let path = format!("/{}/v1/{}", ask.route, if ask.kind == Kind::Upload { "files" } else { "chat/completions" });
        let body = self.audit.script.request_body(number);
        let (feed, request) = if matches!(ask.manner, Manner::StopsSending | Manner::LeavesWhileSending) {
            let (feed, request) = upload(&path);
            feed.send(body[..body.len() / 2].to_owned());
            (Some(feed), request)
        } else {
            (None, post(&path, body))
        };
        let pending = client.send(request.with("traceparent", &traceparent(number)).with("x-api-key", "app-key")).await;

        let moment = Duration::from_millis(number % 20);
        let head = match (ask.manner, feed) {
            (Manner::LeavesWhileSending, Some(feed)) => {
                sleep(moment).await;
                feed.break_off(Reason::CANCEL);
                None
            }
            (Manner::LeavesWhileWaiting, _) => timeout(moment, pending.try_head()).await.ok(),
            (_, _unfinished) => Some(pending.try_head().await),
        };
        match head {
            Some(Ok(answer)) => read(answer, ask.manner).await,
            Some(Err(error)) => Got::NoHead(error),
            None => Got::Enough(None),
        }
    }
}

async fn read(mut answer: Answer, manner: Manner) -> Got {
    if manner == Manner::StopsReading {
        sleep(TIMEOUT + TIMEOUT / 4).await;
    }
    loop {
        match answer.read_piece().await {
            Some(true) if manner == Manner::LeavesWhileReading => return Got::Enough(Some(answer)),
            Some(true) if manner == Manner::Slow => sleep(Duration::from_millis(10)).await,
            Some(true) => {}
            Some(false) => return Got::Whole(answer),
            None => return Got::Broken(answer),
        }
    }
}
