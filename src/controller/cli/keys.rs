//! `salina keys list|accept|remove TARGET`: the host keys of the targeted hosts, and the grains
//! by which they claim secrets.

use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::pool;
use crate::roster::Target;
use crate::transport::{Error, HostKey, Transport};
use crate::visit::claims::{Record, shown};

pub use crate::transport::KeyAction as Action;

pub const HEADINGS: [&str; 5] = ["Host", "Known as", "Type", "Fingerprint", "Status"];

/// Below the number of unfinished logins at which sshd starts to turn clients away.
const AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Outcome {
    pub rows: Vec<[String; 5]>,
    /// Each with the ID of its host.
    pub failures: Vec<(String, Error)>,
}

pub fn run(action: Action, config: &Config, targets: &[Target], transport: &Transport) -> Outcome {
    let ask = |target: &Target| transport.host_keys(target, action);
    let mut outcome = Outcome::default();
    for (target, answer) in targets.iter().zip(pool::map_at_once(AT_ONCE, targets, ask)) {
        let id = target.id.clone();
        // A host whose key is in doubt may not be the one that made the claim.
        let claims = match (&answer, action) {
            (Err(_), Action::Accept) => Ok(Vec::new()),
            _ => claims(action, config, target),
        };
        match answer {
            Ok(keys) if keys.is_empty() => {
                outcome
                    .rows
                    .push([&id, "", "", "", "no key"].map(String::from));
            }
            Ok(keys) => outcome.rows.extend(keys.into_iter().map(|key| {
                let HostKey {
                    name,
                    key_type,
                    fingerprint,
                    standing,
                } = key;
                [id.clone(), name, key_type, fingerprint, standing.into()]
            })),
            Err(error) => outcome.failures.push((id.clone(), error)),
        }
        match claims {
            Ok(rows) => outcome.rows.extend(rows),
            Err(fault) => outcome.failures.push((id, fault.into())),
        }
    }
    outcome
}

fn claims(
    action: Action,
    config: &Config,
    target: &Target,
) -> Result<Vec<[String; 5]>, Diagnostic> {
    let row = |name: &str, value: String, status: &str| {
        [&target.id, name, "grain", &value, status].map(String::from)
    };
    if action == Action::Remove {
        let empty = Record::empty(config, target);
        if !empty.exists() {
            return Ok(Vec::new());
        }
        empty.save()?;
        return Ok(vec![row("all", String::new(), "removed")]);
    }
    let mut record = Record::load(config, target)?;
    if action == Action::Accept && !record.pending.is_empty() {
        record.accept_pending();
        record.save()?;
    }
    let each = [(&record.accepted, "accepted"), (&record.pending, "refused")];
    let rows = each.iter().flat_map(|(grains, status)| {
        (grains.iter()).map(|(name, value)| row(&name.to_string(), shown(value), status))
    });
    Ok(rows.collect())
}
