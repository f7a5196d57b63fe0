//! Crontabs, through a `crontab` program that keeps its table in the project.

use crate::project::{Project, Run};

const MARKER: &str = "# Lines below here are managed by Salt, do not edit\n";

fn with_crontab(table: &str) -> Project {
    let project = Project::local();
    project.write("table", &format!("{MARKER}{table}"));
    let program = "#!/bin/sh\ncase $* in *-l) cat @DIR@/table;; *) cat >@DIR@/table;; esac\n";
    project
        .write("bin/crontab", program)
        .sh("chmod +x bin/crontab");
    project
}

fn apply(project: &Project, states: &str) -> Run {
    project.write("states/main.sls", states);
    project.try_sh("PATH=$PWD/bin:$PATH salina local state.apply main")
}

#[test]
fn no_job_moves_past_a_variable() {
    let project = with_crontab(
        "MAILTO=ops\n1 * * * * first\n@daily second\n# too noisy\nMAILTO = \"\"\n3 * * * * third\n",
    );
    let states = "first: {cron.present: [minute: 9, identifier: null]}
fourth: {cron.present: [minute: 4, identifier: null]}
MAILTO: {cron.env_present: [value: team]}";
    apply(&project, states).exits(0);
    let expected = "MAILTO=team\n9 * * * * first\n@daily second\n# too noisy\nMAILTO = \"\"\n\
                    3 * * * * third\n4 * * * * fourth\n";
    assert_eq!(project.read("table"), format!("{MARKER}{expected}"));
}

#[test]
fn a_missing_value_neither_empties_a_crontab_nor_widens_a_job() {
    let project = with_crontab("1 * * * * first\n");
    let before = project.read("table");
    project
        .write("states/empty", "")
        .write("states/header", "# managed\nMAILTO=ops\n");
    for (states, words) in [
        ("salt://empty: cron.file", "has no job"),
        ("salt://header: cron.file", "has no job"),
        ("job: {cron.present: [user: null]}", "`user` is None"),
        ("job: {cron.present: [special: '']}", "every minute"),
        ("job: {cron.present: [minute: null]}", "`minute` must be"),
    ] {
        apply(&project, states).exits(20).mentions(words);
        assert_eq!(project.read("table"), before);
    }
    apply(&project, "salt://empty: {cron.file: [allow_empty: true]}").exits(0);
    assert_eq!(project.read("table"), "");
}
