//! `file.replace` and `file.line`, and what all the states that edit text share.

use crate::modules::Plan;
use crate::modules::file::line::Line;
use crate::modules::file::replace::{Replace, Saving};
use crate::modules::file::{Access, effects};
use crate::protocol::{Effect, Outcome};
use crate::system::files::{FilePath, TextFile};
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

fn backing_up(file: &TextFile, suffix: Option<&str>) -> Option<Effect> {
    let mut copy = file.path().as_os_str().to_owned();
    copy.push(suffix?);
    Some(effects::replacing(copy.as_ref(), &file.text))
}

/// Saves the new text and then reports `outcome`.
pub fn plan(
    file: TextFile,
    new: String,
    backup: Option<String>,
    [preview, outcome]: [Outcome; 2],
) -> Plan {
    let effect = effects::replacing(file.path(), &new);
    let copy = backing_up(&file, backup.as_deref());
    let plan = Plan::change(preview, move |machine| {
        file.save(machine, &new, backup.as_deref())?;
        Ok(outcome)
    });
    plan.touching([effect]).touching(copy)
}

/// With the comments and changes that `replace` and `blockreplace` have in common.
pub fn plan_plainly(file: TextFile, new: String, saving: Saving, preview: &str) -> Plan {
    if new == file.text {
        return Plan::unchanged(NO_CHANGES);
    }
    let changes = map! {"diff" => file.changes(&new, saving.show_changes)};
    let outcomes = [Outcome::pending(preview), Outcome::succeeded(CHANGED)];
    let outcomes = outcomes.map(|outcome| outcome.with_changes(changes.clone()));
    plan(file, new, saving.backup.0, outcomes)
}

pub fn validate_replace(state: &Replace) -> Result<()> {
    state.name.require_absolute()?;
    if state.dry_run || state.search_only {
        refuse!(
            "`dry_run` and `search_only` are for the function. Preview a state with `test=True`"
        );
    }
    state.validate()
}

pub fn replace(_: &Observe, state: Replace) -> Result<Plan> {
    if state.ignore_if_missing && !state.name.exists() {
        return Ok(Plan::unchanged(NO_CHANGES));
    }
    require_file(&state.name)?;
    let (file, new) = state.edit()?;
    let preview = "Changes would have been made";
    Ok(plan_plainly(file, new, state.saving, preview))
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
    let copy = backing_up(&file, backup.as_deref().filter(|_| writes));
    Ok(Plan::change(preview, move |machine| {
        let attributes = access.attributes()?;
        match writes {
            true => file.save_with(machine, &new, backup.as_deref(), attributes)?,
            false => attributes.apply(machine, &path)?,
        }
        Ok(Outcome::succeeded(CHANGED).with_changes(changes))
    })
    .touching([effect])
    .touching(copy))
}
