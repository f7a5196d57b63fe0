//! The commands that review a tree, and contact no host.

use super::words::{Action, Command};
use super::{Exit, Invocation, Stop};
use crate::calls::explain::Question;
use crate::calls::{self, Caller, Site};
use crate::check::diff::{self, Asked, Change};
use crate::config::text;
use crate::declare::Call;
use crate::diagnostic::Diagnostic;
use crate::jobs::Selection;
use crate::report::ci::Kind;
use crate::report::{destination, differences};
use crate::value::Map;
use crate::value::suggest::did_you_mean;
use crate::{check, visit};

/// Whether tokens stand for all secrets under this command.
pub(super) fn is_keyless(command: &Command) -> bool {
    match command {
        Command::OnHosts(_, action) => matches!(action, Action::Check(_) | Action::Diff(..)),
        Command::Run { function, .. } => calls::resolve(function, Caller::Console)
            .is_ok_and(|it| matches!(it.site, Site::Explain(..))),
        _ => false,
    }
}

impl Invocation<'_> {
    /// What `--grains` gives.
    pub(super) fn assumed_grains(&self) -> Result<Map, Diagnostic> {
        let grains = self.flags.ci.grains.as_deref().map(text::read_yaml_mapping);
        Ok(grains.transpose()?.unwrap_or_default())
    }

    pub(super) fn diff(
        &self,
        selection: &Selection,
        revision: &str,
        call: &Call,
    ) -> Result<Exit, Stop> {
        let (flags, paths) = (&self.flags.ci, self.flags.ci.paths());
        let is_markdown = |(kind, _): &(Kind, _)| matches!(kind, Kind::Markdown);
        if paths.events.is_some() || !paths.documents.iter().all(is_markdown) {
            return Err(Stop::usage(
                "`salina diff` writes no events, and only a Markdown report",
            ));
        }
        if flags.strict {
            return Err(Stop::usage("--strict is for `salina check`"));
        }
        let asked = Asked {
            revision,
            selection,
            grains: &self.assumed_grains()?,
            call,
            project: &|config| self.flags.connection.project(config),
        };
        let found = diff::diff(&self.config, &asked)?;
        differences::show(self.output, &found);
        for (_, path) in paths.documents {
            differences::write_report(destination::open(path, false)?, path, &found)?;
        }

        let may_differ = |it: &Change| it.is_difference() || matches!(it, Change::Unchecked(_));
        Ok(
            if found.hosts_with(|it| matches!(it, Change::Error(_))) > 0 {
                Exit::HostFailed
            } else if flags.detailed_exit_code && found.hosts_with(may_differ) > 0 {
                Exit::Changed
            } else {
                Exit::Success
            },
        )
    }

    pub(super) fn explain(&self, question: Question) -> Result<Exit, Stop> {
        let (trees, roster) = self.load()?;
        let id = question.minion.as_deref().unwrap_or_default();
        let targets = roster.targets();
        let target = targets
            .iter()
            .find(|target| target.id == id)
            .ok_or_else(|| {
                let hint = did_you_mean(id, targets.iter().map(|target| &target.id));
                Diagnostic::new(format!("`{id}` is not in the roster"), "").hint(hint)
            })?;
        let grains = check::GivenGrains::new(&self.assumed_grains()?, &roster).of(&target.id);
        let explanation = visit::absent::explain(&trees, target, &grains, &question)?;
        self.output.value(&explanation);
        Ok(Exit::Success)
    }
}
