//! The `source` of a state: a file on the controller, on this machine or on the web.

mod content;
mod hashes;
mod public_keys;
mod signatures;
mod verbatim;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::files::{self, Checksum};
use super::http::{self, Request, redacted};
use super::{Error, Observe, Result};
use crate::declare::FromValue;
use crate::refuse;
use crate::value::Value;

pub use content::Content;
pub use signatures::Signatures;
pub use verbatim::is_verbatim;

/// The bytes at a URL or path, checked against `source_hash` if there is one. For small files.
pub fn fetch(machine: &Observe, url: &str, source_hash: Option<&str>) -> Result<Vec<u8>> {
    let source = Source::new(url).with_hash(source_hash);
    source.open_verified(machine)?.bytes(machine)
}

/// The URL of what is at `path` below a `salt://` folder. Both programs must spell it alike.
pub fn member_url(folder: &str, path: &str) -> String {
    let (folder, query) = split_environment(folder);
    format!("{}/{path}{query}", folder.trim_end_matches('/'))
}

/// Any other `?` in a `salt://` URL belongs to a name.
fn split_environment(url: &str) -> (&str, &str) {
    let query = url.find("?saltenv=").or(url.find("?env="));
    url.split_at(query.unwrap_or(url.len()))
}

/// Which side downloads a web source: the argument `fetch_via`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Via {
    /// The controller steps in where the host lacks curl.
    #[default]
    Host,
    Controller,
}

impl FromValue for Via {
    fn from_value(value: Value) -> Result<Self, String> {
        match value.as_str() {
            Some("host") => Ok(Self::Host),
            Some("controller") => Ok(Self::Controller),
            _ => Err(format!("must be host or controller, not {value}")),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    FileServer,
    Local(PathBuf),
    Web,
}

#[derive(Clone, Debug, Default)]
pub struct Source {
    pub url: String,
    /// Salt's `source_hash`: a checksum, or the URL or path of a list of them.
    pub hash: Option<String>,
    /// The name to look for in such a list.
    pub hash_name: Option<String>,
    /// Where the content is going. A download waits on that file system, since `/tmp` may be RAM.
    pub destination: PathBuf,
    pub skip_ssl_check: bool,
    pub via: Via,
    pub signatures: Signatures,
}

impl Source {
    pub fn new(url: &str) -> Self {
        Self {
            url: url.into(),
            ..Self::default()
        }
    }

    pub fn with_hash(mut self, source_hash: Option<&str>) -> Self {
        self.hash = source_hash.filter(|hash| !hash.is_empty()).map(Into::into);
        self
    }

    /// The same way of fetching, for another URL.
    fn sibling(&self, url: &str) -> Self {
        Self {
            url: url.into(),
            ..self.clone()
        }
    }

    /// The first that exists, where `source` is a list. An item may be `URL: source_hash`.
    pub fn choose(&self, machine: &Observe, source: &Value) -> Result<Self> {
        let Value::List(candidates) = source else {
            return Ok(self.sibling(&source.to_string()));
        };
        for candidate in candidates {
            let pair = candidate.as_map().and_then(|map| map.iter().next());
            let (url, hash) = pair.unwrap_or((candidate, &Value::Null));
            let mut candidate = self.sibling(&url.to_string());
            if hash.is_truthy() {
                candidate.hash = Some(hash.to_string());
            }
            if candidate.exists(machine)? {
                return Ok(candidate);
            }
        }
        refuse!("none of the specified sources were found")
    }

    /// The URL, without any password in it.
    pub fn shown(&self) -> String {
        redacted(&self.url)
    }

    /// The URL without any query.
    fn path(&self) -> &str {
        match self.url.split_once("://") {
            Some(("salt", rest)) => split_environment(rest).0.trim_start_matches('|'),
            Some(_) => self.url.split(['?', '#']).next().unwrap_or_default(),
            None => &self.url,
        }
    }

    pub fn file_name(&self) -> &str {
        self.path().rsplit('/').next().unwrap_or_default()
    }

    pub fn location(&self) -> Result<Location> {
        Ok(match self.url.split_once("://") {
            _ if self.url.starts_with('/') => Location::Local(self.url.clone().into()),
            Some(("salt", _)) => Location::FileServer,
            Some(("http" | "https" | "ftp", _)) => Location::Web,
            Some(("file", path)) => Location::Local(Path::new("/").join(path)),
            Some((scheme, _)) => refuse!("salina cannot fetch {scheme}:// sources"),
            None => Location::Local(super::passwd::expand_home(&self.url)),
        })
    }

    fn exists(&self, machine: &Observe) -> Result<bool> {
        Ok(match self.location()? {
            Location::FileServer => {
                let controller = machine.controller()?;
                controller.file(&self.url)?.is_some() || controller.tree(&self.url)?.is_some()
            }
            Location::Local(path) => path.exists(),
            Location::Web => match self.request(machine, "HEAD", &mut io::sink()) {
                Err(http::Error::NeedsCurl) => machine
                    .controller()?
                    .download(&self.url, !self.skip_ssl_check)
                    .is_ok(),
                answer => answer.is_ok(),
            },
        })
    }

    /// Finds the content, which for a web source means downloading it. Nothing is verified yet.
    pub fn open(&self, machine: &Observe) -> Result<Content> {
        let url = self.shown();
        match self.location()? {
            Location::FileServer => match machine.controller()?.file(&self.url)? {
                Some(blob) => Ok(Content::Served(blob)),
                None => {
                    let (controller, named) = (machine.controller()?, url.split_once("?saltenv="));
                    let saltenv = named.map_or(controller.environment(), |(_, saltenv)| saltenv);
                    refuse!("Source file {url} not found in saltenv '{saltenv}'")
                }
            },
            Location::Local(path) if path.exists() => Content::open(&path),
            Location::Local(path) => refuse!("Local file source {} does not exist", path.display()),
            Location::Web => {
                let mut file = content::scratch_file(&self.destination)?;
                match self.request(machine, "GET", &mut file) {
                    Ok(()) => Ok(Content::File(file)),
                    Err(http::Error::NeedsCurl) => Ok(Content::Served(
                        machine
                            .controller()?
                            .download(&self.url, !self.skip_ssl_check)?,
                    )),
                    Err(error) => refuse!("Failed to cache {url}: Error: {error} reading {url}"),
                }
            }
        }
    }

    pub fn open_verified(&self, machine: &Observe) -> Result<Content> {
        let checksum = self.checksum(machine)?;
        let mut content = self.open(machine)?;
        if let Some(checksum) = checksum {
            self.verify(machine, &mut content, &checksum)?;
        }
        self.check_signature(machine, &mut content)?;
        Ok(content)
    }

    /// Why a web source with no `source_hash` is not taken.
    pub fn unverifiable(&self) -> Error {
        Error::Refused(format!(
            "Unable to verify upstream hash of source file {}, please set source_hash or set \
             skip_verify to True",
            self.shown()
        ))
    }

    /// Renders the content as the state's template. The file server's comes rendered already.
    pub fn render(&self, machine: &Observe, content: Content) -> Result<Content> {
        match self.location()? {
            Location::FileServer => return Ok(content),
            Location::Local(path) if files::resolve(&path) == files::resolve(&self.destination) => {
                refuse!(
                    "the template {} is its own destination, so rendering it would destroy it. \
                     Keep the template at another path",
                    path.display()
                )
            }
            _ => {}
        }
        let template = content.bytes(machine)?;
        if is_verbatim(&template) {
            return Ok(content);
        }
        let mut rendered = machine.controller()?.render(&self.url, template)?;
        rendered.mode = content.mode().unwrap_or(rendered.mode);
        Ok(Content::Served(rendered))
    }

    /// [`http::Error::NeedsCurl`] means that this is for the controller to do.
    fn request(
        &self,
        machine: &Observe,
        method: &str,
        into: &mut dyn Write,
    ) -> Result<(), http::Error> {
        if self.via == Via::Controller {
            return Err(http::Error::NeedsCurl);
        }
        let request = Request {
            method: method.into(),
            verify_ssl: !self.skip_ssl_check,
            ..Request::get(&self.url)
        };
        request.send(machine, into)?.check()
    }

    /// What `source_hash` says that the content must be.
    pub fn checksum(&self, machine: &Observe) -> Result<Option<Checksum>> {
        let is_list = |hash: &str| hash.starts_with('/') || hash.contains("://");
        let hash = self.hash.as_deref().map(str::trim);
        if self.signatures.covers_list() && !hash.is_some_and(is_list) {
            refuse!(
                "`source_hash_sig` needs a `source_hash` that names a file, and no `skip_verify`"
            );
        }
        let Some(hash) = hash else {
            return Ok(None);
        };
        let shown = redacted(hash);
        let found = if is_list(hash) {
            let origin = self.sibling(hash);
            let list = origin.open(machine).map_err(|error| {
                Error::Refused(format!("Source hash file {shown} not found: {error}"))
            })?;
            let list = origin.signed_part(machine, list)?;
            hashes::find(&list.text(machine)?, self)
        } else {
            Checksum::parse(hash)
        };
        if found.is_none() {
            refuse!(
                "Source hash {shown} format is invalid. It must be an md5, sha1, sha224, sha256, \
                 sha384 or sha512 checksum, with or without its type and `=` in front, or the path \
                 or URL of a file that lists one."
            );
        }
        Ok(found)
    }

    pub fn verify(&self, machine: &Observe, content: &mut Content, want: &Checksum) -> Result<()> {
        let actual = content.checksum(machine, want.algorithm, &self.destination)?;
        match actual == *want {
            true => Ok(()),
            false => Err(self.mismatch(want, &actual)),
        }
    }

    pub fn mismatch(&self, wanted: &Checksum, actual: &Checksum) -> Error {
        Error::Refused(format!(
            "Specified {} checksum for {} ({}) does not match actual checksum ({}). If the \
             'source_hash' value refers to a remote file with multiple possible matches, then it \
             may be necessary to set 'source_hash_name'.",
            wanted.algorithm.name(),
            self.shown(),
            wanted.digits,
            actual.digits
        ))
    }
}
