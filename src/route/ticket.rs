//! One open attempt, as the router needs to remember it.

use std::sync::OnceLock;

use super::Upstream;
use super::forecast::{Features, Forecast, Place};
use super::kind::KindId;
use super::outlook::Stages;
use super::plan::{Mode, Plan};
use super::pool::{Key, Measure, Member, Needs};
use super::track::Track;
use crate::measure::Reason;
use crate::wire::Api;

/// Give it to [`super::Router::finish`] exactly once.
#[derive(Debug)]
pub struct Ticket {
    pub(super) slot: usize,
    pub(super) kind: KindId,
    pub(super) sent: f64,
    pub(super) mode: Mode,
    pub(super) key: Key,
    pub(super) api: Api,
    pub(super) credential: u64,
    pub(super) model_hash: u64,
    pub(super) max_output_tokens: Option<u64>,
    /// The conversation that moves here if this attempt answers.
    pub(super) conversation: Option<u64>,
    pub(super) features: Features,
    pub(super) needs: Needs,
    pub(super) is_for_speed: bool,
    is_hedge: bool,
    pub(super) teaches: bool,
    /// Its places among the attempts that the forecasters wait for.
    pub(super) first: Option<Place>,
    pub(super) visible: Option<Place>,
    pub(super) first_token: OnceLock<FirstToken>,
    pub(super) first_visible: OnceLock<()>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct FirstToken {
    pub at: f64,
    pub streaming: Option<Place>,
}

impl Ticket {
    pub(super) fn issue(plan: &Plan, member: &Member, why: Reason, kind: KindId, features: Features, now: f64) -> Self {
        let stream = plan.label.stream;
        Self {
            slot: member.slot,
            kind,
            sent: now,
            mode: plan.mode,
            key: member.key,
            api: plan.api,
            credential: plan.credential,
            model_hash: plan.label.model_hash,
            max_output_tokens: plan.max_output_tokens,
            // One turn spent on an experiment does not move a conversation.
            conversation: plan.conversation.filter(|_| why != Reason::Explore || plan.home.is_none()),
            features,
            needs: plan.pool.needs(stream),
            is_for_speed: plan.pool.measure(stream) == Measure::Speed,
            is_hedge: why == Reason::Hedge,
            teaches: plan.teaches,
            first: None,
            visible: None,
            first_token: OnceLock::new(),
            first_visible: OnceLock::new(),
        }
    }

    /// Counts the attempt as sent.
    pub(super) fn open(mut self, upstream: &mut Upstream, track: &mut Track, stages: &Stages, dial: f64) -> Self {
        let now = track.moment(self.sent);
        upstream.in_flight += 1;
        upstream.breaker.sent(now.at);
        track.open += 1;
        track.breaker.sent(now.at);
        if track.may_lack(self.api) {
            track.new_api_breaker.sent(now.at);
        }
        if self.teaches {
            let patience = |forecast: Option<Forecast>| forecast.map(|forecast| forecast.patience() + dial);
            track.last_sent = Some(now);
            // A hedge starts late, so it is usually cancelled before it has shown anything.
            if !self.is_hedge {
                [&mut track.first, &mut track.visible, &mut track.streaming]
                    .into_iter()
                    .for_each(|it| it.note_check(now));
            }
            track.fruitless = track.fruitless.saturating_add(1);
            self.first = Some(track.first.open(self.features, patience(stages.first), now));
            self.visible = self.needs.visible.then(|| track.visible.open(self.features, patience(stages.visible), now));
        }
        self
    }
}
