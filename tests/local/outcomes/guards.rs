//! Guards and other limits that come out empty, mistyped or undecided.

use super::{apply, runs, with_states};

/// The exit code, and whether the command ran.
fn guarded_by(arguments: &str) -> (Option<i32>, bool) {
    let states = format!("x: {{cmd.run: [name: echo x >> @DIR@/ran, {arguments}]}}");
    let project = with_states(&states);
    (apply(&project, &[]).code, runs(&project) > 0)
}

#[test]
fn a_limit_that_is_empty_or_undecided_fails_its_state() {
    for arguments in [
        "onlyif: ''",
        "onlyif: null",
        "onlyif: ['true', null]",
        "unless: None",
        "unless: ' '",
        "unless: 0",
        "creates: ''",
        "creates: null",
        "creates: []",
        "runas: ''",
        "cwd: null",
        "unless: sleep 60, timeout: 0.2",
        "unless: kill -KILL $$",
        "unless: 'true', cwd: /nowhere/at/all",
        "onlyif: 'true', shell: /nowhere/sh",
        "retry: {atempts: 1}",
    ] {
        assert_eq!(guarded_by(arguments), (Some(20), false), "{arguments}");
    }
}

#[test]
fn a_guard_means_what_it_says() {
    for (arguments, does_run) in [
        ("onlyif: False", false),
        ("unless: True", false),
        ("onlyif: True", true),
        ("unless: False", true),
        ("unless: [True, 'false']", true),
        ("onlyif: []", true),
        ("unless: no-such-program", true),
        ("onlyif: 'true', cwd: /nowhere/at/all", false),
        (
            "unless: 'true', cwd: /nowhere/at/all, creates: @DIR@",
            false,
        ),
    ] {
        assert_eq!(guarded_by(arguments), (Some(0), does_run), "{arguments}");
    }
}

#[test]
fn a_preview_leaves_open_a_guard_whose_folder_is_yet_to_be_made() {
    let project = with_states(
        "@DIR@/src: file.directory
build: {cmd.run: [name: echo x >> @DIR@/ran, cwd: @DIR@/src, unless: test -e built]}",
    );
    let preview = apply(&project, &["test=True"]);
    assert!(preview.exits(0).state("local", "build")["result"].is_null());
    apply(&project, &[]).exits(0);
    assert_eq!(runs(&project), 1);
}

#[test]
fn module_run_drops_no_near_miss() {
    let older = "name: cmd.run, cmd: echo x >> @DIR@/ran";
    let newer = "cmd.run: [echo x >> @DIR@/ran]";
    for (call, stray) in [
        (older, "cdw: /tmp"),
        (older, "unles: 'true'"),
        (older, "user: nobody"),
        (older, "kwargs: {only_on_mondays: true}"),
        (newer, "onlyf: 'false'"),
    ] {
        let project = with_states(&format!("x: {{module.run: [{call}, {stray}]}}"));
        apply(&project, &[]).exits(20);
        assert_eq!(runs(&project), 0, "{stray}");
    }
    for call in [older, newer] {
        let project = with_states(&format!("x: {{module.run: [{call}, colour: blue]}}"));
        apply(&project, &["test=True"])
            .exits(0)
            .mentions("no argument `colour`");
        apply(&project, &[]).exits(0);
        assert_eq!(runs(&project), 1);
    }
}
