//! `--verify-login`: putting files back when the controller can no longer get in.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;
use std::rc::Rc;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::Run;
use super::attempt::{Attempt, Mode};
use super::requisites::Seen;
use crate::protocol::{Effect, FromRunner, Resource, ToRunner};
use crate::system::files::Attributes;
use crate::system::undo::{self, Undo};
use crate::system::{Act, Result};

/// A login depends on these, and commands and packages change them without a file state.
const LOGIN_FILES: [&str; 5] = [
    "/etc/ssh",
    "/etc/sudoers",
    "/etc/sudoers.d",
    "/etc/doas.conf",
    "/etc/nologin",
];
const DROP_IN_FOLDERS: [&str; 2] = ["/etc/ssh/sshd_config.d", "/etc/sudoers.d"];
const ACCOUNT_FILES: [&str; 4] = ["/etc/passwd", "/etc/shadow", "/etc/group", "/etc/gshadow"];

pub fn prepare(machine: &Act) {
    let mut undo = Undo::default();
    for path in LOGIN_FILES.iter().chain(&ACCOUNT_FILES) {
        undo.remember_all(Path::new(path));
    }
    machine.kept().replace(undo);
}

/// Content is remembered as it is written. This is for modes, owners, links and removals.
pub fn before_change(undo: &mut Undo, effects: &[Effect]) {
    for effect in effects {
        if let Resource::Path(path) = &effect.resource {
            undo.remember_all(Path::new(path));
        }
    }
}

/// A lost link undoes nothing: it is more often a sleeping laptop than a lock-out.
pub(super) fn offer(run: &Run, machine: &Rc<Act>, results: &[Option<Seen>]) {
    run.peer.send(&FromRunner::VerifyLogin);
    if !matches!(run.peer.receive(), Some(ToRunner::LoginWorks(false))) {
        return;
    }
    let mut lines = restore_files(machine);
    machine.changed();

    let mut services: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    let changed =
        (0..results.len()).filter(|&state| results[state].is_some_and(|seen| seen.changed));
    for state in changed {
        for step in run.owed.services_watching(state) {
            services.entry(step).or_default().push(state);
        }
    }
    let mut has_reloaded_sshd = false;
    for (step, changed) in services {
        let attempt = Attempt::new(run, step, Mode::React, &changed);
        let outcome = attempt.make(machine).outcome;
        if !outcome.is_failure() {
            run.owed.settle(step);
            has_reloaded_sshd |= attempt.state.name.starts_with("ssh");
        }
        lines.push(format!("{}: {}", attempt.state.name, outcome.comment));
    }
    if !has_reloaded_sshd
        && lines
            .iter()
            .any(|line| line.starts_with("restored /etc/ssh/"))
    {
        lines.extend(signal_sshd());
    }
    run.peer.send(&FromRunner::Undone(lines));
}

fn restore_files(machine: &Act) -> Vec<String> {
    for folder in DROP_IN_FOLDERS {
        machine.keep_for_undo(|undo| undo.notice_new_in(Path::new(folder)));
    }
    let accounts = ACCOUNT_FILES.map(|path| (path, fs::read_to_string(path).unwrap_or_default()));
    let describe = |(path, restored): (std::path::PathBuf, Result<()>)| match restored {
        Ok(()) => format!("restored {}", path.display()),
        Err(error) => format!("could not restore {}: {error}", path.display()),
    };
    let mut lines: Vec<_> = undo::restore(machine).into_iter().map(describe).collect();
    for (path, changed) in accounts {
        lines.extend(
            keep_new_accounts(machine, path, &changed)
                .err()
                .map(|error| error.to_string()),
        );
    }
    lines
}

/// Packages stay installed and files keep their owners, so their new accounts have to stay too.
fn keep_new_accounts(machine: &Act, path: &str, changed: &str) -> Result<()> {
    fn name(line: &str) -> Option<&str> {
        line.split(':').next()
    }
    let Ok(restored) = fs::read_to_string(path) else {
        return Ok(());
    };
    let old: HashSet<_> = restored.lines().map(name).collect();
    let mut lines: Vec<_> = changed
        .lines()
        .filter(|line| !old.contains(&name(line)))
        .collect();
    if lines.is_empty() {
        return Ok(());
    }
    lines.splice(..0, restored.lines());
    machine.write(
        path,
        (lines.join("\n") + "\n").as_bytes(),
        Attributes::default(),
    )
}

/// For a tree that reloads sshd with a command, which is never run a second time.
fn signal_sshd() -> Option<String> {
    let pid: i32 = fs::read_to_string("/run/sshd.pid")
        .ok()?
        .trim()
        .parse()
        .ok()?;
    let is_sshd = fs::read_to_string(format!("/proc/{pid}/comm")).ok()?.trim() == "sshd";
    is_sshd.then(|| kill(Pid::from_raw(pid), Signal::SIGHUP).ok())??;
    Some("sshd: told to read its configuration again".into())
}
