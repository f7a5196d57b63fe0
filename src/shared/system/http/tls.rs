//! Whom the built-in client trusts. Only the controller has TLS.

use std::sync::LazyLock;

use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};

use super::{Error, Request};

/// The system's store, or what SSL_CERT_FILE and SSL_CERT_DIR name. The bundled roots serve only a
/// system that has none, so that an authority which was removed from the store stays removed.
static ROOTS: LazyLock<RootCerts> = LazyLock::new(|| {
    let found = rustls_native_certs::load_native_certs();
    if found.certs.is_empty() && found.errors.is_empty() {
        return RootCerts::WebPki;
    }
    let roots = found
        .certs
        .iter()
        .map(|der| Certificate::from_der(der).to_owned());
    RootCerts::new_with_certs(&Vec::from_iter(roots))
});

pub fn config(request: &Request) -> Result<TlsConfig, Error> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider().into();
    let mut config = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .disable_verification(!request.verify_ssl);
    if request.verify_ssl && request.url.starts_with("https://") {
        config = config.root_certs(match &request.ca_bundle {
            Some(path) => bundle(path)?,
            None => ROOTS.clone(),
        });
    }
    Ok(config.build())
}

fn bundle(path: &str) -> Result<RootCerts, Error> {
    let failed =
        |cause: &dyn std::fmt::Display| Error::Failed(format!("cannot use {path}: {cause}"));
    let text = std::fs::read(path).map_err(|error| failed(&error))?;
    let mut roots = Vec::new();
    for item in parse_pem(&text) {
        if let PemItem::Certificate(root) = item.map_err(|error| failed(&error))? {
            roots.push(root);
        }
    }
    if roots.is_empty() {
        return Err(failed(&"it holds no certificate"));
    }
    Ok(RootCerts::new_with_certs(&roots))
}
