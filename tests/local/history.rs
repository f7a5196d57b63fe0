//! The job history.

use serde_json::{Value, json};

use crate::project::Project;

const JOBS: &str = "home/.local/state/salina/jobs";

fn listed(project: &Project) -> Vec<String> {
    let jobs: Value =
        serde_json::from_str(&project.run_json(&["run", "jobs.list_jobs"]).exits(0).stdout)
            .unwrap();
    jobs.as_object().unwrap().keys().cloned().collect()
}

#[test]
fn a_job_is_shown_again_as_it_was() {
    let project = Project::locals(&["a", "b"]);
    project.write(
        "states/app.sls",
        "one: test.succeed_with_changes\n{% if grains.id == 'b' %}{{ broken }}{% endif %}",
    );
    let first = project.run(&["*", "state.apply", "app", "--static"]);
    let [jid] = &listed(&project)[..] else {
        panic!("not one job")
    };
    assert_eq!(
        project
            .run(&["run", "jobs.lookup_jid", jid])
            .exits(0)
            .stdout,
        first.exits(20).stdout
    );
    assert_eq!(project.sh("find home/.local/state/salina -perm /077"), "");

    project.run(&["*", "test.ping"]).exits(0);
    project
        .run(&["--rerun-failed"])
        .exits(0)
        .mentions("succeeded on every host");
    assert_eq!(
        project
            .run(&["--rerun-failed", jid, "*", "test.ping", "--out=txt"])
            .stdout,
        "b: True\n"
    );
}

#[test]
fn version_1_is_read_as_released_and_damage_spoils_nothing_else() {
    let project = Project::locals(&["a", "b"]);
    let record = r#"{"version": 1, "jid": "7", "started": "2026-01-01T00:00:00Z", "user": "ops", "project": "/p", "target": "*", "target_type": "glob", "function": "test.echo", "hosts": ["a", "b"]}
{"id": "a", "status": "ok", "success": true, "retcode": 0, "kind": "value", "return": "hi"}
{"id": "b", "stat
{"arguments": [{"text": "hi", "__kwarg__": true}]}
"#;
    project
        .write(&format!("{JOBS}/7.jsonl"), record)
        .write_bytes(&format!("{JOBS}/8.jsonl"), b"\xff\0");
    assert_eq!(listed(&project), ["7"]);
    let run = project.run_json(&["run", "jobs.lookup_jid", "7"]);
    assert_eq!(
        [run.host("a"), run.host("b")],
        [json!("hi"), json!("no result was recorded")]
    );
    run.mentions("7.jsonl, line 3");
    project
        .run(&["--rerun-failed", "7"])
        .exits(1)
        .mentions("its record is damaged");
}

#[test]
fn a_long_result_is_kept_whole_and_its_damage_is_seen() {
    let project = Project::local();
    project
        .write("pillar/top.sls", "base: {'*': [db]}")
        .write("pillar/db.sls", "password: Juniper/berry");
    // It is longer than the buffers with which the record is written and read.
    let job = "seq 200000; echo é Juniper%2Fberry; exit 3";
    let shown = project.run_json(&["--jid", "7", "local", "cmd.run_stdout", job]);
    let whole = shown.host("local");
    let masked = whole
        .as_str()
        .unwrap()
        .replace("Juniper%2Fberry", "**********");
    assert!(masked.len() > 1 << 20 && masked.ends_with("200000\né **********"));
    let kept = project.run_json(&["run", "jobs.lookup_jid", "7"]);
    assert!(kept.host("local") == masked);
    assert_eq!(project.run(&["run", "jobs.list_jobs"]).exits(0).stderr, "");

    project.sh(&format!(r#"sed -i '2s/150000/"/' {JOBS}/7.jsonl"#));
    project
        .run(&["--rerun-failed", "7"])
        .exits(1)
        .mentions("its record is damaged");
    project.sh(&format!("truncate -s 500000 {JOBS}/7.jsonl"));
    project
        .run(&["run", "jobs.list_jobs"])
        .mentions("7.jsonl, line 2");
}

#[test]
fn a_job_is_not_repeated_with_arguments_that_are_no_longer_text() {
    let project = Project::local();
    project
        .run(&["--jid", "7", "local", "cmd.run", "false cafe"])
        .exits(20);
    project.sh(&format!(
        r"LC_ALL=C sed -i '$s/cafe/caf\xe9/' {JOBS}/7.jsonl"
    ));
    project
        .run(&["--rerun-failed", "7"])
        .exits(1)
        .mentions("its record is damaged");
}

#[test]
fn nothing_keeps_the_output_of_a_host_whose_secrets_are_not_known() {
    let project = Project::local();
    project
        .write("master", "returner: cat >>kept-returned")
        .write("pillar/top.sls", "base: {'*': [db, broken]}")
        .write("pillar/db.sls", "password: Juniper-berry")
        .write("pillar/broken.sls", "x: {{ oops.yes }}");
    let keeping =
        "--stream --events kept-events --report junit=kept-junit --report markdown=kept-md";
    for (job, code) in [
        ("cmd.run 'echo Juniper-berry'", 0),
        ("-r 'echo Juniper-berry; exit 3'", 20),
        (
            "cmd.run 'echo Juniper-berry' --health-check 'echo Juniper-berry; false' --health-timeout 0",
            20,
        ),
    ] {
        project
            .try_sh(&format!("salina local {job} {keeping}"))
            .exits(code)
            .mentions("Juniper-berry")
            .mentions("its output is not recorded");
        project
            .sh("grep -q 'not recorded' kept-events kept-returned; ! grep -r Juniper kept-* home");
    }
    project.run(&["--rerun-failed"]).exits(1);
}

#[test]
fn old_jobs_go_and_a_returner_gets_each_result() {
    let project = Project::local();
    project.write("master", "keep_jobs_seconds: 3600\nreturner: cat >returned");
    project.run(&["local", "test.ping", "--jid=old"]).exits(0);
    project.sh(&format!("touch -d '2 hours ago' {JOBS}/old.jsonl"));
    project
        .run(&["local", "test.echo", "hi", "--jid=new"])
        .exits(0);
    assert_eq!(listed(&project), ["new"]);
    let returned: Value = serde_json::from_str(&project.read("returned")).unwrap();
    assert_eq!(
        ["id", "jid", "fun", "return"].map(|key| &returned[key]),
        ["local", "new", "test.echo", "hi"]
    );
    project.write("master", "returner: exit 4");
    project
        .run(&["local", "test.ping"])
        .exits(0)
        .mentions("the returner did not take the result");
}
