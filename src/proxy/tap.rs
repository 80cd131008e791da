//! An upstream's body, read on its way to the client.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use tokio::task::JoinHandle;

use super::attempt::Attempt;
use super::deadline::Deadline;
use crate::measure::{Ending, Meter, Outcome};
use crate::upstream::ResponseBody;

/// How long the rest of a finished answer is read after its client has left, to save the connection.
const LINGER: Duration = Duration::from_secs(1);
/// Between two pieces that were both ready, a shorter pause is the proxy's own work rather than the client's.
const OWN_WORK: Duration = Duration::from_millis(2);
/// A client that has held the stream back for longer in all has spoiled its speed and gaps.
const TOLERATED_HOLD_BACK: Duration = Duration::from_millis(50);

pub struct Tap {
    /// `None` once it has ended.
    body: Option<ResponseBody>,
    books: Books,
    deadline: Deadline,
    idle_timeout: Duration,
    /// The answer may go on for as long as pieces keep coming, even if no token can be seen in them.
    streamed: bool,
    last_piece: Instant,
    waited_for_upstream: bool,
    held_back: Duration,
    ending: Option<Ending>,
}

enum Books {
    Open(Box<Attempt>),
    /// With another thread, for work that would falsify the clocks of this thread's other streams.
    Away(JoinHandle<Box<Attempt>>),
    /// The outcome is unknown where another thread is left to work it out.
    Closed(Option<Outcome>),
}

impl Tap {
    pub fn new(body: ResponseBody, attempt: Box<Attempt>, deadline: Deadline, idle: Duration, streamed: bool) -> Self {
        let now = Instant::now();
        let mut tap = Self {
            body: Some(body),
            books: Books::Open(attempt),
            deadline,
            idle_timeout: idle,
            streamed,
            last_piece: now,
            waited_for_upstream: true,
            held_back: Duration::ZERO,
            ending: None,
        };
        tap.watch_output(now);
        tap
    }

    pub fn attempt(&mut self) -> Option<&mut Attempt> {
        if let Books::Open(attempt) = &mut self.books { Some(attempt) } else { None }
    }

    pub fn meter(&self) -> Option<&Meter> {
        if let Books::Open(attempt) = &self.books { attempt.meter() } else { None }
    }

    /// How the body ended, once it has.
    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    /// Closes the attempt's books. What is left of the body still passes, unread.
    pub fn close_books(&mut self) -> Option<Outcome> {
        let (ending, now) = (self.ending.unwrap_or(Ending::Broken), Instant::now());
        let outcome = match std::mem::replace(&mut self.books, Books::Closed(None)) {
            Books::Open(mut attempt) if attempt.has_backlog() => {
                tokio::task::spawn_blocking(move || {
                    attempt.catch_up();
                    attempt.end(ending, now);
                });
                None
            }
            Books::Open(mut attempt) => Some(attempt.end(ending, now)),
            Books::Away(_) => None,
            Books::Closed(outcome) => outcome,
        };
        self.books = Books::Closed(outcome);
        outcome
    }

    /// The next frame, or `None` once there is an [`Self::ending`]. The last frame can come together with that.
    pub fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<Option<Frame<Bytes>>> {
        ready!(self.poll_books(cx));
        let Some(body) = &mut self.body else { return Poll::Ready(None) };
        let Poll::Ready(frame) = Pin::new(&mut *body).poll_frame(cx) else {
            // The client had the stream since the last piece. While pieces flow, that matters only once time is up.
            let was_with_client = !std::mem::replace(&mut self.waited_for_upstream, true);
            if was_with_client && (!self.deadline.is_between_pieces() || self.deadline.has_fired()) {
                self.deadline.extend(self.last_piece.elapsed());
            }
            ready!(self.deadline.poll_passed(cx));
            self.end(Ending::Timeout);
            return Poll::Ready(None);
        };
        let Some(Ok(frame)) = frame else {
            self.end(if frame.is_none() { Ending::Clean } else { Ending::Broken });
            return Poll::Ready(None);
        };
        // hyper asks for nothing after trailers or the declared length, so the end must be noticed here.
        let is_last = frame.is_trailers() || is_spent(body);
        if let Some(piece) = frame.data_ref() {
            self.read(piece, is_last);
        }
        if is_last {
            self.end(Ending::Clean);
        }
        Poll::Ready(Some(frame))
    }

    /// Ready when the meter has seen all that has passed.
    pub fn poll_books(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Books::Away(work) = &mut self.books {
            self.books = ready!(Pin::new(work).poll(cx)).map_or(Books::Closed(None), Books::Open);
            self.watch_output(Instant::now());
        }
        Poll::Ready(())
    }

    /// For a response that has no body, of which hyper would never ask a frame.
    pub fn end_if_empty(&mut self, bodiless: bool) {
        if bodiless || self.body.as_ref().is_some_and(is_spent) {
            self.end(Ending::Clean);
        }
    }

    fn read(&mut self, piece: &[u8], is_last: bool) {
        let now = Instant::now();
        let pause = now - std::mem::replace(&mut self.last_piece, now);
        // A piece that is there as soon as it is asked for, long after the last, was waiting for the client.
        if !std::mem::take(&mut self.waited_for_upstream) && pause > OWN_WORK {
            self.held_back += pause;
            self.deadline.extend(pause);
        }
        if let Books::Open(attempt) = &mut self.books {
            if self.held_back > TOLERATED_HOLD_BACK {
                attempt.client_held_back();
            }
            attempt.feed(piece, now);
            if attempt.has_backlog() && !is_last {
                self.send_books_away();
            }
        }
        self.watch_output(now);
    }

    fn send_books_away(&mut self) {
        if let Books::Open(mut attempt) = std::mem::replace(&mut self.books, Books::Closed(None)) {
            self.books = Books::Away(tokio::task::spawn_blocking(move || {
                attempt.catch_up();
                attempt
            }));
        }
    }

    fn watch_output(&mut self, now: Instant) {
        let flowing = |meter: &Meter| meter.first_output().is_some() || (self.streamed && meter.is_blind());
        if self.deadline.is_between_pieces() {
            self.deadline.postpone(now);
        } else if self.meter().is_some_and(flowing) {
            self.deadline.switch_to_idle(self.idle_timeout, now);
        }
    }

    pub fn end(&mut self, ending: Ending) {
        (self.ending, self.body) = (Some(ending), None);
        if let (Ending::Clean, Some(attempt)) = (ending, self.attempt()) {
            attempt.end_of_body(Instant::now());
        }
    }
}

/// Over HTTP/2 the stream's end can follow the last declared byte in a frame of its own.
fn is_spent(body: &ResponseBody) -> bool {
    body.is_end_stream() || body.size_hint().exact() == Some(0)
}

impl Drop for Tap {
    fn drop(&mut self) {
        if self.ending.is_some() {
            self.close_books();
        } else if self.meter().is_some_and(Meter::saw_terminal_event)
            && let Some(mut body) = self.body.take().filter(ResponseBody::occupies_connection)
        {
            tokio::spawn(tokio::time::timeout(LINGER, async move { while let Some(Ok(_)) = body.frame().await {} }));
        }
    }
}
