//! Affinity and cooldowns, shared between replicas through Valkey or Redis.
//!
//! All of it is advice. Without the server, a stored response is searched for, a conversation may lose its cache, and
//! each replica meets a rate limit for itself.

mod layout;
mod link;
#[cfg(test)]
mod tests;
mod trial;

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use crate::config::Secret;
use crate::export::Metrics;
use crate::queue::lock;
use crate::route::{Router, stored_key};
use layout::Question;
use link::{Line, Link};
pub use trial::{Trial, trial};

/// News that waits for the server. Past this, further news stays with this replica.
const OUTBOX: usize = 10_000;
/// How long a request waits to hear where its stored state is, and where its conversation is. Not knowing costs the
/// first a round of attempts, and the second only a cold cache.
const STORED_PATIENCE: Duration = Duration::from_millis(100);
const CONVERSATION_PATIENCE: Duration = Duration::from_millis(20);
/// How long the last news may take to leave at shutdown.
const FAREWELL: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("[cluster] redis_url is not usable: {0}")]
    Url(#[from] redis::RedisError),
    #[error("cannot start the thread that talks to Redis: {0}")]
    Thread(#[from] std::io::Error),
}

/// Stops when dropped.
pub struct Cluster {
    router: Arc<Mutex<Router>>,
    line: Arc<Line>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Cluster {
    /// Returns at once. The server need not be up, now or later.
    pub fn start(url: &Secret, router: Arc<Mutex<Router>>, metrics: Arc<Metrics>) -> Result<Self, Error> {
        let client = redis::Client::open(url.0.as_str())?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (sender, outbox) = mpsc::channel(OUTBOX);
        let (stop, stopped) = oneshot::channel();
        let line = Arc::new(Line::default());
        metrics.cluster_up(false);
        let link = Link::new(client, outbox, line.clone(), router.clone(), metrics);
        let thread = std::thread::Builder::new().name("cluster".into()).spawn(move || {
            runtime.block_on(async {
                let farewell = async {
                    stopped.await.ok();
                    tokio::time::sleep(FAREWELL).await;
                };
                tokio::select! {
                    () = link.run() => {}
                    () = farewell => {}
                }
            });
            // A name lookup may still be blocking.
            runtime.shutdown_background();
        })?;
        lock(&router).set_outbox(Some(Box::new(move |news| drop(sender.try_send((news, Instant::now()))))));
        Ok(Self { router, line, running: Some((stop, thread)) })
    }

    /// Tells the router where another replica left a request's stored state or, if it names none, its conversation.
    ///
    /// Returns at once if the router knows already or the link is down, and otherwise within 100 ms.
    pub async fn recall(&self, stored_id: Option<&str>, conversation: Option<u64>) {
        let (question, patience) = match (stored_id, conversation) {
            (Some(id), _) => (Question::Stored(stored_key(id)), STORED_PATIENCE),
            (None, Some(key)) => (Question::Conversation(key), CONVERSATION_PATIENCE),
            (None, None) => return,
        };
        let Some(mut connection) = self.line.answering_within(patience) else { return };
        let is_open = match question {
            Question::Stored(key) => lock(&self.router).would_ask_for_stored(key),
            Question::Conversation(key) => lock(&self.router).would_ask_for_conversation(key, Instant::now()),
        };
        if !is_open {
            return;
        }
        let ask = question.command();
        match tokio::time::timeout(patience, ask.query_async::<Option<String>>(&mut connection)).await {
            Ok(Ok(answer)) => {
                if let Some(news) = answer.and_then(|answer| question.read(&answer)) {
                    lock(&self.router).absorb(&news, Instant::now());
                }
            }
            // The link finds out for itself, and says why.
            Ok(Err(_)) => {}
            Err(_) => self.line.note_round_trip(patience),
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        lock(&self.router).set_outbox(None);
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}
