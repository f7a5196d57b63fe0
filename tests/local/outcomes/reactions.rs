//! Reactions that are cut off, held up or left over from an earlier run.

use super::{apply, runs, with_states};
use crate::project::Project;

const CONFIG: &str = "config: {file.managed: [name: @DIR@/config, contents: new]}\n";
const NOTE: &str = "echo x >> @DIR@/ran";
/// Ends the runner, as the kernel does when memory runs out.
const DIE: &str = "kill -KILL $PPID";

fn reacting(command: &str) -> [String; 5] {
    let call = format!("cmd.run: ['{command}']");
    [
        format!("cmd.run: [name: '{command}', onchanges: [config]"),
        format!("cmd.wait: [name: '{command}', watch: [config]"),
        format!("cmd.wait: [name: '{command}', listen: [config]"),
        format!("module.run: [{call}, onchanges_any: [config]"),
        format!("module.wait: [{call}, listen: [config]"),
    ]
    .map(|start| format!("react: {{{start}]}}\n"))
}

fn markers(project: &Project) -> String {
    project.sh("ls home/journal/journal-v1 | grep -v ^run- || true")
}

#[test]
fn a_reaction_that_never_started_is_made_up_once() {
    let gate = "gate: {file.exists: [name: @DIR@/gate, failhard: true]}\n";
    for reaction in reacting(NOTE) {
        let project = with_states(&format!("{CONFIG}{gate}{reaction}"));
        apply(&project, &[]).exits(20);
        project.write("gate", "");
        apply(&project, &["test=True"])
            .exits(0)
            .mentions("earlier run");
        assert_eq!(runs(&project), 0, "{reaction}");
        apply(&project, &[]).exits(0).mentions("earlier run");
        apply(&project, &[]).exits(0).hides("earlier run");
        assert_eq!((runs(&project), &*markers(&project)), (1, ""), "{reaction}");
    }
}

#[test]
fn a_reaction_that_is_cut_off_fails_its_run_and_the_next_and_is_not_replayed() {
    for reaction in reacting(&format!("{NOTE}; {DIE}")) {
        let project = with_states(&format!("{CONFIG}{reaction}"));
        apply(&project, &[])
            .exits(20)
            .mentions("outcome is unknown");
        apply(&project, &["test=True"])
            .exits(20)
            .mentions("may have started");
        apply(&project, &[]).exits(20).mentions("may have started");
        apply(&project, &[]).exits(0).hides("earlier run");
        assert_eq!(runs(&project), 1, "{reaction}");
    }
}

#[test]
fn a_listener_whose_preview_is_cut_off_is_no_success() {
    let listener = format!(
        "react: {{cmd.wait: [name: 'true', stateful: [test_name: '{DIE}'], listen: [config]]}}"
    );
    let project = with_states(&format!("{CONFIG}{listener}"));
    apply(&project, &["test=True"]).exits(20);
}

#[test]
fn a_listener_with_nothing_to_do_is_not_missed() {
    let [.., listener] = reacting(NOTE);
    let project = with_states(&format!("config: test.nop\n{listener}"));
    apply(&project, &[]).exits(0).hides("listener_");
}

#[test]
fn a_marker_of_the_first_release_counts_as_a_command_that_may_have_started() {
    let [_, watcher, ..] = reacting(NOTE);
    let gate = "gate: {file.exists: [name: @DIR@/gate, failhard: true]}\n";
    let project = with_states(&format!("{CONFIG}{gate}{watcher}"));
    apply(&project, &[]).exits(20);
    project.sh(
        "touch gate; cd home/journal/journal-v1; for m in due-*; do mv $m owed-${m#due-}; done",
    );
    apply(&project, &[]).exits(20).mentions("may have started");
    assert_eq!(runs(&project), 0);
}

#[test]
fn a_command_that_failed_is_not_replayed_and_what_it_held_up_is_not_let_through() {
    let project = with_states(&format!(
        "{CONFIG}check: {{cmd.run: [name: '{NOTE}; false', onchanges: [config]]}}
deploy: {{cmd.run: [name: touch @DIR@/deployed, onchanges: [config], require: [check]]}}
"
    ));
    apply(&project, &[]).exits(20);
    let second = apply(&project, &[]);
    assert_eq!(second.exits(20).state("local", "check")["result"], true);
    second
        .mentions("It is not replayed")
        .mentions("Neither is replayed");
    apply(&project, &[]).exits(0);
    assert_eq!(runs(&project), 1);
    assert!(!project.path("deployed").exists());
}

#[test]
fn a_command_that_could_not_start_is_made_up() {
    let project = with_states(&format!(
        "{CONFIG}react: {{cmd.run: [name: '{NOTE}', cwd: @DIR@/folder, onchanges: [config]]}}"
    ));
    apply(&project, &[]).exits(20);
    project.write("folder/file", "");
    apply(&project, &[]).exits(0);
    assert_eq!(runs(&project), 1);
}

#[test]
fn nothing_is_owed_for_a_state_that_failed_or_while_it_fails() {
    let [reaction, ..] = reacting(NOTE);
    let gate = "gate: {file.exists: [name: @DIR@/gate, failhard: true]}\n";
    let failing = "config: {cmd.run: [name: 'false', creates: @DIR@/gate]}\n";
    let project = with_states(&format!("{failing}{gate}{reaction}"));
    apply(&project, &[]).exits(20);
    assert_eq!(markers(&project), "");

    project.write("states/app.sls", &format!("{CONFIG}{gate}{reaction}"));
    apply(&project, &[]).exits(20);
    project.write(
        "states/app.sls",
        &format!("config: test.fail_without_changes\n{reaction}"),
    );
    apply(&project, &[]).exits(20);
    assert_eq!(runs(&project), 0);
    project.write("states/app.sls", &format!("{CONFIG}{reaction}"));
    apply(&project, &[]).exits(0);
    assert_eq!(runs(&project), 1);
}

#[test]
fn a_change_whose_reaction_cannot_be_marked_is_not_made() {
    let [reaction, ..] = reacting(NOTE);
    let spoil = "spoil: {cmd.run: [name: rm -r @DIR@/home/journal/journal-v1]}\n";
    let project = with_states(&format!("{spoil}{CONFIG}{reaction}"));
    apply(&project, &[]).exits(20).mentions("could get lost");
    assert!(!project.path("config").exists());
}

#[test]
fn a_preview_shows_the_reaction_to_a_change_that_it_cannot_spell_out() {
    let silent = "config: {module.run: [test.echo: [hello]]}\n";
    for reaction in reacting(NOTE) {
        let preview = apply(&with_states(&format!("{silent}{reaction}")), &["test=True"]);
        let states = preview.exits(0).host("local");
        let states = states.as_object().unwrap().values();
        assert_eq!(
            states.filter(|s| s["result"].is_null()).count(),
            2,
            "{reaction}"
        );
    }
}

#[test]
fn a_reference_that_misses_its_state_stops_the_host() {
    for wiring in [
        "listen: [file: nowhere]",
        "listen: [confg]",
        "listen_in: [service: nowhere]",
        "watch_in: [confg]",
        "use: [confg]",
    ] {
        let project = with_states(&format!("{CONFIG}other: {{cmd.wait: [{wiring}]}}"));
        apply(&project, &[]).exits(20).mentions("matches no state");
        assert!(!project.path("config").exists(), "{wiring}");
    }
    let elsewhere = format!("{CONFIG}other: {{cmd.wait: [require_in: [in-another-run]]}}");
    apply(&with_states(&elsewhere), &[]).exits(0);
}

#[test]
fn a_pillar_that_cannot_be_reloaded_stops_the_run() {
    let project =
        with_states("@DIR@/flag: {file.touch: [reload_pillar: true]}\n@DIR@/after: file.touch\n");
    project.write("pillar/top.sls", "base: {'*': [data]}");
    project.write(
        "pillar/data.sls",
        "a: {{ nonsense if salt['file.file_exists']('@DIR@/flag') else 1 }}",
    );
    apply(&project, &[])
        .exits(20)
        .mentions("cannot reload the pillar");
    assert!(!project.path("after").exists());
}
