//! WebSockets: after the upstream's 101, bytes pass both ways unread.

use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use super::flight::Answer;
use super::headers;
use crate::measure::Ending;
use crate::wire::Facts;

/// Realtime APIs name their model in the query.
pub fn facts(query: Option<&str>) -> Facts {
    let mut pairs = form_urlencoded::parse(query.unwrap_or_default().as_bytes());
    let mut facts = Facts::default();
    facts.model =
        pairs.find(|(name, _)| name == "model").map(|(_, model)| model[..model.floor_char_boundary(256)].into());
    facts
}

/// The request stays open, and its record unwritten, until the socket closes.
pub fn join(client: OnUpgrade, answer: &mut Answer) {
    headers::mark_websocket(answer.headers_mut());
    let upstream = hyper::upgrade::on(&mut *answer);
    let Some(mut tap) = answer.body_mut().tap.take() else { return };
    tokio::spawn(async move {
        let Ok((client, upstream)) = tokio::try_join!(client, upstream) else { return };
        // Either side may hang up without ceremony once the close frames, which are not read here, have passed.
        let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(upstream)).await;
        tap.end(Ending::Clean);
    });
}
