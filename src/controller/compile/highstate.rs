//! Rendering SLS files, with all that they include, into one highstate.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::declaration::{Declaration, INCLUDED_FROM, Origin, Sls, head};
use super::exclude::Excluded;
use super::search::Hints;
use super::{Result, extend, unless_faulty};
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::render::Session;
use crate::value::yaml::Document;
use crate::value::{Map, Value};

const GIVEN: &str = "the states on the command line";
const FIRST_ORDER: i64 = 10_000;
const DEEPEST_INCLUDE: usize = 1_000;

#[derive(Default)]
pub struct Highstate {
    pub(super) declarations: IndexMap<String, Declaration>,
    pub(super) extensions: Vec<(String, Declaration)>,
    pub(super) exclusions: Vec<Value>,
    /// Every SLS that was rendered, the empty ones too.
    pub(super) rendered: HashSet<String>,
}

impl Highstate {
    /// `wanted` has the SLS names or globs of each environment.
    pub fn render(session: &Session, wanted: &IndexMap<String, Vec<String>>) -> Result<Self> {
        let (highstate, faults) = Self::render_partly(session, wanted);
        unless_faulty(highstate, faults)
    }

    /// The files that render, and the faults of those that do not.
    pub fn render_partly(
        session: &Session,
        wanted: &IndexMap<String, Vec<String>>,
    ) -> (Self, Vec<Diagnostic>) {
        let mut renderer = Renderer::new(session);
        for (environment, patterns) in wanted {
            for pattern in patterns {
                for name in session.files().expand_sls(environment, pattern) {
                    renderer.render(environment, &name, None);
                }
            }
        }
        renderer.finish()
    }

    /// From what an SLS file would render to.
    pub fn of_data(session: &Session, data: Map, environment: &str) -> Result<Self> {
        let document = Document {
            value: data.into(),
            key_lines: Default::default(),
        };
        Self::of_document(session, document, environment)
    }

    /// From the text of an SLS file that is in no tree.
    pub fn of_template(session: &Session, text: &str, environment: &str) -> Result<Self> {
        let document = session.render_sls_text(GIVEN, text, environment)?;
        Self::of_document(session, document, environment)
    }

    fn of_document(session: &Session, document: Document, environment: &str) -> Result<Self> {
        let mut renderer = Renderer::new(session);
        renderer.read(&Sls::unnamed(environment, GIVEN), document, false)?;
        let (highstate, faults) = renderer.finish();
        unless_faulty(highstate, faults)
    }

    /// A highstate of one state, as the command line gives it.
    pub fn single(id: &str, body: Value, environment: &str) -> Result<Self> {
        let sls = Sls::unnamed(environment, "the state on the command line");
        let declaration = Declaration::parse(id, body, Origin { sls, line: None });
        Ok(Self {
            declarations: [(id.into(), declaration?)].into(),
            ..Self::default()
        })
    }

    /// Acts on `extend`, `use`, the `_in` requisites and `exclude`, to which it adds `exclusions`.
    pub fn resolve(self, exclusions: &[Value]) -> Result<Self> {
        let (highstate, faults) = self.settle(exclusions, true);
        unless_faulty(highstate, faults)
    }

    /// The same as far as that goes, with the faults. Unless it `is_whole`, some files did not render,
    /// and what a state names may be in one of those.
    pub fn settle(mut self, exclusions: &[Value], is_whole: bool) -> (Self, Vec<Diagnostic>) {
        self.exclusions.extend_from_slice(exclusions);
        let excluded = Excluded::by(std::mem::take(&mut self.exclusions), &self);
        let mut faults = extend::apply_extensions(&mut self, &excluded);
        faults.retain(|_| is_whole);
        let of_extensions = faults.len();
        let declarations = self.declarations.iter();
        faults.extend(declarations.flat_map(|(id, declaration)| declaration.verify(id)));
        if faults.len() == of_extensions {
            let is_whole = is_whole && faults.is_empty();
            faults.extend(extend::apply_inverse_requisites(
                &mut self, &excluded, is_whole,
            ));
        }
        (self.declarations).retain(|id, declaration| !excluded.has(id, &declaration.origin));
        (self, faults)
    }

    pub fn to_value(&self) -> Value {
        let declarations = self.declarations.iter();
        let mut shown: Map = declarations.map(|(id, d)| (id, d.to_map())).collect();
        if !self.extensions.is_empty() {
            let each = |(id, body): &(String, Declaration)| {
                let mut body = body.to_map();
                body.remove(INCLUDED_FROM);
                map! {id => body}
            };
            shown.insert(
                "__extend__",
                Value::from_iter(self.extensions.iter().map(each)),
            );
        }
        if !self.exclusions.is_empty() {
            shown.insert("__exclude__", self.exclusions.clone());
        }
        shown.into()
    }
}

struct Renderer<'a> {
    session: &'a Session,
    /// A file's own states come before those that it includes.
    highstate: Highstate,
    /// Environment and name.
    seen: HashSet<(String, String)>,
    next_order: i64,
    depth: usize,
    /// By environment.
    hints: HashMap<String, Hints>,
    faults: Vec<Diagnostic>,
}

impl<'a> Renderer<'a> {
    fn new(session: &'a Session) -> Self {
        Self {
            session,
            highstate: Highstate::default(),
            hints: HashMap::new(),
            seen: HashSet::new(),
            next_order: FIRST_ORDER,
            depth: 0,
            faults: Vec::new(),
        }
    }

    fn finish(mut self) -> (Highstate, Vec<Diagnostic>) {
        self.highstate.rendered = self.seen.into_iter().map(|(_, name)| name).collect();
        (self.highstate, self.faults)
    }

    /// Adds nothing for an SLS that has been rendered before, which is how include cycles end.
    fn render(&mut self, environment: &str, name: &str, includer: Option<&Origin>) {
        if !self.seen.insert((environment.into(), name.into())) {
            return;
        }
        self.depth += 1;
        let rendered = self.render_new(environment, name, includer);
        self.depth -= 1;
        self.faults.extend(rendered.err());
    }

    fn render_new(
        &mut self,
        environment: &str,
        name: &str,
        includer: Option<&Origin>,
    ) -> std::result::Result<(), Diagnostic> {
        let Some(file) = self.session.files().find_sls(environment, name) else {
            return Err(self.missing(environment, name, includer));
        };
        let sls = Rc::new(Sls {
            name: name.into(),
            environment: environment.into(),
            file: file.shown.clone(),
            includer: includer.map(|origin| origin.sls.clone()),
        });
        let document = self
            .session
            .render_sls(&file, environment, name, &Map::new())?;
        self.read(&sls, document, file.path.ends_with("/init.sls"))
    }

    fn read(
        &mut self,
        sls: &Rc<Sls>,
        document: Document,
        is_init: bool,
    ) -> std::result::Result<(), Diagnostic> {
        let origin = |key: &str| Origin {
            sls: sls.clone(),
            line: document.key_lines.get(key).copied(),
        };
        let mut entries = match document.value {
            Value::Map(entries) => entries,
            empty if !empty.is_truthy() => Map::new(),
            other => {
                let cause = format!("it renders to {}, not a mapping of IDs", other.kind());
                return Err(origin("").fault(cause));
            }
        };

        let includes = self.list(&mut entries, "include", &origin("include"));
        let exclusions = self.list(&mut entries, "exclude", &origin("exclude"));
        self.highstate.exclusions.extend(exclusions);
        match entries.remove("extend") {
            None => {}
            Some(Value::Map(extended)) => {
                let extensions = self.declare(extended, |_| origin("extend"));
                self.highstate.extensions.extend(extensions);
            }
            Some(other) => {
                let cause = format!("`extend` takes a mapping of IDs, not {}", other.kind());
                self.faults.push(origin("extend").fault(cause));
            }
        }
        let first = self.highstate.declarations.len();
        for (id, declaration) in self.declare(entries, origin) {
            self.add(id, declaration);
        }
        let own = first..self.highstate.declarations.len();

        for include in includes {
            if let Err(fault) = self.include(&include, &origin("include"), is_init) {
                self.faults.push(fault);
            }
        }
        // Salt numbers what a file includes before the file's own states.
        if self.session.config().opts.get("state_auto_order") != Some(&Value::Bool(false)) {
            let declarations = self.highstate.declarations[own].values_mut();
            for arguments in declarations.flat_map(|own| own.states.values_mut()) {
                if !arguments
                    .iter()
                    .filter_map(head)
                    .any(|(key, _)| key == "order")
                {
                    arguments.push(map! {"order" => self.next_order}.into());
                    self.next_order += 1;
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, id: String, declaration: Declaration) {
        match self.highstate.declarations.entry(id) {
            Entry::Vacant(place) => drop(place.insert(declaration)),
            Entry::Occupied(first) => {
                let (id, sls) = (first.key(), &first.get().origin.sls);
                let (file, environment, name) = (&sls.file, &sls.environment, &sls.name);
                let cause = format!("the ID `{id}` is also in {file} ({environment}:{name})");
                let hint = "IDs are unique in a whole run: rename one, or use `extend`";
                (self.faults).push(declaration.origin.fault(cause).hint(hint.to_owned()));
            }
        }
    }

    fn list(&mut self, entries: &mut Map, key: &str, origin: &Origin) -> Vec<Value> {
        match entries.remove(key) {
            Some(Value::List(members)) => return members,
            None => {}
            Some(other) => {
                let cause = format!("`{key}` takes a list, not {}", other.kind());
                self.faults.push(origin.fault(cause));
            }
        }
        Vec::new()
    }

    fn declare(
        &mut self,
        entries: Map,
        origin: impl Fn(&str) -> Origin,
    ) -> Vec<(String, Declaration)> {
        let mut declarations = Vec::new();
        for (id, body) in entries {
            let name = id.to_string();
            let origin = origin(&name);
            let declared = match &id {
                Value::Str(id) if id.starts_with("__") => continue,
                Value::Str(id) => Declaration::parse(id, body, origin),
                other => {
                    let fault = origin.fault(format!("the ID `{id}` is {}", other.kind()));
                    Err(fault.hint("put it in quotes".to_owned()))
                }
            };
            match declared {
                Ok(declaration) => declarations.push((name, declaration)),
                Err(fault) => self.faults.push(fault),
            }
        }
        declarations
    }

    fn include(
        &mut self,
        include: &Value,
        origin: &Origin,
        is_init: bool,
    ) -> std::result::Result<(), Diagnostic> {
        let (environment, pattern) = match (include, head(include)) {
            (Value::Str(pattern), _) => (&*origin.sls.environment, pattern),
            (_, Some((environment, Value::Str(pattern)))) => (environment, pattern),
            _ => {
                let cause = format!("`include` takes `NAME` or `ENVIRONMENT: NAME`, not {include}");
                return Err(origin.fault(cause));
            }
        };
        if self.depth >= DEEPEST_INCLUDE {
            return Err(origin.fault(format!("includes nest over {DEEPEST_INCLUDE} deep")));
        }
        let Some(pattern) = absolute_name(pattern, &origin.sls.name, is_init) else {
            return Err(origin.fault(format!("`{pattern}` leads out of the state tree")));
        };
        for name in self.session.files().expand_sls(environment, &pattern) {
            self.render(environment, &name, Some(origin));
        }
        Ok(())
    }

    fn missing(&mut self, environment: &str, name: &str, includer: Option<&Origin>) -> Diagnostic {
        let files = self.session.files();
        let environments = files.environments();
        let known = files.list_states(environment);
        let (cause, hint) = if !files.has_environment(environment) {
            let cause = format!("there is no environment `{environment}` to hold `{name}`");
            (
                cause,
                Some(format!("there are: {}", environments.join(", "))),
            )
        } else {
            let cause = format!("No matching sls found for '{name}' in env '{environment}'");
            let hints = self.hints.entry(environment.into()).or_default();
            let hint = hints.if_few(name, known.iter());
            (
                cause,
                hint.or_else(|| Some(files.describe_roots(environment))),
            )
        };
        match includer {
            Some(origin) => origin.fault(cause),
            None => Diagnostic::new("cannot compile the states", cause),
        }
        .hint(hint)
    }
}

/// Resolves the leading dots of an include against the SLS that holds it.
fn absolute_name(include: &str, holder: &str, is_init: bool) -> Option<String> {
    let below = include.trim_start_matches('.');
    let levels = include.len() - below.len();
    if levels == 0 {
        return Some(include.into());
    }
    let mut parts: Vec<_> = holder.split(['.', '/']).collect();
    if is_init && parts.last() != Some(&"init") {
        parts.push("init");
    }
    parts.truncate(parts.len().checked_sub(levels)?);
    parts.push(below);
    Some(parts.join("."))
}
