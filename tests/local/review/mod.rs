//! `salina diff` and the explanations, with no host running and no key.

mod explain;
mod revisions;
mod secrets;
mod states;

use crate::project::Project;

const ROSTER: &str = "web1: {host: 127.0.0.1, port: 1}\nweb2: {host: 127.0.0.1, port: 1}\n\
                      lb1: {host: 127.0.0.1, port: 1}\n";
const GIT: &str =
    "git -c user.name=ops -c user.email=ops@example.org -c protocol.file.allow=always";

/// A repository with no commit yet, in which the web hosts get `app`.
fn project() -> Project {
    let project = Project::under(Vec::new());
    project
        .write("roster", ROSTER)
        .write(".gitignore", "/home\n")
        .write("states/top.sls", "base:\n  'web*': [app]\n")
        .write("states/app.sls", "app: test.nop\n")
        .sh("git init -q");
    project
}

fn commit(project: &Project) {
    project.sh(&format!("git add -A; {GIT} commit -qm change"));
}

/// Nothing decrypts it, so a test that passes has used no key.
fn message(ciphertext: &str) -> String {
    format!("|\n    -----BEGIN PGP MESSAGE-----\n    {ciphertext}\n    -----END PGP MESSAGE-----\n")
}
