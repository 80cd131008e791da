//! The body that the client gets: what was held, then the rest as it arrives.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use smallvec::SmallVec;

use super::tap::Tap;
use crate::measure::Ending;
use crate::wire::UsageFilter;

#[derive(Default)]
pub struct Reply {
    /// Held frames, the next one last.
    held: SmallVec<[Frame<Bytes>; 1]>,
    pub(super) tap: Option<Tap>,
    pub(super) usage_filter: Option<Box<UsageFilter>>,
    broken: bool,
    length: Option<u64>,
}

/// The answer broke off. The client must see that too, but only after every byte that came before.
#[derive(Debug, thiserror::Error)]
#[error("the upstream's answer broke off")]
pub struct Broken;

/// Marks a response that may overtake its request's body.
#[derive(Clone)]
pub struct UnreadBody;

impl Reply {
    pub(super) fn new(held: impl DoubleEndedIterator<Item = Frame<Bytes>>, tap: Tap) -> Self {
        let mut reply = Self { held: held.rev().collect(), tap: Some(tap), ..Self::default() };
        reply.release_ended_tap();
        reply
    }

    /// Returns bytes that were read from this body to its front.
    pub(super) fn put_back(&mut self, bytes: Bytes) {
        self.held.push(Frame::data(bytes));
    }

    fn release_ended_tap(&mut self) {
        if let Some(ending) = self.tap.as_ref().and_then(|tap| tap.ending()) {
            (self.broken, self.tap) = (ending != Ending::Clean, None);
        }
    }

    fn poll_unfiltered(&mut self, cx: &mut Context<'_>) -> Poll<Option<Frame<Bytes>>> {
        if let Some(frame) = self.held.pop() {
            return Poll::Ready(Some(frame));
        }
        let Some(tap) = &mut self.tap else { return Poll::Ready(None) };
        let frame = ready!(tap.poll_frame(cx));
        self.release_ended_tap();
        Poll::Ready(frame)
    }
}

impl From<Bytes> for Reply {
    fn from(whole: Bytes) -> Self {
        Self { length: Some(whole.len() as u64), held: [Frame::data(whole)].into(), ..Self::default() }
    }
}

impl Body for Reply {
    type Data = Bytes;
    type Error = Broken;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Broken>>> {
        let this = self.get_mut();
        loop {
            let frame = ready!(this.poll_unfiltered(cx));
            let Some(filter) = &mut this.usage_filter else {
                return Poll::Ready(frame.map(Ok).or(this.broken.then_some(Err(Broken))));
            };
            let passed = match frame.map(Frame::into_data) {
                Some(Ok(piece)) => filter.push(piece),
                after_data => {
                    this.held.extend(after_data.and_then(Result::err));
                    let rest = filter.finish();
                    this.usage_filter = None;
                    rest
                }
            };
            if !passed.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(passed))));
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.held.is_empty() && self.tap.is_none() && self.usage_filter.is_none() && !self.broken
    }

    fn size_hint(&self) -> SizeHint {
        self.length.map_or_else(SizeHint::default, SizeHint::with_exact)
    }
}
