//! A job runs on the hosts that were meant, whatever an earlier run saw of them.

use serde_json::json;

use crate::lab::Host;
use crate::terminal::{converse, converse_after};

#[test]
#[ignore = "needs root: run tests/run"]
fn the_grains_of_the_login_decide_on_every_path() {
    let host = Host::start("plain");
    let project = host.project(json!({}));
    project.write("states/app.sls", "/ran: file.touch");
    let stage = |text: &str| {
        host.sh(&format!(
            "mkdir -p /etc/salt; echo 'stage: {text}' >/etc/salt/grains"
        ));
    };
    let has_run = || host.sh("rm /ran 2>/dev/null && echo yes || true") == "yes\n";

    for job in [["cmd.run", "touch /ran"], ["-r", "touch /ran"]] {
        let run = |target: &[&str]| project.run(&[target, &job].concat());
        stage("test");
        project.run(&["web1", "test.ping"]).exits(0);
        stage("prod");
        run(&["-G", "stage:test"]).exits(1);
        run(&["web1", "--exclude=G@stage:prod"]).exits(1);
        assert!(!has_run());
        stage("test");
        run(&["-G", "stage:test"]).exits(0);
        assert!(has_run());
    }

    // The cache is this project's, for this address.
    let listed = |words: &[&str]| project.run(&[words, &["-H", "-G", "stage:test"]].concat());
    listed(&[]).exits(0);
    project.write("other/roster", &project.read("roster"));
    listed(&["-c", "other"]).exits(20);
    project.write("moved", "web1: {host: 127.0.0.1, port: 1}");
    listed(&["--roster-file=moved"]).exits(20);

    let confirmed = ["-G", "stage:test", "state.apply", "app", "--confirm"];
    converse_after(&project, &confirmed, &[("Apply this", "y")], &|| {
        stage("prod");
    })
    .exits(20)
    .mentions("no longer matches");
    stage("test");
    project
        .run(&["--rerun-failed"])
        .exits(1)
        .mentions("there is no terminal");
    project
        .write("pillar/top.sls", "base: {'*': [frozen]}")
        .write("pillar/frozen.sls", "test: True");
    converse(&project, &confirmed, &[])
        .exits(0)
        .hides("Apply this");
    project.write("pillar/frozen.sls", "{}");

    // A grains file that cannot be read is not an empty one, and can still be mended.
    stage("[prod");
    project
        .run(&["web1", "-r", "touch /ran", "--exclude=G@stage:prod"])
        .exits(20);
    project
        .run(&["web1", "state.apply", "app"])
        .exits(20)
        .mentions("/etc/salt/grains");
    assert!(!has_run());
    project
        .run(&["web1", "cmd.run", "rm /etc/salt/grains"])
        .exits(0);
}
