//! What becomes of an attempt, and what the router takes from it.

use std::time::{Duration, Instant};

use rand::RngExt;

use super::blame::Blame;
use super::forecast::{End, Forecaster, Place};
use super::health::Failure;
use super::kind::Kind;
use super::memory::{Home, LONGEST_COOLDOWN, cooldown_key, stored_key};
use super::plan::Mode;
use super::pool::Key;
use super::ticket::FirstToken;
use super::{HealthChange, News, Report, Router, Ticket};
use crate::measure::Outcome;

/// The pause for a client's own key after a 429 that names none.
const DEFAULT_COOLDOWN: Duration = Duration::from_secs(1);

impl Router {
    /// The attempt had to open a connection. Waits are learned without that time.
    pub fn dialled(&mut self, ticket: &Ticket, took: Duration) {
        let seconds = took.as_secs_f64();
        self.upstreams[ticket.slot].dial.add(seconds);
        let Some(kind) = self.kinds.get(ticket.kind).filter(|_| ticket.first_token.get().is_none()) else { return };
        let track = kind.track_mut(ticket.slot);
        ticket.first.into_iter().for_each(|place| track.first.excuse(place, seconds));
        ticket.visible.into_iter().for_each(|place| track.visible.excuse(place, seconds));
    }

    pub fn first_token(&mut self, ticket: &Ticket, now: Instant) -> Option<HealthChange> {
        if ticket.first_token.get().is_some() {
            return None;
        }
        let now = self.clock.read(now);
        let mut streaming = None;
        if let Some(kind) = self.kinds.get(ticket.kind).filter(|kind| kind.label.stream) {
            let track = kind.track_mut(ticket.slot);
            close(&mut track.first, ticket.first, End::After(now - ticket.sent), now);
            if ticket.teaches && ticket.needs.streaming {
                let moment = track.moment(now);
                let patience = track.streaming.forecast(&ticket.features, moment).map(|it| it.patience());
                streaming = Some(track.streaming.open(ticket.features, patience, moment));
            }
        }
        ticket.first_token.get_or_init(|| FirstToken { at: now, streaming });
        self.answered(ticket, now)
    }

    pub fn first_visible(&mut self, ticket: &Ticket, now: Instant) {
        self.first_token(ticket, now);
        let now = self.clock.read(now);
        if let (Ok(()), Some(kind)) = (ticket.first_visible.set(()), self.kinds.get(ticket.kind)) {
            let track = kind.track_mut(ticket.slot);
            track.thinking_seconds.add(ticket.first_token.get().map_or(0.0, |first| now - first.at));
            close(&mut track.visible, ticket.visible, End::After(now - ticket.sent), now);
        }
    }

    /// The answer has made a stored response or conversation, which only this upstream can continue.
    pub fn remember(&mut self, ticket: &Ticket, stored_id: &str) {
        if self.has_several_upstreams() {
            self.store(stored_key(stored_id), ticket.slot);
        }
    }

    pub fn finish(&mut self, ticket: Ticket, report: &Report, now: Instant) -> Option<HealthChange> {
        let now = self.clock.read(now);
        let blame = self.blame(&ticket, report);
        let had_token = ticket.first_token.get().is_some();
        let mut change = if blame == Blame::None && !had_token { self.answered(&ticket, now) } else { None };
        let is_paused = self.cool_down(&ticket, report, now);
        let failure = matches!(blame, Blame::Api | Blame::Model | Blame::Host).then(|| Failure {
            sent: ticket.sent,
            strikes: if matches!(report.outcome, Outcome::Timeout | Outcome::Unreachable) { 2 } else { 1 },
            is_break: had_token,
            jitter: self.random.random(),
        });
        // An upstream that has said when to come back needs no guess on top of that.
        let strike = failure.filter(|_| !is_paused);

        let upstream = &mut self.upstreams[ticket.slot];
        let kind = self.kinds.get(ticket.kind);
        upstream.in_flight -= 1;
        upstream.breaker.ended(ticket.sent);
        // Real models that fail one after the other show that the fault is not one model's.
        let is_real = strike.is_some() && blame != Blame::Api && kind.as_ref().is_some_and(|kind| kind.answers > 0);
        let is_spreading =
            is_real && upstream.last_failed.replace(ticket.model_hash).is_some_and(|last| last != ticket.model_hash);
        let host_has_changed = match strike {
            Some(strike) if blame == Blame::Host || is_spreading => {
                upstream.breaker.failed(strike, upstream.moment(now))
            }
            // Any answer at all shows that it can be reached.
            _ if report.status.is_some_and(|status| status < 500) && blame == Blame::Elsewhere => {
                upstream.breaker.answered(ticket.sent)
            }
            _ => false,
        };
        if host_has_changed {
            change = Some(HealthChange { is_ejected: strike.is_some(), model: None });
        } else if blame == Blame::None {
            upstream.breaker.completed();
        }

        let Some(kind) = kind else { return change };
        learn_durations(kind, &ticket, report, now);
        let track = kind.track_mut(ticket.slot);
        let moment = track.moment(now);
        track.open -= 1;
        track.breaker.ended(ticket.sent);
        track.new_api_breaker.ended(ticket.sent);
        if let Some(failure) = failure {
            if blame != Blame::Api {
                track.risk.failed(failure, moment);
            }
            // From here on, the breaker decides when it is tried again.
            track.fruitless = track.fruitless.min(1);
        }
        match (strike, blame) {
            (Some(strike), Blame::Api) => _ = track.new_api_breaker.failed(strike, moment),
            (Some(strike), Blame::Model) => {
                let is_ejected = track.breaker.failed(strike, moment);
                // Anyone can make up names, so only a real model's ejection is news.
                if is_ejected && is_real {
                    change.get_or_insert(HealthChange { is_ejected, model: kind.label.model.clone() });
                }
            }
            (_, Blame::None) => track.breaker.completed(),
            _ => {}
        }
        change
    }

    /// The first token has come, or the whole of an answer that has none.
    fn answered(&mut self, ticket: &Ticket, now: f64) -> Option<HealthChange> {
        let upstream = &mut self.upstreams[ticket.slot];
        upstream.has_answered = true;
        let mut change =
            upstream.breaker.answered(ticket.sent).then_some(HealthChange { is_ejected: false, model: None });
        if let Some(kind) = self.kinds.get(ticket.kind) {
            kind.answers += 1;
            if kind.track_mut(ticket.slot).breaker.answered(ticket.sent) {
                change.get_or_insert(HealthChange { is_ejected: false, model: kind.label.model.clone() });
            }
            let track = kind.track_mut(ticket.slot);
            if change.is_some() {
                track.risk.pardon();
            }
            track.answered_in(ticket.api);
            track.risk.succeeded(track.moment(now));
            if ticket.teaches {
                (track.answers, track.answered_at) = (track.answers + 1, Some(now));
            }
        }
        if let Mode::Searching(key) = ticket.mode {
            self.store(key, ticket.slot);
        }
        if let Some(key) = ticket.conversation {
            let prompt_tokens = ticket.features.prompt as u32;
            self.memory.conversations.insert(key, Home { slot: ticket.slot as u32, prompt_tokens, at: now });
            let upstream = &self.upstreams[ticket.slot].name;
            self.announce(|| News::Conversation { key, upstream: upstream.clone(), prompt_tokens });
        }
        change
    }

    fn store(&mut self, key: u64, slot: usize) {
        self.memory.stored.insert(key, slot);
        self.announce(|| News::Stored { key, upstream: self.upstreams[slot].name.clone() });
    }

    /// Honours Retry-After. Returns whether the pause is long enough to stand in for an ejection.
    fn cool_down(&mut self, ticket: &Ticket, report: &Report, now: f64) -> bool {
        let is_personal = ticket.key == Key::Clients && report.status.is_some_and(|status| status < 500);
        let pause = match report.status {
            Some(429) if is_personal => report.retry_after.or(Some(DEFAULT_COOLDOWN)),
            Some(408 | 429 | 500..) => report.retry_after,
            _ => None,
        };
        let Some(pause) = pause.map(|pause| pause.min(LONGEST_COOLDOWN)) else { return false };
        let credential = is_personal.then_some(ticket.credential);
        let key = cooldown_key(self.upstreams[ticket.slot].hash, ticket.model_hash, credential);
        self.memory.cool_down(key, is_personal, pause, now);
        self.announce(|| News::Cooldown { key, is_personal, pause });
        pause >= DEFAULT_COOLDOWN
    }
}

/// Closes every stage that is still open.
fn learn_durations(kind: &mut Kind, ticket: &Ticket, report: &Report, now: f64) {
    let (first_token, stream) = (ticket.first_token.get(), kind.label.stream);
    let is_complete = report.outcome == Outcome::Ok && !report.client_held_back;
    let end = |since: f64| match report.outcome {
        _ if report.client_held_back => End::Void,
        Outcome::Ok => End::After(now - since),
        Outcome::Timeout | Outcome::Cancelled | Outcome::ClientAbort => End::NotBefore(now - since),
        _ => End::Void,
    };
    // With a speed, this counts the tokens that were streamed, and leaves out reasoning that was only billed.
    let tps = report.tps.filter(|tps| tps.is_finite() && *tps > 0.0);
    let streamed = first_token.zip(tps).map(|(first, tps)| tps * (now - first.at));
    let billed = report.output_tokens.map(|tokens| tokens as f64);
    let length = streamed.into_iter().chain(billed).reduce(f64::min).filter(|_| is_complete && ticket.teaches);
    if let Some(length) = length {
        kind.note_length(ticket.max_output_tokens, length);
    }

    let track = kind.track_mut(ticket.slot);
    let close_at_length = |forecaster: &mut Forecaster, place: Option<Place>, end: End| {
        place.zip(length).into_iter().for_each(|(place, length)| forecaster.set_length(place, length as f32));
        close(forecaster, place, end, now);
    };
    if first_token.is_none() || !stream {
        close_at_length(&mut track.first, ticket.first, end(ticket.sent));
    }
    if ticket.first_visible.get().is_none() {
        close(&mut track.visible, ticket.visible, end(ticket.sent), now);
    }
    if let Some(first) = first_token {
        // An answer that came in one burst has no speed but that of the whole.
        let since = if ticket.is_for_speed && tps.is_none() { ticket.sent } else { first.at };
        close_at_length(&mut track.streaming, first.streaming, end(since));
    }
    if !is_complete || !ticket.teaches {
        return;
    }
    track.fruitless = 0;
    first_token.into_iter().for_each(|first| track.streaming_seconds.add(now - first.at));
    tps.into_iter().for_each(|tps| track.seconds_per_token.add(tps.recip()));
    if let Some(input) = report.input_tokens.filter(|&input| input > 0 && ticket.features.cached > 0.0) {
        let repeated = input as f64 * f64::from(ticket.features.cached);
        track.cache_hits.add((report.cached_tokens.unwrap_or(0) as f64 / repeated).min(1.0));
    }
}

fn close(forecaster: &mut Forecaster, place: Option<Place>, end: End, now: f64) {
    if let Some(place) = place {
        forecaster.close(place, end, now);
    }
}
