//! The open connections of one thread.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};

use super::dial::dial;
use super::link::{Connection, Origin};
use super::tls::Offer;
use super::{BoxError, DialError, DialTimes, Link, ResponseBody, Target, http1, http2};
use crate::queue::lock;

/// An unused connection is closed after this long.
const IDLE_LIMIT: Duration = Duration::from_secs(90);
/// An older connection takes no new request, so that traffic follows a changed address even under constant load.
const AGE_LIMIT: Duration = Duration::from_secs(300);
/// Per upstream address.
const MAX_KEPT: usize = 1024;
const SWEEP_EVERY: Duration = Duration::from_secs(2);

/// Connections belong to the runtime that dialled them, so each runtime needs its own pool.
#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Idle HTTP/1.1 connections and all HTTP/2 ones, by target, the latest last.
    kept: BTreeMap<u64, Vec<Kept>>,
    sweeping: bool,
}

struct Kept {
    connection: Connection,
    origin: Origin,
    /// When a sweep first found it unused.
    idle_since: Option<Instant>,
}

impl Pool {
    /// A place on an open connection, if there is one.
    pub fn reuse(&self, target: &Target) -> Option<Link> {
        let mut state = lock(&self.0);
        let kept = state.kept.get_mut(&target.identity)?;
        for index in (0..kept.len()).rev() {
            let (connection, origin) = if !kept[index].is_alive() {
                kept.remove(index);
                continue;
            } else if let Connection::Http2(shared) = &kept[index].connection {
                if !shared.has_room() {
                    continue;
                }
                let place = Connection::Http2(shared.clone());
                kept[index].idle_since = None;
                (place, kept[index].origin)
            } else {
                let Kept { connection, origin, .. } = kept.remove(index);
                (connection, origin)
            };
            return Some(Link { connection, origin, pool: self.clone() });
        }
        None
    }

    /// Whether a request would probably find a connection open.
    pub fn is_warm(&self, target: &Target) -> bool {
        lock(&self.0).kept.get(&target.identity).is_some_and(|kept| !kept.is_empty())
    }

    /// A new connection. `for_upgrade` keeps it to HTTP/1.1.
    pub async fn dial(&self, target: &Target, for_upgrade: bool, times: &mut DialTimes) -> Result<Link, DialError> {
        // Boxed, because a TLS handshake's state would otherwise be part of every request's future.
        Box::pin(async {
            let socket = dial(target, if for_upgrade { Offer::Http1 } else { Offer::Any }, times).await?;
            let origin = Origin { target: target.identity, dialled_at: Instant::now(), round_trip: times.round_trip };
            self.start_sweeping();
            let connection = if socket.negotiated_http2() || (target.h2c && !for_upgrade) {
                let shared = http2::Connection::handshake(socket).await?;
                self.keep(Connection::Http2(shared.clone()), origin);
                Connection::Http2(shared)
            } else {
                Connection::Http1(http1::Connection::handshake(socket).await?)
            };
            Ok(Link { connection, origin, pool: self.clone() })
        })
        .await
    }

    /// Sends a request of the proxy's own, whose URI comes from [`Target::uri`]. The times are empty on a reused
    /// connection; if that turns out to be closed, the request is sent again on a new one.
    pub async fn send(
        &self,
        target: &Target,
        request: Request<Bytes>,
    ) -> Result<(Response<ResponseBody>, DialTimes), BoxError> {
        let copy = || request.clone().map(|body| Full::new(body).map_err(Into::into).boxed_unsync());
        let mut times = DialTimes::default();
        if let Some(link) = self.reuse(target) {
            match link.send(target, copy()).await {
                Err(error) if error.refused || error.silent => {}
                result => return Ok((result?, times)),
            }
        }
        let link = self.dial(target, false, &mut times).await?;
        Ok((link.send(target, copy()).await?, times))
    }

    pub(super) fn keep(&self, connection: Connection, origin: Origin) {
        let mut state = lock(&self.0);
        let kept = state.kept.entry(origin.target).or_default();
        if kept.len() < MAX_KEPT && origin.dialled_at.elapsed() < AGE_LIMIT {
            kept.push(Kept { connection, origin, idle_since: None });
        }
    }

    /// Sends no more requests to a connection that refused one. Its open streams go on.
    pub(super) fn retire(&self, target: u64, refusing: &http2::Connection) {
        if let Some(kept) = lock(&self.0).kept.get_mut(&target) {
            kept.retain(|kept| !matches!(&kept.connection, Connection::Http2(shared) if shared.is(refusing)));
        }
    }

    fn start_sweeping(&self) {
        if !std::mem::replace(&mut lock(&self.0).sweeping, true) {
            tokio::spawn(sweep(Arc::downgrade(&self.0)));
        }
    }
}

async fn sweep(pool: Weak<Mutex<State>>) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        let Some(pool) = pool.upgrade() else { return };
        let now = Instant::now();
        lock(&pool).kept.retain(|_, kept| {
            kept.retain_mut(|kept| kept.is_alive() && kept.is_worth_keeping(now));
            !kept.is_empty()
        });
    }
}

impl Kept {
    fn is_alive(&mut self) -> bool {
        match &mut self.connection {
            Connection::Http1(connection) => connection.is_idle(),
            Connection::Http2(shared) => !shared.is_closed(),
        }
    }

    fn is_worth_keeping(&mut self, now: Instant) -> bool {
        let in_use = matches!(&self.connection, Connection::Http2(shared) if shared.open_streams() > 0);
        let idle_for = if in_use { Duration::ZERO } else { now - *self.idle_since.get_or_insert(now) };
        idle_for < IDLE_LIMIT && now - self.origin.dialled_at < AGE_LIMIT
    }
}
