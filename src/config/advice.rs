//! Configurations that are well formed but unwise: two are refused, the rest get a warning.

use std::net::{IpAddr, SocketAddr};

use http::uri::Scheme;

use super::error::{Error, quote};
use super::{Config, Objective, Route, Upstream};

pub fn refuse_open_relay(config: &Config, listen: SocketAddr) -> Result<(), Error> {
    let is_open = config.clients.is_empty() && !listen.ip().to_canonical().is_loopback();
    match config.upstreams.iter().find(|upstream| is_open && upstream.key.is_some()) {
        Some(upstream) => Err(Error::new(format!(
            "this would be an open relay: anyone who can reach {listen} could spend the key held for {}. \
             Add [clients.NAME] with `key_env`, listen on 127.0.0.1, or add --open-relay if this is meant",
            quote(&upstream.name)
        ))),
        None => Ok(()),
    }
}

pub fn refuse_loop(config: &Config, listen: SocketAddr) -> Result<(), Error> {
    let is_this_proxy = |upstream: &&Upstream| {
        let is_here = |ip: IpAddr| ip == listen.ip() || ip.is_loopback() && listen.ip().is_unspecified();
        upstream.url.port_u16() == Some(listen.port()) && address(upstream).is_some_and(is_here)
    };
    match config.upstreams.iter().find(is_this_proxy) {
        Some(upstream) => Err(Error::new(format!(
            "the upstream {} is this proxy's own address, {listen}. Give the provider's URL, or another --listen",
            quote(&upstream.name)
        ))),
        None => Ok(()),
    }
}

/// Settings that will not do what their author probably hopes.
pub fn warnings(config: &Config) -> Vec<String> {
    let upstreams = config.upstreams.iter().enumerate().flat_map(|(index, upstream)| {
        let about = move |warning| format!("upstream {} {warning}", quote(&upstream.name));
        upstream_warnings(config, index).into_iter().map(about)
    });
    let routes = config.routes.iter().enumerate().flat_map(|(index, route)| {
        let about = move |warning| format!("route {} {warning}", quote(&route.name));
        route_warnings(config, index).into_iter().map(about)
    });
    upstreams.chain(routes).collect()
}

fn upstream_warnings(config: &Config, index: usize) -> Vec<String> {
    let upstream = &config.upstreams[index];
    let mut warnings = Vec::new();
    if !config.routes.iter().any(|route| route.upstreams.contains(&index) || route.fallback.contains(&index)) {
        warnings.push("is in no route, so it gets no traffic".to_owned());
    }
    let is_local = address(upstream).is_some_and(|ip| ip.is_loopback());
    if upstream.key.is_some() && upstream.url.scheme() == Some(&Scheme::HTTP) && !is_local {
        warnings.push("gets its key unencrypted, over http://".to_owned());
    }
    for (name, model) in &upstream.models {
        if model.name.is_some() && !upstream.serves(name) {
            warnings.push(format!("renames {}, but its `serves` leaves that name out", quote(name)));
        }
        if model.prices.is_some_and(|prices| prices.input > 0.0 && prices.output == 0.0) && !name.contains("embed") {
            warnings.push(format!("has no `output_price` for {}, so its output counts as free", quote(name)));
        }
    }
    warnings
}

fn route_warnings(config: &Config, index: usize) -> Vec<String> {
    let route = &config.routes[index];
    let mut warnings = Vec::new();
    let takes_all = |earlier: &&Route| earlier.prefix == route.prefix && earlier.models.is_empty();
    if let Some(earlier) = config.routes[..index].iter().find(takes_all) {
        warnings.push(format!("is never used: {} comes first and takes every model", quote(&earlier.name)));
    }
    if route.hedge_budget.is_some() && route.upstreams.len() + route.fallback.len() == 1 {
        warnings.push("has one upstream, so it cannot hedge".to_owned());
    }
    for upstream in route.upstreams.iter().map(|&index| &config.upstreams[index]) {
        if route.objective == Objective::Cost && upstream.models.values().all(|model| model.prices.is_none()) {
            warnings.push(format!("chooses by cost, but {} has no prices", quote(&upstream.name)));
        }
    }
    warnings
}

/// An upstream's address, where that is known without asking DNS.
fn address(upstream: &Upstream) -> Option<IpAddr> {
    match upstream.host().as_str() {
        "localhost" => Some([127, 0, 0, 1].into()),
        host => host.trim_matches(['[', ']']).parse().ok(),
    }
}
