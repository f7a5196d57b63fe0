//! The tree is code. All that a host says is data, and all that is in doubt stops the host.

mod arguments;
mod host_text;
mod liar;
mod pillar;
mod templates;

use crate::project::{Project, Run};

const SECRET: &str = "Quince-4471";

/// A local project with a secret in its pillar, its settings and its tree.
fn project() -> Project {
    let project = Project::local();
    project
        .write("master", &format!("vault: {{auth: {{token: {SECRET}}}}}\n"))
        .write("pillar/top.sls", "base: {'*': [app]}\n")
        .write("pillar/app.sls", &format!("unused: {SECRET}\n"))
        .write("states/other/db.key", SECRET);
    project
}

/// Runs with `claim` as the host's grain `shell`, which it takes from the environment.
fn run_claiming(project: &Project, claim: &str, arguments: &[&str]) -> Run {
    let mut command = project.command(&[&["--out=json", "--static", "local"], arguments].concat());
    command.env("SHELL", claim).output().unwrap().into()
}

fn apply(project: &Project, states: &str) -> Run {
    project.write("states/app.sls", states);
    project.run_json(&["local", "state.apply", "app"])
}
