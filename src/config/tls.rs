//! Certificates: the listener's own, and the roots that an upstream is checked against.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{RootCertStore, ServerConfig};

use super::Error;
use super::document::{Table, Value};

const MAX_PEM_BYTES: u64 = 4 << 20;

pub fn listener(root: &Table) -> Result<Option<Arc<ServerConfig>>, Error> {
    let Some(section) = root.read("tls", |value| value.table(&["cert_file", "key_file"]))? else { return Ok(None) };
    let chain = certificates(section.require("cert_file", "\"fullchain.pem\"")?)?;
    let key_file = section.require("key_file", "\"key.pem\"")?;
    let key = PrivateKeyDer::from_pem_slice(key_file.file_text(MAX_PEM_BYTES)?.as_bytes())
        .map_err(|_| key_file.invalid("holds no private key. Give one in PEM form, without a passphrase"))?;
    let mut config = ServerConfig::builder_with_provider(crate::crypto::provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|cause| {
            key_file
                .invalid(&format!("does not fit `cert_file` ({cause}). Give the key of that file's first certificate"))
        })?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Some(Arc::new(config)))
}

pub fn roots(file: Value) -> Result<Vec<CertificateDer<'static>>, Error> {
    let roots = certificates(file)?;
    match RootCertStore::empty().add_parsable_certificates(roots.iter().cloned()) {
        (0, _) => Err(file.invalid("holds no usable certificate. Give the authority's certificate in PEM form")),
        _ => Ok(roots),
    }
}

fn certificates(file: Value) -> Result<Vec<CertificateDer<'static>>, Error> {
    let text = file.file_text(MAX_PEM_BYTES)?;
    let certificates: Option<Vec<_>> = CertificateDer::pem_slice_iter(text.as_bytes()).map(Result::ok).collect();
    certificates.filter(|certificates| !certificates.is_empty()).ok_or_else(|| {
        file.invalid("holds no whole certificate. Give PEM text, from BEGIN CERTIFICATE to END CERTIFICATE")
    })
}
