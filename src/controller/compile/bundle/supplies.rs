//! The content that one host's states and calls name, and the answers to its runner's requests.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::sync::Arc;

use serde_bytes::ByteBuf;
use tempfile::NamedTempFile;

use super::scope::{Late, Scope};
use super::{inline, python};
use crate::declare::{Call, Meaning, Signature};
use crate::diagnostic::Diagnostic;
use crate::fileserver::{self, SourceFile};
use crate::modules::functions;
use crate::modules::x509::request::SIGN;
use crate::protocol::{
    Answer, Attachment, Attachments, Blob, Blobs, CallError, Request, TreeEntry, TreeKind,
};
use crate::render::{Author, Session, TRUST_TEMPLATE, Template, Text};
use crate::signing;
use crate::system::http;
use crate::system::source::member_url;
use crate::value::{Map, Value};

/// How much content travels with a bundle, whether or not the host turns out to need it.
const BUNDLED_BYTES: u64 = 256 << 10;
const CHUNK_BYTES: u64 = 256 << 10;
/// Bounds the memory that a runner can make the controller spend on renders.
const MOST_RENDERED_BYTES: u64 = 1 << 30;

#[derive(Clone)]
enum Stored {
    Rendered(Arc<[u8]>),
    File(Arc<SourceFile>),
}

/// A template that waits for its state.
struct Deferred {
    file: Arc<SourceFile>,
    environment: String,
    url: String,
    /// Where it goes, for a member of a folder.
    destination: Option<String>,
}

/// All that one host's runner may ask for. Bundling fills it, with only what that host's states
/// name, so a request for anything else finds nothing here and is refused.
#[derive(Default)]
pub struct Supplies {
    scopes: RefCell<Vec<Arc<Scope>>>,
    deferred: RefCell<HashMap<(usize, String), Arc<Deferred>>>,
    content: RefCell<HashMap<[u8; 32], Stored>>,
    /// What could travel with the bundle, in the order of use.
    candidates: RefCell<Vec<Blob>>,
    downloads: RefCell<HashMap<Download, (Blob, NamedTempFile)>>,
    rendered_bytes: Cell<u64>,
}

impl Supplies {
    /// Hands a bundle's content on from one connection to another.
    pub fn swap(&self, other: &Self) {
        self.scopes.swap(&other.scopes);
        self.deferred.swap(&other.deferred);
        self.content.swap(&other.content);
        self.downloads.swap(&other.downloads);
    }

    /// The attachments for a call to a function on the host. A command that is a template is
    /// rendered in place.
    pub fn attach_to_call(
        &self,
        session: &Session,
        function: &str,
        call: &mut Call,
    ) -> Result<Attachments, CallError> {
        let trust = call.named.remove(TRUST_TEMPLATE);
        let signature = functions::find(function).map_or(Signature::EMPTY, |found| found.signature);
        let arguments = signature.name_all(call);
        let environment = arguments.get_str("saltenv").map(String::from);
        let environment = environment.unwrap_or_else(|| session.saltenv());
        let mut scope = Scope::new(session, function, signature, arguments, &environment);
        scope.strays.insert(TRUST_TEMPLATE, trust);
        self.render_command(session, &scope, call)?;
        Ok(self.attach(session, scope, false))
    }

    pub(super) fn render_command(
        &self,
        session: &Session,
        scope: &Scope,
        call: &mut Call,
    ) -> Result<(), CallError> {
        if let Some(parameter) = scope.signature.with_meaning(Meaning::Command).next()
            && let Some(command @ Value::Str(text)) = scope.arguments.get(parameter.name())
            && scope.template_language().is_some()
        {
            let template = scope.inline("the command", text, scope.author_of(session, command));
            let command = scope.render(session, &template, None, Some(&Late::default()));
            let command = command.map_err(CallError::failed)?;
            match call.positional.first_mut() {
                Some(first) => *first = command.into(),
                None => drop(call.named.insert(parameter.name(), command)),
            }
        }
        Ok(())
    }

    /// The attachments for a task of the host's worker, which runs the plug-in `file`.
    pub fn attach_to_task(
        &self,
        session: &Session,
        file: &str,
        arguments: Map,
    ) -> Result<Attachments, CallError> {
        let scope = Scope::new(
            session,
            file,
            Signature::EMPTY,
            arguments,
            &session.saltenv(),
        );
        let python = Some(session.grant(file)?.into());
        Ok(Attachments {
            python,
            ..self.attach(
                session,
                Scope {
                    python: Some(file.into()),
                    ..scope
                },
                false,
            )
        })
    }

    pub(super) fn attach(&self, session: &Session, scope: Scope, ahead: bool) -> Attachments {
        let on_controller =
            |name: &&String| match session.plug_in(name, session.own_callee(name).is_some()) {
                Some(found) => !found.is_on_host,
                None => functions::find(name).is_none() && session.has(name),
            };
        let names = scope.calls.iter().map(|(name, _)| name);
        let mut attachments = Attachments {
            scope: self.scopes.borrow().len(),
            environment: scope.environment.clone(),
            sources: BTreeMap::new(),
            functions: names.filter(on_controller).cloned().collect(),
            settings: Map::new(),
            python: None,
        };
        attachments
            .functions
            .extend(scope.signs.then(|| SIGN.into()));
        let scope = Arc::new(scope);
        self.scopes.borrow_mut().push(scope.clone());

        let mut is_source_found = false;
        for (url, mention) in scope.mentions() {
            let Some((path, own_environment)) = fileserver::parse_url(&url) else {
                continue;
            };
            let environment = own_environment.as_deref().unwrap_or(&scope.environment);
            let is_spare = mention.is_alternative && is_source_found;
            let mut add = |url: String, file: Arc<SourceFile>, destination| {
                let key = Attachments::key(&url);
                let attachment = if mention.is_template && !file.is_verbatim() {
                    let environment = environment.into();
                    let template = Deferred {
                        file,
                        environment,
                        url,
                        destination,
                    };
                    let render = || self.render(session, &scope, &template, None).transpose();
                    let early = (ahead && !is_spare).then(render);
                    early.flatten().map_or_else(
                        || {
                            let key = (attachments.scope, key.clone());
                            self.deferred.borrow_mut().insert(key, template.into());
                            Attachment::Late
                        },
                        |rendered| self.offer(rendered, true),
                    )
                } else {
                    self.offer(self.store_file(file), !is_spare)
                };
                attachments.sources.insert(key, attachment);
            };
            if let Some(file) = session.files().find(environment, &path) {
                add(url.clone(), file, None);
            } else if mention.is_folder
                && let Some(entries) = folder(session, environment, &path)
            {
                let folder = path.trim_end_matches('/');
                let root = scope.arguments.get_str("name").unwrap_or_default();
                for entry in entries.iter().filter(|entry| entry.kind == TreeKind::File) {
                    let below = format!("{folder}/{}", entry.path);
                    let below = below.trim_start_matches('/');
                    if let Some(file) = session.files().find(environment, below) {
                        let url = member_url(&url, &entry.path);
                        let destination = format!("{}/{}", root.trim_end_matches('/'), entry.path);
                        add(url, file, Some(destination));
                    }
                }
                // Taken for empty, it would have `clean` delete its files from the host.
                let listing = match entries
                    .iter()
                    .find(|entry| entry.kind == TreeKind::Unreadable)
                {
                    Some(entry) => {
                        Attachment::Broken(format!("cannot list salt://{folder}/{}", entry.path))
                    }
                    None => Attachment::Folder(entries),
                };
                attachments.sources.insert(Attachments::key(&url), listing);
            } else {
                continue;
            }
            is_source_found |= mention.is_alternative;
        }
        attachments
    }

    fn offer(&self, content: Result<Blob, Diagnostic>, is_likely_used: bool) -> Attachment {
        let blob = content.as_ref().ok().filter(|_| is_likely_used);
        self.candidates.borrow_mut().extend(blob);
        content.map_or_else(|why| Attachment::Broken(why.to_string()), Attachment::File)
    }

    fn store_file(&self, file: Arc<SourceFile>) -> Result<Blob, Diagnostic> {
        let blob = file
            .blob()
            .map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", file.shown), ""))?;
        self.content
            .borrow_mut()
            .insert(blob.sha256, Stored::File(file));
        Ok(blob)
    }

    fn store_text(&self, text: String, mode: u32) -> Result<Blob, Diagnostic> {
        let blob = Blob::of(text.as_bytes(), mode);
        self.rendered_bytes.update(|bytes| bytes + blob.size);
        if self.rendered_bytes.get() > MOST_RENDERED_BYTES {
            return Err(Diagnostic::new(
                "this host's templates have rendered to over 1 GiB",
                "",
            ));
        }
        let stored = Stored::Rendered(text.into_bytes().into());
        self.content.borrow_mut().insert(blob.sha256, stored);
        Ok(blob)
    }

    fn render(
        &self,
        session: &Session,
        scope: &Scope,
        template: &Deferred,
        late: Option<&Late>,
    ) -> Result<Option<Blob>, Diagnostic> {
        let Deferred {
            file,
            environment,
            url,
            destination,
        } = template;
        let renamed = destination.as_ref().map(|name| {
            let mut renamed = scope.clone();
            renamed.arguments.insert("name", name);
            renamed
        });
        let scope = renamed.as_ref().unwrap_or(scope);
        let template = Template {
            text: Text::File(file),
            saltenv: environment,
            author: Author::Tree,
        };
        let rendered = scope.render(session, &template, Some(url), late)?;
        let mode = file.blob().map_or(0o644, |blob| blob.mode);
        rendered.map(|text| self.store_text(text, mode)).transpose()
    }

    fn render_from_host(
        &self,
        session: &Session,
        scope: &Scope,
        url: &str,
        bytes: &[u8],
        late: &Late,
    ) -> Result<Option<Blob>, Diagnostic> {
        let name = http::redacted(url);
        let text = str::from_utf8(bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n');
            Diagnostic::new(format!("cannot render {name}"), "a template must be UTF-8")
                .at_line(line.count())
                .hint("convert it, or set `template: None` to take it as it is".to_owned())
        })?;
        let template = scope.inline(&name, text, scope.stranger());
        let rendered = scope.render(session, &template, Some(url), Some(late))?;
        rendered
            .map(|text| self.store_text(text, 0o644))
            .transpose()
    }

    pub fn scope(&self, at: usize) -> Option<Arc<Scope>> {
        self.scopes.borrow().get(at).cloned()
    }

    /// Renders the file of the tree that waits under `key`, if one does.
    pub fn render_deferred(
        &self,
        session: &Session,
        at: usize,
        key: String,
        late: &Late,
    ) -> Option<Result<Blob, Diagnostic>> {
        let template = self.deferred.borrow().get(&(at, key))?.clone();
        self.render(session, &*self.scope(at)?, &template, Some(late))
            .transpose()
    }

    /// As much content as may travel with the bundle, rendered templates first.
    pub(super) fn take_bundled(&self) -> Blobs {
        let mut candidates = self.candidates.take();
        let content = self.content.borrow();
        candidates.sort_by_key(|blob| matches!(content.get(&blob.sha256), Some(Stored::File(_))));
        let mut bundled = Blobs::new();
        let mut room = BUNDLED_BYTES;
        for blob in candidates {
            if blob.size <= room
                && !bundled.contains_key(&blob.sha256)
                && let Some(bytes) = self.small_content(&blob)
            {
                room -= blob.size;
                bundled.insert(blob.sha256, bytes);
            }
        }
        bundled
    }

    pub fn open(&self, blob: &Blob) -> io::Result<Box<dyn Read>> {
        match self.content.borrow().get(&blob.sha256).cloned() {
            Some(Stored::Rendered(bytes)) => Ok(Box::new(io::Cursor::new(bytes))),
            Some(Stored::File(file)) => Ok(Box::new(file.open()?)),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn small_content(&self, blob: &Blob) -> Option<ByteBuf> {
        let mut bytes = Vec::new();
        let reader = self
            .open(blob)
            .ok()
            .filter(|_| blob.size <= BUNDLED_BYTES)?;
        reader.take(blob.size).read_to_end(&mut bytes).ok()?;
        (Blob::of(&bytes, blob.mode) == *blob).then(|| bytes.into())
    }

    /// Answers a runner through `send`, or returns `None` if the request is for something that
    /// its bundle does not name. `send` returns false once the link is lost.
    pub fn serve(
        &self,
        session: Option<&Session>,
        at: usize,
        request: Request,
        send: &mut dyn FnMut(Result<Answer, CallError>) -> bool,
    ) -> Option<()> {
        let (scope, session) = (self.scope(at)?, session?);
        let content = |blob: Blob| Answer::Content(blob, self.small_content(&blob));
        let answer = match request {
            Request::Content(blobs) => {
                let is_named = |blob: &Blob| self.content.borrow().contains_key(&blob.sha256);
                blobs.iter().all(is_named).then_some(())?;
                blobs.iter().all(|blob| self.stream(blob, send));
                return Some(());
            }
            Request::Render {
                url,
                template,
                arguments,
                accumulator,
            } => {
                let late = Late {
                    arguments,
                    accumulator,
                };
                match template {
                    None => self.render_deferred(session, at, Attachments::key(&url), &late)?,
                    Some(bytes) => {
                        scope.takes_template_from_host(&url).then_some(())?;
                        let rendered = self.render_from_host(session, &scope, &url, &bytes, &late);
                        rendered.transpose()?
                    }
                }
                .map(content)
            }
            Request::Arguments {
                arguments,
                accumulator,
            } => {
                scope.has_inline_content().then_some(())?;
                let late = Late {
                    arguments,
                    accumulator,
                };
                let resolved = inline::resolve(session, &scope, Some(&late));
                resolved.map(|arguments| Answer::Value(arguments.into()))
            }
            Request::Download { url, verify_ssl } => {
                scope.mentions().contains_key(&url).then_some(())?;
                match scope
                    .barred_downloads
                    .iter()
                    .find(|(barred, _)| *barred == url)
                {
                    Some((_, refusal)) => Err(refusal.clone().into()),
                    None => self.download(&url, verify_ssl).map(content),
                }
            }
            Request::Step { .. } | Request::Push(_) => return None,
            Request::Python(ask) => {
                scope.python.as_ref()?;
                send(python::answer(session, &scope, ask).map(Answer::Value));
                return Some(());
            }
            Request::Prepare {
                function,
                is_state,
                call,
            } => {
                scope.python.as_ref()?;
                send(self.prepare(session, &scope, &function, is_state, call));
                return Some(());
            }
            Request::Call { function, call } if scope.signs && function == SIGN => {
                send(signing::answer(session, &scope.arguments, &call)?.map(Answer::Value));
                return Some(());
            }
            Request::Call { function, call } => {
                let wanted = (function, call);
                scope.calls.contains(&wanted).then_some(())?;
                let answer = session.call(&wanted.0, wanted.1);
                answer.map(Answer::Value).map_err(Diagnostic::from)
            }
        };
        send(answer.map_err(CallError::failed));
        Some(())
    }

    fn stream(&self, blob: &Blob, send: &mut dyn FnMut(Result<Answer, CallError>) -> bool) -> bool {
        let mut reader = self.open(blob);
        let mut left = blob.size;
        while left > 0 {
            let mut chunk = vec![0; left.min(CHUNK_BYTES) as usize];
            left -= chunk.len() as u64;
            reader = reader.and_then(|mut reader| reader.read_exact(&mut chunk).map(|()| reader));
            if let Err(error) = &reader {
                return send(Err(CallError::Failed(format!(
                    "cannot read the source on the controller: {error}"
                ))));
            }
            if !send(Ok(Answer::Chunk(chunk.into()))) {
                return false;
            }
        }
        true
    }

    fn download(&self, url: &str, verify_ssl: bool) -> Result<Blob, Diagnostic> {
        let key = (url.into(), verify_ssl);
        if let Some((blob, _)) = self.downloads.borrow().get(&key) {
            return Ok(*blob);
        }
        let failed = |why: &dyn std::fmt::Display| {
            Diagnostic::new(format!("the controller's download failed: {why}"), "")
        };
        let mut file = NamedTempFile::new().map_err(|error| failed(&error))?;
        http::download(url, verify_ssl, &mut file).map_err(|error| failed(&error))?;
        let blob = self.store_file(SourceFile::local(file.path()))?;
        let blob = Blob {
            mode: 0o644,
            ..blob
        };
        self.downloads.borrow_mut().insert(key, (blob, file));
        Ok(blob)
    }
}

/// A URL, and whether its server's certificate was checked.
type Download = (String, bool);

/// Never the whole tree, which is what an empty variable after `salt://` would name.
fn folder(session: &Session, environment: &str, path: &str) -> Option<Vec<TreeEntry>> {
    fileserver::normalise(path).filter(|path| !path.is_empty())?;
    session.files().tree(environment, path)
}
