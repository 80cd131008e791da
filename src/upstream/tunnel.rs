//! Reaching an HTTPS upstream through the proxy that `HTTPS_PROXY` names, unless `NO_PROXY` exempts it.

use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, Uri};
use http_body_util::Empty;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;

use super::target::Address;
use super::tls::{Offer, Tls};
use super::{BoxError, DialError, Socket};

pub(super) struct OutboundProxy {
    pub address: Address,
    tls: Option<Tls>,
    credentials: Option<HeaderValue>,
    /// The upstream's `host:port`.
    destination: String,
}

impl OutboundProxy {
    pub fn from_env(upstream: &Uri) -> Result<Option<Self>, String> {
        let variable = |names: [&str; 2]| {
            names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.trim().is_empty())
        };
        let Some(proxy) = variable(["HTTPS_PROXY", "https_proxy"]) else { return Ok(None) };
        Self::new(upstream, proxy.trim(), &variable(["NO_PROXY", "no_proxy"]).unwrap_or_default())
    }

    fn new(upstream: &Uri, proxy: &str, exempt: &str) -> Result<Option<Self>, String> {
        // The matcher applies `*` to names only.
        if exempt.split(',').any(|entry| entry.trim() == "*") {
            return Ok(None);
        }
        // The value is not repeated: it may hold a password.
        let invalid = || "HTTPS_PROXY must look like http://[USER:PASSWORD@]HOST:PORT, or start with https://";
        let Some(found) = Matcher::builder().https(proxy).no(exempt).build().intercept(upstream) else {
            // The matcher ignores what it cannot parse, and traffic must not leave by another way than was asked.
            return Matcher::builder().https(proxy).build().intercept(upstream).map(|_| None).ok_or(invalid().into());
        };
        let address = Address::of(found.uri()).ok_or_else(invalid)?;
        let tls = match found.uri().scheme_str() {
            Some("http") => None,
            Some("https") => Some(Tls::new(&address.host, &[])?),
            _ => return Err(invalid().into()),
        };
        let destination = format!("{}:{}", upstream.host().unwrap_or_default(), upstream.port_u16().unwrap_or(443));
        Ok(Some(Self { address, tls, credentials: found.basic_auth().cloned(), destination }))
    }

    /// Turns a connection to the proxy into one to the upstream.
    pub async fn open(&self, mut socket: Socket) -> Result<Socket, DialError> {
        if let Some(tls) = &self.tls {
            socket = tls.handshake(socket, Offer::Http1).await?;
        }
        self.ask_to_connect(socket).await.map_err(|error| DialError::Tunnel(error.to_string()))
    }

    async fn ask_to_connect(&self, socket: Socket) -> Result<Socket, BoxError> {
        let mut request = Request::connect(&self.destination).header(HOST, &self.destination);
        if let Some(credentials) = &self.credentials {
            request = request.header(PROXY_AUTHORIZATION, credentials);
        }
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
        let response = sender.send_request(request.body(Empty::<Bytes>::new())?);
        let accepted = async {
            let status = response.await?.status();
            if status.is_success() { Ok(()) } else { Err(BoxError::from(format!("it answered {status}"))) }
        };
        let ((), parts) = tokio::try_join!(accepted, async { Ok(connection.without_shutdown().await?) })?;
        Ok(parts.io.into_inner())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(proxy: &str, exempt: &str) -> Result<Option<u16>, String> {
        let proxy = OutboundProxy::new(&Uri::from_static("https://api.example.com/v1"), proxy, exempt)?;
        Ok(proxy.map(|proxy| proxy.address.port))
    }

    #[test]
    fn no_proxy_exempts_a_domain_and_its_subdomains() {
        assert_eq!(chosen("proxy.test:3128", "other.example"), Ok(Some(3128)));
        assert_eq!(chosen("http://proxy.test:3128", "localhost, .example.com"), Ok(None));
        assert_eq!(chosen("http://proxy.test:3128", "*"), Ok(None));
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_refused_without_its_password() {
        for proxy in ["socks5://user:hunter2@proxy.test:1080", "http://user:hunter2@not a host"] {
            let message = chosen(proxy, "").unwrap_err();
            assert!(message.contains("HTTPS_PROXY") && !message.contains("hunter2"), "{message}");
        }
    }
}
