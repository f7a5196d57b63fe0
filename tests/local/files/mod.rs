//! File states under hostile names, failures and size. What Salt says of each is in the cases.

mod archives;
mod bystanders;
mod edits;
mod web;

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::project::{Project, Run};

/// Applies states that are given as JSON, so that no name needs quoting: `[ID, function, arguments]`.
pub fn apply(project: &Project, states: &[(&str, &str, Value)], extra: &[&str]) -> Run {
    let declaration = |(id, function, arguments): &(&str, &str, Value)| {
        let arguments = arguments.as_object().unwrap().iter();
        let arguments: Vec<_> = arguments
            .map(|(name, value)| json!({name: value}))
            .collect();
        (id.to_string(), json!({*function: arguments}))
    };
    let sls: serde_json::Map<_, _> = states.iter().map(declaration).collect();
    project.write(
        "states/main.sls",
        &format!("#!yaml\n{:#}", Value::from(sls)),
    );
    project.run_json(&[&["local", "state.apply", "main"], extra].concat())
}

/// Applies twice: each state changes something, and then none does.
#[track_caller]
pub fn converge(project: &Project, states: &[(&str, &str, Value)]) {
    let ids: Vec<_> = states.iter().map(|state| state.0).collect();
    assert_eq!(apply(project, states, &[]).exits(0).changed("local"), ids);
    assert_eq!(
        apply(project, states, &[]).exits(0).changed("local"),
        [""; 0]
    );
}

#[track_caller]
pub fn assert_fails(run: &Run, id: &str, words: &str) {
    let state = run.state("local", id);
    assert_eq!(state["result"], false, "{state:#}");
    assert!(
        state["comment"].as_str().unwrap().contains(words),
        "{state:#}"
    );
}

pub fn names_in(project: &Project, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(project.path(folder)).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

#[test]
fn a_name_stays_text() {
    let project = Project::local();
    let odd = "-rf 'a' \"b\" $(touch ran) `touch ran`;\n*é";
    let name = |folder: &str| format!("@DIR@/{folder}/{odd}");
    project.write(&format!("states/tree/{odd}"), "served\n");
    let checked = json!({
        "name": name("a"), "contents": "x", "makedirs": true,
        "check_cmd": "grep -qx x", "tmp_ext": odd,
    });
    converge(
        &project,
        &[
            ("managed", "file.managed", checked),
            (
                "copy",
                "file.copy",
                json!({"name": name("b"), "source": name("a"), "makedirs": true}),
            ),
            (
                "link",
                "file.symlink",
                json!({"name": name("c"), "target": odd, "makedirs": true}),
            ),
            (
                "tree",
                "file.recurse",
                json!({"name": "@DIR@/d", "source": "salt://tree"}),
            ),
        ],
    );
    for folder in ["a", "b", "c", "d"] {
        assert_eq!(names_in(&project, folder), [odd]);
    }
    assert!(!project.path("ran").exists() && !project.path("home/ran").exists());
}

/// Only previewed, so that a broken guard shows as a pending change and removes nothing.
#[test]
fn the_root_is_never_set_for_removal() {
    let project = Project::local();
    symlink("/", project.path("root")).unwrap();
    let run = apply(
        &project,
        &[
            ("slash", "file.absent", json!({"name": "/"})),
            ("slashes", "file.absent", json!({"name": "//"})),
            ("dot", "file.absent", json!({"name": "/./"})),
            ("parent", "file.absent", json!({"name": "/etc/.."})),
            ("empty", "file.absent", json!({"name": ""})),
            (
                "clean",
                "file.directory",
                json!({"name": "/", "clean": true}),
            ),
            (
                "linked",
                "file.directory",
                json!({"name": "@DIR@/root", "clean": true}),
            ),
            (
                "archive",
                "archive.extracted",
                json!({"name": "/", "source": "/a.tar", "clean_parent": true}),
            ),
        ],
        &["test=True"],
    );
    for id in [
        "slash", "slashes", "dot", "parent", "clean", "linked", "archive",
    ] {
        assert_fails(&run, id, "Refusing");
    }
    assert_fails(&run, "empty", "empty");
}

#[test]
fn removal_stops_at_a_symlink() {
    let project = Project::local();
    project
        .write("kept/file", "x")
        .write("tree/file", "x")
        .write("cleaned/stray", "x");
    for link in ["link", "tree/link", "cleaned/link"] {
        symlink(project.path("kept"), project.path(link)).unwrap();
    }
    converge(
        &project,
        &[
            ("link", "file.absent", json!({"name": "@DIR@/link/"})),
            ("tree", "file.absent", json!({"name": "@DIR@/tree"})),
            (
                "clean",
                "file.directory",
                json!({"name": "@DIR@/cleaned", "clean": true}),
            ),
        ],
    );
    assert_eq!(names_in(&project, "kept"), ["file"]);
}

#[test]
fn clean_spares_a_required_tree_and_what_is_excluded() {
    let project = Project::local();
    project.write("states/site/css/main.css", "x");
    for name in ["stray", "css/stray", "uploads/a.png", "uploads/a.tmp"] {
        project.write(&format!("site/{name}"), "x");
    }
    let cleaned = json!({
        "name": "@DIR@/site", "clean": true, "exclude_pat": "*.png", "require": [{"file": "tree"}],
    });
    let tree = json!({"name": "@DIR@/site", "source": "salt://site"});
    converge(
        &project,
        &[
            ("tree", "file.recurse", tree),
            ("clean", "file.directory", cleaned),
        ],
    );
    assert_eq!(names_in(&project, "site"), ["css", "uploads"]);
    assert_eq!(names_in(&project, "site/css"), ["main.css"]);
    assert_eq!(names_in(&project, "site/uploads"), ["a.png"]);
}

#[test]
fn a_failure_leaves_all_as_it_was() {
    let project = Project::local();
    project
        .write("app/conf", "old\n")
        .write("app/sub/inner", "inner\n");
    nix::unistd::mkfifo(&project.path("app/pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    symlink("pipe", project.path("app/masked")).unwrap();
    let conf = "@DIR@/app/conf";
    let run = apply(
        &project,
        &[
            (
                "check",
                "file.managed",
                json!({"name": conf, "contents": "new", "check_cmd": "false"}),
            ),
            (
                "hash",
                "file.managed",
                json!({"name": conf, "source": "@DIR@/roster", "source_hash": "0".repeat(64)}),
            ),
            (
                "owner",
                "file.managed",
                json!({"name": conf, "contents": "new", "user": "no-such-user"}),
            ),
            (
                "ascii",
                "file.managed",
                json!({"name": conf, "contents": "é", "encoding": "ascii"}),
            ),
            (
                "special",
                "file.managed",
                json!({"name": "@DIR@/app/masked", "contents": "new"}),
            ),
            (
                "group",
                "file.replace",
                json!({"name": conf, "pattern": "old", "repl": "\\1"}),
            ),
            (
                "copy",
                "file.copy",
                json!({"name": conf, "source": "@DIR@/app", "force": true}),
            ),
            (
                "inside",
                "file.rename",
                json!({"name": "@DIR@/app", "source": "@DIR@/app/sub", "force": true}),
            ),
        ],
        &[],
    );
    assert_fails(&run, "check", "check_cmd execution failed");
    assert_fails(&run, "hash", "does not match actual checksum");
    assert_fails(&run, "owner", "User no-such-user is not available");
    assert_fails(&run, "ascii", "no character 'é'");
    assert_fails(&run, "special", "not a regular file");
    assert_fails(&run, "group", "not a valid replacement");
    assert_fails(&run, "copy", "into itself");
    assert_fails(&run, "inside", "is inside");
    assert_eq!(project.read("app/conf"), "old\n");
    assert_eq!(names_in(&project, "app"), ["conf", "masked", "pipe", "sub"]);
}

#[test]
fn backup_keeps_the_old_file_and_touch_converges_on_given_times() {
    let project = Project::local();
    project.write("conf", "old\n");
    let conf = json!({"name": "@DIR@/conf", "contents": "new", "backup": "minion"});
    let stamp = json!({"name": "@DIR@/conf", "mtime": 1000});
    converge(
        &project,
        &[
            ("conf", "file.managed", conf),
            ("stamp", "file.touch", stamp),
        ],
    );
    assert_eq!(project.path("conf").metadata().unwrap().mtime(), 1000);
    let folder = format!(
        "home/.cache/salina/file_backup{}",
        project.path("").display()
    );
    let copies = names_in(&project, &folder);
    assert_eq!(copies.len(), 1);
    assert_eq!(project.read(&format!("{folder}{}", copies[0])), "old\n");
}

#[test]
fn a_large_file_streams() {
    const SIZE: u64 = 256 << 20;
    let project = Project::local();
    let source = File::create(project.path("states/large")).unwrap();
    source.write_all_at(b"end", SIZE).unwrap();
    project.write("large", "old\n");
    let large = json!({"name": "@DIR@/large", "source": "salt://large"});
    let peak = json!({"name": "grep VmHWM /proc/$PPID/status"});
    let run = apply(
        &project,
        &[("large", "file.managed", large), ("peak", "cmd.run", peak)],
        &[],
    );

    let peak = run.exits(0).state("local", "peak")["changes"]["stdout"].clone();
    let kilobytes = peak.as_str().unwrap().split_whitespace().nth(1).unwrap();
    assert!(kilobytes.parse::<u64>().unwrap() << 10 < SIZE / 3, "{peak}");
    let mut end = [0; 3];
    File::open(project.path("large"))
        .unwrap()
        .read_exact_at(&mut end, SIZE)
        .unwrap();
    assert_eq!(&end, b"end");
}

#[test]
fn a_tree_of_many_files_converges() {
    let project = Project::local();
    for number in 0..5000 {
        project.write(
            &format!("states/tree/{}/{number}", number % 50),
            &number.to_string(),
        );
    }
    let tree = json!({"name": "@DIR@/tree", "source": "salt://tree", "clean": true});
    converge(&project, &[("tree", "file.recurse", tree)]);
    assert_eq!(names_in(&project, "tree/49").len(), 100);
    assert_eq!(project.read("tree/49/4999"), "4999");
}

#[test]
fn a_tree_can_keep_its_modes_and_symlinks_and_replace_misfits() {
    let project = Project::local();
    project
        .write("states/tree/sub/file", "x")
        .write("states/tree/plain", "y");
    symlink("sub", project.path("states/tree/link")).unwrap();
    project
        .write("tree/sub", "a file")
        .write("tree/plain/inner", "a folder");
    let tree = json!({"name": "@DIR@/tree", "source": "salt://tree", "file_mode": "keep", "keep_symlinks": true, "clean": true});
    let mode = fs::Permissions::from_mode(0o751);
    fs::set_permissions(project.path("states/tree/plain"), mode).unwrap();
    converge(&project, &[("tree", "file.recurse", tree)]);
    assert_eq!(
        project.path("tree/plain").metadata().unwrap().mode() & 0o777,
        0o751
    );
    assert_eq!(
        project.path("tree/link").read_link().unwrap().as_os_str(),
        "sub"
    );
    assert_eq!(
        [project.read("tree/link/file"), project.read("tree/plain")],
        ["x", "y"]
    );
}

#[test]
fn nothing_is_replaced_by_a_way_to_itself() {
    let project = Project::local();
    project.write("real/tool", "program");
    symlink("real", project.path("alias")).unwrap();
    symlink("real/tool", project.path("link")).unwrap();
    let onto = |name: &str, key: &str, other: &str| json!({"name": format!("@DIR@/{name}"), key: format!("@DIR@/{other}"), "force": true});
    let states = [
        (
            "alias",
            "file.symlink",
            onto("alias/tool", "target", "real/tool"),
        ),
        ("loop", "file.symlink", onto("real/tool", "target", "link")),
        (
            "inside",
            "file.symlink",
            onto("real", "target", "real/tool"),
        ),
        ("hard", "file.hardlink", onto("real/tool", "target", "link")),
        ("rename", "file.rename", onto("real/tool", "source", "link")),
    ];
    let run = apply(&project, &states, &[]);
    for (id, ..) in states {
        assert_fails(&run, id, "would be lost");
    }
    assert_eq!(project.read("real/tool"), "program");
}
