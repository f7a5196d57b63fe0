//! The HTTP client that needs nothing of the machine.

use std::io::{self, Write};
use std::net::SocketAddr;

use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

use super::{Error, PATIENCE, Request, Response};
use crate::system::network;

pub const HAS_TLS: bool = cfg!(feature = "controller");

pub fn send(request: &Request, body: &mut dyn Write) -> Result<Response, Error> {
    if request.ca_bundle.is_some() && request.url.starts_with("https://") {
        return Err(Error::NeedsCurl);
    }
    let config = Config::builder()
        .http_status_as_error(false)
        // As in Salt, so that a check on a local port does not go out to a proxy.
        .proxy(None)
        .allow_non_standard_methods(true)
        .user_agent(concat!("salina/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(PATIENCE))
        .timeout_per_read(Some(request.timeout.unwrap_or(PATIENCE)))
        .timeout_per_write(Some(PATIENCE))
        .timeout_global(request.timeout);
    #[cfg(feature = "controller")]
    let config = {
        let tls = ureq::tls::TlsConfig::builder().disable_verification(!request.verify_ssl);
        #[expect(deprecated, reason = "ring has no post-quantum key exchange")]
        let provider = rustls::crypto::ring::default_provider().into();
        config.tls_config(tls.unversioned_rustls_crypto_provider(provider).build())
    };
    let agent = ureq::Agent::with_parts(config.build(), DefaultConnector::new(), SystemResolver);

    let mut head = ureq::http::Request::builder()
        .method(request.method.as_str())
        .uri(request.url.replace(' ', "%20"));
    for (name, value) in &request.headers {
        head = head.header(name, value);
    }
    let invalid = |error: ureq::http::Error| Error::Failed(error.to_string());
    let sent = match &request.body {
        Some(content) => agent.run(head.body(content).map_err(invalid)?),
        None => agent.run(head.body(()).map_err(invalid)?),
    };
    let mut answer = sent.map_err(|error| match error {
        ureq::Error::TlsRequired => Error::NeedsCurl,
        ureq::Error::Io(error) => error.into(),
        other => Error::Failed(other.to_string()),
    })?;
    io::copy(&mut answer.body_mut().as_reader(), body)?;

    let headers = answer.headers().iter().map(|(name, value)| {
        let value = String::from_utf8_lossy(value.as_bytes());
        (name.to_string(), value.into_owned())
    });
    Ok(Response {
        status: answer.status().as_u16(),
        headers: headers.collect(),
    })
}

/// Looks names up without `getaddrinfo`, which a static program cannot safely call.
#[derive(Debug)]
struct SystemResolver;

impl Resolver for SystemResolver {
    fn resolve(
        &self,
        uri: &Uri,
        _: &Config,
        _: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let host = network::look_up(uri.host().unwrap_or_default());
        let addresses = host.map_err(|_| ureq::Error::HostNotFound)?.addresses;
        let is_secure = uri.scheme_str() == Some("https");
        let port = uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
        // As many as ureq has room for.
        let mut found = self.empty();
        for address in addresses.into_iter().take(16) {
            found.push(SocketAddr::new(address, port));
        }
        Ok(found)
    }
}
