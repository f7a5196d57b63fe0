//! Package repositories.

mod apt;
mod apt_edit;
mod rpm;

use crate::declare::Extra;
use crate::modules::{Plan, State, strays};
use crate::protocol::Outcome;
use crate::system::grains::OsFamily;
use crate::system::packages::Packages;
use crate::system::text::Switch;
use crate::system::{Act, Error, Observe, Result};
use crate::value::Map;
use crate::{arguments, map, refuse, state};

pub const STATES: &[State] = &[
    state!("pkgrepo.managed", managed: Managed, validate = validate),
    state!("pkgrepo.absent", absent: Absent),
];

const CAVEAT: &str = "This may cause pkg states to behave differently than stated if this action is \
    repeated without test=True, due to the differences in the configured repositories.";

arguments! {
    /// Adds a repository to apt, dnf or zypper, or brings its entry in line.
    ///
    /// ```yaml
    /// deb [signed-by=/etc/apt/keyrings/vendor.gpg] https://example.org/apt stable main:
    ///   pkgrepo.managed:
    ///     - file: /etc/apt/sources.list.d/vendor.list
    ///     - key_url: https://example.org/apt/key.asc
    /// ```
    struct Managed {
        /// For apt the whole line of `sources.list`, and otherwise the repository's ID.
        name: String,
        /// The repository's title (dnf, zypper).
        humanname | "human_name": Option<String>,
        /// Whether it is in use.
        enabled: Option<Switch>,
        /// The opposite of `enabled`.
        disabled: Option<Switch>,
        /// Comments to keep with it.
        comments: Vec<String>,
        /// Fetches the package lists after a change (apt), or whenever they are old (zypper).
        refresh | "refresh_db": Option<bool>,
        /// A Launchpad archive, as `owner/name`, instead of a line in `name`.
        ppa: Option<String>,
        /// The `.list` or `.sources` file for a new entry (apt).
        file: Option<std::path::PathBuf>,
        /// Removes all other entries from that file (apt).
        clean_file: bool = false,
        /// Replaces the line's suite (apt).
        dist: Option<String>,
        /// Replaces the line's components, with commas between them (apt).
        comps: Vec<String>,
        /// Replaces the line's architectures, with commas between them (apt).
        architectures: Vec<String>,
        /// Replaces the line's `signed-by` (apt).
        signedby: Option<String>,
        /// Replaces the line's `trusted` (apt).
        trusted: Option<Switch>,
        /// Where to get the signing key. It replaces a `signed-by` file that lacks it (apt).
        key_url: Option<String> as FileUrl,
        /// The signing key itself (apt).
        key_text: Option<String>,
        /// The IDs of signing keys to get from `keyserver` (apt).
        keyid: Vec<String>,
        /// The key server (apt).
        keyserver: Option<String>,
        /// Accepts a `key_url` that starts with `http:`.
        allow_insecure_key: bool = true,
        /// Trusts the key that the repository offers (zypper).
        gpgautoimport: bool = false,
        /// Any setting of a `.repo` file, such as `baseurl` or `gpgcheck`. An empty one is removed.
        settings: Extra,
    }
    ignores ["saltenv", "aptkey", "keyid_ppa", "strict_config"]
    lacks ["copr", "ppa_auth", "consolidate", "basedir", "repo", "root"]
}

fn validate(state: &Managed) -> Result<()> {
    if state.enabled.is_some() && state.disabled.is_some() {
        refuse!("Only one of enabled/disabled is allowed");
    }
    let mut limits = vec!["enabled", "disabled", "architectures", "key_url"];
    // No key limits a repository that is trusted without one.
    if !state.name.contains("trusted=yes") && state.trusted != Some(Switch(true)) {
        limits.push("signedby");
    }
    for name in state.settings.0.keys() {
        strays::check("pkgrepo.managed", &name.to_string(), limits.clone())?;
    }
    apt::validate(state)
}

fn managed(machine: &Observe, state: Managed) -> Result<Plan> {
    let is_enabled = state.enabled != Some(Switch(false)) && state.disabled != Some(Switch(true));
    match rpm_folder(machine)? {
        Some(folder) => rpm::managed(state, folder, is_enabled),
        None => {
            let unused = state.settings.0.keys();
            let unused: Vec<_> = unused
                .map(|name| format!("`{name}` is no argument for apt, and is ignored"))
                .collect();
            apt::managed(machine, state, is_enabled).map(|plan| plan.with_warnings(unused))
        }
    }
}

arguments! {
    /// Removes a repository, and its file if no other is in it.
    ///
    /// ```yaml
    /// deb https://example.org/apt oldstable main:
    ///   pkgrepo.absent
    /// ```
    struct Absent {
        /// For apt the whole line of `sources.list`, and otherwise the repository's ID.
        name: String,
        /// A Launchpad archive, as `owner/name`, instead of a line in `name`.
        ppa: Option<String>,
        /// The ID of a signing key to remove with it (apt).
        keyid: Option<String>,
        /// Fetches the package lists afterwards (apt).
        refresh | "refresh_db": Option<bool>,
    }
    ignores ["saltenv", "aptkey", "file", "humanname"]
    lacks ["copr", "ppa_auth", "keyid_ppa", "basedir", "root"]
}

fn absent(machine: &Observe, state: Absent) -> Result<Plan> {
    match rpm_folder(machine)? {
        Some(folder) => rpm::absent(state, folder),
        None => apt::absent(state),
    }
}

/// Where the `.repo` files are, or `None` for apt.
fn rpm_folder(machine: &Observe) -> Result<Option<&'static str>> {
    let packages = Packages::of(machine)?;
    match packages.family {
        Some(OsFamily::Debian) => Ok(None),
        Some(OsFamily::RedHat) => Ok(Some("/etc/yum.repos.d")),
        Some(OsFamily::Suse) => Ok(Some(rpm::ZYPPER_FOLDER)),
        _ => refuse!(
            "repositories cannot be managed for {}: edit its file",
            packages.manager()
        ),
    }
}

fn already_configured(name: &str) -> Plan {
    Plan::unchanged(format!("Package repo '{name}' already configured"))
}

/// A failure after the files are written still reports the changes. `afterwards` may give a warning.
fn configuring(
    name: String,
    changes: Map,
    write: impl FnOnce(&Act) -> Result<()> + 'static,
    afterwards: impl FnOnce(&Act) -> Result<Option<String>> + 'static,
) -> Plan {
    let preview = Outcome::pending(format!(
        "Package repo '{name}' would be configured. {CAVEAT}"
    ));
    Plan::change(preview.with_changes(changes.clone()), move |machine| {
        let failed =
            |error: Error| Outcome::failed(format!("Failed to configure repo '{name}': {error}"));
        if let Err(error) = write(machine) {
            return Ok(failed(error));
        }
        let done = Outcome::succeeded(format!("Configured package repo '{name}'"));
        let warned = |warning: Option<_>| warning.into_iter().fold(done, Outcome::with_warning);
        let outcome = afterwards(machine).map_or_else(failed, warned);
        Ok(outcome.with_changes(changes))
    })
}

fn already_absent(name: &str) -> Plan {
    Plan::unchanged(format!("Package repo {name} is absent"))
}

fn removal_preview(name: &str) -> Outcome {
    Outcome::pending(format!("Package repo '{name}' will be removed. {CAVEAT}"))
}

fn removed(name: &str) -> Outcome {
    Outcome::succeeded(format!("Removed repo {name}")).with_changes(map! {"repo" => name})
}
