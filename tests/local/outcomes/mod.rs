//! A preview tells all, and only what was seen counts as success.

mod arguments;
mod confirmation;
mod empties;
mod guards;
mod reactions;

use crate::project::{Project, Run};

fn apply(project: &Project, more: &[&str]) -> Run {
    project.run_json(&[&["local", "state.apply", "app"], more].concat())
}

fn with_states(states: &str) -> Project {
    let project = Project::local();
    project.write("states/app.sls", states);
    project
}

/// How often a command has added its line to the file `ran`.
fn runs(project: &Project) -> usize {
    let text = std::fs::read_to_string(project.path("ran"));
    text.unwrap_or_default().lines().count()
}
