//! A file's `attrs`: the flags that `lsattr` shows and `chattr` sets.

use std::path::Path;

use crate::refuse;
use crate::system::files::{Place, folder_of};
use crate::system::{Act, Observe, Result};

/// The flags that a user can set or clear.
const SETTABLE: &str = "aAcCdDijPsStTu";

fn of(machine: &Observe, path: &Path) -> Result<String> {
    let listing = machine.command("lsattr").arg("-d").arg(path).read()?;
    Ok(settable(
        listing.split_whitespace().next().unwrap_or_default(),
    ))
}

/// Lifts the flags that forbid a change to a file while `change` runs.
pub fn unlocked(machine: &Act, path: &Path, change: impl FnOnce() -> Result<()>) -> Result<()> {
    let old = of(machine, path)?;
    set(machine, path, &old.replace(['a', 'i'], ""))?;
    let changed = change();
    changed.and(set(machine, path, &old).map(drop))
}

/// The flags that a file has now, if they are not the wanted ones.
pub fn drift(machine: &Observe, path: &Path, wanted: &str) -> Result<Option<String>> {
    let now = of(machine, path)?;
    Ok((now != settable(wanted)).then_some(now))
}

/// Gives a file just these flags, and returns those that it had.
pub fn set(machine: &Act, path: &Path, wanted: &str) -> Result<Option<String>> {
    let Some(old) = drift(machine, path, wanted)? else {
        return Ok(None);
    };
    let removed = old.chars().filter(|flag| !wanted.contains(*flag));
    let removals = removed.map(|flag| format!("-{flag}"));
    let additions: Vec<_> = settable(wanted).chars().map(|f| format!("+{f}")).collect();
    let chattr = machine.command("chattr").args(removals).args(additions);
    // chattr takes no symlink, and so no pinned file either, but can start in a pinned folder.
    let folder = Place::find(folder_of(path))?.pin(machine)?;
    let name = Path::new(".").join(path.file_name().unwrap_or_default());
    chattr.cwd(Some(&folder.path)).arg(name).run(machine)?;
    if drift(machine, path, wanted)?.is_some() {
        refuse!("Failed to change attributes to {wanted}");
    }
    Ok(Some(old))
}

fn settable(flags: &str) -> String {
    SETTABLE.chars().filter(|f| flags.contains(*f)).collect()
}
