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
fn each_broken_state_is_an_error() {
    let mine = "{% for id in salt['mine.get']('*', 'test.ping') %}{% endfor %}\n";
    let template =
        |name| format!("/x: {{file.managed: [source: 'salt://{name}', template: jinja]}}");
    for (state, words) in [
        ("salt://gone a b: cmd.script", "has no salt://gone"),
        (
            "x: {cmd.script: [source: 'salt://gone']}",
            "has no salt://gone",
        ),
        ("salt://gone: cron.file", "has no salt://gone"),
        (
            "/x: {file.append: [sources: ['salt://sound', 'salt://gone']]}",
            "has no salt://gone",
        ),
        (
            "x: {pkg.installed: [sources: [x: 'salt://gone']]}",
            "has no salt://gone",
        ),
        (
            "deb x: {pkgrepo.managed: [key_url: 'salt://gone']}",
            "has no salt://gone",
        ),
        (
            "x: {pip.installed: [requirements: 'salt://gone']}",
            "has no salt://gone",
        ),
        (
            "/x: {file.managed: [source: 'salt://sound', source_hash: 'salt://gone']}",
            "salt://gone",
        ),
        (
            "/x: {file.managed: [source: 'salt://folder']}",
            "has no salt://folder",
        ),
        (
            "/x: {file.recurse: [source: 'salt://']}",
            "has no folder salt://",
        ),
        (
            "x: {module.run: [cp.get_file: ['salt://gone', /x]]}",
            "has no salt://gone",
        ),
        (
            "x: {module.run: [file.touch: [nmae: /x]]}",
            "no argument `nmae`",
        ),
        (
            "x: {test.nop: [onlyif: [fun: file.file_exists]]}",
            "`path` is missing",
        ),
        (
            "/x: {file.managed: [source: 'salt://gone', user: '__slot__:salt:test.echo(a)']}",
            "salt://gone",
        ),
        ("x: file.managed", "not an absolute path"),
        (
            "/x: {file.managed: [source: 'salt://sound', contents: a]}",
            "in combination",
        ),
        (
            "/x: {file.managed: [source: 'https://example.org/x']}",
            "source_hash",
        ),
        (
            "/x: {file.recurse: [source: /srv]}",
            "must be a salt:// URI",
        ),
        (
            "/x: {file.replace: [pattern: '(', repl: a]}",
            "regular expression",
        ),
        (
            "/x: {file.line: [mode: enusre, content: a]}",
            "Unknown mode",
        ),
        ("/x: file.append", "No text found"),
        ("/x: file.serialize", "Neither 'dataset'"),
        ("/: file.absent", "Refusing"),
        (
            "/x: {archive.extracted: [source: /a.tar, clean: 1, clean_parent: 1]}",
            "Only one",
        ),
        ("x: {cron.present: [minute: 'a b']}", "minute"),
        ("x: {git.latest: [target: here]}", "not an absolute path"),
        ("x: {cmd.run: [unless: '']}", "guards nothing"),
        (&template("accumulator"), "`accumulator` is not defined"),
        (&template("excuse"), "needs the host"),
        (
            &format!("{mine}/x: {{file.managed: [source: 'salt://gone']}}"),
            "has no salt://gone",
        ),
        (
            &format!("{mine}{{{{ nobody }}}}"),
            "`nobody` is not defined",
        ),
        (
            &format!("{mine}{{{{ pillar.nothing }}}}"),
            "has no key `nothing`",
        ),
    ] {
        project()
            .write("states/sound", "")
            .write("states/folder/a", "")
            .write("states/accumulator", "{{ accumulator.lines }}")
            .write("states/excuse", "{{ raise('it needs the host') }}")
            .write("states/app.sls", state)
            .run(&["check"])
            .exits(20)
            .mentions(words);
    }
}

#[test]
fn what_the_mine_or_an_accumulator_would_give_is_no_error() {
    let states = "/a: {file.managed: [source: 'salt://peers', template: jinja]}\n\
                  /b: {file.managed: [source: 'salt://lines', template: jinja]}\n\
                  lines: {file.accumulated: [filename: /b, text: a, require_in: [/b]]}\n";
    project()
        .write(
            "states/peers",
            "{{ salt['mine.get']('db*', 'test.ping')['db1'] }}",
        )
        .write("states/lines", "{{ accumulator.lines[0] }}")
        .write("states/app.sls", states)
        .run(&["check", "--strict"])
        .exits(0)
        .mentions("errors: 0, warnings: 0, not checked: 2");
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
