//! One host's view of the renderer.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::error::{Error, Result};
use super::host_text::Fill;
use super::object::{Args, Deferred, Dict, Object, Origin};
use super::pipeline::Job;
use super::syntax::Source;
use super::{Author, Callee, Facts, HostText, Outside, Renderer, Sees, Stage, Template, Text};
use super::{Outline, PythonOutside, Reading, chance, confinement, limits, python};
use crate::config::{Config, sdb};
use crate::declare::{Call, Signature};
use crate::diagnostic::Diagnostic;
use crate::fileserver::{FileServer, SourceFile};
use crate::matcher::{Known, Subject};
use crate::protocol::CallError;
use crate::protocol::python::Caller;
use crate::secrets::tokens;
use crate::value::text::MARK;
use crate::value::{Map, Value, yaml};

/// Renders for one host, on one thread, whose stack must have room for deep recursion.
///
/// Pillar, grains and opts are converted once. As in Salt, what one template changes in them is
/// seen by the next.
#[derive(Clone)]
pub struct Session(Rc<Shared>);

/// What a session hands on unchanged to one for another author.
#[derive(Clone)]
struct Base {
    renderer: Arc<Renderer>,
    files: Arc<FileServer>,
    stage: Stage,
    outside: Rc<dyn Outside>,
}

struct Shared {
    base: Base,
    id: String,
    grains: RefCell<Rc<Dict>>,
    pillar: RefCell<Rc<Dict>>,
    opts: Rc<Dict>,
    host_text: Arc<HostText>,
    is_trial: bool,
    author: Author,
    /// No two sessions of a run have the same.
    number: u32,
    python: python::State,
    /// By SLS name: its file, and what that rendered to if it did.
    outlines: RefCell<HashMap<String, (String, Option<Outline>)>>,
    has_decrypted: Cell<bool>,
    has_asked_vault: Cell<bool>,
    /// Whether the render in progress went on without an answer that it asked for.
    has_guessed: Cell<bool>,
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
        if matches!(stage, Stage::States) {
            // States use it as a path on the host. The master file's stays in `__master_opts__`.
            opts.insert("cachedir", "/var/cache/salt/minion");
        }
        opts.extend(facts.opts);
        let base = Base {
            renderer,
            files,
            stage,
            outside,
        };
        Self::over(base, Facts { opts, ..facts }, Author::Tree)
    }

    /// `facts` holds all of the settings.
    fn over(base: Base, facts: Facts, author: Author) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let session = Self(Rc::new(Shared {
            base,
            id: facts.id,
            grains: RefCell::default(),
            pillar: RefCell::new(lasting(&facts.pillar)),
            opts: lasting(&facts.opts),
            host_text: facts.host_text,
            is_trial: facts.is_trial,
            author,
            number: COUNT.fetch_add(1, Ordering::Relaxed),
            python: python::State::default(),
            outlines: RefCell::default(),
            has_decrypted: Cell::new(false),
            has_asked_vault: Cell::new(false),
            has_guessed: Cell::new(false),
            held_messages: RefCell::default(),
        }));
        session.install_grains(facts.grains, facts.deferred_grains);
        session
    }

    /// The session for a template by `author`. A stranger's works on copies, so that it cannot
    /// change what the tree's templates see.
    pub(super) fn for_author(&self, author: Author) -> Self {
        if author == Author::Tree {
            return self.clone();
        }
        self.copy_for(author, self.harmless_settings())
    }

    /// What answers a host's Python: its own pillar and settings, and no credential.
    pub fn for_host(&self) -> Self {
        self.copy_for(Author::TrustedStranger, self.settings_for_host())
    }

    pub(super) fn settings_for_host(&self) -> Map {
        let mut opts = self
            .python_outside()
            .map(|outside| outside.minion_opts())
            .unwrap_or_default();
        opts.extend(self.harmless_settings());
        opts
    }

    fn harmless_settings(&self) -> Map {
        let mut opts = self.plain_opts();
        opts.retain(|name, _| confinement::SETTINGS.iter().any(|shown| name == *shown));
        opts
    }

    fn copy_for(&self, author: Author, opts: Map) -> Self {
        let mut pillar = if author == Author::Stranger {
            Map::new()
        } else {
            self.pillar()
        };
        if self.config().opts.is_set("pillar_opts") {
            pillar.remove("master");
        }
        let facts = Facts {
            id: self.0.id.clone(),
            grains: plain(&self.grain_dict()),
            deferred_grains: self.grain_dict().deferred_keys(),
            pillar,
            opts,
            host_text: self.0.host_text.clone(),
            is_trial: self.0.is_trial,
        };
        Self::over(self.0.base.clone(), facts, author)
    }

    /// Runs the pipeline that the file's first line names. `sls` is empty for a top file.
    pub fn render_sls(
        &self,
        file: &SourceFile,
        saltenv: &str,
        sls: &str,
        variables: &Map,
    ) -> Result<yaml::Document, Diagnostic> {
        let rendered = self.render_outlined(file, saltenv, sls, variables);
        let outline = rendered.as_ref().ok().map(|(_, outline)| outline.clone());
        (self.0.outlines.borrow_mut()).insert(sls.into(), (file.shown.clone(), outline));
        Ok(rendered?.0)
    }

    /// The file of an SLS that [`Self::render_sls`] has rendered, and its outline.
    pub fn outline_of(&self, sls: &str) -> Option<(String, Outline)> {
        let (file, outline) = self.0.outlines.borrow().get(sls)?.clone();
        Some((file, outline?))
    }

    /// The SLS files that it could not render.
    pub fn failed_sls(&self) -> HashSet<String> {
        let outlines = self.0.outlines.borrow();
        let failed = outlines
            .iter()
            .filter(|(_, (_, outline))| outline.is_none());
        failed.map(|(sls, _)| sls.clone()).collect()
    }

    /// As [`Self::render_sls`], with what tells the lines of the keys below the top level.
    pub fn render_outlined(
        &self,
        file: &SourceFile,
        saltenv: &str,
        sls: &str,
        variables: &Map,
    ) -> Result<(yaml::Document, Outline), Diagnostic> {
        let (mut document, outline) = self.read(file, saltenv, sls, variables)?.into_parts();
        if self.stage() == Stage::Roster {
            let resolved = sdb::resolve_roster(self.config(), &mut document.value);
            resolved.map_err(|fault| fault.note(format!("it stands in {}", file.shown)))?;
        }
        Ok((document, outline))
    }

    /// The same without a copy, for a file that is only looked at.
    pub fn read(
        &self,
        file: &SourceFile,
        saltenv: &str,
        sls: &str,
        variables: &Map,
    ) -> Result<Arc<Reading>, Diagnostic> {
        let job = Job {
            sls: Some(sls),
            ..Job::new(self, saltenv, variables).for_file(file)
        };
        let source = source_of(file)?;
        self.rendering(&file.shown, || job.read_document(source))
    }

    /// As [`Self::render_sls`], for a text that the user gave in place of a file.
    pub fn render_sls_text(
        &self,
        name: &str,
        text: &str,
        saltenv: &str,
    ) -> Result<yaml::Document, Diagnostic> {
        let job = Job {
            sls: Some(""),
            ..Job::new(self, saltenv, &Map::new())
        };
        let reading = self.rendering(name, || job.read_document(Source::new(name, text)))?;
        Ok(reading.into_parts().0)
    }

    pub fn render_template(
        &self,
        template: &Template,
        variables: &Map,
    ) -> Result<String, Diagnostic> {
        self.render_in("jinja", template, variables)
    }

    /// Any language but Jinja is Python's.
    pub fn render_in(
        &self,
        language: &str,
        template: &Template,
        variables: &Map,
    ) -> Result<String, Diagnostic> {
        let session = self.for_author(template.author);
        let job = Job::new(&session, template.saltenv, variables);
        let (job, source, has_mark) = match template.text {
            Text::File(file) => (job.for_file(file), source_of(file)?, file.has_utf8_mark()),
            Text::Inline { name, text } => (job, Source::new(name, text), false),
        };
        let name = source.name.clone();
        let text = session.rendering(&name, || match language {
            "jinja" => job.jinja(source),
            other => job.python_template(other, &source),
        })?;
        Ok(if has_mark {
            [MARK, &text].concat()
        } else {
            text
        })
    }

    fn rendering<T>(
        &self,
        name: &str,
        render: impl FnOnce() -> Result<T>,
    ) -> Result<T, Diagnostic> {
        self.0.has_guessed.set(false);
        let rendered = match self.config().is_keyless {
            true => chance::repeatably(render),
            false => render(),
        };
        let excuse = |error: Error| match error {
            _ if error.is_missing_data() && self.has_sealed_pillar() => error.for_want_of_secret(),
            _ if self.0.has_guessed.get() => error.after_guess(),
            _ => error,
        };
        rendered.map_err(|error| excuse(error).into_diagnostic(name))
    }

    /// Whether a source that was not read may have added any key to the pillar.
    pub fn has_sealed_pillar(&self) -> bool {
        self.config().is_keyless && self.pillar_dict().sealed_key().is_some()
    }

    /// Says that a function gave a stand-in for its answer, so a later error may be none.
    pub fn note_guess(&self) {
        self.0.has_guessed.set(true);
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

    /// Whether salina has the function, or a plug-in may.
    pub fn has(&self, function: &str) -> bool {
        self.own_callee(function).is_some() || self.plug_in(function, false).is_some()
    }

    /// The same for sure, which may take loading the plug-in.
    pub(super) fn offers(&self, function: &str) -> Result<bool, CallError> {
        if self.own_callee(function).is_some() {
            return Ok(true);
        }
        let found = self.plug_in(function, false);
        found.map_or(Ok(false), |found| self.plug_in_offers(&found, function))
    }

    pub fn own_callee(&self, function: &str) -> Option<Callee> {
        self.0.base.outside.resolve(function)
    }

    pub fn own_signature(&self, function: &str) -> Option<&'static Signature> {
        self.python_outside()?.signature(function)
    }

    pub(super) fn python_outside(&self) -> Option<&dyn PythonOutside> {
        self.0.base.outside.python()
    }

    pub(super) fn python(&self) -> &python::State {
        &self.0.python
    }

    /// Changes whenever the pillar or the grains may have.
    pub(super) fn epoch(&self) -> u64 {
        u64::from(self.0.number) << 32 | u64::from(limits::edits())
    }

    pub(super) fn suggest(&self, function: &str) -> Option<String> {
        self.0.base.outside.suggest(function)
    }

    pub fn call(&self, function: &str, call: Call) -> Result<Value, CallError> {
        match self.plug_in(function, self.own_callee(function).is_some()) {
            Some(found) => Ok(self
                .call_plug_in(&found, function, call, Caller::Plain)?
                .value),
            None => self.call_own(function, call),
        }
    }

    /// salina's function, even where the tree has one of that name.
    pub fn call_own(&self, function: &str, call: Call) -> Result<Value, CallError> {
        let Some(Callee::Data(own)) = self.0.base.outside.resolve(function) else {
            return self.0.base.outside.call(self, function, call);
        };
        let answer = limits::descend().and_then(|_level| (own.run)(self, call.into())?.to_value());
        Ok(answer?)
    }

    pub fn pillar(&self) -> Map {
        plain(&self.pillar_dict())
    }

    pub fn set_grains(&self, grains: Map) {
        let mut deferred = self.grain_dict().deferred_keys();
        deferred.retain(|key| !grains.contains_key(key));
        self.install_grains(grains, deferred);
    }

    pub fn set_pillar(&self, pillar: Map) {
        limits::note_edit();
        self.0.pillar.replace(lasting(&pillar));
    }

    pub fn files(&self) -> &Arc<FileServer> {
        &self.0.base.files
    }

    pub fn config(&self) -> &Config {
        &self.0.base.renderer.config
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

    /// Whether it has decrypted or fetched a secret, so that what it gave must not be cached.
    pub fn has_decrypted(&self) -> bool {
        self.0.has_decrypted.get()
    }

    pub fn has_asked_vault(&self) -> bool {
        self.0.has_asked_vault.get()
    }

    pub(super) fn note_vault(&self) {
        self.0.has_asked_vault.set(true);
    }

    pub fn host_text(&self) -> &Arc<HostText> {
        &self.0.host_text
    }

    /// What a host's text may stand for in the YAML that this session reads.
    pub(super) fn fill(&self) -> Fill {
        match self.0.base.stage {
            Stage::Pillar => Fill::Scalar,
            Stage::Roster | Stage::States => Fill::Node,
        }
    }

    pub(super) fn is_trial(&self) -> bool {
        self.0.is_trial
    }

    pub(super) fn is_confined(&self) -> bool {
        self.0.author == Author::Stranger
    }

    /// Whether what it renders comes from a host or the web.
    pub(super) fn is_foreign(&self) -> bool {
        self.0.author != Author::Tree
    }

    pub(super) fn note_decryption(&self) {
        self.0.has_decrypted.set(true);
    }

    pub(super) fn renderer(&self) -> &Renderer {
        &self.0.base.renderer
    }

    pub fn stage(&self) -> Stage {
        self.0.base.stage
    }

    pub(super) fn grain_dict(&self) -> Rc<Dict> {
        self.0.grains.borrow().clone()
    }

    pub(super) fn pillar_dict(&self) -> Rc<Dict> {
        self.0.pillar.borrow().clone()
    }

    /// The settings without `grains`, since reading all of those can take a round trip.
    pub(super) fn plain_opts(&self) -> Map {
        let entries = self.0.opts.known_entries().into_iter();
        let settings = entries.filter(|(name, _)| name.as_str() != Some("grains"));
        plain(&Dict::of(settings).unwrap_or_default())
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
        } else if !self.0.is_trial {
            log::log!(level, "{}: {message}", self.0.id);
        }
    }

    /// [`Self::call`] from a template, where data functions share their arguments with the caller.
    pub(super) fn invoke(&self, function: &str, args: Args) -> Result<Object> {
        let own = self.own_callee(function);
        if let Some(found) = self.plug_in(function, own.is_some()) {
            return limits::aside(|| self.invoke_plug_in(&found, function, args));
        }
        let (may_run_ahead, asks_host) = match own {
            Some(Callee::Data(own)) if own.sees == Sees::Grains || !self.is_confined() => {
                return self.traced(function, None, args, |args| (own.run)(self, args));
            }
            _ if self.is_confined() => return confinement::refuse("this function"),
            Some(Callee::Outside {
                may_run_ahead,
                asks_host,
            }) => (may_run_ahead, asks_host),
            _ => return Err(CallError::Unknown(function.into()).into()),
        };
        if !may_run_ahead {
            limits::require_turn()?;
        }
        let call = args.to_call()?;
        let answer = limits::aside(|| self.0.base.outside.call(self, function, call))?;
        if asks_host {
            let origin = format!("the answer of `{function}`");
            self.0.host_text.note(&answer, &origin);
        }
        Ok(answer.into())
    }

    /// Runs a filter, method or function, and follows the host's text into what it gives.
    pub(super) fn traced(
        &self,
        operation: &str,
        subject: Option<&Object>,
        args: Args,
        run: impl FnOnce(Args) -> Result<Object>,
    ) -> Result<Object> {
        if let Some(text) = subject.or(args.positional.first()).and_then(Object::as_str) {
            limits::costs::operation(operation, text)?;
        }
        let holds_token = |operand: &Object| operand.as_str().is_some_and(tokens::is_in);
        let has_token = self.config().is_keyless
            && subject.into_iter().chain(&args.positional).any(holds_token);
        let run = |args| match run(args) {
            Err(error) if has_token => Err(error.for_want_of_secret()),
            outcome => outcome,
        };
        if !self.0.host_text.is_tracing() {
            return run(args);
        }
        let named = args.named.iter().map(|(_, value)| value);
        let operands = subject.into_iter().chain(&args.positional).chain(named);
        let operands = Vec::from_iter(operands.cloned());
        let output = run(args)?;
        match (operation, operands.last()) {
            ("load_yaml" | "load_json" | "slsutil.deserialize", Some(text)) => {
                (self.0.host_text).check_loaded(text, &output, self.fill())?
            }
            _ => self.0.host_text.trace(operation, &operands, &output),
        }
        Ok(output)
    }

    fn install_grains(&self, grains: Map, deferred: Vec<String>) {
        limits::note_edit();
        let dict = lasting(&grains);
        if !deferred.is_empty() {
            let (outside, host_text) = (self.0.base.outside.clone(), self.0.host_text.clone());
            let keys = deferred.clone();
            let fetch = Box::new(move || {
                limits::require_turn()?;
                let fetched = outside.deferred_grains();
                let fetched = fetched.map_err(|why| Error::from(why).discreet(true))?;
                for name in &deferred {
                    host_text.note_grain(name, fetched.get(name));
                }
                Ok(fetched)
            });
            dict.defer(Deferred { keys, fetch });
        }
        let (host_text, seen) = (self.0.host_text.clone(), RefCell::new(HashSet::new()));
        dict.watch(move |name| match name {
            _ if !seen.borrow_mut().insert(name.map(String::from)) => {}
            Some(name) => host_text.note_grain(name, grains.get(name)),
            None => {
                for (name, value) in &grains {
                    host_text.note_grain(&name.to_string(), Some(value));
                }
            }
        });
        if matches!(self.0.base.stage, Stage::States) && !self.is_foreign() {
            self.0.opts.set_shared("grains", Object::Dict(dict.clone()));
        }
        self.0.grains.replace(dict);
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
    Rc::new(Dict::from_map(map, Origin::Session).without_stand_ins())
}

/// Leaves out an entry in which a template has put something that is not data, such as a macro.
fn plain(dict: &Dict) -> Map {
    let entries = dict.known_entries().into_iter();
    let data = |(key, value): (Object, Object)| key.to_value().ok().zip(value.to_value().ok());
    let mut map: Map = entries.filter_map(data).collect();
    map.set_ordered(dict.ordered);
    map
}
