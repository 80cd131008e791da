//! How long an attempt may keep the proxy waiting.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::task::unconstrained;
use tokio::time::{Instant, Sleep};

use crate::config::{DEFAULT_TIMEOUT, Route};

#[derive(Clone, Copy)]
pub struct Timeouts {
    /// Until the first token, or until the end of an answer that is not streamed.
    pub answer: Duration,
    pub answer_setting: &'static str,
    /// Only a timeout that the user chose is a reason to try elsewhere: at the default, the client has given up too.
    pub answer_fails_over: bool,
    pub idle: Duration,
    pub max_hold: Duration,
}

impl Timeouts {
    pub fn of(route: &Route, streamed: bool) -> Self {
        let (answer, answer_setting) = match streamed {
            true => (route.first_token_timeout, "first_token_timeout"),
            false => (route.response_timeout, "response_timeout"),
        };
        Self {
            answer: answer.unwrap_or(DEFAULT_TIMEOUT),
            answer_setting,
            answer_fails_over: answer.is_some(),
            idle: route.idle_timeout.unwrap_or(DEFAULT_TIMEOUT),
            max_hold: route.max_hold,
        }
    }
}

/// An attempt's one timer. A piece does not reset it: when it fires, it is compared with the last piece's time.
pub struct Deadline {
    timer: Pin<Box<Sleep>>,
    /// The timer's time. Comparing it with the clock is cheaper than the cache miss of asking the timer.
    fires_at: Instant,
    limit: Duration,
    since: Instant,
    between_pieces: bool,
    /// The timer has the waker of the attempt's task, which never changes.
    subscribed: bool,
}

impl Deadline {
    pub fn new(since: std::time::Instant, limit: Duration) -> Self {
        let since = Instant::from_std(since);
        Self {
            timer: Box::pin(tokio::time::sleep_until(since + limit)),
            fires_at: since + limit,
            limit,
            since,
            between_pieces: false,
            subscribed: false,
        }
    }

    /// Counts the limit from `at` instead, if that is later.
    pub fn postpone(&mut self, at: std::time::Instant) {
        self.since = self.since.max(at.into());
    }

    /// Adds time that was not the upstream's.
    pub fn extend(&mut self, by: Duration) {
        self.since += by;
    }

    pub fn has_fired(&self) -> bool {
        Instant::now() >= self.fires_at
    }

    pub fn is_between_pieces(&self) -> bool {
        self.between_pieces
    }

    /// From now on the limit is `idle`, and the caller postpones it with every piece.
    pub fn switch_to_idle(&mut self, idle: Duration, now: std::time::Instant) {
        (self.between_pieces, self.limit, self.since) = (true, idle, now.into());
        self.subscribed = false;
        if self.since + idle < self.fires_at {
            self.set_timer(self.since + idle);
        }
    }

    pub fn poll_passed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.subscribed && !self.has_fired() {
            return Poll::Pending;
        }
        loop {
            self.subscribed = true;
            // Out of its budget, a task's timer would return without taking the waker.
            ready!(Pin::new(&mut unconstrained(self.timer.as_mut())).poll(cx));
            let due = self.since + self.limit;
            if due <= self.fires_at {
                return Poll::Ready(());
            }
            self.set_timer(due);
        }
    }

    fn set_timer(&mut self, at: Instant) {
        self.fires_at = at;
        self.timer.as_mut().reset(at);
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn the_idle_limit_runs_from_the_last_piece() {
        let start = Instant::now();
        let mut deadline = Deadline::new(start.into_std(), 600 * SECOND);
        deadline.switch_to_idle(5 * SECOND, (start + SECOND).into_std());
        deadline.postpone((start + 4 * SECOND).into_std());
        poll_fn(|cx| deadline.poll_passed(cx)).await;
        assert_eq!(start.elapsed(), 9 * SECOND);
    }

    #[tokio::test(start_paused = true)]
    async fn the_first_token_limit_ends_with_the_first_token() {
        let start = Instant::now();
        let mut deadline = Deadline::new(start.into_std(), 2 * SECOND);
        deadline.switch_to_idle(30 * SECOND, (start + SECOND).into_std());
        poll_fn(|cx| deadline.poll_passed(cx)).await;
        assert_eq!(start.elapsed(), 31 * SECOND);
    }
}
