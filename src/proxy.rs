//! One request's way through the proxy: admission, the race of attempts, and the body that taps.

mod access;
mod attempt;
mod call;
mod credentials;
mod deadline;
mod direct;
mod dispatch;
mod exchange;
mod flight;
mod forward;
mod headers;
mod hold;
mod intake;
mod model_list;
mod race;
mod refusal;
mod reply;
mod routes;
mod settings;
mod tap;
mod upgrade;
mod upload;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use arc_swap::ArcSwap;

pub use direct::{Direct, Order, Sent};
pub use forward::forward;
pub use refusal::Refusal;
pub use reply::{Broken, Reply, UnreadBody};
pub use settings::{Exposure, Settings};

use crate::cluster::Cluster;
use crate::export::{Metrics, Sinks};
use crate::route::Router;
use crate::upstream::Pool;

/// What all workers have in common.
pub struct Shared {
    /// A request keeps the settings that it began under, whatever is reloaded meanwhile.
    pub settings: ArcSwap<Settings>,
    pub router: Arc<Mutex<Router>>,
    pub metrics: Arc<Metrics>,
    /// `None` where the sender of each request takes its record.
    pub sinks: Option<Sinks>,
    pub cluster: Option<Cluster>,
    /// Set at the end of a drain: what is dropped from then on was cut by the proxy, not left by its client.
    pub cutting: AtomicBool,
    buffered: Arc<intake::Budget>,
}

impl Shared {
    pub fn new(settings: Settings, router: Arc<Mutex<Router>>, metrics: Arc<Metrics>, sinks: Option<Sinks>) -> Self {
        Self {
            settings: ArcSwap::from_pointee(settings),
            router,
            metrics,
            sinks,
            cluster: None,
            cutting: AtomicBool::new(false),
            buffered: Arc::default(),
        }
    }
}

/// One thread's view of the proxy, with that thread's connections.
pub struct Proxy {
    pub shared: Arc<Shared>,
    pool: Pool,
}

impl Proxy {
    pub fn new(shared: Arc<Shared>) -> Arc<Self> {
        Arc::new(Self { shared, pool: Pool::default() })
    }
}
