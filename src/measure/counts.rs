//! Token counts, speed and cost: the provider's figures where it gave them, estimates where it did not.

use std::time::Duration;

use super::tally::Tally;
use super::{Record, TokenSource};
use crate::config::Prices;
use crate::wire::Label;

/// Output that all came within this time is one burst: its pace is the network's, not the model's.
const ONE_BURST: Duration = Duration::from_millis(20);
/// Text that accounts for less than this share of the tokens billed for it is not all there.
const COMPLETE_SHARE: f64 = 0.6;
/// Markers that are billed and never shown, which outweigh the text of a short answer.
const MARKER_TOKENS: f64 = 12.0;

/// The output, in tokens.
pub struct Output {
    total: f64,
    /// As reported, or estimated along with the total.
    reasoning: Option<f64>,
    source: TokenSource,
    /// Estimates of what was streamed.
    seen_answer: f64,
    seen_reasoning: f64,
}

impl Output {
    pub fn of(tally: &Tally) -> Self {
        let is_token_by_token = (tally.answer + tally.reasoning).is_token_by_token();
        let scale = if is_token_by_token { 1.0 } else { tokenizer_scale(tally) };
        let seen_answer = tally.answer.tokens(is_token_by_token) * scale;
        let seen_reasoning = tally.reasoning.tokens(is_token_by_token) * scale;
        let reasoning = tally.usage.reasoning.map(f64::from);
        // A count is stale if output came after it, as in a stream that broke off. Zero for some output is no count.
        let is_current = |&count: &u32| tally.events_at_usage == tally.events() && (count > 0 || tally.events() == 0);
        let (total, reasoning, source) = match tally.usage.output.filter(is_current).map(f64::from) {
            Some(total) => (total, reasoning.map(|reasoning| reasoning.min(total)), TokenSource::Reported),
            None => {
                let reasoning = reasoning.unwrap_or(0.0).max(seen_reasoning);
                let total = (seen_answer + reasoning).max(tally.usage.output.unwrap_or(0).into());
                (total, Some(reasoning).filter(|&reasoning| reasoning > 0.0), TokenSource::Estimated)
            }
        };
        Self { total, reasoning, source, seen_answer, seen_reasoning }
    }

    pub fn is_reported(&self) -> bool {
        self.source == TokenSource::Reported
    }

    pub fn fill(&self, record: &mut Record) {
        record.output_tokens = Some(self.total.round() as u64);
        record.reasoning_tokens = self.reasoning.map(|reasoning| reasoning.round() as u64);
        record.token_source = Some(self.source);
    }

    /// The rate at which one choice was streamed.
    pub fn tokens_per_second(&self, tally: &Tally) -> Option<f64> {
        let (answer, is_reasoning_whole) = self.answer_tokens(tally);
        let whole_weight = tally.answer.weight + tally.reasoning.weight;
        let (tokens, weight, start) = match tally.reasoning.events {
            0 => (answer, whole_weight, tally.timeline.first?),
            _ if is_reasoning_whole => (self.total, whole_weight, tally.timeline.first?),
            _ => (answer, tally.answer.weight, tally.timeline.first_visible?),
        };
        let time = tally.timeline.last?.saturating_duration_since(start.at);
        let after_start = weight.checked_sub(start.weight).filter(|&after| after > 0 && time > ONE_BURST)?;
        // The time is that of the longest choice.
        let longest = tally.choices.iter().map(|choice| choice.weight).max()? as f64 / whole_weight as f64;
        let rate = tokens * longest * (after_start as f64 / weight as f64) / time.as_secs_f64();
        (rate > 0.0).then_some(rate)
    }

    /// The tokens that are not reasoning, and whether the reasoning was streamed in full.
    fn answer_tokens(&self, tally: &Tally) -> (f64, bool) {
        let is_all_there = |seen: f64, billed: f64| seen + MARKER_TOKENS >= billed * COMPLETE_SHARE;
        // Some providers report zero for reasoning that they have just streamed.
        if let Some(reasoning) = self.reasoning.filter(|&reasoning| reasoning > 0.0) {
            return (self.total - reasoning, !tally.has_summary && is_all_there(self.seen_reasoning, reasoning));
        }
        let has_reasoned = tally.has_reasoned || tally.reasoning.events > 0;
        if tally.has_summary || has_reasoned && !is_all_there(self.seen_answer + self.seen_reasoning, self.total) {
            (self.seen_answer.min(self.total), false)
        } else {
            (self.total, true)
        }
    }
}

pub fn cost_usd(record: &Record, prices: Prices) -> Option<f64> {
    let [cached, written, output] =
        [record.cached_tokens, record.cache_write_tokens, record.output_tokens].map(|count| count.unwrap_or(0) as f64);
    let fresh = (record.input_tokens? as f64 - cached - written).max(0.0);
    let millionths =
        fresh * prices.input + cached * prices.cached_input + written * prices.cache_write + output * prices.output;
    Some((millionths * 1e6).round() / 1e12)
}

/// Claude's tokenizer, which is not public, spends more tokens on a text than those that the weights were fitted to.
fn tokenizer_scale(tally: &Tally) -> f64 {
    if tally.label(Label::Model).is_some_and(|model| model.contains("claude")) { 1.12 } else { 1.0 }
}

#[cfg(test)]
mod tests;
