//! The books of one try at one upstream. However it ends, the router and the record hear of it exactly once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::header::CONTENT_TYPE;
use http::response::Parts;
use jiff::Timestamp;

use super::exchange::{Exchange, Standing};
use super::settings::Upstream;
use crate::export::FirstToken;
use crate::measure::{self, Ending, Meter, Outcome, PromptBand, Reason, Record, Source, millis};
use crate::queue::lock;
use crate::route::{Choice, Report, Ticket};
use crate::upstream::DialTimes;
use crate::wire::{self, Api, Facts};

pub struct Attempt {
    pub exchange: Arc<Exchange>,
    pub upstream: Arc<Upstream>,
    pub started: Instant,
    pub dial: DialTimes,
    /// What its response, if it gets one, counts for against other attempts.
    pub standing: Standing,
    /// `None` once the attempt has ended.
    ticket: Option<Ticket>,
    /// `None` until the response's head.
    meter: Option<Meter>,
    reason: Reason,
    predicted: Option<Duration>,
    in_flight: u32,
    head: Option<(u16, Instant)>,
    retry_after: Option<Duration>,
    announced_ids: bool,
    announced_output: bool,
    announced_visible: bool,
    held_back: bool,
    /// An inference call got a redirect or HTML.
    is_web_page: bool,
    chosen: bool,
}

impl Attempt {
    pub fn begin(exchange: Arc<Exchange>, upstream: Arc<Upstream>, choice: Choice) -> Box<Self> {
        Box::new(Self {
            exchange,
            upstream,
            started: Instant::now(),
            dial: DialTimes::default(),
            standing: Standing::Answer,
            ticket: Some(choice.ticket),
            meter: None,
            reason: choice.reason,
            predicted: choice.predicted,
            in_flight: choice.in_flight,
            head: None,
            retry_after: None,
            announced_ids: false,
            announced_output: false,
            announced_visible: false,
            held_back: false,
            is_web_page: false,
            chosen: false,
        })
    }

    pub fn meter(&self) -> Option<&Meter> {
        self.meter.as_ref()
    }

    /// `took` counts from the router's choice, so it includes a try on a connection that turned out to be closed.
    pub fn dialled(&self, took: Duration) {
        if let Some(ticket) = &self.ticket {
            lock(&self.exchange.proxy.shared.router).dialled(ticket, took);
        }
    }

    /// Books the try on a closed connection as an attempt of its own. To the router, both are one.
    pub fn start_over(&mut self, now: Instant) {
        let mut ledger = self.exchange.ledger();
        let entry = self.entry(Outcome::Unreachable, ledger.started, now);
        ledger.record.attempts.push(entry);
        (self.started, self.reason, self.dial) = (now, Reason::Reconnect, DialTimes::default());
    }

    pub fn heard_head(&mut self, head: &Parts, facts: &Facts, now: Instant) {
        let status = head.status.as_u16();
        self.head = Some((status, now));
        let is_html = head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
        self.is_web_page = facts.api != Api::Other && (head.status.is_redirection() || is_html);
        self.meter =
            Some(Meter::new(facts, status, &head.headers, self.exchange.settings.config.limits.measured_event));
        self.read_retry_after(head, &[]);
    }

    pub fn read_retry_after(&mut self, head: &Parts, body: &[u8]) {
        if !head.status.is_success() {
            self.retry_after = wire::retry_after(head.status.as_u16(), &head.headers, body, Timestamp::now());
        }
    }

    /// This attempt's answer goes to the client.
    pub fn choose(&mut self) {
        self.chosen = true;
        self.exchange.ledger().committed = true;
    }

    pub fn feed(&mut self, piece: &[u8], now: Instant) {
        if let Some(meter) = &mut self.meter {
            meter.feed(piece, now);
            if !self.announced_visible {
                self.announce();
            }
        }
    }

    pub fn end_of_body(&mut self, now: Instant) {
        if let Some(meter) = &mut self.meter {
            meter.end_of_body(now);
        }
    }

    /// Whether the meter has more work than a worker thread should do at once.
    pub fn has_backlog(&self) -> bool {
        self.meter.as_ref().is_some_and(Meter::has_backlog)
    }

    pub fn catch_up(&mut self) {
        if let Some(meter) = &mut self.meter {
            meter.catch_up();
        }
        self.announce();
    }

    pub fn client_held_back(&mut self) {
        self.held_back = true;
        if let Some(meter) = &mut self.meter {
            meter.client_held_back();
        }
    }

    /// Tells the router and the metrics of the first token when it comes, not when the answer ends.
    fn announce(&mut self) {
        let (Some(meter), Some(ticket)) = (&self.meter, &self.ticket) else { return };
        let shared = &self.exchange.proxy.shared;
        // A client can ask about a response, or cancel it, long before its first token.
        if meter.stored_ids().next().is_some() && !std::mem::replace(&mut self.announced_ids, true) {
            meter.stored_ids().for_each(|id| lock(&shared.router).remember(ticket, id));
        }
        let output = meter.first_output().filter(|_| !std::mem::replace(&mut self.announced_output, true));
        let visible = meter.first_visible().filter(|_| !std::mem::replace(&mut self.announced_visible, true));
        if output.is_none() && visible.is_none() {
            return;
        }
        let mut router = lock(&shared.router);
        let change = output.and_then(|at| router.first_token(ticket, at));
        if let Some(at) = visible {
            router.first_visible(ticket, at);
        }
        drop(router);
        change.into_iter().for_each(|change| self.upstream.log_change(&change, ""));

        let ledger = self.exchange.ledger();
        let record = &ledger.record;
        if record.source != Source::Traffic {
            return;
        }
        let (upstream, model) = (self.upstream.config.name.as_str(), record.model.as_deref());
        let band = PromptBand::of(record.estimated_prompt_tokens.unwrap_or(0));
        if let Some(at) = output {
            let (attempt_wait, client_wait) = (at - self.started, at - ledger.started);
            let route = record.route.as_deref().unwrap_or_default();
            shared.metrics.first_token(&FirstToken { route, upstream, model, band, attempt_wait, client_wait });
        }
        if let Some(at) = visible {
            shared.metrics.first_visible(upstream, model, band, at - self.started);
        }
    }

    /// Ends an attempt whose response, as far as it came, can be passed to the client.
    pub fn end(&mut self, ending: Ending, now: Instant) -> Outcome {
        self.close(ending, self.standing, now)
    }

    /// Ends an attempt that leaves the client nothing but an error of the proxy's own.
    pub fn fail(&mut self, ending: Ending) {
        self.close(ending, Standing::NoAnswer, Instant::now());
    }

    fn close(&mut self, ending: Ending, standing: Standing, now: Instant) -> Outcome {
        self.announce();
        let (shared, settings) = (&self.exchange.proxy.shared, &self.upstream.config);
        let mut ledger = self.exchange.ledger();
        let mut entry = self.entry(outcome_without_response(ending), ledger.started, now);
        let Some(ticket) = self.ticket.take() else { return ledger.record.outcome };

        let mut answer = Record {
            upstream: Some(settings.name.clone()),
            region: settings.region.clone(),
            in_flight: Some(self.in_flight),
            service_tier: ledger.record.service_tier.clone(),
            outcome: entry.outcome,
            e2e_ms: Some(millis(now - ledger.started)),
            ..Record::default()
        };
        let refusal = self.meter().and_then(Meter::refusal);
        if let Some(meter) = self.meter.take() {
            if let Some(reason) = meter.skipped() {
                shared.metrics.skipped(reason);
            }
            let prices = ledger.record.model.as_ref().and_then(|model| settings.prices(model));
            entry.outcome = meter.finish(ending, ledger.started, now, prices, &mut answer);
        }
        let outcome = entry.outcome;
        // Content types lie, so an answer that had tokens in it is no web page.
        let is_web_page = self.is_web_page && answer.token_source.is_none();
        let report = Report {
            outcome: match outcome {
                // A redirect or a login page ends well and at once, but must not teach the router that it is fast.
                Outcome::Ok if is_web_page => Outcome::Truncated,
                // A rate limit or a bad prompt is no more the upstream's fault for coming inside a 200.
                Outcome::StreamError if refusal.is_some() => Outcome::HttpError,
                _ => outcome,
            },
            status: refusal.or(entry.status),
            retry_after: self.retry_after,
            output_tokens: answer.output_tokens,
            tps: answer.tps,
            input_tokens: answer.input_tokens,
            cached_tokens: answer.cached_tokens,
            client_held_back: self.held_back,
        };
        let change = lock(&shared.router).finish(ticket, &report, now);
        self.upstream.log_ending(change, &entry);
        ledger.record.attempts.push(entry);
        if ending != Ending::Cancelled {
            ledger.tell(answer, standing);
        }
        outcome
    }

    fn entry(&self, outcome: Outcome, request_started: Instant, now: Instant) -> measure::Attempt {
        let since_start = |at: Instant| millis(at - self.started);
        measure::Attempt {
            upstream: self.upstream.config.name.clone(),
            reason: self.reason,
            outcome,
            status: self.head.map(|(status, _)| status),
            // Negative for an upload, which is on its way before its last byte starts the request's clock.
            start_ms: millis(self.started - request_started) - millis(request_started - self.started),
            predicted_ms: self.predicted.map(millis),
            dns_ms: self.dial.dns.map(millis),
            tcp_ms: self.dial.tcp.map(millis),
            tls_ms: self.dial.tls.map(millis),
            rtt_ms: self.dial.round_trip.map(millis),
            ttfb_ms: self.head.map(|(_, at)| since_start(at)),
            ttft_ms: self.meter().and_then(Meter::first_output).map(since_start),
            ttfv_ms: self.meter().and_then(Meter::first_visible).map(since_start),
            e2e_ms: since_start(now),
        }
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        if self.ticket.is_some() {
            let lost = !self.chosen && self.exchange.ledger().committed;
            self.end(if lost { Ending::Cancelled } else { self.exchange.interruption() }, Instant::now());
        }
    }
}

fn outcome_without_response(ending: Ending) -> Outcome {
    match ending {
        Ending::Clean | Ending::Broken => Outcome::Unreachable,
        Ending::ClientLeft => Outcome::ClientAbort,
        Ending::Timeout => Outcome::Timeout,
        Ending::Shutdown => Outcome::Shutdown,
        Ending::Cancelled => Outcome::Cancelled,
    }
}
