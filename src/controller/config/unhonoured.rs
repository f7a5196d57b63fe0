//! Settings that would change a run in Salt and do nothing here. The daemons' own pass in silence.

use super::master::Origins;
use crate::diagnostic::Diagnostic;
use crate::value::Map;

/// A run without these does no harm: whatever needs one of them fails.
const IGNORED: &[(&[&str], &str)] = &[
    (
        &["client_acl", "external_auth"],
        "only `publisher_acl` limits what a user may run",
    ),
    (
        &[
            "reactor",
            "engines",
            "event_return",
            "ext_job_cache",
            "master_job_cache",
        ],
        "salina has no daemon and no event bus",
    ),
    (&["roster_dirs"], "salina has no rosters in Python"),
    (
        &["use_yamlloader_old"],
        "salina reads YAML as Salt's current loader does",
    ),
    (&["state_aggregate"], "each state runs by itself"),
    (
        &["ssh_ext_alternatives"],
        "a host gets the source of the controller's own Salt",
    ),
    (
        &[
            "state_compress_ids",
            "state_output_diff",
            "state_output_pct",
            "state_tabular",
            "color_theme",
        ],
        "salina's outputters have no such form",
    ),
];

/// These choose or limit what runs.
const REFUSED: &[(&[&str], &str)] = &[
    (
        &["renderer_whitelist", "renderer_blacklist"],
        "salina cannot turn a renderer off",
    ),
    (
        &["disabled_requisites"],
        "salina cannot turn a requisite off",
    ),
    (&["lock_saltenv"], "a `saltenv=` argument would still apply"),
];

/// A misspelling of one of these is an error: the run would have other input, other hosts or fewer
/// guards.
const DECISIVE: &str = "decrypt_pillar env_order ext_pillar ext_pillar_first failhard \
    file_ignore_glob file_ignore_regex file_roots fileserver_backend git_pillar_base \
    git_pillar_branch git_pillar_root gitfs_base gitfs_remotes gitfs_root include \
    known_hosts_file nodegroups ssh_grains ssh_max_procs \
    pillar_merge_lists pillar_roots pillar_source_merging_strategy pillarenv \
    pillarenv_from_saltenv publisher_acl publisher_acl_blacklist roster_defaults \
    roster_file saltenv secret_keys \
    ssh_config_file ssh_options ssh_port ssh_sudo_user ssh_user state_top test";

/// Prefixes of the settings whose values salina uses to reach hosts and sources.
const FOR_ACCESS: [&str; 5] = ["ext_pillar", "git_pillar_", "gitfs_", "roster", "ssh_"];

/// Fails on a setting that no run should go without, and warns of the others that have no effect.
pub fn check(settings: &Map, origins: &Origins) -> Result<(), Diagnostic> {
    let in_use = settings.iter().filter(|(_, value)| value.is_truthy());
    for name in in_use.filter_map(|(name, _)| name.as_str()) {
        let reason_in = |table: &[(&[&str], &'static str)]| {
            let found = table.iter().find(|(names, _)| names.contains(&name));
            found.map(|(_, reason)| *reason)
        };
        let refuse = |cause: &str| {
            let hint = "remove it, or give salina a master file of its own with -c";
            Err(origins.complaint(name, cause).hint(hint.to_owned()))
        };
        if let Some(reason) = reason_in(REFUSED) {
            return refuse(reason);
        }
        if let Some(meant) = misspelt_setting(name) {
            let fault = origins.complaint(name, "there is no such setting");
            return Err(fault.hint(format!("did you mean `{meant}`?")));
        }
        if let Some(reason) = reason_in(IGNORED) {
            log::warn!(
                "{}",
                origins.complaint(name, format!("it is ignored: {reason}"))
            );
        }
    }
    Ok(())
}

/// Whether a run without the setting would have other input, other hosts or fewer guards.
pub fn is_decisive(name: &str) -> bool {
    FOR_ACCESS.iter().any(|start| name.starts_with(start))
        || DECISIVE.split(' ').any(|it| it == name)
}

fn misspelt_setting(name: &str) -> Option<&'static str> {
    let plain = name.to_lowercase().replace('-', "_");
    let is_typo = |known: &&str| name != *known && strsim::osa_distance(&plain, known) <= 1;
    DECISIVE.split(' ').find(is_typo)
}
