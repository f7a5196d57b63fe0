//! The settings of a run: a project folder or Salt's own places, and the master file.

mod master;
mod places;
pub mod store;
pub mod text;
mod unhonoured;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::diagnostic::Diagnostic;
use crate::map;
use crate::system::passwd::expand_home;
use crate::value::arguments::{FromValue, Pairs};
use crate::value::pattern::is_glob;
use crate::value::{Map, Value, yaml};

pub use places::{below_root_dir, expand_glob, shown};

/// The folders of each environment, in the order that they are searched.
pub type Roots = IndexMap<String, Vec<PathBuf>>;

/// Every path in it is absolute.
#[derive(Clone, Debug, Default)]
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
    origins: master::Origins,
}

impl Config {
    pub fn load(config_dir: Option<&Path>) -> Result<Self, Diagnostic> {
        let config_dir = places::config_dir(config_dir)?;
        let master_file = places::variable("SALT_MASTER_CONFIG");
        if let Some(missing) = master_file.as_ref().filter(|file| !file.exists()) {
            let cause = format!("{} does not exist", missing.display());
            return Err(Diagnostic::new("cannot use SALT_MASTER_CONFIG", cause));
        }
        let master_file = places::absolute(&master_file.unwrap_or(config_dir.join("master")));
        let (settings, origins) = master::load(&master_file)?;
        for (name, reason) in unhonoured::find(&settings) {
            log::warn!("{}", origins.complaint(name, reason));
        }

        let mut config = Self {
            config_dir,
            opts: with_defaults(settings),
            origins,
            ..Self::default()
        };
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

    /// An error about a setting, with the file and line where it was written.
    pub fn complaint(&self, name: &str, cause: impl Display) -> Diagnostic {
        self.origins.complaint(name, cause)
    }

    /// A path from a setting. A relative one starts at the working folder, as in Salt, unless it
    /// exists only beside the master file.
    pub fn resolve(&self, path: &str) -> PathBuf {
        let here = places::absolute(&expand_home(path));
        let beside_master = places::absolute(&self.config_dir.join(expand_home(path)));
        let exists = |path: &Path| path.exists() || !places::expand_glob(path).is_empty();
        match !exists(&here) && exists(&beside_master) {
            true => beside_master,
            false => here,
        }
    }

    fn read_typed_settings(&mut self) -> Result<(), Diagnostic> {
        let (states, pillar) = places::default_roots(&self.config_dir);
        self.file_roots = self.roots("file_roots", states)?;
        self.pillar_roots = self.roots("pillar_roots", pillar)?;
        self.roster_file = match self.setting::<Option<String>>("roster_file")? {
            Some(path) => self.resolve(&path),
            None => self.config_dir.join("roster"),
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

    fn roots(&self, name: &str, default: Vec<PathBuf>) -> Result<Roots, Diagnostic> {
        let Some(environments) = self.setting::<Option<Map>>(name)? else {
            return Ok(Roots::from([("base".into(), default)]));
        };
        let expand = |folder: &String| match is_glob(folder) {
            true => places::expand_glob(&self.resolve(folder)),
            false => vec![self.resolve(folder)],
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

    /// Puts what was worked out here where templates look for it.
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
