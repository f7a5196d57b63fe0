//! The `iptables` states.

mod chains;

use super::firewall::{Firewall, Table};
use super::rule::Rule;
use crate::declare::Extra;
use crate::modules::waiting::observed;
use crate::modules::{Plan, State};
use crate::system::text::Word;
use crate::system::{Observe, Result};
use crate::value::Value;
use crate::{arguments, refuse, state};

pub const STATES: &[State] = &[
    state!("iptables.append", append: Append, validate = |state: &Append| state.placed.validate()),
    state!("iptables.insert", insert: Insert, validate = |state: &Insert| state.placed.validate()),
    state!("iptables.delete", delete: Delete, validate = |state: &Delete| state.placed.validate()),
    state!("iptables.chain_present", chains::present: chains::Present),
    state!("iptables.chain_absent", chains::absent: chains::Absent),
    state!("iptables.set_policy", chains::set_policy: chains::SetPolicy),
    state!("iptables.flush", chains::flush: chains::Flush, not_blank = [("chain", "to flush the whole table")]),
];

arguments! {
    /// One rule, and where it is.
    struct Placed {
        /// A label.
        name: String,
        /// The chain.
        chain: Word,
        table: Table as Included,
        /// Saves all rules for the next boot: `True` for the usual file, or a path.
        save: Value = Value::Null,
        /// The rule: any of iptables' options without its dashes. `!` in front negates a value.
        rule: Extra,
    }
    ignores ["saltenv"]
    lacks ["rules"]
}

impl Placed {
    fn validate(&self) -> Result<()> {
        Rule::build(self.rule.0.clone()).map(drop)
    }

    fn request(self, action: &'static str, position: Option<i64>) -> Result<Request> {
        Ok(Request {
            firewall: Firewall::new(self.table, &self.save)?,
            rule: Rule::build(self.rule.0)?,
            name: self.name,
            chain: self.chain,
            action,
            position,
        })
    }
}

struct Request {
    name: String,
    firewall: Firewall,
    /// `-A`, `-I` or `-D`.
    action: &'static str,
    chain: Word,
    position: Option<i64>,
    rule: Rule,
}

/// How many rules a chain has, or with no name the whole table.
fn count_rules(listing: &[String], chain: Option<&str>) -> usize {
    let start = chain.map_or("-A ".into(), |chain| format!("-A {chain} "));
    listing
        .iter()
        .filter(|line| format!("{line} ").starts_with(&start))
        .count()
}

impl Request {
    fn shown(&self) -> String {
        let position = String::from_iter(self.position.map(|position| position.to_string()));
        let (program, action, chain) = (self.firewall.shown(), self.action, &self.chain);
        let shown = format!("{program} {action} {chain} {position} {}", self.rule);
        shown.trim_end().into()
    }

    /// A rule that names a chain or a set that is yet to be made is simply not there.
    fn exists(&self, machine: &Observe) -> Result<bool> {
        let check = self.firewall.command(machine, &["-C", &self.chain]);
        let answer = check.args(&self.rule.words).output()?;
        let (exists, complaint) = (answer.succeeded(), answer.complaint());
        let is_malformed =
            complaint.contains("unknown option") || complaint.contains("Bad argument");
        if self.action == "-D" && is_malformed {
            refuse!("{complaint}");
        }
        if !exists {
            // Tells a missing rule from a firewall that cannot be read.
            self.firewall.list(machine)?;
        }
        Ok(exists)
    }

    fn change(self, preview: String, done: String) -> Plan {
        let mut command = vec![self.action.into(), self.chain.to_string()];
        command.extend(self.position.map(|position| position.to_string()));
        if self.action != "-D" || self.position.is_none() {
            command.extend(self.rule.words);
        }
        self.firewall
            .change(&self.name, vec![command], preview, done)
    }

    /// `detail` ends the comments, which each state words in its own order.
    fn add(mut self, machine: &Observe, detail: String) -> Result<Plan> {
        let (name, family, shown) = (&self.name, &self.firewall.family, self.shown());
        if self.rule.words.is_empty() {
            refuse!("the rule is empty: give it at least a `jump`");
        }
        let preview = format!("iptables rule for {name} needs to be set {detail}");
        if observed!(self.exists(machine), "{preview}") {
            let comment = format!("iptables rule for {name} already set {detail}");
            return self.firewall.settled(machine, comment);
        }
        if let Some(from_end @ ..0) = self.position {
            let count = count_rules(&self.firewall.list(machine)?, Some(&self.chain));
            self.position = Some((count as i64 + from_end + 2).max(1));
        }
        let done = match self.firewall.is_saved() {
            true => format!("Set and saved iptables rule {name} for {family}\n{shown}"),
            false => format!("Set iptables rule for {name} to: {shown} for {family}"),
        };
        Ok(self.change(preview, done))
    }
}

arguments! {
    /// Adds a rule at the end of a chain, unless the chain has it.
    ///
    /// ```yaml
    /// https:
    ///   iptables.append:
    ///     - chain: INPUT
    ///     - protocol: tcp
    ///     - dport: 443
    ///     - jump: ACCEPT
    ///     - save: True
    /// ```
    struct Append {
        placed: Placed as Included,
        /// Has no effect here.
        _position: Value = Value::Null,
    }
}

fn append(machine: &Observe, state: Append) -> Result<Plan> {
    let request = state.placed.request("-A", None)?;
    let detail = format!("({}) for {}", request.shown(), request.firewall.family);
    request.add(machine, detail)
}

arguments! {
    /// Adds a rule at a position in a chain, unless the chain has it.
    ///
    /// ```yaml
    /// loopback:
    ///   iptables.insert:
    ///     - position: 1
    ///     - chain: INPUT
    ///     - in-interface: lo
    ///     - jump: ACCEPT
    /// ```
    struct Insert {
        placed: Placed as Included,
        /// 1 is the first place, and -1 the last.
        position: i64,
    }
}

fn insert(machine: &Observe, state: Insert) -> Result<Plan> {
    let position = state.position;
    let request = state.placed.request("-I", Some(position))?;
    let detail = format!("for {} ({})", request.firewall.family, request.shown());
    request.add(machine, detail)
}

arguments! {
    /// Deletes a rule from a chain.
    ///
    /// ```yaml
    /// telnet:
    ///   iptables.delete:
    ///     - chain: INPUT
    ///     - protocol: tcp
    ///     - dport: 23
    ///     - jump: ACCEPT
    /// ```
    struct Delete {
        placed: Placed as Included,
        /// Where no rule is given, deletes whichever stands at this position, on each run.
        position: Option<u32>,
    }
}

fn delete(machine: &Observe, state: Delete) -> Result<Plan> {
    let position = state.position.filter(|_| state.placed.rule.0.is_empty());
    let request = state.placed.request("-D", position.map(i64::from))?;
    let (name, family, shown) = (&request.name, &request.firewall.family, request.shown());
    let preview = format!("iptables rule for {name} needs to be deleted for {family} ({shown})");
    let exists = match position {
        None => request.exists(machine),
        Some(position) => {
            let listing = request.firewall.list(machine);
            listing.map(|listing| count_rules(&listing, Some(&request.chain)) >= position as usize)
        }
    };
    if !observed!(exists, "{preview}") {
        return Ok(Plan::unchanged(format!(
            "iptables rule for {name} already absent for {family} ({shown})"
        )));
    }
    let done = format!("Delete iptables rule for {name} {shown}");
    Ok(request.change(preview, done))
}
