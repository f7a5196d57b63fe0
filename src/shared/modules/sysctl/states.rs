//! Kernel settings, now and at boot.

use std::path::{Path, PathBuf};

use crate::modules::sysctl;
use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::lines::{Lines, assignment, assigns};
use crate::system::text::Word;
use crate::system::{Observe, Result};
use crate::value::Value;
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[state!("sysctl.present", present: Present)];

arguments! {
    /// Changes a kernel setting, and records it for the next boot.
    ///
    /// ```yaml
    /// vm.swappiness:
    ///   sysctl.present:
    ///     - value: 10
    /// ```
    struct Present {
        /// The setting.
        name: Word,
        /// Its value.
        value: Value,
        /// The file. By default `/etc/sysctl.d/99-salt.conf` under systemd, else `/etc/sysctl.conf`.
        config: Option<PathBuf>,
    }
}

fn default_file() -> PathBuf {
    match Path::new("/run/systemd/system").is_dir() {
        true => "/etc/sysctl.d/99-salt.conf".into(),
        false => "/etc/sysctl.conf".into(),
    }
}

fn present(
    _: &Observe,
    Present {
        name,
        value,
        config,
    }: Present,
) -> Result<Plan> {
    if matches!(value, Value::Null | Value::List(_) | Value::Map(_)) {
        refuse!("`value` must be text or a number, not {}", value.kind());
    }
    let text = value.to_string().trim().to_owned();
    let is_wanted = |found: &str| found.split_whitespace().eq(text.split_whitespace());
    let file = config.unwrap_or_else(default_file);
    let mut settings = Lines::read(&file)?;
    let recorded = settings.iter().filter_map(|line| {
        let (key, found) = assignment(&line)?;
        (*key == *name).then(|| is_wanted(found))
    });
    let recorded = recorded.last();
    let in_effect = sysctl::read(&name).ok().map(|found| is_wanted(&found));

    let preview = match (in_effect, recorded) {
        (Some(true), Some(true)) => {
            return Ok(Plan::unchanged(format!(
                "Sysctl value {name} = {text} is already set"
            )));
        }
        (Some(false), None) => format!("Sysctl option {name} set to be changed to {text}"),
        (Some(true), _) => format!(
            "Sysctl value is currently set on the running system but not in a config file. Sysctl \
             option {name} set to be changed to {text} in config file."
        ),
        _ => format!("Sysctl option {name} would be changed to {text}"),
    };
    if !file.exists() {
        settings = Lines::new(file, b"#\n# Kernel sysctl configuration\n#\n");
    }
    settings.set(assigns(&name), &format!("{name} = {text}"))?;
    Ok(Plan::change(Outcome::pending(preview), move |machine| {
        // The kernel goes first, so that a value that it refuses is not recorded.
        if in_effect != Some(true)
            && let Err(error) = sysctl::write(machine, &name, &text)
        {
            refuse!("Failed to set {name} to {text}: {error}");
        }
        if recorded != Some(true) {
            settings.save(machine)?;
        }
        let comment = format!("Updated sysctl value {name} = {text}");
        Ok(Outcome::succeeded(comment).with_changes(map! {&name => value}))
    }))
}
