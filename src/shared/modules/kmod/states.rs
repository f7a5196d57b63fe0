//! The `kmod` states.

use std::collections::BTreeSet;
use std::fs;

use crate::modules::{Plan, State};
use crate::protocol::{Outcome, Verdict};
use crate::system::lines::Lines;
use crate::system::process::which;
use crate::system::text::{Limit, Operand, split_word};
use crate::system::{Act, Observe, Result};
use crate::{arguments, state};

pub const STATES: &[State] = &[
    state!("kmod.present", present: Present),
    state!("kmod.absent", absent: Absent),
];

/// The module that a line begins with, as the kernel spells it.
pub(super) fn module_of(line: &str) -> String {
    split_word(line).0.replace('-', "_")
}

fn listing(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

pub(super) fn loaded() -> BTreeSet<String> {
    listing("/proc/modules").lines().map(module_of).collect()
}

fn built_in() -> BTreeSet<String> {
    let release = listing("/proc/sys/kernel/osrelease");
    let files = listing(&format!("/lib/modules/{}/modules.builtin", release.trim()));
    let name = |file: &str| Some(module_of(file.rsplit('/').next()?.strip_suffix(".ko")?));
    files.lines().filter_map(name).collect()
}

/// The modules to load at boot, if the state is to manage them.
pub(super) fn boot_list(persist: bool) -> Result<Option<Lines>> {
    let file = match which("systemctl") {
        Some(_) => "/etc/modules-load.d/salt_managed.conf",
        None => "/etc/modules",
    };
    persist.then(|| Lines::read(file)).transpose()
}

pub(super) fn lists(boot: &Lines, module: &str) -> bool {
    boot.iter()
        .any(|line| module_of(&line) == module_of(module))
}

/// `module a`, or `modules a, b`.
fn named(modules: &[Operand]) -> String {
    let names: Vec<&str> = modules.iter().map(|module| &**module).collect();
    let plural = if names.len() == 1 { "" } else { "s" };
    format!("module{plural} {}", names.join(", "))
}

fn sentence(modules: &[Operand], predicate: &str) -> String {
    let verb = if modules.len() == 1 { "is" } else { "are" };
    format!("Kernel {} {verb} {predicate}", named(modules))
}

/// The words that set loading apart from removing.
struct Direction {
    verb: &'static str,
    done: &'static str,
    settled: &'static str,
}

/// Takes one step for each module that needs it, and goes on after a failure.
fn plan(
    direction: Direction,
    (settled, pending): (Vec<Operand>, Vec<Operand>),
    mut step: impl FnMut(&Act, &Operand) -> Result<()> + 'static,
) -> Plan {
    if pending.is_empty() {
        return Plan::unchanged(sentence(&settled, direction.settled));
    }
    let change = direction.done.to_lowercase();
    let preview = Outcome::pending(sentence(&pending, &format!("set to be {change}")));
    Plan::change(preview, move |machine| {
        let before = loaded();
        let (mut done, mut comments) = (Vec::new(), Vec::new());
        let mut outcome = Outcome::succeeded("");
        for module in pending {
            match step(machine, &module) {
                Ok(()) => done.push(module),
                Err(error) => {
                    let verb = direction.verb;
                    comments.push(format!("Failed to {verb} kernel module {module}: {error}"));
                    outcome.verdict = Verdict::Failed;
                }
            }
        }
        let along: Vec<_> = loaded().symmetric_difference(&before).cloned().collect();
        let changed = done.iter().map(|module| module_of(module)).chain(along);
        outcome.changes = changed.map(|module| (module, &change)).collect();
        if !done.is_empty() {
            comments.insert(0, format!("{} kernel {}", direction.done, named(&done)));
        }
        outcome.comment = comments.join("\n");
        Ok(outcome)
    })
}

arguments! {
    /// Loads kernel modules. One that is built into the kernel counts as loaded.
    ///
    /// ```yaml
    /// br_netfilter:
    ///   kmod.present:
    ///     - persist: True
    /// ```
    struct Present {
        /// The module, unless `mods` is given.
        name: Operand,
        /// Loads them at boot too.
        persist: bool = false,
        /// A list of modules.
        mods: Limit<Vec<Operand>> = None,
    }
}

/// An empty `mods` means none, and never the state's ID.
fn modules(name: Operand, mods: Limit<Vec<Operand>>) -> Vec<Operand> {
    match mods {
        Limit::Unset => vec![name],
        Limit::Blank => Vec::new(),
        Limit::Given(mods) => mods,
    }
}

fn present(_: &Observe, state: Present) -> Result<Plan> {
    let running = &loaded() | &built_in();
    plan_loading(
        modules(state.name, state.mods),
        running,
        boot_list(state.persist)?,
    )
}

fn plan_loading(
    modules: Vec<Operand>,
    running: BTreeSet<String>,
    mut boot: Option<Lines>,
) -> Result<Plan> {
    let modules = modules.into_iter().partition(|module: &Operand| {
        running.contains(&module_of(module)) && boot.as_ref().is_none_or(|b| lists(b, module))
    });
    let direction = Direction {
        verb: "load",
        done: "Loaded",
        settled: "already present",
    };
    Ok(plan(direction, modules, move |machine, module| {
        if !running.contains(&module_of(module)) {
            load_now(machine, module)?;
        }
        let boot = boot.as_mut().filter(|boot| !lists(boot, module));
        boot.map_or(Ok(()), |boot| load_at_boot(machine, boot, module))
    }))
}

pub(super) fn load_now(machine: &Act, module: &str) -> Result<()> {
    let modprobe = machine.command("modprobe").arg("--");
    modprobe
        .args(module.split_whitespace())
        .run(machine)
        .map(drop)
}

pub(super) fn load_at_boot(machine: &Act, boot: &mut Lines, module: &str) -> Result<()> {
    boot.set(|line| line.trim_start_matches('#').trim() == module, module)?;
    boot.save(machine)
}

arguments! {
    /// Unloads kernel modules.
    ///
    /// ```yaml
    /// pcspkr:
    ///   kmod.absent:
    ///     - persist: True
    /// ```
    struct Absent {
        /// The module, unless `mods` is given.
        name: Operand,
        /// Also takes them off the list that is loaded at boot.
        persist: bool = false,
        /// Comments them out in that list. `False` deletes their lines.
        comment: bool = true,
        /// A list of modules.
        mods: Limit<Vec<Operand>> = None,
    }
}

fn absent(_: &Observe, state: Absent) -> Result<Plan> {
    let (running, mut boot) = (loaded(), boot_list(state.persist)?);
    let modules = modules(state.name, state.mods).into_iter();
    let modules = modules.partition(|module: &Operand| {
        !running.contains(&module_of(module)) && !boot.as_ref().is_some_and(|b| lists(b, module))
    });
    let direction = Direction {
        verb: "remove",
        done: "Removed",
        settled: "already removed",
    };
    Ok(plan(direction, modules, move |machine, module| {
        let module = module_of(module);
        if running.contains(&module) {
            machine.command("rmmod").arg(&module).run(machine)?;
        }
        let Some(boot) = boot.as_mut().filter(|boot| lists(boot, &module)) else {
            return Ok(());
        };
        if state.comment {
            boot.rewrite(|line| (module_of(line) == module).then(|| format!("#{line}")))?;
        } else {
            boot.remove(|line| module_of(line) == module);
        }
        boot.save(machine)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::declare::DefaultFor;

    #[test]
    fn plans_only_what_is_not_loaded_and_listed() {
        let preview = |boot: Option<&[u8]>| {
            let modules = vec!["br-netfilter".build(), "loop max_loop=8".build()];
            let running = ["br_netfilter".into(), "loop".into()].into();
            let boot = boot.map(|content| Lines::new("modules", content));
            match plan_loading(modules, running, boot).unwrap() {
                Plan::Settled(preview) | Plan::Change { preview, .. } => preview.comment,
                _ => unreachable!(),
            }
        };
        let both = "Kernel modules br-netfilter, loop max_loop=8 are already present";
        assert_eq!(preview(None), both);
        let one = "Kernel module br-netfilter is set to be loaded";
        assert_eq!(preview(Some(b"#br_netfilter\nloop\n")), one);
    }
}
