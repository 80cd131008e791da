//! `GET /v1/models` also lists the names that exist only as renames in the configuration.

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, ETAG};
use http_body_util::BodyExt;

use super::Settings;
use super::flight::Answer;
use super::intake::Share;
use crate::config::{Limits, Route};
use crate::wire;

/// The names to add: every rename that a call under this route's prefix can reach, by whichever route.
/// There are none for a single model's path.
pub fn renamed<'a>(settings: &'a Settings, route: &'a Route, path: &str) -> Vec<&'a str> {
    if !path.trim_end_matches('/').ends_with("/models") {
        return Vec::new();
    }
    let prefix = route.prefix.as_deref().unwrap_or_default();
    let mut names = Vec::new();
    for member in &settings.config.upstreams {
        let renames = member.models.iter().filter(|(_, model)| model.name.is_some()).map(|(name, _)| name.as_str());
        names.extend(renames.filter(|name| {
            let taker = settings.route_for(prefix, Some(name));
            member.serves(name) && taker.is_some_and(|taker| settings.members(taker).any(|it| it.name == member.name))
        }));
    }
    names.sort_unstable();
    names.dedup();
    names
}

/// A list that is broken, too large or not understood passes as it came.
pub async fn extend(answer: &mut Answer, names: &[&str], limits: &Limits, share: &mut Share) {
    if !answer.status().is_success() {
        return;
    }
    let mut list = Vec::new();
    let is_whole = loop {
        let Some(frame) = answer.body_mut().frame().await else { break true };
        let Ok(frame) = frame else { break false };
        let piece = frame.into_data().unwrap_or_default();
        list.extend_from_slice(&piece);
        if list.len() > limits.measured_event || !share.grow(piece.len(), limits.buffered_bodies) {
            break false;
        }
    };
    if let Some(longer) = is_whole.then(|| wire::add_models(&list, names.iter().copied())).flatten() {
        answer.headers_mut().insert(CONTENT_LENGTH, longer.len().into());
        answer.headers_mut().remove(ETAG);
        list = longer;
    }
    answer.body_mut().put_back(Bytes::from(list));
}
