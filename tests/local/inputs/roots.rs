//! The folders and back ends that the settings name.

use crate::project::Project;

const APPLY: [&str; 3] = ["local", "state.apply", "app"];

fn with_state() -> Project {
    let project = Project::local();
    project.write("states/app.sls", "'@DIR@/made': file.touch");
    project
}

#[test]
fn a_named_folder_that_is_not_there_stops_the_host() {
    let project = with_state();
    project.write("file", "");
    for (master, cause) in [
        (
            "pillar_roots: {base: [pillar, pilar]}",
            "pilar, of `pillar_roots`",
        ),
        ("pillar_roots: {base: [pillar], qa: [gone]}", "gone"),
        ("pillar_roots: {base: [file]}", "Not a directory"),
        ("pillar_roots: {base: ['pillar/*']}", "pillar/*"),
        (
            "pillar_roots: {__env__: ['envs/__env__', pillar]}",
            "envs/base",
        ),
        (
            "file_roots: {base: [overrides, states]}",
            "overrides, of `file_roots`",
        ),
        ("file_roots: {base: [states, 'formulas/*']}", "formulas/*"),
        ("fileserver_backend: [s3fs, roots]", "`s3fs`"),
    ] {
        project.write("master", master);
        project.run(&APPLY).exits(20).mentions(cause);
        assert!(!project.path("made").exists(), "{master}");
        project.run(&["local", "test.ping"]).exits(0);
    }
    project.write("master", "file_roots: {base: [states, 'pillar/*']}");
    project.run(&APPLY).exits(0);
}

#[test]
fn a_default_folder_may_be_absent_but_not_a_broken_link() {
    let project = with_state();
    project.sh("rmdir pillar; ln -s unmounted pillar");
    project.run(&APPLY).exits(20).mentions("cannot list pillar");
    project.sh("rm pillar");
    project.run(&APPLY).exits(0);
}
