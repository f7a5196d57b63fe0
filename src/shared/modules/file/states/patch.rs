//! `file.patch`, through the host's `patch` program.

use std::path::{Path, PathBuf};

use super::managed::unable;
use crate::modules::Plan;
use crate::modules::file::arguments::{Download, Variables};
use crate::modules::file::effects;
use crate::modules::file::functions::report;
use crate::protocol::Outcome;
use crate::system::files::{self, FilePath, Place};
use crate::system::process::{Output, which};
use crate::system::source::Location;
use crate::system::{Observe, Result};
use crate::value::Value;
use crate::{arguments, refuse};

arguments! {
    /// Applies a patch to a file or a directory, if all of it applies and has not been applied.
    ///
    /// ```yaml
    /// /opt/app:
    ///   file.patch:
    ///     - source: salt://app/timeout.patch
    ///     - strip: 1
    /// ```
    pub struct Patch {
        /// The file or directory.
        name: FilePath,
        /// The patch, given as for `file.managed`.
        source: Value as SourceUrl,
        download: Download as Included,
        /// `jinja` renders the patch.
        template: Option<String> as Language,
        _variables: Variables as Included,
        /// More options for `patch`.
        options: String = "",
        /// Where to keep the parts that do not apply.
        reject_file: Option<FilePath>,
        /// How many leading folders to take off the names in a directory's patch.
        strip: Option<u32>,
    }
    ignores ["saltenv", "hash", "dry_run_first"]
}

/// Options that would defeat the check, or write somewhere else.
const RESERVED: [&str; 6] = ["-N", "--forward", "-r", "--reject-file", "-o", "--output"];

struct Patcher {
    name: FilePath,
    options: Vec<String>,
    patch: Vec<u8>,
}

pub fn patch(machine: &Observe, state: Patch) -> Result<Plan> {
    state.name.require_absolute()?;
    state.download.validate(true)?;
    if which("patch").is_none() {
        refuse!("patch executable not found on minion");
    }
    if !state.name.exists() {
        refuse!("{} does not exist", state.name);
    }
    let patcher = Patcher {
        options: state.options()?,
        patch: state.fetch(machine).map_err(unable)?,
        name: state.name,
    };

    let trial = patcher.run(machine, &["-N", "--dry-run"])?;
    if trial.succeeded() {
        let preview = Outcome::pending("The patch would be applied").with_changes(report(&trial));
        let replacing = |path: PathBuf| effects::replacing(&path, &patcher.patch);
        let effect = effects::within(&patcher.name, patcher.files()?.into_iter().map(replacing));
        return Ok(Plan::change(preview, move |machine| {
            let output = patcher.run(machine, &["-N"])?;
            let outcome = match output.succeeded() {
                true => Outcome::succeeded("Patch successfully applied"),
                false => Outcome::failed("Failed to apply patch"),
            };
            Ok(outcome.with_changes(report(&output)))
        })
        .touching([effect]));
    }
    let reversal = patcher.run(machine, &["-R", "-f", "--dry-run"])?;
    if reversal.succeeded() {
        return Ok(Plan::unchanged("Patch was already applied"));
    }
    let failure = |trial: &Output| {
        Outcome::failed(format!(
            "Patch would not apply cleanly, no changes made. Results of dry-run are below.\n\n{}",
            trial.complaint()
        ))
    };
    let Some(rejects) = state.reject_file else {
        return Ok(Plan::Settled(failure(&trial)));
    };
    let effect = effects::replacing(&rejects, &patcher.patch);
    let plan = Plan::change(failure(&trial), move |machine| {
        let rejects = FilePath(files::follow(&rejects)?).to_string();
        let trial = patcher.run(machine, &["-N", "-o", "/dev/null", "-r", &rejects])?;
        Ok(failure(&trial))
    });
    Ok(plan.touching([effect]))
}

impl Patch {
    fn options(&self) -> Result<Vec<String>> {
        let Some(mut options) = shlex::split(&self.options) else {
            refuse!("`options` has an unclosed quote");
        };
        let has = |starts: &[&str]| {
            let mut options = options.iter();
            options.find(|option| starts.iter().any(|start| option.starts_with(start)))
        };
        if let Some(option) = has(&RESERVED) {
            refuse!("The following CLI options are not allowed: {option}");
        }
        if self.name.is_dir() && has(&["-p", "--strip"]).is_none() {
            options.push(format!("-p{}", self.strip.unwrap_or_default()));
        }
        Ok(options)
    }

    fn fetch(&self, machine: &Observe) -> Result<Vec<u8>> {
        let settings = self.download.settings(Path::new(""), true);
        let source = settings.choose(machine, &self.source)?;
        let content = match source.location()? {
            Location::FileServer if !source.signatures.are_wanted() => source.open(machine)?,
            Location::Web if source.hash.is_none() && !self.download.skip_verify => {
                return Err(source.unverifiable());
            }
            _ => source.open_verified(machine)?,
        };
        match self.template {
            Some(_) => source.render(machine, content)?.bytes(machine),
            None => content.bytes(machine),
        }
    }
}

impl Patcher {
    /// The files that the patch may change, however many leading folders are stripped.
    fn files(&self) -> Result<Vec<PathBuf>> {
        if !self.name.is_dir() {
            return Ok(vec![files::follow(&self.name)?]);
        }
        let patch = files::text_of(&self.patch);
        let names = patch.lines().filter_map(|line| {
            let (mark, rest) = line.split_once(' ')?;
            matches!(mark, "---" | "+++" | "***").then_some(rest.split('\t').next()?)
        });
        let mut paths = Vec::new();
        for name in names.map(|name| name.trim_matches(['"', '/', ' '])) {
            let starts = name.match_indices('/').map(|(index, _)| index + 1);
            for tail in starts
                .chain([0])
                .map(|start| files::path_of(&name[start..]))
            {
                let path = self.name.join(&tail);
                let first = tail.iter().next().map(|first| self.name.join(first));
                let is_there = first.is_some_and(|first| first.symlink_metadata().is_ok());
                if is_there && tail.is_relative() && !path.is_dir() {
                    paths.push(files::follow(&path)?);
                }
            }
        }
        Ok(paths)
    }

    fn run(&self, machine: &Observe, options: &[&str]) -> Result<Output> {
        self.files()?;
        let pinned = Place::find(&self.name)?.pin(machine)?;
        let patch = machine.command("patch").args(&self.options).args(options);
        let patch = match self.name.is_dir() {
            true => patch.cwd(Some(&pinned.path)),
            false => patch.arg(&self.name.0),
        };
        patch.stdin(self.patch.clone()).output()
    }
}
