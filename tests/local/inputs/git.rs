//! git roots and git pillar are fresh, or the run fails.

use crate::project::Project;

const COMMIT: &str = "git -C origin add .; git -C origin -c user.name=test -c user.email=test@example.org commit -qm next";
const SHOW: [&str; 2] = ["local", "state.show_highstate"];

/// A repository with states and pillar, tagged `v1`, whose `branch` serves both.
fn served_from(branch: &str) -> Project {
    let project = Project::local();
    project.write("origin/top.sls", "base: {'*': [app]}");
    project.write("origin/app.sls", "one-{{ pillar.release }}: test.nop");
    project.write("origin/pillar/top.sls", "base: {'*': [app]}");
    project.write("origin/pillar/app.sls", "release: first");
    project.sh(&format!(
        "git init -q -b master origin; {COMMIT}; git -C origin tag v1"
    ));
    serve(&project, branch, branch);
    project
}

fn serve(project: &Project, states: &str, pillar: &str) {
    let master = format!(
        "fileserver_backend: [gitfs]\ngitfs_remotes: ['file://@DIR@/origin']\ngitfs_base: '{states}'\n\
         ext_pillar: [git: ['{pillar} file://@DIR@/origin': [root: pillar, env: base]]]\n"
    );
    project.write("master", &master);
}

#[test]
fn each_run_sees_the_last_commit() {
    let project = served_from("master");
    project.run(&SHOW).exits(0).mentions("one-first");
    project.write("origin/app.sls", "two-{{ pillar.release }}: test.nop");
    project
        .write("origin/pillar/app.sls", "release: second")
        .sh(COMMIT);
    project.run(&SHOW).exits(0).mentions("two-second");
}

#[test]
fn a_remote_that_is_down_serves_only_what_is_pinned_or_asked_for() {
    let project = served_from("master");
    let offline = [&SHOW[..], &["--offline"]].concat();
    project.run(&offline).exits(20).mentions("there is none");
    project.run(&SHOW).exits(0);
    let commit = project.sh("git -C origin rev-parse HEAD; mv origin away");
    for (states, pillar) in [("master", "v1"), ("v1", "master"), ("v2", "v1")] {
        serve(&project, states, pillar);
        project
            .run(&SHOW)
            .exits(20)
            .mentions("--offline")
            .hides("one-first");
    }
    project.run(&["local", "test.ping"]).exits(0).hides("fetch");
    serve(&project, "v1", &commit);
    project.run(&SHOW).exits(0).mentions("one-first");
    serve(&project, "master", "master");
    project.run(&offline).exits(0).mentions("one-first");
}

#[test]
fn a_ref_or_folder_that_the_settings_name_has_to_be_there() {
    let project = served_from("master");
    for (states, pillar) in [("main", "master"), ("master", "main")] {
        serve(&project, states, pillar);
        project
            .run(&SHOW)
            .exits(20)
            .mentions("no branch or tag `main`");
    }
    let items = ["local", "pillar.items", "pillarenv=qa"];
    for (entry, cause) in [
        ("'master file://@DIR@/origin'", "`qa`"),
        ("'__env__ file://@DIR@/origin'", "no branch or tag `qa`"),
        (
            "'__env__ file://@DIR@/origin': [fallback: v1, root: pilar]",
            "no folder `pilar`",
        ),
    ] {
        project.write("master", &format!("ext_pillar: [git: [{entry}]]"));
        project.run(&items).exits(20).mentions(cause);
    }
}

#[test]
fn remotes_are_fetched_once_and_all_at_once() {
    let project = served_from("master");
    let master = "fileserver_backend: [gitfs]\n\
                  gitfs_remotes: ['file://@DIR@/origin', 'file://@DIR@/second']\n\
                  ext_pillar: [git: ['master file://@DIR@/third': [root: pillar], \
                  'master file://@DIR@/origin': [root: pillar]]]\n";
    // Each fetch waits until three have begun.
    let git = "#!/bin/sh\ncase \"$*\" in *' fetch '*) echo >>@DIR@/fetches\n\
               timeout 30 sh -c 'until [ $(wc -l <@DIR@/fetches) -ge 3 ]; do sleep 0.02; done' || exit 1;; esac\n\
               PATH=${PATH#*:} exec git \"$@\"\n";
    project.write("master", master).write("bin/git", git);
    project.sh("cp -r origin second; cp -r origin third; chmod +x bin/git
        export PATH=$PWD/bin:$PATH
        salina local test.ping; test ! -e fetches; salina local state.apply");
    assert_eq!(project.read("fetches"), "\n\n\n");
}
