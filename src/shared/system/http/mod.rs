//! HTTP requests.
//!
//! The runner has no TLS, so `https://` goes through curl, which also brings the machine's own
//! certificate authorities. Only the controller can do without curl.

mod builtin;
mod curl;
mod redirect;
#[cfg(feature = "controller")]
mod tls;

use std::io::Write;
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

use super::process::which;
use super::{Observe, Result};

/// How long a server may stay silent.
const PATIENCE: Duration = Duration::from_secs(60);
const MOST_REDIRECTS: usize = 20;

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
        let started = Instant::now();
        let mut request = self.clone().normalised()?;
        for _ in 0..=MOST_REDIRECTS {
            let response = request.exchange(machine, body)?;
            let Some(location) = response.location() else {
                return Ok(response);
            };
            request = request.redirected(response.status, location)?;
            // To curl, no time at all means no limit.
            let left = |all: Duration| {
                all.saturating_sub(started.elapsed())
                    .max(Duration::from_millis(1))
            };
            request.timeout = self.timeout.map(left);
        }
        Err(Error::Failed(format!(
            "the server redirects more than {MOST_REDIRECTS} times"
        )))
    }

    /// One request and its answer. The body of a redirect is dropped.
    fn exchange(&self, machine: &Observe, body: &mut dyn Write) -> Result<Response, Error> {
        if self.url.starts_with("http://") {
            return builtin::send(self, body);
        }
        match which("curl") {
            Some(curl) => curl::send(&curl, machine, self, body),
            None if self.url.starts_with("https://") && builtin::HAS_TLS => {
                builtin::send(self, body)
            }
            None => Err(Error::NeedsCurl),
        }
    }
}

impl Response {
    /// Where it redirects to, if it does.
    fn location(&self) -> Option<&str> {
        let mut headers = self.headers.iter();
        let (_, location) = headers.find(|(name, _)| name.eq_ignore_ascii_case("location"))?;
        Some(&**location)
            .filter(|location| (300..400).contains(&self.status) && !location.is_empty())
    }

    /// A location is escaped, since it has to go back to the server byte for byte.
    fn add_header(&mut self, name: &str, value: &[u8]) {
        let value = match name.eq_ignore_ascii_case("location") {
            true => redirect::escaped(value),
            false => String::from_utf8_lossy(value).into(),
        };
        self.headers.push((name.into(), value));
    }

    pub fn check(&self) -> Result<(), Error> {
        match self.status {
            200..300 => Ok(()),
            status => Err(Error::Status(status)),
        }
    }
}

/// Streams what a URL holds. After an error, whatever was written is to be thrown away.
pub fn download(url: &str, verify_ssl: bool, into: &mut dyn Write) -> Result<(), Error> {
    let request = Request {
        verify_ssl,
        ..Request::get(url)
    };
    request.send(&Observe::default(), into)?.check()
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
