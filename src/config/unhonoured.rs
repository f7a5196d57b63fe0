//! Settings that would change a run in Salt and do nothing here. The daemons' own pass in silence.

use crate::value::{Map, Value};

const UNHONOURED: &[(&[&str], &str)] = &[
    (
        &["publisher_acl", "client_acl", "external_auth"],
        "whoever can run salina has the access that their SSH keys give",
    ),
    (
        &["reactor", "engines", "event_return", "ext_job_cache"],
        "salina has no daemon and no event bus",
    ),
    (
        &[
            "master_tops",
            "module_dirs",
            "states_dirs",
            "grains_dirs",
            "render_dirs",
            "pillar_dirs",
            "utils_dirs",
            "wrapper_dirs",
            "roster_dirs",
        ],
        "Python plug-ins are not supported",
    ),
    (
        &["renderer_whitelist", "renderer_blacklist"],
        "every renderer that salina has is allowed",
    ),
    (
        &["use_yamlloader_old"],
        "salina reads YAML as Salt's current loader does",
    ),
    (&["state_aggregate"], "each state runs by itself"),
    (&["lock_saltenv"], "a `saltenv=` argument still applies"),
];

/// Without these a run quietly has nothing to do, so a slip in one is worth a warning.
const EASILY_MISSPELT: &[&str] = &[
    "ext_pillar",
    "file_roots",
    "fileserver_backend",
    "gitfs_remotes",
    "nodegroups",
    "pillar_merge_lists",
    "pillar_roots",
    "roster_defaults",
    "roster_file",
];

/// Each of the user's settings that has no effect, and why.
pub fn find(settings: &Map) -> impl Iterator<Item = (&str, String)> {
    let in_use = settings.iter().filter(|(_, value)| value.is_truthy());
    in_use.filter_map(|(name, value)| Some((name.as_str()?, reason(name.as_str()?, value)?)))
}

fn reason(name: &str, value: &Value) -> Option<String> {
    if let Some((_, reason)) = UNHONOURED.iter().find(|(names, _)| names.contains(&name)) {
        return Some(format!("it is ignored: {reason}"));
    }
    // The vault pillar reads its own `sdb://osenv/` values.
    if name != "vault" && refers_to_sdb(value) {
        return Some("its sdb:// value is taken as plain text: sdb is not supported".into());
    }
    let is_slip = |known: &&&str| strsim::osa_distance(name, known) == 1;
    let meant = EASILY_MISSPELT.iter().find(is_slip)?;
    Some(format!("there is no such setting; did you mean `{meant}`?"))
}

fn refers_to_sdb(value: &Value) -> bool {
    match value {
        Value::Str(text) => text.starts_with("sdb://"),
        Value::List(items) => items.iter().any(refers_to_sdb),
        Value::Map(map) => map.values().any(refers_to_sdb),
        _ => false,
    }
}
