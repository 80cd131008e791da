//! A client's request, from its head to the head of its response.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::header::ACCEPT_ENCODING;
use http::request::Parts;
use http::{Request, Response, StatusCode};
use http_body::Body;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;

use super::call::{Call, IDENTITY, Payload};
use super::deadline::Timeouts;
use super::dispatch::dispatch;
use super::exchange::Exchange;
use super::flight::Answer;
use super::intake::{Share, read_whole};
use super::refusal::Refusal;
use super::reply::{Reply, UnreadBody};
use super::upload::{Progress, Upload};
use super::{Proxy, access, headers, model_list, upgrade};
use crate::config::Route;
use crate::measure::Outcome;
use crate::queue::lock;
use crate::route::Placement;
use crate::wire::{Api, Endpoint, Facts};

pub async fn forward(proxy: Arc<Proxy>, request: Request<Incoming>) -> Response<Reply> {
    let mut exchange = Exchange::begin(proxy, request.headers());
    let mut response = serve(&mut exchange, request).await.unwrap_or_else(|refusal| {
        let outcome = if refusal == Refusal::BrokenBody { Outcome::ClientAbort } else { Outcome::Rejected };
        exchange.ledger().end_untried(outcome);
        let mut response = refusal.response().map(Reply::from);
        response.extensions_mut().insert(UnreadBody);
        response
    });
    exchange.respond(&mut response);
    response
}

async fn serve(exchange: &mut Arc<Exchange>, request: Request<Incoming>) -> Result<Answer, Refusal> {
    let (mut head, body) = request.into_parts();
    let uri = head.uri.clone();
    let mut query = uri.query().map(String::from);
    let endpoint = Endpoint::of(&head.method, uri.path());
    if let Endpoint::Inference(api) = endpoint {
        exchange.ledger().record.api = api;
    }
    let app = exchange.settings.clients.admit(&mut head.headers, &mut query);
    exchange.ledger().record.app = if exchange.settings.exposure.admits_anyone { app.unwrap_or(None) } else { app? };
    access::check_path(&head.method, uri.path())?;

    let client_upgrade = head.extensions.remove::<OnUpgrade>().filter(|_| headers::asks_for_websocket(&head.headers));
    let mut share = Share::of(&exchange.proxy.shared.buffered);
    let (body, facts) = match endpoint {
        Endpoint::Inference(api) => {
            let whole = read_whole(body, &exchange.settings.config.limits, &mut share).await?;
            exchange.ledger().started = Instant::now();
            let facts = scan(api, &head, &whole, exchange.settings.config.limits.request_body).await;
            Exchange::refresh_settings(exchange);
            (Payload::Whole(whole), facts)
        }
        _ if body.is_end_stream() => {
            let facts = client_upgrade.as_ref().map(|_| upgrade::facts(query.as_deref())).unwrap_or_default();
            (Payload::Whole(Bytes::new()), facts)
        }
        _ => {
            let share = Share::of(&exchange.proxy.shared.buffered);
            (Payload::Upload(Upload::new(body, exchange.settings.config.limits, share)), Facts::default())
        }
    };
    let (exchange, settings) = (&*exchange, &exchange.settings);
    exchange.ledger().describe(&facts);

    let stored = match &endpoint {
        Endpoint::StoredResponse { id } => Some(id.clone()),
        _ => facts.stored_state.clone(),
    };
    let route = choose_route(exchange, uri.path(), facts.model.as_deref(), stored.as_deref())?;
    exchange.ledger().record.route = Some(route.name.clone());
    let path = &uri.path()[route.prefix.as_ref().map_or(0, String::len)..];
    let placement = match (&stored, &endpoint) {
        (Some(id), _) => Placement::Stored(id),
        (None, Endpoint::Inference(_)) if !facts.names_file => Placement::Balanced,
        _ => Placement::First,
    };
    check_keys(exchange, route, &head, path, &endpoint, &facts)?;

    let renamed = if endpoint == Endpoint::ModelList { model_list::renamed(settings, route, path) } else { Vec::new() };
    headers::remove_hop_by_hop(&mut head.headers);
    if !renamed.is_empty() {
        head.headers.insert(ACCEPT_ENCODING, IDENTITY);
    }
    if client_upgrade.is_some() {
        headers::mark_websocket(&mut head.headers);
    }
    let call = Call {
        exchange,
        method: head.method,
        version: head.version,
        path,
        query,
        headers: head.headers,
        body,
        timeouts: Timeouts::of(route, facts.stream),
        facts,
        websocket: client_upgrade.is_some(),
    };
    let mut answer = dispatch(&call, &route.name, placement).await?;

    if let Some(upload) = call.upload() {
        upload.commit();
        if !matches!(upload.progress(), Progress::Complete(_)) {
            answer.extensions_mut().insert(UnreadBody);
        }
    }
    if let Some(client) = client_upgrade.filter(|_| answer.status() == StatusCode::SWITCHING_PROTOCOLS) {
        upgrade::join(client, &mut answer);
    } else if !renamed.is_empty() {
        Box::pin(model_list::extend(&mut answer, &renamed, &settings.config.limits, &mut share)).await;
    }
    Ok(answer)
}

async fn scan(api: Api, head: &Parts, body: &Bytes, limit: usize) -> Facts {
    if !Facts::is_heavy(&head.headers, body) {
        return Facts::scan(api, head.uri.path(), &head.headers, body, limit);
    }
    let (uri, headers, body) = (head.uri.clone(), head.headers.clone(), body.clone());
    let scanning = tokio::task::spawn_blocking(move || Facts::scan(api, uri.path(), &headers, &body, limit));
    scanning.await.unwrap_or_default()
}

/// A call about a stored response names no model, so it takes the route that leads to the response.
fn choose_route<'a>(
    exchange: &'a Exchange,
    path: &'a str,
    model: Option<&str>,
    stored: Option<&str>,
) -> Result<&'a Route, Refusal> {
    let settings = &exchange.settings;
    let leading_home = stored.filter(|_| model.is_none()).and_then(|id| {
        let router = lock(&exchange.proxy.shared.router);
        let home = router.home_of(id)?;
        settings.routes_at(path).find(|route| settings.members(route).any(|member| member.name == home))
    });
    leading_home.or_else(|| settings.route_for(path, model)).ok_or(Refusal::NoRoute)
}

/// Refuses a request that must not spend the keys which the proxy holds for this route.
fn check_keys(
    exchange: &Exchange,
    route: &Route,
    head: &Parts,
    path: &str,
    endpoint: &Endpoint,
    facts: &Facts,
) -> Result<(), Refusal> {
    let settings = &exchange.settings;
    let ordinary = *endpoint != Endpoint::Other;
    let serving =
        settings.members(route).filter(|member| facts.model.as_ref().is_none_or(|model| member.serves(model)));
    let mut keyed =
        serving.take(if ordinary { usize::MAX } else { 1 }).filter(|member| member.key.is_some()).peekable();
    if keyed.peek().is_some() && settings.exposure.on_loopback && settings.clients.is_empty() {
        access::refuse_browsers(head)?;
    }
    keyed.try_for_each(|member| access::check_reach(member, path, ordinary))
}
