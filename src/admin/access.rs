//! Who may see the page and its JSON.

use std::net::IpAddr;

use base64::Engine;
use http::uri::Authority;
use http::{HeaderMap, StatusCode, header};
use ring::digest::{SHA256, digest};
use subtle::ConstantTimeEq;

use crate::config::Secret;

/// Endings that nobody can register in the public DNS.
const PRIVATE_DOMAINS: [&str; 3] = [".internal", ".local", ".svc"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    Loopback,
    /// Anyone who can reach the port is meant to see the page.
    Open,
    Network,
}

impl Exposure {
    pub fn of(listening_on: IpAddr, open: bool) -> Self {
        match (open, listening_on.to_canonical().is_loopback()) {
            (true, _) => Self::Open,
            (false, true) => Self::Loopback,
            (false, false) => Self::Network,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    #[error("this needs the admin token: send it as a bearer token, or give it to the browser as the password")]
    Token,
    #[error(
        "the admin port is not on loopback: set an admin token, or start with --open-admin if it is meant to be open"
    )]
    Closed,
    #[error("this Host is not accepted without an admin token: use localhost or an IP address, or set a token")]
    Host,
    #[error("pages of other sites may not call the admin port")]
    OtherSite,
}

impl Denial {
    pub fn status(self) -> StatusCode {
        if self == Self::Token { StatusCode::UNAUTHORIZED } else { StatusCode::FORBIDDEN }
    }
}

/// A token, once set, is always needed. It also stands in for the Host check: a page that has pointed its own name at
/// this address does not have it.
pub fn check(headers: &HeaderMap, exposure: Exposure, token: Option<&Secret>) -> Result<(), Denial> {
    match token {
        _ if is_from_another_site(headers) => Err(Denial::OtherSite),
        Some(token) if offered_token(headers).is_some_and(|offered| is_token(&offered, token)) => Ok(()),
        Some(_) => Err(Denial::Token),
        None if exposure == Exposure::Network => Err(Denial::Closed),
        None if host(headers).is_some_and(|host| cannot_be_rebound(&host, exposure)) => Ok(()),
        None => Err(Denial::Host),
    }
}

/// Following a link to the page is fine.
fn is_from_another_site(headers: &HeaderMap) -> bool {
    headers.get("sec-fetch-site").is_some_and(|site| site == "cross-site" || site == "same-site")
        && headers.get("sec-fetch-mode").is_none_or(|mode| mode != "navigate")
}

fn offered_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, value) = str::from_utf8(headers.get(header::AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => {
            let pair = base64::engine::general_purpose::STANDARD.decode(value.trim()).ok()?;
            pair.splitn(2, |&byte| byte == b':').nth(1).map(Vec::from)
        }
        _ => None,
    }
}

/// Compares digests, so that the time does not tell the token's length either.
fn is_token(offered: &[u8], token: &Secret) -> bool {
    digest(&SHA256, offered).as_ref().ct_eq(digest(&SHA256, token.0.as_bytes()).as_ref()).into()
}

fn host(headers: &HeaderMap) -> Option<String> {
    let authority = Authority::try_from(headers.get(header::HOST)?.as_bytes()).ok()?;
    (!authority.as_str().contains('@')).then(|| authority.host().to_ascii_lowercase())
}

fn cannot_be_rebound(host: &str, exposure: Exposure) -> bool {
    let is_private_name = !host.contains('.') || PRIVATE_DOMAINS.iter().any(|domain| host.ends_with(domain));
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || host == "localhost"
        || host.ends_with(".localhost")
        || (exposure == Exposure::Open && is_private_name)
}

#[cfg(test)]
mod tests;
