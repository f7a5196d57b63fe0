//! HTTP requests.

pub mod functions;
pub mod states;

use std::time::Duration;

use base64::Engine;
use percent_encoding::{AsciiSet, utf8_percent_encode};

use crate::system::files::{self, FilePath};
use crate::system::http::{IN_QUERY, Request, Response};
use crate::system::{Act, Error, Result};
use crate::value::{Map, Value, json, text, yaml};
use crate::{arguments, map, refuse};

/// What Python escapes in a form, bar the space, which becomes `+`.
const ESCAPED: &AsciiSet = &IN_QUERY.remove(b' ');

arguments! {
    /// Sends a request, and returns a mapping with the answer's `body`, or with an `error`.
    ///
    /// ```jinja
    /// {% set release = salt['http.query']('https://example.com/latest.json', decode=True).dict %}
    /// ```
    pub struct Query {
        /// The URL.
        url: String,
        /// The method.
        method: String = "GET",
        /// Fields to add to the URL's query.
        params: Map,
        /// The request's body: text, or a mapping to send as a form.
        data: Option<Value>,
        /// A file that holds that body.
        data_file: Option<FilePath>,
        /// Headers as a mapping.
        header_dict: Map,
        /// Headers as lines.
        header_list: Vec<String>,
        /// The user for basic authentication.
        username: Option<String>,
        /// The password for it.
        password: String = "",
        /// The `User-Agent` header.
        agent: Option<String>,
        /// Whether to check the server's certificate.
        verify_ssl: Option<bool>,
        /// A file of certificate authorities to trust.
        ca_bundle: Option<String>,
        /// Seconds for the whole exchange.
        timeout: Option<Duration>,
        /// Adds the parsed body, as `dict`.
        decode: bool = false,
        /// `json`, `yaml` or `plain`, or `auto` to go by the answer's type.
        decode_type: String = "auto",
        /// Whether the body is text. Otherwise it is bytes.
        decode_body: bool = true,
        /// Adds the `status`.
        status: bool = false,
        /// Adds the `headers`.
        headers: bool = false,
        /// Adds the body again, as `text`.
        text: bool = false,
        /// A file to write the body to.
        text_out | "decode_out": Option<FilePath>,
        /// Whether a status of 300 or more is an `error`.
        raise_error: bool = true,
    }
    ignores ["backend", "hide_fields", "node", "port"]
    lacks [
        "auth", "cert", "cookies", "cookie_jar", "persist_session", "data_render", "header_file",
        "header_render", "template_dict", "formdata", "opts", "stream", "handle",
        "test", "test_url", "headers_out",
    ]
}

impl Query {
    pub fn send(&self, machine: &Act) -> Result<Map> {
        let mut bytes = Vec::new();
        let response = match self.request()?.send(machine, &mut bytes) {
            Ok(response) => response,
            Err(error) => {
                let mut answer = map! {"error" => error.to_string()};
                answer.extend(self.status.then_some(("status", 0)));
                return Ok(answer);
            }
        };
        let body = match self.decode_body {
            true => Value::text_or_bytes(bytes.clone()),
            false => Value::Bytes(bytes.clone()),
        };
        if let Some(error) = response.check().err().filter(|_| self.raise_error) {
            return Ok(
                map! {"status" => response.status, "error" => error.to_string(), "body" => body},
            );
        }

        if let Some(path) = &self.text_out {
            machine.write(path, &bytes, Default::default())?;
        }
        let mut answer = map! {"body" => &body};
        answer.extend(self.status.then_some(("status", response.status)));
        if self.headers {
            let headers = response
                .headers
                .iter()
                .map(|(name, value)| (capitalized(name), value));
            answer.insert("headers", headers.collect::<Map>());
        }
        let parsed = match self.decode {
            true => self.parse_body(&response, &bytes)?,
            false => None,
        };
        let has_text = self.text || (self.decode && parsed.is_none());
        answer.extend(parsed.map(|parsed| ("dict", parsed)));
        answer.extend(has_text.then_some(("text", body)));
        Ok(answer)
    }

    fn request(&self) -> Result<Request> {
        let mut request = Request {
            method: self.method.to_uppercase(),
            verify_ssl: self.verify_ssl.unwrap_or(true),
            ca_bundle: self.ca_bundle.clone(),
            timeout: self.timeout,
            ..Request::get(&self.url)
        };
        if !self.params.is_empty() {
            request
                .url
                .push(if self.url.contains('?') { '&' } else { '?' });
            request.url += &form(&self.params);
        }
        request.body = match (&self.data_file, &self.data) {
            (Some(path), _) => Some(files::read(path)?),
            (None, Some(Value::Map(fields))) => Some(form(fields).into()),
            (None, Some(Value::Bytes(bytes))) => Some(bytes.clone()),
            (None, data) => data.as_ref().map(|data| data.to_string().into()),
        };

        let headers = &mut request.headers;
        let given = self.header_dict.iter();
        headers.extend(given.map(|(name, value)| (name.to_string(), value.to_string())));
        let listed = self
            .header_list
            .iter()
            .filter_map(|line| line.split_once(':'));
        headers.extend(listed.map(|(name, value)| (name.trim().into(), value.trim().into())));
        headers.extend(self.agent.clone().map(|agent| ("User-Agent".into(), agent)));
        if let Some(user) = &self.username {
            let login =
                base64::prelude::BASE64_STANDARD.encode(format!("{user}:{}", self.password));
            headers.push(("Authorization".into(), format!("Basic {login}")));
        }
        if request.body.is_some() && content_type(headers).is_none() {
            headers.push((
                "Content-Type".into(),
                "application/x-www-form-urlencoded".into(),
            ));
        }
        Ok(request)
    }

    /// `None` for plain text.
    fn parse_body(&self, response: &Response, body: &[u8]) -> Result<Option<Value>> {
        let kind = match self.decode_type.as_str() {
            "auto" => content_type(&response.headers).unwrap_or("json"),
            kind @ ("json" | "yaml" | "xml" | "plain") => kind,
            other => refuse!("`decode_type` must be auto, json, yaml or plain, not {other}"),
        };
        let text = text::decode(body).map_err(|error| error.to_string());
        let parsed = if kind.contains("xml") {
            Err("salina does not decode XML".into())
        } else if kind.contains("json") {
            text.and_then(|text| json::load(&text).map_err(|error| error.to_string()))
        } else if kind.contains("yaml") {
            text.and_then(|text| yaml::load(&text).map_err(|error| error.to_string()))
        } else {
            return Ok(None);
        };
        let refusal = |cause| Error::Refused(format!("cannot decode the answer: {cause}"));
        parsed.map(Some).map_err(refusal)
    }
}

fn content_type(headers: &[(String, String)]) -> Option<&str> {
    let found = headers
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    found.map(|(_, value)| value.as_str())
}

fn form(fields: &Map) -> String {
    let escape = |value: &Value| utf8_percent_encode(&value.to_string(), ESCAPED).to_string();
    let fields = fields
        .iter()
        .map(|(name, value)| format!("{}={}", escape(name), escape(value)));
    fields.collect::<Vec<_>>().join("&").replace(' ', "+")
}

/// Such as `Content-Type`, however the server spells it.
fn capitalized(name: &str) -> String {
    let word = |word: &str| {
        let (first, rest) = word.split_at_checked(1).unwrap_or_default();
        first.to_uppercase() + &rest.to_lowercase()
    };
    name.split_inclusive('-').map(word).collect()
}
