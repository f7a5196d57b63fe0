//! The grains that a host's administrator sets, in `/etc/salt/grains`.

use std::fs;

use crate::refuse;
use crate::system::files::{self, Attributes};
use crate::system::{Act, IoContext, Result};
use crate::value::{Map, Value, yaml};

const FOLDER: &str = "/etc/salt";
const FILE: &str = "/etc/salt/grains";

pub fn read() -> Result<Map> {
    let bytes = files::read_optional(FILE)?.unwrap_or_default();
    match yaml::load(&String::from_utf8_lossy(&bytes)) {
        Ok(Value::Map(grains)) => Ok(grains),
        Ok(Value::Null) => Ok(Map::new()),
        Ok(other) => refuse!("{FILE} must hold a mapping, not {}", other.kind()),
        Err(error) => match error.line {
            Some(line) => refuse!("cannot read {FILE}, line {line}: {error}"),
            None => refuse!("cannot read {FILE}: {error}"),
        },
    }
}

/// Edits the file's grains and saves them. A file that cannot be read is left as it is.
pub fn update(machine: &Act, edit: impl FnOnce(&mut Map)) -> Result<()> {
    let mut grains = read()?;
    edit(&mut grains);
    let style = yaml::Style {
        flow: Some(false),
        ..yaml::Style::default()
    };
    let text = yaml::dump(&grains.into(), &style);
    fs::create_dir_all(FOLDER).doing("create", FOLDER)?;
    machine.write(FILE, text.as_bytes(), Attributes::default())
}
