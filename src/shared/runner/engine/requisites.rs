//! Whether a state may run, given how its requisites went.

use serde::{Deserialize, Serialize};

use crate::protocol::Requisite::{self, *};
use crate::protocol::{Bundle, Outcome, Verdict};

/// What later states need to know of an outcome.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Seen {
    verdict: Verdict,
    pub changed: bool,
}

impl From<&Outcome> for Seen {
    fn from(outcome: &Outcome) -> Self {
        Self {
            verdict: outcome.verdict,
            // Many previews name no changes, though the real run will have some.
            changed: !outcome.changes.is_empty() || outcome.verdict == Verdict::Pending,
        }
    }
}

impl Seen {
    pub fn has_failed(self) -> bool {
        self.verdict == Verdict::Failed
    }
}

pub enum Decision {
    Run {
        changed_watches: Vec<usize>,
    },
    Skip(Outcome),
    /// Skipped, and what an earlier run left owing stays so.
    Postpone(Outcome),
}

/// A requisite with no result yet is passed over. That happens only while a state is predicted
/// for a `prereq`, whose holder has yet to run. `is_owed` says that an earlier run saw a change
/// for its `onchanges`.
pub fn decide(
    bundle: &Bundle,
    state: usize,
    results: &[Option<Seen>],
    previews: &[Option<Seen>],
    is_owed: bool,
) -> Decision {
    let of = |kinds: &[Requisite]| -> Vec<(usize, Seen)> {
        let requisites = bundle.states[state].requisites.iter();
        let wanted = requisites.filter(|(kind, _)| kinds.contains(kind));
        let seen = |&(kind, target): &(Requisite, usize)| {
            let source = if kind == Prereq { previews } else { results };
            Some((target, source[target]?))
        };
        wanted.filter_map(seen).collect()
    };
    let failed = |(_, seen): &(usize, Seen)| seen.has_failed();
    let changed = |target: &(usize, Seen)| target.1.changed && !failed(target);
    let skip = |comment| Decision::Skip(Outcome::succeeded(comment));

    let mut blocking = of(&[Require, Watch, Prereq, Prerequired]);
    blocking.retain(failed);
    for alternatives in [of(&[RequireAny]), of(&[WatchAny])] {
        if alternatives.iter().all(failed) {
            blocking.extend(alternatives);
        }
    }
    if !blocking.is_empty() {
        let states = blocking.iter().map(|(target, _)| &bundle.states[*target]);
        let names = states.map(|state| format!("{}.{}", state.sls, state.id));
        let names = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(names)).join(", ");
        let comment = format!("One or more requisite failed: {names}");
        return Decision::Skip(Outcome::failed(comment));
    }

    let none_of = |targets: Vec<_>, test: &dyn Fn(&(usize, Seen)) -> bool| {
        !targets.is_empty() && !targets.iter().any(test)
    };
    if none_of(of(&[Prereq]), &|(_, seen)| seen.verdict == Verdict::Pending) {
        return skip("No changes detected");
    }
    if none_of(of(&[Onfail]), &failed)
        || none_of(of(&[OnfailAny]), &failed)
        || !of(&[OnfailAll]).iter().all(failed)
    {
        return skip("State was not run because onfail req did not change");
    }
    if none_of(of(&[Onchanges, OnchangesAny]), &changed) {
        let comment = "State was not run because none of the onchanges reqs changed";
        if !is_owed {
            return skip(comment);
        }
        if of(&[Onchanges, OnchangesAny]).iter().any(failed) {
            return Decision::Postpone(Outcome::succeeded(comment));
        }
    }

    let watches = of(&[Watch, WatchAny]).into_iter().filter(changed);
    let changed_watches = watches.map(|(target, _)| target).collect();
    Decision::Run { changed_watches }
}
