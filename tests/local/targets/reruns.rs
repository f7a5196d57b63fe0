//! `--rerun-failed`.

use super::{CLOSED, add_to_roster, fleet, ran, salina};
use crate::project::{Run, eventually};

const JOBS: &str = "home/.local/state/salina/jobs";

#[test]
fn the_guards_go_with_the_job_from_one_rerun_to_the_next() {
    let project = fleet(&["a", "b", "c"]);
    project.sh("touch broken-a");
    salina(&project, "'*' state.apply --canary 1").exits(20);
    for words in ["", "'*' state.sls app", ""] {
        salina(&project, &format!("--rerun-failed {words}"))
            .exits(20)
            .mentions("a canary failed");
    }
    assert_eq!(ran(&project), "a a a a");

    project.sh("rm broken-a");
    let guards = "-b 1 --health-check false --health-timeout 0";
    salina(&project, &format!("'*' state.apply {guards}")).exits(20);
    // The record beats the Saltfile, and the command line beats the record.
    project.write("Saltfile", "salina: {batch: 3, health_check: 'true'}");
    salina(&project, "--rerun-failed").exits(20);
    assert_eq!(ran(&project), "a a");
    salina(&project, "--rerun-failed --health-check true")
        .exits(0)
        .mentions("batch 3 of 3");
    assert_eq!(ran(&project), "a b c");
}

#[test]
fn the_exclusions_are_judged_again() {
    let project = fleet(&["a", "b"]);
    project
        .write("pillar/top.sls", "base: {b: [frozen]}")
        .write("pillar/frozen.sls", "frozen: {{ oops.yes }}");
    salina(&project, "'*' state.apply --exclude I@frozen:True").exits(20);
    project.write("pillar/frozen.sls", "frozen: True");
    salina(&project, "--rerun-failed").exits(0);
    salina(&project, "--rerun-failed '*' state.apply").exits(0);
    assert_eq!(ran(&project), "a");
}

#[test]
fn the_roster_and_the_addresses_are_those_of_the_job() {
    let project = fleet(&["closed"]);
    project.write("staging", CLOSED);
    salina(&project, "'*' state.apply --roster-file staging --jid 1").exits(20);
    salina(&project, "'*' state.apply --rerun-failed")
        .exits(1)
        .mentions("another roster");
    salina(&project, "--rerun-failed")
        .exits(20)
        .mentions("cannot connect");
    salina(&project, "--rerun-failed --user deploy")
        .exits(1)
        .mentions("the address or the user");
    project.write("home/.ssh/config", "Host 127.0.0.1\n  HostName 127.0.0.2");
    salina(&project, "--rerun-failed").exits(1);
    project.sh("rm home/.ssh/config; cp roster staging");
    salina(&project, "--rerun-failed")
        .exits(1)
        .mentions("the address or the user");
    project.write("staging", "other: {transport: local}");
    salina(&project, "--rerun-failed")
        .exits(1)
        .mentions("closed is no longer in the roster");
    project.write("elsewhere/roster", CLOSED);
    salina(&project, "-c elsewhere --rerun-failed=1")
        .exits(1)
        .mentions("other settings");
    assert_eq!(ran(&project), "");
}

#[test]
fn the_last_job_is_the_last_whatever_the_clock_says() {
    let project = fleet(&["a"]);
    salina(&project, "a test.ping --jid 9").exits(0);
    project.sh(&format!(
        r#"sed -i 's/"started": "20/"started": "29/' {JOBS}/9.jsonl; touch -d tomorrow {JOBS}/9.jsonl"#
    ));
    // Damage to an earlier record is no obstacle.
    project.sh(&format!("touch broken-a {JOBS}/8.jsonl"));
    salina(&project, "a state.apply --jid 1").exits(20);
    salina(&project, "--rerun-failed")
        .exits(20)
        .mentions("job 1 failed");
}

#[test]
fn a_last_job_that_is_not_known_in_full_is_not_repeated() {
    for mishap in [
        ": >$J/2.jsonl",
        "rm $J/2.jsonl",
        "truncate -s -5 $J/2.jsonl",
        "sed -i 2s/^/x/ $J/2.jsonl",
        ": >$J/0.jsonl",
        "cp $J/1.jsonl $J/3.jsonl",
        "salina closed test.ping --jid 2 || true",
        "echo 'job_cache: false' >master; salina a test.ping; rm master",
    ] {
        let project = fleet(&["a"]);
        add_to_roster(&project, CLOSED);
        project.sh("touch broken-a; for n in 1 2; do salina a state.apply --jid $n || true; done");
        project.sh(&format!("rm ran; J={JOBS}; {mishap}"));
        salina(&project, "--rerun-failed").exits(1);
        salina(&project, "--rerun-failed '*' state.apply").exits(1);
        assert_eq!(ran(&project), "", "{mishap}");
    }
}

#[test]
fn a_job_that_runs_or_was_killed_is_not_repeated_without_its_health_check() {
    let project = fleet(&["a"]);
    let folder = project.path("").display().to_string();
    let wait =
        format!("cd {folder}; touch begun; until [ -e go ] || [ ! -e begun ]; do sleep 0.1; done");
    let mut job = project.start_json(&["a", "-r", &wait, "--health-check=false"]);
    eventually("the job begins", || project.path("begun").exists());
    salina(&project, "--rerun-failed a state.apply")
        .exits(1)
        .mentions("still running");
    job.kill().unwrap();
    project.sh("touch go");
    assert_eq!(Run::from(job).code, None);
    salina(&project, "--rerun-failed a state.apply")
        .exits(1)
        .mentions("give --health-check again");
    assert_eq!(ran(&project), "");
    salina(&project, "--rerun-failed a state.apply --health-check true").exits(0);
}
