//! What a rehearsal has previewed, to which the run that follows it is held.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use crate::diagnostic::Diagnostic;
use crate::jobs::hosts::Host;
use crate::memo::{Memo, lock};
use crate::roster::{Roster, Target};
use crate::secrets::Masker;
use crate::visit::{self, Answer, Job, Note, Observer, Previewed, Run};

/// What one step is to do on one host.
pub enum Entry {
    States(Box<Previewed>),
    /// A function, which has no preview.
    Call,
    /// Nothing can be applied, and this says why.
    Unusable(Answer),
}

/// By the step's path, and then by host. The controller's own states go by no name.
type Entries = BTreeMap<String, BTreeMap<String, Arc<Mutex<Entry>>>>;

#[derive(Default)]
pub struct Ledger {
    /// By step, the hosts of the saved plan that is being applied.
    planned: Option<BTreeMap<String, Vec<String>>>,
    entries: Mutex<Entries>,
    keys: Memo<String, Result<String, Diagnostic>>,
    refused: Mutex<HashMap<String, Diagnostic>>,
    hooks: Mutex<Vec<(String, Answer)>>,
}

impl Ledger {
    pub const CONTROLLER: &str = "";

    pub fn for_saved_plan(planned: BTreeMap<String, Vec<String>>) -> Self {
        Self {
            planned: Some(planned),
            ..Self::default()
        }
    }

    pub(super) fn is_for_saved_plan(&self) -> bool {
        self.planned.is_some()
    }

    pub fn entries(&self) -> Entries {
        lock(&self.entries).clone()
    }

    /// The host's key for saved plans, which it is asked for once.
    pub fn key(&self, run: &Arc<Run>, target: &Target) -> Result<String, Diagnostic> {
        self.keys
            .get(target.id.clone(), || visit::plan_key(run, target))
    }

    pub fn known_key(&self, host: &str) -> Result<String, Diagnostic> {
        self.keys.get(host.into(), || {
            Err(Diagnostic::new("it no longer matches its target", ""))
        })
    }

    /// The host then fails in each of its steps, untouched.
    pub fn refuse(&self, host: &str, why: Diagnostic) {
        lock(&self.refused).entry(host.into()).or_insert(why);
    }

    pub(super) fn note_hook(&self, label: String, answer: &Answer) {
        lock(&self.hooks).push((label, answer.masked(&Masker::new())));
    }

    pub fn take_hooks(&self) -> Vec<(String, Answer)> {
        std::mem::take(&mut lock(&self.hooks))
    }

    pub(super) fn forget(&self, path: &str, host: &str) {
        lock(&self.entries)
            .get_mut(path)
            .map(|hosts| hosts.remove(host));
    }

    pub fn hosts_that_may_change(&self) -> usize {
        let may_change = |entry: &Mutex<Entry>| match &*lock(entry) {
            Entry::States(previewed) => previewed.may_change(),
            Entry::Call => true,
            Entry::Unusable(_) => false,
        };
        let entries = self.entries();
        let changing = entries
            .values()
            .flatten()
            .filter(|(_, entry)| may_change(entry));
        let hosts = BTreeSet::from_iter(changing.map(|(host, _)| host.as_str()));
        // The controller counts only where it is alone, since each step is a state of its own.
        hosts
            .iter()
            .filter(|host| **host != Self::CONTROLLER)
            .count()
            .max(hosts.len().min(1))
    }

    pub(super) fn keep_planned(&self, path: &str, hosts: &mut Vec<Host>) {
        if let Some(planned) = &self.planned {
            hosts.retain(|host| {
                let is_planned = planned
                    .get(path)
                    .is_some_and(|ids| ids.contains(&host.target.id));
                if !is_planned {
                    log::warn!("{}: left out, since it is not in the plan", host.target.id);
                }
                is_planned
            });
        }
    }

    /// Leaves the hosts that were previewed, and fails those that are refused or no longer match.
    pub(super) fn hold(&self, path: &str, roster: &Roster, hosts: &mut Vec<Host>) {
        let previewed = || {
            Vec::from_iter(
                lock(&self.entries)
                    .get(path)
                    .into_iter()
                    .flat_map(|hosts| hosts.keys().cloned()),
            )
        };
        let ids = self.planned.as_ref().map_or_else(previewed, |planned| {
            planned.get(path).cloned().unwrap_or_default()
        });
        hosts.retain(|host| ids.contains(&host.target.id));
        for target in roster
            .targets()
            .iter()
            .filter(|target| ids.contains(&target.id))
        {
            if !hosts.iter().any(|host| host.target.id == target.id) {
                let fault = Some(Diagnostic::new("it no longer matches its target", ""));
                hosts.push(Host {
                    target: target.clone(),
                    group: None,
                    fault,
                });
            }
        }
        for host in hosts {
            host.fault = lock(&self.refused)
                .get(&host.target.id)
                .cloned()
                .or(host.fault.take());
        }
    }

    fn name_of<'a>(run: &Run, target: &'a Target) -> &'a str {
        run.console_of(target)
            .map_or(&target.id, |_| Self::CONTROLLER)
    }

    pub(super) fn rehearse(
        &self,
        path: &str,
        run: &Arc<Run>,
        target: &Target,
        job: &Job,
        observer: Observer,
    ) -> Answer {
        let name = Self::name_of(run, target);
        let (answer, entry) = match job.previews_states(&run.trees.config, target) {
            None => (
                Answer::Value("it would be called".into()),
                Some(Entry::Call),
            ),
            Some(true) => (visit::visit(run, target, job, observer), None),
            Some(false) => {
                let (answer, previewed) = visit::preview(run, target, job, observer);
                // For a host whose pillar says `test: True`, the preview is the whole job.
                let previewed =
                    previewed.filter(|_| !run.notes.has(&target.id, Note::OnlyPreviewed));
                (
                    answer,
                    previewed.map(|previewed| Entry::States(previewed.into())),
                )
            }
        };
        let needs_key = run.settings.is_planned
            && name != Self::CONTROLLER
            && !matches!(answer, Answer::Failed(_));
        let (answer, entry) = match needs_key.then(|| self.key(run, target)) {
            Some(Err(fault)) => (Answer::Failed(fault.into()), None),
            _ => (answer, entry),
        };
        let entry = entry.unwrap_or_else(|| Entry::Unusable(answer.masked(&Masker::new())));
        lock(&self.entries)
            .entry(path.into())
            .or_default()
            .insert(name.into(), Arc::new(entry.into()));
        answer
    }

    /// With `checks`, a host is previewed once more, since its turn may have been long in coming.
    pub(super) fn apply(
        &self,
        path: &str,
        run: &Arc<Run>,
        target: &Target,
        job: &Job,
        checks: bool,
        observer: Observer,
    ) -> Answer {
        let entry = lock(&self.entries)
            .get(path)
            .and_then(|hosts| hosts.get(Self::name_of(run, target)).cloned());
        let Some(entry) = entry else {
            return Answer::Failed(
                Diagnostic::new("this was not among what was previewed", "").into(),
            );
        };
        match &*lock(&entry) {
            Entry::Call => visit::visit(run, target, job, observer),
            Entry::Unusable(answer) => answer.masked(&Masker::new()),
            Entry::States(previewed) => {
                visit::objection_at_login(run, target).unwrap_or_else(|| {
                    visit::apply_previewed(run, target, previewed, checks, observer).unwrap_or_else(
                        |id| {
                            let fault = Diagnostic::new(
                                "refused, with nothing changed",
                                format!("its preview has changed, first in `{id}`"),
                            );
                            self.refuse(&target.id, fault.clone());
                            Answer::Failed(fault.into())
                        },
                    )
                })
            }
        }
    }
}
