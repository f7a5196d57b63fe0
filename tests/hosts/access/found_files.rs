//! The files that salina finds unasked: whose they are, and how they stand to /etc/salt.

use crate::project::{Project, Run};

const NO_WORKSPACE: &str = "unset GITHUB_WORKSPACE CI_PROJECT_DIR WORKSPACE SUDO_UID";

fn ping(project: &Project, variables: &str, flags: &str) -> Run {
    project.try_sh(&format!(
        "{NO_WORKSPACE}; {variables} salina {flags} local test.ping"
    ))
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_file_of_another_user_is_refused_until_it_is_named() {
    for (file, flags) in [
        ("roster", "--roster-file roster"),
        ("Saltfile", "--saltfile Saltfile"),
        ("master", "-c ."),
        ("master.d/a.conf", "-c ."),
        ("states", "-c ."),
    ] {
        let project = Project::local();
        project.sh(&format!(
            "mkdir master.d; touch {file}; chown nobody {file}"
        ));
        let run = ping(&project, "", "");
        run.exits(1)
            .mentions(&format!("cannot trust {file}"))
            .mentions(flags);
        ping(&project, "", flags).exits(0);
        ping(&project, "", "-c .").exits(0);
        ping(&project, "SUDO_UID=$(id -u nobody)", "").exits(0);
        ping(&project, "GITHUB_WORKSPACE=$PWD", "").exits(1);
    }
    let project = Project::local();
    project.sh("mv roster mine; ln -s mine roster; chown -h nobody roster");
    ping(&project, "", "")
        .exits(1)
        .mentions("belongs to nobody");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_checkout_that_ci_names_may_be_another_users() {
    let project = Project::local();
    project
        .sh("touch master Saltfile; chown -R 1001 .; chown -R 0 home; chmod -R a+w master roster");
    ping(&project, "", "").exits(1);
    ping(&project, "CI_PROJECT_DIR=/var", "").exits(1);
    ping(&project, "CI_PROJECT_DIR=$PWD", "").exits(0);
}

#[test]
#[ignore = "needs root: run tests/run"]
fn the_machines_settings_hold_wherever_its_tree_is_applied() {
    let project = Project::local();
    project.write(
        "machine/etc/salt/master",
        "test: true\nroster_file: /nowhere\n",
    );
    project.write("machine/srv/salt/app.sls", "'@DIR@/made': file.touch");
    project.sh("rmdir states pillar");
    // In a mount namespace of its own, so that this machine's /etc and /srv stay as they are.
    let apply = || {
        let mounts = "mount -t overlay -o lowerdir=$PWD/machine/etc:/etc none /etc; mount --bind machine/srv /srv";
        project.sh(&format!(
            "unshare -m sh -ec '{mounts}; salina local state.apply app'"
        ));
        project.path("made").exists()
    };
    assert!(!apply());
    project.write("master", "state_verbose: false");
    assert!(!apply());
    project.write("master", "test: false");
    assert!(apply());
    project.sh("rm made master; cp -r machine/srv/salt states");
    assert!(apply());
}
