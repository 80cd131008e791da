//! Whose fault an attempt's ending is, and so what it counts against.

use super::pool::Key;
use super::{Report, Router, Ticket};
use crate::measure::Outcome;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    /// It went well.
    None,
    /// The request's, its client's or the proxy's: it says nothing about the upstream's health.
    Elsewhere,
    /// The upstream lacks this API, though it has the model.
    Api,
    /// The upstream's, for this kind of request at least.
    Model,
    /// The upstream's as a whole.
    Host,
}

impl Router {
    pub(super) fn blame(&mut self, ticket: &Ticket, report: &Report) -> Blame {
        // A call that names a file or a stored response can be refused for that alone.
        let is_held = ticket.key == Key::Held && ticket.teaches;
        let mut may_lack_api =
            || self.kinds.get(ticket.kind).is_some_and(|kind| kind.track_mut(ticket.slot).may_lack(ticket.api));
        match (report.outcome, report.status) {
            (Outcome::Ok, _) => Blame::None,
            (Outcome::Unreachable, _) => Blame::Host,
            (Outcome::StreamError | Outcome::Truncated | Outcome::Timeout, _) => Blame::Model,
            (Outcome::HttpError, Some(408 | 500..)) => Blame::Model,
            (Outcome::HttpError, Some(429)) if ticket.key != Key::Clients => Blame::Model,
            (Outcome::HttpError, Some(401)) if is_held && !self.upstreams[ticket.slot].has_answered => Blame::Host,
            (Outcome::HttpError, Some(401 | 403 | 404)) if is_held && may_lack_api() => Blame::Api,
            (Outcome::HttpError, Some(401 | 403 | 404)) if is_held => Blame::Model,
            _ => Blame::Elsewhere,
        }
    }
}
