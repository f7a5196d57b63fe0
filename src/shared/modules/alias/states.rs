//! The `alias` states.

use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::lines::Lines;
use crate::system::process::which;
use crate::system::text::{Line, Word};
use crate::system::{Observe, Result};
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("alias.present", present: Present),
    state!("alias.absent", absent: Absent),
];

arguments! {
    /// Which alias is meant.
    struct Alias {
        /// The local name.
        name: Word,
        /// The file. The setting `aliases.file` changes the default.
        aliases_file: String as Setting("aliases.file") = "/etc/aliases",
    }
}

/// What follows `name:`, if the line begins that alias.
fn after<'a>(name: &str, line: &'a str) -> Option<&'a str> {
    line.strip_prefix(name)?.trim_start().strip_prefix(':')
}

/// Takes out the indented lines that continue an alias, and gives their text.
fn take_continuations(aliases: &mut Lines, name: &str) -> String {
    let mut text = String::new();
    let mut is_inside = false;
    aliases.remove(|line| {
        let is_blank = line.trim().is_empty() || line.trim_start().starts_with('#');
        if is_blank || !line.starts_with([' ', '\t']) {
            is_inside = after(name, line).is_some() || (is_inside && is_blank);
            return false;
        }
        if is_inside {
            text += &format!(" {}", line.trim());
        }
        is_inside
    });
    text
}

fn save(aliases: Lines, alias: Alias, preview: String, done: String) -> Plan {
    let (name, file) = (alias.name, alias.aliases_file);
    Plan::change(Outcome::pending(preview), move |machine| {
        let before = Lines::read(&file)?;
        aliases.save(machine)?;
        if let Some(Err(error)) =
            which("newaliases").map(|program| machine.command(program).run(machine))
        {
            // Otherwise the next run would find the file right, and mail would still go the old way.
            before.save(machine)?;
            refuse!("{file} is left as it was, since the change cannot take effect: {error}");
        }
        Ok(Outcome::succeeded(done).with_changes(map! {"alias" => &name}))
    })
}

arguments! {
    /// Sets a mail alias, and runs `newaliases` where there is one.
    ///
    /// ```yaml
    /// root:
    ///   alias.present:
    ///     - target: ops@example.com
    /// ```
    struct Present {
        alias: Alias as Included,
        /// Where its mail goes, or a list of such targets.
        target: Vec<Line>,
    }
}

fn present(_: &Observe, Present { alias, target }: Present) -> Result<Plan> {
    let name = &alias.name;
    let targets: Vec<&str> = target.iter().map(|target| &**target).collect();
    let target = targets.join(", ");
    if target.is_empty() || name.contains(':') {
        refuse!("an alias needs a `target`, and a `name` without `:`");
    }
    let mut aliases = Lines::read(&alias.aliases_file)?;
    let continued = take_continuations(&mut aliases, name);
    let old = aliases
        .iter()
        .find_map(|line| after(name, &line).map(String::from));
    let old = old.unwrap_or_default();
    let (old, remark) = old.split_at(old.find(" #").or(old.find("\t#")).unwrap_or(old.len()));
    if (old.trim_end().to_owned() + &continued).trim() == target {
        return Ok(Plan::unchanged(format!("Alias {name} already present")));
    }
    let line = format!("{name}: {target}{remark}");
    aliases.set(|line| after(name, line).is_some(), &line)?;
    let preview = format!("Alias {name} -> {target} is set to be added");
    let done = format!("Set email alias {name} -> {target}");
    Ok(save(aliases, alias, preview, done))
}

arguments! {
    /// Removes a mail alias.
    ///
    /// ```yaml
    /// news: alias.absent
    /// ```
    struct Absent {
        alias: Alias as Included,
    }
}

fn absent(_: &Observe, Absent { alias }: Absent) -> Result<Plan> {
    let name = &alias.name;
    let mut aliases = Lines::read(&alias.aliases_file)?;
    take_continuations(&mut aliases, name);
    if !aliases.remove(|line| after(name, line).is_some()) {
        return Ok(Plan::unchanged(format!("Alias {name} already absent")));
    }
    let preview = format!("Alias {name} is set to be removed");
    let done = format!("Removed alias {name}");
    Ok(save(aliases, alias, preview, done))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn continuation_lines_go_with_their_alias() {
        let mut aliases = Lines::new("aliases", b"a: x,\n# note\n\ty\nab: z,\n w\n");
        assert_eq!(take_continuations(&mut aliases, "a"), " y");
        assert_eq!(aliases.content(), b"a: x,\n# note\nab: z,\n w\n");
    }
}
