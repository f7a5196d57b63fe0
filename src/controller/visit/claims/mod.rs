//! Grains that unlock secrets. A host can report any grain, so such a claim is treated like a host
//! key: the first needs consent, and a changed one is refused until the user accepts it.

mod assigned;
mod record;

use std::collections::BTreeSet;

use super::Host;
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::pillar::Draft;
use crate::roster::Target;
use crate::value::{Map, Value};

pub(super) use assigned::{note_assigned, note_assigned_by};
pub use record::{Record, shown};

/// Passes a pillar unless it holds a secret that rests on a claim which nobody has accepted.
pub(super) fn vet(host: &Host, draft: &Draft) -> Result<(), Diagnostic> {
    let grains = host.grains.borrow().known.clone();
    let has_consent = |question: &str| host.run.transport.has_consent(&host.target, question);
    vet_grains(
        &host.run.trees.config,
        &host.target,
        grains,
        draft,
        has_consent,
    )
}

pub(super) fn vet_grains(
    config: &Config,
    target: &Target,
    grains: Map,
    draft: &Draft,
    has_consent: impl FnOnce(&str) -> bool,
) -> Result<(), Diagnostic> {
    // This machine can read the whole pillar tree anyway.
    if draft.grains_read.is_empty() || target.is_local() {
        return Ok(());
    }
    let reported = |name| (name, grains.get(name).cloned().unwrap_or_default());
    let claims = Map::from_iter(draft.grains_read.iter().map(reported));
    let mut record = Record::load(config, target)?;
    let trial = Trial {
        draft,
        grains: &grains,
        secrets: draft.secrets(),
    };

    let changed = trial.unlocking(&record.earlier(&claims));
    let unlocking = match changed.is_empty() {
        true => trial.unlocking(&record.accepted_or_blank(&claims)),
        false => changed.clone(),
    };
    if unlocking.is_empty() {
        record.see(&claims);
        return record.save().or_else(|fault| {
            log::warn!("{}: {fault}", target.id);
            Ok(())
        });
    }

    let id = &target.id;
    let question = format!(
        "{id} says that {}, and so gets secrets. Trust that?",
        listed(&unlocking)
    );
    record.pending = unlocking.clone();
    if changed.is_empty() && has_consent(&question) {
        record.see(&claims);
        record.accept_pending();
        return record.save();
    }
    record.save()?;
    let cause = match changed.is_empty() {
        true => format!(
            "it says that {}, which unlocks them, and nobody has accepted that",
            listed(&unlocking)
        ),
        false => format!(
            "it now says that {}, which unlocks more of them; before, {}",
            listed(&changed),
            listed(&record.earlier(&changed))
        ),
    };
    let hint = format!(
        "if that is true, run `salina keys accept {id}`; in CI, pin it under `grains` in the roster"
    );
    Err(Diagnostic::new("cannot give this host its pillar's secrets", cause).hint(hint))
}

fn listed(claims: &Map) -> String {
    let each = |(name, value)| format!("its grain `{name}` is {}", shown(value));
    Vec::from_iter(claims.iter().map(each)).join(" and ")
}

struct Trial<'a> {
    draft: &'a Draft<'a>,
    grains: &'a Map,
    secrets: BTreeSet<String>,
}

impl Trial<'_> {
    /// Of the grains in `others`, those without whose reported value the host loses a secret.
    fn unlocking(&self, others: &Map) -> Map {
        if self.secrets.is_empty() || others.is_empty() || !self.loses_secret(others.iter()) {
            return Map::new();
        }
        let reported = |(name, _)| (name, self.grains.get(name).cloned().unwrap_or_default());
        let needed = others
            .iter()
            .filter(|other| others.len() == 1 || self.loses_secret([*other]));
        let needed = Map::from_iter(needed.map(reported));
        match needed.is_empty() {
            // Each of them is enough alone.
            true => others.iter().map(reported).collect(),
            false => needed,
        }
    }

    fn loses_secret<'v>(&self, others: impl IntoIterator<Item = (&'v Value, &'v Value)>) -> bool {
        let mut grains = self.grains.clone();
        for (name, value) in others {
            match value {
                Value::Null => drop(grains.remove(name)),
                _ => drop(grains.insert(name, value)),
            }
        }
        !self.secrets.is_subset(&self.draft.secrets_with(grains))
    }
}
