//! The `apache` states.

use std::path::Path;

use crate::modules::{Plan, State};
use crate::protocol::Outcome;
use crate::system::process::which;
use crate::system::text::Word;
use crate::system::{Observe, Result};
use crate::{arguments, map, state};

pub const STATES: &[State] = &[
    state!("apache_module.enabled", switch::<MODULE, true>: Part),
    state!("apache_module.disabled", switch::<MODULE, false>: Part),
    state!("apache_site.enabled", switch::<SITE, true>: Part),
    state!("apache_site.disabled", switch::<SITE, false>: Part),
    state!("apache_conf.enabled", switch::<CONF, true>: Part),
    state!("apache_conf.disabled", switch::<CONF, false>: Part),
];

struct Kind {
    noun: &'static str,
    /// What follows `a2en` and `a2dis`.
    program: &'static str,
    folder: &'static str,
    extension: &'static str,
}

const MODULE: usize = 0;
const SITE: usize = 1;
const CONF: usize = 2;
const KINDS: [Kind; 3] = [
    Kind {
        noun: "module",
        program: "mod",
        folder: "/etc/apache2/mods-enabled",
        extension: ".load",
    },
    Kind {
        noun: "site",
        program: "site",
        folder: "/etc/apache2/sites-enabled",
        extension: ".conf",
    },
    Kind {
        noun: "conf",
        program: "conf",
        folder: "/etc/apache2/conf-enabled",
        extension: ".conf",
    },
];

arguments! {
    /// Enables or disables a part of Apache's configuration with `a2enmod` and its kin. It does
    /// not reload Apache.
    ///
    /// ```yaml
    /// headers:
    ///   apache_module.enabled:
    ///     - watch_in:
    ///       - service: apache2
    /// ```
    struct Part {
        /// The module, site or snippet, with or without its file's extension.
        name: Word,
    }
}

fn is_enabled(machine: &Observe, kind: &Kind, name: &str) -> Result<bool> {
    let folder = Path::new(kind.folder);
    // SUSE keeps its modules in a list, which its a2enmod can be asked about.
    if kind.program == "mod" && !folder.exists() && which("a2enmod").is_some() {
        return machine.command("a2enmod").args(["-q", name]).succeeds();
    }
    let name = name.strip_suffix(kind.extension).unwrap_or(name);
    let links = [name.to_owned(), format!("000-{name}")];
    Ok(links.iter().any(|link| {
        folder
            .join(format!("{link}{}", kind.extension))
            .is_symlink()
    }))
}

fn switch<const KIND: usize, const ON: bool>(
    machine: &Observe,
    Part { name }: Part,
) -> Result<Plan> {
    let kind = &KINDS[KIND];
    let (word, prefix) = if ON {
        ("enabled", "a2en")
    } else {
        ("disabled", "a2dis")
    };
    if is_enabled(machine, kind, &name)? == ON {
        return Ok(Plan::unchanged(format!("{name} already {word}.")));
    }
    let changes = map! {"old" => (!ON).then_some(&name), "new" => ON.then_some(&name)};
    let preview = Outcome::pending(format!("Apache {} {name} is set to be {word}.", kind.noun));
    Ok(Plan::change(
        preview.with_changes(changes.clone()),
        move |machine| {
            machine
                .command(format!("{prefix}{}", kind.program))
                .arg(&name)
                .run(machine)?;
            Ok(Outcome::succeeded("").with_changes(changes))
        },
    ))
}
