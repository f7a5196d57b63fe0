//! The grains that each host last reported, for targeting by grain without contacting it.
//!
//! One JSON file per host, `{"version": 1, "id": ID, "grains": {...}}`, that only the user can read.

use std::fs;
use std::path::PathBuf;

use crate::config::{Config, store};
use crate::map;
use crate::roster::Target;
use crate::system::{IoContext, Result};
use crate::value::{Map, Value, json};

const VERSION: i32 = 1;

pub(super) fn key(_: &Config, target: &Target) -> String {
    target.id.clone()
}
fn path(config: &Config, id: &str) -> PathBuf {
    config
        .cache_dir
        .join("grains")
        .join(store::name_for(id) + ".json")
}

/// A damaged file, or one from a later salina, is as good as none.
pub fn load(config: &Config, id: &str) -> Option<Map> {
    let stored = json::load(&fs::read_to_string(path(config, id)).ok()?).ok()?;
    (stored.get("version") == Some(&VERSION.into())).then_some(())?;
    stored.get("grains")?.as_map().cloned()
}

pub(super) fn store(config: &Config, target: &Target, grains: &Map) {
    // This machine's own grains can be read at any time.
    if target.is_local() {
        return;
    }
    let entry = map! {"version" => VERSION, "id" => &target.id, "grains" => grains.clone()};
    let text = json::dump(&Value::Map(entry), &json::Style::default());
    if let Err(error) = write(path(config, &target.id), &text) {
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
