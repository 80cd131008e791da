//! One choice: who can take the request, who should, and when to give up waiting for them.

use std::time::Duration;

use smallvec::SmallVec;

use super::forecast::{Features, Forecast};
use super::health::Gate;
use super::kind::Kind;
use super::memory::Memory;
use super::outlook::{self, Stages};
use super::pick::{Candidate, Picker};
use super::plan::Mode;
use super::pool::{Key, Measure, Member};
use super::{Choice, Next, Plan, Router, Ticket, Upstream, Warm};
use crate::config::Objective;
use crate::measure::Reason;

/// `order` and `cost` do not price failures. They pass over an upstream that fails more often than retries are earned,
/// once half of those are spent; `cost` also over one whose answers often break.
const FLAKY: f64 = 0.15;
/// For this many seconds after its pause, a client's own key is taken to be near its limit.
const LATELY: f64 = 1800.0;
/// Retries that trials leave for failures which nobody saw coming.
const RESERVED_RETRIES: u32 = 3;
/// The part of the hedge budget that goes on ordinary slow answers while the bucket is full. The rest is for stalls.
const HEDGES_FOR_THE_BODY: f64 = 0.4;
/// When to hedge while nothing is known, for a streamed answer and for a whole one.
const BLIND_HEDGE: (f64, f64) = (1.0, 10.0);

/// A member that has room for the request.
struct Prospect {
    candidate: Candidate,
    rank: Rank,
    is_due_a_trial: bool,
    features: Features,
    dial: f64,
    stages: Stages,
}

/// Only the members of the best rank present are compared.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Rank {
    Ready { is_fallback: bool, is_flaky: bool },
    Ejected { until: f64 },
    CoolingDown { until: f64 },
}

/// What is the same for every member in one choice.
struct Setting<'a> {
    plan: &'a Plan,
    memory: &'a Memory,
    warm: Warm<'a>,
    features: Features,
    retries_fullness: f64,
    now: f64,
}

impl Router {
    /// `why` is `None` for a request's first attempt.
    pub(super) fn choose(&mut self, plan: &mut Plan, why: Option<Next>, warm: Warm<'_>, now: f64) -> Option<Choice> {
        let (kind_id, kind) = self.kinds.find_or_add(&plan.label, now);
        let ledger = plan.pool.ledger.map(|index| &mut self.ledgers[index].1);
        if why.is_none() && plan.teaches {
            kind.prompt_tokens.add(plan.prompt_tokens as f64);
            kind.follow_ups = if plan.home.is_some() { kind.follow_ups.saturating_add(1) } else { 0 };
        }
        let (length, length_variance) = kind.expected_length(plan.max_output_tokens);
        let setting = Setting {
            plan,
            memory: &self.memory,
            warm,
            features: Features { prompt: plan.prompt_tokens as f32, length, length_variance, ..Features::default() },
            retries_fullness: ledger.as_ref().map_or(1.0, |ledger| ledger.retries.fullness()),
            now,
        };
        let mut prospects = SmallVec::<[Prospect; 8]>::new();
        for index in plan.untried.iter().copied().map(usize::from) {
            let upstream = &mut self.upstreams[plan.pool.members[index].slot];
            prospects.extend(setting.assess(index, upstream, kind, why.is_none()).filter(|it| it.suits(plan, why)));
        }

        let leader = prospects.iter().reduce(|best, other| if other.rank < best.rank { other } else { best })?;
        for standby in prospects.iter().filter(|it| it.is_due_a_trial && !it.could_replace(leader, plan)) {
            let slot = plan.pool.members[standby.candidate.member].slot;
            self.upstreams[slot].breaker.spare();
            kind.track_mut(slot).breaker.spare();
        }
        let can_retry = ledger.as_ref().is_some_and(|ledger| ledger.retries.left() > RESERVED_RETRIES);
        let mut picker = Picker { random: &mut self.random, may_explore: why.is_none(), follow_ups: kind.follow_ups };
        let (index, reason) = pick(plan, &prospects, leader, &mut picker, can_retry)?;
        let chosen = prospects.iter().find(|prospect| prospect.candidate.member == index)?;
        let member = &plan.pool.members[index];
        let reason = match (plan.mode, why) {
            (Mode::Only, _) => Reason::Only,
            (Mode::Pinned | Mode::Searching(_), _) => Reason::Pinned,
            (_, Some(Next::Hedge)) => Reason::Hedge,
            _ if member.is_fallback => Reason::Fallback,
            (_, Some(_)) => Reason::Failover,
            (_, None) => reason,
        };
        let hedge_after = ledger.and_then(|ledger| {
            ledger.count_attempt(member.slot, now);
            let budget = plan.pool.hedge_budget.filter(|_| plan.hedgeable && why != Some(Next::Hedge))?;
            let share = HEDGES_FOR_THE_BODY * budget * ledger.hedges.fullness();
            hedge_after(chosen, &prospects, reason, share, plan.label.stream)
        });

        let upstream = &mut self.upstreams[member.slot];
        let track = kind.track_mut(member.slot);
        let ticket = Ticket::issue(plan, member, reason, kind_id, chosen.features, now);
        let choice = Choice {
            upstream: upstream.name.clone(),
            reason,
            predicted: chosen.stages.first.filter(|_| plan.teaches).and_then(|it| duration(it.mean + chosen.dial)),
            hedge_after,
            in_flight: upstream.in_flight,
            ticket: ticket.open(upstream, track, &chosen.stages, chosen.dial),
        };
        plan.is_on_fallback = member.is_fallback;
        plan.untried.retain(|untried| usize::from(*untried) != index);
        Some(choice)
    }
}

impl Setting<'_> {
    /// `None` if the member is full.
    fn assess(&self, index: usize, upstream: &mut Upstream, kind: &mut Kind, is_new: bool) -> Option<Prospect> {
        let Self { plan, now, .. } = *self;
        let (pool, stream) = (&*plan.pool, plan.label.stream);
        let member = &pool.members[index];
        if member.is_full(upstream.in_flight) {
            return None;
        }
        let track = kind.track_mut(member.slot);
        track.requests += u64::from(is_new);
        upstream.requests += u64::from(is_new);
        track.settle(now);
        upstream.sped_up_at = upstream.sped_up_at.max(track.sped_up_at());
        let moment = track.moment(now);

        let home = plan.home.filter(|home| home.slot as usize == member.slot);
        let cached = home.map_or(0.0, |home| (home.prompt_tokens as f32 / self.features.prompt.max(1.0)).min(1.0));
        let features = Features { cached, load: upstream.in_flight, ..self.features };
        let dial = upstream.dial.get().filter(|_| !(self.warm)(&upstream.name)).unwrap_or(0.0);
        let stages = Stages::forecast(track, pool, stream, &features, moment);
        let (measure, risk) = (pool.measure(stream), track.risk.rates(moment));
        let delay = if measure == Measure::Speed { 0.0 } else { track.risk.delay };
        let mut candidate = Candidate {
            member: index,
            outlook: stages.outlook(measure, dial).map(|it| it.with_risk(risk, delay, self.retries_fullness)),
            fruitless: track.fruitless,
            deserves_a_try: track.deserves_a_try(),
            is_home: home.is_some(),
            has_good_news: track.last_sent.is_some_and(|sent| sent.at < upstream.sped_up_at),
            ..Candidate::default()
        };
        if pool.objective == Objective::Cost {
            let (prices, hits) = (member.prices(plan.label.model.as_deref()), track.cache_hits.get().unwrap_or(1.0));
            candidate.price = prices.map_or(f64::INFINITY, |prices| outlook::price(prices, &features, hits));
            candidate.strain = stages.strain(pool, stream, features.length);
        }

        let is_flaky = match pool.objective {
            Objective::Cost if risk.1 > FLAKY => true,
            Objective::Order | Objective::Cost => risk.0 > FLAKY && self.retries_fullness < 0.5,
            _ => false,
        };
        let api_gate = if track.may_lack(plan.api) { track.new_api_breaker.gate(moment) } else { Gate::Open };
        let gates = [upstream.breaker.gate(upstream.moment(now)), track.breaker.gate(moment), api_gate];
        let (rank, is_due_a_trial) = self.rank(member, upstream, gates, is_flaky);
        Some(Prospect { candidate, rank, is_due_a_trial, features, dial, stages })
    }

    fn rank(&self, member: &Member, upstream: &Upstream, gates: [Gate; 3], is_flaky: bool) -> (Rank, bool) {
        let credential = (member.key == Key::Clients).then_some(self.plan.credential);
        let pause = self.memory.cooldown(upstream.hash, self.plan.label.model_hash, credential, self.now - LATELY);
        if let Some(until) = pause.filter(|&until| until > self.now) {
            return (Rank::CoolingDown { until }, false);
        }
        // A key's own refusals are not in the upstream's failure rate, but they spend the same retries.
        let is_flaky = is_flaky || (pause.is_some() && credential.is_some() && self.retries_fullness < 0.5);
        match gates {
            [Gate::Open, Gate::Open, Gate::Open] => (Rank::Ready { is_fallback: member.is_fallback, is_flaky }, false),
            [Gate::Shut { until }, ..] | [_, Gate::Shut { until }, _] | [.., Gate::Shut { until }] => {
                (Rank::Ejected { until }, false)
            }
            _ => (Rank::Ejected { until: f64::MIN }, true),
        }
    }
}

impl Prospect {
    /// A first attempt goes somewhere, whatever the state of the pool. Later ones are choosier.
    fn suits(&self, plan: &Plan, why: Option<Next>) -> bool {
        match (why, self.rank) {
            (Some(Next::Hedge), Rank::Ready { is_fallback, .. }) => !is_fallback || plan.is_on_fallback,
            (Some(Next::Hedge), _) => false,
            (Some(_), Rank::CoolingDown { .. }) => plan.is_searching(),
            _ => true,
        }
    }

    /// Whether it would get traffic beside `leader` if it were healthy.
    fn could_replace(&self, leader: &Self, plan: &Plan) -> bool {
        let Rank::Ready { is_fallback, .. } = leader.rank else { return true };
        match plan.pool.objective {
            Objective::Order => self.candidate.member < leader.candidate.member,
            _ => is_fallback || !plan.pool.members[self.candidate.member].is_fallback,
        }
    }
}

fn pick(
    plan: &Plan,
    prospects: &[Prospect],
    leader: &Prospect,
    picker: &mut Picker<'_>,
    can_retry: bool,
) -> Option<(usize, Reason)> {
    let (pool, first) = (&*plan.pool, leader.candidate.member);
    let Rank::Ready { .. } = leader.rank else { return Some((first, Reason::Explore)) };
    if plan.mode != Mode::Balanced {
        return Some((first, Reason::Best));
    }
    // A trial is likely to fail, so it needs a retry in hand. It is wasted on a member that would not be used anyway.
    let may_try = picker.may_explore && can_retry && (plan.home.is_none() || picker.follow_ups > 8);
    if let Some(trial) = prospects.iter().find(|it| may_try && it.is_due_a_trial && it.could_replace(leader, plan)) {
        return Some((trial.candidate.member, Reason::Explore));
    }
    let ready = prospects.iter().filter(|prospect| prospect.rank == leader.rank);
    let candidates: SmallVec<[Candidate; 8]> = ready.map(|prospect| prospect.candidate).collect();
    match pool.objective {
        _ if candidates.len() == 1 => Some((first, Reason::Best)),
        Objective::Order => Some((first, Reason::Best)),
        Objective::Cost => picker.cheapest(&candidates),
        _ => picker.fastest(&candidates),
    }
}

/// The first token is late once all but `share` of this upstream's ordinary answers would have come.
fn hedge_after(chosen: &Prospect, all: &[Prospect], reason: Reason, share: f64, stream: bool) -> Option<Duration> {
    // The floor keeps a very steady upstream from being hedged over a few milliseconds.
    let late = |it: Forecast| it.exceeded_by(share.clamp(0.002, 0.25)).max(1.25 * it.median + 0.01);
    let own = chosen.stages.first.map(late);
    let others = all.iter().filter(|other| other.candidate.member != chosen.candidate.member);
    let rival = others.map(|other| other.stages.first.map_or(0.0, |it| it.median)).reduce(f64::min)?;
    let seconds = match own {
        Some(own) if reason != Reason::Explore => own,
        // Nobody should wait long for an experiment.
        _ => {
            let soonest = all.iter().filter_map(|other| other.stages.first).map(late).reduce(f64::min);
            let blind = if stream { BLIND_HEDGE.0 } else { BLIND_HEDGE.1 };
            soonest.map_or(blind, |soonest| own.unwrap_or(f64::MAX).min(1.5 * soonest))
        }
    };
    // A much slower rival can only win against a much longer stall.
    duration(seconds.max(rival / 2.0) + chosen.dial)
}

fn duration(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok()
}
