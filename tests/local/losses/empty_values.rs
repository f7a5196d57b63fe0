//! An empty or null value never widens an action.

use serde_json::{Value, json};

use super::files_in;
use crate::files::{apply, assert_fails, converge};
use crate::project::Project;

const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGyn6i/u/Ijste1jVu2WP0fckTf4JSb90l1hjqYm0IA/ a\n";

#[test]
fn a_tree_is_neither_published_nor_emptied() {
    let project = Project::local();
    project
        .write("states/site/index", "x")
        .write("out/page", "x");
    project.sh("mkdir -p states/hollow/inner");
    for (key, value, words) in [
        ("source", json!("salt:///"), "names no folder"),
        ("source", json!("salt://./"), "names no folder"),
        ("source", json!("salt://site/.."), "names no folder"),
        ("source", json!("salt://?saltenv=base"), "names no folder"),
        (
            "source",
            json!(["salt://gone", "salt://"]),
            "names no folder",
        ),
        ("source", json!("salt://hollow"), "no file to copy"),
        ("include_pat", json!("*.nothing"), "no file to copy"),
        ("include_pat", json!(null), "`include_pat` is empty"),
        ("include_pat", json!([]), "`include_pat` is empty"),
        ("exclude_pat", json!(""), "`exclude_pat` is empty"),
        ("exclude_pat", json!(["None"]), "`exclude_pat` is empty"),
    ] {
        let mut tree = json!({"name": "@DIR@/out", "source": "salt://site", "clean": true, "include_empty": true});
        tree[key] = value;
        assert_fails(
            &apply(&project, &[("out", "file.recurse", tree)], &[]),
            "out",
            words,
        );
        assert_eq!(files_in(&project, "out"), "./page");
    }
}

#[test]
fn no_key_is_removed_for_a_missing_one() {
    let project = Project::local();
    project.write("keys", KEY);
    let user = project.sh("id -un");
    let manage = |keys: Value| json!({"user": user, "config": "@DIR@/keys", "ssh_keys": keys});
    let mut sourced = manage(json!(["AAAAother"]));
    sourced["source"] = "".into();
    let states = [
        ("null", "ssh_auth.manage", manage(json!([null]))),
        ("text", "ssh_auth.manage", manage(json!("None"))),
        ("typed", "ssh_auth.manage", manage(json!(["ssh-rsa None"]))),
        ("blank", "ssh_auth.manage", manage(json!([""]))),
        ("empty", "ssh_auth.manage", manage(json!([]))),
        ("sourced", "ssh_auth.manage", sourced),
        (
            "keys",
            "ssh_auth.present",
            json!({"user": user, "config": "@DIR@/keys", "source": null}),
        ),
    ];
    let run = apply(&project, &states, &[]);
    for (id, ..) in &states {
        assert_fails(&run, id, "key");
    }
    assert_eq!(project.read("keys"), KEY);

    let mut intended = manage(json!([]));
    intended["allow_empty"] = true.into();
    converge(&project, &[("intended", "ssh_auth.manage", intended)]);
    assert_eq!(project.read("keys"), "");
}

#[test]
fn an_empty_pattern_or_name_changes_nothing() {
    const TEXT: &str = "[web]\nport = 80\n";
    let project = Project::local();
    project.write("out/conf", TEXT);
    let conf = "@DIR@/out/conf";
    let find = json!({"file.find": [{"path": "@DIR@/out"}, {"mtime": null}, {"delete": "f"}]});
    let states = [
        (
            "replace",
            "file.replace",
            json!({"name": conf, "pattern": "", "repl": "x"}),
        ),
        (
            "comment",
            "file.comment",
            json!({"name": conf, "regex": "^"}),
        ),
        (
            "key",
            "file.keyvalue",
            json!({"name": conf, "key": "", "value": 1, "append_if_not_found": true}),
        ),
        (
            "ini",
            "ini.options_present",
            json!({"name": conf, "sections": {"web": null}, "strict": true}),
        ),
        (
            "check",
            "file.managed",
            json!({"name": conf, "contents": "true", "check_cmd": ""}),
        ),
        (
            "clean",
            "file.directory",
            json!({"name": "@DIR@/out", "clean": true, "exclude_pat": null}),
        ),
        (
            "depth",
            "file.directory",
            json!({"name": "@DIR@/out", "mode": 700, "recurse": ["mode"], "max_depth": null}),
        ),
        ("rename", "file.rename", json!({"name": conf, "source": ""})),
        (
            "password",
            "webutil.user_exists",
            json!({"name": "a", "password": "", "htpasswd_file": conf}),
        ),
        ("find", "module.run", find),
    ];
    let run = apply(&project, &states, &[]);
    for (id, ..) in &states {
        assert_fails(&run, id, "empty");
    }
    assert_eq!(files_in(&project, "out"), "./conf");
    assert_eq!(project.read("out/conf"), TEXT);
}

/// Only previewed, so that a broken guard shows as a pending change.
#[test]
fn a_missing_value_does_not_bring_back_a_wider_default() {
    let project = Project::local();
    let states = [
        ("root", "file.directory", json!({"name": "/", "user": 4242})),
        (
            "rev",
            "git.latest",
            json!({"name": "@DIR@/origin", "target": "@DIR@/app", "rev": null}),
        ),
        (
            "acl",
            "acl.present",
            json!({"name": "@DIR@", "acl_type": "group", "acl_name": null, "perms": "rwx"}),
        ),
        (
            "hosts",
            "host.only",
            json!({"name": "192.0.2.1", "hostnames": ["None"]}),
        ),
    ];
    let run = apply(&project, &states, &["test=True"]);
    assert_fails(&run, "root", "Refusing to give away");
    for id in ["rev", "acl", "hosts"] {
        assert_fails(&run, id, "None");
    }
}
