//! Python packages.

use std::path::PathBuf;

use super::{Common, Installation, Installed, Options, Pip, Requirement, Session, normalized};
use crate::modules::waiting::observed;
use crate::modules::{Context, Plan, State};
use crate::protocol::Outcome;
use crate::system::text::{Commas, Operand, given};
use crate::system::{Act, Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("pip.installed", installed: Install),
    state!("pip.removed", removed: Remove, not_blank = [("bin_env", "to mean the host's own Python")]),
];

arguments! {
    /// Installs Python packages with pip.
    ///
    /// ```yaml
    /// tools:
    ///   pip.installed:
    ///     - pkgs: ['gunicorn >= 21', redis]
    ///     - bin_env: /srv/app/env
    /// ```
    struct Install {
        /// A package with any conditions on its version, a URL or a path, unless `requirements` is given.
        name: String,
        /// A list of such packages, in place of `name`.
        pkgs: Vec<Value>,
        /// Paths or repository URLs to install in editable mode, in place of packages.
        editable: Commas,
        /// A virtual environment, a pip or a Python. By default, the host's `python3`.
        bin_env | "pip_bin": Option<String>,
        common: Common as Included,
        /// Brings the packages to the newest version that is allowed.
        upgrade: bool = false,
        /// Installs them again on each run.
        force_reinstall: bool = false,
        /// Installs over whatever is there, on each run.
        ignore_installed: bool = false,
        /// Hosts that need no valid HTTPS.
        trusted_host: Commas,
        /// The path of a bundle of certificate authorities.
        cert: Option<String>,
        /// Seconds to wait for a server.
        timeout: Option<String>,
        /// A folder to install into.
        target: Option<String>,
        /// The folder for editable checkouts.
        source: Option<String>,
        /// pip's log file.
        log: Option<String>,
        /// What to do when a path exists: `s`, `i`, `w` or `b`.
        exists_action: Option<String>,
        /// Turns off pip's cache.
        no_cache_dir: bool = false,
        /// The folder of pip's cache.
        cache_dir | "download_cache": Option<String>,
        /// Options for `setup.py install`.
        install_options: Commas,
        /// Options for `setup.py`.
        global_options: Commas,
        /// Further arguments for pip, each as text or as `option: value`.
        extra_args: Vec<Value>,
    }
    ignores ["use_vt", "saltenv", "repo"]
    lacks [
        "use_wheel", "no_use_wheel", "mirrors", "build", "download", "no_install", "no_download",
        "allow_all_external", "allow_external", "allow_unverified", "process_dependency_links",
    ]
}

/// An item as text, or a mapping as its keys and values in turn.
fn words(item: &Value) -> Vec<String> {
    match item {
        Value::Map(map) => map
            .iter()
            .flat_map(|(k, v)| [k.to_string(), v.to_string()])
            .collect(),
        other => vec![other.to_string()],
    }
}

impl Install {
    fn pip(&self) -> Pip {
        self.common.pip(self.bin_env.clone())
    }

    fn installation(&self) -> Installation {
        let mut options = Options::default();
        options.flags([
            ("--upgrade", self.upgrade),
            ("--force-reinstall", self.force_reinstall),
            ("--ignore-installed", self.ignore_installed),
            ("--no-cache-dir", self.no_cache_dir),
        ]);
        options.values("--editable", &self.editable.0);
        options.values("--trusted-host", &self.trusted_host.0);
        options.values("--install-option", &self.install_options.0);
        options.values("--global-option", &self.global_options.0);
        options.values("--cert", &self.cert);
        options.values("--timeout", &self.timeout);
        options.values("--target", &self.target);
        options.values("--src", &self.source);
        options.values("--log", &self.log);
        options.values("--exists-action", &self.exists_action);
        options.values("--cache-dir", &self.cache_dir);
        options.0.extend(self.extra_args.iter().flat_map(words));
        self.common.installation(options)
    }

    fn list(&self, machine: &Observe) -> Result<Installed> {
        self.pip().installed(machine, given(&self.target))
    }

    fn is_forced(&self) -> bool {
        self.force_reinstall || self.ignore_installed
    }

    /// Runs pip, and says whether it installed anything.
    fn run(&self, machine: &Act, packages: &[Requirement], failure: &str) -> Result<bool> {
        let pip = self.pip();
        let before = pip.freeze(machine)?;
        let output = pip.install(machine, &self.installation(), packages)?;
        if !output.succeeded() {
            refuse!("{failure} Error: {} {}", output.text(), output.error_text());
        }
        Ok(self.is_forced() || given(&self.target).is_some() || pip.freeze(machine)? != before)
    }
}

fn installed(context: &Context, state: Install) -> Result<Plan> {
    if context.lists_nothing(&["pkgs", "requirements", "editable"]) {
        return Ok(Plan::unchanged("No packages to install provided"));
    }
    if !state.common.requirements.0.is_empty() || !state.editable.0.is_empty() {
        return from_files(context, state);
    }
    let texts: Vec<String> = match state.pkgs.as_slice() {
        [] => vec![state.name.clone()],
        pkgs => pkgs.iter().map(|item| words(item).join(" ")).collect(),
    };
    let wanted = texts.iter().map(|text| Requirement::parse(text));
    let wanted = wanted.collect::<Result<Vec<_>>>()?;
    let preview = match texts.as_slice() {
        [only] => format!("Python package {only} is set to be installed"),
        all => format!("Python package(s) set to be installed:\n{}", all.join("\n")),
    };
    let before = observed!(state.list(context), "{preview}");
    let is_met = |package: &Requirement| !state.is_forced() && package.is_met(&before);
    let (mut met, mut missing): (Vec<_>, Vec<_>) = wanted.into_iter().partition(is_met);
    let (pip, how) = (state.pip(), state.installation());
    if state.upgrade && (!missing.is_empty() || pip.would_upgrade(context, &how, &met)?) {
        missing.append(&mut met);
    }
    let already =
        |package: &Requirement| format!("Python package {} was already installed\n", package.text);
    let already: String = met.iter().map(already).collect();
    let up_to_date = if state.upgrade { " and up-to-date" } else { "" };
    let settled = format!("{already}All specified packages are already installed{up_to_date}");
    if missing.is_empty() {
        return Ok(Plan::unchanged(settled));
    }

    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        let packages = Vec::from_iter(missing.iter().map(|package| &*package.text)).join(", ");
        let failure = format!("{already}Failed to install packages: {packages}.");
        if !state.run(machine, &missing, &failure)? {
            return Ok(Outcome::succeeded(settled));
        }
        let after = state.list(machine)?;
        let is_new = |name: &String| state.is_forced() || before.get(name) != after.get(name);
        let mut changes = Map::new();
        for package in &missing {
            let name = package.name.as_ref();
            match name.and_then(|name| after.get_key_value(name)) {
                Some((name, _)) if !is_new(name) => None,
                Some((name, version)) => changes.insert(format!("{name}=={version}"), "Installed"),
                None => changes.insert(format!("{}==???", package.text), "Installed"),
            };
        }
        let comment = format!("{already}All packages were successfully installed");
        Ok(Outcome::succeeded(comment).with_changes(changes))
    }))
}

fn from_files(machine: &Observe, state: Install) -> Result<Plan> {
    const SETTLED: &str = "Requirements were already installed.";
    let files = state.common.requirements.0.join(",");
    let editable = state.editable.0.join(",");
    let (key, preview, done, failure) = match editable.is_empty() {
        true => (
            "requirements",
            format!("Requirements file '{files}' will be processed."),
            format!("Successfully processed requirements file {files}."),
            format!("Unable to process requirements file \"{files}\""),
        ),
        false => (
            "editable",
            format!("Package will be installed in editable mode from {editable}."),
            format!("Package successfully installed from VCS checkout {editable}."),
            format!("Unable to install from VCS checkout {editable}."),
        ),
    };
    let installed = observed!(state.list(machine), "{preview}");
    let needs_pip = state.upgrade || state.is_forced() || !editable.is_empty();
    let (pip, how) = (state.pip(), state.installation());
    if pip.has_files(machine, &how, &installed)? && !needs_pip {
        return Ok(Plan::unchanged(SETTLED));
    }
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        Ok(match state.run(machine, &[], &failure)? {
            true => Outcome::succeeded(done).with_changes(map! {key => true}),
            false => Outcome::succeeded(SETTLED),
        })
    }))
}

arguments! {
    /// Removes a Python package.
    ///
    /// ```yaml
    /// nose:
    ///   pip.removed:
    ///     - bin_env: /srv/app/env
    /// ```
    struct Remove {
        /// The package.
        name: Operand,
        /// A virtual environment, a pip or a Python. By default, the host's `python3`.
        bin_env: Option<String>,
        /// The user to run pip as.
        user: Option<String>,
        /// The folder to run it in.
        cwd: Option<PathBuf>,
        /// pip's log file.
        log: Option<String>,
    }
    ignores ["use_vt", "proxy", "timeout"]
    lacks ["requirements"]
}

fn removed(context: &Context, state: Remove) -> Result<Plan> {
    if context.lists_nothing(&["requirements"]) {
        return Ok(Plan::unchanged("No packages to remove provided"));
    }
    let (name, log) = (state.name, state.log);
    let session = Session {
        user: state.user,
        cwd: state.cwd,
        env_vars: Map::new(),
    };
    let pip = Pip::new(state.bin_env, session);
    let key = normalized(&name);
    let preview = format!("Package {name} is set to be removed");
    if !observed!(pip.installed(context, None), "{preview}").contains_key(&key) {
        return Ok(Plan::unchanged("Package is not installed."));
    }
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        let uninstall = pip.command(machine, "uninstall")?.arg("--yes").arg(&name);
        let output = uninstall
            .args(log.map(|log| format!("--log={log}")))
            .attempt(machine)?;
        // pip exits with 0 when it declines to touch the system's packages.
        if pip.installed(machine, None)?.contains_key(&key) {
            refuse!("Could not remove package. {}", output.complaint());
        }
        let done = Outcome::succeeded("Package was successfully removed.");
        Ok(done.with_changes(map! {&name => "Removed"}))
    }))
}
