//! What a state was not asked to touch stays as it is.

use super::*;

#[test]
fn clean_does_not_delete_through_a_symlink_that_it_has_just_made() {
    let project = Project::local();
    project.sh("mkdir -p states/app states/shared out/app/conf out/shared
        ln -s ../shared states/app/conf; touch out/app/conf/db out/shared/db");
    let arguments = json!({
        "name": "@DIR@/out/app", "source": "salt://app",
        "clean": true, "keep_symlinks": true, "force_symlinks": true,
    });
    converge(&project, &[("app", "file.recurse", arguments)]);
    assert!(project.path("out/app/conf").is_symlink());
    assert_eq!(names_in(&project, "out/shared"), ["db"]);
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_source_folder_that_cannot_be_listed_is_not_taken_for_empty() {
    let project = Project::local();
    project.sh(
        "mkdir -p states/app/conf out/conf; touch states/app/conf/db out/conf/db
        chmod 0 states/app/conf",
    );
    project.write(
        "states/main.sls",
        "'@DIR@/out': {file.recurse: [source: 'salt://app', clean: true]}",
    );
    let as_anyone = "setpriv --bounding-set=-dac_override,-dac_read_search salina";
    let run = project.try_sh(&format!("{as_anyone} local state.apply main"));
    run.exits(20).mentions("cannot list salt://app/conf");
    assert_eq!(names_in(&project, "out/conf"), ["db"]);

    project.sh("mkdir -m 0 master.d");
    let run = project.try_sh(&format!("{as_anyone} local test.ping"));
    run.exits(1).mentions("cannot list master.d");
}

#[test]
fn a_merge_keeps_dates_and_refuses_to_replace_a_list() {
    let project = Project::local();
    project
        .write("a.toml", "expires = 2031-01-01T00:00:00Z\n")
        .write("b.yml", "[1, 2]");
    let merge = |name: &str, serializer: &str| json!({"name": format!("@DIR@/{name}"), "serializer": serializer, "dataset": {"port": 1}, "merge_if_exists": true});
    converge(
        &project,
        &[("a", "file.serialize", merge("a.toml", "toml"))],
    );
    assert_eq!(
        project.read("a.toml").trim(),
        "expires = 2031-01-01T00:00:00Z\nport = 1"
    );
    let run = apply(
        &project,
        &[("b", "file.serialize", merge("b.yml", "yaml"))],
        &[],
    );
    assert_fails(&run, "b", "needs a mapping");
    assert_eq!(project.read("b.yml"), "[1, 2]");
}

#[test]
fn what_an_edit_adds_is_found_again() {
    let project = Project::local();
    project.write("dos", "first\r\n").write("ini", "");
    let append = json!({"name": "@DIR@/dos", "text": "a\nb", "ignore_whitespace": false});
    let set =
        |key: &str| json!({"name": "@DIR@/ini", "separator": " ", "sections": {"main": {key: ""}}});
    converge(
        &project,
        &[
            ("dos", "file.append", append),
            ("ini", "ini.options_present", set("verbose")),
        ],
    );
    let run = apply(
        &project,
        &[("ini", "ini.options_present", set("#off"))],
        &[],
    );
    assert_fails(&run, "ini", "would not be read back");
}

#[test]
fn a_folder_inside_a_checkout_is_not_taken_for_the_checkout() {
    let project = Project::local();
    project.sh(
        "git init -q -b main outer; cd outer; mkdir plugin; touch plugin/file; git add .
        git -c user.name=t -c user.email=t@example.org commit -qm one; git branch other",
    );
    let cloned = json!({"name": "@DIR@/outer", "target": "@DIR@/outer/plugin", "branch": "other"});
    let run = apply(&project, &[("plugin", "git.cloned", cloned)], &[]);
    assert_fails(&run, "plugin", "no repository");
    assert_eq!(project.sh("git -C outer branch --show-current"), "main");
}

#[test]
fn nothing_is_cleaned_for_an_archive_that_cannot_be_unpacked() {
    let project = Project::local();
    project.sh("mkdir out; touch out/old new; python3 -m zipfile -c a.zip new");
    let arguments = json!({
        "name": "@DIR@/out", "source": "@DIR@/a.zip", "clean_parent": true, "options": "-j",
        "password": "secret", "enforce_toplevel": false,
    });
    let run = apply(&project, &[("out", "archive.extracted", arguments)], &[]);
    assert_fails(&run, "out", "`options");
    assert_eq!(names_in(&project, "out"), ["old"]);
}
