//! The settings of a run: a project folder or Salt's own places, and the master file.

pub mod acl;
mod master;
pub mod ownership;
mod places;
mod revision;
pub mod sdb;
mod shared;
pub mod store;
pub mod text;
mod unhonoured;
pub mod vault;
pub mod web;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::declare::{FromValue, Pairs};
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::system::passwd::expand_home;
use crate::value::pattern::is_glob;
use crate::value::{Map, Value, yaml};

pub use places::{below_root_dir, expand_glob, shown, variable};
pub use revision::Revision;

/// The folders of each environment, in the order that they are searched.
pub type Roots = IndexMap<String, Vec<PathBuf>>;

/// The settings of one run, which are the same for every host.
///
/// [`Config::load`] fills it from the master file and the defaults, and `cli` then lays the flags
/// over it. It holds nothing about any one host, and every path in its fields is absolute. A
/// setting that only one stage reads has no field: that stage asks [`Config::setting`].
#[derive(Clone, Default)]
pub struct Config {
    pub config_dir: PathBuf,
    pub roster_file: PathBuf,
    pub roster_defaults: Map,
    /// For what can be fetched or computed again.
    pub cache_dir: PathBuf,
    /// For what cannot, such as the job history.
    pub state_dir: PathBuf,
    pub file_roots: Roots,
    pub pillar_roots: Roots,
    /// Each is a compound expression, or a list of its words or of host IDs.
    pub nodegroups: Map,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// Salt's defaults under the master file, as templates see them.
    pub opts: Map,
    /// The working folder, where it is taken for a project without being named.
    pub found_project: Option<PathBuf>,
    /// `--offline`: git remotes are not fetched, and their cached copies serve.
    pub is_offline: bool,
    /// No secret is decrypted or fetched, and tokens stand for them. Nothing may go to a host.
    pub is_keyless: bool,
    /// For the settings as they were at a git revision.
    pub revision: Option<Revision>,
    pub shared: shared::Shared,
    /// The folder that `-c` or SALT_CONFIG_DIR names.
    named_dir: Option<PathBuf>,
    /// Which of `file_roots` and `pillar_roots` the user wrote.
    named_roots: Vec<&'static str>,
    origins: master::Origins,
}

impl Config {
    pub fn load(config_dir: Option<&Path>, is_keyless: bool) -> Result<Self, Diagnostic> {
        Self::load_at(places::named_config_dir(config_dir)?, None, is_keyless)
    }

    /// The settings that the same command line would have had at a revision, or nothing if the
    /// project was not there yet. The working folder has to be in the revision's copy.
    pub fn of_revision(revision: Revision) -> Result<Option<Self>, Diagnostic> {
        let working = revision.working.clone();
        let named_dir = working.named_dir.as_ref().map(|dir| revision.place(dir));
        if named_dir.as_ref().is_some_and(|dir| !dir.is_dir())
            || (working.found_project.is_some() && places::project().is_none())
        {
            return Ok(None);
        }
        Ok(Some(Self {
            cache_dir: working.cache_dir.clone(),
            state_dir: working.state_dir.clone(),
            is_offline: working.is_offline,
            shared: working.shared.clone(),
            ..Self::load_at(named_dir, Some(revision), working.is_keyless)?
        }))
    }

    fn load_at(
        named_dir: Option<PathBuf>,
        revision: Option<Revision>,
        is_keyless: bool,
    ) -> Result<Self, Diagnostic> {
        let place = |path| revision::place(revision.as_ref(), path);
        let named_file = places::variable("SALT_MASTER_CONFIG").map(place);
        if let Some(missing) = named_file.as_ref().filter(|file| !file.exists()) {
            let cause = format!("{} does not exist", missing.display());
            return Err(Diagnostic::new("cannot use SALT_MASTER_CONFIG", cause));
        }
        let found_project = places::project().filter(|_| named_dir.is_none());
        let machines_dir = &*place(places::SALT_CONFIG_DIR.into());
        let config_dir = named_dir.clone().or(found_project.clone());
        let mut config_dir = config_dir.unwrap_or(machines_dir.into());
        let is_unasked = found_project.is_some() && named_file.is_none();
        let master_file = named_file.unwrap_or(config_dir.join("master"));
        let mut master_file = place(places::absolute(&master_file));
        let (mut settings, mut origins) =
            master::load(&master_file, is_unasked, revision.as_ref())?;

        // A project with no tree of its own uses the machine's, so it needs /etc/salt/master too.
        // Its own settings win over those.
        if is_unasked && !places::has_own_tree(&config_dir) && !names_a_tree(&settings) {
            if settings.is_empty() {
                (config_dir, master_file) = (machines_dir.into(), machines_dir.join("master"));
            }
            let (mut all, mut all_origins) = machines_settings(machines_dir, revision.as_ref())?;
            all.extend(settings);
            all_origins.extend(origins);
            (settings, origins) = (all, all_origins);
        }
        unhonoured::check(&settings, &origins)?;

        let mut config = Self {
            config_dir,
            found_project,
            opts: with_defaults(settings),
            origins,
            named_dir,
            is_keyless,
            revision,
            ..Self::default()
        };
        sdb::resolve_settings(&mut config)?;
        config.read_typed_settings()?;
        config.publish(&master_file);
        Ok(config)
    }

    /// A setting in the type that its reader needs. One that may be absent is an `Option`.
    pub fn setting<T: FromValue>(&self, name: &str) -> Result<T, Diagnostic> {
        let value = self.opts.get(name).cloned().unwrap_or_default();
        let unset = value.is_null().then(T::from_null).flatten();
        let typed = unset.map_or_else(|| T::from_value(value), Ok);
        typed.map_err(|problem| self.complaint(name, format!("it {problem}")))
    }

    /// Whether the folders of `file_roots` or `pillar_roots` are the user's choice, not the default.
    pub fn names_roots(&self, name: &str) -> bool {
        self.named_roots.contains(&name)
    }

    /// An error about a setting, with the file and line where it was written.
    pub fn complaint(&self, name: &str, cause: impl Display) -> Diagnostic {
        self.origins.complaint(name, cause)
    }

    /// A path from a setting. A relative one starts at the working folder, as in Salt, unless it
    /// exists only beside the master file.
    pub fn resolve(&self, path: &str) -> PathBuf {
        let here = self.place(places::absolute(&expand_home(path)));
        let beside_master = self.place(places::absolute(&self.config_dir.join(expand_home(path))));
        let exists = |path: &Path| path.exists() || !places::expand_glob(path).is_empty();
        match !exists(&here) && exists(&beside_master) {
            true => beside_master,
            false => here,
        }
    }

    fn place(&self, path: PathBuf) -> PathBuf {
        revision::place(self.revision.as_ref(), path)
    }

    fn read_typed_settings(&mut self) -> Result<(), Diagnostic> {
        let (states, pillar) = places::default_roots(&self.config_dir);
        self.file_roots = self.roots("file_roots", states)?;
        self.pillar_roots = self.roots("pillar_roots", pillar)?;
        self.roster_file = match self.setting::<Option<String>>("roster_file")? {
            Some(path) => self.resolve(&path),
            None => self
                .found_project
                .as_ref()
                .unwrap_or(&self.config_dir)
                .join("roster"),
        };
        self.roster_defaults = self.setting("roster_defaults")?;
        self.nodegroups = self.setting::<Pairs>("nodegroups")?.0;
        self.saltenv = self
            .setting::<Option<_>>("saltenv")?
            .or(self.setting("environment")?);
        self.pillarenv = self.setting("pillarenv")?;

        (self.cache_dir, self.state_dir) = match self.setting::<Option<String>>("cachedir")? {
            // A folder of our own, since a Salt master may be using the same `cachedir`.
            Some(path) => {
                let folder = places::below_root_dir(&self.setting::<String>("root_dir")?, &path);
                (folder.join("salina"), folder.join("salina/state"))
            }
            None => (
                places::xdg_folder("XDG_CACHE_HOME", ".cache")?,
                places::xdg_folder("XDG_STATE_HOME", ".local/state")?,
            ),
        };
        Ok(())
    }

    fn roots(&mut self, name: &'static str, default: Vec<PathBuf>) -> Result<Roots, Diagnostic> {
        let Some(environments) = self.setting::<Option<Map>>(name)? else {
            for folder in &default {
                if folder.parent() == self.found_project.as_deref() {
                    ownership::check(folder, "-c .")?;
                }
            }
            let default = default.into_iter().map(|folder| self.place(folder));
            return Ok(Roots::from([("base".into(), default.collect())]));
        };
        self.named_roots.push(name);
        let expand = |written: &String| {
            let folder = self.resolve(written);
            if !is_glob(written) {
                return vec![folder];
            }
            let mut found = places::expand_glob(&folder);
            found.retain(|path| path.is_dir());
            // A folder of formulas may be empty. Any other pattern stays, to be found missing.
            let may_be_empty = name == "file_roots" && places::starts_in_a_folder(&folder);
            found.extend((found.is_empty() && !may_be_empty).then_some(folder));
            found
        };
        let mut roots = Roots::new();
        for (environment, folders) in environments {
            let folders = Vec::<String>::from_value(folders.as_items().iter().collect());
            let folders = folders
                .map_err(|problem| self.complaint(name, format!("`{environment}` {problem}")))?;
            roots.insert(
                environment.to_string(),
                folders.iter().flat_map(expand).collect(),
            );
        }
        Ok(roots)
    }

    /// Copies the typed fields back into `opts`, where templates read them.
    fn publish(&mut self, master_file: &Path) {
        self.opts
            .entry("cachedir")
            .or_insert(self.cache_dir.as_path().into());
        self.opts.extend(map! {
            "conf_file" => master_file,
            "config_dir" => self.config_dir.as_path(),
            "file_roots" => roots_as_map(&self.file_roots),
            "pillar_roots" => roots_as_map(&self.pillar_roots),
            "nodegroups" => self.nodegroups.clone(),
            "saltenv" => self.saltenv.clone(),
            "__cli" => "salt-ssh",
        });
        // Formulas tell that they run under salt-ssh by this pair of values.
        let master_opts = self.opts.clone();
        self.opts
            .extend(map! {"__cli" => "salt-call", "__master_opts__" => master_opts});
    }
}

/// Whether the settings say where the states are, so that the default tree is not used.
fn names_a_tree(settings: &Map) -> bool {
    let backends = settings.get("fileserver_backend").map(Value::as_items);
    settings.is_set("file_roots")
        || backends.is_some_and(|all| !all.iter().any(|name| name == "roots"))
}

/// What /etc/salt/master says, but for its roster: a project has its own.
fn machines_settings(
    folder: &Path,
    revision: Option<&Revision>,
) -> Result<(Map, master::Origins), Diagnostic> {
    let loaded = master::load(&folder.join("master"), false, revision);
    let note = "it holds for a project with no `states` of its own; `-c .` leaves it out";
    let (mut settings, origins) = loaded.map_err(|fault| fault.note(note))?;
    settings.retain(|name, _| name != "roster" && name != "roster_file" && name != "roster_dir");
    Ok((settings, origins))
}

pub fn roots_as_map(roots: &Roots) -> Map {
    let as_list = |folders: &[PathBuf]| folders.iter().map(PathBuf::as_path).collect::<Value>();
    roots
        .iter()
        .map(|(name, folders)| (name, as_list(folders)))
        .collect()
}

fn with_defaults(settings: Map) -> Map {
    let defaults = yaml::load(include_str!("defaults.yaml")).ok();
    let mut opts = defaults
        .and_then(|all| Map::from_value(all).ok())
        .unwrap_or_default();
    for (name, value) in settings {
        // A name left with no value, its block commented out, keeps its default.
        if !value.is_null() || !opts.contains_key(&name) {
            opts.insert(name, value);
        }
    }
    opts
}
