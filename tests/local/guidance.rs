//! Help, errors and tables say what the user needs next.

use crate::project::{Project, eventually};

#[test]
fn a_flag_for_a_preview_points_to_test() {
    let project = Project::locals(&["web1"]);
    for flag in ["--test", "--dry-run", "--check", "--test=True"] {
        project
            .run(&["web1", "state.apply", flag])
            .exits(64)
            .mentions("add `test=True`");
    }
    project
        .run(&["web1", "state.apply", "--tint"])
        .exits(64)
        .hides("test=True");
}

#[test]
fn each_command_has_its_own_help() {
    let project = Project::locals(&["web1"]);
    for command in [
        "check",
        "run",
        "keys",
        "schedule",
        "init",
        "completions",
        "man",
    ] {
        project
            .run(&[command, "--help"])
            .exits(0)
            .mentions(&format!("salina {command}"))
            .hides("TARGET -r COMMAND");
    }
    project
        .run(&["-h", "check"])
        .mentions("--strict")
        .hides("--canary");
    project
        .run(&["run", "jobs.list_jobs", "--help"])
        .mentions("search_target");
    project
        .run(&["web1", "state.apply", "--help"])
        .mentions("failhard");
    project.run(&["--help"]).mentions("TARGET -r COMMAND");
}

#[test]
fn tables_and_summaries_take_a_line_for_each_thing() {
    let project = Project::locals(&["web1", "web2"]);
    let grains = project.run(&["*", "grains.item", "id", "kernel", "--out=table"]);
    assert_eq!(
        grains
            .stdout
            .lines()
            .filter(|line| line.contains("Linux"))
            .count(),
        2
    );
    assert_eq!(
        grains
            .stdout
            .lines()
            .filter(|line| line.contains("web1"))
            .count(),
        1
    );

    let changes = "text={curl: {old: '', new: '8.1'}, vim: {old: '9.0', new: '9.1'}}";
    project
        .run(&["*", "test.echo", changes, "--out=summary"])
        .mentions("    curl: (none) -> 8.1\n    vim: 9.0 -> 9.1\n");

    project.run(&["web1", "test.echo", "text=hi", "--jid=20300101000000000001"]);
    let program = env!("CARGO_BIN_EXE_salina");
    let narrow = format!(
        "script -qec \"stty cols 80 rows 24; '{program}' run jobs.list_jobs --out=table\" /dev/null"
    );
    let jobs = project.sh(&narrow);
    assert!(
        jobs.contains("20300101000000000001") && jobs.contains("text=hi"),
        "{jobs}"
    );
    assert!(
        jobs.lines()
            .all(|line| line.trim_end().chars().count() <= 80),
        "{jobs}"
    );
}

#[test]
fn drift_that_fails_the_job_fails_its_junit_case() {
    let project = Project::locals(&["web1"]);
    project.write("states/app.sls", "@DIR@/made: file.touch\ncalm: test.nop");
    let preview = [
        "web1",
        "state.apply",
        "app",
        "test=True",
        "--report=junit=out.xml",
    ];
    project.run(&preview).exits(0);
    assert!(!project.read("out.xml").contains("<failure"));
    project
        .run(&[&preview[..], &["--detailed-exit-code"]].concat())
        .exits(2);
    assert_eq!(project.read("out.xml").matches("<failure").count(), 1);
}

#[test]
fn a_pillar_error_gives_its_kind_and_line_and_none_of_its_text() {
    let project = Project::locals(&["web1"]);
    project.write("pillar/top.sls", "base: {'*': [db]}");
    for (text, kind) in [
        ("{{ walrus }}", "undefined variable"),
        ("{{ grains.walrus }}", "undefined key"),
        ("{% walrus %}", "Jinja syntax error"),
    ] {
        project.write("pillar/db.sls", &format!("user: ann\npassword: x{text}\n"));
        project
            .run(&["web1", "pillar.items"])
            .exits(20)
            .mentions("db.sls, line 2")
            .mentions(kind)
            .hides("walrus");
    }
}

#[test]
fn a_held_host_names_the_state_and_its_processes() {
    let project = Project::locals(&["web1"]);
    let wait = "echo $$ >@DIR@/pid; while [ -e @DIR@/pid ]; do sleep 0.1; done";
    project.write(
        "states/slow.sls",
        &format!("first: test.nop\nmigrate: {{cmd.run: [name: '{wait}']}}"),
    );
    project.write("states/other.sls", "calm: test.nop");
    let holder = project.start_json(&["web1", "state.apply", "slow"]);
    eventually("the command runs", || {
        project.try_sh("test -s pid").code == Some(0)
    });
    let process = format!("process {} (", project.sh("cat pid"));
    project
        .run(&["web1", "state.apply", "slow"])
        .exits(20)
        .mentions("cmd.run `migrate`")
        .mentions(&process)
        .hides("`first`");
    project
        .run(&["web1", "state.apply", "other"])
        .exits(20)
        .mentions("a cmd.run in the SLS slow");
    project.sh("rm pid");
    assert!(holder.wait_with_output().unwrap().status.success());
}

#[test]
fn output_that_is_too_long_fails_the_function_that_returns_it() {
    let project = Project::locals(&["web1"]);
    let flood = "head -c 26000000 /dev/zero";
    project
        .run(&["web1", "cmd.run", flood])
        .exits(20)
        .mentions("exit code 0, but the output is over 24 MiB");
    project.run(&["web1", "cmd.retcode", flood]).exits(0);
}

#[test]
fn salts_settings_take_effect_or_are_named() {
    let project = Project::locals(&["web1"]);
    let role = ["web1", "grains.get", "role"];
    project.write("master", "ssh_grains: {role: web}\nstate_aggregate: true");
    assert_eq!(
        project
            .run_json(&role)
            .mentions("state_aggregate")
            .host("web1"),
        "web"
    );
    for setting in [
        "ssh_max_procs: 0",
        "disabled_requisites: [watch]",
        "known_host_file: x",
    ] {
        project
            .write("master", setting)
            .run(&role)
            .exits(1)
            .mentions("master, line 1");
    }
}

#[test]
fn an_inventory_is_read_in_the_format_that_it_is_written_in() {
    let project = Project::locals(&["web1"]);
    let list = ["--roster=ansible", "--hosts"];
    for text in [
        "all:\n  hosts:\n   web1:\n  \tx: 1",
        "```\nall:\n  hosts: web1\n```",
        "- all:\n  hosts:",
    ] {
        project
            .write("roster", text)
            .run(&list)
            .exits(1)
            .hides("name=value");
    }
    project.write(
        "roster",
        "web1\n[all:vars]\nansible_connection=local\nworkers=2 # a few\n",
    );
    let workers = project.run_json(&["--roster=ansible", "web1", "config.get", "workers"]);
    assert_eq!(workers.host("web1"), 2);
}
