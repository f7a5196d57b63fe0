//! One entry of `gitfs_remotes` or of the `git` pillar, with the settings that apply to it.

use std::sync::Arc;

use super::access::Access;
use super::fetch::Mirrors;
use super::mirror::{Mirror, RefType};
use crate::config::Config;
use crate::declare::{FromValue, Pairs};
use crate::diagnostic::Diagnostic;
use crate::fileserver::{Root, normalise};
use crate::system::http::redacted;
use crate::value::suggest::did_you_mean;
use crate::value::{Map, Value};

const OPTIONS: &[&str] = &[
    "all_saltenvs",
    "base",
    "depth",
    "disable_saltenv_mapping",
    "env",
    "fallback",
    "insecure_auth",
    "mountpoint",
    "name",
    "passphrase",
    "password",
    "privkey",
    "proxy",
    "pubkey",
    "ref_types",
    "refspecs",
    "root",
    "saltenv",
    "saltenv_blacklist",
    "saltenv_whitelist",
    "ssl_verify",
    // Accepted and not needed: every run fetches.
    "update_interval",
    "user",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    States,
    Pillar,
}

/// A remote's own options, over the master file's for all remotes of its role.
pub struct Options<'a> {
    pub config: &'a Config,
    role: Role,
    /// The entry's first line: a URL, which in the pillar may follow a branch.
    pub id: String,
    own: Map,
}

impl<'a> Options<'a> {
    pub fn parse(entry: &Value, role: Role, config: &'a Config) -> Result<Self, Diagnostic> {
        let (id, own) = match entry {
            Value::Map(map) if map.len() == 1 => map.iter().next().unwrap_or((entry, entry)),
            _ => (entry, &Value::Null),
        };
        let mut options = Self {
            config,
            role,
            id: id.as_str().unwrap_or_default().trim().into(),
            own: Map::new(),
        };
        if options.id.is_empty() {
            let cause = "each remote must be a URL, with its options in a list below it";
            return Err(config.complaint(options.setting_name(), cause));
        }
        if !own.is_null() {
            let own = Pairs::from_value(own.clone());
            options.own = own
                .map_err(|problem| options.complaint(format!("its list of options {problem}")))?
                .0;
        }
        let mut names = options.own.keys().map(Value::to_string);
        if let Some(unknown) = names.find(|name| !OPTIONS.contains(&name.as_str())) {
            let complaint = options.complaint(format!("there is no option `{unknown}`"));
            return Err(complaint.hint(did_you_mean(&unknown, OPTIONS)));
        }
        Ok(options)
    }

    fn setting_name(&self) -> &'static str {
        match self.role {
            Role::States => "gitfs_remotes",
            Role::Pillar => "ext_pillar",
        }
    }

    pub fn complaint(&self, cause: String) -> Diagnostic {
        let cause = format!("{}: {cause}", redacted(&self.id));
        self.config.complaint(self.setting_name(), cause)
    }

    pub fn get<T: FromValue>(&self, name: &str) -> Result<T, Diagnostic> {
        match self.own.get(name).filter(|value| !value.is_null()) {
            Some(value) => T::from_value(value.clone())
                .map_err(|problem| self.complaint(format!("`{name}` {problem}"))),
            None if self.role == Role::States => self.config.setting(&format!("gitfs_{name}")),
            None => self.config.setting(&format!("git_pillar_{name}")),
        }
    }

    /// Empty text counts as unset, since that is how Salt writes its defaults.
    pub fn text(&self, name: &str) -> Result<Option<String>, Diagnostic> {
        Ok(self
            .get::<Option<String>>(name)?
            .filter(|text| !text.is_empty()))
    }
}

/// Which folder of a repository is served, and where it appears.
#[derive(Clone)]
pub struct Placement {
    pub root: String,
    pub mountpoint: String,
}

pub struct Remote {
    pub mirror: Arc<Mirror>,
    /// The ref that the environment `base` stands for.
    pub base: String,
    /// The ref for every environment, if one is to serve them all.
    pub all_saltenvs: Option<String>,
    pub placement: Placement,
    pub ref_types: Vec<RefType>,
    /// The ref that stands in for one that is missing.
    fallback: Option<String>,
    role: Role,
    others: Arc<Mirrors>,
}

impl Remote {
    pub fn new(url: &str, options: &Options) -> Result<Self, Diagnostic> {
        let ref_type = |name: String| {
            let cause = format!("`ref_types` takes branch, tag and sha, not `{name}`");
            RefType::named(&name).ok_or_else(|| options.complaint(cause))
        };
        let ref_types = options
            .get::<Vec<String>>("ref_types")?
            .into_iter()
            .map(ref_type);
        let folder = |name| folder(&options.text(name)?.unwrap_or_default(), options);
        let (access, refspecs) = (Access::new(url, options)?, options.get("refspecs")?);
        let Options { config, role, .. } = *options;
        let mirror = Mirror::new(&config.cache_dir, access, refspecs, config.is_offline);
        let others = config.shared.get::<Mirrors>();
        Ok(Self {
            mirror: others.add(mirror, role),
            role,
            others,
            base: options.get("base")?,
            all_saltenvs: options.text("all_saltenvs")?,
            placement: Placement {
                root: folder("root")?,
                mountpoint: folder("mountpoint")?,
            },
            ref_types: ref_types.collect::<Result<_, _>>()?,
            fallback: options.text("fallback")?,
        })
    }

    /// To be called before the mirror is read, so that no remote waits for another.
    pub fn start_fetching(&self) {
        self.others.start_fetching(self.role);
    }

    /// For a ref that the settings name: it has to be there, and so has its `root`.
    pub fn required_root_at(&self, name: &str, placement: &Placement) -> Result<Root, Diagnostic> {
        let (cause, hint) = match self.root_at(name, placement)? {
            Some(root) if root.folder.is_dir() => return Ok(root),
            Some(_) => (
                format!("`{name}` has no folder `{}`", placement.root),
                "correct the remote's `root`",
            ),
            None => (
                format!("it has no branch or tag `{name}`"),
                "name another ref, or give the remote a `fallback` to stand in for a missing one",
            ),
        };
        let fault = Diagnostic::cannot("use", self.mirror.shown(), cause);
        Err(fault.hint(hint.to_owned()).discreet(true))
    }

    /// The files at a branch, tag or commit, or else at the fallback. Nothing if it has neither.
    pub fn root_at(&self, name: &str, placement: &Placement) -> Result<Option<Root>, Diagnostic> {
        self.start_fetching();
        for name in [Some(name), self.fallback.as_deref()].into_iter().flatten() {
            if let Some(commit) = self.mirror.resolve(name, &self.ref_types)? {
                let checkout = self.mirror.checkout(&commit)?;
                let shown = format!("{}#{name}/{}", self.mirror.shown(), placement.root);
                return Ok(Some(Root {
                    folder: checkout.join(&placement.root),
                    mountpoint: placement.mountpoint.clone(),
                    shown: shown.trim_end_matches('/').into(),
                    // Whoever can commit must not be able to read the controller's files.
                    boundary: Some(checkout),
                }));
            }
        }
        Ok(None)
    }
}

/// A `root` or a `mountpoint`, normalised.
pub fn folder(written: &str, options: &Options) -> Result<String, Diagnostic> {
    let climbs = || options.complaint(format!("`{written}` leads out of the repository"));
    normalise(written.trim_start_matches("salt://")).ok_or_else(climbs)
}
