//! From the targeting flags to hosts, as far as that goes without contacting any.

use std::collections::HashSet;

use super::rerun::Rerun;
use super::{Chosen, Exit, Invocation, Stop};
use crate::jobs::{self, Selection};
use crate::report::terminal;
use crate::roster::Target;
use crate::value::Map;
use crate::visit::{Aim, Offline};
use crate::{config, map};

impl Invocation<'_> {
    /// The hosts that the roster does not rule out, and what they have to meet.
    pub(super) fn candidates(&self, selection: &Selection) -> Result<(Chosen, Aim), Stop> {
        let (trees, roster) = self.load()?;
        let exclusions = &self.flags.targeting.exclude;
        let (aim, targets) = jobs::select(&trees, &roster, selection, exclusions)?;
        let chosen = Chosen {
            trees,
            roster,
            targets,
        };
        Ok((chosen, aim))
    }

    /// A shard, or the failures of a job, may well be no host at all. Shards are dealt before any
    /// host is asked, so that they fit together whatever the hosts say to each.
    pub(super) fn narrow(
        &self,
        chosen: &mut Chosen,
        aim: &mut Aim,
        rerun: Option<&Rerun>,
    ) -> Result<(), Stop> {
        let mut dealt = chosen.targets.clone();
        if let Some(rerun) = rerun {
            rerun.narrow(self, chosen, aim)?;
        }
        if let Some(shard) = self.flags.targeting.shard {
            shard.keep(&mut dealt);
            let is_dealt = |target: &Target| dealt.iter().any(|own| own.id == target.id);
            chosen.targets.retain(is_dealt);
        }
        Ok(())
    }

    /// [`Self::narrow`] for a command that is no job.
    fn narrow_as_asked(&self, chosen: &mut Chosen, aim: &mut Aim) -> Result<(), Stop> {
        let is_rerun = self.flags.targeting.rerun_failed.is_some();
        let rerun = is_rerun.then(|| Rerun::find(self, false)).transpose()?;
        self.narrow(chosen, aim, rerun.as_ref())
    }

    /// By cached grains, for a command that contacts no host. One that cannot be judged is kept.
    fn estimate(&self, selection: &Selection) -> Result<(Chosen, Aim), Stop> {
        let (mut chosen, mut aim) = self.candidates(selection)?;
        let ruled_out =
            |target: &&Target| aim.judge(&Offline::new(&chosen.trees, target)) == Some(false);
        let ruled_out = chosen.targets.iter().filter(ruled_out);
        let ruled_out: HashSet<_> = ruled_out.map(|target| target.id.clone()).collect();
        if chosen.targets.iter().all(|one| ruled_out.contains(&one.id)) {
            return Err(none_matches(selection));
        }
        self.narrow_as_asked(&mut chosen, &mut aim)?;
        chosen.targets.retain(|one| !ruled_out.contains(&one.id));
        Ok((chosen, aim))
    }

    pub(super) fn choose(&self, selection: &Selection) -> Result<Chosen, Stop> {
        Ok(self.estimate(selection)?.0)
    }

    /// For a command that decides whom to trust, which neither a cache nor a host may sway.
    pub(super) fn choose_by_roster(&self, selection: &Selection) -> Result<Chosen, Stop> {
        let (mut chosen, mut aim) = self.candidates(selection)?;
        self.narrow_as_asked(&mut chosen, &mut aim)?;
        let is_unjudged = |target: &&Target| aim.judge_by_roster(target).is_none();
        let unjudged: Vec<_> = chosen.targets.iter().filter(is_unjudged).collect();
        if !unjudged.is_empty() {
            return Err(Stop::error(format!(
                "{}\n  hint: name the hosts by their IDs, or give their grains in the roster",
                cannot_judge(&unjudged)
            )));
        }
        Ok(chosen)
    }

    pub(super) fn list_hosts(&self, target: &str) -> Result<Exit, Stop> {
        let (chosen, aim) = self.estimate(&self.selection(target))?;
        let is_judged =
            |target: &&Target| aim.judge(&Offline::new(&chosen.trees, target)).is_some();
        let (judged, unjudged): (Vec<_>, Vec<_>) = chosen.targets.iter().partition(is_judged);
        let hosts = judged.iter().map(|target| (&target.id, &target.host));
        let roster = self.flags.connection.roster_options(&self.config)?.file;
        let roster = roster.unwrap_or_else(|| self.config.roster_file.clone());
        self.output
            .value(&map! {config::shown(&roster) => Map::from_iter(hosts)}.into());
        if unjudged.is_empty() {
            return Ok(Exit::Success);
        }
        terminal::say(&format!(
            "salina: {}\n  hint: any function run on a host, such as test.ping, caches its grains",
            cannot_judge(&unjudged)
        ));
        Ok(Exit::HostFailed)
    }
}

pub(super) fn none_matches(selection: &Selection) -> Stop {
    let expression = selection.expression;
    Stop::error(format!(
        "no host matches `{expression}`, or --exclude leaves none of them"
    ))
}

pub(super) fn cannot_judge(targets: &[&Target]) -> String {
    let ids = Vec::from_iter(targets.iter().map(|target| &*target.id)).join(", ");
    format!("it takes a login to tell whether these hosts match: {ids}")
}
