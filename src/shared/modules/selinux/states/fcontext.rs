//! `selinux.fcontext_policy_present` and `selinux.fcontext_policy_absent`.

use super::super::policy::{FileRule, FileType, Label};
use super::{Change, policys_own, waiting_for_program};
use crate::modules::Plan;
use crate::protocol::Outcome;
use crate::system::text::{Operand, Word};
use crate::system::{Act, Observe, Result};
use crate::value::Map;
use crate::{arguments, map, refuse};

arguments! {
    /// Makes the policy give a label to the files that a pattern matches. Files that exist keep
    /// theirs until `selinux.fcontext_policy_applied`.
    ///
    /// ```yaml
    /// /srv/www(/.*)?:
    ///   selinux.fcontext_policy_present:
    ///     - sel_type: httpd_sys_content_t
    /// ```
    pub struct Present {
        /// A regular expression for whole paths.
        name: Operand,
        /// The type.
        sel_type: Word,
        /// The kind of file: `a` for all, or `f`, `d`, `c`, `b`, `s`, `l` or `p`.
        filetype: FileType = "a",
        /// The SELinux user.
        sel_user: Option<Word>,
        /// The MLS range.
        sel_level: Option<Word>,
    }
}

/// The type, user and level that a state names. Those that it leaves out are empty.
fn named(parts: [Option<&Word>; 3]) -> [&str; 3] {
    parts.map(|part| part.map_or("", |part| part))
}

fn settable(label: &Label) -> [&str; 3] {
    [&label.kind, &label.user, &label.level]
}

fn fits(label: &Label, named: [&str; 3]) -> bool {
    let mut pairs = settable(label).into_iter().zip(named);
    pairs.all(|(held, named)| named.is_empty() || held == named)
}

fn rule(name: &str, filetype: FileType) -> Result<FileRule> {
    if name.contains(char::is_whitespace) {
        refuse!("the pattern cannot hold white space: write a space as \\x20");
    }
    let pattern = name.into();
    Ok(FileRule { pattern, filetype })
}

fn change(rule: &FileRule, command: Vec<String>, reversal: Vec<String>) -> Change {
    let what = format!("rule for {} ({})", rule.pattern, rule.filetype.words);
    Change {
        what,
        command,
        reversal,
    }
}

pub fn present(machine: &Observe, state: Present) -> Result<Plan> {
    let (name, kind, filetype) = (&state.name, &state.sel_type, state.filetype.words);
    let rule = rule(name, state.filetype)?;
    if let Some(plan) = waiting_for_program("semanage") {
        return Ok(plan);
    }
    let wanted = named([
        Some(kind),
        state.sel_user.as_ref(),
        state.sel_level.as_ref(),
    ]);
    let before = rule.label(machine)?;
    let is_present = format!(
        "SELinux policy for \"{name}\" already present with specified filetype \"{filetype}\" and \
         sel_type \"{kind}\"."
    );
    if before.as_ref().is_some_and(|label| fits(label, wanted)) {
        return Ok(Plan::unchanged(is_present));
    }
    let verb = if before.is_some() { "modify" } else { "add" };
    let reversal = match rule.local_label(machine)? {
        Some(local) => rule.command("modify", settable(&local)),
        None => rule.command("delete", [""; 3]),
    };
    let change = change(&rule, rule.command(verb, wanted), reversal);

    let side = |values: [&str; 3]| {
        let parts = ["sel_type", "sel_user", "sel_level"]
            .into_iter()
            .zip(values)
            .zip(wanted);
        let parts = parts
            .filter(|(_, named)| !named.is_empty())
            .map(|(part, _)| part);
        map! {name => Map::from_iter([("filetype", filetype)].into_iter().chain(parts))}
    };
    let old = before.as_ref().map(|label| side(settable(label)));
    let changes = map! {"old" => old.unwrap_or_default(), "new" => side(wanted)};
    let (preview, effect) = (
        Outcome::pending("").with_changes(changes.clone()),
        change.effect(),
    );
    let action = move |machine: &Act| {
        change.make(machine)?;
        // semanage stores an alias as the type that it stands for, which may have been there.
        Ok(match rule.label(machine)? == before {
            true => Outcome::succeeded(is_present),
            false => Outcome::succeeded("").with_changes(changes),
        })
    };
    Ok(Plan::change(preview, action).touching([effect]))
}

arguments! {
    /// Removes a local rule for the files that a pattern matches.
    ///
    /// ```yaml
    /// /srv/old(/.*)?:
    ///   selinux.fcontext_policy_absent
    /// ```
    pub struct Absent {
        /// The rule's pattern, as it was added.
        name: Operand,
        /// The rule's kind of file: `a` for all, or `f`, `d`, `c`, `b`, `s`, `l` or `p`.
        filetype: FileType = "a",
        /// Removes it only if it has this type.
        sel_type: Option<Word>,
        /// Removes it only if it has this user.
        sel_user: Option<Word>,
        /// Removes it only if it has this MLS range.
        sel_level: Option<Word>,
    }
}

pub fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    let (name, filetype) = (&state.name, state.filetype);
    let rule = rule(name, filetype)?;
    if let Some(plan) = waiting_for_program("semanage") {
        return Ok(plan);
    }
    let unwanted = named([&state.sel_type, &state.sel_user, &state.sel_level].map(Option::as_ref));
    let Some(label) = rule.label(machine)?.filter(|label| fits(label, unwanted)) else {
        return Ok(Plan::unchanged(format!(
            "SELinux policy for \"{name}\" already absent with specified filetype \"{}\" and \
             sel_type \"{}\".",
            filetype.letter,
            state.sel_type.as_deref().unwrap_or("None")
        )));
    };
    if rule.local_label(machine)?.is_none() {
        return policys_own(name, unwanted != [""; 3]);
    }
    let (command, reversal) = (
        rule.command("delete", [""; 3]),
        rule.command("add", settable(&label)),
    );
    let change = change(&rule, command, reversal);
    let mut old = map! {"filespec" => name, "filetype" => filetype.words};
    for (part, value) in label.parts() {
        old.insert(part, value);
    }
    let changes = map! {"old" => map! {name => old}, "new" => Map::new()};
    let (preview, effect) = (
        Outcome::pending("").with_changes(changes.clone()),
        change.effect(),
    );
    let done = Outcome::succeeded("").with_changes(changes);
    Ok(
        Plan::change(preview, move |machine| change.make(machine).map(|()| done))
            .touching([effect]),
    )
}
