//! Where the page's records come from: history, and a ring of the latest that history does not hold.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;

use super::State;
use crate::history::{self, Reader, Trouble};
use crate::measure::{self, Record};
use crate::queue::lock;

/// About 7 MiB when full.
const RING_RECORDS: usize = 10_000;
const RING_PAUSE: Duration = Duration::from_millis(250);
/// Records between two looks at the clock.
const STRIDE: usize = 20_000;

/// No record is in both.
pub struct Source {
    history_dir: Option<PathBuf>,
    trouble: Option<Arc<Trouble>>,
    ring: Arc<Mutex<Ring>>,
}

#[derive(Default)]
pub struct Ring {
    records: VecDeque<Arc<Record>>,
    /// How many have fallen out of it.
    forgotten: usize,
}

/// How far a reader has come.
#[derive(Clone, Copy, Default)]
pub struct Position {
    history: history::Cursor,
    ring: usize,
}

impl Ring {
    pub fn add(&mut self, batch: Vec<Arc<Record>>) {
        for record in batch.into_iter().filter(|record| record.source == measure::Source::Traffic) {
            if self.records.len() == RING_RECORDS {
                self.records.pop_front();
                self.forgotten += 1;
            }
            self.records.push_back(record);
        }
    }
}

impl Source {
    pub fn start(state: &State) -> io::Result<Self> {
        let (ring, trouble) = (Arc::<Mutex<Ring>>::default(), state.history_trouble.clone());
        if let Some(queue) = trouble.as_ref().map(|trouble| &trouble.unstored).or(state.recent.as_ref()).cloned() {
            let ring = ring.clone();
            std::thread::Builder::new().name("admin-ring".into()).spawn(move || {
                while let Some(batch) = queue.next_batch(RING_PAUSE) {
                    lock(&ring).add(batch);
                }
            })?;
        }
        Ok(Self { history_dir: state.history_dir.clone(), trouble, ring })
    }

    /// Visits some of the records that came after `position`, and says whether that was all of them.
    pub fn follow(
        &self,
        since: Timestamp,
        position: &mut Position,
        mut visit: impl FnMut(&Record),
    ) -> Result<bool, history::Error> {
        let stored = self.read_history(|reader| {
            Ok(!reader.exists() || reader.follow(since..Timestamp::MAX, &mut position.history, STRIDE, &mut visit)?)
        })?;
        if stored == Some(false) {
            return Ok(false);
        }
        let ring = lock(&self.ring);
        let unseen = ring.records.iter().skip(position.ring.saturating_sub(ring.forgotten));
        unseen.map(|record| &**record).filter(|record| record.time >= since).for_each(visit);
        position.ring = ring.forgotten + ring.records.len();
        Ok(true)
    }

    pub fn last_request(&self) -> Result<Option<Timestamp>, history::Error> {
        let stored = self.read_history(Reader::coverage)?.flatten().map(|period| *period.end());
        Ok(stored.max(lock(&self.ring).records.back().map(|record| record.time)))
    }

    /// How many requests history has not got, whether or not the ring still has them.
    pub fn unstored(&self) -> u64 {
        let ring = lock(&self.ring);
        self.trouble
            .as_ref()
            .map_or(0, |trouble| (ring.forgotten + ring.records.len()) as u64 + trouble.unstored.dropped())
    }

    pub fn write_failure(&self) -> Option<String> {
        self.trouble.as_ref()?.failure()
    }

    /// `None` without a history. One that cannot be written either counts as none: the status says why, and the ring
    /// is still worth showing.
    fn read_history<T>(
        &self,
        read: impl FnOnce(&Reader) -> Result<T, history::Error>,
    ) -> Result<Option<T>, history::Error> {
        match self.history_dir.as_ref().map(|dir| read(&Reader::open(dir)?)).transpose() {
            Err(_) if self.write_failure().is_some() => Ok(None),
            read => read,
        }
    }
}
