//! The steps of docs/getting-started.md.

use crate::lab::{self, Host};
use crate::project::recipe;
use crate::terminal::converse;

#[test]
#[ignore = "needs root: run tests/run"]
fn a_project_a_host_a_secret_and_a_check() {
    let step = |heading| recipe("getting-started.md", heading);
    let (host, project) = (Host::start("plain"), lab::project());
    project.sh(&format!(
        "rmdir states pillar; {}mv ./* ..",
        step("A project")
    ));
    project.sh(&format!(
        "install -D -m 600 {} home/.ssh/id_ed25519",
        lab::key().display()
    ));
    let entry = step("The first host").replace("192.0.2.11", &host.address);
    project.write("roster", &(project.read("roster") + &entry));
    converse(&project, &["web1", "test.ping"], &[("SHA256:", "y")]).exits(0);
    converse(
        &project,
        &["web1", "state.apply", "--confirm"],
        &[("Apply this to 1 host?", "y")],
    )
    .exits(0);
    assert_eq!(
        host.sh("cat /home/deploy/salina-hello.txt"),
        "Hello, web1.\n"
    );

    project.sh("gpg --batch --passphrase '' --quick-generate-key ops@example.org future-default");
    let applied = project.try_sh(&step("The first secret"));
    let checked = project.try_sh(&step("The first CI job"));
    project.sh("gpgconf --kill all");
    applied
        .exits(0)
        .mentions("+**********, web1.")
        .hides("sesame");
    checked.exits(0);
    assert_eq!(
        host.sh("cat /home/deploy/salina-hello.txt"),
        "open sesame, web1.\n"
    );
}
