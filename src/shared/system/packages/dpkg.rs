//! dpkg's database, read without starting a process.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{LazyLock, Mutex, PoisonError};

use memchr::memmem;

use super::provider::Inventory;
use crate::system::grains::Distribution;
use crate::system::{IoContext, Result};

const STATUS: &str = "/var/lib/dpkg/status";

pub fn native_architecture() -> String {
    static NATIVE: LazyLock<String> =
        LazyLock::new(|| Distribution::read(Path::new("/")).architecture());
    NATIVE.clone()
}

/// Any command may have installed something, but dpkg replaces this file when it does.
pub fn inventory() -> Result<Inventory> {
    type Stamp = (u64, u64, i64, i64);
    static LAST: Mutex<Option<(Stamp, Inventory)>> = Mutex::new(None);
    let file = fs::metadata(STATUS).doing("read", STATUS)?;
    let stamp = (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, inventory)) = last.as_ref().filter(|(seen, _)| *seen == stamp) {
        return Ok(inventory.clone());
    }
    let inventory = parse(
        &fs::read(STATUS).doing("read", STATUS)?,
        Some(&native_architecture()),
    );
    Ok(last.insert((stamp, inventory)).1.clone())
}

/// opkg has the same format, and no foreign packages to tell from the `native` ones.
pub fn parse(status: &[u8], native: Option<&str>) -> Inventory {
    let mut inventory = Inventory::default();
    let mut start = 0;
    for end in memmem::find_iter(status, "\n\n").chain([status.len()]) {
        let entry = &status[std::mem::replace(&mut start, end)..end];
        let field = |name: &str| {
            let mut lines = entry.split(|byte| *byte == b'\n');
            str::from_utf8(lines.find_map(|line| line.strip_prefix(name.as_bytes()))?).ok()
        };
        let (Some(name), Some(state)) = (field("Package: "), field("Status: ")) else {
            continue;
        };
        let name = match field("Architecture: ") {
            Some(foreign) if native.is_some_and(|own| own != foreign) && foreign != "all" => {
                format!("{name}:{foreign}")
            }
            _ => name.to_owned(),
        };
        if state.split([' ', ',']).any(|flag| flag == "hold") {
            inventory.held.insert(name.clone());
        }
        let list = match state.rsplit(' ').next() {
            Some("installed" | "triggers-pending" | "triggers-awaited") => {
                let provides = field("Provides: ").unwrap_or_default().split(',');
                let others = provides.filter_map(|other| other.split_whitespace().next());
                let pairs = others.map(|other| (other.into(), name.clone()));
                inventory.provided.extend(pairs);
                &mut inventory.installed
            }
            Some("config-files") => &mut inventory.leftovers,
            Some("not-installed") => continue,
            _ => &mut inventory.unfinished,
        };
        list.insert(name, vec![field("Version: ").unwrap_or_default().into()]);
    }
    inventory
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_packages_by_their_state() {
        let entry = |(name, state, architecture)| {
            format!("Package: {name}\nStatus: {state}\nArchitecture: {architecture}\nVersion: 1\n")
        };
        let entries = [
            ("libc6", "install ok installed", "arm64"),
            ("libc6", "hold ok installed", "armhf"),
            ("old", "deinstall ok config-files", "all"),
            ("cut-short", "install reinstreq half-installed", "all"),
            ("never", "purge ok not-installed", "all"),
        ];
        let inventory = parse(entries.map(entry).join("\n").as_bytes(), Some("arm64"));
        assert!(inventory.installed.keys().eq(["libc6", "libc6:armhf"]));
        assert!(inventory.held.iter().eq(["libc6:armhf"]));
        assert!(inventory.leftovers.keys().eq(["old"]));
        assert!(inventory.unfinished.keys().eq(["cut-short"]));
    }
}
