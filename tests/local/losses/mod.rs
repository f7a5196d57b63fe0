//! Nothing is lost beyond what was asked.

mod confirmation;
mod crontabs;
mod empty_values;

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::files::{apply, assert_fails, converge, names_in};
use crate::project::Project;

fn files_in(project: &Project, folder: &str) -> String {
    project.sh(&format!("cd {folder}; find . -type f | sort | xargs"))
}

#[test]
fn clean_spares_the_contents_of_an_excluded_folder_however_it_is_spelt() {
    for pattern in ["up", "up/", "u*", "E@^up$"] {
        let project = Project::local();
        project.write("states/site/index", "x");
        for name in ["a/up/deep/kept", "a/stray", "b/up/deep/kept", "b/stray"] {
            project.write(name, "x");
        }
        let folder = json!({"name": "@DIR@/a", "clean": true, "exclude_pat": pattern});
        let tree = json!({"name": "@DIR@/b", "source": "salt://site", "clean": true, "exclude_pat": pattern});
        converge(
            &project,
            &[("a", "file.directory", folder), ("b", "file.recurse", tree)],
        );
        assert_eq!(files_in(&project, "a"), "./up/deep/kept");
        assert_eq!(files_in(&project, "b"), "./index ./up/deep/kept");
    }
}

#[test]
fn clean_spares_what_lies_below_maxdepth() {
    let project = Project::local();
    for name in [
        "states/site/index",
        "out/stray",
        "out/a/stray",
        "out/a/b/kept",
    ] {
        project.write(name, "x");
    }
    let tree = json!({"name": "@DIR@/out", "source": "salt://site", "clean": true, "maxdepth": 1});
    converge(&project, &[("out", "file.recurse", tree)]);
    assert_eq!(files_in(&project, "out"), "./a/b/kept ./index");
}

#[test]
fn a_folder_that_holds_an_excluded_file_does_not_make_way_for_a_file() {
    let project = Project::local();
    project
        .write("states/site/data", "x")
        .write("out/data/a.db", "x");
    let tree =
        json!({"name": "@DIR@/out", "source": "salt://site", "clean": true, "exclude_pat": "*.db"});
    let run = apply(&project, &[("out", "file.recurse", tree)], &[]);
    assert_fails(&run, "out", "has to spare");
    assert_eq!(files_in(&project, "out"), "./data/a.db");
}

#[test]
fn a_file_stays_if_its_backup_cannot_be_made() {
    let project = Project::local();
    project
        .write("states/site/conf", "new\n")
        .write("out/conf", "old\n");
    project.sh("mkdir -p out/conf.bak home/.cache/salina; touch home/.cache/salina/file_backup");
    let conf = "@DIR@/out/conf";
    let states = [
        (
            "suffix",
            "file.managed",
            json!({"name": conf, "contents": "new", "backup": ".bak"}),
        ),
        (
            "true",
            "file.serialize",
            json!({"name": conf, "dataset": [1], "backup": true}),
        ),
        (
            "master",
            "file.recurse",
            json!({"name": "@DIR@/out", "source": "salt://site", "backup": "master"}),
        ),
        (
            "blocked",
            "file.managed",
            json!({"name": conf, "contents": "new", "backup": "minion"}),
        ),
        (
            "folder",
            "file.replace",
            json!({"name": conf, "pattern": "old", "repl": "new"}),
        ),
    ];
    let run = apply(&project, &states, &[]);
    for id in ["suffix", "true", "master"] {
        assert_fails(&run, id, "would keep no copy");
    }
    assert_fails(&run, "blocked", "file_backup");
    assert_fails(&run, "folder", "conf.bak");
    assert_eq!(project.read("out/conf"), "old\n");
    assert_eq!(names_in(&project, "out"), ["conf", "conf.bak"]);
}

#[test]
fn an_archive_leaves_the_mode_of_a_destination_that_was_there() {
    let project = Project::local();
    project.sh("mkdir -m 777 packed; touch packed/tool; tar -C packed -cf a.tar .");
    for (id, key, value) in [
        ("plain", "force", json!(false)),
        ("program", "options", json!("--exclude=other")),
        ("cleaned", "clean_parent", json!(true)),
    ] {
        project.sh(&format!("mkdir -m 750 {id}"));
        let arguments = json!({"name": format!("@DIR@/{id}"), "source": "@DIR@/a.tar", key: value});
        converge(&project, &[(id, "archive.extracted", arguments)]);
        assert_eq!(project.path(id).metadata().unwrap().mode() & 0o777, 0o750);
        assert_eq!(names_in(&project, id), ["tool"]);
    }
}

#[test]
fn a_checkout_keeps_its_own_tags_unless_told_otherwise() {
    const COMMIT: &str =
        "git -c user.name=t -c user.email=t@example.org commit -q --allow-empty -m";
    let project = Project::local();
    project.sh(&format!(
        "git init -q -b main origin; cd origin; {COMMIT} one; git clone -q . ../app
        git -C ../app tag mine; git -C ../app tag both; {COMMIT} two; git tag both; git tag new"
    ));
    let tags_at =
        |commit: &str| project.sh(&format!("git -C app tag --points-at {commit} | xargs"));
    let mut latest = json!({"name": "@DIR@/origin", "target": "@DIR@/app"});
    converge(&project, &[("app", "git.latest", latest.clone())]);
    assert_eq!([tags_at("HEAD~"), tags_at("HEAD")], ["both mine", "new"]);

    latest["sync_tags"] = true.into();
    converge(&project, &[("app", "git.latest", latest)]);
    assert_eq!(project.sh("git -C app tag | xargs"), "both new");
}

#[test]
fn a_template_is_not_rendered_over_itself() {
    let project = Project::local();
    project
        .write("loop", "{{ 1 + 1 }}\n")
        .sh("ln -s loop alias");
    let states = [
        (
            "linked",
            "file.managed",
            json!({"name": "@DIR@/alias", "source": "file://@DIR@/loop", "template": "jinja"}),
        ),
        (
            "added",
            "file.append",
            json!({"name": "@DIR@/loop", "source": "@DIR@/loop"}),
        ),
        (
            "later",
            "file.managed",
            json!({"name": "@DIR@/later", "contents": "x"}),
        ),
    ];
    let run = apply(&project, &states, &[]);
    assert_fails(&run, "linked", "its own destination");
    assert_fails(&run, "added", "its own destination");
    assert_eq!(run.changed("local"), ["later"]);
    assert_eq!(project.read("loop"), "{{ 1 + 1 }}\n");
}

#[test]
fn the_copy_for_check_cmd_is_private_and_then_gone() {
    let project = Project::local();
    project.sh("mkdir -m 1777 open; mkdir -m 755 closed");
    let checked = |id: &str, folder: serde_json::Value| {
        let check = format!("sh -c 'stat -c %a ${{0%/*}} $0 >@DIR@/{id}.seen'");
        json!({"name": format!("@DIR@/{id}"), "contents": "x", "mode": "644", "check_cmd": check, "tmp_dir": folder})
    };
    converge(
        &project,
        &[
            ("a", "file.managed", checked("a", json!(null))),
            ("b", "file.managed", checked("b", json!("@DIR@/open"))),
            ("c", "file.managed", checked("c", json!("@DIR@/closed"))),
        ],
    );
    assert_eq!(
        project.sh("cat a.seen b.seen c.seen | xargs"),
        "700 644 700 600 755 600"
    );
    assert_eq!(project.sh("find open closed -mindepth 1"), "");
}
