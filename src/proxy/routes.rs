//! Which route a request takes, and whether it may spend that route's keys.

use http::request::Parts;
use smallvec::{SmallVec, smallvec};

use super::exchange::Exchange;
use super::refusal::Refusal;
use super::{Settings, access};
use crate::config::Route;
use crate::queue::lock;
use crate::wire::Endpoint;

/// The routes to ask, in order. There is one, unless a call names stored state but no model, and the state's home is
/// not known: then it could have been made on any route at this path.
pub fn choose<'a>(
    exchange: &'a Exchange,
    path: &'a str,
    model: Option<&str>,
    stored: Option<&str>,
) -> Result<SmallVec<[&'a Route; 2]>, Refusal> {
    let settings = &*exchange.settings;
    let usual = settings.route_for(path, model).ok_or(Refusal::NoRoute)?;
    let mut routes: SmallVec<[&Route; 2]> = smallvec![usual];
    let Some(id) = stored.filter(|_| model.is_none()) else { return Ok(routes) };

    let others = settings.routes_at(path).filter(|route| route.prefix == usual.prefix);
    let has = |route: &Route, name: &str| settings.members(route).any(|member| member.name == name);
    if let Some(home) = lock(&exchange.proxy.shared.router).home_of(id)
        && let Some(route) = std::iter::once(usual).chain(others.clone()).find(|route| has(route, home))
    {
        return Ok(smallvec![route]);
    }
    for route in others {
        let adds_an_upstream = settings.members(route).any(|new| !routes.iter().any(|route| has(route, &new.name)));
        if adds_an_upstream && passes_keys_within(settings, route, usual) {
            routes.push(route);
        }
    }
    Ok(routes)
}

/// Whether `route` gives the client's key to no host that `usual` would not give it to.
fn passes_keys_within(settings: &Settings, route: &Route, usual: &Route) -> bool {
    let hosts = |route| settings.members(route).filter(|member| member.pass_client_key).map(|member| member.url.host());
    hosts(route).all(|host| hosts(usual).any(|known| known == host))
}

/// Refuses a request that must not spend the keys which the proxy holds for this route.
pub fn check_keys(
    settings: &Settings,
    route: &Route,
    head: &Parts,
    endpoint: &Endpoint,
    model: Option<&str>,
) -> Result<(), Refusal> {
    let ordinary = *endpoint != Endpoint::Other;
    let serving = settings.members(route).filter(|member| model.is_none_or(|model| member.serves(model)));
    let reachable = serving.take(if ordinary { usize::MAX } else { 1 });
    let mut keyed = reachable.filter(|member| member.key.is_some()).peekable();
    if keyed.peek().is_some() && settings.exposure.on_loopback && settings.clients.is_empty() {
        access::refuse_browsers(head)?;
    }
    keyed.try_for_each(|member| access::check_reach(member, without_prefix(head.uri.path(), route), ordinary))
}

pub fn without_prefix<'a>(path: &'a str, route: &Route) -> &'a str {
    route.prefix.as_ref().and_then(|prefix| path.strip_prefix(prefix.as_str())).unwrap_or(path)
}
