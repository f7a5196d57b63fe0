//! `mount.swap`.

use super::persist;
use crate::modules::Plan;
use crate::modules::mount::fstab::{Entry, Fstab};
use crate::modules::mount::{active, swaps};
use crate::protocol::Outcome;
use crate::system::lines::Edit;
use crate::system::text::Operand;
use crate::system::{Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, refuse};

arguments! {
    /// Turns on a swap area that exists, and lists it in fstab.
    ///
    /// ```yaml
    /// /swapfile: mount.swap
    /// ```
    pub struct Swap {
        /// The device or file.
        name: Operand,
        /// Lists it in fstab.
        persist: bool = true,
        /// The fstab file.
        config: String = "/etc/fstab",
    }
}

/// The kernel's details of the area, if it is in use.
fn in_use(machine: &Observe, name: &str) -> Result<Option<Map>> {
    let path = active::real(&active::resolve(machine, name)?);
    Ok(swaps()?
        .get(&Value::from(path.as_path()))
        .and_then(Value::as_map)
        .cloned())
}

pub fn plan(machine: &Observe, state: Swap) -> Result<Plan> {
    let is_active = in_use(machine, &state.name)?.is_some();
    plan_from(Fstab::read(&state.config)?, is_active, state)
}

fn plan_from(mut fstab: Fstab, is_active: bool, state: Swap) -> Result<Plan> {
    let name = state.name;
    let entry = Entry::new(&name, "none", "swap", &[]);
    // An entry that is there keeps its options, such as its priority.
    let is_listed = fstab
        .entries()
        .any(|old| old.device == entry.device && old.kind == "swap");
    let edit = match state.persist && !is_listed {
        true => fstab.set(&entry, entry.matcher(&fstab, &[])?)?,
        false => Edit::Unchanged,
    };
    let mut done = Outcome::succeeded(format!("Swap {name} already active"));
    let preview = match (is_active, edit) {
        (true, Edit::Unchanged) => return Ok(Plan::Settled(done)),
        (true, _) => format!("Swap {name} is set to be added to the fstab"),
        (false, _) => format!("Swap {name} is set to be activated"),
    };
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        if !is_active {
            machine.command("swapon").arg(&name).run(machine)?;
            let Some(details) = in_use(machine, &name)? else {
                refuse!("Swap {name} failed to activate");
            };
            done = Outcome::succeeded(format!("Swap {name} activated")).with_changes(details);
        }
        persist(machine, &fstab, edit, done)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::declare::{Arguments, Call};

    #[test]
    fn plans_what_is_missing() {
        let preview = |listed: &str, is_active| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, listed).unwrap();
            let fstab = Fstab::read(file.path().to_str().unwrap()).unwrap();
            let state = Swap::parse(Call::positional(["/s"])).unwrap();
            match plan_from(fstab, is_active, state).unwrap() {
                Plan::Settled(preview) | Plan::Change { preview, .. } => preview.comment,
                _ => unreachable!(),
            }
        };
        let listed = "/s none swap sw,pri=5 0 0\n";
        assert_eq!(preview(listed, true), "Swap /s already active");
        assert_eq!(preview(listed, false), "Swap /s is set to be activated");
        assert_eq!(preview("", true), "Swap /s is set to be added to the fstab");
    }
}
