//! A host's pillar: the tree of SLS files, external sources, and what the command line adds.

mod cache;
mod draft;
mod external;
mod settings;
mod trail;
mod tree;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use crate::config::{Config, Roots, roots_as_map};
use crate::diagnostic::Diagnostic;
use crate::fileserver::{ANY_ENVIRONMENT, FileServer, folders_of};
use crate::render::{Facts, LocalWorker, Outside, Renderer, Session, Stage, gpg, sops};
use crate::value::suggest::did_you_mean;
use crate::value::traverse::traverse;
use crate::value::{Map, Value};
use crate::{map, secrets, top};
use cache::Cache;
use draft::Recorder;
use settings::Settings;
use trail::Trail;

pub use cache::{clear as clear_cache, clear_matching as clear_cache_matching};
pub use draft::Draft;
pub use external::git_remotes;

/// What one call asks of the pillar.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub pillarenv: Option<String>,
    /// `pillar=` on the command line.
    pub overrides: Map,
    /// The grains are not fresh from the host, so the cache is neither read nor filled.
    pub is_offline: bool,
}

impl Request {
    pub fn offline() -> Self {
        Self {
            is_offline: true,
            ..Self::default()
        }
    }
}

/// One for a whole run.
pub struct Pillars {
    config: Arc<Config>,
    renderer: Arc<Renderer>,
    pub files: Arc<FileServer>,
    settings: Settings,
    sources: Vec<external::Entry>,
    cache: Option<Cache>,
    /// Globs for the keys whose values are masked.
    pub secret_keys: Vec<String>,
}

#[derive(Debug)]
struct Environment {
    /// The one environment to read. Without it, all of them are merged.
    pillarenv: Option<String>,
    saltenv: Option<String>,
}

impl Environment {
    /// What `__env__` stands for.
    fn name(&self) -> &str {
        self.pillarenv
            .as_deref()
            .or(self.saltenv.as_deref())
            .unwrap_or("base")
    }
}

/// What one source gives one host.
#[derive(Default)]
struct Layer {
    data: Map,
    /// It may hold something decrypted, and must not reach the disk.
    is_secret: bool,
    /// The pillar so far, if the source has changed that in place.
    rewritten: Option<Map>,
}

/// One host's pillar in the making.
struct Compilation<'a> {
    pillars: &'a Pillars,
    cache: Option<&'a Cache>,
    /// Its pillar is what the sources so far have given.
    facts: Facts,
    environment: Environment,
    outside: Rc<dyn Outside>,
    worker: Rc<LocalWorker>,
    /// What an earlier compilation's sources gave, by key, which this one need not read again.
    reusable: &'a HashMap<String, Map>,
    settled: HashMap<String, Map>,
    uncached: Vec<(String, Map)>,
    grains_read: BTreeSet<String>,
    has_found_environment: Cell<bool>,
    holds_secrets: bool,
    errors: Vec<Diagnostic>,
    trail: Option<&'a Trail<'a>>,
}

impl Pillars {
    pub fn new(config: Arc<Config>, renderer: Arc<Renderer>) -> Result<Self, Diagnostic> {
        Ok(Self {
            files: Arc::new(FileServer::pillar(&config)?),
            settings: Settings::read(&config)?,
            sources: external::sources(&config, &renderer.plugins)?,
            cache: Cache::new(&config)?,
            secret_keys: secrets::key_patterns(config.setting("secret_keys")?),
            config,
            renderer,
        })
    }

    /// The pillar of the host that `facts` describes, or all that is wrong with it. This is for the
    /// controller's own use: what goes to a host is a [`Draft`] first, whose claims are vetted.
    pub fn compile(
        &self,
        facts: Facts,
        request: &Request,
        outside: Rc<dyn Outside>,
    ) -> Result<Map, Vec<Diagnostic>> {
        Ok(self.draft_whole(facts, request, outside)?.pillar)
    }

    pub fn draft_whole<'a>(
        &'a self,
        facts: Facts,
        request: &'a Request,
        outside: Rc<dyn Outside>,
    ) -> Result<Draft<'a>, Vec<Diagnostic>> {
        match self.draft(
            facts,
            request,
            Recorder::over(outside),
            &HashMap::new(),
            None,
        ) {
            (draft, errors) if errors.is_empty() => Ok(draft),
            (_, errors) => Err(errors),
        }
    }

    /// The value at an `a:b` path, and all that set it.
    pub fn explain(
        &self,
        facts: Facts,
        request: &Request,
        outside: Rc<dyn Outside>,
        key: &str,
    ) -> Result<Map, Vec<Diagnostic>> {
        let trail = Trail {
            path: key.split(':').collect(),
            strategy: self.settings.merging.strategy,
            secret_keys: &self.secret_keys,
            entries: RefCell::default(),
        };
        let outside = Recorder::over(outside);
        let (draft, errors) = self.draft(facts, request, outside, &HashMap::new(), Some(&trail));
        if !errors.is_empty() {
            return Err(errors);
        }
        trail.note(
            &request.overrides,
            |_| map! {"source" => "`pillar=` on the command line"},
        );
        let (pillar, entries) = (Value::from(draft.pillar), trail.entries.take());
        let value = traverse(&pillar, key, ":");
        if value.is_none() && entries.is_empty() {
            let (above, last) = key.rsplit_once(':').unwrap_or(("", key));
            let holder = traverse(&pillar, above, ":").unwrap_or(&pillar).as_map();
            let keys = holder.into_iter().flat_map(|map| map.keys());
            let fault = Diagnostic::new(format!("the pillar has no key `{key}`"), "");
            return Err(fault
                .hint(did_you_mean(last, keys.map(Value::to_string)))
                .into());
        }
        let mut explanation = Map::from_iter(value.map(|value| ("value", value)));
        explanation.insert("set_by", entries);
        Ok(explanation)
    }

    /// The SLS names that the top files under `pillar_roots` give a host, by environment.
    pub fn show_top(
        &self,
        mut facts: Facts,
        request: &Request,
        outside: Rc<dyn Outside>,
    ) -> Result<Map, Vec<Diagnostic>> {
        let environment = self.environment(&facts, request);
        self.publish(&environment, &mut facts);
        let session = self.session(&self.files, facts, outside);
        tree::show_top(&session, &self.settings, &environment)
    }

    fn publish(&self, environment: &Environment, facts: &mut Facts) {
        facts.opts.extend(map! {
            "pillarenv" => environment.pillarenv.clone(),
            "pillar_roots" => roots_as_map(&self.roots_in(environment)),
        });
    }

    fn draft<'a>(
        &'a self,
        mut facts: Facts,
        request: &'a Request,
        outside: Rc<Recorder>,
        reusable: &HashMap<String, Map>,
        trail: Option<&Trail>,
    ) -> (Draft<'a>, Vec<Diagnostic>) {
        let given = facts.clone();
        // Forget the grains read so far: only those that this pillar reads count as its claims.
        facts.host_text.take_grains_read();
        let environment = self.environment(&facts, request);
        facts.pillar = Map::new();
        self.publish(&environment, &mut facts);
        let mut compilation = Compilation {
            pillars: self,
            // A layer may depend on this one call's overrides, which may be secrets too.
            cache: self
                .cache
                .as_ref()
                .filter(|_| !request.is_offline && !facts.is_trial && request.overrides.is_empty())
                .filter(|_| trail.is_none() && !self.config.is_keyless),
            trail,
            facts,
            environment,
            outside: outside.clone(),
            worker: Rc::default(),
            reusable,
            settled: HashMap::new(),
            uncached: Vec::new(),
            grains_read: BTreeSet::new(),
            has_found_environment: Cell::new(false),
            holds_secrets: false,
            errors: Vec::new(),
        };
        if self.settings.external_first {
            compilation.add_external(&request.overrides);
            compilation.add_tree();
        } else {
            compilation.add_tree();
            compilation.add_external(&request.overrides);
        }
        let mut errors = std::mem::take(&mut compilation.errors);
        if errors.is_empty() {
            errors.extend(compilation.missing_input());
        }
        let mut pillar = compilation.facts.pillar;
        errors.extend(self.finish(&mut pillar, &given, request).err());
        let draft = Draft {
            pillars: self,
            request,
            facts: given,
            outside,
            settled: compilation.settled,
            uncached: compilation.uncached,
            pillar,
            grains_read: compilation.grains_read,
        };
        (draft, errors)
    }

    fn environment(&self, facts: &Facts, request: &Request) -> Environment {
        let saltenv = facts
            .opts
            .get_str("saltenv")
            .map(Into::into)
            .or(self.config.saltenv.clone());
        let implied = saltenv
            .clone()
            .filter(|_| self.settings.pillarenv_from_saltenv);
        let pillarenv = request
            .pillarenv
            .clone()
            .or(implied)
            .or(self.config.pillarenv.clone());
        Environment { pillarenv, saltenv }
    }

    /// `pillar_roots`, with `__env__` replaced by what it stands for.
    fn roots_in(&self, environment: &Environment) -> Roots {
        let mut roots = self.config.pillar_roots.clone();
        let name = environment.name();
        if roots.shift_remove(ANY_ENVIRONMENT).is_some() {
            roots.insert(name.into(), folders_of(&self.config.pillar_roots, name));
        }
        roots
    }

    fn finish(&self, pillar: &mut Map, facts: &Facts, request: &Request) -> Result<(), Diagnostic> {
        if self.settings.shows_master_opts {
            let master = self.config.opts.get("__master_opts__");
            pillar.insert("master", master.cloned());
        }
        *pillar = (self.settings.merging).apply(std::mem::take(pillar), request.overrides.clone());
        for path in &self.settings.encrypted_paths {
            if let Some(value) = reach(pillar, path) {
                let headline = format!("cannot decrypt the pillar key `{}`", path.join(":"));
                gpg::decrypt(&self.config, &facts.host_text, value)
                    .map_err(|cause| Diagnostic::new(headline, cause))?;
            }
        }
        if !facts.is_trial {
            secrets::remember_under_keys(pillar, &self.secret_keys);
        }
        (pillar.iter()).try_for_each(|(key, value)| sops::refuse_in_pillar(key, value))
    }

    /// The top files under `pillar_roots`, as they render for one host.
    pub fn top_files(&self, facts: Facts, outside: Rc<dyn Outside>) -> Vec<Arc<top::TopFile>> {
        let session = self.session(&self.files, facts, outside);
        top::load_all(&session, &self.settings.top_file)
    }

    fn session(&self, files: &Arc<FileServer>, facts: Facts, outside: Rc<dyn Outside>) -> Session {
        let renderer = self.renderer.clone();
        Session::new(renderer, files.clone(), Stage::Pillar, facts, outside)
    }
}

fn reach<'a>(map: &'a mut Map, path: &[String]) -> Option<&'a mut Value> {
    let (first, rest) = path.split_first()?;
    rest.iter()
        .try_fold(map.get_mut(first)?, |value, key| match value {
            Value::Map(inner) => inner.get_mut(key),
            _ => None,
        })
}

impl Compilation<'_> {
    fn add_tree(&mut self) {
        self.add("tree", true, |this| {
            this.read_tree(&this.pillars.files, &this.environment)
        });
    }

    /// External sources see the overrides, which are laid on again at the end.
    fn add_external(&mut self, overrides: &Map) {
        let Pillars {
            sources, settings, ..
        } = self.pillars;
        self.facts.pillar = settings
            .merging
            .apply(std::mem::take(&mut self.facts.pillar), overrides.clone());
        for (index, entry) in sources.iter().enumerate() {
            let source = entry.source(&self.pillars.renderer.plugins);
            self.add(
                &format!("external {index}"),
                source.depends_on_grains(),
                |this| {
                    let layer = source.read(this)?;
                    if let Some(trail) = this.trail.filter(|_| !source.leaves_own_trail()) {
                        let source = format!("ext_pillar {}", entry.name());
                        trail.note(&layer.data, |_| map! {"source" => source});
                    }
                    Ok(layer)
                },
            );
        }
    }

    fn add(
        &mut self,
        source: &str,
        depends_on_grains: bool,
        read: impl FnOnce(&Self) -> Result<Layer, Vec<Diagnostic>>,
    ) {
        let key = format!("{source} in {:?}", self.environment);
        let cached = || self.cache?.load(&self.facts.id, &key);
        let mut is_whole = true;
        let data = match self.reusable.get(&key).cloned().or_else(cached) {
            Some(data) => {
                self.has_found_environment.set(true);
                data
            }
            None => match read(self) {
                Ok(Layer {
                    data,
                    is_secret,
                    rewritten,
                }) => {
                    if let Some(pillar) = rewritten {
                        (self.facts.pillar, is_whole) = (pillar, false);
                    }
                    self.holds_secrets |= is_secret;
                    if self.cache.is_some() && !is_secret && !self.holds_host_code(&data) {
                        self.uncached.push((key.clone(), data.clone()));
                    }
                    data
                }
                Err(errors) => return self.errors.extend(errors),
            },
        };
        self.grains_read
            .extend(self.facts.host_text.take_grains_read());
        if is_whole && (self.grains_read.is_empty() || !depends_on_grains) {
            self.settled.insert(key, data.clone());
        }
        let merging = self.pillars.settings.merging;
        self.facts.pillar = merging.apply(std::mem::take(&mut self.facts.pillar), data);
    }

    /// Whether a host wrote text in `data` that could be evaluated. That must not be cached: the
    /// cache does not record who wrote a text, so it would come back trusted like the tree's.
    fn holds_host_code(&self, data: &Map) -> bool {
        let is_code = |text: &str| {
            text.contains(['{', '%']) || text.contains("slot") || text.contains("sdb:")
        };
        (self.facts.host_text)
            .wrote(&data.clone().into(), is_code)
            .is_some()
    }

    /// The error for a pillar that is empty because its files are missing.
    fn missing_input(&self) -> Option<Diagnostic> {
        let Pillars {
            files,
            settings,
            sources,
            ..
        } = self.pillars;
        let name = self.environment.name();
        if self.environment.pillarenv.is_some() && !self.has_found_environment.get() {
            let cause = "neither `pillar_roots` nor a git pillar has it";
            let fault = Diagnostic::new(format!("cannot use the pillarenv `{name}`"), cause);
            return Some(fault.hint(did_you_mean(name, files.environments())));
        }
        let read = match &self.environment.pillarenv {
            Some(only) => vec![only.clone()],
            None => [name.to_owned()]
                .into_iter()
                .chain(files.environments())
                .collect(),
        };
        let top_file = settings.top_file.trim_start_matches("salt://");
        let has_top_file = read.iter().any(|name| files.find(name, top_file).is_some());
        let is_unreached =
            sources.is_empty() && !has_top_file && !files.list_states(name).is_empty();
        is_unreached.then(|| {
            let headline = format!("the pillar has SLS files and no {top_file}");
            let hint = "an empty top file says that no host gets any of them";
            Diagnostic::new(headline, files.describe_roots(name)).hint(hint.to_owned())
        })
    }

    fn session(&self, files: &Arc<FileServer>, facts: Facts) -> Session {
        let session = self.pillars.session(files, facts, self.outside.clone());
        session.share_worker(&self.worker);
        session
    }

    /// What a session rendered. Templates see the pillar so far, and may copy its secrets.
    fn rendered(&self, session: &Session, data: Map) -> Layer {
        // The settings may hold what `sdb://` gave.
        let has_copied = self.cache.is_some() && secrets::holds_given(&data);
        let is_secret = self.holds_secrets || session.has_decrypted() || has_copied;
        Layer {
            data,
            is_secret,
            rewritten: None,
        }
    }

    fn read_tree(
        &self,
        files: &Arc<FileServer>,
        environment: &Environment,
    ) -> Result<Layer, Vec<Diagnostic>> {
        let session = self.session(files, self.facts.clone());
        if files.has_environment(environment.name()) {
            self.has_found_environment.set(true);
        }
        match tree::compile(&session, &self.pillars.settings, environment, self.trail) {
            (data, errors) if errors.is_empty() || self.facts.is_trial => {
                Ok(self.rendered(&session, data))
            }
            (_, errors) => Err(errors),
        }
    }
}
