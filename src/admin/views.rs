//! The views that open pages are looking at.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::query::Selection;
use super::source::{Position, Source};
use super::view::{CELLS, View};
use crate::history;

pub const VIEWS: usize = 8;
const ALL_CELLS: usize = 2 * CELLS;
/// A view that nobody asks for gives its memory back.
pub const IDLE: Duration = Duration::from_secs(60);
/// One query reads for about this long. The next goes on from there, so a long range starves no other viewer.
const READING: Duration = Duration::from_millis(400);

pub struct Views {
    pub source: Source,
    /// The most recently used last.
    open: Vec<Open>,
}

struct Open {
    view: View,
    position: Position,
    used: Instant,
}

impl Views {
    pub fn new(source: Source) -> Self {
        Self { source, open: Vec::new() }
    }

    /// The selection's view, and whether it has caught up with every stored record.
    pub fn refreshed(&mut self, selection: &Selection, now: Timestamp) -> Result<(&View, bool), history::Error> {
        let used = Instant::now();
        let (mut view, mut position) = match self.open.iter().position(|open| open.view.selection == *selection) {
            Some(index) => {
                let Open { view, position, .. } = self.open.remove(index);
                (view, position)
            }
            None => (View::new(selection.clone()), Position::default()),
        };
        view.advance(now);
        let mut complete = false;
        while !complete && used.elapsed() < READING {
            complete = self.source.follow(view.since(now), &mut position, |record| view.add(record, now))?;
        }
        while !self.open.is_empty() && (self.open.len() >= VIEWS || self.cells() + view.cells() > ALL_CELLS) {
            self.open.remove(0);
        }
        Ok((&self.open.push_mut(Open { view, position, used }).view, complete))
    }

    pub fn close_idle(&mut self) {
        self.open.retain(|open| open.used.elapsed() < IDLE);
    }

    fn cells(&self) -> usize {
        self.open.iter().map(|open| open.view.cells()).sum()
    }
}
