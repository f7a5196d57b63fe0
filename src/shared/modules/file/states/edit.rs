//! `file.replace` and `file.line`, and what all the states that edit text share.

use std::path::Path;

use crate::modules::Plan;
use crate::modules::file::access::Access;
use crate::modules::file::effects;
use crate::modules::file::line::Line;
use crate::modules::file::replace::Replace;
use crate::protocol::Outcome;
use crate::system::files::{self, FilePath, TextFile};
use crate::system::source::Source;
use crate::system::{Observe, Result};
use crate::{map, refuse};

const NO_CHANGES: &str = "No changes needed to be made";
const CHANGED: &str = "Changes were made";
pub const WOULD_CHANGE: &str = "Changes would be made";

pub fn require_file(name: &FilePath) -> Result<()> {
    if !name.exists() {
        refuse!("{name}: file not found");
    }
    Ok(())
}

/// A file, and the text that it should have.
pub struct Edit {
    pub file: TextFile,
    pub new: String,
    pub backup: Option<String>,
}

impl Edit {
    /// Saves the text and then reports `outcome`.
    pub fn plan(self, preview: Outcome, outcome: Outcome) -> Plan {
        let effect = effects::replacing(self.file.path(), &self.new);
        Plan::change(preview, move |machine| {
            self.file.save(machine, &self.new, self.backup.as_deref())?;
            Ok(outcome)
        })
        .touching([effect])
    }

    /// With the comments and changes that `replace`, `line` and `blockreplace` have in common.
    pub fn plan_plainly(self, preview: &str, show_changes: bool) -> Plan {
        if self.new == self.file.text {
            return Plan::unchanged(NO_CHANGES);
        }
        let changes = map! {"diff" => self.file.changes(&self.new, show_changes)};
        let preview = Outcome::pending(preview).with_changes(changes.clone());
        self.plan(preview, Outcome::succeeded(CHANGED).with_changes(changes))
    }
}

pub fn validate_replace(state: &Replace) -> Result<()> {
    state.name.require_absolute()?;
    state.validate()
}

pub fn replace(_: &Observe, state: Replace) -> Result<Plan> {
    if state.ignore_if_missing && !state.name.exists() {
        return Ok(Plan::unchanged(NO_CHANGES));
    }
    require_file(&state.name)?;
    let (file, new) = state.edit()?;
    let backup = state.backup.0;
    let edit = Edit { file, new, backup };
    Ok(edit.plan_plainly("Changes would have been made", state.show_changes))
}

pub fn validate_line(state: &Line) -> Result<()> {
    state.name.require_absolute()?;
    state.valid_mode().map(drop)
}

pub fn line(_: &Observe, state: Line) -> Result<Plan> {
    if !state.create {
        require_file(&state.name)?;
    }
    let (file, new) = state.edit()?;
    let backup = state.backup_suffix();
    let path = file.path().to_owned();
    let access = Access::new(state.user, state.group, state.file_mode);
    let found = path.metadata().ok();
    let writes = new != file.text || found.is_none();
    let changes = match found.filter(|_| !writes) {
        Some(found) => access.drift(&found),
        None => map! {"diff" => file.changes(&new, state.show_changes)},
    };
    if changes.is_empty() {
        return Ok(Plan::unchanged(NO_CHANGES));
    }
    let preview = Outcome::pending(WOULD_CHANGE).with_changes(changes.clone());
    let effect = match writes {
        true => effects::replacing(&path, &(&new, access.fingerprint())),
        false => effects::owning(&path, &access),
    };
    Ok(Plan::change(preview, move |machine| {
        let attributes = access.attributes()?;
        match writes {
            true => file.save_with(machine, &new, backup.as_deref(), attributes)?,
            false => attributes.apply(machine, &path)?,
        }
        Ok(Outcome::succeeded(CHANGED).with_changes(changes))
    })
    .touching([effect]))
}

/// The text of each source, rendered unless `template` is empty.
pub fn source_texts(
    machine: &Observe,
    destination: &Path,
    urls: &[String],
    hashes: &[String],
    template: Option<&str>,
) -> Result<Vec<String>> {
    let text = |(index, url): (usize, &String)| {
        let source = Source {
            destination: destination.into(),
            ..Source::new(url).with_hash(hashes.get(index).map(String::as_str))
        };
        let is_rendered_already = url.starts_with("salt://");
        let mut content = match is_rendered_already {
            true => source.open(machine)?,
            false => source.open_verified(machine)?,
        };
        if template.is_some_and(|name| !matches!(name, "" | "False")) {
            content = source.render(machine, content)?;
        }
        files::Encoding::Utf8.decode(&content.bytes(machine)?)
    };
    urls.iter().enumerate().map(text).collect()
}
