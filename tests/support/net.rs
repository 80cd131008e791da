//! The four ways of speaking HTTP, and the certificates for those with TLS.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, LazyLock};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpSocket;
use tokio_rustls::{TlsAcceptor, TlsConnector};

pub const ANY_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);

pub trait Io: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Io for T {}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Protocol {
    pub http2: bool,
    pub tls: bool,
}

pub const HTTP1: Protocol = Protocol { http2: false, tls: false };
pub const HTTP2: Protocol = Protocol { http2: true, tls: false };
pub const HTTP1_TLS: Protocol = Protocol { http2: false, tls: true };
pub const HTTP2_TLS: Protocol = Protocol { http2: true, tls: true };
pub const PROTOCOLS: [Protocol; 4] = [HTTP1, HTTP2, HTTP1_TLS, HTTP2_TLS];

impl Protocol {
    fn alpn(self) -> Vec<Vec<u8>> {
        vec![if self.http2 { "h2" } else { "http/1.1" }.into()]
    }
}

/// A port that is taken, and refuses every connection.
pub fn closed_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(ANY_PORT.into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

/// The authority that every test trusts, unless it says otherwise.
pub static AUTHORITY: LazyLock<Authority> = LazyLock::new(|| Authority::new("usual"));
pub static IDENTITY: LazyLock<Identity> = LazyLock::new(|| AUTHORITY.issue(VALID));
pub const VALID: i32 = 2999;
pub const EXPIRED: i32 = 2001;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate for `localhost` and 127.0.0.1, with its key.
pub struct Identity {
    pub cert_pem: String,
    pub key_pem: String,
    cert: CertificateDer<'static>,
    key: PrivateKeyDer<'static>,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn issue(&self, last_year: i32) -> Identity {
        let mut params = CertificateParams::new(["localhost".into(), "127.0.0.1".into()]).unwrap();
        params.not_after = date_time_ymd(last_year, 1, 1);
        let key = KeyPair::generate().unwrap();
        let cert = params.signed_by(&key, &self.0).unwrap();
        Identity {
            cert_pem: cert.pem(),
            key_pem: key.serialize_pem(),
            cert: cert.der().clone(),
            key: PrivateKeyDer::Pkcs8(key.serialize_der().into()),
        }
    }

    pub fn connector(&self, protocol: Protocol) -> TlsConnector {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        let builder = ClientConfig::builder_with_provider(crypto());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let mut config = builder.with_root_certificates(roots).with_no_client_auth();
        config.alpn_protocols = protocol.alpn();
        Arc::new(config).into()
    }
}

impl Identity {
    pub fn acceptor(&self, protocol: Protocol) -> TlsAcceptor {
        let builder = ServerConfig::builder_with_provider(crypto());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let mut config = builder.with_single_cert(vec![self.cert.clone()], self.key.clone_key()).unwrap();
        config.alpn_protocols = protocol.alpn();
        Arc::new(config).into()
    }
}

#[expect(deprecated, reason = "ring is the provider that the crate is built with")]
fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
