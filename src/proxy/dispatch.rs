//! Joins a call to the router: asks it where to go, and runs the attempts that it chooses.

use std::time::Instant;

use xxhash_rust::xxh3::xxh3_64;

use super::attempt::Attempt;
use super::call::Call;
use super::credentials;
use super::flight::{Answer, Options, fly};
use super::race::{Runner, race};
use super::refusal::Refusal;
use super::tap::Tap;
use crate::config::Route;
use crate::measure::Outcome;
use crate::queue::lock;
use crate::route::{self, Choice, Demand, Placement, Report};

pub async fn dispatch(call: &Call<'_>, route: &str, placement: Placement<'_>) -> Result<Answer, Refusal> {
    let (exchange, facts) = (call.exchange, &call.facts);
    let (router, pool) = (&exchange.proxy.shared.router, &exchange.proxy.pool);
    let warm = |name: &str| exchange.settings.upstream(name).is_some_and(|upstream| pool.is_warm(&upstream.target));

    let (mut plan, first) = {
        let demand = Demand {
            route,
            model: facts.model.as_deref(),
            reasoning_effort: facts.reasoning_effort.as_deref(),
            api: facts.api,
            stream: facts.stream,
            prompt_tokens: facts.prompt_tokens,
            max_output_tokens: facts.max_output_tokens,
            conversation: facts.conversation,
            credential: credentials::keys(&call.headers, call.query.as_deref()).next().map_or(0, |key| xxh3_64(&key)),
            placement,
            hedgeable: placement == Placement::Balanced && !facts.background && !facts.hosted_tools,
            warm: &warm,
        };
        lock(router).begin(&demand, Instant::now()).map_err(|refusal| match refusal {
            route::Refusal::NoUpstreamServesModel => Refusal::NoUpstream,
            route::Refusal::AllFull => Refusal::AllFull,
        })?
    };

    let options = Options { has_alternatives: plan.has_alternatives(), searching: plan.is_searching() };
    let runner = |choice: Choice| {
        let Some(upstream) = exchange.settings.upstream(&choice.upstream) else {
            // Only in the instant of a reload, between the router's change and this request's view of it.
            let unused = Report { outcome: Outcome::Cancelled, ..Report::default() };
            lock(router).finish(choice.ticket, &unused, Instant::now());
            return None;
        };
        let hedge_after = choice.hedge_after;
        let attempt = Attempt::begin(exchange.clone(), upstream.clone(), choice);
        Some(Runner { attempt: Box::pin(fly(call, attempt, options)), hedge_after })
    };
    let answer = race(runner(first).ok_or(Refusal::AllFull)?, |why| {
        let choice = lock(router).next(&mut plan, why, &warm, Instant::now())?;
        runner(choice)
    })
    .await?;
    // A search leaves only full upstreams unasked. The state may be there, so "not found" could be false.
    if options.searching && plan.has_alternatives() && is_unknown(&answer) {
        drop(answer);
        exchange.ledger().start_afresh(route);
        return Err(Refusal::AllFull);
    }
    Ok(answer)
}

fn is_unknown(answer: &Answer) -> bool {
    matches!(answer.status().as_u16(), 400 | 404)
}

/// Asks further routes for stored state, for as long as the answer is that it is unknown.
pub async fn search_on(
    call: &Call<'_>,
    routes: &[&Route],
    placement: Placement<'_>,
    mut answer: Answer,
) -> Result<Answer, Refusal> {
    for route in routes {
        if !is_unknown(&answer) || !call.can_be_sent_again() {
            break;
        }
        answer.body_mut().tap.as_mut().map(Tap::close_books);
        call.exchange.ledger().start_afresh(&route.name);
        answer = dispatch(call, &route.name, placement).await?;
    }
    Ok(answer)
}
