use crate::project::{Project, eventually};

const SNAPSHOT: &str =
    "cd site; find . -printf '%p %y %m %l\\n' | sort; find . -type f | sort | xargs cat";

fn site(more: &str) -> Project {
    let project = Project::local();
    project.sh("mkdir -p site/old/deep site/v1; echo one >site/conf; echo kept >site/old/deep/file
        echo plain >site/mode; ln -s v1 site/current; mkdir -p pack/v2; echo x >pack/v2/app; tar -C pack -cf states/v2.tar v2");
    let states = "\
@DIR@/site/conf: {file.managed: [contents: two]}
@DIR@/site/new/deep/file: {file.managed: [contents: new, makedirs: true]}
@DIR@/site/mode: {file.managed: [mode: '0600', replace: false]}
@DIR@/site/old: file.absent
@DIR@/site: {archive.extracted: [source: 'salt://v2.tar']}
@DIR@/site/current: {file.symlink: [target: v2]}
touch @DIR@/ran: cmd.run
";
    project.write("states/app.sls", &format!("{states}{more}"));
    project
}

#[test]
fn a_failed_run_is_put_back_and_says_what_was_not() {
    let project = site("last: test.fail_without_changes");
    let before = project.sh(SNAPSHOT);
    let job = ["local", "state.apply", "app", "--undo-on-failure"];
    project
        .run(&[&job[..], &["test=True"]].concat())
        .mentions("cannot be undone");
    let run = project.run(&job);
    run.exits(20)
        .mentions("the run was undone")
        .mentions("site/old/deep/file")
        .mentions("cannot be undone: cmd.run touch");
    assert_eq!(project.sh(SNAPSHOT), before);
    project
        .run(&["local", "cmd.run", "true", "--undo-on-failure"])
        .exits(64);
}

#[test]
fn a_failed_health_check_undoes_and_is_tried_again() {
    let project = site("");
    let before = project.sh(SNAPSHOT);
    let job = |word| {
        let check = format!(
            "--health-check=grep {word} {}",
            project.path("site/conf").display()
        );
        project.run(&[
            "local",
            "state.apply",
            "app",
            "--undo-on-failure",
            &check,
            "--health-timeout=5",
        ])
    };
    job("one")
        .exits(20)
        .mentions("the health check failed")
        .mentions("the health check passes again");
    assert_eq!(project.sh(SNAPSHOT), before);
    job("two").exits(0);
    assert_eq!(project.read("site/conf"), "two\n");
}

#[test]
fn a_file_too_large_to_keep_is_named() {
    let project = site("last: test.fail_without_changes");
    project.sh("truncate -s 17M site/conf");
    let job = ["local", "state.apply", "app", "--undo-on-failure"];
    project
        .run(&[&job[..], &["test=True"]].concat())
        .mentions("too large to keep");
    project
        .run(&job)
        .exits(20)
        .mentions("undone only in part")
        .mentions("could not restore");
}

#[test]
fn the_undo_outlives_the_controller() {
    let project = site("'until test -e @DIR@/go; do sleep 0.05; done; false': cmd.run");
    let before = project.sh(SNAPSHOT);
    let mut child = project.start_json(&["local", "state.apply", "app", "--undo-on-failure"]);
    eventually("the changes", || project.path("ran").exists());
    child.kill().unwrap();
    child.wait().unwrap();
    project.write("go", "");
    eventually("the undo", || {
        project
            .try_sh("grep -q '^end' home/journal/journal-v1/run-*")
            .code
            == Some(0)
    });
    assert_eq!(project.sh(SNAPSHOT), before);
    // The record is reported once its runner has gone.
    let next = ["local", "state.single", "test.nop", "x", "test=True"];
    eventually("the report", || {
        project.run(&next).stderr.contains("the run was undone")
    });
}

#[test]
fn a_kept_undo_refuses_what_has_changed_since() {
    let project = site("");
    let before = project.sh(SNAPSHOT);
    project
        .run(&["local", "state.apply", "app", "--keep-undo", "--jid=7"])
        .exits(0);
    assert_eq!(
        project.sh("stat -c %a home/journal/undo-v1 home/journal/undo-v1/7"),
        "700\n600"
    );
    let after = project.sh(SNAPSHOT);
    project
        .run(&["undo", "7", "test=True"])
        .exits(0)
        .mentions("would be put back");
    assert_eq!(project.sh(SNAPSHOT), after);

    project.write("site/conf", "by hand\n");
    project
        .run(&["undo", "7", "*"])
        .exits(20)
        .mentions("site/conf: it has changed since the job");
    assert_eq!(project.read("site/conf"), "by hand\n");
    project.write("site/conf", "two\n");
    project.run(&["undo", "7"]).exits(0);
    assert_eq!(project.sh(SNAPSHOT), before);
    project
        .run(&["undo", "7"])
        .exits(0)
        .mentions("Nothing of job 7 is left");

    project
        .run(&["local", "state.apply", "app", "--jid=8"])
        .exits(0);
    project.run(&["undo", "8"]).exits(1).mentions("--keep-undo");
    project
        .run(&["undo", "9"])
        .exits(1)
        .mentions("there is no job 9");
}

#[test]
fn an_orchestration_is_undone_on_each_of_its_hosts() {
    let project = super::fleet();
    project.run(&["run", "state.orch", "release"]).exits(0);
    project
        .run(&[
            "run",
            "state.orch",
            "release",
            "pillar={version: 2}",
            "--keep-undo",
            "--jid=7",
        ])
        .exits(0);
    project.run(&["undo", "7"]).exits(0);
    assert_eq!(project.sh("cat web?/version"), "v1\nv1");
}
