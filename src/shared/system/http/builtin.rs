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
    let config = Config::builder()
        .http_status_as_error(false)
        .max_redirects(0)
        // As in Salt, so that a check on a local port does not go out to a proxy.
        .proxy(None)
        .allow_non_standard_methods(true)
        .user_agent(concat!("salina/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(PATIENCE))
        .timeout_per_read(Some(request.timeout.unwrap_or(PATIENCE)))
        .timeout_per_write(Some(PATIENCE))
        .timeout_global(request.timeout);
    #[cfg(feature = "controller")]
    let config = config.tls_config(super::tls::config(request)?);
    let agent = ureq::Agent::with_parts(config.build(), DefaultConnector::new(), SystemResolver);

    let mut head = ureq::http::Request::builder()
        .method(request.method.as_str())
        .uri(&request.url);
    for (name, value) in &request.headers {
        head = head.header(name, value);
    }
    let invalid = |error: ureq::http::Error| Error::Failed(error.to_string());
    let sent = match &request.body {
        Some(content) => agent.run(head.body(content).map_err(invalid)?),
        None => agent.run(head.body(()).map_err(invalid)?),
    };
    let mut answer = sent.map_err(|error| match error {
        ureq::Error::Io(error) => error.into(),
        other => Error::Failed(other.to_string()),
    })?;
    let mut response = Response {
        status: answer.status().as_u16(),
        headers: Vec::new(),
    };
    for (name, value) in answer.headers() {
        response.add_header(name.as_str(), value.as_bytes());
    }
    if response.location().is_none() {
        io::copy(&mut answer.body_mut().as_reader(), body)?;
    }
    Ok(response)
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
