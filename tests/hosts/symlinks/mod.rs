//! Root does not act through another user's symlink, nor reach into a mount.

use serde_json::{Map, Value, json};

use crate::lab::Host;
use crate::project::{Project, Run};

/// Each state is its function and its arguments, and has its number for an ID.
fn apply(project: &Project, states: &[(&str, Value)], extra: &[&str]) -> Run {
    let declaration = |(id, (function, arguments)): (usize, &(&str, Value))| {
        let arguments = arguments.as_object().unwrap().iter();
        let arguments = Vec::from_iter(arguments.map(|(name, value)| json!({name: value})));
        (format!("s{id}"), json!({*function: arguments}))
    };
    let sls = Map::from_iter(states.iter().enumerate().map(declaration));
    project.write("states/app.sls", &format!("#!yaml\n{:#}", Value::from(sls)));
    project.run_json(&[&["web1", "state.apply", "app"], extra].concat())
}

#[track_caller]
fn assert_all_fail(run: &Run, states: &[(&str, Value)], words: &str) {
    for (id, declared) in states.iter().enumerate() {
        let state = run.state("web1", &format!("s{id}"));
        let comment = state["comment"].as_str().unwrap();
        assert!(
            state["result"] == false && comment.contains(words),
            "{declared:?}: {state:#}"
        );
    }
}

fn snapshot(host: &Host, folder: &str) -> String {
    host.sh(&format!(
        "find {folder} -printf '%p %u %g %m %s %C@\\n' | sort"
    ))
}

fn call(function: &str, arguments: Value) -> (&'static str, Value) {
    ("module.run", json!({function: arguments}))
}

const KEY: &str = "AAAAC3NzaC1lZDI1NTE5AAAAIGyn6i/u/Ijste1jVu2WP0fckTf4JSb90l1hjqYm0IA/";
const FILE: &str = "/home/deploy/file";
const FOLDER: &str = "/home/deploy/folder";
const INSIDE: &str = "/home/deploy/folder/secret";
const NEW: &str = "/home/deploy/folder/new";

fn through_links() -> Vec<(&'static str, Value)> {
    vec![
        ("file.managed", json!({"name": FILE, "contents": "x"})),
        (
            "file.managed",
            json!({"name": FILE, "replace": false, "user": "deploy"}),
        ),
        (
            "file.managed",
            json!({"name": "/home/deploy/dangling", "contents": "x"}),
        ),
        (
            "file.managed",
            json!({"name": "/home/deploy/chain", "contents": "x"}),
        ),
        (
            "file.managed",
            json!({"name": "/home/deploy/climbing", "contents": "x"}),
        ),
        (
            "file.managed",
            json!({"name": "/srv/by-root", "contents": "x"}),
        ),
        (
            "file.managed",
            json!({"name": "/tmp/planted", "contents": "x"}),
        ),
        (
            "file.managed",
            json!({"name": INSIDE, "contents": "x", "follow_symlinks": false}),
        ),
        ("file.managed", json!({"name": "/srv/copy", "source": FILE})),
        (
            "file.serialize",
            json!({"name": FILE, "dataset": {}, "merge_if_exists": true}),
        ),
        ("file.append", json!({"name": FILE, "text": "x"})),
        (
            "file.replace",
            json!({"name": FILE, "pattern": "root", "repl": "x"}),
        ),
        ("file.touch", json!({"name": "/home/deploy/dangling"})),
        ("file.absent", json!({"name": INSIDE})),
        ("file.directory", json!({"name": FOLDER, "clean": true})),
        (
            "file.directory",
            json!({"name": FOLDER, "user": "deploy", "recurse": ["user"]}),
        ),
        (
            "file.directory",
            json!({"name": "/home/deploy", "user": "deploy", "recurse": ["user"], "follow_symlinks": true}),
        ),
        ("file.directory", json!({"name": NEW})),
        (
            "file.recurse",
            json!({"name": FOLDER, "source": "salt://tree/folder", "clean": true}),
        ),
        (
            "file.recurse",
            json!({"name": "/home/deploy", "source": "salt://tree"}),
        ),
        ("file.copy", json!({"name": "/srv/copy", "source": FILE})),
        (
            "file.rename",
            json!({"name": "/srv/moved", "source": INSIDE}),
        ),
        ("file.symlink", json!({"name": NEW, "target": "x"})),
        (
            "file.hardlink",
            json!({"name": "/srv/hard", "target": INSIDE}),
        ),
        ("file.mknod", json!({"name": NEW, "ntype": "p"})),
        (
            "ini.options_present",
            json!({"name": FILE, "sections": {"a": 1}}),
        ),
        (
            "archive.extracted",
            json!({"name": FOLDER, "source": "/srv/a.tar"}),
        ),
        ("git.cloned", json!({"name": "/srv/origin", "target": NEW})),
        (
            "git.latest",
            json!({"name": "/srv/origin", "target": FOLDER, "force_clone": true}),
        ),
        (
            "ssh_auth.present",
            json!({"name": KEY, "user": "deploy", "config": "file"}),
        ),
        (
            "ssh_known_hosts.absent",
            json!({"name": "a", "user": "deploy", "config": "file"}),
        ),
        (
            "webutil.user_absent",
            json!({"name": "root-only", "htpasswd_file": FILE}),
        ),
        (
            "acl.present",
            json!({"name": FILE, "acl_type": "user", "acl_name": "deploy", "perms": "r"}),
        ),
        ("virtualenv.managed", json!({"name": FOLDER, "clear": true})),
        (
            "mount.mounted",
            json!({"name": FOLDER, "device": "tmpfs", "fstype": "tmpfs", "persist": false}),
        ),
    ]
}

fn calls_through_links() -> Vec<(&'static str, Value)> {
    vec![
        call("file.read", json!([FILE])),
        call("file.write", json!([FILE, "x"])),
        call("file.append", json!([FILE, "x"])),
        call("file.chown", json!([FILE, "deploy", "deploy"])),
        call("file.set_mode", json!([FILE, "666"])),
        call("file.copy", json!(["/etc/hostname", FILE])),
        call("file.move", json!([INSIDE, "/srv/moved"])),
        call("file.rename", json!([INSIDE, "/srv/moved"])),
        call("file.remove", json!([INSIDE])),
        call("file.mkdir", json!([NEW])),
        call("file.find", json!([FOLDER, {"delete": "f"}])),
        call("cp.get_url", json!(["/etc/hostname", FILE])),
    ]
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_users_symlink_leads_only_to_what_that_user_owns() {
    let host = Host::start("plain");
    host.sh("mkdir -m 700 /vault; echo root-only >/vault/secret; tar -C /etc -cf /srv/a.tar skel
        ln -s /vault/secret /srv/roots; ln -s /home/deploy/file /srv/by-root
        mkdir /srv/shared; echo old | tee /srv/shared/conf >/srv/shared/conf.bak
        chown deploy /srv/shared/conf; ln -s shared /srv/fixed; chown -h deploy /srv/fixed
        su deploy -c 'cd; ln -s /vault/secret file; ln -s /vault folder; ln -s /vault/new dangling
            ln -s /srv/roots chain; ln -s ../../vault/secret climbing; ln -s /vault/secret /tmp/planted
            mkdir release; ln -s release current; ln -s release/later early; ln -s /srv/shared/conf lone
            echo old >own; ln -s /vault/secret own.bak; ln -s /vault/secret gone'");
    let project = host.project(json!({}));
    project.write("states/tree/folder/secret", "x");
    let before = snapshot(&host, "/vault");

    let mut states = through_links();
    let preview = apply(&project, &states, &["test=True"]);
    assert_all_fail(&preview, &states, "Refusing to follow the symlink");
    states.extend(calls_through_links());
    let run = apply(&project, &states, &[]);
    assert_all_fail(&run, &states, "Refusing to follow the symlink");

    let beside = [(
        "file.replace",
        json!({"name": "/home/deploy/lone", "pattern": "old", "repl": "new"}),
    )];
    assert_all_fail(&apply(&project, &beside, &[]), &beside, "with a backup");

    let harmless = [
        (
            "file.managed",
            json!({"name": "/var/run/made", "contents": "x"}),
        ),
        (
            "file.managed",
            json!({"name": "/srv/fixed/made", "contents": "x"}),
        ),
        (
            "file.managed",
            json!({"name": "/home/deploy/current/roots", "contents": "x"}),
        ),
        (
            "file.managed",
            json!({"name": "/home/deploy/early", "contents": "x", "user": "deploy"}),
        ),
        (
            "file.managed",
            json!({"name": "/home/deploy/lone", "contents": "x"}),
        ),
        (
            "file.managed",
            json!({"name": FILE, "contents": "x", "follow_symlinks": false}),
        ),
        (
            "file.replace",
            json!({"name": "/home/deploy/own", "pattern": "old", "repl": "new"}),
        ),
        ("file.absent", json!({"name": "/home/deploy/gone"})),
    ];
    assert_eq!(
        apply(&project, &harmless, &[])
            .exits(0)
            .changed("web1")
            .len(),
        harmless.len()
    );
    assert_eq!(
        apply(&project, &harmless, &[])
            .exits(0)
            .changed("web1")
            .len(),
        0
    );

    // The link appears after the plan is made, while `check_cmd` runs.
    let swap = "su deploy -c 'cd; mv release away; ln -s /vault release'; true";
    let late = [(
        "file.managed",
        json!({"name": "/home/deploy/release/secret", "contents": "x", "check_cmd": swap}),
    )];
    assert_all_fail(
        &apply(&project, &late, &[]),
        &late,
        "Refusing to follow the symlink",
    );

    assert_eq!(snapshot(&host, "/vault"), before);
    assert_eq!(
        host.sh("cat /home/deploy/own.bak /srv/shared/conf.bak"),
        "old\nold\n"
    );
}

#[test]
#[ignore = "needs root: run tests/run"]
fn work_on_a_tree_stops_at_a_mount() {
    const JAIL: &str = "/srv/a jail";
    let host = Host::start("plain");
    host.sh("cd /srv; mkdir -p data/sub 'a jail/data' cell; touch data/x data/conf 'a jail/own' cell/conf
        mount --bind data 'a jail/data'; mount --bind data/conf cell/conf
        mkdir -p 'packed/a jail'; touch 'packed/a jail/new'; tar -C packed -cf a.tar 'a jail'");
    let project = host.project(json!({}));
    project.write("states/tree/index", "x");
    let before = snapshot(&host, "/srv/data /srv/a?jail");
    let states = [
        ("file.absent", json!({"name": JAIL})),
        ("file.absent", json!({"name": "/srv/a jail/data"})),
        ("file.directory", json!({"name": JAIL, "clean": true})),
        (
            "file.directory",
            json!({"name": JAIL, "user": "deploy", "recurse": ["user"]}),
        ),
        (
            "file.directory",
            json!({"name": "/srv/cell", "user": "deploy", "recurse": ["user"]}),
        ),
        (
            "file.recurse",
            json!({"name": JAIL, "source": "salt://tree", "clean": true}),
        ),
        (
            "file.symlink",
            json!({"name": JAIL, "target": "x", "force": true}),
        ),
        (
            "archive.extracted",
            json!({"name": JAIL, "source": "/srv/a.tar", "clean_parent": true}),
        ),
        (
            "archive.extracted",
            json!({"name": "/srv", "source": "/srv/a.tar", "clean": true}),
        ),
        call("file.remove", json!([JAIL])),
        call("file.find", json!([JAIL, {"delete": "f"}])),
    ];
    assert_all_fail(&apply(&project, &states, &[]), &states, "is a mount point");
    assert_eq!(snapshot(&host, "/srv/data /srv/a?jail"), before);

    let before = snapshot(&host, "/srv/data");
    let around = json!({"name": JAIL, "clean": true, "user": "deploy", "recurse": ["user"], "exclude_pat": "data"});
    apply(&project, &[("file.directory", around)], &[]).exits(0);
    assert_eq!(
        host.sh("ls /srv/a?jail; stat -c %U /srv/a?jail"),
        "data\ndeploy\n"
    );
    assert_eq!(snapshot(&host, "/srv/data"), before);
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_recursive_acl_passes_over_links_and_stops_at_a_mount() {
    let host = Host::start("plain");
    host.install(&["acl"]);
    host.sh(r"cd /srv; mkdir -p share/sub share/data data; touch 'share/sub/a b\c' data/x secret
        ln -s /srv/secret share/link; chown -h deploy share share/link; mount --bind data share/data");
    let project = host.project(json!({}));
    let grant = |kind: &str| json!({"name": "/srv/share", "acl_type": kind, "acl_name": "deploy", "perms": "rX", "recurse": true});
    let states = [
        ("acl.present", grant("user")),
        ("acl.present", grant("default:user")),
    ];
    assert_all_fail(&apply(&project, &states, &[]), &states, "is a mount point");

    host.sh("umount /srv/share/data");
    assert_eq!(
        apply(&project, &states, &[]).exits(0).changed("web1").len(),
        2
    );
    assert_eq!(
        apply(&project, &states, &[]).exits(0).changed("web1").len(),
        0
    );
    assert_eq!(host.sh("getfacl -ps /srv/secret /srv/data/x"), "");
    assert_eq!(
        host.sh("getfacl -p /srv/share/sub/a* | grep deploy"),
        "user:deploy:r--\n"
    );
}
