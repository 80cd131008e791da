//! Flags and file to a valid [`Config`].

mod advice;
mod document;
mod error;
mod flags;
mod model;
mod pattern;
mod routes;
mod secrets;
mod settings;
#[cfg(test)]
mod tests;
pub mod text;
mod tls;
pub mod units;
mod upstreams;

use std::path::Path;

pub use advice::{closed_page_warning, warnings};
use document::Document;
pub use error::{Error, quote};
pub use flags::{ListenFlags, ServeFlags, SourceFlags, switch};
pub use model::*;
pub use pattern::Pattern;

/// Looks up an environment variable. An argument, so that tests need not change the process's own.
type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

const MAX_FILE_BYTES: u64 = 4 << 20;
const SECTIONS: &[&str] =
    &["upstreams", "routes", "clients", "limits", "metrics", "history", "tls", "admin", "cluster", "probes"];

/// What `serve` runs with. Each call reads the file, the keys and the certificates anew.
pub fn load(flags: &ServeFlags) -> Result<Config, Error> {
    let config = load_with(flags, &process_env)?;
    for warning in warnings(&config) {
        tracing::warn!("{warning}");
    }
    Ok(config)
}

/// The upstreams alone, for a command that sends requests of its own and has no clients.
pub fn load_upstreams(flags: &SourceFlags) -> Result<Config, Error> {
    let text = read_file(flags)?;
    let document = Document::parse(&text, flags.config.as_deref(), &process_env)?;
    let root = document.root(SECTIONS)?;
    let upstreams: Vec<_> = upstreams::read(&root, flags)?.into_iter().map(|declared| declared.upstream).collect();
    Ok(Config {
        routes: vec![routes::of_all(upstreams.len())],
        upstreams,
        limits: settings::limits(&root)?,
        history: settings::history(&root)?,
        ..Config::default()
    })
}

/// A configuration from text alone: no flag applies, and no environment variable.
pub fn from_toml(text: &str) -> Result<Config, Error> {
    build(text, None, &SourceFlags::default(), &|_| None)
}

fn load_with(flags: &ServeFlags, env: Env) -> Result<Config, Error> {
    let mut config = build(&read_file(&flags.source)?, flags.source.config.as_deref(), &flags.source, env)?;
    if flags.no_history {
        config.history = None;
    }
    advice::refuse_loop(&config, flags.listen.listen)?;
    if !flags.open_relay {
        advice::refuse_open_relay(&config, flags.listen.listen)?;
    }
    Ok(config)
}

fn build(text: &str, path: Option<&Path>, flags: &SourceFlags, env: Env) -> Result<Config, Error> {
    let document = Document::parse(text, path, env)?;
    let root = document.root(SECTIONS)?;
    let declared = upstreams::read(&root, flags)?;
    let routes = routes::read(&root, &declared)?;
    let upstreams: Vec<_> = declared.into_iter().map(|declared| declared.upstream).collect();
    Ok(Config {
        routes,
        clients: secrets::clients(&root)?,
        limits: settings::limits(&root)?,
        buckets: settings::buckets(&root)?,
        history: settings::history(&root)?,
        listener_tls: tls::listener(&root)?,
        admin_token: secrets::admin_token(&root)?,
        redis_url: secrets::redis_url(&root)?,
        probes: settings::probes(&root, &upstreams)?,
        upstreams,
    })
}

fn read_file(flags: &SourceFlags) -> Result<String, Error> {
    let Some(path) = &flags.config else { return Ok(String::new()) };
    let text = text::read(path, MAX_FILE_BYTES)
        .map_err(|cause| Error::new(format!("cannot read the configuration {}: {cause}", path.display())))?;
    // Text copied from a web page or a chat brings no-break spaces and code fences. Lines keep their numbers.
    let lines = text.lines().map(|line| if line.starts_with("```") { "" } else { line });
    Ok(lines.collect::<Vec<_>>().join("\n").replace('\u{a0}', " "))
}

fn process_env(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}
