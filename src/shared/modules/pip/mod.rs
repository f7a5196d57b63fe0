//! Python packages, through the host's pip.

pub mod functions;
mod requirement;
pub mod states;
mod version;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use crate::system::handover::Handover;
use crate::system::process::{Command, Output, which};
use crate::system::text::{Commas, given};
use crate::system::{Act, Observe, Result};
use crate::value::{Map, json};
use crate::{arguments, refuse};

pub use requirement::{Requirement, normalized};

/// Each package's normalised name, with its version.
pub type Installed = BTreeMap<String, String>;

arguments! {
    /// How pip is started.
    #[derive(Clone, Default)]
    pub struct Session {
        /// The user to run pip as.
        pub user: Option<String>,
        /// The folder to run it in.
        pub cwd: Option<PathBuf>,
        /// Environment variables for it.
        pub env_vars: Map,
    }
}

/// One Python installation's pip.
pub struct Pip {
    /// A virtual environment, a pip or a Python. By default, the host's `python3`.
    bin_env: Option<String>,
    session: Session,
}

arguments! {
    /// What both `pip.installed` and `virtualenv.managed` tell pip.
    pub struct Common {
        /// The paths or `salt://` URLs of requirements files.
        pub requirements: Commas as FileUrl,
        pub session: Session as Included,
        /// The package index.
        index_url: Option<String>,
        /// A further index.
        extra_index_url: Option<String>,
        /// Asks no index.
        no_index: bool = false,
        /// Folders or pages to look for packages in.
        find_links: Commas,
        /// The proxy.
        proxy: Option<String>,
        /// Leaves out dependencies.
        no_deps: bool = false,
        /// Allows pre-releases.
        pre_releases: bool = false,
        /// Packages to build from source, or `:all:`.
        no_binary: Commas,
    }
}

impl Common {
    pub fn pip(&self, bin_env: Option<String>) -> Pip {
        // These go in the environment, because a URL may hold a password.
        let servers = [
            ("PIP_INDEX_URL", given(&self.index_url)),
            ("PIP_EXTRA_INDEX_URL", given(&self.extra_index_url)),
            // `proxy: False` is how a tree turns off the proxy in Salt's own settings.
            (
                "PIP_PROXY",
                given(&self.proxy).filter(|url| *url != "False"),
            ),
        ];
        let mut session = self.session.clone();
        let servers = servers.into_iter().filter(|(_, url)| url.is_some());
        session.env_vars.extend(servers);
        Pip::new(bin_env, session)
    }

    /// `own` are the options that only one of the states has.
    pub fn installation(&self, own: Options) -> Installation {
        let mut options = Options::default();
        options.flags([("--no-index", self.no_index), ("--no-deps", self.no_deps)]);
        options.flags([("--pre", self.pre_releases)]);
        options.values("--find-links", &self.find_links.0);
        options.values("--no-binary", &self.no_binary.0);
        options.0.extend(own.0);
        let files = self.requirements.0.clone();
        Installation { files, options }
    }
}

/// What `pip install` is given, beside the packages.
pub struct Installation {
    /// The paths or `salt://` URLs of requirements files.
    pub files: Vec<String>,
    pub options: Options,
}

/// Long options for a command line.
#[derive(Default)]
pub struct Options(pub Vec<String>);

impl Options {
    pub fn flags<const N: usize>(&mut self, flags: [(&str, bool); N]) {
        let set = flags.into_iter().filter(|(_, is_set)| *is_set);
        self.0.extend(set.map(|(flag, _)| flag.into()));
    }

    pub fn values<'a>(&mut self, option: &str, values: impl IntoIterator<Item = &'a String>) {
        let values = values.into_iter().filter(|value| !value.is_empty());
        self.0
            .extend(values.map(|value| format!("{option}={value}")));
    }
}

impl Pip {
    pub fn new(bin_env: Option<String>, session: Session) -> Self {
        Self { bin_env, session }
    }

    pub fn command<'a>(&self, machine: &'a Observe, action: &str) -> Result<Command<'a>> {
        let python = |path: &Path| machine.command(path).args(["-m", "pip"]);
        let is_python = |name: &OsStr| name.to_string_lossy().contains("python");
        let pip = match given(&self.bin_env).map(Path::new) {
            None => python("python3".as_ref()),
            Some(folder) if folder.is_dir() => {
                let mut candidates = ["bin/python", "bin/python3", "python"].into_iter();
                match candidates.find_map(|name| which(&folder.join(name).to_string_lossy())) {
                    Some(found) => python(&found).env("VIRTUAL_ENV", folder),
                    None => refuse!(
                        "Could not find a pip binary in virtualenv {}",
                        folder.display()
                    ),
                }
            }
            Some(file) if file.file_name().is_some_and(is_python) => python(file),
            Some(file) => machine.command(file),
        };
        let Session {
            user,
            cwd,
            env_vars,
        } = &self.session;
        let pip = pip.user(user.as_deref()).cwd(cwd.as_ref()).envs(env_vars);
        Ok(pip.args([action, "--disable-pip-version-check"]))
    }

    /// With a `target`, the packages in that folder.
    pub fn installed(&self, machine: &Observe, target: Option<&str>) -> Result<Installed> {
        let list = self.command(machine, "list")?.arg("--format=json");
        let listing = list
            .args(target.map(|target| format!("--path={target}")))
            .read()?;
        let Ok(packages) = json::load(listing.lines().next().unwrap_or_default()) else {
            refuse!("cannot make sense of `pip list`: {listing}");
        };
        let packages = packages.as_items().iter().filter_map(|package| {
            let (name, version) = (package.get("name")?, package.get("version")?);
            Some((normalized(name.as_str()?), version.to_string()))
        });
        Ok(packages.collect())
    }

    /// Unlike the versions alone, this tells one commit of a package from another.
    pub fn freeze(&self, machine: &Observe) -> Result<Vec<String>> {
        let listing = self.command(machine, "freeze")?.arg("--all").read()?;
        Ok(listing.lines().map(Into::into).collect())
    }

    pub fn install(
        &self,
        machine: &Act,
        how: &Installation,
        packages: &[Requirement],
    ) -> Result<Output> {
        let mut copies = Handover::default();
        let mut install = self.command(machine, "install")?.args(&how.options.0);
        for file in &how.files {
            let path = copies.path(machine, file, self.session.user.as_deref())?;
            install = install.arg("--requirement").arg(path);
        }
        install
            .args(packages.iter().map(|package| &package.text))
            .attempt(machine)
    }

    /// Asks the index. A pip too old to say, before 22.2, counts as yes.
    pub fn would_upgrade(
        &self,
        machine: &Observe,
        how: &Installation,
        packages: &[Requirement],
    ) -> Result<bool> {
        let ask = self.command(machine, "install")?.args(&how.options.0);
        let output = ask
            .args(["--dry-run", "--no-cache-dir"])
            .args(packages.iter().map(|package| &package.text))
            .output()?;
        Ok(!output.succeeded() || output.text().contains("Would install "))
    }

    /// Whether the requirements files plainly ask for nothing more.
    pub fn has_files(
        &self,
        machine: &Observe,
        how: &Installation,
        installed: &Installed,
    ) -> Result<bool> {
        let mut copies = Handover::default();
        let mut is_met = true;
        for file in &how.files {
            let folder = self.session.cwd.clone().unwrap_or_default();
            let content = fs::read_to_string(folder.join(copies.path(machine, file, None)?));
            is_met &= content.is_ok_and(|content| requirement::file_is_met(&content, installed));
        }
        Ok(is_met)
    }
}
