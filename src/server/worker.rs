//! Workers: each a thread with a runtime and upstream connections of its own, so that no stream changes threads.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Handle, Runtime};
use tokio_util::sync::CancellationToken;

use super::{accept, connection};
use crate::proxy::{Proxy, Shared};

const LAG_SAMPLE_EVERY: Duration = Duration::from_millis(100);
/// Per worker, for DNS lookups and heavy scans. Lookups that hang must leave room for the rest.
const MAX_BLOCKING_THREADS: usize = 64;

pub struct Workers {
    inboxes: Arc<[Inbox]>,
    threads: Vec<JoinHandle<()>>,
    drain: Arc<Drain>,
    stop: CancellationToken,
}

/// The order to finish open requests and take no new ones.
#[derive(Default)]
pub struct Drain {
    /// The same as the token, but read without a lock.
    begun: AtomicBool,
    token: CancellationToken,
}

/// Where a worker takes new connections.
pub struct Inbox {
    runtime: Handle,
    worker: Arc<Worker>,
}

pub struct Worker {
    pub proxy: Arc<Proxy>,
    pub drain: Arc<Drain>,
    connections: AtomicUsize,
}

/// Counts one client connection for as long as its socket lives.
pub struct Seat(pub Arc<Worker>);

pub fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(MAX_BLOCKING_THREADS).build()
}

impl Workers {
    pub fn start(count: usize, listener: std::net::TcpListener, shared: &Arc<Shared>) -> io::Result<Self> {
        let (drain, stop) = (Arc::new(Drain::default()), CancellationToken::new());
        let (mut inboxes, mut threads) = (Vec::new(), Vec::new());
        for number in 0..count {
            let runtime = runtime()?;
            let worker = Worker { proxy: Proxy::new(shared.clone()), drain: drain.clone(), connections: 0.into() };
            inboxes.push(Inbox { runtime: runtime.handle().clone(), worker: Arc::new(worker) });
            let stop = stop.clone();
            threads.push(std::thread::Builder::new().name(format!("worker-{number}")).spawn(move || {
                runtime.block_on(stop.cancelled());
                // Drops what is still open, which writes its records. A lookup that hangs is not waited for.
                runtime.shutdown_timeout(Duration::from_millis(500));
            })?);
        }

        // The first worker also accepts: with one worker, a new connection then crosses no thread.
        let inboxes: Arc<[Inbox]> = inboxes.into();
        let _entered = inboxes[0].runtime.enter();
        let listener = TcpListener::from_std(listener)?;
        let (workers, shared) = (inboxes.clone(), shared.clone());
        tokio::spawn(drain.token.clone().run_until_cancelled_owned(async move {
            accept::accept(listener, &workers, &shared).await;
        }));
        Ok(Self { inboxes: inboxes.clone(), threads, drain, stop })
    }

    /// How long a new task waits behind a worker's others is how late that worker can see an event, and so the error
    /// of the times that it measures. This runs on another thread, which stays on time when a worker does not.
    pub fn sample_lag(&self) -> impl Future<Output = ()> + use<> {
        let inboxes = self.inboxes.clone();
        async move {
            loop {
                tokio::time::sleep(LAG_SAMPLE_EVERY).await;
                for inbox in inboxes.iter() {
                    let (sent, worker) = (Instant::now(), inbox.worker.clone());
                    inbox.runtime.spawn(async move {
                        // A task from outside can jump the queue.
                        tokio::task::yield_now().await;
                        worker.proxy.shared.metrics.loop_lag(sent.elapsed());
                    });
                }
            }
        }
    }

    /// Closes the listener and idle connections, and waits for the others to end.
    pub async fn drain(&self) {
        self.drain.begun.store(true, Ordering::Release);
        self.drain.token.cancel();
        while self.inboxes.iter().any(|inbox| inbox.connections() > 0) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub fn stop(self) {
        self.stop.cancel();
        for thread in self.threads {
            if thread.join().is_err() {
                tracing::error!("a worker ended in a panic");
            }
        }
    }
}

impl Drain {
    pub fn has_begun(&self) -> bool {
        self.begun.load(Ordering::Acquire)
    }

    pub fn begins(&self) -> impl Future<Output = ()> + use<> {
        self.token.clone().cancelled_owned()
    }
}

impl Inbox {
    pub fn connections(&self) -> usize {
        self.worker.connections.load(Ordering::Relaxed)
    }

    pub fn hand_over(&self, stream: TcpStream) {
        // A socket belongs to the runtime that registered it.
        let Ok(stream) = stream.into_std() else { return };
        self.worker.connections.fetch_add(1, Ordering::Relaxed);
        self.worker.proxy.shared.metrics.open_client_connections().inc();
        self.runtime.spawn(connection::serve(stream, Seat(self.worker.clone())));
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.proxy.shared.metrics.open_client_connections().dec();
        self.0.connections.fetch_sub(1, Ordering::Relaxed);
    }
}
