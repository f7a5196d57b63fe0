//! Outputters, streams, events, shards and guard rails.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::project::{Project, Run};

const IDS: [&str; 5] = ["e", "a", "d", "b", "c"];

#[test]
fn the_summary_shows_the_odd_host_last() {
    let project = Project::locals(&IDS);
    project.write(
        "states/app.sls",
        "quiet: test.nop\nsay: {cmd.run: [name: test {{ 'x' if grains.id == 'c' }}]}",
    );
    let run = project.run(&["*", "state.apply", "app", "--out=summary"]);
    let wanted = "c: changed\n    cmd.run say: Command \"test x\" run\n        retcode: 0\n\n\
                  4 hosts (a, b, d, e): failed\n    cmd.run say: Command \"test\" run\n        retcode: 1\n\n\
                  1 changed, 4 failed\n";
    assert_eq!(run.exits(20).stdout, wanted);
    let table = project.run(&["*", "state.apply", "app", "--out=table"]);
    assert_eq!(
        table
            .stdout
            .lines()
            .filter(|line| line.contains("cmd.run"))
            .count(),
        5
    );
    let filtered = project.run(&[
        "a",
        "state.apply",
        "app",
        "--state-output=filter",
        "exclude=True",
        "terse=False",
    ]);
    filtered.hides("quiet").mentions("Result: Failed");
}

#[test]
fn shards_are_even_and_cover_each_host_once() {
    let project = Project::locals(&IDS);
    let shard = |shard: &str| {
        project.sh(&format!(
            "salina '*' test.ping --shard {shard} -s --out=txt | cut -c1 | xargs"
        ))
    };
    assert_eq!(["1/2", "2/2", "6/6"].map(shard), ["a c e", "b d", ""]);
    project.run(&["*", "test.ping", "--shard=3/2"]).exits(64);
}

#[test]
fn output_is_streamed_while_its_command_runs() {
    let project = Project::local();
    let script = "echo early; until rm @DIR@/go 2>/dev/null; do sleep 0.05; done; printf late";
    project
        .write("wait", script)
        .write("states/app.sls", "sh @DIR@/wait: cmd.run");
    let command = format!("sh {}", project.path("wait").display());
    for job in [
        ["cmd.run", &command],
        ["-r", &command],
        ["state.apply", "app"],
    ] {
        let mut child = project.start_json(&["local", job[0], job[1], "--stream"]);
        let mut lines = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        assert_eq!(lines.next().unwrap(), "local: early");
        project.write("go", "");
        assert_eq!(Vec::from_iter(lines), ["local: late"]);
        Run::from(child).exits(0).host("local");
    }
}

#[test]
fn a_closed_pipe_does_not_stop_a_rollout_and_events_tell_all_of_it() {
    let project = Project::locals(&IDS);
    project.write("states/app.sls", "@DIR@/done-{{ grains.id }}: file.touch");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = project.command(&[
        "*",
        "state.apply",
        "app",
        "--batch=3",
        "--batch-wait=0.1",
        "--events=events",
    ]);
    command
        .stdout(writer.try_clone().unwrap())
        .stderr(Stdio::from(writer));
    assert_eq!(command.status().unwrap().code(), Some(0));
    assert_eq!(project.sh("ls done-* | wc -l"), "5");

    let events = project.read("events");
    let kinds: Vec<_> = events
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].clone())
        .collect();
    let count = |kind: &str| kinds.iter().filter(|found| *found == kind).count();
    assert_eq!(
        ["start", "batch", "state", "host", "end"].map(count),
        [1, 2, 5, 5, 1]
    );
    project
        .run(&["*", "cmd.run", "touch never", "--report=junit=no/folder"])
        .exits(1)
        .hides("retcode");
}

#[test]
fn secrets_show_only_where_they_are_asked_for() {
    let project = Project::local();
    project.write("pillar/top.sls", "base: {'*': [app]}").write(
        "pillar/app.sls",
        "api_token: Sorrel-19\nhandshake: Quince-42",
    );
    project.write(
        "states/app.sls",
        "echo {{ pillar.api_token }} {{ pillar.handshake }}: cmd.run",
    );
    let apply = |flags: &[&str]| project.run(&[&["local", "state.apply", "app"], flags].concat());
    apply(&[]).exits(0).hides("Sorrel").mentions("Quince-42");
    apply(&["--show-secrets", "--report=markdown=report.md"]).mentions("Sorrel-19");
    project
        .run(&["local", "state.show_sls", "app"])
        .mentions("Sorrel-19");
    project
        .run(&["local", "test.arg", "password=Medlar-7"])
        .mentions("Medlar-7");
    project.write("token", "Sorrel-19");
    let read = format!("cat {}", project.path("token").display());
    for function in ["cmd.run", "-r"] {
        project
            .run(&["local", function, &read])
            .mentions("Sorrel-19");
    }
    project.sh("! grep -r -e Sorrel -e Medlar home report.md");
    project.write("master", "secret_keys: ['hand*']");
    apply(&[]).mentions("Sorrel-19").hides("Quince");
}

#[test]
fn a_blacklisted_function_is_refused() {
    let project = Project::local();
    project.write(
        "master",
        "publisher_acl_blacklist:\n  modules: ['cmd.*', test.echo]\n",
    );
    for job in [["cmd.run", "true"], ["-r", "true"], ["test.echo", "x"]] {
        project
            .run(&["local", job[0], job[1]])
            .exits(1)
            .mentions("is blacklisted");
    }
    assert_eq!(project.run(&["local", "test.ping"]).exits(0).stderr, "");
}

#[test]
fn init_starts_a_project_that_applies_and_overwrites_nothing() {
    let project = Project::under(Vec::new());
    let run = project.try_sh(
        "salina init new; cd new; salina check --strict; salina local state.apply test=True",
    );
    run.exits(0).mentions("salina-hello.txt");
    project
        .run(&["init", "new"])
        .exits(1)
        .mentions("it already has roster");
    project
        .run(&["completions", "bash"])
        .exits(0)
        .mentions("--verify-login");
    project.run(&["man"]).exits(0).mentions(".TH salina 1");
}

#[test]
fn a_redirected_log_is_neither_emptied_nor_written_over() {
    let project = Project::local();
    project.sh("echo before >log
        salina local test.ping --events /dev/stdout --report markdown=/dev/fd/3 >>log 3>>log
        { echo before; salina local test.ping --events /dev/stdout --out-file /dev/stderr; echo after; } >plain 2>&1");
    for (name, last) in [("log", "## salina"), ("plain", "}\nafter\n")] {
        let log = project.read(name);
        assert!(log.starts_with("before\n{\"event\": \"start\""), "{log}");
        assert!(
            log.contains("local:\n    True\n") && log.contains(last),
            "{log}"
        );
    }
    project.sh("echo before >own; salina local test.ping --events /dev/fd/3 3>>own");
    assert!(project.read("own").starts_with("before\n{"));
}

#[test]
fn reports_count_a_pending_state_as_a_change() {
    let project = Project::local();
    project.write(
        "states/app.sls",
        "salina-test-nobody: user.present\nidle: test.nop\n",
    );
    let reports = [
        "--report=markdown=/dev/stdout",
        "--report=junit=/dev/stdout",
    ];
    project
        .run(&[&["local", "state.apply", "app", "test=True"][..], &reports].concat())
        .exits(0)
        .mentions("| local | would change | 2 | 1 | 0 |")
        .mentions("<property name=\"changed\" value=\"1\"/>");
}

#[test]
fn a_health_check_after_a_raw_command_cannot_hang() {
    let check = "--health-check=exec sleep 600";
    let run = Project::local().run(&["local", "-r", "true", check, "--health-timeout=1"]);
    run.exits(20)
        .mentions("the health check failed")
        .mentions("timed out");
}
