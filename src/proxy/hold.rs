//! Keeping the start of an answer from the client, while another upstream could still take its place.

use std::future::poll_fn;
use std::time::Duration;

use bytes::Bytes;
use http_body::Frame;

use super::tap::Tap;
use crate::measure::Meter;

/// This much commits an answer, token or not.
const MAX_HELD: usize = 64 << 10;

#[derive(Default)]
pub struct Held {
    /// Copied, because even the smallest piece would keep its whole read buffer alive.
    preamble: Vec<u8>,
    /// The frame that ended the hold, which leaves at once and needs no copy.
    last: Option<Frame<Bytes>>,
}

/// Reads until `enough` says so, the body ends, `limit` passes or [`MAX_HELD`] bytes have come.
pub async fn hold(tap: &mut Tap, limit: Duration, enough: impl Fn(&Meter) -> bool) -> Held {
    let mut held = Held::default();
    let reading = async {
        while !tap.meter().is_none_or(&enough) && tap.ending().is_none() && held.len() < MAX_HELD {
            if let Some(piece) = held.last.take().and_then(|frame| frame.into_data().ok()) {
                held.preamble.extend_from_slice(&piece);
            }
            held.last = poll_fn(|cx| tap.poll_frame(cx)).await;
            poll_fn(|cx| tap.poll_books(cx)).await;
        }
    };
    // Running out of time is one of the ways in which a hold ends.
    let _ = tokio::time::timeout(limit, reading).await;
    poll_fn(|cx| tap.poll_books(cx)).await;
    held
}

impl Held {
    pub fn bytes(&self) -> Vec<u8> {
        [&self.preamble, self.last_piece()].concat()
    }

    pub fn into_frames(self) -> impl DoubleEndedIterator<Item = Frame<Bytes>> {
        (!self.preamble.is_empty()).then(|| Frame::data(self.preamble.into())).into_iter().chain(self.last)
    }

    fn len(&self) -> usize {
        self.preamble.len() + self.last_piece().len()
    }

    fn last_piece(&self) -> &[u8] {
        self.last.as_ref().and_then(Frame::data_ref).map_or(&[], |piece| piece)
    }
}
