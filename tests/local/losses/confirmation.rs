//! `--confirm` notices what a file state's changes do not show.

use crate::project::Project;
use crate::terminal::converse_after;

#[test]
fn what_appears_while_the_question_waits_is_not_lost() {
    for (state, meanwhile) in [
        ("@DIR@/out: file.absent", "out/sub/new"),
        (
            "@DIR@/out: {file.recurse: [source: 'salt://site', clean: true]}",
            "out/sub/new",
        ),
        (
            "@DIR@/out: {file.recurse: [source: 'salt://site', show_changes: false]}",
            "out/conf",
        ),
        ("@DIR@/out: {file.directory: [clean: true]}", "out/conf"),
        (
            "@DIR@/out: {file.symlink: [target: x, force: true]}",
            "out/sub/new",
        ),
        (
            "@DIR@/out/conf: {file.managed: [contents: x, show_changes: false]}",
            "out/conf",
        ),
        (
            "@DIR@/out/conf: {file.serialize: [dataset: [1], show_changes: false]}",
            "out/conf",
        ),
        (
            "@DIR@/out/conf: {file.replace: [pattern: .+, repl: x, show_changes: false]}",
            "out/conf",
        ),
        (
            "@DIR@/out/conf: {file.copy: [source: @DIR@/roster, force: true]}",
            "out/conf",
        ),
        (
            "@DIR@/out: {archive.extracted: [source: @DIR@/a.tar, clean_parent: true]}",
            "out/sub/new",
        ),
    ] {
        let project = Project::local();
        project
            .write("states/app.sls", state)
            .write("states/site/conf", "served\n");
        project
            .write("out/conf", "old\n")
            .write("out/sub/stray", "x");
        project.sh("tar -C states -cf a.tar site");
        let arguments = ["local", "state.apply", "app", "--confirm"];
        let answers = [("Apply this", "y")];
        let write = || drop(project.sh(&format!("echo precious >{meanwhile}")));
        let run = converse_after(&project, &arguments, &answers, &write);
        run.exits(20).mentions("its preview has changed");
        assert_eq!(project.read(meanwhile), "precious\n", "{state}");
        converse_after(&project, &arguments, &answers, &|| ()).exits(0);
    }
}
