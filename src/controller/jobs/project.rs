//! From a [`Selection`] to hosts, as far as that goes without contacting any.

use std::collections::HashSet;
use std::sync::Arc;

use super::select::{self, Origin, Selection};
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::roster::{self, Roster, Target};
use crate::visit::{self, Aim, Offline, Trees};

type Result<T> = std::result::Result<T, Vec<Diagnostic>>;

/// Where the trees and the roster are.
pub struct Project {
    pub config: Arc<Config>,
    pub roster: roster::Options,
    /// The flags that would name this roster, by which the history tells rosters apart.
    pub roster_flags: Vec<String>,
}

/// A loaded project, and those of its hosts that a selection may mean.
pub struct Selected {
    pub trees: Trees,
    pub roster: Roster,
    /// What a host still has to meet, where the roster does not say.
    pub aim: Aim,
    pub targets: Vec<Target>,
    /// Those that only `--shard` leaves out.
    pub(super) other_shards: Vec<Target>,
}

impl Project {
    pub fn load(&self) -> Result<(Trees, Roster)> {
        let trees = Trees::load(self.config.clone())?;
        let outside = visit::offline_outside(trees.states.clone());
        let roster = Roster::load(&self.config, &trees.renderer, &self.roster, outside)?;
        Ok((trees, roster))
    }

    /// The hosts that the roster does not rule out.
    pub(super) fn select(&self, selection: &Selection) -> Result<Selected> {
        self.narrow(self.candidates(selection)?, selection)
    }

    /// For a job that has no hosts of its own.
    pub(super) fn select_none(&self) -> Result<Selected> {
        let (trees, roster) = self.load()?;
        Ok(Selected {
            trees,
            roster,
            aim: Aim::default(),
            targets: Vec::new(),
            other_shards: Vec::new(),
        })
    }

    /// By cached grains, for a command that contacts no host. One that cannot be judged is kept.
    pub fn select_by_cache(&self, selection: &Selection) -> Result<Selected> {
        let all = self.candidates(selection)?;
        let may_match =
            |target: &&Target| all.aim.judge(&Offline::new(&all.trees, target)) != Some(false);
        let kept = all.targets.iter().filter(may_match);
        let kept: HashSet<_> = kept.map(|target| target.id.clone()).collect();
        if kept.is_empty() {
            return Err(selection.matches_none().into());
        }
        let mut selected = self.narrow(all, selection)?;
        selected.targets.retain(|target| kept.contains(&target.id));
        Ok(selected)
    }

    /// For a command that decides whom to trust, which neither a cache nor a host may sway.
    pub fn select_by_roster(&self, selection: &Selection) -> Result<Selected> {
        let selected = self.select(selection)?;
        selected.require_judged_by_roster()?;
        Ok(selected)
    }

    fn candidates(&self, selection: &Selection) -> Result<Selected> {
        let (trees, roster) = self.load()?;
        let (aim, targets) = select::candidates(&trees, &roster, selection)?;
        Ok(Selected {
            trees,
            roster,
            aim,
            targets,
            other_shards: Vec::new(),
        })
    }

    /// This may leave no host. Shards are dealt from all candidates, before any host is asked, so
    /// that they fit together whatever the hosts answer.
    fn narrow(&self, mut selected: Selected, selection: &Selection) -> Result<Selected> {
        let shard = selection.shard.map(|shard| shard.deal(&selected.targets));
        match selection.origin {
            Origin::Command => {}
            Origin::Among(hosts) => {
                selected.targets.retain(|target| hosts.contains(&target.id));
                if selected.targets.is_empty() {
                    let cause = format!("it ran on {}", hosts.join(", "));
                    return Err(Diagnostic::new(
                        "the target matches none of the job's hosts",
                        cause,
                    )
                    .into());
                }
            }
            Origin::Rerun(rerun) => rerun.narrow(self, &mut selected)?,
            Origin::Schedule(entry) => entry.narrow(&mut selected),
        }
        if let Some(own) = shard {
            let is_other = |target: &mut Target| !own.contains(&target.id);
            selected.other_shards = selected.targets.extract_if(.., is_other).collect();
        }
        Ok(selected)
    }
}

impl Selected {
    pub(super) fn require_judged_by_roster(&self) -> std::result::Result<(), Diagnostic> {
        let is_unjudged = |target: &&Target| self.aim.judge_by_roster(target).is_none();
        let hint = "name the hosts by their IDs, or give their grains in the roster";
        let fault = cannot_judge(self.targets.iter().filter(is_unjudged));
        fault.map_or(Ok(()), |fault| Err(fault.hint(hint.to_owned())))
    }

    /// The hosts that match by their cached grains, and a complaint about those that have none.
    pub fn judged_by_cache(&self) -> (Vec<&Target>, Option<Diagnostic>) {
        let is_judged =
            |target: &&Target| self.aim.judge(&Offline::new(&self.trees, target)).is_some();
        let (judged, unjudged): (Vec<_>, Vec<_>) = self.targets.iter().partition(is_judged);
        let hint = "any function run on a host, such as test.ping, caches its grains";
        let fault = cannot_judge(unjudged.into_iter());
        (judged, fault.map(|fault| fault.hint(hint.to_owned())))
    }
}

fn cannot_judge<'a>(targets: impl Iterator<Item = &'a Target>) -> Option<Diagnostic> {
    let ids = Vec::from_iter(targets.map(|target| &*target.id));
    let headline = "it takes a login to tell whether these hosts match";
    (!ids.is_empty()).then(|| Diagnostic::new(format!("{headline}: {}", ids.join(", ")), ""))
}
