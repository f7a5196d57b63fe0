//! `salina keys list|accept|remove TARGET`: the host keys of the targeted hosts, and the grains
//! by which they claim secrets.

use std::sync::Arc;

use super::{Exit, Invocation, Stop};
use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::jobs::{Selected, Selection};
use crate::pool;
use crate::report::{table, terminal};
use crate::roster::Target;
use crate::transport::{Error, HostKey, Transport};
use crate::visit::claims::{Record, shown};

pub use crate::transport::KeyAction as Action;

const HEADINGS: [&str; 5] = ["Host", "Known as", "Type", "Fingerprint", "Status"];

/// Below the number of unfinished logins at which sshd starts to turn clients away.
const AT_ONCE: usize = 8;

type Row = [String; HEADINGS.len()];

impl Invocation<'_> {
    pub(super) fn keys(&self, action: Action, selection: &Selection) -> Result<Exit, Stop> {
        let Selected {
            roster, targets, ..
        } = self.project()?.select_by_roster(selection)?;
        let options = self.flags.connection.transport_options(&self.config);
        let transport = Transport::new(options, &roster, Arc::new(terminal::Questions))?;
        let ask = |target: &Target| transport.host_keys(target, action);
        let answers = pool::map_at_once(AT_ONCE, &targets, ask);

        let (mut rows, mut failures) = (Vec::new(), Vec::new());
        for (target, answer) in targets.iter().zip(answers) {
            // A host whose key is in doubt may not be the one that made the claim.
            let claims = match (&answer, action) {
                (Err(_), Action::Accept) => Ok(Vec::new()),
                _ => claims(action, &self.config, target).map_err(Error::from),
            };
            for outcome in [answer.map(|keys| key_rows(&target.id, &keys)), claims] {
                match outcome {
                    Ok(own) => rows.extend(own.into_iter().map(Vec::from)),
                    Err(error) => failures.push(format!("{}: {error}", target.id)),
                }
            }
        }
        self.output.text(&table(&HEADINGS, rows));
        failures.iter().for_each(|failure| terminal::say(failure));
        Ok(Exit::of_hosts(failures.is_empty()))
    }
}

fn key_rows(id: &str, keys: &[HostKey]) -> Vec<Row> {
    if keys.is_empty() {
        return vec![[id, "", "", "", "no key"].map(String::from)];
    }
    let row = |key: &HostKey| {
        [id, &key.name, &key.key_type, &key.fingerprint, key.standing].map(String::from)
    };
    keys.iter().map(row).collect()
}

fn claims(action: Action, config: &Config, target: &Target) -> Result<Vec<Row>, Diagnostic> {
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
