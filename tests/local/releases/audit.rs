use serde_json::json;

use crate::project::Project;

#[test]
fn the_history_has_the_revision_and_the_flags_but_no_password() {
    let project = Project::local();
    project.write("states/app.sls", "it: test.nop");
    let commit = project.sh("git init -q; git add states; git -c user.name=t -c user.email=t@example.invalid commit -qm t; git rev-parse HEAD");
    project
        .run(&[
            "local",
            "state.apply",
            "--jid=1",
            "app",
            "--passwd",
            "abc",
            "--priv-pass=def",
            "-b",
            "1",
        ])
        .exits(0);
    project
        .write("states/app.sls", "other: test.nop")
        .run(&["local", "state.apply", "app", "--jid=2"])
        .exits(0);

    let jobs = project.run_json(&["run", "jobs.list_jobs"]);
    let (clean, dirty) = (jobs.host("1"), jobs.host("2"));
    assert_eq!(
        [
            &clean["Git-revision"],
            &clean["Git-dirty"],
            &dirty["Git-dirty"]
        ],
        [&json!(commit), &json!(false), &json!(true)]
    );
    assert_eq!(
        clean["Flags"],
        json!([
            "--jid=1",
            "--passwd",
            "**********",
            "--priv-pass=**********",
            "-b",
            "1"
        ])
    );
}
