//! The meter: one attempt's answer goes in as bytes and instants, and comes out as the figures of a record.

use std::time::Instant;

use http::HeaderMap;

use super::counts::{self, Output};
use super::tally::{At, Tally};
use super::{Outcome, Record, Text, TokenSource, millis};
use crate::config::Prices;
use crate::wire::{Answer, Api, Facts, Label, ProviderHeaders};

/// What ended an answer, as the proxy saw it. The outcome also depends on what the answer had said by then.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Clean,
    Broken,
    ClientLeft,
    Timeout,
    Shutdown,
    Cancelled,
}

pub struct Meter {
    answer: Answer,
    tally: Tally,
    /// When the bytes in the backlog arrived.
    backlog_since: Option<Instant>,
    ended_at: Option<Instant>,
    was_held_back: bool,
    is_http_error: bool,
    api: Api,
    prompt_tokens: u64,
    provider: ProviderHeaders,
}

impl Meter {
    /// `limit` bounds one event, or one answer that is not streamed.
    pub fn new(facts: &Facts, status: u16, headers: &HeaderMap, limit: usize) -> Self {
        let api = if (200..300).contains(&status) { facts.api } else { Api::Other };
        Self {
            answer: Answer::new(api, facts.stream, headers, limit),
            tally: Tally::default(),
            backlog_since: None,
            ended_at: None,
            was_held_back: false,
            is_http_error: status >= 400,
            api,
            prompt_tokens: facts.prompt_tokens,
            provider: ProviderHeaders::of(headers),
        }
    }

    /// Reads bytes that arrived `now`. Whatever would take more than about 1 MiB of work is left as a backlog.
    #[inline]
    pub fn feed(&mut self, bytes: &[u8], now: Instant) {
        self.answer.feed(bytes, &mut At { tally: &mut self.tally, now });
        if self.answer.has_backlog() {
            self.backlog_since.get_or_insert(now);
        }
    }

    /// The body has ended cleanly. This too can leave a backlog.
    pub fn end_of_body(&mut self, now: Instant) {
        self.ended_at.get_or_insert(now);
        self.answer.end(&mut At { tally: &mut self.tally, now });
        if self.answer.has_backlog() {
            self.backlog_since.get_or_insert(now);
        }
    }

    /// Whether [`Self::catch_up`] should run, on a thread that may be kept busy, before more is fed.
    #[inline]
    pub fn has_backlog(&self) -> bool {
        self.answer.has_backlog()
    }

    pub fn catch_up(&mut self) {
        if let Some(now) = self.backlog_since.take() {
            self.answer.catch_up(&mut At { tally: &mut self.tally, now });
        }
    }

    /// The client was too slow to take the answer, so its pace is no longer the upstream's.
    pub fn client_held_back(&mut self) {
        self.was_held_back = true;
    }

    #[inline]
    pub fn first_output(&self) -> Option<Instant> {
        Some(self.tally.timeline.first.filter(|_| self.is_streamed() && !self.tally.missed_first)?.at)
    }

    #[inline]
    pub fn first_visible(&self) -> Option<Instant> {
        Some(self.tally.timeline.first_visible.filter(|_| self.is_streamed() && !self.tally.missed_visible)?.at)
    }

    pub fn last_output(&self) -> Option<Instant> {
        self.tally.timeline.last.filter(|_| self.is_streamed())
    }

    /// A terminal event has come, or a finish reason for every choice.
    pub fn is_finished(&self) -> bool {
        self.tally.is_finished()
    }

    /// Nothing more will come.
    pub fn saw_terminal_event(&self) -> bool {
        self.tally.has_ended
    }

    /// There was an error inside a 2xx answer.
    pub fn has_failed(&self) -> bool {
        self.tally.has_failed
    }

    /// The 4xx status that such an error stands for, if it is about the request or its key.
    pub fn refusal(&self) -> Option<u16> {
        self.tally.refusal
    }

    /// Judged by the first bytes. Until they arrive, by the request and the content type.
    #[inline]
    pub fn is_streamed(&self) -> bool {
        self.answer.is_streamed()
    }

    /// Some or all of the answer cannot be read, so a first token may never be seen.
    pub fn is_blind(&self) -> bool {
        self.answer.is_blind()
    }

    /// Why measuring was skipped: `too_large`, `unknown_encoding` or `corrupt_encoding`.
    pub fn skipped(&self) -> Option<&'static str> {
        self.answer.skipped()
    }

    /// The ids of the response and the conversation, by which later requests may refer to them.
    pub fn stored_ids(&self) -> impl Iterator<Item = &Text> {
        let labels: &[Label] = if self.api == Api::Responses { &[Label::Id, Label::Conversation] } else { &[] };
        labels.iter().filter_map(|&label| self.tally.label(label))
    }

    /// Fills in how the answer ended, its times from `started`, its counts, and what the provider said of itself.
    ///
    /// `record.service_tier` should hold what was asked for; if that left the choice to the provider, it is replaced.
    pub fn finish(
        mut self,
        ending: Ending,
        started: Instant,
        now: Instant,
        prices: Option<Prices>,
        record: &mut Record,
    ) -> Outcome {
        if ending == Ending::Clean && self.ended_at.is_none() {
            self.end_of_body(now);
        }
        self.catch_up();
        record.outcome = self.outcome(ending);
        self.fill_times(started, self.ended_at.unwrap_or(now), record);
        if self.answer.is_understood() {
            self.fill_counts(record);
            record.cost_usd = prices.and_then(|prices| counts::cost_usd(record, prices)).or(self.tally.usage.cost_usd);
        }
        self.fill_labels(record);
        record.outcome
    }

    fn outcome(&self, ending: Ending) -> Outcome {
        let should_have_finished = self.is_streamed() && self.answer.is_understood() && !self.is_blind();
        match ending {
            _ if self.is_http_error => Outcome::HttpError,
            _ if self.has_failed() => Outcome::StreamError,
            Ending::Cancelled => Outcome::Cancelled,
            _ if self.is_finished() || self.ended_at.is_some() && !should_have_finished => Outcome::Ok,
            Ending::Clean | Ending::Broken => Outcome::Truncated,
            Ending::ClientLeft => Outcome::ClientAbort,
            Ending::Timeout => Outcome::Timeout,
            Ending::Shutdown => Outcome::Shutdown,
        }
    }

    fn fill_times(&mut self, started: Instant, ended: Instant, record: &mut Record) {
        if let Some(at) = self.tally.maybe_visible {
            self.tally.timeline.note_visible(at);
        }
        let since_start = |at: Instant| millis(at.saturating_duration_since(started));
        record.ttft_ms = self.first_output().map(since_start);
        record.ttfv_ms = self.first_visible().map(since_start);
        record.last_token_ms = self.last_output().filter(|_| !self.is_blind()).map(since_start);
        record.max_gap_ms = self.tally.timeline.max_gap.filter(|_| self.has_true_pace()).map(millis);
        record.e2e_ms = Some(since_start(ended));
    }

    fn fill_counts(&self, record: &mut Record) {
        let (tally, usage) = (&self.tally, &self.tally.usage);
        let output = Output::of(tally);
        // A request that failed before any output may not have been billed at all.
        let can_estimate = !self.is_blind() && (tally.events() > 0 || record.outcome == Outcome::Ok);
        if self.api != Api::Embeddings {
            record.tool_calls = Some(tally.tools.count());
            record.invalid_tool_calls = Some(tally.tools.invalid(self.is_finished()));
            if output.is_reported() || can_estimate {
                output.fill(record);
            }
        }
        record.cached_tokens = usage.cached.map(u64::from);
        record.cache_write_tokens = usage.cache_write.map(u64::from);
        record.input_tokens = usage.total_input();
        if record.input_tokens.is_some() {
            record.token_source.get_or_insert(TokenSource::Reported);
        } else if can_estimate && !output.is_reported() && self.prompt_tokens > 0 {
            (record.input_tokens, record.token_source) = (Some(self.prompt_tokens), Some(TokenSource::Estimated));
        }

        record.tps = output.tokens_per_second(tally).filter(|_| self.has_true_pace()).map(rounded);
        let tokens = record.output_tokens.filter(|&tokens| tokens > 0 && !self.was_held_back);
        let seconds = record.e2e_ms.filter(|&ms| ms > 0.0).map(|ms| ms / 1e3);
        record.e2e_tps = tokens.zip(seconds).map(|(tokens, seconds)| rounded(tokens as f64 / seconds));
    }

    fn fill_labels(mut self, record: &mut Record) {
        let until_head_ms = self.provider.until_head_ms.filter(|_| self.is_streamed());
        let (tally, provider) = (&mut self.tally, self.provider);
        record.provider_queue_ms = tally.usage.queue_ms.or(provider.queue_ms).map(rounded);
        record.provider_prefill_ms = tally.usage.prefill_ms.or(provider.prefill_ms).or(until_head_ms).map(rounded);
        record.provider_request_id = provider.request_id.or_else(|| tally.take_label(Label::Id));
        record.served_model = tally.take_label(Label::Model);
        record.fingerprint = tally.take_label(Label::Fingerprint);
        record.finish_reason = tally.finish_reason.take();
        if record.service_tier.as_ref().is_none_or(|tier| tier == "auto") {
            record.service_tier = tally.take_label(Label::ServiceTier).or(record.service_tier.take());
        }
    }

    fn has_true_pace(&self) -> bool {
        self.is_streamed() && !self.was_held_back && !self.is_blind()
    }
}

/// To three decimals, and finite whatever a provider claimed.
fn rounded(figure: f64) -> f64 {
    (figure.min(1e12) * 1e3).round() / 1e3
}

#[cfg(test)]
mod tests;
