//! The race of attempts: failover and hedging, until one answer is chosen.

use std::future::{pending, poll_fn};
use std::task::Poll;
use std::time::Duration;

use smallvec::SmallVec;

use super::exchange::Standing;
use super::refusal::Refusal;
use crate::route::Next;

/// What an attempt came to.
pub struct Verdict<A> {
    pub answer: Result<A, Refusal>,
    /// `None`: this is final. Otherwise the kind of attempt that could do better.
    pub next: Option<Next>,
    pub standing: Standing,
}

impl<A> Verdict<A> {
    pub fn refused(refusal: Refusal, next: Option<Next>) -> Self {
        Self { answer: Err(refusal), next, standing: Standing::NoAnswer }
    }
}

/// An attempt that is about to run, and when it counts as late.
pub struct Runner<F> {
    pub attempt: F,
    pub hedge_after: Option<Duration>,
}

/// Returns the first final answer; if all fail, the last real one. Attempts still running are dropped at once.
pub async fn race<A, F>(first: Runner<F>, mut next: impl FnMut(Next) -> Option<Runner<F>>) -> Result<A, Refusal>
where
    F: Future<Output = Verdict<A>> + Unpin,
{
    let mut running: SmallVec<[F; 2]> = SmallVec::from_iter([first.attempt]);
    let mut hedge_after = first.hedge_after;
    let (mut best_standing, mut best) = (Standing::NotFound, Err(Refusal::NoUpstream));
    loop {
        let late = async {
            match hedge_after {
                Some(wait) => tokio::time::sleep(wait).await,
                None => pending().await,
            }
        };
        let verdict = tokio::select! {
            biased;
            verdict = first_to_end(&mut running) => verdict,
            () = late => {
                hedge_after = None;
                running.extend(next(Next::Hedge).map(|hedge| hedge.attempt));
                continue;
            }
        };
        if verdict.answer.is_ok() && verdict.next.is_none() {
            return verdict.answer;
        }
        if best_standing <= verdict.standing {
            (best_standing, best) = (verdict.standing, verdict.answer);
        }
        if !running.is_empty() {
            continue;
        }
        let Some(runner) = verdict.next.and_then(&mut next) else { return best };
        running.push(runner.attempt);
        hedge_after = runner.hedge_after;
    }
}

async fn first_to_end<F: Future + Unpin>(running: &mut SmallVec<[F; 2]>) -> F::Output {
    poll_fn(|cx| {
        for index in 0..running.len() {
            if let Poll::Ready(output) = std::pin::Pin::new(&mut running[index]).poll(cx) {
                running.remove(index);
                return Poll::Ready(output);
            }
        }
        Poll::Pending
    })
    .await
}

#[cfg(test)]
mod tests;
