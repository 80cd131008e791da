//! `firstlight check`.

mod connect;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use futures_util::future::{OptionFuture, join, join_all};

use crate::cluster;
use crate::config::{self, Config, Route, ServeFlags, Upstream};
use crate::upstream::Target;
use connect::Finding;

/// Takes `serve`'s flags, so that it refuses exactly what `serve` would.
#[derive(clap::Args)]
pub struct Args {
    /// Also dial each upstream and try its key, and log in to Redis. No tokens are generated
    #[arg(long)]
    connect: bool,
    #[command(flatten)]
    serve: ServeFlags,
}

pub fn run(args: Args) -> super::Exit {
    let config = config::load(&args.serve)?;
    let targets = config.upstreams.iter().map(|upstream| Target::new(upstream, config.limits.connect_timeout));
    let targets = targets.collect::<Result<Vec<_>, _>>()?;
    let mut out = std::io::stdout();
    writeln!(out, "{}", summary(&config))?;
    let closed_page = config::closed_page_warning(&config, &args.serve.listen);
    for warning in config::warnings(&config).iter().map(String::as_str).chain(closed_page) {
        writeln!(out, "warning: {warning}")?;
    }
    writeln!(out, "The configuration is valid.")?;
    if args.connect { try_connections(&config, &targets, &mut out) } else { Ok(ExitCode::SUCCESS) }
}

fn try_connections(config: &Config, targets: &[Target], out: &mut impl Write) -> super::Exit {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let trials = config.upstreams.iter().zip(targets).map(|(upstream, target)| connect::trial(upstream, target));
    let redis = OptionFuture::from(config.redis_url.as_ref().map(cluster::trial));
    let (trials, redis) = runtime.block_on(join(join_all(trials), redis));
    // A DNS lookup that timed out is still running.
    runtime.shutdown_background();

    let rows = config.upstreams.iter().zip(&trials).map(|(upstream, trial)| {
        let [dns, tcp, tls] = [trial.times.dns, trial.times.tcp, trial.times.tls].map(milliseconds);
        [upstream.name.to_string(), dns, tcp, tls, trial.finding.to_string()]
    });
    writeln!(out, "\n{}", table(["upstream", "DNS", "TCP", "TLS", "result"], rows))?;
    for (upstream, trial) in config.upstreams.iter().zip(&trials) {
        if matches!(trial.finding, Finding::Unverified(_)) {
            writeln!(
                out,
                "warning: the key and path of {} could not be verified. Either its URL is wrong, or it has neither a \
                 model list nor chat completions. Send it a real request to tell",
                config::quote(&upstream.name)
            )?;
        }
    }

    let mut failures = Vec::new();
    match trials.iter().filter(|trial| trial.finding.is_failure()).count() {
        0 => {}
        failed => failures.push(format!("{failed} of {} upstreams failed", trials.len())),
    }
    match redis.transpose()? {
        Some(cluster::Trial { address, failure: Some(cause) }) => {
            writeln!(out, "\nRedis at {address}: FAILED: {cause}")?;
            failures.push("Redis is not usable".to_owned());
        }
        Some(cluster::Trial { address, failure: None }) => writeln!(out, "\nRedis at {address}: ok")?,
        None => {}
    }
    if failures.is_empty() { Ok(ExitCode::SUCCESS) } else { Err(failures.join(", and ").into()) }
}

/// What the configuration was understood to mean.
fn summary(config: &Config) -> String {
    let upstreams = table(["upstream", "URL", "key", "serves"], config.upstreams.iter().map(upstream_row));
    let routes = config.routes.iter().map(|route| route_row(route, config));
    let routes = table(["route", "prefix", "models", "objective", "upstreams", "fallback"], routes);
    let clients = list(config.clients.iter().map(|client| client.name.as_str()), "anyone who can connect");
    format!("{upstreams}\n\n{routes}\n\nClients: {clients}.")
}

fn upstream_row(upstream: &Upstream) -> [String; 4] {
    let url = upstream.url.to_string();
    let key = match &upstream.key {
        Some(key) => format!("held, in {}", key.header),
        None if upstream.pass_client_key => "the client's".to_owned(),
        None => "none".to_owned(),
    };
    let serves = list(upstream.serves.iter().map(|pattern| pattern.0.as_str()), "any");
    // A query can hold a key.
    [upstream.name.to_string(), url.split_once('?').map_or(url.clone(), |(base, _)| format!("{base}?...")), key, serves]
}

fn route_row(route: &Route, config: &Config) -> [String; 6] {
    let names = |members: &[usize]| list(members.iter().map(|&index| config.upstreams[index].name.as_str()), "-");
    [
        route.name.to_string(),
        route.prefix.clone().unwrap_or_else(|| "-".to_owned()),
        list(route.models.iter().map(|pattern| pattern.0.as_str()), "any"),
        format!("{}{}", route.objective.as_str(), if route.hedge_budget.is_some() { ", hedged" } else { "" }),
        names(&route.upstreams),
        names(&route.fallback),
    ]
}

fn list<'a>(items: impl Iterator<Item = &'a str>, if_empty: &str) -> String {
    let items: Vec<_> = items.collect();
    if items.is_empty() { if_empty.to_owned() } else { items.join(", ") }
}

fn milliseconds(time: Option<Duration>) -> String {
    time.map_or("-".to_owned(), |time| format!("{:.1} ms", time.as_secs_f64() * 1000.0))
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header);
    table.add_rows(rows.map(|row| row.map(|cell| cell.replace(char::is_control, "\u{fffd}"))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 1)));
    table.trim_fmt()
}
