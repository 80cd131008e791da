//! Kinds of request. Each is learned apart from the others, on each upstream.

use std::collections::HashMap;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Demand;
use super::track::Track;
use crate::measure::Text;
use crate::wire::Api;

pub const MOST_KINDS: usize = 256;
/// A kind's claim to its place halves with each such time unused.
const CLAIM_HALF_LIFE: f64 = 6.0 * 3600.0;

#[derive(Clone, Debug)]
pub struct Label {
    pub model: Option<Text>,
    pub reasoning_effort: Option<Text>,
    pub stream: bool,
    pub model_hash: u64,
    hash: u64,
}

pub struct Kind {
    pub label: Label,
    serial: u64,
    /// By upstream slot.
    tracks: Vec<Option<Box<Track>>>,
    pub answers: u64,
    used_at: f64,
    pub prompt_tokens: Average,
    /// By the request's own cap on its answer, in steps of four. The last is for requests with no cap.
    lengths: [Length; 8],
    /// Requests in a row that belonged to a known conversation.
    pub follow_ups: u32,
}

/// Stays harmless after its kind has been evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KindId {
    index: usize,
    serial: u64,
}

#[derive(Default)]
pub struct Kinds {
    kinds: Vec<Kind>,
    by_hash: HashMap<u64, usize>,
    made: u64,
}

/// The mean of roughly the last fifty values.
#[derive(Clone, Copy, Default)]
pub struct Average {
    mean: f64,
    count: f64,
}

#[derive(Clone, Copy, Default)]
struct Length {
    tokens: Average,
    log: Average,
    log_square: Average,
}

impl Label {
    pub fn of(demand: &Demand<'_>) -> Self {
        let model_hash = model_hash(demand.model);
        let form = u64::from(demand.stream) + 2 * u64::from(demand.api == Api::Embeddings);
        let effort = demand.reasoning_effort.unwrap_or_default();
        Self {
            model: demand.model.map(Text::from),
            reasoning_effort: demand.reasoning_effort.map(Text::from),
            stream: demand.stream,
            model_hash,
            hash: xxh3_64_with_seed(effort.as_bytes(), model_hash ^ form),
        }
    }
}

pub fn model_hash(model: Option<&str>) -> u64 {
    xxh3_64(model.unwrap_or_default().as_bytes())
}

impl Kinds {
    /// When the table is full, a new kind replaces the one with the fewest answers. So made-up model names replace
    /// each other, even where an upstream accepts any name.
    pub fn find_or_add(&mut self, label: &Label, now: f64) -> (KindId, &mut Kind) {
        let index = self.by_hash.get(&label.hash).copied().unwrap_or_else(|| self.add(label, now));
        let kind = &mut self.kinds[index];
        kind.used_at = now;
        (KindId { index, serial: kind.serial }, kind)
    }

    pub fn get(&mut self, id: KindId) -> Option<&mut Kind> {
        self.kinds.get_mut(id.index).filter(|kind| kind.serial == id.serial)
    }

    pub fn has_been_answered(&self, label: &Label) -> bool {
        self.by_hash.get(&label.hash).is_some_and(|&index| self.kinds[index].answers > 0)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Kind> {
        self.kinds.iter()
    }

    fn add(&mut self, label: &Label, now: f64) -> usize {
        self.made += 1;
        let kind = Kind {
            label: label.clone(),
            serial: self.made,
            tracks: Vec::new(),
            answers: 0,
            used_at: now,
            prompt_tokens: Average::default(),
            lengths: Default::default(),
            follow_ups: 0,
        };
        let mut index = self.kinds.len();
        if index < MOST_KINDS {
            self.kinds.push(kind);
        } else {
            let claim = |kind: &Kind| {
                let halvings = ((now - kind.used_at) / CLAIM_HALF_LIFE).clamp(0.0, 63.0) as u32;
                // A first answer still on its way earns as much as one that has come.
                let is_awaited = kind.tracks.iter().flatten().any(|track| track.open > 0);
                (kind.answers.min(1000).max(is_awaited.into()) >> halvings, kind.used_at.to_bits())
            };
            index = (0..index).min_by_key(|&index| claim(&self.kinds[index])).unwrap_or(0);
            self.by_hash.remove(&std::mem::replace(&mut self.kinds[index], kind).label.hash);
        }
        self.by_hash.insert(label.hash, index);
        index
    }
}

impl Kind {
    pub fn track(&self, slot: usize) -> Option<&Track> {
        self.tracks.get(slot)?.as_deref()
    }

    pub fn track_mut(&mut self, slot: usize) -> &mut Track {
        if self.tracks.len() <= slot {
            self.tracks.resize_with(slot + 1, || None);
        }
        self.tracks[slot].get_or_insert_with(|| Box::new(Track::new(self.label.stream)))
    }

    /// The mean length of an answer with this cap, and the variance of its logarithm. It is the same for every
    /// upstream, so that one whose answers happened to be short does not look fast.
    pub fn expected_length(&self, cap: Option<u64>) -> (f32, f32) {
        let Length { tokens, log, log_square } = self.lengths[length_class(cap)];
        let mean = tokens.get().unwrap_or(256.0).min(cap.map_or(f64::MAX, |cap| cap as f64));
        let variance = (log_square.mean - log.mean.powi(2)).max(0.0) + 1.0 / (1.0 + log.count.powi(2));
        (mean.max(1.0) as f32, variance as f32)
    }

    /// The mean length of the answers in the most used class.
    pub fn usual_length(&self) -> Option<f64> {
        self.lengths.iter().map(|length| length.tokens).max_by(|a, b| a.count.total_cmp(&b.count))?.get()
    }

    pub fn note_length(&mut self, cap: Option<u64>, tokens: f64) {
        let (length, log) = (&mut self.lengths[length_class(cap)], tokens.max(1.0).ln());
        length.tokens.add(tokens);
        length.log.add(log);
        length.log_square.add(log * log);
    }
}

fn length_class(cap: Option<u64>) -> usize {
    cap.map_or(7, |cap| ((cap / 4).max(1).ilog2() as usize / 2).min(6))
}

impl Average {
    pub fn add(&mut self, value: f64) {
        self.count = (self.count + 1.0).min(50.0);
        self.mean += (value - self.mean) / self.count;
    }

    pub fn get(self) -> Option<f64> {
        (self.count > 0.0).then_some(self.mean)
    }
}
