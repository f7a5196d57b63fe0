//! A job runs on the hosts that were meant, and under its guards.

mod choosing;
mod mine;
mod previews;
mod reruns;

use crate::project::{Project, Run};

const CLOSED: &str = "closed: {host: 127.0.0.1, port: 1}\n";

/// Hosts whose state `app` adds their ID to the file `ran`, and fails while `broken-ID` exists.
fn fleet(ids: &[&str]) -> Project {
    let project = Project::locals(ids);
    project.write("states/top.sls", "base: {'*': [app]}").write(
        "states/app.sls",
        "echo {{ grains.id }} >>@DIR@/ran; test ! -e @DIR@/broken-{{ grains.id }}: cmd.run",
    );
    project
}

/// The hosts that have run `app` since this was last asked.
fn ran(project: &Project) -> String {
    project.sh("touch ran; sort ran | xargs; rm ran")
}

/// salina with these words, as a shell splits them.
fn salina(project: &Project, words: &str) -> Run {
    project.try_sh(&format!("salina {words}"))
}

fn add_to_roster(project: &Project, entry: &str) {
    project.write("roster", &(project.read("roster") + entry));
}
