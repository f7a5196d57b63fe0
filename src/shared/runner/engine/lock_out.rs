//! What a login depends on. Commands and packages change it too, so `--verify-login` notes all of it
//! before the run.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fs;
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::protocol::Restored;
use crate::system::files::Attributes;
use crate::system::undo::{Reversal, Undo};
use crate::system::{Act, Observe, Result};

const FILES: [&str; 3] = ["/etc/sudoers", "/etc/doas.conf", "/etc/nologin"];
/// Whatever appears in these is taken away again.
const DROP_IN_FOLDERS: [&str; 2] = ["/etc/ssh/sshd_config.d", "/etc/sudoers.d"];
const ACCOUNT_FILES: [&str; 4] = ["/etc/passwd", "/etc/shadow", "/etc/group", "/etc/gshadow"];

/// How to list the kernel's rules, how to load a listing, and what has to come before it.
type Firewall = (
    &'static [&'static str],
    &'static [&'static str],
    &'static str,
);

/// nft cannot load all that iptables makes, so it comes last, when that is back already.
const FIREWALLS: [Firewall; 3] = [
    (
        &["iptables-save", "-t", "filter"],
        &["iptables-restore"],
        "",
    ),
    (
        &["ip6tables-save", "-t", "filter"],
        &["ip6tables-restore"],
        "",
    ),
    (
        &["nft", "--stateless", "list", "ruleset"],
        &["nft", "-f", "-"],
        "flush ruleset\n",
    ),
];

pub struct Login {
    files: RefCell<Undo>,
    rules: Vec<(Firewall, String)>,
}

impl Login {
    pub fn note(machine: &Observe) -> Self {
        let mut files = Undo::default();
        let in_ssh = fs::read_dir("/etc/ssh").into_iter().flatten().flatten();
        in_ssh.for_each(|entry| files.remember(&entry.path()));
        FILES
            .iter()
            .chain(&ACCOUNT_FILES)
            .for_each(|path| files.remember(Path::new(path)));
        DROP_IN_FOLDERS
            .iter()
            .for_each(|path| files.remember_all(Path::new(path)));
        let rules = FIREWALLS
            .into_iter()
            .filter_map(|firewall| Some((firewall, list(machine, firewall)?)));
        Self {
            files: files.into(),
            rules: rules.collect(),
        }
    }

    /// The files come back before `put_back` restarts what watches them, and the rules after it.
    pub fn restore_around(
        &self,
        machine: &Act,
        put_back: impl FnOnce() -> Vec<Restored>,
    ) -> Vec<Restored> {
        let accounts =
            ACCOUNT_FILES.map(|path| (path, fs::read_to_string(path).unwrap_or_default()));
        let mut files = self.files.take();
        files.seal(machine);
        let mut lines = files.restore(machine, Vec::new);
        for (path, changed) in accounts {
            let kept = keep_new_accounts(machine, path, &changed);
            lines.extend(kept.is_err().then(|| Restored::of(path, kept)));
        }
        let has_changed_ssh = lines.iter().any(|line| line.what.starts_with("/etc/ssh/"));
        let others = put_back();
        lines.retain(|line| !others.iter().any(|other| other.what == line.what));
        lines.extend(others);
        lines.extend(has_changed_ssh.then(signal_sshd).flatten());
        for (firewall @ (_, load, start), old) in &self.rules {
            if list(machine, *firewall).is_some_and(|now| now != *old) {
                let words = load.iter().map(|word| word.to_string()).collect();
                let reversal = Reversal {
                    words,
                    input: format!("{start}{old}\n").into(),
                };
                lines.push(Restored::of(
                    format!("the rules of {}", load[0]),
                    reversal.run(machine),
                ));
            }
        }
        lines
    }
}

/// Without dates and packet counts.
fn list(machine: &Observe, (words, ..): Firewall) -> Option<String> {
    let listed = machine.command(words[0]).args(&words[1..]).read().ok()?;
    let lines = listed.lines().filter(|line| !line.starts_with('#'));
    let plain = lines.map(|line| {
        line.split_once(" [")
            .filter(|_| line.starts_with(':'))
            .map_or(line, |(chain, _)| chain)
    });
    Some(Vec::from_iter(plain).join("\n"))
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
fn signal_sshd() -> Option<Restored> {
    let pid: i32 = fs::read_to_string("/run/sshd.pid")
        .ok()?
        .trim()
        .parse()
        .ok()?;
    let is_sshd = fs::read_to_string(format!("/proc/{pid}/comm")).ok()?.trim() == "sshd";
    is_sshd.then(|| {
        Restored::of(
            "the configuration that sshd runs with",
            kill(Pid::from_raw(pid), Signal::SIGHUP),
        )
    })
}
