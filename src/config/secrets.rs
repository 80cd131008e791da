//! Keys and tokens, which the file names but never holds.

use super::document::{Table, Value};
use super::error::{Error, quote, resembles_key};
use super::upstreams::name;
use super::{Client, Env, Secret};

const MAX_KEY_BYTES: u64 = 64 << 10;
const ADMIN_TOKEN: &str = "FIRSTLIGHT_ADMIN_TOKEN";
const REDIS_URL: &str = "FIRSTLIGHT_REDIS_URL";

/// The secret that `STEM_env` or `STEM_file` points to.
pub fn read(table: &Table, stem: &str) -> Result<Option<Secret>, Error> {
    match (table.get(&format!("{stem}_env")), table.get(&format!("{stem}_file"))) {
        (Some(_), Some(file)) => Err(file.invalid(&format!("and `{stem}_env` are both set. Keep one of them"))),
        (Some(variable), None) => {
            from_variable(variable.text()?, variable.document.env).map(Some).map_err(|why| variable.invalid(&why))
        }
        (None, Some(file)) => clean(&file.file_text(MAX_KEY_BYTES)?)
            .map(Some)
            .map_err(|why| file.invalid(&format!("names a file that {why}"))),
        (None, None) => Ok(None),
    }
}

/// An error is the end of a sentence about the setting that names the variable.
pub fn from_variable(variable: &str, env: Env) -> Result<Secret, String> {
    let is_name = variable.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    match env(variable) {
        Some(value) => clean(&value).map_err(|why| format!("names the variable {}, which {why}", quote(variable))),
        None if is_name && !resembles_key(variable) => {
            Err(format!("names the variable `{variable}`, which is not set. Set it in firstlight's environment"))
        }
        None => {
            Err("must be the name of a variable that is set, such as OPENAI_API_KEY: no $, and not the key itself"
                .into())
        }
    }
}

pub fn clients(root: &Table) -> Result<Vec<Client>, Error> {
    let mut clients = Vec::<Client>::new();
    for entry in root.read("clients", Value::entries)?.unwrap_or_default() {
        let key = read(&entry.table(&["key_env", "key_file"])?, "key")?
            .ok_or_else(|| entry.invalid("has no key. Add key_env = \"VARIABLE\" or key_file = \"PATH\""))?;
        if let Some(twin) = clients.iter().find(|client| client.key == key) {
            return Err(entry.invalid(&format!("has the same key as {}. Give each client its own", quote(&twin.name))));
        }
        clients.push(Client { name: name(entry.key).map_err(|why| entry.invalid(why))?, key });
    }
    Ok(clients)
}

pub fn admin_token(root: &Table) -> Result<Option<Secret>, Error> {
    let section = root.section("admin", &["token_env", "token_file"])?;
    overriding(root, ADMIN_TOKEN)?.map_or_else(|| read(&section, "token"), |token| Ok(Some(token)))
}

pub fn redis_url(root: &Table) -> Result<Option<Secret>, Error> {
    const FORM: &str = "must be a URL such as redis://HOST:6379 or rediss://USER:PASSWORD@HOST:6380/0. \
        Percent-encode the password: @ as %40, / as %2F, # as %23, ? as %3F and % as %25";
    let section = root.section("cluster", &["redis_url", "redis_url_env", "redis_url_file"])?;
    if let Some(url) = overriding(root, REDIS_URL)? {
        return if is_redis_url(&url) { Ok(Some(url)) } else { Err(Error::new(format!("{REDIS_URL} {FORM}"))) };
    }
    let url = match (section.get("redis_url"), read(&section, "redis_url")?) {
        (Some(written), Some(_)) => return Err(written.invalid("is also given by variable or file. Keep one of them")),
        (Some(written), None) => Some(Secret(written.text()?.to_owned())),
        (None, named) => named,
    };
    match url {
        Some(url) if !is_redis_url(&url) => {
            Err(section.get("redis_url").unwrap_or(section.whole).error(&format!("`redis_url` {FORM}")))
        }
        url => Ok(url),
    }
}

fn is_redis_url(Secret(url): &Secret) -> bool {
    // A bare `/`, `?` or `#` ends the host early. Part of the password would then be dialled and logged as the host.
    let rest = url.split_once("://").map_or("", |(_, rest)| rest);
    let is_cut_short =
        rest.split_once(['/', '?', '#']).is_some_and(|(host, tail)| !host.is_empty() && tail.contains('@'));
    !is_cut_short && redis::IntoConnectionInfo::into_connection_info(url.as_str()).is_ok()
}

/// A variable that outranks the file. Empty counts as unset, which is how Compose and Helm leave one out.
fn overriding(root: &Table, variable: &str) -> Result<Option<Secret>, Error> {
    let value = (root.whole.document.env)(variable).filter(|value| !value.trim().is_empty());
    value.map(|value| clean(&value).map_err(|why| Error::new(format!("{variable} {why}")))).transpose()
}

/// Drops the newline that editors add, and the quotes that `docker --env-file` and Windows' `echo` keep.
fn clean(text: &str) -> Result<Secret, &'static str> {
    let text = text.trim();
    let unquoted = ['"', '\''].into_iter().find_map(|mark| text.strip_prefix(mark)?.strip_suffix(mark));
    match unquoted.unwrap_or(text).trim() {
        "" => Err("is empty. Put the key in it"),
        key if key.contains('\n') => Err("has more than one line. It must hold the key alone"),
        key if !key.bytes().all(|byte| matches!(byte, b' '..=b'~')) => {
            Err("has a character that is not printable ASCII. Copy the key again")
        }
        key => Ok(Secret(key.to_owned())),
    }
}
