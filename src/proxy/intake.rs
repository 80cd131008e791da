//! Reading an inference request whole, within the limits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use http_body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::timeout;

use super::refusal::Refusal;
use crate::config::Limits;

/// A declared length is only a claim, so no more than this is set aside on its word.
const TRUSTED_LENGTH: usize = 4 << 20;

/// The bytes of all request bodies held at this moment.
#[derive(Default)]
pub struct Budget(AtomicUsize);

/// One request's share of the budget, given back on drop.
pub struct Share {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Share {
    pub fn of(budget: &Arc<Budget>) -> Self {
        Self { budget: budget.clone(), bytes: 0 }
    }

    /// Whether `bytes` more fit under `limit`. If so, they are now part of this share.
    pub fn grow(&mut self, bytes: usize, limit: usize) -> bool {
        let add = |held: usize| held.checked_add(bytes).filter(|&total| total <= limit);
        let fits = self.budget.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok();
        self.bytes += if fits { bytes } else { 0 };
        fits
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.0.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// The share grows as bytes arrive, so that clients who declare much and send little cannot shut others out.
pub async fn read_whole(mut body: Incoming, limits: &Limits, share: &mut Share) -> Result<Bytes, Refusal> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > limits.request_body {
        return Err(Refusal::TooLarge(limits.request_body));
    }
    if declared.saturating_add(share.budget.0.load(Ordering::Relaxed)) > limits.buffered_bodies {
        return Err(Refusal::BuffersFull(limits.buffered_bodies));
    }
    let stalled = |_| Refusal::StalledBody(limits.client_timeout);
    let mut whole = Vec::with_capacity(declared.min(TRUSTED_LENGTH));
    while !body.is_end_stream() {
        let Some(frame) = timeout(limits.client_timeout, body.frame()).await.map_err(stalled)? else { break };
        let Ok(piece) = frame.map_err(|_| Refusal::BrokenBody)?.into_data() else { continue };
        if whole.len() + piece.len() > limits.request_body {
            return Err(Refusal::TooLarge(limits.request_body));
        }
        if !share.grow(piece.len(), limits.buffered_bodies) {
            return Err(Refusal::BuffersFull(limits.buffered_bodies));
        }
        whole.extend_from_slice(&piece);
    }
    Ok(whole.into())
}
