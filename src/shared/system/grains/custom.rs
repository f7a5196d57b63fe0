//! The grains that a host's administrator sets, in `/etc/salt/grains`.

use std::fmt::Display;
use std::fs;

use crate::refuse;
use crate::system::files::{self, Attributes};
use crate::system::{Act, IoContext, Result};
use crate::value::{Map, Value, text, yaml};

const FOLDER: &str = "/etc/salt";
const FILE: &str = "/etc/salt/grains";

pub fn read() -> Result<Map> {
    let bytes = files::read_optional(FILE)?.unwrap_or_default();
    let text = match text::decode(&bytes) {
        Ok(text) => text,
        Err(error) => return unreadable(error.line(), error),
    };
    match yaml::load(&text) {
        Ok(Value::Map(grains)) => Ok(grains),
        Ok(Value::Null) => Ok(Map::new()),
        Ok(other) => refuse!("{FILE} must hold a mapping, not {}", other.kind()),
        Err(error) => unreadable(error.line, error),
    }
}

fn unreadable(line: Option<usize>, cause: impl Display) -> Result<Map> {
    match line {
        Some(line) => refuse!("cannot read {FILE}, line {line}: {cause}"),
        None => refuse!("cannot read {FILE}: {cause}"),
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
