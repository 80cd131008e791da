//! `[upstreams]` and `--upstream`.

use std::collections::BTreeMap;

use http::header::{self, HeaderName, HeaderValue};
use http::uri::{Scheme, Uri};

use super::document::{Table, Value};
use super::error::{Error, quote, suggest};
use super::{Env, HeldKey, Model, Pattern, Prices, Secret, SourceFlags, Upstream, secrets, tls};
use crate::measure::Text;

const KEYS: &[&str] = &[
    "url",
    "region",
    "api_key_env",
    "api_key_file",
    "api_key_header",
    "serves",
    "max_in_flight",
    "ca_file",
    "h2c",
    "request_usage",
    "pass_client_key",
    "allow_paths",
    "models",
];
const PRICES: [&str; 4] = ["input_price", "cached_input_price", "cache_write_price", "output_price"];

/// An upstream, with what the rules about routes need to know of how it was written.
pub struct Declared<'a> {
    pub upstream: Upstream,
    /// Whether `pass_client_key` was set, either way.
    pub decided_passing: bool,
    /// `None` for one from a flag.
    pub place: Option<Value<'a>>,
}

/// The file's upstreams in its order, then the flags'. Never empty.
pub fn read<'a>(root: &Table<'a>, flags: &SourceFlags) -> Result<Vec<Declared<'a>>, Error> {
    let entries = root.read("upstreams", Value::entries)?.unwrap_or_default();
    let mut all = entries.into_iter().map(|entry| from_file(entry, flags)).collect::<Result<Vec<_>, _>>()?;
    let in_file = all.len();
    for (index, flag) in flags.upstream.iter().map(|flag| flag.trim()).filter(|flag| !flag.is_empty()).enumerate() {
        let declared = from_flag(flag, flags, &all);
        all.push(declared.map_err(|why| Error::new(format!("--upstream number {}: {why}", index + 1)))?);
    }
    for flag in flags.api_key_env.iter().map(|flag| flag.trim()).filter(|flag| !flag.is_empty()) {
        hold_key(flag, &mut all[in_file..], root.whole.document.env)
            .map_err(|why| Error::new(format!("--api-key-env {why}")))?;
    }
    match &flags.config {
        _ if !all.is_empty() => Ok(all),
        Some(path) => Err(Error::new(format!(
            "{} has no upstream. Add [upstreams.NAME] with url = \"https://...\", or use --upstream URL",
            path.display()
        ))),
        None => {
            Err(Error::new("no upstream is set. Use --upstream URL with your provider's base URL, or --config FILE"))
        }
    }
}

/// A name that is fit for a header, a label and a terminal.
pub fn name(text: &str) -> Result<Text, &'static str> {
    if text.is_empty() || text.len() > 256 || text.trim() != text || text.contains(char::is_control) {
        return Err("is not a usable name. Use 1 to 256 bytes, with no control character and no space at either end");
    }
    Ok(text.into())
}

pub fn named(value: Value) -> Result<Text, Error> {
    name(value.text()?).map_err(|why| value.invalid(why))
}

pub fn patterns(list: Value) -> Result<Vec<Pattern>, Error> {
    list.items().into_iter().map(|item| Ok(Pattern(item.text()?.to_owned()))).collect()
}

fn from_file<'a>(entry: Value<'a>, flags: &SourceFlags) -> Result<Declared<'a>, Error> {
    if KEYS.contains(&entry.key) && entry.entries().is_err() {
        return Err(entry.invalid("belongs to one upstream. Put it under a heading with a name: [upstreams.NAME]"));
    }
    let table = entry.table(KEYS)?;
    let written_url = table.require("url", "\"https://api.openai.com/v1\"")?;
    let url = base_url(written_url.text()?).map_err(|why| written_url.invalid(why))?;
    let key = held_key(&table)?;
    let passes = table.read("pass_client_key", Value::flag)?;
    let h2c = table.read("h2c", Value::flag)?.unwrap_or(false);
    let is_tls = url.scheme() == Some(&Scheme::HTTPS);
    let conflicts = [
        (
            "pass_client_key",
            key.is_some() && passes == Some(true),
            "cannot be true beside a held key. Remove one of them",
        ),
        ("h2c", h2c && is_tls, "is for http:// URLs: over TLS, HTTP/2 is negotiated. Remove it"),
        ("ca_file", !is_tls, "has no effect on an http:// URL. Use https://, or remove it"),
    ];
    for (key, conflicting, why) in conflicts {
        if let Some(value) = table.get(key).filter(|_| conflicting) {
            return Err(value.invalid(why));
        }
    }
    let passes = passes.or(flags.pass_client_key);
    let upstream = Upstream {
        name: name(entry.key).map_err(|why| entry.invalid(why))?,
        url,
        region: table.read("region", named)?,
        pass_client_key: key.is_none() && passes.unwrap_or(true),
        key,
        serves: table.read("serves", patterns)?.unwrap_or_default(),
        max_in_flight: table.read("max_in_flight", Value::count)?,
        roots: table.read("ca_file", tls::roots)?.unwrap_or_default(),
        h2c,
        request_usage: table.read("request_usage", Value::flag)?.unwrap_or(flags.request_usage),
        allow_paths: table.read("allow_paths", paths)?.unwrap_or_default(),
        models: table.read("models", models)?.unwrap_or_default(),
    };
    Ok(Declared { upstream, decided_passing: passes.is_some(), place: Some(entry) })
}

fn from_flag<'a>(flag: &str, flags: &SourceFlags, earlier: &[Declared]) -> Result<Declared<'a>, String> {
    let is_taken = |name: &str| earlier.iter().any(|declared| declared.upstream.name == name);
    let (given_name, url) = match flag.split_once('=') {
        Some((name, url)) if !name.contains(['/', '?']) => (Some(name.trim()), url.trim()),
        _ => (None, flag),
    };
    let url = base_url(url).map_err(|why| format!("the URL {why}"))?;
    let name = match given_name {
        Some(given) if is_taken(given) => return Err(format!("the name {} is taken. Choose another", quote(given))),
        Some(given) => name(given).map_err(|why| format!("the text before = {why}"))?,
        None => {
            let address = url.authority().map_or("", |authority| authority.as_str());
            let numbered = (2..).map(|number| format!("{address}-{number}"));
            std::iter::once(address.to_owned()).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default().into()
        }
    };
    let pass_client_key = flags.pass_client_key.unwrap_or(true);
    let upstream = Upstream { name, url, pass_client_key, request_usage: flags.request_usage, ..Upstream::default() };
    Ok(Declared { upstream, decided_passing: flags.pass_client_key.is_some(), place: None })
}

/// Applies one `--api-key-env [NAME=]VARIABLE` to the upstreams that came from flags.
fn hold_key(flag: &str, from_flags: &mut [Declared], env: Env) -> Result<(), String> {
    let Some(first) = from_flags.first().map(|declared| declared.upstream.host()) else {
        return Err("is for upstreams given with --upstream. In a file, set `api_key_env`".into());
    };
    let (owner, variable) = flag.split_once('=').map_or((None, flag), |(name, variable)| (Some(name), variable));
    let names: Vec<_> = from_flags.iter().map(|declared| declared.upstream.name.as_str()).collect();
    match owner {
        Some(owner) if !names.contains(&owner) => {
            return Err(format!("names {}, which is no --upstream. {}", quote(owner), suggest(owner, &names)));
        }
        None if from_flags.iter().any(|declared| declared.upstream.host() != first) => {
            return Err("would send one key to several hosts. Say whose it is: --api-key-env NAME=VARIABLE".into());
        }
        _ => {}
    }
    let key = key_header(header::AUTHORIZATION, &secrets::from_variable(variable, env)?)?;
    for Declared { upstream, .. } in from_flags {
        if owner.is_none_or(|owner| upstream.name == owner) {
            (upstream.key, upstream.pass_client_key) = (Some(key.clone()), false);
        }
    }
    Ok(())
}

/// An error is the end of a sentence about the URL. It never quotes it: a URL can hold a key.
fn base_url(text: &str) -> Result<Uri, &'static str> {
    const MALFORMED: &str = "is not well formed. Write it like https://api.openai.com/v1, with no spaces";
    let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    if !matches!(scheme.as_deref(), Some("http" | "https")) {
        return Err("must begin with https:// or http://");
    }
    let url: Uri = text.parse().map_err(|_| MALFORMED)?;
    let authority = url.authority().filter(|authority| !authority.host().is_empty()).ok_or(MALFORMED)?;
    let path = url.path().trim_end_matches('/');
    if authority.as_str().contains('@') {
        Err("holds a user or password. Remove that part, and hold the key with `api_key_env`")
    } else if authority.as_str() != authority.host() && authority.port_u16().is_none_or(|port| port == 0) {
        Err("has a bad port. Use a number from 1 to 65535")
    } else if text.contains(['#', '{', '}']) || authority.host().contains('$') {
        Err("has a # or a placeholder, and variables are not expanded. Write the address out")
    } else if ["/completions", "/responses", "/messages", "/embeddings"].iter().any(|end| path.ends_with(end)) {
        Err("ends in one API's path. Give the base URL, as an SDK would get it, such as https://api.openai.com/v1")
    } else {
        Ok(url)
    }
}

fn held_key(table: &Table) -> Result<Option<HeldKey>, Error> {
    let header = table.read("api_key_header", |value| {
        let is_free = |name: &HeaderName| !matches!(name.as_str(), "host" | "content-length" | "transfer-encoding");
        let name = value.text()?.parse().ok().filter(is_free);
        name.ok_or_else(|| value.invalid("must be the name of a header that carries keys, such as \"api-key\""))
    })?;
    match (secrets::read(table, "api_key")?, table.get("api_key_header")) {
        (Some(key), _) => {
            key_header(header.unwrap_or(header::AUTHORIZATION), &key).map(Some).map_err(|why| table.whole.invalid(why))
        }
        (None, Some(header)) => Err(header.invalid("has no key to carry. Add `api_key_env` or `api_key_file`")),
        (None, None) => Ok(None),
    }
}

/// A key with a space in it brings its own scheme, such as `Basic` or `Api-Key`.
fn key_header(header: HeaderName, Secret(key): &Secret) -> Result<HeldKey, &'static str> {
    let scheme = if header == header::AUTHORIZATION && !key.contains(' ') { "Bearer " } else { "" };
    let mut value =
        HeaderValue::try_from(format!("{scheme}{key}")).map_err(|_| "has a key that no header can carry")?;
    value.set_sensitive(true);
    Ok(HeldKey { header, value })
}

fn paths(list: Value) -> Result<Vec<Pattern>, Error> {
    let paths = patterns(list)?;
    if paths.iter().all(|path| path.0.starts_with(['/', '*'])) {
        return Ok(paths);
    }
    Err(list.invalid("takes paths that begin with / or *, such as \"/v1/audio/*\""))
}

fn models(table: Value) -> Result<BTreeMap<Text, Model>, Error> {
    let model = |entry: Value| {
        if entry.is_text() {
            return Err(
                entry.invalid("must be a table. To rename a model, write { name = \"the upstream's name for it\" }")
            );
        }
        if entry.key.contains('*') {
            return Err(entry.invalid("must be one model's exact name. Patterns belong in `serves`"));
        }
        let table = entry.table(&[&["name"], PRICES.as_slice()].concat())?;
        let [input, cached, written, output] = PRICES.map(|key| table.read(key, |price| price.number(0.0..=1e6)));
        let prices = match (input?, cached?, written?, output?) {
            (None, None, None, None) => None,
            (None, ..) => {
                return Err(entry.invalid("has prices but no `input_price`. Add it, in USD per million tokens"));
            }
            (Some(input), cached, written, output) => Some(Prices {
                input,
                cached_input: cached.unwrap_or(input),
                cache_write: written.unwrap_or(input),
                output: output.unwrap_or(0.0),
            }),
        };
        Ok((name(entry.key).map_err(|why| entry.invalid(why))?, Model { name: table.read("name", named)?, prices }))
    };
    table.entries()?.into_iter().map(model).collect()
}
