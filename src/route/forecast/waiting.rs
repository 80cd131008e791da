//! Attempts that have not yet been learned from, in the order in which they fall due.
//!
//! Learning in the order of arrival would be biased: when traffic moves to an upstream its fastest answers come first,
//! and when traffic leaves, its slowest come last. A due time is fixed before the answer is known, so it has no bias.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Features, Moment};

#[derive(Default)]
pub struct Waiting {
    entries: Vec<Entry>,
    free: Vec<Place>,
    /// By due time in microseconds.
    queue: BinaryHeap<Reverse<(u64, Place)>>,
}

/// An entry's place. It is free again once the entry has both ended and left the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(u32);

#[derive(Clone, Copy)]
pub struct Entry {
    pub features: Features,
    pub sent: Moment,
    /// Time spent on something else: the dial.
    pub excused: f64,
    pub end: Option<End>,
    /// Set once it has been counted as late.
    pub late: Option<Late>,
    pub is_queued: bool,
    look_at: f64,
}

#[derive(Clone, Copy)]
pub struct Late {
    /// How many changes the upstream had been through by then.
    pub changes: u32,
    /// What it has added to the tail so far.
    pub excess: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    /// It took this many seconds.
    After(f64),
    /// It was given up after this many.
    NotBefore(f64),
    /// There is nothing to learn from it.
    Void,
}

impl Waiting {
    pub fn add(&mut self, features: Features, sent: Moment, due: f64) -> Place {
        let entry = Entry { features, sent, excused: 0.0, end: None, late: None, is_queued: true, look_at: due };
        let place = self.free.pop().unwrap_or(Place(self.entries.len() as u32));
        match self.entries.get_mut(place.0 as usize) {
            Some(vacant) => *vacant = entry,
            None => self.entries.push(entry),
        }
        self.requeue(place, due, due);
        place
    }

    pub fn entry(&mut self, place: Place) -> &mut Entry {
        &mut self.entries[place.0 as usize]
    }

    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Takes the first entry from the queue, if it has ended or is worth a look. Its due time comes with it.
    pub fn pop(&mut self, now: f64) -> Option<(Place, f64)> {
        let &Reverse((due, place)) = self.queue.peek()?;
        let entry = self.entry(place);
        if entry.end.is_none() && entry.look_at > now {
            return None;
        }
        entry.is_queued = false;
        self.queue.pop();
        Some((place, due as f64 / 1e6))
    }

    pub fn requeue(&mut self, place: Place, due: f64, look_at: f64) {
        let entry = self.entry(place);
        (entry.is_queued, entry.look_at) = (true, look_at);
        self.queue.push(Reverse((micros(due), place)));
    }

    pub fn release(&mut self, place: Place) {
        self.free.push(place);
        // A burst's memory goes back once the burst is over.
        if self.free.len() == self.entries.len() && self.entries.len() > 256 {
            *self = Self::default();
        }
    }
}

fn micros(seconds: f64) -> u64 {
    (seconds * 1e6).round() as u64
}
