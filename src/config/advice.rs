//! Configurations that are well formed but unwise: two are refused, the rest get a warning.

mod routes;

use std::net::{IpAddr, SocketAddr};

use http::uri::Scheme;

use super::error::{Error, quote};
use super::{Config, ListenFlags, Upstream};

/// In seconds. The queries in `grafana/` read these buckets by their exact bounds.
const DASHBOARD_BOUNDS: [f64; 3] = [0.3, 0.5, 1.0];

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
        routes::warnings(config, index).into_iter().map(about)
    });
    upstreams.chain(routes).chain(bucket_warning(config)).collect()
}

/// No refusal: a port that is open only for Prometheus and health checks is a sound set-up.
pub fn closed_page_warning(config: &Config, flags: &ListenFlags) -> Option<&'static str> {
    let is_closed = config.admin_token.is_none() && !flags.open_admin && !flags.admin.ip().to_canonical().is_loopback();
    is_closed.then_some(
        "the live page answers 403, because --admin is off loopback with no token. \
         Set FIRSTLIGHT_ADMIN_TOKEN, or add --open-admin if anyone who can connect may see it",
    )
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

fn bucket_warning(config: &Config) -> Option<String> {
    let bounds = config.buckets.seconds.as_ref()?;
    let missing: Vec<_> = DASHBOARD_BOUNDS.iter().filter(|bound| !bounds.contains(bound)).map(f64::to_string).collect();
    (!missing.is_empty()).then(|| {
        format!(
            "`time_buckets` lacks {}. The dashboards need bounds at 0.3, 0.5 and 1 s, and the TTFT alerts at 1 s",
            missing.join(", ")
        )
    })
}

/// An upstream's address, where that is known without asking DNS.
fn address(upstream: &Upstream) -> Option<IpAddr> {
    match upstream.host().as_str() {
        "localhost" => Some([127, 0, 0, 1].into()),
        host => host.trim_matches(['[', ']']).parse().ok(),
    }
}
