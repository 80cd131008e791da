//! A meter on a virtual clock.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Ending, Meter, Record};
use crate::config::Prices;
use crate::wire::testing::{LIMIT, data, headers};
use crate::wire::{Api, Facts};

pub const DONE: &str = "data: [DONE]\n\n";

pub struct Run {
    pub meter: Meter,
    pub prices: Option<Prices>,
    started: Instant,
    now: Instant,
}

impl Run {
    pub fn chat() -> Self {
        Self::new(Api::Chat, 200, LIMIT)
    }

    pub fn new(api: Api, status: u16, limit: usize) -> Self {
        let mut facts = Facts::default();
        (facts.api, facts.stream, facts.prompt_tokens) = (api, true, 7);
        let meter = Meter::new(&facts, status, &headers(&[("content-type", "text/event-stream")]), limit);
        let started = Instant::now();
        Self { meter, prices: None, started, now: started }
    }

    /// `bytes` arrive `ms` after the start.
    pub fn at(mut self, ms: u64, bytes: impl AsRef<str>) -> Self {
        self.now = self.started + Duration::from_millis(ms);
        self.meter.feed(bytes.as_ref().as_bytes(), self.now);
        self
    }

    /// `count` more copies of `event`, 10 ms apart.
    pub fn then(self, count: u64, event: impl AsRef<str>) -> Self {
        let from = (self.now - self.started).as_millis() as u64;
        (1..=count).fold(self, |run, index| run.at(from + 10 * index, &event))
    }

    pub fn end(self, ending: Ending) -> Record {
        let mut record = Record::default();
        self.meter.finish(ending, self.started, self.now, self.prices, &mut record);
        record
    }

    pub fn done(self) -> Record {
        self.then(1, DONE).end(Ending::Clean)
    }
}

pub fn delta(delta: Value) -> String {
    data(json!({"choices": [{"delta": delta}]}))
}

pub fn text(text: &str) -> String {
    delta(json!({"content": text}))
}

pub fn thought(text: &str) -> String {
    delta(json!({"reasoning": text}))
}

pub fn usage(output: u32, reasoning: Option<u32>) -> String {
    data(
        json!({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": output, "reasoning_tokens": reasoning}}),
    )
}
