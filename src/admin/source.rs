//! Where the page's records come from: history or, when that is off, a ring of the latest.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;

use crate::history::{self, Reader};
use crate::measure::{self, Record};
use crate::queue::{Queue, lock};

/// About 7 MiB when full.
const RING_RECORDS: usize = 10_000;
const RING_PAUSE: Duration = Duration::from_millis(250);
/// Records between two looks at the clock.
const STRIDE: usize = 20_000;

#[derive(Clone)]
pub enum Source {
    History(PathBuf),
    Ring(Arc<Mutex<Ring>>),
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
    pub fn start(history_dir: Option<PathBuf>, recent: Option<Arc<Queue<Arc<Record>>>>) -> io::Result<Self> {
        if let Some(dir) = history_dir {
            return Ok(Self::History(dir));
        }
        let ring = Arc::<Mutex<Ring>>::default();
        if let Some(queue) = recent {
            let ring = ring.clone();
            std::thread::Builder::new().name("admin-ring".into()).spawn(move || {
                while let Some(batch) = queue.next_batch(RING_PAUSE) {
                    lock(&ring).add(batch);
                }
            })?;
        }
        Ok(Self::Ring(ring))
    }

    /// Visits some of the records that were stored after `position`, and says whether that was all of them.
    pub fn follow(
        &self,
        since: Timestamp,
        position: &mut Position,
        visit: impl FnMut(&Record),
    ) -> Result<bool, history::Error> {
        match self {
            Self::History(dir) => {
                let reader = Reader::open(dir)?;
                Ok(!reader.exists() || reader.follow(since..Timestamp::MAX, &mut position.history, STRIDE, visit)?)
            }
            Self::Ring(ring) => {
                let ring = lock(ring);
                let unseen = ring.records.iter().skip(position.ring.saturating_sub(ring.forgotten));
                unseen.map(|record| &**record).filter(|record| record.time >= since).for_each(visit);
                position.ring = ring.forgotten + ring.records.len();
                Ok(true)
            }
        }
    }

    pub fn last_request(&self) -> Result<Option<Timestamp>, history::Error> {
        Ok(match self {
            Self::History(dir) => Reader::open(dir)?.coverage()?.map(|period| *period.end()),
            Self::Ring(ring) => lock(ring).records.back().map(|record| record.time),
        })
    }
}
