//! `salina check` and `pillar.who_can_read`, with no host running.

use crate::project::{Project, recipe};

fn project() -> Project {
    let project = Project::under(Vec::new());
    project.write(
        "roster",
        "web1: {host: 127.0.0.1, port: 1, grains: {role: web}}\ndb1: {host: 127.0.0.1, port: 1}\n",
    );
    project
        .write("states/top.sls", "base:\n  '*': [app]\n")
        .write("states/app.sls", "app: test.nop\n");
    project
        .write("pillar/top.sls", "base:\n  'db*': [db]\n")
        .write("pillar/db.sls", "db: {password: Tamarind-55}\n");
    project
}

#[test]
fn a_sound_tree_passes_the_documented_checks() {
    let project = project();
    project.write("ci-grains.yaml", "os_family: Debian\n");
    let output = project.sh(&recipe("ci.md", "Check every change"));
    assert!(
        output.contains("hosts: 2, states: 2, errors: 0, warnings: 0, not checked: 0"),
        "{output}"
    );
}

#[test]
fn each_trap_is_found() {
    let key = format!(
        "-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n",
        "b3Bl".repeat(16)
    );
    for (file, text, place, words) in [
        (
            "states/top.sls",
            "base:\n  '*': [app]\n  'os_family:Debian': [app]\n",
            "top.sls, line 3",
            "match: grain",
        ),
        (
            "states/top.sls",
            "base:\n  '*': [app]\n  'wbe*': [app]\n",
            "top.sls, line 3",
            "matches no host",
        ),
        (
            "pillar/top.sls",
            "base:\n  'G@role:web': [db]\n",
            "top.sls, line 2",
            "can claim for itself",
        ),
        ("states/files/id", &key, "files/id, line 1", "private key"),
        (
            "states/app.sls",
            "\n/x: {file.managed: [ower: root]}",
            "app.sls, line 2",
            "no argument `ower`",
        ),
    ] {
        let project = project();
        project
            .write(file, text)
            .run(&["check"])
            .exits(0)
            .mentions(place)
            .mentions(words);
        project.run(&["check", "--strict"]).exits(20);
    }
}

#[test]
fn every_error_comes_in_one_report() {
    let project = project();
    project.write("states/top.sls", "base: {'*': [app, broken, absent]}");
    project
        .write("states/broken.sls", "\n{{ nothing }}")
        .write("states/page", "\n\n{{ pillar.db.pasword }}");
    let states = "a: zfs.filesystem_present\nb: lvm.pv_present\n/c: {file.managed: [source: 'salt://gone']}\n\
                  /d: {file.managed: [source: 'salt://page', template: jinja]}\n/e: {file.managed: [mode: rwx]}\n";
    let run = project
        .write("states/app.sls", states)
        .run(&["check", "--report=junit=report.xml"]);
    for words in [
        "broken.sls, line 2",
        "'absent'",
        "zfs.filesystem_present",
        "`lvm.pv_present`, which Salt has",
        "no salt://gone",
        "page, line 3",
        "`/e`: `mode`",
    ] {
        run.exits(20).mentions(words).hides("Tamarind");
    }
    assert!(project.read("report.xml").contains("failures=\"2\""));
}

#[test]
fn what_needs_the_host_is_said_and_never_run() {
    let project = project();
    project.write("states/top.sls", "base: {'*': [app, family]}");
    project.write(
        "states/app.sls",
        "a: {test.nop: [x: {{ salt['cmd.run']('touch @DIR@/ran') }}]}",
    );
    project.write(
        "states/family.sls",
        "{{ {'Debian': 'b'}[grains.os_family] }}: test.nop",
    );
    let run = project.run(&["check", "--strict"]);
    run.exits(0)
        .mentions("cmd.run: this call needs the host")
        .mentions("not checked: 2");
    assert!(!project.path("ran").exists());

    project.write("grains.yaml", "os_family: Debian\ndb1: {os_family: Arch}");
    project
        .run(&["check", "--grains=grains.yaml"])
        .exits(20)
        .mentions("family.sls, line 1")
        .mentions("\n  on db1\n");
}

#[test]
fn who_can_read_lists_hosts_and_no_value() {
    let project = project();
    let ask = || project.run(&["run", "pillar.who_can_read", "db:password", "expect=db*"]);
    assert_eq!(ask().exits(0).stdout, "- db1\n");
    project.write("pillar/top.sls", "base: {'*': [db]}");
    ask()
        .exits(1)
        .mentions("- web1")
        .mentions("hosts outside `db*`")
        .hides("Tamarind");
    project.write("pillar/top.sls", "base: {'G@os:Debian': [db]}");
    ask().exits(1).mentions("cannot tell whether web1");
}
