//! The thread that takes records off the request path and stores them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::store::Store;
use super::{Error, Problem, Reader, file};
use crate::config::Retention;
use crate::measure::Record;
use crate::queue::{Queue, lock};

/// Well within the second that a crash may lose, and long enough to spread a commit's cost over many records.
const WRITE_EVERY: Duration = Duration::from_millis(250);
const PRUNE_EVERY: Duration = Duration::from_secs(2);
const WARN_EVERY: Duration = Duration::from_secs(60);

/// Rides out a disk that stalls for three seconds at 15,000 records a second, in about 50 MiB.
const QUEUED_RECORDS: usize = 50_000;

/// Stores what is pushed to its queue. A record that cannot be stored is counted there as dropped.
pub struct Writer {
    queue: Arc<Queue<Arc<Record>>>,
    retention: Arc<Mutex<Retention>>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Writer {
    /// Refuses a file from a newer version. Any other trouble with the disk is a warning, and is tried again.
    pub fn start(dir: impl AsRef<Path>, retention: Retention) -> Result<Self, Error> {
        let dir = dir.as_ref();
        if let Some(newer) = Reader::open(dir).err().filter(Error::is_newer) {
            return Err(newer);
        }
        let (queue, retention) = (Arc::new(Queue::new(QUEUED_RECORDS)), Arc::new(Mutex::new(retention)));
        let task = Task {
            dir: dir.to_owned(),
            queue: queue.clone(),
            retention: retention.clone(),
            store: None,
            unwritten: Vec::new(),
            next_prune: Instant::now(),
            warned: None,
        };
        let thread = std::thread::Builder::new().name("history".into()).spawn(|| task.run());
        let thread = thread.map_err(|error| Problem::from(error).at(&file::path_in(dir)))?;
        Ok(Self { queue, retention, thread: Mutex::new(Some(thread)) })
    }

    pub fn queue(&self) -> Arc<Queue<Arc<Record>>> {
        self.queue.clone()
    }

    pub fn set_retention(&self, retention: Retention) {
        *lock(&self.retention) = retention;
    }

    /// Stores what is queued, and waits for that.
    pub fn close(&self) {
        self.queue.close();
        if lock(&self.thread).take().is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the history thread panicked");
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.close();
    }
}

struct Task {
    dir: PathBuf,
    queue: Arc<Queue<Arc<Record>>>,
    retention: Arc<Mutex<Retention>>,
    store: Option<Store>,
    /// Kept from one round to the next only while another process holds the lock.
    unwritten: Vec<Arc<Record>>,
    next_prune: Instant,
    warned: Option<Instant>,
}

impl Task {
    fn run(mut self) {
        self.round();
        while let Some(mut records) = self.queue.next_batch(WRITE_EVERY) {
            self.unwritten.append(&mut records);
            self.round();
        }
        if !self.unwritten.is_empty() {
            self.round();
        }
        self.drop_unwritten();
    }

    fn round(&mut self) {
        if self.unwritten.is_empty() && Instant::now() < self.next_prune {
            return;
        }
        let Err(error) = self.write_and_prune() else { return };
        if !error.is_busy() || self.unwritten.len() >= QUEUED_RECORDS {
            self.drop_unwritten();
        }
        if self.warned.is_none_or(|warned| warned.elapsed() >= WARN_EVERY) {
            self.warned = Some(Instant::now());
            tracing::warn!("cannot write {error}. Requests are still served, but their records may be lost");
        }
    }

    /// After a failure the store is opened afresh, which is how a mended disk or a replaced file is noticed.
    fn write_and_prune(&mut self) -> Result<(), Error> {
        let mut store = self.store.take().filter(Store::is_in_place).map_or_else(|| Store::open(&self.dir), Ok)?;
        let written = self.write(&mut store);
        // Also after a failed write: on a full disk, pruning is what makes room.
        if Instant::now() >= self.next_prune {
            let retention = *lock(&self.retention);
            self.next_prune = Instant::now() + PRUNE_EVERY;
            if store.prune(retention, Timestamp::now())? {
                self.next_prune = Instant::now();
            }
        }
        self.store = written.is_ok().then_some(store);
        written
    }

    fn write(&mut self, store: &mut Store) -> Result<(), Error> {
        if !self.unwritten.is_empty() {
            store.insert(&self.unwritten)?;
            self.unwritten = Vec::new();
            if self.warned.take_if(|warned| warned.elapsed() >= WARN_EVERY).is_some() {
                tracing::info!("history is being written again");
            }
        }
        Ok(())
    }

    fn drop_unwritten(&mut self) {
        self.queue.count_dropped(std::mem::take(&mut self.unwritten).len() as u64);
    }
}
