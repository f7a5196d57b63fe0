//! The `schedule:` blocks that apply to a host.

use crate::arguments;
use crate::declare::{Arguments, Call};
use crate::render::Session;
use crate::value::{Map, Value, yaml};

/// The pillar's entries beat the master file's of the same name.
pub fn entries(opts: &Map, pillar: &Map) -> Map {
    let blocks = [opts, pillar].map(|source| source.get("schedule").and_then(Value::as_map));
    blocks.into_iter().flatten().flatten().collect()
}

arguments! {
    /// Shows the entries that `salina schedule` runs for this host.
    ///
    /// ```sh
    /// salina web1 schedule.list return_yaml=False
    /// ```
    pub struct List {
        /// Includes the entries with `enabled: False`.
        show_disabled: bool = true,
        /// Gives YAML text, as Salt does, and not a mapping.
        return_yaml: bool = true,
    }
    ignores ["show_all", "offline"]
    lacks ["where"]
}

pub(super) fn list(session: &Session, call: Call) -> Result<Value, String> {
    let list = List::parse(call).map_err(|error| error.to_string())?;
    let mut entries = entries(&session.config().opts, &session.pillar());
    entries
        .retain(|_, entry| list.show_disabled || entry.get("enabled").is_none_or(Value::is_truthy));
    if !list.return_yaml {
        return Ok(entries.into());
    }
    let style = yaml::Style {
        flow: Some(false),
        ..yaml::Style::default()
    };
    Ok(yaml::dump(&crate::map! {"schedule" => entries}.into(), &style).into())
}
