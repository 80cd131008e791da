//! The router's mean wait over an oracle's, beside three usual policies, as a Markdown table.
//!
//! `cargo bench --features unstable-internals --bench regret [-- PART_OF_A_NAME]`

use std::process::ExitCode;

use firstlight::unstable::route::simulation::{Policy, Scenario, Tally, run, scenarios};

/// A scenario gets as many seeds as make this many requests, within these bounds.
const REQUESTS: f64 = 100_000.0;
const SEEDS: (f64, f64) = (10.0, 100.0);
const RIVALS: [Policy; 3] = [Policy::RoundRobin, Policy::LeastConnections, Policy::MovingAverage];

fn main() -> ExitCode {
    let wanted = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    println!("| scenario | seeds | firstlight | its worst seed | round robin | least connections | moving average |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let mut notes = Vec::new();
    let mut is_within_bars = true;
    for scenario in scenarios().iter().filter(|scenario| scenario.name.contains(&wanted)) {
        let seeds = (REQUESTS / scenario.requests()).clamp(SEEDS.0, SEEDS.1) as u64;
        let runs = |policy| (0..seeds).map(|seed| run(scenario, policy, seed)).collect::<Vec<_>>();
        let (oracle, ours) = (runs(Policy::Oracle), runs(Policy::Router));
        let regret = |tallies: &[Tally]| mean(tallies, Tally::mean) / mean(&oracle, Tally::mean);
        let worst = ours.iter().zip(&oracle).map(|(ours, best)| ours.mean() / best.mean()).fold(0.0, f64::max);
        let rivals = RIVALS.map(|policy| format!("{:.2}", regret(&runs(policy)))).join(" | ");
        println!("| {} | {seeds} | **{:.2}** | {worst:.2} | {rivals} |", scenario.name, regret(&ours));
        notes.extend(remarks(scenario, &ours, &oracle));
        if regret(&ours) > scenario.bar || scenario.p99_bar.is_some_and(|bar| mean(&ours, Tally::p99) > bar) {
            notes.push(format!("{}: OVER ITS BAR", scenario.name));
            is_within_bars = false;
        }
    }
    println!("\n{}", notes.join("\n"));
    if is_within_bars { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// What a mean hides: failures, extra attempts, and the tail that hedging is for.
fn remarks(scenario: &Scenario, ours: &[Tally], oracle: &[Tally]) -> Option<String> {
    let extra = 100.0 * mean(ours, |tally| tally.attempts as f64 / tally.requests() as f64 - 1.0);
    let failed = 100.0 * mean(ours, |tally| tally.failed as f64 / tally.requests() as f64);
    let [p99, best] = [ours, oracle].map(|tallies| 1000.0 * mean(tallies, Tally::p99));
    let tail = scenario.p99_bar.map(|_| format!(", p99 {p99:.0} ms against the oracle's {best:.0}"));
    let remark = format!("{}: {extra:.1}% more attempts, {failed:.2}% failed", scenario.name);
    (extra > 0.0 || tail.is_some()).then(|| remark + &tail.unwrap_or_default())
}

fn mean(tallies: &[Tally], figure: impl Fn(&Tally) -> f64) -> f64 {
    tallies.iter().map(figure).sum::<f64>() / tallies.len() as f64
}
