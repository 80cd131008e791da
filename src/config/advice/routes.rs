//! Routes that will not get, or cannot do, what they ask for. Each warning follows the route's name.

use crate::config::{Config, Objective, Pattern, Route, Upstream, quote};

pub fn warnings(config: &Config, index: usize) -> Vec<String> {
    let route = &config.routes[index];
    let mut warnings = hidden(route, &config.routes[..index]);
    for model in &route.models {
        if !route.upstreams.iter().chain(&route.fallback).any(|&member| may_serve(&config.upstreams[member], model)) {
            warnings
                .push(format!("takes {}, but the `serves` of each of its upstreams leaves that out", quote(&model.0)));
        }
    }
    warnings.extend(cannot_hedge(route, config).map(str::to_owned));
    for upstream in route.upstreams.iter().map(|&index| &config.upstreams[index]) {
        if route.objective == Objective::Cost && upstream.models.values().all(|model| model.prices.is_none()) {
            warnings.push(format!("chooses by cost, but {} has no prices", quote(&upstream.name)));
        }
    }
    warnings
}

fn hidden(route: &Route, earlier: &[Route]) -> Vec<String> {
    let mut rivals = earlier.iter().filter(|earlier| takes_paths_of(earlier, route));
    if let Some(rival) = rivals.clone().find(|rival| rival.models.is_empty()) {
        return vec![format!("is never used: {} comes first and takes every model", quote(&rival.name))];
    }
    let takes = |rival: &Route, model: &Pattern| rival.models.iter().any(|pattern| pattern.covers(model));
    if route.models.is_empty() {
        let about = |rival: &Route| {
            format!("gets only requests that name no model: {} comes first and takes every model", quote(&rival.name))
        };
        return rivals.find(|rival| takes(rival, &any_model())).map(about).into_iter().collect();
    }
    let lost = route.models.iter().filter_map(|model| {
        let rival = rivals.clone().find(|rival| takes(rival, model))?;
        Some(format!("never gets {}: {} comes first and takes it", quote(&model.0), quote(&rival.name)))
    });
    lost.collect()
}

/// A route without a prefix never competes with one that has a prefix, but `/a` does with `/a/b`.
fn takes_paths_of(earlier: &Route, route: &Route) -> bool {
    match (&earlier.prefix, &route.prefix) {
        (Some(outer), Some(inner)) => format!("{inner}/").starts_with(&format!("{outer}/")),
        (outer, inner) => outer == inner,
    }
}

fn cannot_hedge(route: &Route, config: &Config) -> Option<&'static str> {
    let budget = route.hedge_budget?;
    let serving = |model| route.upstreams.iter().filter(|&&member| may_serve(&config.upstreams[member], model)).count();
    let served: Vec<_> = route.upstreams.iter().flat_map(|&member| models_of(&config.upstreams[member])).collect();
    match (route.upstreams.len(), route.fallback.len()) {
        (1, 0) => Some("has one upstream, so it cannot hedge"),
        (1, _) => Some("has one upstream, and a fallback never races it. To hedge, move a fallback to `upstreams`"),
        _ if served.iter().all(|model| serving(model) < 2) => {
            Some("has no two upstreams that serve the same model, so they cannot hedge each other")
        }
        _ if budget == 0.0 => Some("has a `hedge_budget` of 0, so it cannot hedge"),
        _ => None,
    }
}

fn may_serve(upstream: &Upstream, model: &Pattern) -> bool {
    models_of(upstream).iter().any(|served| served.overlaps(model))
}

fn models_of(upstream: &Upstream) -> Vec<Pattern> {
    if upstream.serves.is_empty() { vec![any_model()] } else { upstream.serves.clone() }
}

fn any_model() -> Pattern {
    Pattern("*".to_owned())
}
