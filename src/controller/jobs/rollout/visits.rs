//! The seam between a rollout and its hosts.

use std::sync::Arc;

use crate::roster::Target;
use crate::visit::{self, Answer, Job, Note, Observer, Run};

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
}

pub struct Logins<'a> {
    pub run: &'a Arc<Run>,
    pub job: &'a Job,
}

impl Visits for Logins<'_> {
    type Previewed = visit::Previewed;

    fn visit(&self, target: &Target, observer: Observer) -> Answer {
        visit::visit(self.run, target, self.job, observer)
    }

    fn preview(&self, target: &Target, observer: Observer) -> (Answer, Option<Self::Previewed>) {
        visit::preview(self.run, target, self.job, observer)
    }

    fn may_change(previewed: &Self::Previewed) -> bool {
        previewed.may_change()
    }

    fn apply(&self, target: &Target, previewed: Self::Previewed, observer: Observer) -> Answer {
        visit::objection_at_login(self.run, target)
            .unwrap_or_else(|| visit::apply_previewed(self.run, target, previewed, observer))
    }

    fn applies_states(&self, target: &Target) -> bool {
        self.job.previews_states(&self.run.trees.config, target) == Some(false)
    }

    fn has_note(&self, target: &Target, note: Note) -> bool {
        self.run.notes.has(&target.id, note)
    }
}
