//! Settling a job's hosts and their groups, by asking those of which the roster says too little.

use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::pool;
use crate::roster::Target;
use crate::value::Value;
use crate::visit::{self, Failure, Run};

/// One of the hosts that a job is for.
#[derive(Clone)]
pub struct Host {
    pub target: Target,
    /// Its value of the grain that batches go by.
    pub group: Option<Value>,
    /// Why it could not be asked whether it matches. It fails with this when its turn comes.
    pub fault: Option<Diagnostic>,
}

/// Keeps the order. A host for which `must_stay` holds is kept even if it does not match, so that
/// it is reported as skipped.
pub fn settle(
    run: &Arc<Run>,
    candidates: &[Target],
    batch_by: Option<&str>,
    must_stay: impl Fn(&Target) -> bool,
) -> Vec<Host> {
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
    let mut hosts = Vec::new();
    for (target, standing) in candidates.iter().cloned().zip(standings) {
        let (group, fault) = match standing {
            Ok(standing) if !standing.is_meant && !must_stay(&target) => continue,
            Ok(standing) => (standing.group, None),
            Err(why) => (None, Some(cannot_ask(why))),
        };
        hosts.push(Host {
            target,
            group,
            fault,
        });
    }
    hosts
}

fn cannot_ask(why: Failure) -> Diagnostic {
    let hint = "give its grains in the roster, or leave it out by its ID with --exclude";
    Diagnostic::new("cannot ask it whether and when the job is for it", why).hint(hint.to_owned())
}

pub fn ids<'a>(hosts: impl IntoIterator<Item = &'a Host>) -> Vec<String> {
    Vec::from_iter(hosts.into_iter().map(|host| host.target.id.clone()))
}
