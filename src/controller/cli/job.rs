//! The commands that run jobs: from the flags to [`Jobs::run`], and from there to an exit code.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use super::flags::Flags;
use super::{Exit, Invocation, Stop, saltfile};
use crate::config::Config;
use crate::jobs::schedule::{self, Entry};
use crate::jobs::{self, Jobs, Launcher, Origin, Outcome, Planning, Rerun, Rollout, Selection};
use crate::report::{Reporter, terminal};
use crate::secrets::MASK;
use crate::visit::{Job, Status};

impl Invocation<'_> {
    pub(super) fn run_job(&self, selection: &Selection, job: &Job) -> Result<Exit, Stop> {
        let Some(path) = &self.flags.rollout.save_plan else {
            return self.launch(selection, job, Planning::None);
        };
        // The plan is for the job itself, and saving it is a preview anyway.
        let mut call = job.call();
        call.named
            .retain(|name, value| !(name == "test" && value.is_truthy()));
        let job = Job::named(job.name(), call).unwrap_or_else(|| job.clone());
        self.launch(selection, &job, Planning::Save(path.clone()))
    }

    pub(super) fn launch(
        &self,
        selection: &Selection,
        job: &Job,
        planning: Planning,
    ) -> Result<Exit, Stop> {
        let flags = self.flags;
        let mut reporter = Reporter::new(self.output, flags.ci.paths(), flags.verbose);
        if let Origin::Schedule(entry) = selection.origin {
            reporter.schedule_entry = Some(&entry.name);
        }
        let (rollout, launcher) = (
            self.rollout()?,
            Launcher {
                planning,
                ..self.launcher()?
            },
        );
        let exit = match launcher.run(selection, job, &rollout, &mut reporter)? {
            Outcome::Interrupted => Exit::Interrupted,
            Outcome::Finished(Status::Failed | Status::Skipped) => Exit::HostFailed,
            Outcome::Finished(Status::Changed | Status::WouldChange)
                if flags.ci.detailed_exit_code =>
            {
                Exit::Changed
            }
            Outcome::Finished(_) => Exit::Success,
        };
        reporter.finish(exit as u8)?;
        Ok(exit)
    }

    /// `--rerun-failed` with no words: the target and the function are the recorded ones.
    pub(super) fn repeat(&self, jid: Option<&str>) -> Result<Exit, Stop> {
        let rerun = Rerun::find(&self.config, jid, true)?;
        if !rerun.has_failures() {
            terminal::say(&format!("job {} succeeded on every host", rerun.past.jid));
            return Ok(Exit::Success);
        }
        let selection = Selection {
            target: rerun.target()?,
            ..self.flags.targeting.selection("", Some(&rerun))
        };
        self.rerun(&rerun, &selection, &rerun.job()?)
    }

    /// The recorded flags beat the Saltfile, and the command line beats them.
    pub(super) fn rerun(
        &self,
        rerun: &Rerun,
        selection: &Selection,
        job: &Job,
    ) -> Result<Exit, Stop> {
        let has_health_check = self.flags.rollout.health_check.is_some();
        let inherited = rerun.flags(&self.project()?, job, has_health_check)?;
        let Some(flags) = &self.inheriting(inherited) else {
            return Err(rerun.past.refusal("its flags cannot be used again").into());
        };
        terminal::say(&format!(
            "running {} where job {} failed",
            job.name(),
            rerun.past.jid
        ));
        Invocation {
            flags,
            ..self.clone()
        }
        .run_job(selection, job)
    }

    pub(super) fn inheriting(&self, recorded: Vec<String>) -> Option<Flags> {
        let mut arguments = self.arguments.to_vec();
        saltfile::put_first(&mut arguments, recorded.into_iter().map(OsString::from));
        Some(saltfile::parse_with(arguments).ok()?.0)
    }

    /// The command line without its words, and without the passwords that flags may give.
    fn typed_flags(&self) -> Vec<String> {
        let mut words = self.flags.words.iter().peekable();
        let (mut typed, mut is_secret) = (Vec::new(), false);
        for word in self
            .arguments
            .iter()
            .skip(1)
            .map(|word| word.to_string_lossy())
        {
            let (name, has_value) = word
                .split_once('=')
                .map_or((&*word, false), |(name, _)| (name, true));
            let names_secret = name.len() > "--p".len()
                && ["--passwd", "--priv-passwd"]
                    .iter()
                    .any(|flag| flag.starts_with(name))
                && name != "--priv";
            if std::mem::replace(&mut is_secret, names_secret && !has_value) {
                typed.push(MASK.into());
            } else if names_secret && has_value {
                typed.push(format!("{name}={MASK}"));
            } else if words.next_if(|next| **next == word).is_none() {
                typed.push(word.into());
            }
        }
        typed
    }

    pub(super) fn schedule(&self, target: &str) -> Result<Exit, Stop> {
        let flags = self.flags;
        if flags.rollout.confirm || flags.jid.is_some() || flags.targeting.rerun_failed.is_some() {
            return Err(Stop::usage(
                "--confirm, --jid and --rerun-failed are for one job, not for a schedule",
            ));
        }
        let (selection, rollout) = (&flags.targeting.selection(target, None), self.rollout()?);
        // Each use reads the master file again.
        let reloaded = || -> Result<_, Stop> {
            let config = flags.load_config(false)?.into();
            Ok(Invocation { config, ..*self })
        };
        let load = || {
            Ok::<_, Stop>(schedule::load(
                &reloaded()?.launcher()?,
                selection,
                &rollout,
            )?)
        };
        let announce = |entry: &Entry, what: &str| terminal::announce(&entry.name, what);
        let run = |entry: &Entry| match reloaded()
            .and_then(|now| now.run_job(&entry.selection(selection), &entry.job))
        {
            Ok(exit) => announce(entry, &format!("ends with exit code {}", exit as u8)),
            Err(stop) => announce(entry, &format!("cannot run: {stop}")),
        };
        schedule::serve(load, run, announce, self.interrupt)?;
        Ok(Exit::Success)
    }

    pub(super) fn rollout(&self) -> Result<Rollout, Stop> {
        self.flags
            .rollout
            .rollout(self.flags.max_procs(&self.config)?)
    }

    pub(super) fn launcher(&self) -> Result<Launcher<'_>, Stop> {
        let flags = self.flags;
        // By the flags alone: what the master file sets is meant for every host.
        let typed = flags.connection.transport_options(&Config::default());
        Ok(Launcher {
            project: self.project()?,
            jid: flags.jid.clone().unwrap_or_else(jobs::new_jid),
            transport: flags.connection.transport_options(&self.config),
            prompter: Arc::new(terminal::Questions),
            login_changes_hosts: typed.deploy_key || typed.always_pre_flight,
            interrupt: self.interrupt,
            planning: Planning::None,
            typed_flags: self.typed_flags(),
            reconnect: Duration::from_secs(flags.reconnect_timeout.into()),
            is_streamed: flags.output.stream,
            tells_states: flags.ci.events.is_some(),
        })
    }
}
