//! The admin port's connections.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::AbortHandle;

use super::endpoints::Endpoints;

/// Past this the oldest connection is closed, not the newest, so that idle ones cannot lock a health check out.
pub const CONNECTIONS: usize = 128;
const LARGEST_HEAD: usize = 32 << 10;

pub async fn accept(listener: TcpListener, endpoints: Arc<Endpoints>) {
    let mut open: VecDeque<AbortHandle> = VecDeque::new();
    loop {
        let Ok((socket, peer)) = listener.accept().await else {
            // Out of descriptors, most likely. Retrying at once would spin.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        open.retain(|connection| !connection.is_finished());
        if open.len() >= CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
        }
        open.push_back(tokio::spawn(serve(socket, peer.ip(), endpoints.clone())).abort_handle());
    }
}

async fn serve(socket: TcpStream, peer: IpAddr, endpoints: Arc<Endpoints>) {
    socket.set_nodelay(true).ok();
    let service = service_fn(|request: http::Request<_>| async {
        Ok::<_, Infallible>(endpoints.answer(&request.into_parts().0, peer).await.map(Full::new))
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(endpoints.header_timeout())
        .max_buf_size(LARGEST_HEAD)
        .serve_connection(TokioIo::new(socket), service);
    // A client that leaves or stalls is nothing to report.
    connection.await.ok();
}
