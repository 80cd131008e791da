//! Why an upstream gave no response. These messages reach clients and logs, so they hold no path, query or key.

use std::error::Error;
use std::io;
use std::time::Duration;

use rustls::CertificateError;

/// No connection was made, so the upstream cannot have seen the request.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("the DNS lookup of {host} failed: {cause}{}", advice(.cause))]
    Dns { host: String, cause: io::Error },
    #[error("cannot connect to {address}: {cause}{}", advice(.cause))]
    Connect { address: String, cause: io::Error },
    #[error("the outbound proxy in HTTPS_PROXY opened no tunnel: {0}")]
    Tunnel(String),
    #[error("the TLS handshake with {host} failed: {cause}{}", advice(.cause))]
    Tls { host: String, cause: io::Error },
    #[error("the HTTP handshake failed: {}", with_causes(.0))]
    Http(#[from] hyper::Error),
    #[error("{phase} did not finish within connect_timeout ({})", humantime::format_duration(*.limit))]
    Timeout { phase: &'static str, limit: Duration },
}

/// A connection took the request and gave no response head.
#[derive(Debug, thiserror::Error)]
#[error("the connection failed before any response: {}", with_causes(.cause))]
pub struct SendError {
    pub cause: hyper::Error,
    /// The upstream is known not to have processed the request.
    pub refused: bool,
    /// Not one byte of a response arrived.
    pub silent: bool,
}

fn advice(cause: &io::Error) -> &'static str {
    use rustls::Error::{InvalidCertificate, InvalidMessage};
    if rustix::io::Errno::from_io_error(cause) == Some(rustix::io::Errno::MFILE) {
        return "; raise the limit on open files (ulimit -n)";
    }
    match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(InvalidCertificate(CertificateError::UnknownIssuer)) => "; for a private authority, set ca_file",
        Some(InvalidMessage(_)) => "; if the server speaks plain HTTP, start its URL with http://",
        _ => "",
    }
}

/// hyper's own message is only a category; the cause is further down the chain.
fn with_causes(error: &hyper::Error) -> String {
    let chain = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
