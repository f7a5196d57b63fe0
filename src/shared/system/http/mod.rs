//! HTTP requests.
//!
//! The runner has no TLS, so `https://` goes through curl, which also brings the machine's own
//! certificate authorities. Only the controller can do without curl.

mod builtin;
mod curl;

use std::io::Write;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

use super::process::which;
use super::{Observe, Result};

/// How long a server may stay silent.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Request {
    pub url: String,
    pub method: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<Vec<u8>>,
    pub verify_ssl: bool,
    /// A file of certificate authorities to trust in place of the machine's.
    pub ca_bundle: Option<String>,
    /// For the whole exchange.
    pub timeout: Option<Duration>,
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this takes curl, which is not installed")]
    NeedsCurl,
    #[error("HTTP {0}: {reason}", reason = reason(*.0))]
    Status(u16),
    #[error("{0}")]
    Failed(String),
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

fn reason(status: u16) -> &'static str {
    let status = ureq::http::StatusCode::from_u16(status).ok();
    let reason = status.and_then(|status| status.canonical_reason());
    reason.unwrap_or("Unknown")
}

impl Request {
    pub fn get(url: &str) -> Self {
        Self {
            url: url.into(),
            method: "GET".into(),
            headers: Vec::new(),
            body: None,
            verify_ssl: true,
            ca_bundle: None,
            timeout: None,
        }
    }

    /// Follows redirects, and streams the body of the last answer whatever its status.
    pub fn send(&self, machine: &Observe, body: &mut dyn Write) -> Result<Response, Error> {
        let is_plain = self.url.starts_with("http://");
        let by_curl = |body: &mut dyn Write| match which("curl") {
            Some(curl) => curl::send(&curl, machine, self, body),
            None => Err(Error::NeedsCurl),
        };
        let first = match is_plain {
            true => builtin::send(self, body),
            false => by_curl(body),
        };
        match first {
            // Redirected to https://. Only a request that changes nothing may be sent again.
            Err(Error::NeedsCurl) if is_plain && matches!(&*self.method, "GET" | "HEAD") => {
                by_curl(body)
            }
            Err(Error::NeedsCurl) if self.url.starts_with("https://") && builtin::HAS_TLS => {
                builtin::send(self, body)
            }
            answer => answer,
        }
    }
}

impl Response {
    pub fn check(&self) -> Result<(), Error> {
        match self.status {
            200..300 => Ok(()),
            status => Err(Error::Status(status)),
        }
    }
}

/// Streams what a URL holds. After an error, whatever was written is to be thrown away.
pub fn download(url: &str, into: &mut dyn Write) -> Result<(), Error> {
    Request::get(url).send(&Observe::default(), into)?.check()
}

/// What Python escapes in a URL's query.
pub const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'_')
    .remove(b'.')
    .remove(b'-')
    .remove(b'~');
/// What it escapes in a path.
pub const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

/// A URL fit to show: without its user name and password.
pub fn redacted(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.into();
    };
    let authority = rest.split('/').next().unwrap_or_default();
    // What follows the colon is no port, so it is a password with a slash in it.
    let is_cut_short = !authority.contains(['@', ']'])
        && authority
            .split_once(':')
            .is_some_and(|(_, port)| port.parse::<u16>().is_err());
    match if is_cut_short { rest } else { authority }.rfind('@') {
        Some(end) => format!("{scheme}://<redacted>{}", &rest[end..]),
        None => url.into(),
    }
}
