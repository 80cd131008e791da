//! The connection to the server: sends this replica's news, fetches cooldowns, and reconnects.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, RedisResult};
use tokio::sync::mpsc::Receiver;

use super::layout::{self, Cursor, Polled};
use super::trial::explain;
use crate::export::Metrics;
use crate::queue::lock;
use crate::route::{News, Router};

/// How often an idle link asks for cooldowns. That is also its heartbeat.
const POLL: Duration = Duration::from_millis(100);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(1);
const RECONNECT_MILLIS: std::ops::Range<u64> = 250..750;
/// The most news in one round trip.
const BATCH: usize = 500;

/// What requests see of the link.
#[derive(Default)]
pub struct Line {
    connection: ArcSwapOption<MultiplexedConnection>,
    round_trip_micros: AtomicU64,
}

pub struct Link {
    client: Client,
    outbox: Receiver<(News, Instant)>,
    /// Taken from the outbox, and not yet acknowledged by the server.
    unsent: Vec<(News, Instant)>,
    line: Arc<Line>,
    router: Arc<Mutex<Router>>,
    metrics: Arc<Metrics>,
    /// `None` before the first attempt to connect.
    is_up: Option<bool>,
    last_round_trip: Duration,
}

impl Line {
    /// The connection, if the last round trip suggests that an answer would come in time.
    pub fn answering_within(&self, patience: Duration) -> Option<MultiplexedConnection> {
        let round_trip = Duration::from_micros(self.round_trip_micros.load(Ordering::Relaxed));
        self.connection.load().as_deref().filter(|_| round_trip < patience / 2).cloned()
    }

    pub fn note_round_trip(&self, took: Duration) {
        self.round_trip_micros.store(took.as_micros() as u64, Ordering::Relaxed);
    }
}

impl Link {
    pub fn new(
        client: Client,
        outbox: Receiver<(News, Instant)>,
        line: Arc<Line>,
        router: Arc<Mutex<Router>>,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self { client, outbox, unsent: Vec::new(), line, router, metrics, is_up: None, last_round_trip: Duration::ZERO }
    }

    /// Runs until the outbox is closed and empty.
    pub async fn run(mut self) {
        while let Err(error) = self.converse().await {
            self.line.connection.store(None);
            if self.is_up.replace(false) != Some(false) {
                self.metrics.cluster_up(false);
                let address = self.client.get_connection_info().addr();
                let cause = explain(&error);
                tracing::warn!("Redis at {address} is not usable, so this replica routes alone until it is: {cause}");
            }
            tokio::time::sleep(Duration::from_millis(rand::random_range(RECONNECT_MILLIS))).await;
        }
    }

    /// One connection's life.
    async fn converse(&mut self) -> RedisResult<()> {
        let mut connection = connect(&self.client).await?;
        let mut cursor = Cursor::at_start();
        loop {
            self.exchange(&mut connection, &mut cursor).await?;
            if self.is_up.replace(true) != Some(true) {
                self.line.connection.store(Some(Arc::new(connection.clone())));
                self.metrics.cluster_up(true);
                let address = self.client.get_connection_info().addr();
                tracing::info!("sharing affinity and cooldowns through Redis at {address}");
            }
            if tokio::time::timeout(POLL, self.outbox.recv_many(&mut self.unsent, BATCH)).await == Ok(0) {
                return Ok(());
            }
        }
    }

    async fn exchange(&mut self, connection: &mut MultiplexedConnection, cursor: &mut Cursor) -> RedisResult<()> {
        let mut pipeline = redis::pipe();
        self.unsent.iter().for_each(|(news, since)| layout::write(&mut pipeline, news, since.elapsed()));
        cursor.poll(&mut pipeline);
        let started = Instant::now();
        let polled: Polled = pipeline.query_async(connection).await?;
        // One slow round trip is likely a hiccup, here or there. Two in a row are not.
        let took = started.elapsed();
        self.line.note_round_trip(took.min(std::mem::replace(&mut self.last_round_trip, took)));
        self.unsent.clear();
        for news in cursor.advance(polled) {
            lock(&self.router).absorb(&news, Instant::now());
        }
        Ok(())
    }
}

pub async fn connect(client: &Client) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(CONNECT_TIMEOUT))
        .set_response_timeout(Some(RESPONSE_TIMEOUT));
    client.get_multiplexed_async_connection_with_config(&config).await
}
