//! The `virtualenv` states.

use std::fs;
use std::path::{Path, PathBuf};

use crate::modules::pip::{Common, Installation, Options, Pip, Requirement};
use crate::modules::{Plan, State};
use crate::protocol::{Outcome, Verdict};
use crate::system::process::which;
use crate::system::text::{Commas, given};
use crate::system::{Act, Observe, Result, files};
use crate::value::{Map, Value};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("virtualenv.managed", managed: Managed),
    state!("virtualenv.manage", managed: Managed),
];

arguments! {
    /// Makes a Python virtual environment, and installs packages in it. `user` does both.
    ///
    /// ```yaml
    /// /srv/app/env:
    ///   virtualenv.managed:
    ///     - requirements: salt://app/requirements.txt
    ///     - user: deploy
    /// ```
    struct Managed {
        /// The environment's folder.
        name: PathBuf,
        /// The program that makes it: a virtualenv, a Python, or `venv`. By default the host's
        /// `virtualenv`, else `venv`.
        venv_bin: Option<String>,
        /// The Python to make it for.
        python: Option<String>,
        /// Lets it see the system's packages.
        system_site_packages: bool = false,
        /// Makes it afresh on each run.
        clear: bool = false,
        /// Folders in which virtualenv looks for pip and setuptools.
        extra_search_dir: Commas,
        /// Keeps virtualenv from downloading them.
        never_download: bool = false,
        /// The shell prompt inside the environment.
        prompt: Option<String>,
        common: Common as Included,
        /// Packages to install.
        pip_pkgs: Commas,
        /// Brings the packages to the newest version that is allowed.
        pip_upgrade: bool = false,
        /// What pip does when a path exists: `s`, `i`, `w` or `b`.
        pip_exists_action: Option<String>,
        /// Installs over whatever is there.
        pip_ignore_installed: bool = false,
        /// Turns off pip's cache.
        pip_no_cache_dir: bool = false,
        /// The folder of pip's cache.
        pip_cache_dir | "pip_download_cache": Option<String>,
    }
    ignores ["use_vt", "saltenv", "distribute"]
    lacks ["use_wheel", "no_use_wheel", "pip_download", "process_dependency_links"]
}

impl Managed {
    fn python(&self) -> PathBuf {
        self.name.join("bin/python")
    }

    fn pip(&self) -> Pip {
        self.common.pip(Some(self.name.to_string_lossy().into()))
    }

    fn installation(&self) -> Installation {
        let mut options = Options::default();
        options.flags([
            ("--upgrade", self.pip_upgrade),
            ("--ignore-installed", self.pip_ignore_installed),
            ("--no-cache-dir", self.pip_no_cache_dir),
        ]);
        options.values("--exists-action", &self.pip_exists_action);
        options.values("--cache-dir", &self.pip_cache_dir);
        self.common.installation(options)
    }

    fn wants_packages(&self) -> bool {
        !self.common.requirements.0.is_empty() || !self.pip_pkgs.0.is_empty()
    }

    fn has_packages(&self, machine: &Observe, packages: &[Requirement]) -> Result<bool> {
        let (pip, how) = (self.pip(), self.installation());
        let installed = pip.installed(machine, None)?;
        if !pip.has_files(machine, &how, &installed)?
            || !packages.iter().all(|p| p.is_met(&installed))
        {
            return Ok(false);
        }
        Ok(!self.pip_upgrade
            || (how.files.is_empty() && !pip.would_upgrade(machine, &how, packages)?))
    }

    fn create(&self, machine: &Act) -> Result<()> {
        let default = which("virtualenv").map_or("venv", |_| "virtualenv");
        let program = given(&self.venv_bin).unwrap_or(default);
        let is_python = program
            .rsplit('/')
            .next()
            .is_some_and(|name| name.starts_with("python"));
        let mut options = Options::default();
        let create = if program == "venv" || is_python {
            let python = is_python.then_some(program).or(given(&self.python));
            let python = python.unwrap_or("python3");
            machine.command(python).args(["-m", "venv"])
        } else {
            options.values("--python", &self.python);
            options.flags([("--never-download", self.never_download)]);
            machine.command(program)
        };
        options.values("--extra-search-dir", &self.extra_search_dir.0);
        options.values("--prompt", &self.prompt);
        options.flags([
            ("--clear", self.clear),
            ("--system-site-packages", self.system_site_packages),
        ]);
        let (existed, had_python) = (self.name.exists(), self.python().exists());
        let created = create
            .user(self.common.session.user.as_deref())
            .args(options.0)
            .arg(&self.name)
            .run(machine);
        // Half an environment would pass for a whole one on the next run.
        if created.is_err() && !had_python {
            let python = self.python();
            let _ = machine.remove(if existed { &python } else { &self.name });
        }
        created.map(drop)
    }

    fn install(
        &self,
        machine: &Act,
        packages: &[Requirement],
        outcome: &mut Outcome,
    ) -> Result<()> {
        let pip = self.pip();
        let before = pip.freeze(machine)?;
        let output = pip.install(machine, &self.installation(), packages)?;
        let after = pip.freeze(machine)?;
        let only_in = |one: &[String], other: &[String]| -> Value {
            let lines: Value = one.iter().filter(|line| !other.contains(line)).collect();
            if lines.is_truthy() { lines } else { "".into() }
        };
        if before != after {
            let change =
                map! {"new" => only_in(&after, &before), "old" => only_in(&before, &after)};
            outcome.changes.insert("packages", change);
        }
        if !output.succeeded() {
            refuse!("{}\n{}", output.text(), output.error_text());
        }
        Ok(())
    }
}

fn managed(machine: &Observe, state: Managed) -> Result<Plan> {
    let name = state.name.display().to_string();
    if !state.name.is_absolute()
        || fs::canonicalize(&state.name).is_ok_and(|real| real == Path::new("/"))
    {
        refuse!("`name` must be the absolute path of a folder below /, not {name:?}");
    }
    let user = given(&state.common.session.user)
        .map(String::from)
        .or(machine.default_user.borrow().clone());
    for folder in ["bin", "lib"] {
        files::follow_as(&state.name.join(folder), user.as_deref())?;
    }
    if state.clear {
        let mounts = files::Mounts::below(&files::resolve(&state.name))?;
        for point in mounts.points() {
            mounts.keep_out(point, "clear", "Unmount it, or leave out `clear`")?;
        }
    }
    let packages = state.pip_pkgs.0.iter().map(|text| Requirement::parse(text));
    let packages = packages.collect::<Result<Vec<_>>>()?;
    let exists = state.python().exists();
    let mut changes = Map::new();
    let (preview, done) = if !exists {
        ("be created", "Created new virtualenv")
    } else if state.clear {
        changes = map! {"cleared_packages" => state.pip().freeze(machine)?, "old" => ""};
        ("be cleared", "Cleared existing virtualenv")
    } else if state.wants_packages() && !state.has_packages(machine, &packages)? {
        ("have its packages installed", "virtualenv exists")
    } else {
        let preview = format!("Virtualenv {name} is already created");
        return Ok(Plan::unchanged_with_preview("virtualenv exists", preview));
    };
    let preview = Outcome::pending(format!("Virtualenv {name} is set to {preview}"));
    let preview = preview.with_changes(changes.clone());
    Ok(Plan::change(preview, move |machine| {
        if !exists || state.clear {
            state.create(machine)?;
            // Salt means to give Python's version here, and under Python 3 gives empty text.
            changes.insert("new", "");
        }
        let mut outcome = Outcome::succeeded(done).with_changes(changes);
        if state.wants_packages()
            && let Err(error) = state.install(machine, &packages, &mut outcome)
        {
            outcome.verdict = Verdict::Failed;
            outcome.comment += &format!("\n{error}");
        }
        Ok(outcome)
    }))
}
