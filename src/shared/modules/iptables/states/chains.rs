//! The states that are about whole chains.

use super::count_rules;
use crate::arguments;
use crate::modules::Plan;
use crate::modules::iptables::firewall::{Firewall, Table};
use crate::modules::waiting::observed;
use crate::system::text::Word;
use crate::system::{Observe, Result};
use crate::value::Value;

fn command(words: &[&str]) -> Vec<String> {
    let words = words.iter().filter(|word| !word.is_empty());
    words.map(|&word| word.into()).collect()
}

fn has_chain(machine: &Observe, firewall: &Firewall, chain: &str) -> Result<bool> {
    let names = |line: &String| line.split(' ').nth(1) == Some(chain);
    Ok(firewall.list(machine)?.iter().any(names))
}

arguments! {
    /// Makes a chain.
    ///
    /// ```yaml
    /// web: iptables.chain_present
    /// ```
    pub struct Present {
        /// The chain.
        name: Word,
        table: Table as Included,
    }
}

pub fn present(machine: &Observe, Present { name, table }: Present) -> Result<Plan> {
    let firewall = Firewall::new(table, &Value::Null)?;
    let Firewall { table, family, .. } = &firewall;
    let preview = format!("iptables {name} chain in {table} table needs to be set for {family}");
    let done = format!("iptables {name} chain in {table} table create success for {family}");
    let already = format!("iptables {name} chain is already exist in {table} table for {family}");
    if observed!(has_chain(machine, &firewall, &name), "{preview}") {
        return Ok(Plan::unchanged(already));
    }
    Ok(firewall.change(&name, vec![command(&["-N", &name])], preview, done))
}

arguments! {
    /// Empties a chain and deletes it.
    ///
    /// ```yaml
    /// legacy: iptables.chain_absent
    /// ```
    pub struct Absent {
        /// The chain.
        name: Word,
        table: Table as Included,
    }
}

pub fn absent(machine: &Observe, Absent { name, table }: Absent) -> Result<Plan> {
    let firewall = Firewall::new(table, &Value::Null)?;
    let Firewall { table, family, .. } = &firewall;
    let preview = format!("iptables {name} chain in {table} table needs to be removed {family}");
    let done = format!("iptables {name} chain in {table} table delete success for {family}");
    let already = format!("iptables {name} chain is already absent in {table} table for {family}");
    if !observed!(has_chain(machine, &firewall, &name), "{preview}") {
        return Ok(Plan::unchanged(already));
    }
    let commands = ["-F", "-X"].map(|action| command(&[action, &name]));
    Ok(firewall.change(&name, commands.into(), preview, done))
}

arguments! {
    /// Sets what a built-in chain does with packets that no rule decides.
    ///
    /// ```yaml
    /// no-forwarding:
    ///   iptables.set_policy:
    ///     - chain: FORWARD
    ///     - policy: DROP
    /// ```
    pub struct SetPolicy {
        /// A label.
        name: String,
        /// The chain.
        chain: Word,
        /// `ACCEPT` or `DROP`.
        policy: Word,
        table: Table as Included,
        /// Saves all rules for the next boot: `True` for the usual file, or a path.
        save: Value = Value::Null,
    }
}

pub fn set_policy(machine: &Observe, state: SetPolicy) -> Result<Plan> {
    let (name, chain, policy, save) = (state.name, state.chain, state.policy, state.save);
    let firewall = Firewall::new(state.table, &save)?;
    let Firewall { table, family, .. } = &firewall;
    let subject =
        format!("iptables default policy for chain {chain} on table {table} for {family}");
    let preview = format!("{subject} needs to be set to {policy}");
    let verb = if save.is_truthy() {
        "Set and saved"
    } else {
        "Set"
    };
    let done = format!("{verb} default policy for {chain} to {policy} family {family}");
    let command = command(&["-P", &chain, &policy]);
    match observed!(firewall.list(machine), "{preview}").contains(&command.join(" ")) {
        true => firewall.settled(machine, format!("{subject} already set to {policy}")),
        false => Ok(firewall.change(&name, vec![command], preview, done)),
    }
}

arguments! {
    /// Deletes all rules of a chain, or of a table.
    ///
    /// ```yaml
    /// start-afresh:
    ///   iptables.flush:
    ///     - chain: web
    /// ```
    pub struct Flush {
        /// A label.
        name: String,
        /// The chain. By default, all.
        chain: Option<Word>,
        table: Table as Included,
    }
}

pub fn flush(machine: &Observe, Flush { name, chain, table }: Flush) -> Result<Plan> {
    let firewall = Firewall::new(table, &Value::Null)?;
    let Firewall { table, family, .. } = &firewall;
    let named = chain.as_deref().unwrap_or_default();
    let subject = format!("iptables rules in {table} table {named} chain {family} family");
    let preview = format!("{subject} needs to be flushed");
    let listing = observed!(firewall.list(machine), "{preview}");
    if count_rules(&listing, chain.as_deref()) == 0 {
        return Ok(Plan::unchanged(format!("No {subject}")));
    }
    let done = format!("Flush {subject}");
    Ok(firewall.change(&name, vec![command(&["-F", named])], preview, done))
}
