//! `--confirm` applies only what it showed.

use super::{runs, with_states};
use crate::project::{Project, Run};
use crate::terminal::converse_after;

const CHANGED: &str = "its preview has changed";

/// Says yes, after `script` has run in the project's folder.
fn confirm(project: &Project, script: &str) -> Run {
    let arguments = ["local", "state.apply", "app", "--confirm"];
    let meanwhile = || drop(project.sh(script));
    converse_after(project, &arguments, &[("Apply this", "y")], &meanwhile)
}

#[test]
fn a_late_template_is_held_to_what_was_shown() {
    let project =
        with_states("@DIR@/out: {file.managed: [source: 'salt://late', template: jinja]}");
    project.write("states/late", "{{ salt['file.read']('@DIR@/input') }}");
    project.write("input", "shown\n").write("out", "old\n");
    confirm(&project, "echo other >input")
        .exits(20)
        .mentions(CHANGED);
    confirm(&project, "echo edited >out")
        .exits(20)
        .mentions(CHANGED);
    assert_eq!(project.read("out"), "edited\n");
    confirm(&project, "true").exits(0);
    assert_eq!(project.read("out"), "other\n");

    project.write("states/late", "{{ salt['cmd.run']('date +%N') }}");
    confirm(&project, "true")
        .exits(0)
        .mentions("decided at apply time");
}

#[test]
fn a_call_whose_slot_has_changed_is_not_made() {
    let project = with_states(
        "x: {module.run: [file.remove: ['__slot__:salt:cmd.run(\"cat @DIR@/which\")'], no_log: true]}",
    );
    project
        .write("which", "@DIR@/shown")
        .write("other", "precious");
    confirm(&project, "echo $PWD/other >which")
        .exits(20)
        .mentions(CHANGED);
    assert_eq!(project.read("other"), "precious");
}

#[test]
fn guarded_states_are_listed_and_held_to_their_answer() {
    let project = with_states(
        "@DIR@/made: file.touch\nguarded: {cmd.run: [name: echo x >> @DIR@/ran, onlyif: test -e @DIR@/flag]}",
    );
    confirm(&project, "touch flag")
        .exits(20)
        .mentions("guarded")
        .mentions("decided at apply time")
        .mentions(CHANGED);
    assert_eq!(runs(&project), 0);
}

#[test]
fn a_command_that_previews_itself_can_be_confirmed() {
    let project = with_states(
        "x: {cmd.run: [name: echo x >> @DIR@/ran, stateful: [test_name: echo changed=yes]]}",
    );
    confirm(&project, "true").exits(0);
    assert_eq!(runs(&project), 1);
}
