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

/// As many as the live page keeps.
const UNSTORED_RECORDS: usize = 10_000;

/// What is going wrong with writing, for the live page.
pub struct Trouble {
    failure: Mutex<Option<String>>,
    /// The records that were given up on. None of them is in the file.
    pub unstored: Arc<Queue<Arc<Record>>>,
}

impl Default for Trouble {
    fn default() -> Self {
        Self { failure: Mutex::default(), unstored: Arc::new(Queue::new(UNSTORED_RECORDS)) }
    }
}

impl Trouble {
    /// Its cause and its remedy, until writing works again.
    pub fn failure(&self) -> Option<String> {
        lock(&self.failure).clone()
    }
}

/// Stores what is pushed to its queue. A record that cannot be stored is counted there as dropped.
pub struct Writer {
    queue: Arc<Queue<Arc<Record>>>,
    retention: Arc<Mutex<Retention>>,
    trouble: Arc<Trouble>,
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
        let trouble = Arc::<Trouble>::default();
        let task = Task {
            dir: dir.to_owned(),
            queue: queue.clone(),
            retention: retention.clone(),
            trouble: trouble.clone(),
            is_losing_records: false,
            store: None,
            unwritten: Vec::new(),
            next_prune: Instant::now(),
            warned: None,
        };
        let thread = std::thread::Builder::new().name("history".into()).spawn(|| task.run());
        let thread = thread.map_err(|error| Problem::from(error).at(&file::path_in(dir)))?;
        Ok(Self { queue, retention, trouble, thread: Mutex::new(Some(thread)) })
    }

    pub fn queue(&self) -> Arc<Queue<Arc<Record>>> {
        self.queue.clone()
    }

    pub fn trouble(&self) -> Arc<Trouble> {
        self.trouble.clone()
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
    trouble: Arc<Trouble>,
    /// Until some are stored again. A round with none to store proves nothing: it can succeed on a full disk.
    is_losing_records: bool,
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
        let Err(error) = self.write_and_prune() else {
            lock(&self.trouble.failure).take_if(|_| !self.is_losing_records);
            return;
        };
        let failure = format!("cannot write {error}");
        *lock(&self.trouble.failure) = Some(failure.clone());
        if !error.is_busy() || self.unwritten.len() >= QUEUED_RECORDS {
            self.drop_unwritten();
        }
        if self.warned.is_none_or(|warned| warned.elapsed() >= WARN_EVERY) {
            self.warned = Some(Instant::now());
            tracing::warn!("{failure}. Requests are still served, but their records may be lost");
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
            (self.unwritten, self.is_losing_records) = (Vec::new(), false);
            if self.warned.take_if(|warned| warned.elapsed() >= WARN_EVERY).is_some() {
                tracing::info!("history is being written again");
            }
        }
        Ok(())
    }

    fn drop_unwritten(&mut self) {
        let records = std::mem::take(&mut self.unwritten);
        self.is_losing_records |= !records.is_empty();
        self.queue.count_dropped(records.len() as u64);
        records.into_iter().for_each(|record| self.trouble.unstored.push(record));
    }
}
