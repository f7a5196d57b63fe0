//! `file.serialize`.

mod formats;

use std::path::PathBuf;

use super::managed::not_to_be_created;
use crate::declare::Pairs;
use crate::modules::Plan;
use crate::modules::file::access::Access;
use crate::modules::file::check::Check;
use crate::modules::file::install::{HIDDEN_DIFF, Installation};
use crate::system::files::{Encoding, FilePath, Mode, TextFile, Unencodable};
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
        /// The owner's name or ID.
        user: Option<Value>,
        /// The group's name or ID.
        group: Option<Value>,
        /// The permission bits.
        mode: Option<Mode>,
        /// `minion` keeps a dated copy of the old file on the host.
        backup: Option<String>,
        /// Creates missing directories above the file.
        makedirs: bool = false,
        /// Whether the result shows the diff.
        show_changes | "show_diff": bool = true,
        /// Whether a missing file is created.
        create: bool = true,
        /// The file's encoding.
        encoding: Option<Encoding>,
        /// `strict`, `ignore` or `replace`, for characters that the encoding lacks.
        encoding_errors: Option<Unencodable>,
        /// A command that must succeed, given the path of a private copy of the new content.
        check_cmd: Vec<String>,
        /// The directory for that copy.
        tmp_dir: Option<PathBuf>,
        /// The end of that copy's name.
        tmp_ext: String = "",
    }
    ignores ["env"]
    lacks ["deserializer_opts"]
}

pub fn validate(state: &Serialize) -> Result<()> {
    state.name.require_absolute()?;
    if state.dataset.is_none() {
        refuse!("Neither 'dataset' nor 'dataset_pillar' was defined");
    }
    Ok(())
}

pub fn serialize(machine: &Observe, state: Serialize) -> Result<Plan> {
    let name = state.name;
    if !state.create && !name.is_file() {
        return Ok(not_to_be_created(&name));
    }
    let mut data = state.dataset.unwrap_or_default();
    let format = state.serializer.unwrap_or(Format::Yaml);
    let mut existing = Value::Null;
    if state.merge_if_exists && name.is_file() {
        existing = format.load(&TextFile::read(&name, state.encoding)?.text)?;
        if let (Value::Map(mut merged), Value::Map(over)) = (existing.clone(), &data) {
            merge::update(&mut merged, over.clone(), false);
            data = merged.into();
        } else if existing.is_truthy() && existing != data {
            refuse!("`merge_if_exists` needs a mapping in {name} and in `dataset`");
        }
    }
    let text = format.dump(&data, state.serializer_opts.0, state.encoding.is_some())? + "\n";
    let unencodable = state.encoding_errors.unwrap_or_default();
    let bytes = state
        .encoding
        .unwrap_or_default()
        .encode(&text, unencodable)?;

    let file = Installation {
        name: name.clone(),
        // A file that has the data already keeps its own layout and comments.
        content: (existing != data).then_some(Content::Memory(bytes)),
        access: Access::new(state.user, state.group, state.mode),
        makedirs: state.makedirs,
        hides_changes: !state.show_changes,
        backup: state.backup,
        check: Check {
            commands: state.check_cmd,
            folder: state.tmp_dir,
            suffix: state.tmp_ext,
        },
        ..Installation::default()
    };
    let (mut preview, effects, action) = match file.plan(machine)? {
        Plan::Change {
            preview,
            effects,
            action,
            ..
        } => (preview, effects, action),
        _ if existing == data => {
            return Ok(Plan::unchanged(format!(
                "The file {name} is in the correct state"
            )));
        }
        settled => return Ok(settled),
    };
    preview.comment = format!("Dataset will be serialized and stored into {name}");
    let merged = existing.as_map().zip(data.as_map());
    let diff = merged
        .filter(|_| state.show_changes)
        .map(|(old, new)| ("diff", differences(old, new)));
    preview.changes.extend(diff.clone());
    if !state.show_changes {
        preview.changes.insert("diff", HIDDEN_DIFF);
    }
    Ok(Plan::change(preview, move |machine| {
        let mut outcome = action(machine)?;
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
