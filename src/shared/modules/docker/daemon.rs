//! Requests to the daemon.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::{Method, Request, Response};

use super::{Document, socket};
use crate::system::{Act, Error, IoContext, Observe, Result};
use crate::value::{Map, Value, json};
use crate::{arguments, map, refuse};

const USUAL_URL: &str = "unix:///var/run/docker.sock";
const QUESTION_PATIENCE: Duration = Duration::from_secs(60);

arguments! {
    /// How to reach the daemon.
    pub struct Connection {
        /// The daemon's socket, such as `unix:///run/podman/podman.sock`. By default the setting
        /// `docker.url`, then the host's `DOCKER_HOST`, then `unix:///var/run/docker.sock`.
        docker_url: Option<String> as Setting("docker.url"),
        /// For how many seconds the daemon may be silent during a change, such as a pull.
        client_timeout: u32 = 600_u32,
    }
}

impl Connection {
    pub fn open(&self, machine: &Observe) -> Result<Daemon> {
        let inherited = || machine.variables().remove("DOCKER_HOST");
        let url = self.docker_url.clone().or_else(inherited);
        let url = url.as_deref().unwrap_or(USUAL_URL);
        let Some(path) = url.strip_prefix("unix://") else {
            refuse!("salina reaches Docker only by a socket such as {USUAL_URL}, not by '{url}'");
        };
        let mut daemon = Daemon {
            socket: PathBuf::from("/").join(path),
            prefix: String::new(),
            patience: Duration::from_secs(self.client_timeout.max(1).into()),
            is_podman: false,
        };
        let answer = daemon.ask("/_ping").map_err(|error| {
            Error::Refused(format!(
                "{error}. Start the daemon, or name its socket in the setting `docker.url`"
            ))
        })?;
        let version = answer.headers().get("api-version");
        let Some(version) = version.and_then(|version| version.to_str().ok()) else {
            refuse!("what listens at {url} does not serve Docker's API");
        };
        daemon.prefix = format!("/v{}", escaped(version));
        daemon.is_podman = answer.headers().contains_key("libpod-api-version");
        Ok(daemon)
    }
}

/// A daemon that has answered. Whatever changes something asks for an [`Act`].
pub struct Daemon {
    socket: PathBuf,
    /// Names the daemon's own version of the API, since no one version suits both old and new ones.
    prefix: String,
    pub patience: Duration,
    pub is_podman: bool,
}

type Answer = Response<Vec<u8>>;

impl Daemon {
    pub fn get(&self, path: &str) -> Result<Value> {
        parsed(&self.get_bytes(path)?)
    }

    pub fn get_bytes(&self, path: &str) -> Result<Vec<u8>> {
        accepted(self.ask(path)?)
    }

    pub fn get_optional(&self, path: &str) -> Result<Option<Value>> {
        match self.ask(path)? {
            answer if answer.status() == 404 => Ok(None),
            answer => parsed(&accepted(answer)?).map(Some),
        }
    }

    pub fn create(&self, machine: &Act, path: &str, body: Map) -> Result<Value> {
        parsed(&self.post(machine, path, Some(body))?)
    }

    pub fn post(&self, _: &Act, path: &str, body: Option<Map>) -> Result<Vec<u8>> {
        let body = body.map(|body| dump(&body.into())).unwrap_or_default();
        let json = ("Content-Type", "application/json");
        accepted(self.send(Method::POST, path, Some(json), &body, Some(self.patience))?)
    }

    /// For what takes long, and has no body.
    pub fn post_patiently(
        &self,
        _: &Act,
        path: &str,
        header: Option<(&str, &str)>,
        patience: Option<Duration>,
    ) -> Result<Vec<u8>> {
        accepted(self.send(Method::POST, path, header, "", patience)?)
    }

    pub fn delete(&self, _: &Act, path: &str) -> Result<Vec<u8>> {
        accepted(self.send(Method::DELETE, path, None, "", Some(self.patience))?)
    }

    fn ask(&self, path: &str) -> Result<Answer> {
        self.send(Method::GET, path, None, "", Some(QUESTION_PATIENCE))
    }

    fn send(
        &self,
        method: Method,
        path: &str,
        header: Option<(&str, &str)>,
        body: &str,
        patience: Option<Duration>,
    ) -> Result<Answer> {
        let exchange = || -> Result<Answer, ureq::Error> {
            let url = format!("http://docker{}{path}", self.prefix);
            let mut request = Request::builder().method(&method).uri(url);
            if let Some((name, value)) = header {
                request = request.header(name, value);
            }
            let agent = socket::agent(&self.socket, patience);
            let answer = match method {
                Method::POST => agent.run(request.body(body)?),
                _ => agent.run(request.body(())?),
            };
            let (head, mut content) = answer?.into_parts();
            let mut bytes = Vec::new();
            content.as_reader().read_to_end(&mut bytes)?;
            Ok(Response::from_parts(head, bytes))
        };
        let answer = exchange().map_err(ureq::Error::into_io);
        answer.doing("talk to Docker at", &self.socket)
    }
}

fn accepted(answer: Answer) -> Result<Vec<u8>> {
    let (status, body) = (answer.status(), answer.into_body());
    // 304 is the answer to stopping what has stopped, and to starting what runs.
    if status.is_success() || status == 304 {
        return Ok(body);
    }
    let message = match json::load_bytes(&body) {
        Ok(error) => error.text("message").to_owned(),
        Err(_) => String::from_utf8_lossy(&body).into_owned(),
    };
    refuse!("Error {}: {}", status.as_u16(), message.trim())
}

pub fn parsed(body: &[u8]) -> Result<Value> {
    json::load_bytes(body).map_err(|error| Error::Refused(format!("Docker's answer is {error}")))
}

/// JSON that is the same for equal values.
pub fn dump(value: &Value) -> String {
    let style = json::Style {
        sort_keys: true,
        ..Default::default()
    };
    json::dump(value, &style)
}

/// Text as one part of a URL's path or query.
pub fn escaped(text: &str) -> String {
    const SPECIAL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, SPECIAL).to_string()
}

/// The query that narrows a list. It may leave near matches in.
pub fn filter(key: &str, value: &str) -> String {
    let filters = map! {key => vec![value]};
    format!("filters={}", escaped(&dump(&filters.into())))
}
