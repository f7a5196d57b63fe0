//! The commands that select hosts and run no job on them.

use super::{Exit, Invocation, Stop};
use crate::config;
use crate::declare::Call;
use crate::diagnostic::Severity;
use crate::jobs::{self, Selection};
use crate::report::ci::Reports;
use crate::report::{findings, terminal};
use crate::value::Map;
use crate::{check, map};

impl Invocation<'_> {
    pub(super) fn check(&self, selection: &Selection, call: &Call) -> Result<Exit, Stop> {
        let flags = &self.flags.ci;
        let grains = self.assumed_grains()?;
        let selected = self.project()?.select_by_cache(selection)?;
        let hosts = Vec::from_iter(selected.targets.iter().map(|target| target.id.clone()));
        let mut reports = Reports::open(&flags.paths(), &jobs::new_jid(), "check", hosts)?;
        let audit = check::check(&selected, &grains, call);
        findings::show(self.output, &audit);

        let failing = if flags.strict {
            Severity::Warning
        } else {
            Severity::Error
        };
        if reports.keeps_answers() {
            (audit.answers(failing)).for_each(|(host, answer)| reports.keep(host, || answer));
        }
        let exit = Exit::of_hosts(audit.passes(failing));
        reports.finish(exit as u8)?;
        Ok(exit)
    }

    pub(super) fn list_hosts(&self, selection: &Selection) -> Result<Exit, Stop> {
        let project = self.project()?;
        let selected = project.select_by_cache(selection)?;
        let (judged, complaint) = selected.judged_by_cache();
        let hosts = Map::from_iter(judged.iter().map(|target| (&target.id, &target.host)));
        let roster = project.roster.file.as_ref();
        let roster = config::shown(roster.unwrap_or(&self.config.roster_file));
        self.output.value(&map! {roster => hosts}.into());
        if let Some(complaint) = &complaint {
            terminal::say(&format!("salina: {complaint}"));
        }
        Ok(Exit::of_hosts(complaint.is_none()))
    }
}
