//! The admin port: metrics, health, the live page and its JSON.

mod access;
mod assets;
mod endpoints;
mod listener;
mod overview;
mod query;
mod reply;
mod series;
mod slice;
mod source;
mod view;
mod views;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use arc_swap::ArcSwap;
use futures_util::future::join;

use crate::config::Config;
use crate::export::Metrics;
use crate::history;
use crate::measure::Record;
use crate::queue::Queue;
use crate::route::Router;

pub struct State {
    pub metrics: Arc<Metrics>,
    pub router: Arc<Mutex<Router>>,
    pub config: Arc<ArcSwap<Config>>,
    pub ready: Arc<AtomicBool>,
    /// `None` when history is off.
    pub history_dir: Option<PathBuf>,
    pub history_trouble: Option<Arc<history::Trouble>>,
    /// The page's records when history is off.
    pub recent: Option<Arc<Queue<Arc<Record>>>>,
    /// What applications should give their SDK.
    pub base_url: String,
    /// `--open-admin`.
    pub open: bool,
    pub simulated: bool,
}

/// Serves on a thread of its own, for as long as the process lives.
pub fn start(listener: std::net::TcpListener, state: State) -> io::Result<()> {
    let exposure = access::Exposure::of(listener.local_addr()?.ip(), state.open);
    let endpoints = Arc::new(endpoints::Endpoints::new(state, exposure)?);
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().thread_name("admin-work").build()?;
    let listener = {
        let _context = runtime.enter();
        tokio::net::TcpListener::from_std(listener)?
    };
    std::thread::Builder::new().name("admin".into()).spawn(move || {
        runtime.block_on(join(listener::accept(listener, endpoints.clone()), endpoints.close_idle_views()))
    })?;
    Ok(())
}
