//! `file.serialize`.

mod configparser;
mod formats;

use super::managed::not_to_be_created;
use crate::declare::Pairs;
use crate::modules::Plan;
use crate::modules::file::access::Access;
use crate::modules::file::arguments::Writing;
use crate::modules::file::install::{HIDDEN_DIFF, Installation};
use crate::system::files::{FilePath, Mode, TextFile, has_stray_bytes};
use crate::system::source::Content;
use crate::system::{Observe, Result};
use crate::value::{Map, Value, merge};
use crate::{arguments, map, refuse};
use formats::Format;

arguments! {
    /// Writes data to a file as YAML, JSON, TOML, INI or `key=value` lines.
    ///
    /// ```yaml
    /// /etc/docker/daemon.json:
    ///   file.serialize:
    ///     - serializer: json
    ///     - dataset: {log-driver: journald}
    ///     - merge_if_exists: True
    /// ```
    pub struct Serialize {
        /// The file.
        name: FilePath,
        /// The data.
        dataset: Option<Value> as Content,
        /// The pillar key that holds the data.
        _dataset_pillar: Option<String> as FromPillar,
        /// `yaml` (the default), `json`, `toml`, `configparser` or `keyvalue`.
        serializer | "formatter": Option<Format>,
        /// Options by their Python names, such as `indent`.
        serializer_opts: Pairs,
        /// Lays the data over what the file holds.
        merge_if_exists: bool = false,
        /// Options for reading that: `defaults`, for `configparser`.
        deserializer_opts: Pairs,
        /// The owner's name or ID.
        user: Option<Value>,
        /// The group's name or ID.
        group: Option<Value>,
        /// The permission bits.
        mode: Option<Mode>,
        writing: Writing as Included,
    }
    ignores ["env"]
}

pub fn validate(state: &Serialize) -> Result<()> {
    state.name.require_absolute()?;
    if state.dataset.is_none() {
        refuse!("Neither 'dataset' nor 'dataset_pillar' was defined");
    }
    Ok(())
}

pub fn serialize(machine: &Observe, state: Serialize) -> Result<Plan> {
    if state.merge_if_exists || state.deserializer_opts.0.is_empty() {
        return plan(machine, state);
    }
    let warning =
        "The 'deserializer_opts' option is ignored unless merge_if_exists is set to True.";
    Ok(plan(machine, state)?.with_warnings(vec![warning.into()]))
}

fn plan(machine: &Observe, state: Serialize) -> Result<Plan> {
    let (name, writing) = (state.name, state.writing);
    if !writing.create && !name.is_file() {
        return Ok(not_to_be_created(&name));
    }
    let mut data = state.dataset.unwrap_or_default();
    let format = state.serializer.unwrap_or(Format::Yaml);
    let mut existing = Value::Null;
    if state.merge_if_exists && name.is_file() {
        let text = TextFile::read(&name, writing.encoding)?.text;
        // The other formats would write such a byte as an escape of another character.
        if format != Format::Ini && has_stray_bytes(&text) {
            refuse!("{name} is not UTF-8. Give its `encoding`");
        }
        existing = format.load(&text, state.deserializer_opts.0)?;
        if let (Value::Map(mut merged), Value::Map(over)) = (existing.clone(), &data) {
            merge::update(&mut merged, over.clone(), false);
            data = merged.into();
        } else if existing.is_truthy() && existing != data {
            refuse!("`merge_if_exists` needs a mapping in {name} and in `dataset`");
        }
    }
    let text = format.dump(&data, state.serializer_opts.0, writing.encoding.is_some())? + "\n";
    let bytes = writing.encode(&text)?;

    let file = Installation {
        name: name.clone(),
        // A file that has the data already keeps its own layout and comments.
        content: (existing != data).then_some(Content::Memory(bytes)),
        access: Access::new(state.user, state.group, state.mode),
        ..writing.installation()
    };
    let mut plan = file.plan(machine)?;
    let Plan::Change { preview, .. } = &mut plan else {
        let comment = format!("The file {name} is in the correct state");
        return Ok(if existing == data {
            Plan::unchanged(comment)
        } else {
            plan
        });
    };
    preview.comment = format!("Dataset will be serialized and stored into {name}");
    let merged = existing.as_map().zip(data.as_map());
    let diff = merged
        .filter(|_| writing.show_changes)
        .map(|(old, new)| ("diff", differences(old, new)));
    preview.changes.extend(diff.clone());
    if !writing.show_changes {
        preview.changes.insert("diff", HIDDEN_DIFF);
    }
    let (preview, effects) = (preview.clone(), plan.effects().to_vec());
    Ok(Plan::change(preview, move |machine| {
        let mut outcome = plan.apply(machine)?;
        outcome.changes.extend(diff);
        Ok(outcome)
    })
    .touching(effects))
}

/// The old and new value of each key that a merge changes, nested like the data.
fn differences(old: &Map, new: &Map) -> Map {
    let changed = new
        .iter()
        .filter(|(key, value)| old.get(*key) != Some(value));
    let describe = |(key, value): (&Value, &Value)| {
        let difference = match (old.get(key), value) {
            (Some(Value::Map(old)), Value::Map(new)) => differences(old, new),
            (Some(old), new) => map! {"old" => old, "new" => new},
            (None, new) => map! {"old" => "<_null_>", "new" => new},
        };
        (key.clone(), difference)
    };
    changed.map(describe).collect()
}
