//! `selinux.port_policy_present` and `selinux.port_policy_absent`.

use super::super::policy::{PortLabel, PortRule};
use super::{Change, policys_own, waiting_for_program};
use crate::modules::Plan;
use crate::protocol::Outcome;
use crate::system::text::Word;
use crate::system::{Act, Observe, Result};
use crate::value::Map;
use crate::{arguments, map};

arguments! {
    /// Which port a state is about.
    struct Port {
        /// `tcp` or `udp`, where the name is only a label.
        protocol: Option<String>,
        /// The port or the range, where the name is only a label.
        port: Option<String>,
    }
}

impl Port {
    fn rule(&self, name: &str) -> Result<PortRule> {
        match (PortRule::parse(name), &self.protocol, &self.port) {
            (Err(_), Some(protocol), Some(port)) => PortRule::parse(&format!("{protocol}/{port}")),
            (named, ..) => named,
        }
    }

    fn already(&self, name: &str, condition: &str, kind: Option<&str>) -> String {
        let given = [kind, self.protocol.as_deref(), self.port.as_deref()];
        let [kind, protocol, port] = given.map(|value| value.unwrap_or("None"));
        format!(
            "SELinux policy for \"{name}\" already {condition} with specified sel_type \"{kind}\", \
             protocol \"{protocol}\" and port \"{port}\"."
        )
    }
}

arguments! {
    /// Gives a port or a range of ports a type.
    ///
    /// ```yaml
    /// tcp/2222:
    ///   selinux.port_policy_present:
    ///     - sel_type: ssh_port_t
    /// ```
    pub struct Present {
        /// Such as `tcp/8080` or `udp/6000-6010`.
        name: String,
        /// The type.
        sel_type: Word,
        port: Port as Included,
        /// The MLS range.
        sel_range: Option<Word>,
    }
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let rule = state.port.rule(&state.name)?;
    if let Some(plan) = waiting_for_program("semanage") {
        return Ok(plan);
    }
    let (kind, range) = (&*state.sel_type, state.sel_range.as_deref());
    let before = rule.label(machine)?;
    let fits =
        |label: &PortLabel| label.kind == kind && range.is_none_or(|range| label.range == range);
    let is_present = state.port.already(&state.name, "present", Some(kind));
    if before.as_ref().is_some_and(fits) {
        return Ok(Plan::unchanged(is_present));
    }
    let verb = if before.is_some() { "modify" } else { "add" };
    let reversal = match before.as_ref().filter(|label| label.is_local) {
        Some(local) => rule.command("modify", &local.kind, &local.range),
        None => rule.command("delete", "", ""),
    };
    let commands = [rule.command(verb, kind, range.unwrap_or("")), reversal];
    let planned = Some(rule.planned(kind));
    Ok(changing(rule, before, planned, commands, is_present))
}

arguments! {
    /// Removes the local rule for a port or a range of ports.
    ///
    /// ```yaml
    /// tcp/2222:
    ///   selinux.port_policy_absent
    /// ```
    pub struct Absent {
        /// Such as `tcp/8080` or `udp/6000-6010`.
        name: String,
        /// Removes it only if it has this type.
        sel_type: Option<Word>,
        port: Port as Included,
    }
}

pub fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let rule = state.port.rule(&state.name)?;
    if let Some(plan) = waiting_for_program("semanage") {
        return Ok(plan);
    }
    let kind = state.sel_type.as_deref();
    let is_absent = state.port.already(&state.name, "absent", kind);
    let fits = |label: &PortLabel| kind.is_none_or(|kind| label.kind == kind);
    let Some(label) = rule.label(machine)?.filter(fits) else {
        return Ok(Plan::unchanged(is_absent));
    };
    if !label.is_local {
        return policys_own(&rule.name(), kind.is_some());
    }
    let commands = [
        rule.command("delete", "", ""),
        rule.command("add", &label.kind, &label.range),
    ];
    Ok(changing(rule, Some(label), None, commands, is_absent))
}

/// `settled` is the comment if nothing came of it, as when a type is given by an alias.
fn changing(
    rule: PortRule,
    before: Option<PortLabel>,
    planned: Option<Map>,
    [command, reversal]: [Vec<String>; 2],
    settled: String,
) -> Plan {
    let what = format!("rule for {}", rule.name());
    let change = Change {
        what,
        command,
        reversal,
    };
    let (old, effect) = (rule.shown(before.as_ref()), change.effect());
    let preview = Outcome::pending("").with_changes(map! {"old" => old.clone(), "new" => planned});
    let action = move |machine: &Act| {
        change.make(machine)?;
        let after = rule.label(machine)?;
        let changes = map! {"old" => old, "new" => rule.shown(after.as_ref())};
        Ok(match after == before {
            true => Outcome::succeeded(settled),
            false => Outcome::succeeded("").with_changes(changes),
        })
    };
    Plan::change(preview, action).touching([effect])
}
