//! A preview tells all, and only what was seen counts as success.

use serde_json::json;

use crate::lab::Host;
use crate::project::{Project, Run};
use crate::terminal::converse_after;

/// `lab-app` depends on `lab-lib`, and `lab-rival` conflicts with it.
const PACKAGES: &str = r#"mkdir /opt/repo; cd /opt/repo
for package in 'lib Section: libs' 'app Depends: lab-lib' 'late Depends: lab-lib' 'rival Conflicts: lab-lib'; do
  name=lab-${package%% *}; mkdir -p /tmp/$name/DEBIAN
  printf 'Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: n <n@example.org>\n%s\nDescription: d\n' $name "${package#* }" >/tmp/$name/DEBIAN/control
  dpkg-deb -b /tmp/$name $name.deb >/dev/null
  { cat /tmp/$name/DEBIAN/control; printf 'Filename: ./%s.deb\nSize: %s\nSHA256: %s\n\n' $name $(stat -c %s $name.deb) $(sha256sum $name.deb | cut -c1-64); } >>Packages
done
rm -f /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] file:/opt/repo ./' >/etc/apt/sources.list
apt-get update -qq; dpkg -i lab-lib.deb lab-app.deb >/dev/null"#;

fn apply(project: &Project, states: &str, more: &[&str]) -> Run {
    project.write("states/app.sls", states);
    project.run_json(&[&["web1", "state.apply", "app"], more].concat())
}

#[test]
#[ignore = "needs root: run tests/run"]
fn package_states_take_only_what_was_named_and_shown() {
    let host = Host::start("plain");
    host.sh(PACKAGES);
    let project = host.project(json!({}));
    let installed = || host.sh("dpkg -l 'lab-*' | awk '/^.i/ {print $1, $2}'");
    let before = installed();

    for empty in ["[]", "null"] {
        let states = [
            ("lab-lib", "pkg.removed"),
            ("lab-app", "pkg.purged"),
            ("lab-rival", "pkg.installed"),
            ("lab-late", "pkg.latest"),
            ("held", "pkg.held"),
            ("all", "pkg.uptodate"),
            ("python", "pip.installed"),
            ("node", "npm.installed"),
        ];
        let states = states.map(|(id, state)| format!("{id}: {{{state}: [pkgs: {empty}]}}\n"));
        let run = apply(&project, &states.concat(), &[]);
        assert_eq!(run.exits(0).changed("web1"), [""; 0]);
    }
    let refused = "\
'lab-*': pkg.removed
release: {pkg.held: [pkgs: [], replace: true]}
lab-lib: {pkg.held: [version: '2']}
'deb https//example.org': pkgrepo.absent
'deb file:/opt/other ./': {pkgrepo.managed: [file: /etc/apt/sources.list.d/other.list, refresh: false, signed_by: /k.gpg]}
";
    let run = apply(&project, refused, &[]);
    let results = run.exits(20).host("web1");
    let mut results = results.as_object().unwrap().values();
    assert!(results.all(|state| state["result"] == false), "{run:?}");

    for (states, others) in [
        ("lab-lib: pkg.purged", "along with it: lab-app"),
        (
            "lab-rival: pkg.installed",
            "along with it: lab-app, lab-lib",
        ),
    ] {
        apply(&project, states, &["test=True"])
            .exits(0)
            .mentions(others);
    }
    assert_eq!(installed(), before);

    project.write("states/app.sls", "lab-lib: pkg.removed");
    let arguments = ["web1", "state.apply", "app", "--confirm"];
    let meanwhile = || drop(host.sh("dpkg -i /opt/repo/lab-late.deb"));
    converse_after(&project, &arguments, &[("Apply this", "y")], &meanwhile)
        .exits(20)
        .mentions("its preview has changed");
    assert!(installed().contains("lab-late"));
}

#[test]
#[ignore = "needs root: run tests/run"]
fn what_cannot_be_done_or_seen_is_refused() {
    let host = Host::start("plain");
    let project = host.project(json!({}));
    let stub = |name: &str, script: &str| {
        host.sh(&format!(
            "rm -f /usr/sbin/{name} /usr/bin/{name}; cat >/usr/bin/{name} <<'END'\n#!/bin/sh\n{script}\nEND\nchmod +x /usr/bin/{name}"
        ))
    };
    let call = |arguments: &[&str]| project.run(&[&["web1"], arguments].concat());

    stub("shutdown", "echo 'Access denied' >&2; touch /asked; exit 1");
    let in_a_state = "/first: file.touch\nx: {module.run: [name: system.reboot, wait: true]}";
    apply(&project, in_a_state, &[])
        .exits(20)
        .mentions("cannot `wait`");
    let in_a_template = "{{ salt['system.reboot'](wait=True) }}";
    apply(&project, in_a_template, &[])
        .exits(20)
        .mentions("cannot `wait`");
    for listing in [
        "backup 0 root 7 borg shutdown:sleep Nightly copy block",
        "  Who: backup\n  What: shutdown\n  Why: Nightly copy\n  Mode: block\n\n1 listed.",
    ] {
        stub("systemd-inhibit", &format!("echo '{listing}'"));
        call(&["system.reboot"]).exits(20).mentions("Nightly copy");
    }
    host.sh("test ! -e /asked; test ! -e /first");
    stub(
        "systemd-inhibit",
        "echo 'upgrades 0 root 7 apt shutdown Tidying delay'",
    );
    call(&["system.reboot", "wait=True"])
        .exits(20)
        .mentions("Access denied");
    stub("shutdown", "true");
    call(&["system.reboot", "wait=True", "timeout=1"])
        .exits(20)
        .mentions("has not gone down");

    host.sh("usermod -aG adm deploy");
    call(&["user.chgroups", "deploy", ""]).exits(20);
    call(&["group.members", "adm"]).exits(20);
    host.sh("id deploy | grep -w adm");
    host.sh("mkdir ~deploy/share; mount -t tmpfs tmpfs ~deploy/share; touch ~deploy/share/data");
    apply(&project, "deploy: {user.absent: [purge: true]}", &[])
        .exits(20)
        .mentions("mount point");
    host.sh("id deploy; ls ~deploy/share/data");

    host.sh("printf '[Service]\nExecStart=/bin/true\n' >/etc/systemd/system/app.service");
    apply(&project, "app: service.running", &[])
        .exits(20)
        .mentions("SYSTEMD_OFFLINE");
    let for_an_image = "SYSTEMD_OFFLINE: {environ.setenv: [value: '1']}\napp: service.running";
    apply(&project, for_an_image, &[])
        .exits(0)
        .mentions("OFFLINE mode");

    for rule in [
        "x: {iptables.flush: [chain: null]}",
        "x: {iptables.append: [chain: INPUT, jump: ACCEPT, source: []]}",
    ] {
        apply(&project, rule, &[]).exits(20).mentions("is empty");
    }

    host.sh("rm -rf /var/lib/salina; touch /var/lib/salina /var/tmp/salina-state-0 /tmp/salina-state-0 /dev/shm/salina-state-0");
    apply(&project, "/first: file.touch", &[])
        .exits(20)
        .mentions("no folder is writable");
    host.sh("test ! -e /first");
    apply(&project, "/first: file.touch", &["concurrent=True"]).exits(0);
}
