//! Client-side TLS settings.

use std::io;
use std::sync::{Arc, Mutex};

use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

use super::{DialError, Socket};
use crate::queue::lock;

/// The protocols that a handshake offers.
#[derive(Clone, Copy, PartialEq)]
pub enum Offer {
    Any,
    /// For upgrades and tunnels, which HTTP/2 peers rarely accept.
    Http1,
}

pub struct Tls {
    host: ServerName<'static>,
    any: Arc<ClientConfig>,
    http1: Arc<ClientConfig>,
}

impl Tls {
    /// Trusts `roots`, or the system's if there are none.
    pub fn new(host: &str, roots: &[CertificateDer<'static>]) -> Result<Self, String> {
        let host = ServerName::try_from(host.to_owned()).map_err(|_| format!("{host} is no valid name for TLS"))?;
        let roots = if roots.is_empty() { system_roots()? } else { Arc::new(store_of(roots.iter().cloned())) };
        let mut config = ClientConfig::builder_with_provider(crate::crypto::provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        let http1 = Arc::new(config.clone());
        config.alpn_protocols.insert(0, b"h2".to_vec());
        Ok(Self { host, any: Arc::new(config), http1 })
    }

    pub async fn handshake(&self, socket: Socket, offer: Offer) -> Result<Socket, DialError> {
        let config = if offer == Offer::Any { &self.any } else { &self.http1 };
        let failed = |cause: io::Error| DialError::Tls { host: self.host.to_str().into(), cause };
        let stream = TlsConnector::from(config.clone()).connect(self.host.clone(), socket).await.map_err(failed)?;
        Ok(Socket::Tls(Box::new(stream.into())))
    }
}

/// Reading the system's roots takes tens of milliseconds, so upstreams that are set up together share one copy.
fn system_roots() -> Result<Arc<RootCertStore>, String> {
    const FRESH_FOR: std::time::Duration = std::time::Duration::from_secs(1);
    static LAST: Mutex<Option<(std::time::Instant, Arc<RootCertStore>)>> = Mutex::new(None);

    let mut last = lock(&LAST);
    if let Some((_, roots)) = last.as_ref().filter(|(read_at, _)| read_at.elapsed() < FRESH_FOR) {
        return Ok(roots.clone());
    }
    let roots = Arc::new(store_of(rustls_native_certs::load_native_certs().certs));
    if roots.is_empty() {
        return Err("this system has no root certificates; install ca-certificates, or set ca_file".into());
    }
    *last = Some((std::time::Instant::now(), roots.clone()));
    Ok(roots)
}

fn store_of(certificates: impl IntoIterator<Item = CertificateDer<'static>>) -> RootCertStore {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates);
    store
}
