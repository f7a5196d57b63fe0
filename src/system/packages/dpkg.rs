//! dpkg's database, read without starting a process.

use std::fs;
use std::path::Path;

use super::provider::Inventory;
use crate::system::grains::Distribution;
use crate::system::{IoContext, Result};

const STATUS: &str = "/var/lib/dpkg/status";

pub fn native_architecture() -> String {
    Distribution::read(Path::new("/")).architecture()
}

pub fn inventory() -> Result<Inventory> {
    let status = fs::read(STATUS).doing("read", STATUS)?;
    Ok(parse(
        &String::from_utf8_lossy(&status),
        &native_architecture(),
    ))
}

fn parse(status: &str, native: &str) -> Inventory {
    let mut inventory = Inventory::default();
    for entry in status.split("\n\n") {
        let field = |name| entry.lines().find_map(|line| line.strip_prefix(name));
        let (Some(name), Some(state)) = (field("Package: "), field("Status: ")) else {
            continue;
        };
        let name = match field("Architecture: ") {
            Some(foreign) if foreign != native && foreign != "all" => format!("{name}:{foreign}"),
            _ => name.to_owned(),
        };
        if state.starts_with("hold ") {
            inventory.held.insert(name.clone());
        }
        let list = match state.rsplit(' ').next() {
            Some("installed" | "triggers-pending" | "triggers-awaited") => &mut inventory.installed,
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
        let inventory = parse(&entries.map(entry).join("\n"), "arm64");
        assert!(inventory.installed.keys().eq(["libc6", "libc6:armhf"]));
        assert!(inventory.held.iter().eq(["libc6:armhf"]));
        assert!(inventory.leftovers.keys().eq(["old"]));
        assert!(inventory.unfinished.keys().eq(["cut-short"]));
    }
}
