//! Security updates, and runs that reboot their host.

use std::thread;

use serde_json::json;

use crate::acl::install_salina;
use crate::lab::Host;
use crate::project::{Run, recipe};

const PACKAGE: &str = r#"package() {
  d=$(mktemp -d); chmod 755 $d; mkdir -p $d/DEBIAN /opt/$1; f=${2}_$3.deb
  printf "Package: $2\nVersion: $3\nArchitecture: all\nMaintainer: Lab <lab@example.org>\n${4}Description: fixture\n" >$d/DEBIAN/control
  if [ -n "$4" ]; then printf '#!/bin/sh\ntouch /run/reboot-required\n' >$d/DEBIAN/postinst; chmod +x $d/DEBIAN/postinst; fi
  dpkg-deb -Znone -b $d /opt/$1/$f >/dev/null
  { cat $d/DEBIAN/control; printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' $f $(stat -c %s /opt/$1/$f) $(sha256sum </opt/$1/$f | cut -c-64); } >>/opt/$1/Packages
}"#;

/// `lab-fix` needs a new package and a reboot, and `lab-later` has an ordinary update after its fix.
const ARCHIVES: &str = r#"for name in fix held later plain; do package lab lab-$name 1; done
package lab lab-later 3; package lab lab-plain 2; package lab-security lab-plain 1
package lab-security lab-fix 2 'Depends: lab-abi\n'
for name in abi held later; do package lab-security lab-$name 2; done
echo 'deb [trusted=yes] file:/opt/lab ./' >/etc/apt/sources.list
dpkg -i /opt/lab/*_1.deb; apt-mark hold lab-held; apt-mark auto lab-later"#;

const RELEASE: &str = r#"for suite in lab lab-security; do
  cd /opt/$suite
  printf 'Suite: %s\nDate: %s\nSHA256:\n %s %s Packages\n' $suite "$(date -Ru -d yesterday)" $(sha256sum <Packages | cut -c-64) $(stat -c %s Packages) >Release
done"#;

const AROUND: &str = "
include: [patch]
before: {cmd.run: [name: echo before >>/log, order: 1]}
slow: {cmd.run: [name: sleep 1; echo slow >>/log, parallel: true, order: 2]}
broken: {test.fail_without_changes: [order: 2]}
WORD: {environ.setenv: [value: kept, order: 2]}
after: {cmd.run: [name: echo after $WORD >>/log, onchanges: [before], require: [reboot]]}
idle: {cmd.run: [name: echo idle >>/log, onchanges: [cron]]}
blocked: {cmd.run: [name: echo blocked >>/log, require: [broken]]}
heard: {cmd.wait: [name: echo heard >>/log, listen: [before]]}
/boot-id: {file.managed: [source: 'salt://boot-id', template: jinja]}
again: {system.rebooted: [always: true]}
";

fn comment(run: &Run, id: &str) -> String {
    run.state("web1", id)["comment"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_run_installs_security_updates_reboots_once_and_goes_on() {
    let host = Host::start("systemd");
    host.sh(&[PACKAGE, ARCHIVES, RELEASE].join("\n"));
    let project = host.project(json!({}));
    let upgrade = || project.run_json(&["web1", "pkg.upgrade", "security=True"]);
    upgrade()
        .exits(20)
        .mentions("no package list of a security");
    host.sh("echo 'deb [trusted=yes] file:/opt/lab-security ./' >>/etc/apt/sources.list");
    project.write("states/patch.sls", &recipe("patching.md", "Patch day"));
    project.write("states/around.sls", AROUND);
    project.write("states/boot-id", "{{ salt['system.boot_id']() }}\n");
    let preview = project.run_json(&["web1", "state.apply", "patch", "test=True"]);
    assert!(comment(preview.exits(0), "reboot").contains("would be rebooted if"));

    let boot_id = || host.sh("cat /proc/sys/kernel/random/boot_id");
    let old = boot_id();
    let run = thread::scope(|threads| {
        let booting = threads.spawn(|| host.boot_again());
        let run = project.run_json(&["web1", "state.apply", "around"]);
        if !booting.is_finished() && boot_id() == old {
            host.sh("systemctl poweroff || true");
        }
        run
    });
    assert_eq!(comment(run.exits(20), "reboot"), "The host was rebooted");
    run.hides("lost its controller").hides("arlier run");
    assert!(comment(&run, "again").contains("once already"));
    assert_eq!(run.state("web1", "cron")["result"], true);
    assert_eq!(host.sh("cat /log"), "before\nslow\nafter kept\nheard\n");
    assert_ne!(boot_id(), old);
    assert_eq!(host.sh("cat /boot-id"), boot_id());
    assert_eq!(
        host.sh("dpkg-query -W -f '${Package}=${Version} ' 'lab-*'; apt-mark showauto lab-later"),
        "lab-abi=2 lab-fix=2 lab-held=1 lab-later=3 lab-plain=1 lab-later\n"
    );

    let again = project.run_json(&["web1", "state.apply", "patch"]);
    assert!(again.exits(0).changed("web1").is_empty(), "{again:?}");
    again.hides("lost its controller");
    assert_eq!(upgrade().exits(0).host("web1"), json!({}));

    host.sh(&format!(
        "{PACKAGE}\npackage lab-security lab-fix 3 'Conflicts: lab-plain\\n'\n{RELEASE}"
    ));
    upgrade().exits(20).mentions("kept back: lab-fix");
    let preview = project.run_json(&["web1", "state.apply", "patch", "test=True"]);
    preview.mentions("kept back: lab-fix");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn hosts_reboot_one_batch_at_a_time_until_one_comes_back_unwell() {
    let hosts = ["systemd", "systemd", "plain"].map(Host::start);
    let [first, second, third] = &hosts;
    let project = first.project(json!({}));
    let roster = json!({"web1": first.entry(), "web2": second.entry(), "web3": third.entry()});
    let states = "
before: {cmd.run: [name: date +%s%N >>/times; touch /run/reboot-required]}
reboot: system.rebooted
after: {cmd.run: [name: date +%s%N >>/times]}";
    project
        .write("roster", &roster.to_string())
        .write("states/patch.sls", states);
    first.sh("touch /well");
    let run = thread::scope(|threads| {
        let booting = [first, second].map(|host| (host, threads.spawn(|| host.boot_again())));
        let check = ["--health-check=test -e /well", "--health-timeout=1"];
        let run =
            project.run_json(&[&["web*", "state.apply", "patch", "-b1"], &check[..]].concat());
        for (host, _) in booting.iter().filter(|(_, thread)| !thread.is_finished()) {
            host.sh("test $(cat /times | wc -l) = 2 || systemctl poweroff || true");
        }
        run
    });
    assert_eq!(comment(run.exits(20), "reboot"), "The host was rebooted");
    run.mentions("1 of 3 hosts failed")
        .mentions("test -e /well");
    let times = first.sh("cat /times") + &second.sh("cat /times");
    let times = Vec::from_iter(times.lines());
    assert!(times.len() == 4 && times.is_sorted(), "{times:?}");
    second.sh("test ! -e /run/reboot-required");
    third.sh("test ! -e /times");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_reboot_that_must_not_or_does_not_happen_fails_its_host() {
    let host = Host::start("plain-13");
    // After this one, the host takes no login.
    host.sh(
        "rm -f /usr/sbin/shutdown; printf '#!/bin/sh\ntouch /asked; rm /root/.ssh/authorized_keys\n' >/usr/sbin/shutdown
        chmod +x /usr/sbin/shutdown; touch /run/reboot-required",
    );
    let project = host.project(json!({}));
    let states = "/first: file.touch\nreboot: {system.rebooted: [timeout: 1]}\n/last: {file.touch: [require: [reboot]]}";
    project.write("states/main.sls", states);
    let apply =
        |more: &[&str]| project.run_json(&[&["web1", "state.apply", "main"], more].concat());
    apply(&["test=True"]).exits(0).mentions("would be rebooted");
    for flag in ["--undo-on-failure", "--keep-undo", "--verify-login"] {
        apply(&[flag]).exits(20).mentions("across a reboot");
    }
    host.sh("test ! -e /first");

    install_salina(&host);
    let inside = host.sh(&format!(
        "mkdir -p /srv/own/states; cd /srv/own; echo '{states}' >states/main.sls
        echo 'here: {{transport: local}}' >roster
        ssh-keygen -q -N '' -t ed25519 -f key; cat key.pub >>/root/.ssh/authorized_keys
        echo 'back: {{host: 127.0.0.1, user: root, priv: /srv/own/key}}' >>roster
        for id in here back; do salina -i $id state.apply main || true; done
        salina bundle here main -o bundle 2>&1 || true; test ! -e bundle"
    ));
    assert_eq!(
        inside.matches("the machine that salina runs on").count(),
        2,
        "{inside}"
    );
    assert!(inside.contains("can wait for a reboot"), "{inside}");
    host.sh("test ! -e /asked; test ! -e /last");

    let lost = apply(&[]);
    assert!(
        comment(lost.exits(20), "reboot").contains("not back"),
        "{lost:?}"
    );
    assert_eq!(lost.state("web1", "/first")["result"], true);
    assert!(comment(&lost, "/last").starts_with("Not run"));
    host.sh("test -e /asked; test ! -e /last");
}
