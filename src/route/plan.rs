//! One request's way through its route: where it may go, and what a further attempt costs.

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::kind::Label;
use super::memory::{Home, stored_key};
use super::pool::Pool;
use super::{Choice, Demand, Next, Placement, Refusal, Router, Warm};
use crate::wire::Api;

/// Providers cache no prompt that is shorter. A short one that does not grow is a repeat, not a conversation.
const SHORTEST_CACHED_PROMPT: u64 = 1024;

#[derive(Debug)]
pub struct Plan {
    pub(super) pool: Arc<Pool>,
    /// Into the pool's members, in their order.
    pub(super) untried: SmallVec<[u16; 8]>,
    pub(super) mode: Mode,
    pub(super) label: Label,
    pub(super) api: Api,
    pub(super) prompt_tokens: u64,
    pub(super) max_output_tokens: Option<u64>,
    pub(super) conversation: Option<u64>,
    pub(super) home: Option<Home>,
    pub(super) credential: u64,
    /// Whether its times say anything about the upstream. Those of a prompt that is partly stored there do not.
    pub(super) teaches: bool,
    pub(super) hedgeable: bool,
    pub(super) is_on_fallback: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// There was never a choice.
    Only,
    Balanced,
    Pinned,
    /// For the stored state with this key.
    Searching(u64),
}

impl Plan {
    /// Whether some upstream is left that this request could move to.
    pub fn has_alternatives(&self) -> bool {
        !self.untried.is_empty()
    }

    /// The request names stored state whose home is not known, so 400 and 404 mean "ask the next".
    pub fn is_searching(&self) -> bool {
        matches!(self.mode, Mode::Searching(_))
    }
}

impl Router {
    /// Chooses a request's first attempt.
    pub fn begin(&mut self, demand: &Demand<'_>, now: Instant) -> Result<(Plan, Choice), Refusal> {
        let now = self.clock.start(now);
        let mut plan = self.plan(demand, now).ok_or(Refusal::NoUpstreamServesModel)?;
        let choice = self.choose(&mut plan, None, demand.warm, now).ok_or(Refusal::AllFull)?;
        if let Some(ledger) = plan.pool.ledger {
            self.ledgers[ledger].1.count_request(plan.pool.hedge_budget);
        }
        Ok((plan, choice))
    }

    /// Chooses a further attempt, if an upstream is left and the route's budget allows it.
    pub fn next(&mut self, plan: &mut Plan, why: Next, warm: Warm<'_>, now: Instant) -> Option<Choice> {
        let (index, now) = (plan.pool.ledger?, self.clock.start(now));
        let ledger = &self.ledgers[index].1;
        let is_allowed = match why {
            Next::NotServed if !self.kinds.has_been_answered(&plan.label) => ledger.retries.fullness() > 0.5,
            Next::Failover | Next::NotServed => ledger.retries.left() > 0,
            Next::Hedge => plan.hedgeable && ledger.hedges.left() > 0,
            Next::FailedDial | Next::Search => true,
        };
        let choice = is_allowed.then(|| self.choose(plan, Some(why), warm, now))??;
        match why {
            Next::Failover | Next::NotServed => self.ledgers[index].1.retries.spend(),
            Next::Hedge => self.ledgers[index].1.hedges.spend(),
            Next::FailedDial | Next::Search => {}
        }
        Some(choice)
    }

    fn plan(&mut self, demand: &Demand<'_>, now: f64) -> Option<Plan> {
        let pool = Arc::clone(match demand.placement {
            Placement::Exactly(name) => self.probe_pools.iter().find(|pool| pool.name == name)?,
            _ => self.pools.iter().find(|pool| pool.name == demand.route)?,
        });
        let serving = pool.members.iter().zip(0..).filter(|(member, _)| member.serves(demand.model));
        let mut untried: SmallVec<[u16; 8]> = serving.map(|(_, index)| index).collect();
        let mode = match demand.placement {
            _ if untried.len() <= 1 => Mode::Only,
            Placement::Balanced => Mode::Balanced,
            Placement::First | Placement::Exactly(_) => {
                untried.truncate(1);
                Mode::Pinned
            }
            Placement::Stored(id) => {
                let key = stored_key(id);
                let slot = self.memory.stored.get(key).copied();
                match untried.iter().find(|&&index| Some(pool.members[usize::from(index)].slot) == slot).copied() {
                    Some(home) => {
                        self.memory.stored.insert(key, pool.members[usize::from(home)].slot);
                        untried.retain(|index| *index == home);
                        Mode::Pinned
                    }
                    None => Mode::Searching(key),
                }
            }
        };
        let conversation = demand.conversation.filter(|_| mode == Mode::Balanced);
        let home = conversation.and_then(|key| self.memory.home(key, now)).filter(|home| {
            demand.prompt_tokens >= SHORTEST_CACHED_PROMPT || demand.prompt_tokens > home.prompt_tokens.into()
        });
        let is_free = matches!(demand.placement, Placement::Balanced | Placement::Exactly(_));
        (!untried.is_empty()).then(|| Plan {
            untried,
            mode,
            label: Label::of(demand),
            api: demand.api,
            prompt_tokens: demand.prompt_tokens,
            max_output_tokens: demand.max_output_tokens,
            conversation,
            home,
            credential: demand.credential,
            teaches: is_free && demand.api != Api::Other,
            hedgeable: demand.hedgeable && mode == Mode::Balanced && pool.hedge_budget.is_some(),
            is_on_fallback: false,
            pool,
        })
    }
}
