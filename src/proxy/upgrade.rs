//! WebSockets: after the upstream's 101, bytes pass both ways unread.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf, split};
use tokio::time::timeout;

use super::flight::Answer;
use super::headers;
use crate::measure::{Ending, Text};

/// How long one side may go on after the other has closed.
const HALF_CLOSED: Duration = Duration::from_secs(5);

/// Realtime APIs name their model in the query.
pub fn model(query: Option<&str>) -> Option<Text> {
    let (_, model) = form_urlencoded::parse(query?.as_bytes()).find(|(name, _)| name == "model")?;
    Some(model[..model.floor_char_boundary(256)].into())
}

/// The request stays open, and its record unwritten, until the socket closes.
pub fn join(client: OnUpgrade, answer: &mut Answer) {
    headers::mark_websocket(answer.headers_mut());
    let upstream = hyper::upgrade::on(&mut *answer);
    let Some(mut tap) = answer.body_mut().tap.take() else { return };
    tokio::spawn(async move {
        let Ok((client, upstream)) = tokio::try_join!(client, upstream) else { return };
        let ((from_client, to_client), (from_upstream, to_upstream)) =
            (split(TokioIo::new(client)), split(TokioIo::new(upstream)));
        let (up, down) = (pin!(pass(from_client, to_upstream)), pin!(pass(from_upstream, to_client)));
        let (Either::Left(((), rest)) | Either::Right(((), rest))) = select(up, down).await;
        let _ = timeout(HALF_CLOSED, rest).await;
        tap.end(Ending::Clean);
    });
}

/// An error is no failure here: a side may hang up without ceremony after the close frames, which are not read.
async fn pass(mut from: ReadHalf<TokioIo<Upgraded>>, mut to: WriteHalf<TokioIo<Upgraded>>) {
    let _ = tokio::io::copy(&mut from, &mut to).await;
    let _ = timeout(HALF_CLOSED, to.shutdown()).await;
}
