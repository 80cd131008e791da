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
use super::dispatch::{dispatch, search_on};
use super::exchange::Exchange;
use super::flight::Answer;
use super::intake::{Share, read_whole};
use super::refusal::Refusal;
use super::reply::{Reply, UnreadBody};
use super::upload::{Progress, Upload};
use super::{Proxy, access, headers, model_list, routes, upgrade};
use crate::measure::Outcome;
use crate::route::Placement;
use crate::wire::{Api, Endpoint, Facts};

/// The record exists before the future is polled: hyper drops it unpolled if the client has already left.
pub fn forward(proxy: Arc<Proxy>, request: Request<Incoming>) -> impl Future<Output = Response<Reply>> {
    respond(Exchange::begin(proxy, request.headers()), request)
}

async fn respond(mut exchange: Arc<Exchange>, request: Request<Incoming>) -> Response<Reply> {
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
    let (body, mut facts) = take_in(exchange, &head, body, &endpoint, &mut share).await?;
    if client_upgrade.is_some() {
        facts.model = upgrade::model(query.as_deref());
    }
    Exchange::refresh_settings(exchange);
    let (exchange, settings) = (&*exchange, &exchange.settings);
    exchange.ledger().describe(&facts);

    let stored = match &endpoint {
        Endpoint::StoredResponse { id } => Some(id.clone()),
        _ => facts.stored_state.clone(),
    };
    if let Some(cluster) = &exchange.proxy.shared.cluster {
        cluster.recall(stored.as_deref(), facts.conversation).await;
    }
    let candidates = routes::choose(exchange, uri.path(), facts.model.as_deref(), stored.as_deref())?;
    let route = candidates[0];
    exchange.ledger().record.route = Some(route.name.clone());
    for route in &candidates {
        routes::check_keys(settings, route, &head, &endpoint, facts.model.as_deref())?;
    }
    let path = routes::without_prefix(uri.path(), route);
    let placement = match (&stored, &endpoint) {
        (Some(id), _) => Placement::Stored(id),
        (None, Endpoint::Inference(_)) if !facts.names_file => Placement::Balanced,
        _ => Placement::First,
    };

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
    if candidates.len() > 1 {
        answer = Box::pin(search_on(&call, &candidates[1..], placement, answer)).await?;
    }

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

/// Reads and scans an inference request. Any other body stays where it is until an upstream takes it.
async fn take_in(
    exchange: &Exchange,
    head: &Parts,
    body: Incoming,
    endpoint: &Endpoint,
    share: &mut Share,
) -> Result<(Payload, Facts), Refusal> {
    let limits = &exchange.settings.config.limits;
    let payload = match *endpoint {
        Endpoint::Inference(api) => {
            let whole = read_whole(body, limits, share).await?;
            exchange.ledger().started = Instant::now();
            let facts = scan(api, head, &whole, limits.request_body).await;
            return Ok((Payload::Whole(whole), facts));
        }
        _ if body.is_end_stream() => Payload::Whole(Bytes::new()),
        _ => Payload::Upload(Upload::new(body, *limits, Share::of(&exchange.proxy.shared.buffered))),
    };
    Ok((payload, Facts::default()))
}

async fn scan(api: Api, head: &Parts, body: &Bytes, limit: usize) -> Facts {
    if !Facts::is_heavy(&head.headers, body) {
        return Facts::scan(api, head.uri.path(), &head.headers, body, limit);
    }
    let (uri, headers, body) = (head.uri.clone(), head.headers.clone(), body.clone());
    let scanning = tokio::task::spawn_blocking(move || Facts::scan(api, uri.path(), &headers, &body, limit));
    scanning.await.unwrap_or_default()
}
