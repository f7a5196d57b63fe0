//! Settling a job's hosts and their groups, by asking those of which the roster says too little.

use std::collections::HashMap;
use std::sync::Arc;

use super::pool;
use crate::diagnostic::Diagnostic;
use crate::roster::Target;
use crate::value::Value;
use crate::visit::{self, Answer, Failure, Run};

#[derive(Default)]
pub struct Survey {
    /// In the roster's order, with those that could not be asked.
    pub targets: Vec<Target>,
    /// By host, its value of the grain that batches go by.
    pub(super) groups: HashMap<String, Value>,
    /// By host, why it could not be asked. Such a host fails.
    unasked: HashMap<String, Failure>,
}

impl Survey {
    /// A host for which `is_owed` holds stays even if it does not match, and is reported as skipped.
    pub fn take(
        run: &Arc<Run>,
        candidates: &[Target],
        batch_by: Option<&str>,
        is_owed: impl Fn(&Target) -> bool,
    ) -> Self {
        let ask = |target: &Target| {
            if run.is_interrupted() {
                return Err(Failure::Other(Diagnostic::new("interrupted", "")));
            }
            visit::standing(run, target, batch_by)
        };
        let has_to_ask = |target: &Target| run.settings.aim.has_to_ask(target, batch_by);
        let standings = if candidates.iter().any(has_to_ask) {
            pool::map_at_once(run.settings.max_procs, candidates, ask)
        } else {
            candidates.iter().map(ask).collect()
        };
        let mut survey = Self::default();
        for (target, standing) in candidates.iter().zip(standings) {
            let id = target.id.clone();
            match standing {
                Ok(standing) if !standing.is_meant && !is_owed(target) => continue,
                Ok(standing) => survey
                    .groups
                    .extend(standing.group.map(|group| (id, group))),
                Err(failure) => drop(survey.unasked.insert(id, failure)),
            }
            survey.targets.push(target.clone());
        }
        survey
    }

    pub fn unasked(&self) -> Vec<String> {
        let ids = self.targets.iter().map(|target| target.id.clone());
        ids.filter(|id| self.unasked.contains_key(id)).collect()
    }

    /// A misspelt grain would put all hosts in one group.
    pub fn require_groups(&self, grain: &str) -> Result<(), Diagnostic> {
        if !self.groups.is_empty() || self.targets.len() == self.unasked.len() {
            return Ok(());
        }
        let cause = format!("none of the hosts has a grain `{grain}`");
        Err(Diagnostic::new("cannot use --batch-by", cause))
    }

    pub(super) fn failure_of(&self, target: &Target) -> Option<Answer> {
        let why = self.unasked.get(&target.id)?;
        let fault = Diagnostic::new("cannot ask it whether and when the job is for it", why);
        let hint = "give its grains in the roster, or leave it out by its ID with --exclude";
        Some(Answer::Failed(Failure::Other(fault.hint(hint.to_owned()))))
    }
}
