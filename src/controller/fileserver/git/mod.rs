//! gitfs: the branches and tags of git repositories as environments, through the user's own git.

mod access;
mod command;
mod fetch;
pub mod history;
mod mirror;
mod remote;

use indexmap::IndexMap;

use super::Root;
use super::backend::Backend;
use crate::config::Config;
use crate::declare::{FromValue, Pairs};
use crate::diagnostic::Diagnostic;
use crate::value::Value;
use crate::value::pattern::is_listed_as;
use remote::Placement;

pub use fetch::{commits_served, fetch_ahead};
pub use remote::{Options, Remote, Role};

/// One entry of `gitfs_remotes`.
pub struct Gitfs {
    pub remote: Remote,
    /// The environments that `saltenv` or `gitfs_saltenv` describes.
    mapped: IndexMap<String, Mapping>,
    /// Whether a branch or tag is the environment of its own name.
    names_environments: bool,
    whitelist: Vec<String>,
    blacklist: Vec<String>,
    top_file: String,
    merges_whole_tops: bool,
}

struct Mapping {
    git_ref: Option<String>,
    placement: Placement,
}

impl Gitfs {
    pub fn all(config: &Config) -> Result<Vec<Self>, Diagnostic> {
        let entries: Vec<Value> = config.setting("gitfs_remotes")?;
        let each = entries
            .iter()
            .map(|entry| Self::new(&Options::parse(entry, Role::States, config)?));
        each.collect()
    }

    fn new(options: &Options) -> Result<Self, Diagnostic> {
        let remote = Remote::new(&options.id, options)?;
        let mut mapped = IndexMap::new();
        let shared: Pairs = options.config.setting("gitfs_saltenv")?;
        for (saltenv, settings) in shared
            .0
            .into_iter()
            .chain(options.get::<Pairs>("saltenv")?.0)
        {
            let mapping = mapped
                .entry(saltenv.to_string())
                .or_insert_with(|| Mapping {
                    git_ref: None,
                    placement: remote.placement.clone(),
                });
            let malformed =
                |problem| options.complaint(format!("the saltenv `{saltenv}` {problem}"));
            for (name, value) in Pairs::from_value(settings).map_err(malformed)?.0 {
                let value = value.to_string();
                match name.to_string().as_str() {
                    "ref" => mapping.git_ref = Some(value),
                    "root" => mapping.placement.root = remote::folder(&value, options)?,
                    "mountpoint" => mapping.placement.mountpoint = remote::folder(&value, options)?,
                    other => {
                        return Err(malformed(format!(
                            "takes ref, root and mountpoint, not `{other}`"
                        )));
                    }
                }
            }
        }
        // The second name of each is the one from before Salt 2018.3.
        let list = |name, old_name| {
            Ok::<_, Diagnostic>(
                [options.get::<Vec<String>>(name)?, options.get(old_name)?].concat(),
            )
        };
        Ok(Self {
            remote,
            mapped,
            names_environments: !options.get::<bool>("disable_saltenv_mapping")?,
            whitelist: list("saltenv_whitelist", "env_whitelist")?,
            blacklist: list("saltenv_blacklist", "env_blacklist")?,
            top_file: options.config.setting("state_top")?,
            merges_whole_tops: options.config.opts.get_str("top_file_merging_strategy")
                == Some("merge_all"),
        })
    }

    fn exposes(&self, saltenv: &str) -> bool {
        let fits = |entry: &String| is_listed_as(entry, saltenv);
        (self.whitelist.is_empty() || self.whitelist.iter().any(fits))
            && !self.blacklist.iter().any(fits)
    }

    /// Whether a ref's top file may assign states. A copy of base's, the usual case, does not.
    fn may_assign_states(&self, saltenv: &str) -> bool {
        let (mirror, placement) = (&self.remote.mirror, &self.remote.placement);
        let path = format!("{}/{}", placement.root, self.top_file);
        let top = mirror.cached_file(saltenv, path.trim_start_matches('/'));
        let clues = [saltenv, "{{", "{%", "include"];
        let has_clue = |top: &[u8]| {
            clues
                .iter()
                .any(|clue| memchr::memmem::find(top, clue.as_bytes()).is_some())
        };
        top.is_some_and(|top| self.merges_whole_tops || has_clue(&top))
    }

    fn ref_of<'a>(&'a self, saltenv: &'a str) -> Option<&'a str> {
        let mapped = self
            .mapped
            .get(saltenv)
            .and_then(|mapping| mapping.git_ref.as_deref());
        let implied = match saltenv {
            "base" => Some(self.remote.base.as_str()),
            _ => self.names_environments.then_some(saltenv),
        };
        self.remote.all_saltenvs.as_deref().or(mapped).or(implied)
    }
}

impl Backend for Gitfs {
    fn environments(&self) -> Vec<String> {
        let (mirror, ref_types) = (&self.remote.mirror, &self.remote.ref_types);
        self.remote.start_fetching();
        // A remote that cannot be read is kept in view, so that using it gives the error.
        let has = |name: &str| mirror.resolve(name, ref_types) != Ok(None);
        let is_mapped = |name: &str| {
            name == self.remote.base
                || self
                    .mapped
                    .values()
                    .any(|mapping| mapping.git_ref.as_deref() == Some(name))
        };
        let described = ["base"]
            .into_iter()
            .chain(self.mapped.keys().map(String::as_str));
        let described = described.filter(|saltenv| self.ref_of(saltenv).is_some_and(has));
        let named = mirror.names(ref_types).unwrap_or_default().into_iter();
        let named = named.filter(|name| self.names_environments && !is_mapped(name));
        // With the remote down, a branch that adds nothing must not stop a run from a pinned base.
        let named = named.filter(|name| !mirror.is_down() || self.may_assign_states(name));
        described
            .chain(named)
            .filter(|saltenv| self.exposes(saltenv))
            .map(Into::into)
            .collect()
    }

    fn roots(&self, saltenv: &str) -> Result<Vec<Root>, Diagnostic> {
        let Some(name) = self.ref_of(saltenv).filter(|_| self.exposes(saltenv)) else {
            return Ok(Vec::new());
        };
        let mapping = self.mapped.get(saltenv);
        let placement = mapping.map_or(&self.remote.placement, |mapping| &mapping.placement);
        if saltenv == "base" || mapping.is_some_and(|mapping| mapping.git_ref.is_some()) {
            return Ok(vec![self.remote.required_root_at(name, placement)?]);
        }
        Ok(Vec::from_iter(self.remote.root_at(name, placement)?))
    }
}
