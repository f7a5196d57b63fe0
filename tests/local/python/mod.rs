//! Python plug-ins, with this machine as the host. `tests/cases/python` has them on real hosts.

mod bad_days;
mod check;
mod controller;
mod modules;
mod salt;
mod states;
mod trust;

use serde_json::Value;

use crate::project::{Project, Run};

/// A project with these files, and the pillar `site.sls` for every host.
fn tree(files: &[(&str, &str)]) -> Project {
    let project = Project::local();
    project.write("pillar/top.sls", "base: {'*': [site]}\n");
    project.write("pillar/site.sls", "site: {name: north, ports: {80: web}}\n");
    for (name, text) in files {
        project.write(name, text);
    }
    project
}

fn apply(project: &Project, sls: &str) -> Run {
    project.run_json(&["local", "state.apply", sls])
}

#[track_caller]
fn answer(project: &Project, words: &[&str]) -> Value {
    project
        .run_json(&[&["local"], words].concat())
        .exits(0)
        .host("local")
}

/// What a file's template renders to.
#[track_caller]
fn rendered(project: &Project, template: &str) -> String {
    project.write("states/shown.j2", template).write(
        "states/shown.sls",
        "'@DIR@/shown': {file.managed: [source: salt://shown.j2, template: jinja]}",
    );
    apply(project, "shown").exits(0);
    project.read("shown").trim().into()
}
