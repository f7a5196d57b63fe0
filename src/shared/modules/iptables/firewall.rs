//! One table of the IPv4 or the IPv6 firewall.

use std::path::{Path, PathBuf};

use crate::modules::Plan;
use crate::protocol::{Effect, Fingerprint, Outcome, Resource};
use crate::system::Act;
use crate::system::lines::Lines;
use crate::system::process::{Command, which};
use crate::system::text::Word;
use crate::system::undo::{self, Reversal};
use crate::system::{Observe, Result};
use crate::value::Value;
use crate::{arguments, refuse};

arguments! {
    /// Which firewall a state is about.
    pub struct Table {
        /// The table.
        table: Word = "filter",
        /// `ipv4` or `ipv6`.
        family: Word = "ipv4",
    }
}

pub struct Firewall {
    pub table: Word,
    pub family: Word,
    program: &'static str,
    /// Where the rules are to be saved, if anywhere.
    file: Option<PathBuf>,
}

/// Where each family of systems loads its rules from at boot.
fn usual_file(is_ipv6: bool) -> &'static str {
    let files = if Path::new("/etc/debian_version").exists() {
        ["/etc/iptables/rules.v4", "/etc/iptables/rules.v6"]
    } else if Path::new("/etc/alpine-release").exists() {
        ["/etc/iptables/rules-save", "/etc/iptables/rules6-save"]
    } else if Path::new("/etc/sysconfig").exists() {
        ["/etc/sysconfig/iptables", "/etc/sysconfig/ip6tables"]
    } else {
        [
            "/etc/iptables/iptables.rules",
            "/etc/iptables/ip6tables.rules",
        ]
    };
    files[usize::from(is_ipv6)]
}

/// Saved rules without their dates and packet counts.
fn comparable(saved: &Lines) -> Vec<String> {
    let lines = saved
        .iter()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let comparable = |line: &str| match line.starts_with(':') {
        true => line.split(" [").next().unwrap_or(line).to_owned(),
        false => line.to_owned(),
    };
    lines.map(|line| comparable(&line)).collect()
}

impl Firewall {
    pub fn new(Table { table, family }: Table, save: &Value) -> Result<Self> {
        let program = match &*family {
            "ipv4" => "iptables",
            "ipv6" => "ip6tables",
            other => refuse!("`family` must be ipv4 or ipv6, not {other}"),
        };
        let file = save.as_str().unwrap_or(usual_file(&*family == "ipv6"));
        let file = save.is_truthy().then(|| file.into());
        Ok(Self {
            table,
            family,
            program,
            file,
        })
    }

    pub fn command<'a>(&self, machine: &'a Observe, arguments: &[&str]) -> Command<'a> {
        machine
            .command(self.program)
            .args(["--wait", "-t", &self.table])
            .args(arguments)
    }

    /// The start of a command, as comments show it.
    pub fn shown(&self) -> String {
        let program = which(self.program).unwrap_or(self.program.into());
        format!("{} --wait -t {}", program.display(), self.table)
    }

    /// The table's policies, chains and rules, each as the arguments that would make it.
    pub fn list(&self, machine: &Observe) -> Result<Vec<String>> {
        let listing = self.command(machine, &["-S"]).read()?;
        Ok(listing.lines().map(Into::into).collect())
    }

    /// The running rules, if they are to be saved and the file has others.
    fn unsaved(&self, machine: &Observe) -> Result<Option<Lines>> {
        let Some(file) = &self.file else {
            return Ok(None);
        };
        let running = machine.command(format!("{}-save", self.program)).read()?;
        let running = Lines::new(file, running.as_bytes());
        Ok((comparable(&running) != comparable(&Lines::read(file)?)).then_some(running))
    }

    pub fn is_saved(&self) -> bool {
        self.file.is_some()
    }

    /// The plan for rules that are right, and may still need saving.
    pub fn settled(self, machine: &Observe, comment: String) -> Result<Plan> {
        let Some(running) = self.unsaved(machine)? else {
            return Ok(Plan::unchanged(comment));
        };
        let preview = Outcome::succeeded(format!("{comment}\nThe rules would be saved"));
        let done = Outcome::succeeded(format!("{comment}\nSaved the rules"));
        Ok(Plan::change(preview, move |machine| {
            running.save(machine).map(|()| done)
        }))
    }

    /// The plan that runs each command, then saves. Salt files the change under `locale`.
    pub fn change(
        self,
        name: &str,
        commands: Vec<Vec<String>>,
        preview: String,
        done: String,
    ) -> Plan {
        let done = Outcome::succeeded(done).with_changes(crate::map! {"locale" => name});
        let table = format!("the table {} of {}", self.table, self.program);
        let effect = Effect::new(
            Resource::Firewall(table.clone()),
            Fingerprint::Unknown,
            Fingerprint::of(&commands),
        );
        Plan::change(Outcome::pending(preview), move |machine| {
            self.keep_for_undo(machine, &table)?;
            for arguments in commands {
                self.command(machine, &[]).args(arguments).run(machine)?;
            }
            self.unsaved(machine)?
                .map_or(Ok(()), |running| running.save(machine))?;
            Ok(done)
        })
        .touching([effect])
    }

    fn keep_for_undo(&self, machine: &Act, what: &str) -> Result<()> {
        if undo::current().is_some() {
            let save = machine.command(format!("{}-save", self.program));
            let input = format!("{}\n", save.args(["-t", &self.table]).read()?).into();
            let words = vec![format!("{}-restore", self.program)];
            machine.keep_for_undo(|undo| {
                undo.remember_reversal(what, vec![Reversal { words, input }])
            });
        }
        Ok(())
    }
}
