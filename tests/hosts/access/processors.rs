//! Hosts with another processor.

use super::*;

const BUILD: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/hosts/access/build-aarch64-runner"
);

/// Goes in front of the real runner. Teaching the kernel to start it would change the whole machine.
const UNDER_QEMU: &str = "#!/bin/sh\n\
    tail -n +3 \"$0\" >/opt/runner; chmod +x /opt/runner; exec qemu-aarch64 /opt/runner \"$@\"\n";

fn pretend(host: &Host, platform: &str) {
    host.sh(&format!(
        "echo 'echo {platform}' >/usr/local/bin/uname; chmod +x /usr/local/bin/uname"
    ));
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_platform_without_a_runner_says_how_to_add_one() {
    let host = debian();
    let project = host.project(json!({}));
    pretend(&host, "Linux s390x");
    assert_fails(&project, "rustup target add s390x-unknown-linux-musl");
    pretend(&host, "FreeBSD amd64");
    assert_fails(&project, "there is no runner for FreeBSD amd64");
}

/// It builds a second runner, so only `tests/run --long` runs it.
mod long {
    use super::*;

    #[test]
    #[ignore = "needs root: run tests/run --long"]
    fn an_aarch64_runner_from_the_folder_applies_a_state() {
        let host = debian();
        host.install(&["qemu-user"]);
        pretend(&host, "Linux aarch64");
        let project = host.project(json!({}));
        // Outside the hosts' network, from which no package can be fetched.
        let mut build = std::process::Command::new(BUILD);
        build.arg(concat!(env!("CARGO_TARGET_TMPDIR"), "/aarch64"));
        let build = crate::project::Run::from(build.output().unwrap());
        let built = build.exits(0).stdout.trim();
        let folder = concat!(
            "home/.local/share/salina/runners/",
            env!("CARGO_PKG_VERSION")
        );
        let runner = [UNDER_QEMU.as_bytes(), &std::fs::read(built).unwrap()].concat();
        project.write_bytes(&format!("{folder}/salina-runner-aarch64"), &runner);
        project.write(
            "states/note.sls",
            "/etc/note:\n  file.managed:\n    - contents: {{ grains.cpuarch }}\n",
        );

        let apply = || project.run_json(&["web1", "state.apply", "note"]);
        assert_eq!(apply().exits(0).changed("web1"), ["/etc/note"]);
        assert_eq!(host.sh("cat /etc/note"), "aarch64\n");
        let uploaded = host.sh("stat -c %i,%y /var/cache/salina/salina-runner-*");
        assert!(apply().exits(0).changed("web1").is_empty());
        assert_eq!(
            host.sh("stat -c %i,%y /var/cache/salina/salina-runner-*"),
            uploaded
        );
    }
}
