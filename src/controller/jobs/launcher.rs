//! A job on real hosts, from its selection to its record.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::conductor::{Conductor, Mode, Part};
use super::history::{Record, Recording, RerunSettings};
use super::hosts::{self, Host};
use super::plan::{Draft, Plan};
use super::rehearsal::{Planning, Rehearsal, has_parts};
use super::returner::Returner;
use super::rollout::{Driver, Logins};
use super::{Expression, Interrupt, Jobs, Listener, NotStarted, Origin, Outcome};
use super::{Project, Rollout, Selected, Selection, guard, select};
use crate::calls::states::Goal;
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::fileserver::git;
use crate::matcher::{DELIMITER, Kind};
use crate::memo::lock;
use crate::roster::Target;
use crate::secrets::Masker;
use crate::system::passwd::User;
use crate::transport::{self, Prompter, Transport};
use crate::value::Value;
use crate::visit::{Answer, Job, Run, Settings, Status};

/// All that one job needs, apart from its hosts, its function and its rollout.
pub struct Launcher<'a> {
    pub project: Project,
    pub jid: String,
    pub transport: transport::Options,
    pub prompter: Arc<dyn Prompter>,
    /// Whether this job alone asks for `--key-deploy` or `--pre-flight`.
    pub login_changes_hosts: bool,
    pub interrupt: &'a Interrupt,
    pub planning: Planning,
    /// For the history, with passwords masked.
    pub typed_flags: Vec<String>,
    // As in `Settings`.
    pub reconnect: Duration,
    pub is_streamed: bool,
    pub tells_states: bool,
}

/// Salt's form: the time in UTC, to the microsecond.
pub fn new_jid() -> String {
    let now = jiff::Timestamp::now();
    now.strftime("%Y%m%d%H%M%S%6f").to_string()
}

impl Jobs for Launcher<'_> {
    fn run(
        &self,
        selection: &Selection,
        job: &Job,
        rollout: &Rollout,
        listener: &mut dyn Listener,
    ) -> Result<Outcome, NotStarted> {
        let config = &self.project.config;
        guard::admit(config, job)?;
        self.require_fit(selection, job, rollout, listener)?;
        let draft = match &self.planning {
            Planning::Save(path) => Some(Draft::open(path)?),
            _ => None,
        };
        let (run, hosts) = self.settle(selection, job, rollout)?;
        guard::admit_on(&run, job, &hosts)?;
        rollout.require_groups(&hosts)?;
        job.remember_secrets(&run.trees.pillars.secret_keys);
        let returner = Returner::configured(&run.trees)?;
        let free = Conductor::new(&run, rollout, selection.exclusions);
        free.require_hooks(job, rollout)?;
        let whole = |conductor: &Conductor| match job {
            Job::Orchestration(_) => conductor.on_controller(job.clone(), None),
            _ => Part {
                run: run.clone(),
                hosts: hosts.clone(),
                job: job.clone(),
                rollout: rollout.clone(),
            },
        };
        let ids = hosts::ids(&whole(&free).hosts);
        listener.begin(&self.jid, job, ids.clone())?;
        if ids.is_empty() && draft.is_none() {
            return Ok(Outcome::Finished(Status::Ok));
        }
        if job.of_states().is_some() {
            git::fetch_ahead(config);
        }
        if rollout.confirms {
            let unfit = |failure| NotStarted::Usage(Diagnostic::new(format!("{failure}"), ""));
            job.check(&run.trees).map_err(unfit)?;
        }

        let rehearsal = Rehearsal {
            run: &run,
            free: &free,
            whole: &whole,
            rollout,
            interrupt: self.interrupt,
        };
        let planned = |plan: &Plan| self.planned(plan, &run, &hosts, job, selection);
        let mode = rehearsal.mode(&self.planning, job, planned, listener)?;
        let conductor = free.in_mode(mode.clone());
        let part = conductor.settle(whole(&conductor));
        let logins = Logins {
            conductor: &conductor,
            part: &part,
        };
        let driver = Driver::new(&logins, &part.hosts, &part.rollout, self.interrupt);
        if rollout.confirms && matches!(mode, Mode::Free) {
            driver.confirm(listener)?;
        }
        let record = self
            .record(&run, selection, job, rollout, &part.hosts)?
            .map(|record| conductor.keep(record));
        let preview = Mutex::new(Vec::new());
        let store = |host: &str, answer: &Answer, recording: &Recording| {
            if let Some(record) = record {
                record.note_result(host, answer, recording);
            }
            if let Some(returner) = &returner {
                returner.hand_over(&run, job, host, recording.of(answer));
            }
            if draft.is_some() {
                let recorded = recording.of(answer).into_masked(&Masker::new());
                lock(&preview).push((host.to_owned(), recorded));
            }
        };
        let outcome = driver.run(&store, listener);
        if let Some(record) = record {
            record.end(&run, job, &self.typed_flags);
        }
        Ok(match draft {
            Some(draft) => {
                let preview = std::mem::take(&mut *lock(&preview));
                rehearsal.save(draft, &mode, job, preview, outcome, listener)
            }
            None => outcome,
        })
    }
}

impl Launcher<'_> {
    /// A function of `salina run` that may log in to hosts.
    pub fn call_runner(
        &self,
        name: &str,
        call: Call,
        rollout: &Rollout,
    ) -> Result<Value, NotStarted> {
        let (run, _) = self.prepare(self.project.select_none()?, None, rollout)?;
        match Conductor::new(&run, rollout, &[]).call_runner(name, call, &mut drop) {
            Answer::Value(returned) => Ok(returned.value),
            other => Err(Diagnostic::new(other.to_value().to_string(), "").into()),
        }
    }

    fn require_fit(
        &self,
        selection: &Selection,
        job: &Job,
        rollout: &Rollout,
        listener: &dyn Listener,
    ) -> Result<(), NotStarted> {
        let (is_orchestration, is_saved) = (
            matches!(job, Job::Orchestration(_)),
            matches!(self.planning, Planning::Save(_)),
        );
        let previews = job
            .of_states()
            .is_some_and(|job| matches!(job.goal, Goal::Apply | Goal::Preview));
        let misfit = if (rollout.undoes_on_failure || rollout.keeps_undo) && !previews {
            "--undo-on-failure and --keep-undo are for a function that applies states"
        } else if is_saved && (!job.may_apply_states() || rollout.confirms) {
            "--save-plan is for a function that applies states, without --confirm"
        } else if rollout.confirms && has_parts(job, rollout) && !job.may_apply_states() {
            "--confirm is for a function that applies states, without test=True"
        } else if is_orchestration && (selection.shard.is_some() || self.login_changes_hosts) {
            "--shard, --key-deploy and --pre-flight are not for an orchestration"
        } else if rollout.confirms
            && !listener.can_confirm()
            && !matches!(self.planning, Planning::None)
        {
            "--confirm needs a terminal"
        } else {
            return Ok(());
        };
        Err(NotStarted::Usage(Diagnostic::new(misfit, "")))
    }

    /// Those of a plan's hosts that the flags leave.
    fn planned(
        &self,
        plan: &Plan,
        run: &Run,
        hosts: &[Host],
        job: &Job,
        selection: &Selection,
    ) -> Result<Vec<Target>, Diagnostic> {
        if !matches!(job, Job::Orchestration(_)) {
            return Ok(hosts.iter().map(|host| host.target.clone()).collect());
        }
        let target = Expression {
            kind: Kind::List,
            text: &plan.hosts().join(","),
            delimiter: DELIMITER,
        };
        Ok(select::candidates(
            &run.trees,
            &run.roster,
            &Selection {
                target,
                ..*selection
            },
        )?
        .1)
    }

    /// Contacts no host, but may ask the user for passwords.
    pub(super) fn prepare(
        &self,
        selected: Selected,
        job: Option<&Job>,
        rollout: &Rollout,
    ) -> Result<(Arc<Run>, Vec<Target>), NotStarted> {
        if self.login_changes_hosts {
            let why = "and with --key-deploy or --pre-flight, a login changes a host";
            let judged = selected.require_judged_by_roster();
            judged.map_err(|fault| NotStarted::Usage(fault.note(why)))?;
        }
        let is_planned = !matches!(self.planning, Planning::None);
        let only_looks = matches!(self.planning, Planning::Save(_))
            || job.is_some_and(|job| job.call().named.is_set("test"));
        let (name, user) = (job.map_or("", Job::name), User::current_name());
        let needs_no_grain = selected.aim.conditions.is_empty() && rollout.by.is_none();
        let settings = Settings {
            spares_remotes: needs_no_grain && selected.trees.spares_remotes_for(name),
            aim: selected.aim,
            jid: self.jid.clone(),
            announcement: format!(
                "job {}: {name} by {user}{}",
                self.jid,
                if only_looks { ", as a preview" } else { "" }
            ),
            max_procs: rollout.max_procs,
            reconnect: self.reconnect,
            interrupted: self.interrupt.flag.clone(),
            health_check: rollout.health_check.clone(),
            undo: rollout.undo(),
            is_streamed: self.is_streamed,
            tells_states: self.tells_states,
            is_planned,
            console: None,
        };
        let keeps_logins = is_planned || job.is_some_and(|job| has_parts(job, rollout));
        let options = transport::Options {
            keeps_logins,
            ..self.transport.clone()
        };
        let transport = Transport::new(options, &selected.roster, self.prompter.clone())?;
        let run = Run::new(selected.trees, selected.roster, transport, settings);
        let run = Arc::new(run);
        if self.login_changes_hosts {
            guard::admit_changing_login(&run, &selected.targets)?;
        }
        Ok((run, selected.targets))
    }

    /// Refuses a shell on these hosts where `job`, its text, would be refused.
    pub fn admit_shell(
        &self,
        selected: Selected,
        job: &Job,
        rollout: &Rollout,
    ) -> Result<Arc<Run>, NotStarted> {
        guard::admit(&self.project.config, job)?;
        let (run, targets) = self.prepare(selected, Some(job), rollout)?;
        guard::admit_on(&run, job, &hosts::settle(&run, &targets, None, |_| true))?;
        Ok(run)
    }

    fn settle(
        &self,
        selection: &Selection,
        job: &Job,
        rollout: &Rollout,
    ) -> Result<(Arc<Run>, Vec<Host>), NotStarted> {
        let is_orchestration = matches!(job, Job::Orchestration(_));
        let mut selected = match is_orchestration {
            true => self.project.select_none()?,
            false => self.project.select(selection)?,
        };
        let other_shards = std::mem::take(&mut selected.other_shards);
        let (run, targets) = self.prepare(selected, Some(job), rollout)?;
        if let Origin::Rerun(rerun) = selection.origin {
            rerun.check_destinations(&run.transport, &targets)?;
        }
        self.interrupt.catch_signals()?;
        let must_stay = |target: &Target| match selection.origin {
            Origin::Rerun(rerun) => rerun.was_meant_for(target),
            _ => false,
        };
        let hosts = hosts::settle(&run, &targets, rollout.by.as_deref(), must_stay);
        // An empty shard is in order, unless all the others are empty too.
        if hosts.is_empty()
            && !is_orchestration
            && matches!(selection.origin, Origin::Command | Origin::Among(_))
            && hosts::settle(&run, &other_shards, None, |_| false).is_empty()
        {
            return Err(selection.matches_none().into());
        }
        Ok((run, hosts))
    }

    fn record(
        &self,
        run: &Run,
        selection: &Selection,
        job: &Job,
        rollout: &Rollout,
        hosts: &[Host],
    ) -> Result<Option<Record>, Diagnostic> {
        let target = match selection.origin {
            Origin::Schedule(entry) => Expression {
                kind: Kind::List,
                text: &entry.hosts.join(","),
                delimiter: DELIMITER,
            },
            _ => selection.target,
        };
        let destination = |Host { target, .. }: &Host| {
            Some((target.id.clone(), run.transport.destination(target)?))
        };
        let conditions = run.settings.aim.conditions.iter();
        let settings = RerunSettings {
            roster: self.project.roster_flags.clone(),
            destinations: hosts.iter().filter_map(destination).collect(),
            delimiter: target.delimiter.into(),
            conditions: conditions.map(|(written, _)| written.clone()).collect(),
            unasked: hosts::ids(hosts.iter().filter(|host| host.fault.is_some())),
            flags: rollout.as_flags(),
            confirms: rollout.confirms,
            checks_health: rollout.health_check.is_some(),
            is_scheduled: matches!(selection.origin, Origin::Schedule(_)),
            unrepeatable: match (&self.planning, job) {
                (Planning::Save(_), _) => Some("it only saved a plan".into()),
                (Planning::Apply(_), _) => {
                    Some("it applied a plan; save a new one for what is left".into())
                }
                (_, Job::Orchestration(_)) => Some("it is an orchestration; run that again".into()),
                _ => None,
            },
        };
        Record::begin(run, &target, job, hosts::ids(hosts), &settings)
    }
}
