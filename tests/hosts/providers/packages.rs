//! The real rpm, dnf, zypper and pacman, on a Debian host that calls itself something else.

use super::*;
use crate::project::Run;

const BUILD_RPMS: &str = r"mkdir -p /opt/repo /opt/loose /etc/rpm; cd /opt
echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros
for package in lab-a-1 lab-a-2 lab-b-1 lab-b-2 lab-c-1; do
  printf 'Name: %s\nVersion: %s\nRelease: 1\nSummary: fixture\nLicense: none\nBuildArch: noarch\n%%description\nfixture\n%%files\n' ${package%-*} ${package##*-} >spec
  rpmbuild --quiet -bb --define '_rpmdir /opt/repo' spec
done
printf 'Name: lab-d\nVersion: 1\nRelease: 1\nSummary: fixture\nLicense: none\nBuildArch: noarch\nRequires: lab-a\n%%description\nfixture\n%%files\n' >spec
rpmbuild --quiet -bb --define '_rpmdir /opt/loose' spec
mv repo/noarch/lab-c* loose/c.rpm; createrepo_c -q repo; rpm --initdb";

const BUILD_FOR_PACMAN: &str = r"mkdir -p /opt/repo /opt/loose /var/lib/pacman /var/cache/pacman/pkg; cd /opt/repo
for package in lab-a-1 lab-a-2 lab-b-1 lab-b-2 lab-c-1; do
  printf 'pkgname = %s\npkgver = %s-1\narch = any\nsize = 1\n' ${package%-*} ${package##*-} >.PKGINFO
  tar czf $package-1-any.pkg.tar.gz .PKGINFO
done
mv lab-c* ../loose/c.pkg.tar.gz; repo-add -q lab.db.tar.gz lab-?-2-*
printf '[options]\nArchitecture = auto\nSigLevel = Never\n[lab]\nServer = file:///opt/repo\n' >/etc/pacman.conf";

const REPOSITORY: &str =
    "lab: {pkgrepo.managed: [humanname: Lab, baseurl: 'file:///opt/repo', gpgcheck: 0]}\n";
const RPMS: &str = "rpm -qa | sort";

fn posing_as(id: &str, packages: &[&str]) -> Host {
    let host = Host::start("plain-13");
    if !packages.is_empty() {
        host.install(packages);
    }
    host.sh(&format!(
        "rm /etc/os-release /etc/debian_version; printf 'ID={id}\nVERSION_ID=9\n' >/etc/os-release"
    ));
    host
}

fn through_versions(host: &Host) {
    let listed = |packages: &[&str]| {
        String::from_iter(packages.iter().map(|name| format!("lab-{name}-1.noarch\n")))
    };
    let first = "some: {pkg.installed: [pkgs: [lab-a, lab-b: 1-1]]}\nloose: {pkg.installed: [sources: [lab-c: /opt/loose/c.rpm], skip_verify: true]}";
    converge(
        host,
        &format!("{REPOSITORY}{first}"),
        RPMS,
        &listed(&["a-2", "b-1", "c-1"]),
    );
    let moves = "lab-a: {pkg.installed: [version: 1-1]}\nlab-b: pkg.latest\nlab-c: pkg.removed";
    converge(host, moves, RPMS, &listed(&["a-1", "b-2"]));
    converge(
        host,
        "all: pkg.uptodate\nlab-b: pkg.purged",
        RPMS,
        &listed(&["a-2"]),
    );
    // Side by side, as kernels are.
    host.sh("rpm -i /opt/repo/noarch/lab-b-*");
    let one_of_two = "lab-b: {pkg.removed: [version: 1-1]}";
    converge(host, one_of_two, RPMS, &listed(&["a-2", "b-2"]));

    host.sh("rpm -i /opt/loose/noarch/lab-d-*");
    let removal = ["web1", "state.single", "pkg.removed", "lab-a", "test=True"];
    let preview = host.project(json!({})).run(&removal);
    preview.exits(0).mentions("along with it: lab-d");
    assert_eq!(host.sh(RPMS), listed(&["a-2", "b-2", "d-1"]));
}

fn follows_priorities(host: &Host, folder: &str) {
    host.sh(&format!(
        r"rpm -e lab-b; mkdir /opt/first; cp /opt/repo/noarch/lab-b-1* /opt/loose/c.rpm /opt/first; createrepo_c -q /opt/first
printf '[first]\nname=first\nbaseurl=file:///opt/first\ngpgcheck=0\npriority=1\n' >{folder}/first.repo"
    ));
    converge(
        host,
        "lab-b: pkg.latest",
        "rpm -qa lab-b",
        "lab-b-1-1.noarch\n",
    );
}

const ADVISORY: &str = r#"cd /opt; cat >updateinfo.xml <<'END'
<updates><update from="lab" status="final" type="security" version="1"><id>LAB-1</id><title>Fix</title>
<pkglist><collection><name>lab</name><package name="lab-b" epoch="0" version="2" release="1" arch="noarch">
<filename>lab-b-2-1.noarch.rpm</filename></package></collection></pkglist></update></updates>
END
modifyrepo_c updateinfo.xml repo/repodata"#;

fn follows_advisories(host: &Host) {
    host.sh("rpm -U --oldpackage /opt/repo/noarch/lab-[ab]-1*");
    let project = host.project(json!({}));
    let upgrade = project.run(&["web1", "pkg.upgrade", "security=True", "refresh=False"]);
    upgrade.exits(20).mentions("no repository has advisories");
    host.sh(ADVISORY);
    converge(
        host,
        "fixes: {pkg.uptodate: [security: true, refresh: true]}",
        "rpm -qa lab-a lab-b | sort",
        "lab-a-1-1.noarch\nlab-b-2-1.noarch\n",
    );

    let is_required = || {
        project
            .run_json(&["web1", "system.reboot_required"])
            .host("web1")
    };
    assert_eq!(is_required(), false);
    host.sh("cd /opt; sed s/lab-d/glibc/ spec >core; rpmbuild --quiet -bb --define '_rpmdir /opt/loose' core; rpm -i loose/noarch/glibc-*");
    assert_eq!(is_required(), true);
}

#[test]
#[ignore = "needs root: run tests/run"]
fn dnf_installs_moves_and_removes() {
    let host = posing_as("rocky", &["rpm", "dnf", "createrepo-c"]);
    host.sh(&format!(
        "{BUILD_RPMS}; mkdir -p /etc/yum.repos.d /etc/dnf/vars; echo 9 >/etc/dnf/vars/releasever"
    ));
    through_versions(&host);
    follows_advisories(&host);
    follows_priorities(&host, "/etc/yum.repos.d");
    host.sh("echo excludepkgs=lab-c >>/etc/yum.repos.d/first.repo");
    let excluded = "lab-c: {pkg.installed: [disableexcludes: all, disablerepo: unknown]}";
    converge(&host, excluded, "rpm -qa lab-c", "lab-c-1-1.noarch\n");
    host.sh("rm /etc/yum.repos.d/first.repo");
    converge(&host, "lab: pkgrepo.absent", "ls /etc/yum.repos.d", "");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn zypper_installs_moves_holds_and_removes() {
    let host = posing_as("opensuse-leap", &["rpm", "zypper", "createrepo-c"]);
    host.sh(BUILD_RPMS);
    through_versions(&host);
    follows_priorities(&host, "/etc/zypp/repos.d");
    converge(
        &host,
        "lab-a: pkg.held",
        "zypper locks | grep -c lab-a",
        "1\n",
    );
    converge(
        &host,
        "lab-a: pkg.unheld",
        "zypper locks | grep -c lab-a",
        "0\n",
    );
}

#[test]
#[ignore = "needs root: run tests/run"]
fn pacman_installs_upgrades_and_removes() {
    let host = posing_as(
        "arch",
        &["pacman-package-manager", "makepkg", "libarchive-tools"],
    );
    host.sh(&format!(
        "{BUILD_FOR_PACMAN}; pacman -U --noconfirm lab-b-1-*; pacman -Sy"
    ));
    let first =
        "lab-a: pkg.installed\nloose: {pkg.installed: [sources: [lab-c: /opt/loose/c.pkg.tar.gz]]}";
    converge(
        &host,
        first,
        "pacman -Q",
        "lab-a 2-1\nlab-b 1-1\nlab-c 1-1\n",
    );
    converge(
        &host,
        "lab-b: pkg.latest\nlab-c: pkg.removed",
        "pacman -Q",
        "lab-a 2-1\nlab-b 2-1\n",
    );
    let removal = ["web1", "state.single", "pkg.purged", "lab-a", "test=True"];
    host.project(json!({}))
        .run(&removal)
        .exits(0)
        .hides("refuses a trial");
    assert_eq!(host.sh("pacman -Qq"), "lab-a\nlab-b\n");
}

/// Debian has no apk, so this stands in for it with its output and its database.
const APK: &str = r#"mkdir -p /lib/apk/db; printf 'P:lab-old\nV:1.0-r0\n\n' >/lib/apk/db/installed
cat >/usr/local/bin/apk <<'END'
#!/bin/sh
case "$*" in
  *policy*) printf 'lab-a policy:\n  2.0-r1:\n    https://mirror.example/main\n' ;;
  *add*lab-a*) echo "$*" >>/heard; printf 'P:lab-a\nV:2.0-r1\n\n' >>/lib/apk/db/installed ;;
  *del*lab-old*) echo "$*" >>/heard; sed -i '/^P:lab-old/,+2d' /lib/apk/db/installed ;;
  *adbdump*) printf 'info:\n  name: lab-c\n  version: 1.0-r0\n' ;;
  *add*.apk) printf 'P:lab-c\nV:1.0-r0\n\n' >>/lib/apk/db/installed ;;
  *update* | *version*) ;;
  *) exit 1 ;;
esac
END
chmod +x /usr/local/bin/apk"#;

#[test]
#[ignore = "needs root: run tests/run"]
fn apk_is_asked_as_its_manual_says() {
    let host = posing_as("alpine", &[]);
    host.sh(APK);
    converge(
        &host,
        "lab-a: {pkg.installed: [version: latest]}\nlab-old: pkg.removed",
        "cat /heard",
        "add lab-a\ndel lab-old\n",
    );
    host.sh("echo ADBd >/opt/c.apk");
    let from_file = "loose: {pkg.installed: [sources: [lab-c: /opt/c.apk]]}";
    converge(
        &host,
        from_file,
        "grep -c lab-c /lib/apk/db/installed",
        "1\n",
    );
}

/// Debian has no opkg either. This answers as OpenWrt's does, and removes nothing that is needed.
const OPKG: &str = r#"mkdir /db; echo 1-r1 >/db/lab-old; echo 1-r1 >/db/lab-lib; echo 1-r1 >/db/lab-app
cat >/bin/opkg <<'END'
#!/bin/sh
cd /db; verb=$1; shift
case $verb in
  status) for name in *; do printf 'Package: %s\nVersion: %s\nProvides: %s-any\nStatus: install user installed\nArchitecture: mips_24kc\n\n' $name $(cat $name) $name; done ;;
  list) printf 'lab-new - 1-r1 - a\nlab-new - 2-r1 - a\n lab-new - 9 - more\n' ;;
  list-upgradable) [ $(cat lab-old) = 2-r1 ] || echo 'lab-old - 1-r1 - 2-r1' ;;
  install | upgrade) for name; do echo 2-r1 >$name; done ;;
  remove) for name; do [ $name = lab-app -a -e lab-lib ] && code=255 || rm -f $name; done; exit ${code:-0} ;;
  update) ;;
  *) exit 1 ;;
esac
END
chmod +x /bin/opkg"#;

#[test]
#[ignore = "needs root: run tests/run"]
fn opkg_installs_upgrades_and_removes() {
    let host = Host::start("busybox");
    host.sh(OPKG);
    let states = "lab-new: pkg.latest\nlab-old-any: pkg.installed\nall: pkg.uptodate\ngone: {pkg.removed: [pkgs: [lab-app, lab-lib]]}";
    converge(
        &host,
        states,
        "cd /db; grep . *",
        "lab-new:2-r1\nlab-old:2-r1\n",
    );
}

#[test]
#[ignore = "needs root: run tests/run"]
fn apt_waits_for_a_held_lock() {
    let host = Host::start("plain-13");
    host.stock(&["acl"]);
    host.sh(r#"apt-get update -qq
setsid python3 -c 'import fcntl, os, time
lock = open("/var/lib/dpkg/lock-frontend", "w"); fcntl.lockf(lock, fcntl.LOCK_EX); open("/held", "w")
while not os.path.exists("/release"): time.sleep(0.1)' >/dev/null 2>&1 &
until [ -e /held ]; do sleep 0.1; done"#);
    let project = host.project(json!({}));
    let controller = project.start_json(&["web1", "state.single", "pkg.installed", "acl"]);
    crate::project::eventually("apt starts", || {
        !host
            .sh("pgrep -f '^[a-z/]*apt-get .*install' || true")
            .is_empty()
    });
    host.sh("sleep 1; touch /release");
    assert_eq!(Run::from(controller).exits(0).changed("web1"), ["acl"]);
}
