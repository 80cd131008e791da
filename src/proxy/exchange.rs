//! The owner of a request's record. When the last handle is dropped, the record leaves: exactly once, on every path.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use http::{HeaderMap, HeaderValue, Response};
use jiff::Timestamp;
use tokio::sync::oneshot;

use super::{Proxy, Settings, headers};
use crate::export::TraceContext;
use crate::measure::{Ending, Outcome, Record, Text, millis};
use crate::queue::lock;
use crate::wire::{Api, Facts};

pub struct Exchange {
    pub proxy: Arc<Proxy>,
    pub settings: Arc<Settings>,
    ledger: Mutex<Ledger>,
}

pub struct Ledger {
    pub record: Record,
    /// The last byte of the request; until that has come, its head.
    pub started: Instant,
    /// An answer has been chosen, so any other attempt has lost.
    pub committed: bool,
    pub copy_to: Option<oneshot::Sender<Record>>,
    /// The record goes to `copy_to` alone.
    pub is_withheld: bool,
    told: Option<Standing>,
    trace: TraceContext,
}

/// An ended attempt's claim to be what the record tells of. Among equals, the later one wins.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Standing {
    /// It does not know the stored state, which proves nothing if another upstream failed to say.
    NotFound,
    /// Asked about stored state, it found some other fault with the request. It may be the state's home.
    Refused,
    /// It has nothing that could be passed to the client.
    NoAnswer,
    Answer,
}

impl Exchange {
    pub fn begin(proxy: Arc<Proxy>, headers: &HeaderMap) -> Arc<Self> {
        proxy.shared.metrics.open_requests().inc();
        let trace = TraceContext::of(headers);
        let record = Record {
            id: new_id(),
            trace_id: trace.trace_id(),
            client_retry: headers.get("x-stainless-retry-count").and_then(|count| count.to_str().ok()?.parse().ok()),
            ..Record::default()
        };
        let ledger = Ledger {
            record,
            started: Instant::now(),
            committed: false,
            copy_to: None,
            is_withheld: false,
            told: None,
            trace,
        };
        Arc::new(Self { settings: proxy.shared.settings.load_full(), proxy, ledger: Mutex::new(ledger) })
    }

    /// Takes up a reload that came while the body was arriving, so that the request and the router agree.
    pub fn refresh_settings(this: &mut Arc<Self>) {
        if let Some(exchange) = Arc::get_mut(this) {
            let latest = exchange.proxy.shared.settings.load_full();
            // A request that was let in without a key must not reach settings that count on one.
            if latest.clients.is_empty() == exchange.settings.clients.is_empty() {
                exchange.settings = latest;
            }
        }
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    /// Why something of this request that had not ended is being dropped.
    pub fn interruption(&self) -> Ending {
        if self.proxy.shared.cutting.load(Ordering::Relaxed) { Ending::Shutdown } else { Ending::ClientLeft }
    }

    /// Notes that this head is going to the client, and puts the request's id on it.
    pub fn respond<B>(&self, response: &mut Response<B>) {
        let ledger = &mut *self.ledger();
        let (record, waited) = (&mut ledger.record, millis(ledger.started.elapsed()));
        record.status = Some(response.status().as_u16());
        record.ttfb_ms = Some(waited);
        // An answer that was held whole ends for the client only now.
        record.e2e_ms = record.e2e_ms.map(|_| waited);
        if let Ok(id) = HeaderValue::from_str(&record.id) {
            response.headers_mut().insert(headers::ID, id);
        }
    }
}

impl Ledger {
    pub fn describe(&mut self, facts: &Facts) {
        let record = &mut self.record;
        record.api = facts.api;
        record.stream = facts.stream;
        record.model = facts.model.clone();
        record.reasoning_effort = facts.reasoning_effort.clone();
        record.service_tier = facts.service_tier.clone();
        record.estimated_prompt_tokens = (facts.api != Api::Other).then_some(facts.prompt_tokens);
    }

    /// An upload's last byte comes after its first attempts began, so their starts move to before zero.
    pub fn restart_clock(&mut self, at: Instant) {
        let shift = millis(at - std::mem::replace(&mut self.started, at));
        self.record.attempts.iter_mut().for_each(|attempt| attempt.start_ms -= shift);
    }

    /// Sets the answer so far aside, to ask another route or to refuse.
    pub fn start_afresh(&mut self, route: &str) {
        (self.committed, self.told, self.record.route) = (false, None, Some(route.into()));
    }

    /// Ends a request that no attempt speaks for.
    pub fn end_untried(&mut self, outcome: Outcome) {
        if self.told.is_none() {
            let e2e_ms = Some(millis(self.started.elapsed()));
            self.tell(Record { outcome, e2e_ms, ..Record::default() }, Standing::NoAnswer);
        }
    }

    /// Replaces what the record says about the answer, unless an earlier attempt has the better claim.
    pub fn tell(&mut self, answer: Record, standing: Standing) {
        if self.told > Some(standing) {
            return;
        }
        self.told = Some(standing);
        let asked = std::mem::take(&mut self.record);
        self.record = Record {
            id: asked.id,
            source: asked.source,
            route: asked.route,
            app: asked.app,
            trace_id: asked.trace_id,
            client_retry: asked.client_retry,
            api: asked.api,
            stream: asked.stream,
            model: asked.model,
            reasoning_effort: asked.reasoning_effort,
            service_tier: answer.service_tier.or(asked.service_tier),
            status: asked.status,
            ttfb_ms: asked.ttfb_ms,
            estimated_prompt_tokens: asked.estimated_prompt_tokens,
            run: asked.run,
            case: asked.case,
            attempts: asked.attempts,
            ..answer
        };
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let unanswered = if self.interruption() == Ending::Shutdown { Outcome::Shutdown } else { Outcome::ClientAbort };
        let ledger = self.ledger.get_mut().unwrap_or_else(PoisonError::into_inner);
        ledger.end_untried(unanswered);
        let mut record = std::mem::take(&mut ledger.record);
        let now = Timestamp::now();
        record.time = now.checked_sub(ledger.started.elapsed()).unwrap_or(now);
        record.attempts.sort_by(|a, b| a.start_ms.total_cmp(&b.start_ms));
        if let Some(sender) = ledger.copy_to.take() {
            // The sender of a request may have stopped waiting for it.
            let _ = sender.send(record.clone());
        }
        if let Some(sinks) = self.proxy.shared.sinks.as_ref().filter(|_| !ledger.is_withheld) {
            sinks.submit(record, std::mem::take(&mut ledger.trace));
        }
        self.proxy.shared.metrics.open_requests().dec();
    }
}

/// 96 random bits: unique across a fleet, and short enough to need no allocation.
fn new_id() -> Text {
    let bits: u128 = rand::random();
    (0..24).map(|digit| char::from(b"0123456789abcdef"[(bits >> (4 * digit)) as usize & 15])).collect()
}
