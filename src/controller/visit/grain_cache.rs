//! The grains that each host last reported, for what is done without contacting it: `salina check`,
//! `--hosts` and the like. No job's hosts are chosen by them.
//!
//! One JSON file per host, `{"version": 2, "id": ID, "grains": {...}}`, that only the user can read.
//! It is named for the project, the ID and the address. Version 1 was named for the ID alone.

use std::fs;
use std::path::{Path, PathBuf};

use crate::config::{Config, store};
use crate::map;
use crate::roster::ssh_config::Line;
use crate::roster::{Route, Target};
use crate::system::{IoContext, Result};
use crate::value::{Map, Value, json};

const VERSION: i32 = 2;
/// The SSH options that can lead the same name to another machine.
const ROUTING: [&str; 4] = ["HostName", "Port", "ProxyJump", "ProxyCommand"];

fn path(config: &Config, key: &str) -> PathBuf {
    config
        .cache_dir
        .join("grains")
        .join(store::name_for(key) + ".json")
}

/// What makes it this host: the project, the ID and the address.
pub(super) fn key(config: &Config, target: &Target) -> String {
    let project = config.config_dir.display().to_string();
    let mut parts = vec![project, target.id.clone(), target.host.clone()];
    if let Ok(access) = &target.access {
        parts.extend(access.port.map(|port| port.to_string()));
        if let Route::Command(words) = &access.route {
            parts.extend_from_slice(words);
        }
        let is_routing = |option: &&String| {
            Line::given(option).is_some_and(|line| ROUTING.iter().any(|name| line.is(name)))
        };
        parts.extend(access.ssh_options.iter().filter(is_routing).cloned());
    }
    parts.join("\0")
}

pub fn load(config: &Config, target: &Target) -> Option<Map> {
    read(&path(config, &key(config, target)), VERSION)
}

/// What version 1 holds, which may be of another project's host of that ID.
pub fn load_by_id(config: &Config, id: &str) -> Option<Map> {
    read(&path(config, id), 1)
}

/// A damaged file, or one from a later salina, is as good as none.
fn read(path: &Path, version: i32) -> Option<Map> {
    let stored = json::load(&fs::read_to_string(path).ok()?).ok()?;
    (stored.get("version") == Some(&version.into())).then_some(())?;
    stored.get("grains")?.as_map().cloned()
}

pub(super) fn store(config: &Config, target: &Target, grains: &Map) {
    // This machine's own grains can be read at any time.
    if target.is_local() {
        return;
    }
    let entry = map! {"version" => VERSION, "id" => &target.id, "grains" => grains.clone()};
    let text = json::dump(&Value::Map(entry), &json::Style::default());
    if let Err(error) = write(path(config, &key(config, target)), &text) {
        log::warn!("{}: its grains are not cached: {error}", target.id);
    }
}

/// Not synced: losing a cache to a power cut costs less than a sync on every run.
fn write(path: PathBuf, text: &str) -> Result<()> {
    if fs::read_to_string(&path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(&path);
    store::make_private_folder(folder)?;
    let file = tempfile::NamedTempFile::new_in(folder).doing("write", &path)?;
    fs::write(&file, text).doing("write", &path)?;
    file.persist(&path).map(drop).doing("write", &path)
}
