//! One attempt, from the router's choice to the moment when its answer is committed or given up.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http::response::Parts;
use http::{Method, Response, StatusCode, Version};
use http_body::Frame;

use super::attempt::Attempt;
use super::call::{Call, IDENTITY, Outgoing};
use super::deadline::Deadline;
use super::exchange::Standing;
use super::headers;
use super::hold::{Held, hold};
use super::race::Verdict;
use super::refusal::Refusal;
use super::reply::Reply;
use super::settings::Upstream;
use super::tap::Tap;
use super::upload::Progress;
use crate::measure::{Ending, Meter, Outcome};
use crate::route::Next;
use crate::upstream::ResponseBody;
use crate::wire::{Api, says_not_found};

/// A reused connection that closes this soon after a request was closing anyway: the request was not the cause.
const STALE_WITHIN: Duration = Duration::from_secs(1);
/// How long a failover waits for an error's body, which can say when to come back.
const ERROR_BODY_WAIT: Duration = Duration::from_millis(50);

pub type Answer = Response<Reply>;

/// What the request can do if this attempt fails.
#[derive(Clone, Copy)]
pub struct Options {
    pub has_alternatives: bool,
    /// The request names stored state whose home is not known.
    pub searching: bool,
}

pub async fn fly(call: &Call<'_>, mut attempt: Box<Attempt>, options: Options) -> Verdict<Answer> {
    let upstream = attempt.upstream.clone();
    let mut deadline = Deadline::new(attempt.started, call.timeouts.answer);
    let (response, added_usage) = match before(&mut deadline, call, send(call, &mut attempt)).await {
        Some(Ok(sent)) => sent,
        Some(Err(failure)) => return failed(call, &mut attempt, failure),
        None => return timed_out(call, &upstream, Some(&mut attempt)),
    };
    let now = Instant::now();
    if let Some(Progress::Complete(at)) = call.upload().map(|upload| upload.progress()) {
        call.exchange.ledger().restart_clock(at);
    }
    let (head, body) = response.into_parts();
    attempt.heard_head(&head, &call.facts, now);
    let is_inference = call.facts.api != Api::Other;
    if !is_inference {
        deadline.switch_to_idle(call.timeouts.idle, now);
    }
    let mut tap = Tap::new(body, attempt, deadline, call.timeouts.idle, call.facts.stream);
    match head.status.as_u16() {
        101 => {}
        status => tap.end_if_empty(call.method == Method::HEAD || matches!(status, 204 | 304)),
    }

    let (mut held, mut standing) = (Held::default(), Standing::Answer);
    let mut next = next_after(head.status, &upstream, options);
    if next.is_some() {
        held = hold(&mut tap, ERROR_BODY_WAIT, |_| false).await;
        let body = held.bytes();
        if next == Some(Next::Search) {
            let is_not_found = head.status == StatusCode::NOT_FOUND || says_not_found(&head.headers, &body);
            standing = if is_not_found { Standing::NotFound } else { Standing::Refused };
        }
        if let Some(attempt) = tap.attempt() {
            attempt.read_retry_after(&head, &body);
            attempt.standing = standing;
        }
    } else if options.has_alternatives && is_inference && head.status.is_success() {
        held = hold(&mut tap, call.timeouts.max_hold, is_decided).await;
        let no_output = |meter: &Meter| meter.first_output().is_none();
        let failed = match tap.ending() {
            _ if !tap.meter().is_some_and(no_output) => false,
            Some(Ending::Timeout) => return timed_out(call, &upstream, tap.attempt()),
            Some(_) => tap.close_books().is_some_and(|outcome| outcome != Outcome::Ok),
            None => tap.meter().is_some_and(Meter::has_failed),
        };
        next = failed.then_some(Next::Failover);
    }

    if next.is_some() {
        // The router must know of the failure before it chooses again.
        tap.close_books();
    } else {
        call.exchange.ledger().committed = true;
        tap.attempt().map(Attempt::choose);
    }
    Verdict { answer: Ok(answer(head, held.into_frames(), tap, &upstream, added_usage)), next, standing }
}

/// Runs `work` unless the deadline passes first. An upload that is still moving postpones it.
async fn before<T>(deadline: &mut Deadline, call: &Call<'_>, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(|cx| {
        if let Poll::Ready(done) = work.as_mut().poll(cx) {
            return Poll::Ready(Some(done));
        }
        if let Some(Progress::Sending(at) | Progress::Complete(at)) = call.upload().map(|upload| upload.progress()) {
            deadline.postpone(at);
        }
        deadline.poll_passed(cx).map(|()| None)
    })
    .await
}

enum Failure {
    Request(Refusal),
    Dial(String),
    Send(String),
}

async fn send(call: &Call<'_>, attempt: &mut Attempt) -> Result<(Response<ResponseBody>, bool), Failure> {
    let (upstream, chosen_at) = (Arc::clone(&attempt.upstream), attempt.started);
    let pool = &call.exchange.proxy.pool;
    // An upload too large to be sent twice avoids the risk of a stale connection instead.
    let mut reused = if call.websocket || !call.can_be_sent_again() { None } else { pool.reuse(&upstream.target) };
    loop {
        let is_reused = reused.is_some();
        let link = match reused.take() {
            Some(link) => link,
            None => {
                let dialled = pool.dial(&upstream.target, call.websocket, &mut attempt.dial).await;
                let link = dialled.map_err(|error| Failure::Dial(error.to_string()))?;
                attempt.dialled(chosen_at.elapsed());
                link
            }
        };
        attempt.dial.round_trip = link.round_trip();
        let Outgoing { request, added_usage, share: _held } =
            call.outgoing(&upstream).await.map_err(Failure::Request)?;
        let error = match link.send(&upstream.target, request).await {
            Ok(response) if response.status() == StatusCode::SWITCHING_PROTOCOLS && !call.websocket => {
                return Err(Failure::Send("it switched protocols without being asked to".into()));
            }
            Ok(response) => return Ok((response, added_usage)),
            Err(error) => error,
        };
        if let Some(fault) = call.upload().and_then(|upload| upload.fault()) {
            return Err(Failure::Request(fault));
        }
        let was_stale = error.refused || (error.silent && attempt.started.elapsed() < STALE_WITHIN);
        if !(is_reused && was_stale && call.can_be_sent_again()) {
            return Err(Failure::Send(error.to_string()));
        }
        attempt.start_over(Instant::now());
    }
}

fn failed(call: &Call<'_>, attempt: &mut Attempt, failure: Failure) -> Verdict<Answer> {
    let (cause, next) = match failure {
        Failure::Request(refusal) => {
            let is_clients_fault = matches!(refusal, Refusal::BrokenBody | Refusal::StalledBody(_));
            attempt.fail(if is_clients_fault { Ending::ClientLeft } else { Ending::Cancelled });
            call.exchange.ledger().end_untried(Outcome::Rejected);
            return Verdict::refused(refusal, None);
        }
        Failure::Dial(cause) => (cause, Next::FailedDial),
        Failure::Send(cause) => (cause, Next::Failover),
    };
    attempt.upstream.warn(&cause);
    attempt.fail(Ending::Broken);
    let refusal = Refusal::Unreachable { upstream: attempt.upstream.config.name.clone(), cause };
    Verdict::refused(refusal, call.can_be_sent_again().then_some(next))
}

fn timed_out(call: &Call<'_>, upstream: &Upstream, attempt: Option<&mut Attempt>) -> Verdict<Answer> {
    if let Some(attempt) = attempt {
        attempt.fail(Ending::Timeout);
    }
    let (setting, limit) = (call.timeouts.answer_setting, call.timeouts.answer);
    let refusal = Refusal::Timeout { upstream: upstream.config.name.clone(), setting, limit };
    Verdict::refused(refusal, call.timeouts.answer_fails_over.then_some(Next::Failover))
}

/// Whether a status is a reason to try another upstream.
fn next_after(status: StatusCode, upstream: &Upstream, options: Options) -> Option<Next> {
    match status.as_u16() {
        _ if !options.has_alternatives => None,
        400 | 404 if options.searching => Some(Next::Search),
        // With the client's own key, these are between the client and its provider.
        401 | 403 if upstream.config.key.is_some() => Some(Next::Failover),
        404 if upstream.config.key.is_some() => Some(Next::NotServed),
        408 | 429 | 500.. => Some(Next::Failover),
        _ => None,
    }
}

/// Whether holding the answer any longer could tell nothing more.
fn is_decided(meter: &Meter) -> bool {
    meter.first_output().is_some() || meter.has_failed() || meter.is_finished() || meter.is_blind()
}

fn answer(
    mut head: Parts,
    held: impl DoubleEndedIterator<Item = Frame<Bytes>>,
    tap: Tap,
    upstream: &Upstream,
    added_usage: bool,
) -> Answer {
    let mut reply = Reply::new(held, tap);
    if added_usage && head.status.is_success() && head.headers.get(CONTENT_ENCODING).is_none_or(|e| e == IDENTITY) {
        reply.usage_filter = Some(Box::default());
        head.headers.remove(CONTENT_LENGTH);
    }
    headers::remove_hop_by_hop(&mut head.headers);
    head.headers.insert(headers::UPSTREAM, upstream.name_header.clone());
    head.version = Version::HTTP_11;
    Response::from_parts(head, reply)
}
