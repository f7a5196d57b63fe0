//! The seam between a rollout and its hosts.

use super::When;
use crate::jobs::conductor::{Conductor, Part};
use crate::roster::Target;
use crate::visit::{self, Activity, Answer, Note, Observer};

/// One job's visits, called from many threads at once. [`Logins`] makes real ones.
pub trait Visits: Sync {
    /// What a preview leaves to be applied.
    type Previewed: Send;

    fn visit(&self, target: &Target, observer: Observer) -> Answer;
    fn preview(&self, target: &Target, observer: Observer) -> (Answer, Option<Self::Previewed>);
    fn may_change(previewed: &Self::Previewed) -> bool;
    fn apply(&self, target: &Target, previewed: Self::Previewed, observer: Observer) -> Answer;
    /// Whether the job applies states there, unless the host's pillar makes a preview of it.
    fn applies_states(&self, target: &Target) -> bool;
    /// Whether a visit so far has left this note on the host.
    fn has_note(&self, target: &Target, note: Note) -> bool;
    /// Runs the orchestration that goes before or after these hosts, if there is one.
    fn around(
        &self,
        when: When,
        batch: &[String],
        tell: &mut dyn FnMut(Activity),
    ) -> Option<Answer>;
}

pub struct Logins<'a> {
    pub conductor: &'a Conductor,
    pub part: &'a Part,
}

impl Visits for Logins<'_> {
    type Previewed = visit::Previewed;

    fn visit(&self, target: &Target, observer: Observer) -> Answer {
        self.conductor.visit(self.part, target, observer)
    }

    fn preview(&self, target: &Target, observer: Observer) -> (Answer, Option<Self::Previewed>) {
        visit::preview(&self.part.run, target, &self.part.job, observer)
    }

    fn may_change(previewed: &Self::Previewed) -> bool {
        previewed.may_change()
    }

    fn apply(&self, target: &Target, previewed: Self::Previewed, observer: Observer) -> Answer {
        let run = &self.part.run;
        let changed = |id| {
            Answer::Skipped(format!(
                "its preview has changed since it was confirmed, first in `{id}`"
            ))
        };
        let apply = || {
            visit::apply_previewed(run, target, &previewed, true, observer).unwrap_or_else(changed)
        };
        visit::objection_at_login(run, target).unwrap_or_else(apply)
    }

    fn applies_states(&self, target: &Target) -> bool {
        self.part
            .job
            .previews_states(&self.part.run.trees.config, target)
            == Some(false)
    }

    fn has_note(&self, target: &Target, note: Note) -> bool {
        self.part.run.notes.has(&target.id, note)
    }

    fn around(
        &self,
        when: When,
        batch: &[String],
        tell: &mut dyn FnMut(Activity),
    ) -> Option<Answer> {
        self.conductor.around(self.part, when, batch, tell)
    }
}
