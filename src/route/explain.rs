//! The router's state, put into words and figures.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use super::forecast::{Features, Moment};
use super::health::{Breaker, Gate};
use super::kind::{Kind, model_hash};
use super::pool::{Member, Pool};
use super::track::Track;
use super::{Condition, Explanation, MemberView, Prediction, RouteView, Router, UpstreamState};

impl Router {
    pub fn explain(&self, now: Instant) -> Explanation {
        let now = self.clock.read(now);
        Explanation { routes: self.pools.iter().filter_map(|pool| self.route_view(pool, now)).collect() }
    }

    /// In the configuration's order.
    pub fn upstream_states(&self, now: Instant) -> Vec<UpstreamState> {
        let now = self.clock.read(now);
        let states = self.probe_pools.iter().flat_map(|pool| &pool.members).map(|member| {
            let upstream = &self.upstreams[member.slot];
            let troubles: Vec<Condition> = self.troubles(member.slot, None, now).map(|(it, _)| it).collect();
            UpstreamState {
                name: upstream.name.clone(),
                in_flight: upstream.in_flight,
                ejected: troubles.iter().any(|trouble| matches!(trouble, Condition::Ejected | Condition::Trial)),
                cooling_down: troubles.contains(&Condition::CoolingDown),
            }
        });
        states.collect()
    }

    /// Since an attempt for this model last went to this upstream; `None` if none has.
    pub fn idle_for(&self, upstream: &str, model: &str, now: Instant) -> Option<Duration> {
        let (slot, model) = (self.slot_of(upstream)?, model_hash(Some(model)));
        let kinds = self.kinds.iter().filter(|kind| kind.label.model_hash == model);
        let last = kinds.filter_map(|kind| Some(kind.track(slot)?.last_sent?.at)).reduce(f64::max)?;
        Some(Duration::from_secs_f64((self.clock.read(now) - last).max(0.0)))
    }

    fn route_view(&self, pool: &Pool, now: f64) -> Option<RouteView> {
        let ledger = &self.ledgers[pool.ledger?].1;
        let attempts: f64 = pool.members.iter().map(|member| ledger.attempts(member.slot)).sum();
        let share = |member: &Member| (attempts > 0.0).then(|| round(ledger.attempts(member.slot) / attempts));
        Some(RouteView {
            name: pool.name.clone(),
            objective: pool.objective,
            retries_left: ledger.retries.left(),
            hedges_left: pool.hedge_budget.map(|_| ledger.hedges.left()),
            upstreams: pool.members.iter().map(|member| self.member_view(pool, member, share(member), now)).collect(),
        })
    }

    fn member_view(&self, pool: &Pool, member: &Member, share: Option<f64>, now: f64) -> MemberView {
        let upstream = &self.upstreams[member.slot];
        let trouble = self.troubles(member.slot, Some(pool), now).max_by_key(|(condition, _)| *condition);
        let otherwise = if member.is_full(upstream.in_flight) { Condition::Full } else { Condition::Healthy };
        let mut tracks: Vec<_> =
            self.tracks(member.slot, Some(pool)).filter(|(_, it)| it.last_sent.is_some()).collect();
        tracks.sort_by_key(|(kind, _)| Reverse(kind.answers));
        MemberView {
            name: upstream.name.clone(),
            fallback: member.is_fallback,
            share,
            health: trouble.map_or(otherwise, |(condition, _)| condition),
            available_in_ms: trouble.filter(|(_, until)| *until > now).map(|(_, until)| millis(until - now)),
            in_flight: upstream.in_flight,
            max_in_flight: member.max_in_flight,
            dial_ms: upstream.dial.get().map(millis),
            predictions: tracks.iter().map(|(kind, track)| predict(kind, track, upstream.in_flight, now)).collect(),
        }
    }

    /// An upstream's tracks for real models: those that some upstream has answered.
    fn tracks(&self, slot: usize, pool: Option<&Pool>) -> impl Iterator<Item = (&Kind, &Track)> {
        let is_routed = move |kind: &Kind| pool.is_none_or(|pool| pool.takes(kind.label.model.as_deref()));
        let kinds = self.kinds.iter().filter(move |kind| kind.answers > 0 && is_routed(kind));
        kinds.filter_map(move |kind| Some((kind, kind.track(slot)?)))
    }

    /// Every ejection and cooldown of an upstream, and when it ends.
    fn troubles(&self, slot: usize, pool: Option<&Pool>, now: f64) -> impl Iterator<Item = (Condition, f64)> {
        let upstream = &self.upstreams[slot];
        let of_models = self.tracks(slot, pool).flat_map(move |(kind, track)| {
            let cooldown = self.memory.cooldown(upstream.hash, kind.label.model_hash, None, now);
            // A model that an upstream has never had is missing there, and the upstream is none the worse for it.
            let is_missing = track.answers == 0 && self.tracks(slot, None).any(|(_, other)| other.answers > 0);
            let ejection = ejection(&track.breaker, track.moment(now)).filter(|_| !is_missing);
            [ejection, cooldown.map(|until| (Condition::CoolingDown, until))]
        });
        of_models.chain([ejection(&upstream.breaker, upstream.moment(now))]).flatten()
    }
}

fn ejection(breaker: &Breaker, now: Moment) -> Option<(Condition, f64)> {
    match breaker.gate(now) {
        Gate::Open => None,
        Gate::Ajar if breaker.is_spared() => None,
        Gate::Shut { until } if until > now.at || !breaker.is_on_trial() => Some((Condition::Ejected, until)),
        _ => Some((Condition::Trial, now.at)),
    }
}

fn predict(kind: &Kind, track: &Track, load: u32, now: f64) -> Prediction {
    let (moment, stream) = (track.moment(now), kind.label.stream);
    let prompt = kind.prompt_tokens.get().unwrap_or(0.0) as f32;
    let features = Features { prompt, length: kind.usual_length().unwrap_or(1.0) as f32, load, ..Features::default() };
    let first = track.first.forecast(&features, moment);
    let longer = track.first.forecast(&Features { prompt: prompt + 1000.0, ..features }, moment);
    let wait = first.filter(|_| stream);
    let after_wait = |seconds: Option<f64>| Some(wait?.mean + seconds?);
    let visible = track.visible.forecast(&features, moment).map(|forecast| forecast.mean);
    let streaming = track.streaming.forecast(&features, moment).map(|forecast| forecast.mean);
    let end = if stream { after_wait(streaming.or(track.streaming_seconds.get())) } else { first.map(|it| it.mean) };
    let (fails, breaks) = track.risk.rates(moment);
    Prediction {
        model: kind.label.model.clone(),
        reasoning_effort: kind.label.reasoning_effort.clone(),
        stream,
        prompt_tokens: prompt as u64,
        samples: track.answers,
        age_ms: track.answered_at.map(|at| millis(now - at)),
        ttft_ms: wait.map(|wait| millis(wait.mean)),
        ttft_p95_ms: wait.map(|wait| millis(wait.p95())),
        ttfv_ms: visible.or(after_wait(track.thinking_seconds.get())).map(millis),
        e2e_ms: end.map(millis),
        tps: track.seconds_per_token.get().map(|seconds| round(seconds.recip())),
        prefill_ms_per_1k: first.zip(longer).map(|(usual, longer)| millis(longer.mean - usual.mean)),
        doubt: first.map(|first| round(first.doubt.sqrt())),
        failure_rate: round((fails + breaks).min(1.0)),
    }
}

fn millis(seconds: f64) -> f64 {
    (seconds.max(0.0) * 1e4).round() / 10.0
}

fn round(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}
