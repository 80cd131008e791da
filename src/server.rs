//! The running process: listeners, workers, reloads and the drain.

mod accept;
mod client_socket;
mod connection;
mod http1;
mod http2;
mod signals;
mod worker;

use std::io::IsTerminal;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arc_swap::ArcSwap;
use tokio::runtime::Runtime;

pub use self::accept::raise_descriptor_limit;
use self::signals::{Signal, Signals};
use self::worker::Workers;
use crate::cluster::Cluster;
use crate::config::{Config, ListenFlags};
use crate::export::{self, Metrics, SinkOptions, Sinks};
use crate::proxy::{Direct, Exposure, Settings, Shared};
use crate::queue::{Queue, lock};
use crate::route::Router;
use crate::upstream::BoxError;
use crate::{admin, history, probe};

/// More workers spread connections to upstreams thinner than they gain.
const DEFAULT_MAX_WORKERS: usize = 4;
/// How long the exit waits for a sink that is stuck.
const FLUSH_LIMIT: Duration = Duration::from_secs(3);
/// Records on their way to the live page when there is no history for it to read.
const RECENT_QUEUE: usize = 20_000;

pub struct Options {
    pub listen: ListenFlags,
    pub request_log: Option<PathBuf>,
    pub workers: Option<NonZeroUsize>,
    /// Print a line for each request, if standard output is a terminal.
    pub terminal: bool,
    /// The demo: the page says so, and client keys name apps but are not required.
    pub simulated: bool,
}

/// A proxy that is serving. The calling thread takes no part in that: it handles signals and sends probes.
pub struct Server {
    runtime: Runtime,
    signals: Signals,
    parts: Parts,
    listen_addr: SocketAddr,
    admin_addr: SocketAddr,
}

struct Parts {
    shared: Arc<Shared>,
    config: Arc<ArcSwap<Config>>,
    exposure: Exposure,
    history: Option<history::Writer>,
    ready: Arc<AtomicBool>,
    workers: Workers,
}

impl Server {
    pub fn start(config: Config, options: Options) -> Result<Self, BoxError> {
        raise_descriptor_limit();
        let runtime = worker::runtime()?;
        let signals = runtime.block_on(async { Signals::listen() })?;
        let listener = accept::bind(options.listen.listen, "--listen")?;
        let admin_listener = accept::bind(options.listen.admin, "--admin")?;
        let (listen_addr, admin_addr) = (listener.local_addr()?, admin_listener.local_addr()?);

        let config = Arc::new(config);
        let exposure =
            Exposure { on_loopback: listen_addr.ip().to_canonical().is_loopback(), admits_anyone: options.simulated };
        let settings = Settings::new(config.clone(), exposure)?;
        let router = Arc::new(Mutex::new(Router::new(&config, rand::random())));
        let metrics = Metrics::new(&config, router.clone());
        let terminal = options.terminal && std::io::stdout().is_terminal();
        let mut sinks = Sinks::start(SinkOptions { request_log: options.request_log, terminal }, metrics.clone())?;

        let (mut history, mut history_dir, mut recent) = (None, None, None);
        if let Some(retention) = config.history {
            let dir = history_dir.insert(options.listen.data_dir.map_or_else(history::default_dir, Ok)?);
            sinks.attach("history", history.insert(history::Writer::start(dir, retention)?).queue());
        } else {
            sinks.attach("page", recent.insert(Arc::new(Queue::new(RECENT_QUEUE))).clone());
        }

        let mut shared = Shared::new(settings, router.clone(), metrics.clone(), Some(sinks));
        if let Some(url) = &config.redis_url {
            shared.cluster = Some(Cluster::start(url, router.clone(), metrics.clone())?);
        }
        let shared = Arc::new(shared);
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(DEFAULT_MAX_WORKERS));
        let workers = Workers::start(options.workers.map_or_else(cores, NonZeroUsize::get), listener, &shared)?;

        runtime.spawn(workers.sample_lag());

        let base_url = base_url(&config, listen_addr);
        let (config, ready) = (Arc::new(ArcSwap::new(config)), Arc::new(AtomicBool::new(true)));
        let state = admin::State {
            metrics,
            router: router.clone(),
            config: config.clone(),
            ready: ready.clone(),
            history_dir,
            history_trouble: history.as_ref().map(history::Writer::trouble),
            recent,
            base_url,
            open: options.listen.open_admin,
            simulated: options.simulated,
        };
        admin::start(admin_listener, state)?;
        runtime.spawn(probe::start(config.clone(), router, Direct::within(shared.clone())));

        let parts = Parts { shared, config, exposure, history, ready, workers };
        Ok(Self { runtime, signals, parts, listen_addr, admin_addr })
    }

    /// Where a client on this machine reaches the proxy.
    pub fn listen_addr(&self) -> SocketAddr {
        dialable(self.listen_addr)
    }

    pub fn admin_addr(&self) -> SocketAddr {
        dialable(self.admin_addr)
    }

    /// What an application sets as its base URL.
    pub fn base_url(&self) -> String {
        base_url(&self.parts.config.load(), self.listen_addr)
    }

    /// Serves until SIGTERM or SIGINT, lets open streams finish, and flushes their records.
    pub fn run_until_signal<E: Into<BoxError>>(self, load: impl Fn() -> Result<Config, E>) {
        let Self { runtime, mut signals, parts, .. } = self;
        runtime.block_on(async {
            while signals.next().await == Signal::Reload {
                parts.reload(load().map_err(Into::into));
            }
            parts.drain(&mut signals).await;
        });
        parts.shared.cutting.store(true, Ordering::Relaxed);
        runtime.shutdown_background();
        parts.workers.stop();
        if let Some(history) = &parts.history {
            history.close();
        }
        if let Some(sinks) = &parts.shared.sinks {
            sinks.close(FLUSH_LIMIT);
        }
        export::flush_logs();
    }
}

impl Parts {
    fn reload(&self, loaded: Result<Config, BoxError>) {
        if let Some(sinks) = &self.shared.sinks {
            sinks.reopen();
        }
        let result = loaded.and_then(|config| self.apply(config));
        self.shared.metrics.reloaded(result.is_ok());
        match result {
            Ok(()) => tracing::info!("reloaded the configuration"),
            Err(error) => tracing::error!("the reload failed, and the old configuration stays in force: {error}"),
        }
    }

    /// Everything that can fail comes first, so that a reload happens whole or not at all.
    fn apply(&self, config: Config) -> Result<(), BoxError> {
        let (config, shared) = (Arc::new(config), &self.shared);
        let settings = Arc::new(Settings::new(config.clone(), self.exposure)?);
        if config.redis_url != self.config.load().redis_url {
            tracing::warn!("a changed redis_url takes effect at the next start");
        }
        match (&self.history, config.history) {
            (Some(history), Some(retention)) => history.set_retention(retention),
            (None, None) => {}
            _ => tracing::warn!("turning history on or off takes effect at the next start"),
        }
        shared.metrics.reconfigure(&config);
        let mut router = lock(&shared.router);
        router.reconfigure(&config);
        shared.settings.store(settings);
        self.config.store(config);
        Ok(())
    }

    async fn drain(&self, signals: &mut Signals) {
        self.ready.store(false, Ordering::Relaxed);
        let (limit, open) = (self.config.load().limits.drain_timeout, self.shared.metrics.open_requests());
        if open.get() > 0 {
            tracing::info!("stopping once {} open requests have ended; a second signal stops at once", open.get());
        }
        let second_signal = async { while signals.next().await != Signal::Stop {} };
        tokio::select! {
            () = self.workers.drain() => {}
            () = second_signal => tracing::warn!("cutting {} open requests", open.get()),
            () = tokio::time::sleep(limit) => tracing::warn!("cutting {} open requests at drain_timeout", open.get()),
        }
    }
}

fn base_url(config: &Config, listen_addr: SocketAddr) -> String {
    let scheme = if config.listener_tls.is_some() { "https" } else { "http" };
    let prefix = config.routes.iter().map(|route| route.prefix.as_deref()).reduce(|first, other| other.and(first));
    format!("{scheme}://{}{}/v1", dialable(listen_addr), prefix.flatten().unwrap_or_default())
}

fn dialable(address: SocketAddr) -> SocketAddr {
    match address {
        _ if !address.ip().is_unspecified() => address,
        SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        SocketAddr::V6(_) => (Ipv6Addr::LOCALHOST, address.port()).into(),
    }
}
