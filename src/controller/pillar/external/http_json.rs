//! `http_json`: a JSON document from a web server.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Compilation, Layer, Source, failure};
use crate::config::web::{encode, exchange};
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::system::http::{self, Request};
use crate::value::{Map, Value};
use crate::{arguments, map};

arguments! {
    /// A URL that answers with a JSON object.
    pub struct HttpJson {
        /// `%s` stands for the host's ID.
        url: String,
        /// Whether `<name>` in the URL stands for a grain.
        with_grains: bool = false,
        /// Headers to send.
        header_dict: Map,
        /// A user name and a password, as a list.
        auth: Vec<String>,
        /// For basic authentication.
        username: Option<String>,
        /// For basic authentication.
        password: Option<String>,
        /// The key to put the answer under.
        namespace: Option<String>,
    }
}

impl Source for HttpJson {
    fn depends_on_grains(&self) -> bool {
        self.with_grains
    }

    fn read(&self, host: &Compilation) -> Result<Layer, Vec<Diagnostic>> {
        // The query is left out, since that is where tokens go.
        let source = http::redacted(self.url.split('?').next().unwrap_or_default());
        let document = self.fetch(host, &source)?;
        match &self.namespace {
            Some(key) => Layer::public(map! {key => document}.into(), &source),
            None => Layer::public(document, &source),
        }
    }
}

impl HttpJson {
    /// `source` is the URL as errors show it.
    fn fetch(&self, host: &Compilation, source: &str) -> Result<Value, Diagnostic> {
        let mut url = self.url.replace("%s", &encode(&host.facts.id));
        if self.with_grains {
            url = with_grains(&url, host, source)?;
        }
        let mut request = Request::get(&url);
        let headers = self.header_dict.iter();
        request
            .headers
            .extend(headers.map(|(name, value)| (name.to_string(), value.to_string())));
        let login = self.username.as_ref().zip(self.password.as_ref());
        if let Some((user, password)) = login.or(self.auth.first().zip(self.auth.get(1))) {
            let credentials = STANDARD.encode(format!("{user}:{password}"));
            request
                .headers
                .push(("Authorization".into(), format!("Basic {credentials}")));
        }
        let (response, document) = exchange(&request).map_err(|error| failure(source, error))?;
        response.check().map_err(|error| failure(source, error))?;
        document.map_err(|error| failure(source, error))
    }
}

fn with_grains(mut url: &str, host: &Compilation, source: &str) -> Result<String, Diagnostic> {
    let session = host.session(&host.pillars.files, host.facts.clone());
    let mut filled = String::new();
    while let Some((before, rest)) = url.split_once('<')
        && let Some((name, after)) = rest.split_once('>')
    {
        let grain = session.call("grains.get", Call::positional([name]));
        let grain = grain.map_err(|error| failure(source, error))?;
        let text = grain.to_string();
        // A host chooses its grains, and must not steer the request up the path.
        if !grain.is_truthy() || text.split('/').any(|part| part == "..") {
            let cause = format!("the grain `{name}` is missing or unfit for a URL");
            return Err(failure(source, cause));
        }
        filled.extend([before, &encode(&text)]);
        url = after;
    }
    Ok(filled + url)
}
