//! One host's view of the renderer.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::error::{Error, Result};
use super::object::{Args, Deferred, Dict, Object, Origin};
use super::pipeline::Job;
use super::syntax::Source;
use super::{Facts, Outside, Renderer, Stage, Template, Text, functions, limits};
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::fileserver::{FileServer, SourceFile};
use crate::matcher::{Known, Subject};
use crate::value::arguments::Call;
use crate::value::{Map, Value, yaml};

/// Renders for one host, on one thread, whose stack must have room for deep recursion.
///
/// Pillar, grains and opts are converted once. As in Salt, what one template changes in them is
/// seen by the next.
#[derive(Clone)]
pub struct Session(Rc<Shared>);

struct Shared {
    renderer: Arc<Renderer>,
    files: Arc<FileServer>,
    stage: Stage,
    id: String,
    outside: Rc<dyn Outside>,
    grains: RefCell<Rc<Dict>>,
    pillar: RefCell<Rc<Dict>>,
    opts: Rc<Dict>,
    has_decrypted: Cell<bool>,
    /// Messages from `log.*` that wait until a render ahead is known to count.
    held_messages: RefCell<Vec<(log::Level, String)>>,
}

impl Session {
    pub fn new(
        renderer: Arc<Renderer>,
        files: Arc<FileServer>,
        stage: Stage,
        facts: Facts,
        outside: Rc<dyn Outside>,
    ) -> Self {
        let mut opts = renderer.config.opts.clone();
        opts.insert("id", &facts.id);
        opts.extend(facts.opts);
        let session = Self(Rc::new(Shared {
            renderer,
            files,
            stage,
            id: facts.id,
            outside,
            grains: RefCell::new(lasting(&facts.grains)),
            pillar: RefCell::new(lasting(&facts.pillar)),
            opts: lasting(&opts),
            has_decrypted: Cell::new(false),
            held_messages: RefCell::default(),
        }));
        session.defer_grains(facts.deferred_grains);
        session
    }

    /// Runs the pipeline that the file's first line names. `sls` is empty for a top file.
    pub fn render_sls(
        &self,
        file: &SourceFile,
        saltenv: &str,
        sls: &str,
        variables: &Map,
    ) -> Result<yaml::Document, Diagnostic> {
        let job = Job {
            sls: Some(sls),
            ..Job::new(self, saltenv, variables).for_file(file)
        };
        let document = job.render_document(source_of(file)?);
        document.map_err(|error| error.into_diagnostic(&file.shown))
    }

    pub fn render_template(
        &self,
        template: &Template,
        variables: &Map,
    ) -> Result<String, Diagnostic> {
        let job = Job::new(self, template.saltenv, variables);
        let (job, source, has_mark) = match template.text {
            Text::File(file) => (job.for_file(file), source_of(file)?, file.has_utf8_mark()),
            Text::Inline { name, text } => (job, Source::new(name, text), false),
        };
        let name = source.name.clone();
        let text = job
            .jinja(source)
            .map_err(|error| error.into_diagnostic(&name))?;
        Ok(if has_mark {
            format!("\u{feff}{text}")
        } else {
            text
        })
    }

    /// `None`, with no side effect, if the template needs anything that a state could change, or
    /// would itself change something.
    pub fn render_ahead(
        &self,
        template: &Template,
        variables: &Map,
    ) -> Option<Result<String, Diagnostic>> {
        let rendered = limits::ahead(|| self.render_template(template, variables));
        let messages = self.0.held_messages.take();
        for (level, message) in messages.into_iter().filter(|_| rendered.is_some()) {
            self.log(level, message);
        }
        rendered
    }

    pub fn has(&self, function: &str) -> bool {
        functions::find(function).is_some() || self.0.outside.has(function)
    }

    /// Calls a data function, or else [`Outside`].
    pub fn call(&self, function: &str, call: Call) -> Result<Value, String> {
        let Some(own) = functions::find(function) else {
            return self.0.outside.call(self, function, call);
        };
        let answer = limits::descend().and_then(|_level| (own.run)(self, call.into())?.to_value());
        answer.map_err(Error::into_message)
    }

    pub fn pillar(&self) -> Map {
        plain(&self.pillar_dict())
    }

    pub fn set_grains(&self, grains: Map) {
        let mut deferred = self.0.grains.replace(lasting(&grains)).deferred_keys();
        deferred.retain(|key| !grains.contains_key(key));
        self.defer_grains(deferred);
    }

    pub fn set_pillar(&self, pillar: Map) {
        self.0.pillar.replace(lasting(&pillar));
    }

    pub fn files(&self) -> &Arc<FileServer> {
        &self.0.files
    }

    pub fn config(&self) -> &Config {
        &self.0.renderer.config
    }

    /// The environment of the run, for a call that names none.
    pub fn saltenv(&self) -> String {
        let named = self.setting("saltenv");
        named.as_str().unwrap_or("base").into()
    }

    /// What templates see as `opts.test`.
    pub fn is_test(&self) -> bool {
        self.setting("test")
            .to_value()
            .is_ok_and(|test| test.is_truthy())
    }

    /// Whether any text has passed through gpg, and so must not be cached.
    pub fn has_decrypted(&self) -> bool {
        self.0.has_decrypted.get()
    }

    pub(super) fn note_decryption(&self) {
        self.0.has_decrypted.set(true);
    }

    pub(super) fn renderer(&self) -> &Renderer {
        &self.0.renderer
    }

    pub(super) fn stage(&self) -> Stage {
        self.0.stage
    }

    pub(super) fn grain_dict(&self) -> Rc<Dict> {
        self.0.grains.borrow().clone()
    }

    pub(super) fn pillar_dict(&self) -> Rc<Dict> {
        self.0.pillar.borrow().clone()
    }

    pub(super) fn opts_dict(&self) -> Rc<Dict> {
        self.0.opts.clone()
    }

    /// An entry of `opts`, or `None`.
    pub(super) fn setting(&self, name: &str) -> Object {
        self.0.opts.field(name).ok().flatten().unwrap_or_default()
    }

    pub(super) fn log(&self, level: log::Level, message: String) {
        if limits::is_ahead() {
            self.0.held_messages.borrow_mut().push((level, message));
        } else {
            log::log!(level, "{}: {message}", self.0.id);
        }
    }

    /// [`Self::call`] from a template, where data functions share their arguments with the caller.
    pub(super) fn invoke(&self, function: &str, args: Args) -> Result<Object> {
        if let Some(own) = functions::find(function) {
            return (own.run)(self, args);
        }
        if !self.0.outside.is_pure(function) {
            limits::require_turn()?;
        }
        let answer = self.0.outside.call(self, function, args.to_call()?);
        answer.map(Object::from).map_err(Error::new)
    }

    fn defer_grains(&self, keys: Vec<String>) {
        if keys.is_empty() {
            return;
        }
        let outside = self.0.outside.clone();
        let fetch = Box::new(move || {
            limits::require_turn()?;
            outside
                .deferred_grains()
                .map_err(|why| Error::new(why).discreet(true))
        });
        self.grain_dict().defer(Deferred { keys, fetch });
    }
}

impl Subject for Session {
    fn id(&self) -> String {
        self.0.id.clone()
    }

    fn grain(&self, top_key: &str) -> Known {
        known(self.grain_dict(), top_key)
    }

    fn pillar(&self, top_key: &str) -> Known {
        known(self.pillar_dict(), top_key)
    }
}

fn known(all: Rc<Dict>, top_key: &str) -> Known {
    let found = match top_key {
        "*" => Ok(Some(Object::Dict(all))),
        key => all.field(key),
    };
    match found.and_then(|found| found.as_ref().map(Object::to_value).transpose()) {
        Ok(Some(value)) => Known::Is(value),
        Ok(None) => Known::Absent,
        Err(_) => Known::Unknown,
    }
}

fn source_of(file: &SourceFile) -> Result<Source, Diagnostic> {
    Ok(Source::new(&file.shown, file.text()?))
}

fn lasting(map: &Map) -> Rc<Dict> {
    Rc::new(Dict::from_map(map, Origin::Session))
}

/// Leaves out an entry in which a template has put something that is not data, such as a macro.
fn plain(dict: &Dict) -> Map {
    let entries = dict.known_entries().into_iter();
    let data = |(key, value): (Object, Object)| key.to_value().ok().zip(value.to_value().ok());
    let mut map: Map = entries.filter_map(data).collect();
    map.set_ordered(dict.ordered);
    map
}
