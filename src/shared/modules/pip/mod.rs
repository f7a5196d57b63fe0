//! Python packages, through the host's pip.

pub mod functions;
mod requirement;
pub mod states;
mod version;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::refuse;
use crate::system::handover::Handover;
use crate::system::process::{Command, Output, which};
use crate::system::{Act, Observe, Result};
use crate::value::{Map, json};

pub use requirement::{Requirement, normalized};

/// Each package's normalised name, with its version.
pub type Installed = BTreeMap<String, String>;

/// One Python installation's pip.
#[derive(Default)]
pub struct Pip {
    /// A virtual environment, a pip or a Python. By default, the host's `python3`.
    pub bin_env: Option<String>,
    pub user: Option<String>,
    pub cwd: Option<PathBuf>,
    pub variables: Map,
}

/// What `pip install` is given, beside the packages.
#[derive(Default)]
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
    /// These go in the environment, because a URL may hold a password.
    pub fn with_servers(
        mut self,
        index: Option<&str>,
        extra_index: Option<&str>,
        proxy: Option<&str>,
    ) -> Self {
        // `proxy: False` is how a tree turns off the proxy in Salt's own settings.
        let proxy = proxy.filter(|proxy| *proxy != "False");
        let servers = [
            ("PIP_INDEX_URL", index),
            ("PIP_EXTRA_INDEX_URL", extra_index),
            ("PIP_PROXY", proxy),
        ];
        self.variables
            .extend(servers.into_iter().filter(|(_, url)| url.is_some()));
        self
    }

    pub fn command<'a>(&self, machine: &'a Observe, action: &str) -> Result<Command<'a>> {
        let python = |path: &Path| machine.command(path).args(["-m", "pip"]);
        let pip = match self
            .bin_env
            .as_deref()
            .filter(|path| !path.is_empty())
            .map(Path::new)
        {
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
            Some(file)
                if file
                    .file_name()
                    .is_some_and(|n| n.to_string_lossy().contains("python")) =>
            {
                python(file)
            }
            Some(file) => machine.command(file),
        };
        let pip = pip
            .user(self.user.as_deref())
            .cwd(self.cwd.as_ref())
            .envs(&self.variables);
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
            install = install.arg("--requirement").arg(copies.path(
                machine,
                file,
                self.user.as_deref(),
            )?);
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
            let path = self
                .cwd
                .clone()
                .unwrap_or_default()
                .join(copies.path(machine, file, None)?);
            let content = fs::read_to_string(path);
            is_met &= content.is_ok_and(|content| requirement::file_is_met(&content, installed));
        }
        Ok(is_met)
    }
}
