//! What each package manager has to offer, and how its programs are run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{Options, Scheme};
use crate::refuse;
use crate::system::process::Output;
use crate::system::{Error, Observe, Result};
use crate::value::{Map, Value};

/// Long enough for an unattended upgrade on a machine that has just booted.
const LOCK_PATIENCE: Duration = Duration::from_secs(15 * 60);

/// What each package manager says while another process has their lock. dnf waits.
const LOCK_COMPLAINTS: [&str; 8] = [
    "opkg_conf_load: Could not lock",
    "Could not get lock",
    "locked by another process",
    "lock was locked by",
    "System management is locked",
    "could not lock database: File exists",
    "Unable to lock database: temporary error",
    "Unable to lock database: Resource temporarily unavailable",
];

/// Versions by package name. Some RPMs, such as kernels, are installed in several at once.
pub type Versions = BTreeMap<String, Vec<String>>;

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub installed: Versions,
    /// Packages whose installation or removal broke off.
    pub unfinished: Versions,
    /// Removed packages whose configuration files remain.
    pub leftovers: Versions,
    /// Where the package database itself records holds.
    pub held: BTreeSet<String>,
    /// Where it records them, the further names that installed packages answer to.
    pub provided: BTreeMap<String, String>,
}

/// What came of fetching the package lists.
#[derive(Default)]
pub struct Refresh {
    /// What `pkg.refresh_db` returns.
    pub report: Value,
    /// The complaints of a package manager that goes on with old lists, or none, and exits with 0.
    pub missed: Vec<String>,
}

impl Refresh {
    pub fn whole(report: impl Into<Value>) -> Self {
        let (report, missed) = (report.into(), Vec::new());
        Self { report, missed }
    }
}

/// What the repositories have of one package.
#[derive(Debug, Default, PartialEq)]
pub struct Offer {
    /// The version that the package manager prefers, if that need not be the highest.
    pub preferred: Option<String>,
    pub versions: Vec<String>,
}

pub type Offers = BTreeMap<String, Offer>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Install,
    Upgrade,
    Downgrade,
    Reinstall,
}

/// One package to put on the machine.
#[derive(Clone, Debug)]
pub struct Target {
    pub name: String,
    /// `None` leaves the choice to the package manager.
    pub version: Option<String>,
    /// Whether the user named this very version, and not a range that it is in.
    pub is_exact: bool,
    pub file: Option<PathBuf>,
    pub step: Step,
}

impl Target {
    /// The file's path, or the name with any version after `joint`.
    pub fn spelled(&self, joint: &str) -> String {
        match (&self.file, &self.version) {
            (Some(file), _) => file.to_string_lossy().into_owned(),
            (None, Some(version)) => format!("{}{joint}{version}", self.name),
            (None, None) => self.name.clone(),
        }
    }
}

/// Something that the package manager can rehearse.
#[derive(Clone, Debug)]
pub enum Operation {
    Install(Vec<String>),
    Remove { names: Vec<String>, purge: bool },
    Upgrade { whole_release: bool },
}

/// The machine and the options, for one operation.
#[derive(Clone, Copy)]
pub struct Shell<'a> {
    pub machine: &'a Observe,
    pub options: &'a Options,
}

pub trait Provider: Sync {
    fn name(&self) -> &'static str;
    fn scheme(&self) -> Scheme;
    /// The ending that the package manager expects of a package file's name.
    fn file_ending(&self) -> &'static str;

    fn inventory(&self, shell: Shell) -> Result<Inventory>;
    /// The name under which [`Provider::inventory`] lists a package.
    fn listed_name<'a>(&self, name: &'a str) -> &'a str {
        name
    }
    /// The installed package that provides a capability, where the inventory does not tell.
    fn provider_of(&self, _shell: Shell, _capability: &str) -> Result<Option<String>> {
        Ok(None)
    }
    /// An installed package's description, under Salt's keys.
    fn describe(&self, shell: Shell, name: &str) -> Result<Map>;
    /// The installed package that a file belongs to.
    fn owner(&self, shell: Shell, path: &str) -> Result<Option<String>>;
    /// The version in a package file.
    fn version_in(&self, shell: Shell, file: &Path) -> Result<String>;

    fn refresh(&self, shell: Shell) -> Result<Refresh>;
    fn offers(&self, shell: Shell, names: &[&str]) -> Result<Offers>;
    /// The version that an upgrade would give each package.
    fn upgrades(&self, shell: Shell, whole_release: bool) -> Result<BTreeMap<String, String>>;
    /// The same for the packages that have a security update.
    fn security_upgrades(
        &self,
        _: Shell,
        _whole_release: bool,
    ) -> Result<BTreeMap<String, String>> {
        refuse!(
            "`security` is for apt and dnf, and this host has {}",
            self.name()
        )
    }
    /// The packages that still lack a security fix and are not held, whether or not it can be installed.
    fn unfixed(&self, shell: Shell) -> Result<BTreeSet<String>> {
        Ok(self.security_upgrades(shell, true)?.into_keys().collect())
    }

    fn install(&self, shell: Shell, targets: &[Target]) -> Result<()>;
    fn remove(&self, shell: Shell, names: &[&str], purge: bool) -> Result<()>;
    fn upgrade(&self, shell: Shell, whole_release: bool) -> Result<()>;
    /// `names` are those that [`Provider::security_upgrades`] gave.
    fn upgrade_for_security(&self, _: Shell, _names: &[&str], _whole_release: bool) -> Result<()> {
        refuse!(
            "`security` is for apt and dnf, and this host has {}",
            self.name()
        )
    }
    /// The packages that an operation would remove, as far as the package manager can tell.
    fn removals(&self, _shell: Shell, _operation: &Operation) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
    fn autoremove(&self, _shell: Shell, _purge: bool) -> Result<()> {
        refuse!(
            "salina cannot remove unneeded packages with {}",
            self.name()
        )
    }

    /// The held packages, or `None` where packages cannot be held.
    fn holds(&self, _shell: Shell, _inventory: &Inventory) -> Result<Option<BTreeSet<String>>> {
        Ok(None)
    }
    fn set_held(&self, _shell: Shell, _names: &[&str], _held: bool) -> Result<()> {
        refuse!("{} cannot hold packages", self.name())
    }
}

/// A package manager's command line.
#[must_use]
pub struct Invocation<'a> {
    shell: Shell<'a>,
    program: &'static str,
    arguments: Vec<String>,
    harmless_codes: &'static [i32],
}

impl<'a> Shell<'a> {
    pub fn invoke(self, program: &'static str, arguments: &[&str]) -> Invocation<'a> {
        let invocation = Invocation {
            shell: self,
            program,
            arguments: Vec::new(),
            harmless_codes: &[],
        };
        invocation.args(arguments)
    }
}

impl Invocation<'_> {
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let arguments = arguments.into_iter();
        self.arguments.extend(arguments.map(|a| a.as_ref().into()));
        self
    }

    pub fn flag(self, flag: &str, is_wanted: bool) -> Self {
        self.args(is_wanted.then_some(flag))
    }

    /// Adds `name=value` for each value.
    pub fn option(self, name: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let values = values.into_iter();
        self.args(values.map(|value| format!("{name}={}", value.as_ref())))
    }

    /// Exit codes besides 0 that mean no failure.
    pub fn allowing(mut self, codes: &'static [i32]) -> Self {
        self.harmless_codes = codes;
        self
    }

    /// Runs the program, again and again while the package database is locked.
    pub fn output(&self) -> Result<Output> {
        let started = Instant::now();
        loop {
            let command = self.shell.machine.command(self.program);
            let output = command
                .args(&self.arguments)
                .envs(&self.shell.options.env.0)
                // It overrides the single locale variables, and the output is parsed.
                .env("LC_ALL", "C")
                .env("DEBIAN_FRONTEND", "noninteractive")
                .env("APT_LISTBUGS_FRONTEND", "none")
                .env("APT_LISTCHANGES_FRONTEND", "none")
                .env("UCF_FORCE_CONFFOLD", "1")
                .output()?;
            let is_about_lock = |words: &&str| output.complaint().contains(words);
            let is_locked = !output.succeeded() && LOCK_COMPLAINTS.iter().any(is_about_lock);
            if !is_locked || started.elapsed() > LOCK_PATIENCE {
                return Ok(output);
            }
            sleep(Duration::from_secs(1));
        }
    }

    /// The program's output. A failure is an error.
    pub fn text(&self) -> Result<String> {
        Ok(self.checked(self.output()?)?.text())
    }

    pub fn checked(&self, output: Output) -> Result<Output> {
        if output.succeeded() || self.harmless_codes.contains(&output.code) {
            return Ok(output);
        }
        Err(Error::Command {
            program: self.program.into(),
            code: output.code,
            output: output.complaint(),
        })
    }

    /// Fetches the lists. A warning that begins in one of these ways says that one did not come.
    pub fn refresh(&self, warnings: &[&str], report: fn(&str) -> Value) -> Result<Refresh> {
        let output = self.checked(self.output()?)?;
        let complaints = output.error_text();
        let is_miss = |line: &&str| warnings.iter().any(|start| line.starts_with(start));
        Ok(Refresh {
            report: report(&output.text()),
            missed: complaints.lines().filter(is_miss).map(Into::into).collect(),
        })
    }

    /// The first line of the output, if the program succeeds.
    pub fn answer(&self) -> Result<Option<String>> {
        let output = self.output()?;
        let line = output.text().lines().next().map(String::from);
        Ok(line.filter(|_| output.succeeded()))
    }

    pub fn run(&self) -> Result<()> {
        self.text().map(drop)
    }
}

/// Gathers pairs of a name and a version.
pub fn versions<N: Into<String>, V: Into<String>>(
    pairs: impl IntoIterator<Item = (N, V)>,
) -> Versions {
    let mut versions = Versions::new();
    for (name, version) in pairs {
        let (known, version) = (versions.entry(name.into()).or_default(), version.into());
        if !known.contains(&version) {
            known.push(version);
        }
    }
    versions
}

/// Offers from pairs of a name and a version, where the highest version is the preferred one.
pub fn offers<N: Into<String>, V: Into<String>>(pairs: impl IntoIterator<Item = (N, V)>) -> Offers {
    let offer = |versions| Offer {
        preferred: None,
        versions,
    };
    let all = versions(pairs).into_iter();
    all.map(|(name, versions)| (name, offer(versions)))
        .collect()
}

/// Gives each offer the highest of its versions in `chosen` as the preferred one.
pub fn prefer(offers: &mut Offers, scheme: Scheme, chosen: Versions) {
    for (name, versions) in chosen {
        if let Some(offer) = offers.get_mut(&name) {
            offer.preferred = versions.into_iter().max_by(|a, b| scheme.compare(a, b));
        }
    }
}

/// Reads `key:value` lines. The key `description` comes last and takes all that follows.
pub fn description(text: &str) -> Map {
    let (fields, long) = text.split_once("\ndescription:").unwrap_or((text, ""));
    let fields = fields.lines().filter_map(|line| line.split_once(':'));
    let fields = fields.chain([("description", long)]);
    fields
        .filter(|(_, value)| !matches!(*value, "" | "(none)"))
        .collect()
}
