//! A job on real hosts, from its selection to its record.

use std::sync::Arc;
use std::time::Duration;

use super::history::{self, Record, RerunSettings};
use super::hosts::{self, Host};
use super::returner::Returner;
use super::rollout::{Driver, Logins};
use super::{Expression, Interrupt, Jobs, Listener, NotStarted, Origin, Outcome};
use super::{Project, Rollout, Selected, Selection, guard};
use crate::diagnostic::Diagnostic;
use crate::fileserver::git;
use crate::matcher::{DELIMITER, Kind};
use crate::roster::Target;
use crate::transport::{self, Prompter, Transport};
use crate::visit::{Answer, HealthCheck, Job, Run, Settings, Status};

/// All that one job needs, apart from its hosts, its function and its rollout.
pub struct Launcher<'a> {
    pub project: Project,
    pub jid: String,
    pub transport: transport::Options,
    pub prompter: Arc<dyn Prompter>,
    /// Whether this job alone asks for `--key-deploy` or `--pre-flight`.
    pub login_changes_hosts: bool,
    pub interrupt: &'a Interrupt,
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
        let (run, hosts) = self.settle(selection, rollout)?;
        rollout.require_groups(&hosts)?;
        job.remember_secrets(&run.trees.pillars.secret_keys);
        let returner = Returner::configured(&run.trees)?;
        listener.begin(&self.jid, job, hosts::ids(&hosts))?;
        if hosts.is_empty() {
            return Ok(Outcome::Finished(Status::Ok));
        }
        if (hosts.iter()).any(|host| job.previews_states(config, &host.target).is_some()) {
            git::fetch_ahead(config);
        }

        let logins = Logins { run: &run, job };
        let driver = Driver::new(&logins, &hosts, rollout, self.interrupt);
        if rollout.confirms {
            let unfit = |failure| NotStarted::Usage(Diagnostic::new(format!("{failure}"), ""));
            job.check(&run.trees).map_err(unfit)?;
            driver.confirm(listener)?;
        }
        let record = self.record(&run, selection, job, rollout, &hosts)?;
        let store = |host: &str, recorded: &Answer| {
            if let Some(record) = &record {
                record.write(history::result(host, recorded));
            }
            if let Some(returner) = &returner {
                returner.hand_over(&run, job, host, recorded);
            }
        };
        let outcome = driver.run(&store, listener);
        if let Some(record) = record {
            record.end(&run, job);
        }
        Ok(outcome)
    }
}

impl Launcher<'_> {
    /// Contacts no host, but may ask the user for passwords.
    pub(super) fn prepare(
        &self,
        selected: Selected,
        rollout: &Rollout,
    ) -> Result<(Arc<Run>, Vec<Target>), NotStarted> {
        if self.login_changes_hosts {
            let why = "and with --key-deploy or --pre-flight, a login changes a host";
            let judged = selected.require_judged_by_roster();
            judged.map_err(|fault| NotStarted::Usage(fault.note(why)))?;
        }
        let settings = Settings {
            aim: selected.aim,
            jid: self.jid.clone(),
            max_procs: rollout.max_procs,
            reconnect: self.reconnect,
            interrupted: self.interrupt.flag.clone(),
            health_check: rollout.health_check.as_ref().map(|check| HealthCheck {
                command: check.command.clone(),
                ..*check
            }),
            verifies_login: rollout.verifies_login,
            is_streamed: self.is_streamed,
            tells_states: self.tells_states,
        };
        let transport = Transport::new(
            self.transport.clone(),
            &selected.roster,
            self.prompter.clone(),
        )?;
        let run = Run::new(selected.trees, selected.roster, transport, settings);
        Ok((run.into(), selected.targets))
    }

    fn settle(
        &self,
        selection: &Selection,
        rollout: &Rollout,
    ) -> Result<(Arc<Run>, Vec<Host>), NotStarted> {
        let mut selected = self.project.select(selection)?;
        let other_shards = std::mem::take(&mut selected.other_shards);
        let (run, targets) = self.prepare(selected, rollout)?;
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
            && matches!(selection.origin, Origin::Command)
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
        };
        Record::begin(run, &target, job, hosts::ids(hosts), &settings)
    }
}
