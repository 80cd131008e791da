//! A request body that passes piece by piece, and can start over while it is small.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::Sleep;

use super::intake::Share;
use super::refusal::Refusal;
use crate::config::Limits;
use crate::queue::lock;
use crate::upstream::BoxError;

/// How much is kept, so that it can be sent again if a reused connection turns out to be closed.
const REPLAY_LIMIT: usize = 1 << 20;

#[derive(Clone)]
pub struct Upload(Arc<Mutex<State>>);

struct State {
    source: Incoming,
    length: Option<u64>,
    /// All that has been read, with its share of the budget. `None` once that became too much, or needless.
    kept: Option<(Vec<u8>, Share)>,
    /// Only the latest reader may go on.
    readers: u32,
    limits: Limits,
    stall: Option<Pin<Box<Sleep>>>,
    progress: Progress,
}

#[derive(Clone, Copy)]
pub enum Progress {
    /// Since when the upstream has been asked to take a piece. While the client is the one waited for, that is now.
    Sending(Instant),
    Complete(Instant),
    Broken,
    Stalled(Duration),
}

impl Upload {
    pub fn new(source: Incoming, limits: Limits, share: Share) -> Self {
        let length = source.size_hint().exact();
        let kept = length.is_none_or(|length| length <= REPLAY_LIMIT as u64).then(|| (Vec::new(), share));
        let progress = Progress::Sending(Instant::now());
        Self(Arc::new(Mutex::new(State { source, length, kept, readers: 0, limits, stall: None, progress })))
    }

    pub fn progress(&self) -> Progress {
        let state = lock(&self.0);
        match state.progress {
            Progress::Sending(_) if state.stall.is_some() => Progress::Sending(Instant::now()),
            progress => progress,
        }
    }

    /// Why the client is to blame for a failed send, if it is.
    pub fn fault(&self) -> Option<Refusal> {
        match self.progress() {
            Progress::Broken => Some(Refusal::BrokenBody),
            Progress::Stalled(limit) => Some(Refusal::StalledBody(limit)),
            Progress::Sending(_) | Progress::Complete(_) => None,
        }
    }

    pub fn can_start_over(&self) -> bool {
        lock(&self.0).kept.is_some()
    }

    /// Frees the kept copy, once there will be no other attempt.
    pub fn commit(&self) {
        lock(&self.0).kept = None;
    }

    /// The body from its start.
    pub fn reader(&self) -> Reader {
        let mut state = lock(&self.0);
        state.readers += 1;
        let replay = state.kept.as_ref().filter(|(kept, _)| !kept.is_empty()).map(|(kept, _)| kept.clone().into());
        let lost = state.readers > 1 && state.kept.is_none();
        Reader { upload: self.clone(), number: if lost { 0 } else { state.readers }, replay, length: state.length }
    }
}

pub struct Reader {
    upload: Upload,
    number: u32,
    replay: Option<Bytes>,
    length: Option<u64>,
}

impl Body for Reader {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let this = self.get_mut();
        let mut state = lock(&this.upload.0);
        if this.number != state.readers {
            return Poll::Ready(Some(Err("the upload has gone to another connection".into())));
        }
        match this.replay.take() {
            Some(replay) => Poll::Ready(Some(Ok(Frame::data(replay)))),
            None => state.poll_source(cx),
        }
    }

    fn size_hint(&self) -> SizeHint {
        self.length.map_or_else(SizeHint::default, SizeHint::with_exact)
    }
}

impl State {
    fn poll_source(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.source).poll_frame(cx) else {
            let limit = self.limits.client_timeout;
            ready!(self.stall.get_or_insert_with(|| Box::pin(tokio::time::sleep(limit))).as_mut().poll(cx));
            self.progress = Progress::Stalled(limit);
            return Poll::Ready(Some(Err(Refusal::StalledBody(limit).into())));
        };
        self.stall = None;
        let now = Instant::now();
        self.progress = match (&frame, self.progress) {
            (Some(Err(_)), _) => Progress::Broken,
            (Some(Ok(_)), _) if !self.source.is_end_stream() => Progress::Sending(now),
            (_, Progress::Sending(_)) => Progress::Complete(now),
            (_, settled) => settled,
        };
        if let Some(piece) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()) {
            self.keep(piece);
        }
        Poll::Ready(frame.map(|frame| frame.map_err(Into::into)))
    }

    fn keep(&mut self, piece: &[u8]) {
        let Some((kept, share)) = &mut self.kept else { return };
        if kept.len() + piece.len() <= REPLAY_LIMIT && share.grow(piece.len(), self.limits.buffered_bodies) {
            kept.extend_from_slice(piece);
        } else {
            self.kept = None;
        }
    }
}
