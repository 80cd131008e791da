//! `[[routes]]`.

use super::document::{Table, Value};
use super::error::{Error, quote, suggest};
use super::upstreams::{Declared, named, patterns};
use super::{Objective, Route, Slo};

const KEYS: &[&str] = &[
    "name",
    "prefix",
    "models",
    "upstreams",
    "fallback",
    "objective",
    "slo",
    "hedge",
    "hedge_budget",
    "first_token_timeout",
    "idle_timeout",
    "response_timeout",
    "max_hold",
];
/// One hedge in ten requests: enough for the slow tail, and a tenth more on the bill at worst.
const HEDGE_BUDGET: f64 = 0.1;

pub fn read(root: &Table, upstreams: &[Declared]) -> Result<Vec<Route>, Error> {
    let mut routes = Vec::<Route>::new();
    for entry in root.get("routes").map(Value::items).unwrap_or_default() {
        if entry.entries()?.first().is_some_and(|first| !KEYS.contains(&first.key) && first.entries().is_ok()) {
            return Err(entry.error("routes are a list. Begin each with [[routes]], and name it with name = \"...\""));
        }
        let route = route(&entry.table(KEYS)?, upstreams)?;
        if routes.iter().any(|earlier| earlier.name == route.name) {
            return Err(
                entry.error(&format!("a second route is named {}. Give each its own `name`", quote(&route.name)))
            );
        }
        routes.push(route);
    }
    if routes.is_empty() {
        routes.push(of_all(upstreams.len()));
    }
    routes.iter().try_for_each(|route| refuse_shared_credential(route, upstreams))?;
    Ok(routes)
}

/// The route of a configuration that has none.
pub fn of_all(upstreams: usize) -> Route {
    Route { upstreams: (0..upstreams).collect(), ..Route::default() }
}

fn route(table: &Table, declared: &[Declared]) -> Result<Route, Error> {
    let default = Route::default();
    let listed = table.require("upstreams", "[\"NAME\"]")?;
    let upstreams = members(listed, declared, &[])?;
    if upstreams.is_empty() {
        return Err(listed.invalid("is empty. Name at least one upstream"));
    }
    Ok(Route {
        name: table.read("name", named)?.unwrap_or(default.name),
        prefix: table.read("prefix", prefix)?.flatten(),
        models: table.read("models", patterns)?.unwrap_or_default(),
        fallback: table.read("fallback", |list| members(list, declared, &upstreams))?.unwrap_or_default(),
        upstreams,
        objective: table.read("objective", objective)?.unwrap_or_default(),
        slo: table.read("slo", slo)?.unwrap_or_default(),
        hedge_budget: hedge_budget(table)?,
        first_token_timeout: table.read("first_token_timeout", Value::duration)?,
        idle_timeout: table.read("idle_timeout", Value::duration)?,
        response_timeout: table.read("response_timeout", Value::duration)?,
        max_hold: table.read("max_hold", Value::duration_or_zero)?.unwrap_or(default.max_hold),
    })
}

fn members(list: Value, declared: &[Declared], already: &[usize]) -> Result<Vec<usize>, Error> {
    let names: Vec<_> = declared.iter().map(|declared| declared.upstream.name.as_str()).collect();
    let mut members = Vec::new();
    for item in list.items() {
        let name = item.text()?;
        let Some(index) = names.iter().position(|known| *known == name) else {
            return Err(item.error(&format!("no upstream is named {}. {}", quote(name), suggest(name, &names))));
        };
        if members.contains(&index) || already.contains(&index) {
            return Err(item.error(&format!("{} is in this route twice. Remove one", quote(name))));
        }
        members.push(index);
    }
    Ok(members)
}

fn prefix(value: Value) -> Result<Option<String>, Error> {
    let path = value.text()?.trim_matches('/');
    let is_plain = |segment: &str| {
        !matches!(segment, "" | "." | "..") && segment.chars().all(|c| c.is_ascii_alphanumeric() || "-._~".contains(c))
    };
    match path {
        "" => Ok(None),
        _ if path.split('/').all(is_plain) => Ok(Some(format!("/{path}"))),
        _ => Err(value.invalid("must be a plain path such as \"/voice\": letters, digits and - . _ ~ between slashes")),
    }
}

fn objective(value: Value) -> Result<Objective, Error> {
    let written = value.text()?;
    Objective::ALL.into_iter().find(|objective| objective.as_str().eq_ignore_ascii_case(written)).ok_or_else(|| {
        let fix = suggest(written, &Objective::ALL.map(Objective::as_str));
        value.error(&format!("unknown objective {}. {fix}", quote(written)))
    })
}

fn slo(value: Value) -> Result<Slo, Error> {
    let table = value.table(&["ttft_p95", "ttfv_p95", "e2e_p95", "tps_p5"])?;
    Ok(Slo {
        ttft_p95: table.read("ttft_p95", Value::duration)?,
        ttfv_p95: table.read("ttfv_p95", Value::duration)?,
        e2e_p95: table.read("e2e_p95", Value::duration)?,
        tps_p5: table.read("tps_p5", |speed| speed.number(0.1..=1e6))?,
    })
}

fn hedge_budget(table: &Table) -> Result<Option<f64>, Error> {
    let budget = table.read("hedge_budget", |budget| budget.number(0.0..=1.0))?;
    match (table.read("hedge", Value::flag)?, table.get("hedge_budget")) {
        (Some(true), _) => Ok(Some(budget.unwrap_or(HEDGE_BUDGET))),
        (None, Some(budget)) => Err(budget.invalid("has no effect while hedging is off. Add hedge = true")),
        _ => Ok(None),
    }
}

/// A key that was meant for one provider must not reach another because both sit in one pool.
fn refuse_shared_credential(route: &Route, declared: &[Declared]) -> Result<(), Error> {
    let members = route.upstreams.iter().chain(&route.fallback).map(|&index| &declared[index]);
    let keyless: Vec<_> = members.filter(|member| member.upstream.key.is_none()).collect();
    let Some(undecided) = keyless.iter().find(|member| !member.decided_passing) else { return Ok(()) };
    let host = undecided.upstream.host();
    let Some(other) = keyless.iter().map(|member| member.upstream.host()).find(|other| *other != host) else {
        return Ok(());
    };
    let cause =
        format!("a client's key could reach both {host} and {other}, which share the route {}", quote(&route.name));
    Err(match undecided.place {
        Some(place) => place.error(&format!(
            "{cause}. On {} and each other upstream there, set pass_client_key to true or false, or hold a key with `api_key_env`",
            quote(&undecided.upstream.name)
        )),
        None => Error::new(format!(
            "{cause}. Add --pass-client-key if both may see it, --pass-client-key=false if neither needs it, \
             or hold a key for each with --api-key-env NAME=VARIABLE"
        )),
    })
}
