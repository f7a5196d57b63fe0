//! A host's pillar: the tree of SLS files, external sources, and what the command line adds.

mod cache;
mod external;
mod settings;
pub mod top;
mod tree;

use std::rc::Rc;
use std::sync::Arc;

use crate::config::{Config, Roots, roots_as_map};
use crate::diagnostic::Diagnostic;
use crate::fileserver::{ANY_ENVIRONMENT, FileServer, folders_of};
use crate::render::{Facts, Outside, Renderer, Session, Stage, gpg};
use crate::secrets;
use crate::value::{Map, Value};
use cache::Cache;
use settings::Settings;

pub use cache::{clear as clear_cache, clear_matching as clear_cache_matching};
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
    files: Arc<FileServer>,
    settings: Settings,
    sources: Vec<Box<dyn external::Source>>,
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
}

/// One host's pillar in the making.
struct Compilation<'a> {
    pillars: &'a Pillars,
    cache: Option<&'a Cache>,
    /// Its pillar is what the sources so far have given.
    facts: Facts,
    environment: Environment,
    outside: Rc<dyn Outside>,
    holds_secrets: bool,
    errors: Vec<Diagnostic>,
}

impl Pillars {
    pub fn new(config: Arc<Config>, renderer: Arc<Renderer>) -> Result<Self, Diagnostic> {
        Ok(Self {
            files: Arc::new(FileServer::pillar(&config)?),
            settings: Settings::read(&config)?,
            sources: external::sources(&config)?,
            cache: Cache::new(&config)?,
            secret_keys: secrets::key_patterns(config.setting("secret_keys")?),
            config,
            renderer,
        })
    }

    /// The pillar of the host that `facts` describes, or all that is wrong with it.
    pub fn compile(
        &self,
        mut facts: Facts,
        request: &Request,
        outside: Rc<dyn Outside>,
    ) -> Result<Map, Vec<Diagnostic>> {
        let environment = self.environment(&facts, request);
        facts.pillar = Map::new();
        facts
            .opts
            .insert("pillarenv", environment.pillarenv.clone());
        facts
            .opts
            .insert("pillar_roots", roots_as_map(&self.roots_in(&environment)));
        let mut compilation = Compilation {
            pillars: self,
            // A layer may depend on this one call's overrides, which may be secrets too.
            cache: self
                .cache
                .as_ref()
                .filter(|_| !request.is_offline && request.overrides.is_empty()),
            facts,
            environment,
            outside,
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
        if !compilation.errors.is_empty() {
            return Err(compilation.errors);
        }
        self.finish(compilation.facts.pillar, request)
            .map_err(|error| vec![error])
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
        if let Some(name) = &pillarenv
            && !self.files.has_environment(name)
            && external::git_remotes(&self.config).is_ok_and(|remotes| remotes.is_empty())
        {
            log::warn!("no pillar file is read: `pillar_roots` has no environment `{name}`");
        }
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

    fn finish(&self, mut pillar: Map, request: &Request) -> Result<Map, Diagnostic> {
        if self.settings.shows_master_opts {
            let master = self.config.opts.get("__master_opts__");
            pillar.insert("master", master.cloned());
        }
        let mut pillar = self
            .settings
            .merging
            .apply(pillar, request.overrides.clone());
        for path in &self.settings.encrypted_paths {
            if let Some(value) = reach(&mut pillar, path) {
                let headline = format!("cannot decrypt the pillar key `{}`", path.join(":"));
                gpg::decrypt(&self.config, value)
                    .map_err(|cause| Diagnostic::new(headline, cause))?;
            }
        }
        secrets::remember_under_keys(&pillar, &self.secret_keys);
        Ok(pillar)
    }

    /// The top files under `pillar_roots`, as they render for one host.
    pub fn top_files(&self, facts: Facts, outside: Rc<dyn Outside>) -> Vec<top::TopFile> {
        let session = Session::new(
            self.renderer.clone(),
            self.files.clone(),
            Stage::Pillar,
            facts,
            outside,
        );
        top::load_all(&session, &self.settings.top_file)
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
        self.add("tree", |this| {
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
        for (index, source) in sources.iter().enumerate() {
            self.add(&format!("external {index}"), |this| source.read(this));
        }
    }

    fn add(&mut self, source: &str, read: impl FnOnce(&Self) -> Result<Layer, Vec<Diagnostic>>) {
        let (cache, settings) = (self.cache, &self.pillars.settings);
        let key = format!("{source} in {:?}", self.environment);
        let cached = cache
            .as_ref()
            .and_then(|cache| cache.load(&self.facts.id, &key));
        let data = match cached {
            Some(data) => data,
            None => match read(self) {
                Ok(Layer { data, is_secret }) => {
                    self.holds_secrets |= is_secret;
                    if let Some(cache) = cache.as_ref().filter(|_| !is_secret) {
                        cache.store(&self.facts.id, &key, &data);
                    }
                    data
                }
                Err(errors) => return self.errors.extend(errors),
            },
        };
        self.facts.pillar = settings
            .merging
            .apply(std::mem::take(&mut self.facts.pillar), data);
    }

    fn session(&self, files: &Arc<FileServer>, facts: Facts) -> Session {
        let (renderer, outside) = (Arc::clone(&self.pillars.renderer), Rc::clone(&self.outside));
        Session::new(renderer, Arc::clone(files), Stage::Pillar, facts, outside)
    }

    /// What a session rendered. Templates see the pillar so far, and may copy its secrets.
    fn rendered(&self, session: &Session, data: Map) -> Layer {
        let is_secret = self.holds_secrets || session.has_decrypted();
        Layer { data, is_secret }
    }

    fn read_tree(
        &self,
        files: &Arc<FileServer>,
        environment: &Environment,
    ) -> Result<Layer, Vec<Diagnostic>> {
        let session = self.session(files, self.facts.clone());
        let data = tree::compile(&session, &self.pillars.settings, environment)?;
        Ok(self.rendered(&session, data))
    }
}
