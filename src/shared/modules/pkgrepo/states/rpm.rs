//! Repositories of dnf and zypper.

use super::{Absent, Managed, Plan};
use crate::modules::pkgrepo::RpmFile;
use crate::system::packages::Packages;
use crate::system::{Act, Result};
use crate::value::{Map, Value};
use crate::{map, refuse};

pub const ZYPPER_FOLDER: &str = "/etc/zypp/repos.d";

/// A repository has exactly one of these.
const LOCATIONS: [&str; 3] = ["baseurl", "mirrorlist", "metalink"];

pub fn managed(state: Managed, folder: &'static str, is_enabled: bool) -> Result<Plan> {
    let old = RpmFile::of(folder, &state.name)?;
    let is_zypper = folder == ZYPPER_FOLDER;
    let mut file = old.clone();
    let mut changes = Map::new();
    for (key, value) in settings(&state, is_zypper, is_enabled)? {
        let (key, new) = (key.to_string(), spelled(&value));
        if !key
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        {
            refuse!("{key:?} cannot be a repository's setting");
        }
        let current = old.get(&key);
        let is_implied =
            key == "enabled" && is_enabled && current.is_none() && old.has_repository();
        if !is_implied && current.as_deref().map(normal) != new.as_deref().map(normal) {
            file.set(&key, new.as_deref());
            changes.insert(key, map! {"new" => new, "old" => current});
        }
    }
    for comment in state.comments.iter().flat_map(|comment| comment.lines()) {
        file.ensure_comment(comment.trim_start_matches('#').trim());
    }
    if file == old {
        return Ok(super::already_configured(&state.name));
    }
    if LOCATIONS.iter().all(|key| file.get(key).is_none()) {
        refuse!(
            "the repository {} needs one of {}",
            state.name,
            LOCATIONS.join(", ")
        );
    }
    if !old.has_repository() || changes.is_empty() {
        changes = map! {"repo" => &state.name};
    }
    let name = state.name.clone();
    let afterwards = move |machine: &Act| {
        Packages::of(machine)?.expire_lists();
        if is_zypper && is_enabled && state.gpgautoimport {
            let options = ["--non-interactive", "--gpg-auto-import-keys", "refresh"];
            let refresh = machine.command("zypper").args(options);
            refresh.arg(&state.name).run(machine)?;
        }
        Ok(None)
    };
    let write = move |machine: &Act| file.save(machine);
    Ok(super::configuring(name, changes, write, afterwards))
}

/// The settings under the names that the file uses. `None` stands for one that must go.
fn settings(state: &Managed, is_zypper: bool, is_enabled: bool) -> Result<Map> {
    let mut settings = map! {"name" => state.humanname.as_ref().unwrap_or(&state.name)};
    for (key, value) in &state.settings.0 {
        match key.as_str() {
            Some("url") if is_zypper => settings.insert("baseurl", value),
            Some("cache") if is_zypper => settings.insert("keeppackages", value),
            _ => settings.insert(key, value),
        };
    }
    settings.insert("enabled", is_enabled);
    if is_zypper && let Some(refresh) = state.refresh {
        settings.entry("autorefresh").or_insert(refresh.into());
    }
    match LOCATIONS.iter().filter(|key| settings.is_set(key)).count() {
        0 => {}
        1 => LOCATIONS
            .into_iter()
            .for_each(|key| _ = settings.entry(key).or_default()),
        _ => refuse!("One and only one of {} can be used", LOCATIONS.join(", ")),
    }
    Ok(settings)
}

fn spelled(value: &Value) -> Option<String> {
    let word = |value: &Value| match value {
        Value::Bool(flag) => u8::from(*flag).to_string(),
        other => other.to_string(),
    };
    let words: Vec<_> = value.as_items().iter().map(word).collect();
    Some(words.join("\n").trim().to_owned()).filter(|text| !text.is_empty())
}

/// The words of a value, with one spelling for each boolean.
fn normal(text: &str) -> Vec<&str> {
    match text.to_lowercase().as_str() {
        "true" | "yes" => vec!["1"],
        "false" | "no" => vec!["0"],
        _ => text.split_whitespace().collect(),
    }
}

pub fn absent(state: Absent, folder: &str) -> Result<Plan> {
    let file = RpmFile::of(folder, &state.name)?;
    if state.keyid.is_some() {
        refuse!("Repo key management is not implemented for this platform");
    }
    if !file.has_repository() {
        return Ok(super::already_absent(&state.name));
    }
    let preview = super::removal_preview(&state.name);
    Ok(Plan::change(preview, move |machine| {
        file.remove_repository(machine)?;
        Ok(super::removed(&state.name))
    }))
}
