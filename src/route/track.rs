//! All that is known about one kind of request on one upstream.

use super::forecast::{Forecaster, Moment, Stage};
use super::health::{Breaker, Risk};
use super::kind::Average;
use crate::wire::Api;

pub struct Track {
    /// The requests that it has been considered for.
    pub requests: u64,
    pub open: u32,
    pub last_sent: Option<Moment>,
    /// Attempts since the last one that completed.
    pub fruitless: u32,
    pub answers: u64,
    pub answered_at: Option<f64>,
    /// Until the first token, or the end of an answer that is not streamed.
    pub first: Forecaster,
    /// These two learn only from routes that choose by them.
    pub visible: Forecaster,
    pub streaming: Forecaster,
    pub breaker: Breaker,
    /// For the APIs in which it has never answered, so that lacking one does not cost it the others.
    pub new_api_breaker: Breaker,
    /// One bit for each.
    answered_apis: u8,
    pub risk: Risk,
    /// Of the tokens that it had seen before, the part that it reported as cached.
    pub cache_hits: Average,
    /// Plain means, for the explanation.
    pub thinking_seconds: Average,
    pub streaming_seconds: Average,
    pub seconds_per_token: Average,
}

impl Track {
    pub fn new(stream: bool) -> Self {
        Self {
            requests: 0,
            open: 0,
            last_sent: None,
            fruitless: 0,
            answers: 0,
            answered_at: None,
            first: Forecaster::new(if stream { Stage::Wait } else { Stage::Whole }),
            visible: Forecaster::new(Stage::Wait),
            streaming: Forecaster::new(Stage::Streaming),
            breaker: Breaker::default(),
            new_api_breaker: Breaker::default(),
            answered_apis: 0,
            risk: Risk::default(),
            cache_hits: Average::default(),
            thinking_seconds: Average::default(),
            streaming_seconds: Average::default(),
            seconds_per_token: Average::default(),
        }
    }

    pub fn moment(&self, at: f64) -> Moment {
        Moment { at, requests: self.requests }
    }

    /// Whether it has answered, but only in other APIs.
    pub fn may_lack(&self, api: Api) -> bool {
        self.answered_apis != 0 && self.answered_apis & (1 << api as u8) == 0
    }

    pub fn answered_in(&mut self, api: Api) {
        self.answered_apis |= 1 << api as u8;
    }

    /// For an upstream that has never answered: whether to try it again. The gaps grow, since it may never answer.
    pub fn deserves_a_try(&self) -> bool {
        self.last_sent.is_none_or(|sent| self.requests - sent.requests >= 8_u64.pow(self.fruitless.min(4)).min(2000))
    }

    pub fn sped_up_at(&self) -> f64 {
        self.first.sped_up_at.max(self.visible.sped_up_at).max(self.streaming.sped_up_at)
    }

    pub fn settle(&mut self, now: f64) {
        self.first.settle(now);
        self.visible.settle(now);
        self.streaming.settle(now);
    }
}
