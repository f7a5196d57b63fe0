//! Undo with real services, firewalls and links; bundles; and the host's own log.

use serde_json::json;

use crate::lab::Host;
use crate::project::{Run, eventually};

const RULES: &str = "iptables -S";

#[test]
#[ignore = "needs root: run tests/run"]
fn services_packages_and_rules_come_back() {
    let host = Host::start("systemd");
    host.install(&["iptables"]);
    host.stock(&["hello"]);
    host.sh("printf '[Service]\\nExecStart=/bin/sh -c \"cp /etc/app /run/app; exec sleep 999\"\\n' >/etc/systemd/system/app.service
        echo old >/etc/app; systemctl start app");
    host.sh("mkdir -p /repo/tool/DEBIAN; cd /repo; for version in 1 2; do
        printf 'Package: tool\\nVersion: %s\\nArchitecture: all\\nMaintainer: lab\\nDescription: t\\n' $version | tee tool/DEBIAN/control >>Packages
        dpkg-deb -b tool $version.deb; printf 'Filename: ./%s.deb\\nSize: %s\\nSHA256: %s\\n\\n' $version $(wc -c <$version.deb) $(sha256sum <$version.deb | cut -c-64) >>Packages
        done; echo 'deb [trusted=yes] file:/repo ./' >>/etc/apt/sources.list; apt-get update -qq; dpkg -i 1.deb");
    let project = host.project(json!({}));
    let states = "\
hello: pkg.installed
tool: pkg.latest
/etc/app: {file.managed: [contents: new]}
app: {service.running: [watch: [file: /etc/app]]}
cron: {service.dead: [enable: false]}
web: {iptables.append: [chain: INPUT, jump: DROP, protocol: tcp, dport: 80]}
";
    let check = "--health-check=grep old /etc/app && grep old /run/app";
    let snapshot = || {
        host.sh(&format!(
            "{RULES}; systemctl is-active cron app; systemctl is-enabled cron; dpkg-query -W tool; ! command -v hello"
        ))
    };
    let before = snapshot();
    let run = project.write("states/app.sls", states).run(&[
        "web1",
        "state.apply",
        "app",
        "--undo-on-failure",
        check,
        "--health-timeout=12",
    ]);
    run.exits(20)
        .mentions("the health check passes again")
        .mentions("restored the package tool, 1")
        .hides("could not restore")
        .hides("cannot be undone");
    assert_eq!(snapshot(), before);
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_host_that_cuts_itself_off_lets_us_back_in() {
    let host = Host::start("plain");
    host.install(&["iptables"]);
    let (project, before) = (host.project(json!({"timeout": 10})), host.sh(RULES));
    project.write("states/app.sls", "/etc/new: {file.managed: [contents: new]}\niptables -I INPUT -p tcp --dport 22 -j DROP: cmd.run");
    let run = project.run(&["web1", "state.apply", "app", "--verify-login"]);
    run.exits(20).mentions("the login works again");
    assert_eq!(host.sh(&format!("test ! -e /etc/new; {RULES}")), before);
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_run_is_undone_over_a_cut_link() {
    let host = Host::start("plain");
    let project = host.project(json!({}));
    let states = "/etc/new: {file.managed: [contents: new]}\n'touch /waiting; until test -e /go; do sleep 0.1; done; false': cmd.run";
    let child = project.write("states/app.sls", states).start_json(&[
        "web1",
        "state.apply",
        "app",
        "--undo-on-failure",
        "--reconnect-timeout=90",
    ]);
    eventually("the command", || host.sh("ls /").contains("waiting"));
    host.sh("kill $(ps -eo pid,args | awk '/sshd: roo[t]/ {print $1}'); touch /go");
    Run::from(child).exits(20).mentions("the run was undone");
    host.sh("test ! -e /etc/new");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_bundle_runs_alone_on_busybox() {
    let host = Host::start("busybox");
    let project = host.project(json!({}));
    project.write("pillar/top.sls", "base: {'*': [app]}");
    project.write(
        "pillar/app.sls",
        "password: tangerine-42\nother_password: clementine-9",
    );
    let states = "/etc/app: {file.managed: [contents: '{{ grains.site }} {{ pillar.password }}']}\n/big: {file.managed: [source: 'salt://big']}\ncat /etc/app: cmd.run";
    project
        .write("states/app.sls", states)
        .write("grains", "site: depot");
    project.sh(&format!(
        "head -c 9000000 /dev/urandom >states/big; salina bundle web1 app --grains grains -o app.run
        test $(stat -c %a app.run) = 700; ! grep -q clementine app.run || exit 1; head -c -1 app.run >short; chmod +x short
        cp -p app.run short \"$({}/tests/lab root {})\"",
        env!("CARGO_MANIFEST_DIR"),
        host.name
    ));
    assert!(host.sh("/short 2>&1 || true").contains("damaged"));
    assert!(
        host.sh("/app.run test=True; test ! -e /etc/app")
            .contains("unchanged=3")
    );
    let output = host.sh("/app.run");
    assert!(
        output.contains("depot ****") && !output.contains("tangerine"),
        "{output}"
    );
    assert_eq!(host.sh("cat /etc/app"), "depot tangerine-42\n");
    assert_eq!(
        host.sh("md5sum </big").trim(),
        project.sh("md5sum <states/big")
    );
}

#[test]
#[ignore = "needs root: run tests/run"]
fn the_hosts_log_gets_one_line_for_a_job() {
    let host = Host::start("systemd");
    let project = host.project(json!({"user": "deploy", "passwd": "deploy", "sudo": true}));
    project.write("states/twice.sls", "{% for n in [1, 2] %}\nstep{{ n }}: {salt.function: [name: test.ping, tgt: web1]}\n{% endfor %}");
    project
        .run(&["run", "state.orch", "twice", "--jid=77"])
        .exits(0);
    let log = || host.sh("journalctl -o cat");
    eventually("the job's line", || {
        log().contains("job 77: state.orchestrate by root")
    });
    let log = log();
    assert_eq!(
        [
            log.matches("job 77").count(),
            log.matches("Accepted ").count()
        ],
        [1, 1],
        "{log}"
    );
    assert!(
        log.contains("COMMAND=") && !log.contains("is_private"),
        "{log}"
    );
}
