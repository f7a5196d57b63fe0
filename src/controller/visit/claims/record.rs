//! What is remembered of one host's claims.
//!
//! One JSON file per host under `claims` in the state folder, named for the project, the ID and the
//! address: `{"version": 1, "id": ID, "accepted": {...}, "seen": {...}, "pending": {...}}`. Each
//! mapping holds grains by name, and null stands for a grain that the host does not have.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use crate::config::{self, Config, store};
use crate::diagnostic::Diagnostic;
use crate::map;
use crate::roster::Target;
use crate::system::files::Attributes;
use crate::value::{Map, Value, json};
use crate::visit::grain_cache;

const VERSION: i32 = 1;
const LONGEST_SHOWN: usize = 200;

#[derive(Default)]
pub struct Record {
    path: PathBuf,
    id: String,
    /// As it is on disk, so that an unchanged record is not written again.
    stored: String,
    /// Values that the user consented to, or that the controller set.
    pub accepted: Map,
    /// Values that the pillar read, and that unlocked nothing.
    pub(super) seen: Map,
    /// Values that were refused, which `salina keys accept` accepts.
    pub pending: Map,
}

impl Record {
    /// A record that cannot be read is an error: taking it for none would forgive a change.
    pub fn load(config: &Config, target: &Target) -> Result<Self, Diagnostic> {
        let mut record = Self::empty(config, target);
        let unreadable = |cause: &dyn std::fmt::Display| {
            let hint = format!("`salina keys remove {}` starts afresh", target.id);
            Diagnostic::new(
                format!("cannot read {}", config::shown(&record.path)),
                cause,
            )
            .hint(hint)
        };
        let text = match fs::read_to_string(&record.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(record),
            read => read.map_err(|error| unreadable(&error))?,
        };
        let stored = json::load(&text).map_err(|error| unreadable(&error))?;
        let part = |name| stored.get(name).and_then(Value::as_map).cloned();
        let (Some(accepted), Some(seen), Some(pending), true) = (
            part("accepted"),
            part("seen"),
            part("pending"),
            stored.get("version") == Some(&VERSION.into()),
        ) else {
            return Err(unreadable(&"it is damaged, or from a later salina"));
        };
        (record.accepted, record.seen, record.pending) = (accepted, seen, pending);
        record.stored = text;
        Ok(record)
    }

    /// Saving it forgets all that was known of the host.
    pub fn empty(config: &Config, target: &Target) -> Self {
        let name = store::name_for(&grain_cache::key(config, target)) + ".json";
        Self {
            path: config.state_dir.join("claims").join(name),
            id: target.id.clone(),
            ..Self::default()
        }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn save(&self) -> Result<(), Diagnostic> {
        let text = dumped(&Value::from(map! {
            "version" => VERSION,
            "id" => &self.id,
            "accepted" => self.accepted.clone(),
            "seen" => self.seen.clone(),
            "pending" => self.pending.clone(),
        }));
        if text == self.stored {
            return Ok(());
        }
        let private = Attributes {
            mode: Some(0o600),
            ..Attributes::default()
        };
        store::make_private_folder(&self.path.with_file_name(""))
            .and_then(|()| crate::system::Act::grant().write(&self.path, text.as_bytes(), private))
            .map_err(|error| Diagnostic::new("cannot remember the host's grains", error))
    }

    /// The remembered values of those `claims` that have changed.
    pub(super) fn earlier(&self, claims: &Map) -> Map {
        let earlier = |(name, now)| {
            let before = self.accepted.get(name).or(self.seen.get(name))?;
            (dumped(before) != dumped(now)).then_some((name, before))
        };
        claims.iter().filter_map(earlier).collect()
    }

    /// For each of the `claims` that is not accepted, the most that can be believed of that grain.
    pub(super) fn accepted_or_blank(&self, claims: &Map) -> Map {
        let believed = |(name, now)| {
            let believed = self.accepted.get(name).cloned();
            let believed = believed.unwrap_or_else(|| blank(now));
            (dumped(&believed) != dumped(now)).then_some((name, believed))
        };
        claims.iter().filter_map(believed).collect()
    }

    pub(super) fn see(&mut self, claims: &Map) {
        self.seen.extend(claims);
        // What the host no longer claims must not be accepted along with some new host key.
        let is_claimed = |name: &Value, value: &Value| claims.get(name) == Some(value);
        self.pending.retain(|name, value| is_claimed(name, value));
    }

    pub fn accept_pending(&mut self) {
        self.accepted.extend(std::mem::take(&mut self.pending));
    }
}

/// A value of the same type that claims nothing.
fn blank(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Bool(_) => false.into(),
        Value::Int(_) | Value::Float(_) => 0.into(),
        Value::Str(_) | Value::Bytes(_) => "".into(),
        Value::List(_) => Value::List(Vec::new()),
        Value::Map(_) => Map::new().into(),
    }
}

/// Values are compared as they are stored. JSON also escapes the control codes of a hostile one.
fn dumped(value: &Value) -> String {
    json::dump(value, &json::Style::default())
}

pub fn shown(value: &Value) -> String {
    match dumped(value) {
        _ if value.is_null() => "not set".into(),
        text if text.len() > LONGEST_SHOWN => {
            format!("{text:.LONGEST_SHOWN$}... ({} bytes)", text.len())
        }
        text => text,
    }
}
