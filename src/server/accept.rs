//! The listening socket: each new connection goes to the worker that has the fewest.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use socket2::{Domain, Socket, Type};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::worker::Inbox;
use crate::proxy::{Refusal, Shared};

/// The kernel lowers this to its own limit.
const BACKLOG: i32 = 4096;
/// After a failed accept, which would otherwise fail again at once and spin.
const PAUSE: Duration = Duration::from_millis(50);
const WARN_EVERY: Duration = Duration::from_secs(10);
/// How many clients past the limit are told why at once, and for how long. The rest, and TLS clients, are just closed.
const MAX_TELLING: usize = 256;
const TELLING_TIME: Duration = Duration::from_secs(2);

pub fn bind(address: SocketAddr, flag: &str) -> Result<std::net::TcpListener, String> {
    let open = || -> io::Result<_> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        Ok(socket.into())
    };
    open().map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => {
            format!("cannot listen on {address}: another program has that port; stop it, or choose another with {flag}")
        }
        _ => format!("cannot listen on {address}: {error}; choose another address with {flag}"),
    })
}

/// Each stream needs two descriptors, and the usual soft limit is 1,024.
pub fn raise_descriptor_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!("the limit on open files stays as it is: {error}");
    }
}

pub async fn accept(listener: TcpListener, workers: &[Inbox], shared: &Arc<Shared>) {
    let telling = Arc::new(Semaphore::new(MAX_TELLING));
    let mut last_warning: Option<Instant> = None;
    let mut refuse = |reason: &'static str, cause: std::fmt::Arguments<'_>| {
        shared.metrics.refused_connection(reason);
        if last_warning.is_none_or(|last| last.elapsed() >= WARN_EVERY) {
            last_warning = Some(Instant::now());
            tracing::warn!("cannot accept connections: {cause}");
        }
    };
    loop {
        let error = match listener.accept().await {
            Ok((stream, _)) => {
                let config = &shared.settings.load().config;
                let limit = config.limits.client_connections;
                if workers.iter().map(Inbox::connections).sum::<usize>() >= limit {
                    refuse("limit", format_args!("{limit} are open; raise `client_connections` under [limits]"));
                    if let (None, Ok(place)) = (&config.listener_tls, telling.clone().try_acquire_owned()) {
                        tokio::spawn(timeout(TELLING_TIME, turn_away(stream, place)));
                    }
                } else if let Some(worker) = workers.iter().min_by_key(|worker| worker.connections()) {
                    worker.hand_over(stream);
                }
                continue;
            }
            Err(error) => error,
        };
        match Errno::from_io_error(&error) {
            Some(Errno::CONNABORTED) => continue,
            Some(Errno::MFILE | Errno::NFILE) => {
                refuse("descriptors", format_args!("{error}; raise the limit on open files (ulimit -n)"));
            }
            _ => refuse("error", format_args!("{error}")),
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// The request is read only to be discarded: closing on it would send a reset, which can destroy the answer.
async fn turn_away(mut stream: TcpStream, _place: OwnedSemaphorePermit) -> io::Result<()> {
    const HEAD: &str = "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\nretry-after: 1";
    let body = Refusal::TooManyConnections.body();
    let answer = format!("{HEAD}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    // Some clients reject an answer that comes before their request has left.
    stream.readable().await?;
    stream.write_all(answer.as_bytes()).await?;
    stream.shutdown().await?;
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop)
}
