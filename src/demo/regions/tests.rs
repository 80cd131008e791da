//! The true winners, from the simulation itself. `.ci/page` checks that `report` finds them in the demo's traffic.

use serde_json::json;

use super::*;
use crate::sim::Author;

const SAMPLES: u32 = 600;

/// One request's figures, in seconds and dollars. A refused one waits for ever.
struct Figures {
    ttft: f64,
    ttfv: f64,
    time_by_cost: f64,
}

/// Requests spread evenly from one brownout to the next.
fn requests(region: &Region, (model, input, output): &(Model, f64, f64)) -> Vec<Figures> {
    let mut author = Author::new(region.provider(1));
    let request = json!({"model": model.name, "messages": [{"content": " the".repeat(800)}]});
    let figures = |nth| {
        let Ok(script) = author.write(&request, BROWNOUT.period * nth / SAMPLES) else {
            return Figures { ttft: f64::INFINITY, ttfv: f64::INFINITY, time_by_cost: f64::INFINITY };
        };
        let after = |tokens: u32| script.first_token.as_secs_f64() + f64::from(tokens) / script.tokens_per_second;
        let cost = script.prompt_tokens as f64 * input + f64::from(script.output_tokens) * output;
        let time_by_cost = after(script.output_tokens) * cost;
        Figures { ttft: after(0), ttfv: after(script.reasoning_tokens), time_by_cost }
    };
    (0..SAMPLES).map(figures).collect()
}

/// The model and region with the lowest percentile of a figure, if the next is at least 40% higher.
fn winner(figure: fn(&Figures) -> f64, percentile: usize) -> Option<(&'static str, &'static str)> {
    let mut scores = Vec::new();
    for region in &REGIONS {
        for priced in region.models() {
            let mut values: Vec<_> = requests(region, &priced).iter().map(figure).collect();
            values.sort_by(f64::total_cmp);
            scores.push((values[values.len() * percentile / 100], (priced.0.name, region.name)));
        }
    }
    scores.sort_by(|a, b| a.0.total_cmp(&b.0));
    (scores[1].0 > 1.4 * scores[0].0).then_some(scores[0].1)
}

#[test]
fn each_use_has_its_own_winner_by_a_wide_margin() {
    assert_eq!(winner(|figures| figures.ttfv, 95), Some(("sim-chat", "us-central")));
    assert_eq!(winner(|figures| figures.ttft, 90), Some(("sim-fast", "us-central")));
    assert_eq!(winner(|figures| figures.time_by_cost, 50), Some(("sim-fast", "ap-south")));
}

#[test]
fn only_its_brownouts_cost_the_nearest_region_the_lead_for_voice() {
    let median = |region| {
        let mut waits: Vec<_> = requests(region, &MODELS[0]).iter().map(|figures| figures.ttfv).collect();
        waits.sort_by(f64::total_cmp);
        waits[waits.len() / 2]
    };
    assert!(median(&REGIONS[0]) < median(&REGIONS[1]));
}
