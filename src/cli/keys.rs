//! `salina keys list|accept|remove TARGET`: the host keys of the targeted hosts.

use std::thread;

use crate::roster::Target;
use crate::transport::{Error, HostKey, Transport};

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

pub fn run(action: Action, targets: &[Target], transport: &Transport) -> Outcome {
    let share = targets.len().div_ceil(AT_ONCE).max(1);
    let ask = |targets: &[Target]| -> Vec<_> {
        targets
            .iter()
            .map(|target| (target.id.clone(), transport.host_keys(target, action)))
            .collect()
    };
    let answers: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = targets
            .chunks(share)
            .map(|targets| scope.spawn(|| ask(targets)))
            .collect();
        let finished = workers.into_iter().map(|worker| worker.join());
        finished
            .flat_map(|answers| answers.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });

    let mut outcome = Outcome::default();
    for (id, answer) in answers {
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
            Err(error) => outcome.failures.push((id, error)),
        }
    }
    outcome
}
